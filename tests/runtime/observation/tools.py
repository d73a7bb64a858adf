"""Small shaders and one-off plugins for the tests of this folder."""

import functools

import numpy as np
import pytest

import vkscope
from tests import harness

both_ways = pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "plain"])
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"


@functools.cache
def compiled(source, size=4, *flags):
    """`source` starts at line 1, and has `id`, its global index."""
    extensions = (
        "EXT_buffer_reference",
        "EXT_nonuniform_qualifier",
        "KHR_shader_subgroup_arithmetic",
    )
    extensions += ("EXT_shader_explicit_arithmetic_types",)
    head = "".join(f"#extension GL_{each} : enable\n" for each in extensions)
    head += f"layout(local_size_x = {size}) in;\n#define id gl_GlobalInvocationID.x\n#line 1\n"
    return harness.compile_glsl(head + source, "-g", *flags).read_bytes()


def plugin(**callbacks):
    return type("Tool", (vkscope.Plugin,), {k: staticmethod(f) for k, f in callbacks.items()})()


def kernel(source, size=4, optimize=None, **callbacks):
    code = compiled(source, size)
    return vkscope.Kernel(code, plugins=[plugin(**callbacks)], optimize=optimize, subgroup_size=4)


def find(shader, name, **facts):
    return [
        each
        for each in shader.instructions
        if each.name == name and all(getattr(each, key) == value for key, value in facts.items())
    ]


def words(*values):
    return np.array(values, np.uint32)
