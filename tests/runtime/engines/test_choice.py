"""Which engine runs a pipeline, and what the user is told."""

import sys
import time

import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.launch import Launch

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
    """How many pipelines have run natively, where any work at all repays compiling."""
    for cost in ("IMPORT_SECONDS", "COMPILE_SECONDS", "COMPILE_SECONDS_PER_INSTRUCTION"):
        monkeypatch.setattr(choice, cost, 0)
    before = choice.census["native"]
    return lambda: choice.census["native"] - before


def dispatch_slowly(code, words, settings):
    """Naps at each checkpoint, so that compiling ends first however busy the machine is."""
    descriptors = {(0, 0): [shaders.Range(words.view(np.uint8))]}
    launch = Launch(
        (words.size // 64, 1, 1), descriptors=descriptors, checkpoint=lambda: time.sleep(0.1)
    )
    shaders.create(code, settings).dispatch(launch)


@pytest.mark.parametrize(("trips", "groups"), [(4, 1 << 17), (1 << 24, 2)], ids=["wide", "long"])
def test_auto_changes_engine_within_a_dispatch_and_runs_each_workgroup_once(
    compiled, trips, groups
):
    dispatch_slowly(counting(trips), words := shaders.words(64 * groups), Settings(cache=None))
    assert compiled() == 1 and (words == 1).all()


def test_auto_finishes_a_batch_that_has_stored(compiled):
    code = counting(0, "for (uint n = 0u; n < 3000u; n++) words[i]++;")
    dispatch_slowly(code, words := shaders.words(64), Settings(cache=None))
    assert (words == 3001).all()


def little_work():
    shaders.dispatch(counting(1), words := shaders.words(64), settings=Settings(cache=None))
    assert words.all() and "llvmlite.binding" not in sys.modules


def test_auto_does_not_even_import_llvm_for_little_work():
    harness.run_python(little_work)


def test_without_llvmlite_auto_interprets_and_native_refuses(compiled, monkeypatch, capfd):
    monkeypatch.setattr(choice, "_has_llvmlite", lambda: False)
    dispatch_slowly(counting(3000), words := shaders.words(64), Settings(verbose=True, cache=None))
    assert words.all() and not compiled()
    assert "is interpreted: the native engine needs llvmlite" in capfd.readouterr().err
    with pytest.raises(InitializationError, match="pip install llvmlite"):
        shaders.create(counting(1), Settings(engine=Engine.NATIVE))


def test_a_pipeline_that_cannot_compile_is_interpreted_and_says_why(compiled, capfd):
    code = counting(1, 'if (i == 3u) debugPrintfEXT("lane %u", i);')
    shaders.dispatch(code, shaders.words(64), settings=Settings(engine=Engine.NATIVE, verbose=True))
    said = capfd.readouterr().err
    assert "is interpreted: the native engine has no debugPrintf" in said and "lane 3" in said
    assert not compiled()
