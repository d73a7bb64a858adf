"""A kernel looks whether to stop by the work it does, not only by the instructions it has."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.errors import DeviceLostError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines.launch import Launch


def run_into_the_timeout(source, groups=1, **launch):
    settings, words = Settings(engine=Engine.NATIVE, timeout=0.01), shaders.words(2)
    descriptors = {(0, 0): [shaders.Range(words.view(np.uint8))]}
    pipeline = shaders.create(shaders.glsl(source), settings)
    with pytest.raises(DeviceLostError):
        pipeline.dispatch(Launch((groups, 1, 1), descriptors=descriptors, **launch))
    return words


def test_a_loop_over_wild_addresses_stops_soon():
    missed = []
    source = """
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_buffer_reference_uvec2 : require
        layout(local_size_x = 16) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Far { uint word; };
        layout(binding = 0) buffer Result { uint words[]; };
        void main() {
            uint at = gl_LocalInvocationIndex * 4u;
            while (Far(uvec2(at, 0u)).word == 0u) at += 64u;
            words[0] = at;
        }"""
    run_into_the_timeout(source, addresses=SimpleNamespace(resolve=missed.append))
    assert len(missed) < 500_000


def test_workgroups_with_huge_private_arrays_stop_soon():
    source = """
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer Result { uint words[]; };
        void main() {
            uint own[1000000];
            own[words[1]] = 1u;
            atomicAdd(words[0], own[gl_LocalInvocationIndex]);
        }"""
    assert run_into_the_timeout(source, groups=2**30)[0] < 5000
