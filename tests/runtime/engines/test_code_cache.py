"""A second process starts native, and never with another shader's code."""

import shutil
import sys

import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines import choice, code_cache
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.compute import ComputePipeline

SOURCE = """#version 460
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint ADDED = 0u;
layout(binding = 0) buffer Result { uint words[]; };
shared uint cleared[4096];
void main() {
    uint i = gl_LocalInvocationIndex, primes[4] = uint[](2u, 3u, 5u, 7u);
    words[i] = primes[i] * gl_SubgroupSize + ADDED + cleared[words[i]];
}
"""


def run(settings, added=0, subgroup_size=32):
    pipeline = ComputePipeline(
        Module(shaders.glsl(SOURCE)),
        "main",
        specialization={0: np.uint32(added).tobytes()},
        settings=settings,
        subgroup_size=subgroup_size,
    )
    words = shaders.words(4)
    pipeline.dispatch(Launch((1, 1, 1), descriptors={(0, 0): [shaders.Range(words.view("u1"))]}))
    assert words.tolist() == [prime * subgroup_size + added for prime in (2, 3, 5, 7)]
    return pipeline


def start_warm():
    pipeline = run(Settings.from_environment())
    assert choice.census["native"] == 1 and "lowered" not in vars(pipeline.stage)
    assert "vkscope.runtime.engines.native.compilation" not in sys.modules


def test_a_second_process_starts_native_without_lowering_or_llvm(tmp_path):
    settings = Settings(engine=Engine.NATIVE, cache=tmp_path, verify_ir=True)
    run(settings)
    harness.run_python(start_warm, VKSCOPE_CACHE=tmp_path)
    run(settings, added=1)
    run(settings, subgroup_size=8)
    for path in tmp_path.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-1])
    run(settings)


def test_a_change_to_the_source_finds_nothing_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "_toolchain", code_cache._toolchain.__wrapped__)
    CacheEntry.root(tmp_path / "cache").store("old")
    copy = shutil.copytree(code_cache._RUNTIME, tmp_path / "runtime")
    monkeypatch.setattr(code_cache, "_RUNTIME", copy)
    assert CacheEntry.root(tmp_path / "cache").load() == "old"
    (copy / "compiler" / "ir" / "optimize.py").write_text("# another")
    CacheEntry.root(tmp_path / "cache").store("from code that is no longer there")
    assert CacheEntry.root(tmp_path / "cache").load() is None


def test_a_key_that_would_differ_between_processes_is_refused():
    with pytest.raises(TypeError, match="object cannot be part"):
        CacheEntry.root(None).under((1, object()))


@pytest.mark.parametrize("text", ["off", " OFF", "0"])
def test_the_setting_turns_it_off(text):
    assert Settings.from_environment({"VKSCOPE_CACHE": text}).cache is None
