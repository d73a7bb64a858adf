"""Which engine runs a pipeline, and what the user is told."""

import sys

import pytest

from tests import harness
from tests.runtime import shaders
from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines import choice

COUNTING = """#version 460
#extension GL_EXT_debug_printf : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Result { uint words[]; };
void main() {
    uint i = gl_GlobalInvocationID.x, sum = 0u;
    for (uint n = 0u; n < TRIPS; n++) sum += n ^ i;
    words[i] += 1u + uint(sum == 1u);
    // more
}
"""


def counting(trips, more=""):
    return shaders.glsl(COUNTING.replace("TRIPS", f"{trips}u").replace("// more", more))


@pytest.fixture
def compiled(monkeypatch):
    """How many pipelines have run natively, where any work at all spends the allowance."""
    for cost in (
        "ALLOWANCE_SECONDS_PER_INSTRUCTION",
        "LEAST_SECONDS_PER_LANE",
        "LEAST_SECONDS_PER_STEP",
    ):
        monkeypatch.setattr(choice, cost, 0)
    monkeypatch.setattr(choice, "ALLOWANCE_SECONDS", 1e-9)
    before = choice.census["native"]
    return lambda: choice.census["native"] - before


def dispatch(code, words, **settings):
    shaders.dispatch(
        code, words, groups=words.size // 64, settings=Settings(cache=None, **settings)
    )


@pytest.mark.parametrize(("trips", "groups"), [(4, 1 << 17), (1 << 24, 2)], ids=["wide", "long"])
def test_auto_changes_engine_within_a_dispatch_and_runs_each_workgroup_once(
    compiled, trips, groups
):
    dispatch(counting(trips), words := shaders.words(64 * groups))
    assert compiled() == 1 and (words == 1).all()


def test_auto_finishes_a_batch_that_has_stored(compiled):
    code = counting(0, "for (uint n = 0u; n < 3000u; n++) words[i]++;")
    dispatch(code, words := shaders.words(64))
    assert compiled() == 1 and (words == 3001).all()


def test_auto_compiles_long_counted_loops_before_they_store(monkeypatch):
    monkeypatch.delattr(choice.Engines, "_interpreted")
    loops = "for (uint y = 0u; y < 300u; y++) for (uint x = 0u; x < 200u; x++) words[i]++;"
    dispatch(counting(0, loops), words := shaders.words(64))
    assert (words == 60_001).all()


def little_work():
    shaders.dispatch(counting(1), words := shaders.words(64), settings=Settings(cache=None))
    assert words.all() and "vkscope.runtime.engines.native.compilation" not in sys.modules


def test_auto_does_not_even_import_llvm_for_little_work():
    harness.run_python(little_work)


def test_without_llvmlite_auto_interprets_and_native_refuses(compiled, monkeypatch, capfd):
    monkeypatch.setattr(choice, "_has_llvmlite", lambda: False)
    dispatch(counting(3000), words := shaders.words(64), verbose=True)
    assert words.all() and not compiled()
    assert "is interpreted: the native engine needs llvmlite" in capfd.readouterr().err
    with pytest.raises(InitializationError, match="pip install llvmlite"):
        shaders.create(counting(1), Settings(engine=Engine.NATIVE))


@pytest.mark.parametrize(("engine", "notices"), [(Engine.AUTO, 1), (Engine.INTERPRETER, 0)])
def test_a_run_that_is_slow_without_llvmlite_is_told_once(
    compiled, monkeypatch, capfd, engine, notices
):
    monkeypatch.setattr(choice, "_has_llvmlite", lambda: False)
    monkeypatch.setattr(choice, "_notice", choice._Notice())
    dispatch(counting(100), shaders.words(64), engine=engine)
    assert capfd.readouterr().err == ""
    monkeypatch.setattr(choice, "_notice", choice._Notice())
    monkeypatch.setattr(choice, "NOTICE_SECONDS", 0.001)
    for _ in range(2):
        dispatch(counting(5000), shaders.words(64), engine=engine)
    assert capfd.readouterr().err.count("pip install llvmlite") == notices


def test_a_pipeline_that_cannot_compile_is_interpreted_and_says_why(compiled, capfd):
    code = counting(1, f'if (i == 3u) debugPrintfEXT("lane{" %u" * 300}"{", i" * 300});')
    shaders.dispatch(code, shaders.words(64), settings=Settings(engine=Engine.NATIVE, verbose=True))
    said = capfd.readouterr().err
    assert "is interpreted: a message has over 256 numbers" in said and "lane 3" in said
    assert not compiled()
