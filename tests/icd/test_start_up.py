"""Importing is most of a short program's time, so one with cached code must import little."""

import sys

import numpy as np

from tests import harness

UNNEEDED = (
    "llvmlite.binding",
    "vkscope.runtime.compiler.ir.operations",
    "vkscope.runtime.compiler.lowering",
    "vkscope.runtime.engines.interpreter",
    "vkscope.runtime.graphics",
    "vkscope.runtime.observation.probes",
    "vkscope.runtime.presentation",
)


def write_an_image():
    from vkscope.cts_subset.harness import Device, Image, Instance, run

    shader = """#version 460
        layout(binding = 0, r32ui) uniform uimage2D t;
        void main() { imageStore(t, ivec2(0), uvec4(7)); }"""
    with Instance() as instance, Device(instance) as device:
        image = Image(device, "R32_UINT", (1, 1))
        run(device, shader, image.descriptor())
        assert image.read(np.uint32).item() == 7
    print([name for name in UNNEEDED if name in sys.modules])


def test_a_second_run_imports_neither_the_compiler_nor_drawing(tmp_path):
    variables = {"VKSCOPE_CACHE": tmp_path, "VKSCOPE_ENGINE": "native"}
    first, second = (harness.run_python(write_an_image, **variables).stdout for _ in range(2))
    assert "lowering" in first
    assert second == "[]\n"
