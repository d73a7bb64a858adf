"""`Kernel` reads what it is given, or says why not."""

import functools
import json
import sys

import numpy as np
import pytest

import vkscope
from tests import harness

HEAD = """#version 460
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) buffer Result { float result; };
"""
# A declaration, and the scalar that the shader reads.
BLOCKS = {
    "vec3": ("layout(binding = 1) buffer B { vec3 v[]; };", "v[1].y"),
    "vec4": ("layout(binding = 1) buffer B { vec4 v[]; };", "v[1].y"),
    "scalar": ("layout(binding = 1, scalar) buffer B { vec3 v[]; };", "v[1].y"),
    "std140": ("layout(binding = 1, std140) buffer B { float v[]; };", "v[1]"),
    "mat3": ("layout(binding = 1) buffer B { mat3 v[]; };", "v[1][1].x"),
    "pairs": ("struct P { vec3 a, b; }; layout(binding = 1) buffer B { P v[]; };", "v[1].b.x"),
    "mixed": ("struct P { float a; int b; }; layout(binding = 1) buffer B { P v[]; };", "v[1].b"),
    "gap": ("layout(binding = 1) uniform B { float a; vec2 b; };", "b.x"),
    "header": ("layout(binding = 1) buffer B { uint n; float v[]; };", "v[n]"),
    "push": ("layout(push_constant) uniform P { int a, b; };", "b"),
    "mixed push": ("layout(push_constant) uniform P { float a; uint b; };", "b"),
    "list push": ("layout(push_constant) uniform P { float a[2]; };", "a[1]"),
    "pointer": (
        "layout(buffer_reference) buffer F { vec3 v[]; };layout(push_constant) uniform P { F f; };",
        "f.v[1].y",
    ),
    "image": ("layout(binding = 1, rgba8i) uniform iimage2D i;", "imageLoad(i, ivec2(0)).y"),
}


def source(declarations, expression):
    return f"{HEAD}{declarations}\nvoid main() {{ result = float({expression}); }}\n"


@functools.cache
def kernel_of(block):
    return vkscope.Kernel(source(*BLOCKS[block]))


def result_of(kernel, *arrays, **options):
    kernel.dispatch(result := np.zeros(1, "f4"), *arrays, **options)
    return result[0]


def read(block, value):
    if "push" in block or block == "pointer":
        return result_of(kernel_of(block), push=value)
    return result_of(kernel_of(block), value)


def counting(*shape, dtype="f4"):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def records(count, **dtype):
    """Its words count from 0, as floats."""
    return counting(count * np.dtype(dtype).itemsize // 4).view(np.dtype(dtype))


@pytest.mark.parametrize(
    ("block", "value", "expected"),
    [
        ("vec3", counting(4, 4), 5),
        ("vec3", counting(2, 2, 4), 5),
        ("vec3", np.array([1, 2, 3, 0, 4, 5, 6, 0], "f4"), 5),
        ("vec3", counting(16).view("u1"), 5),
        ("vec3", records(2, names=["p"], formats=["3f4"], itemsize=16), 5),
        ("vec4", counting(16), 5),
        ("vec4", counting(2, 6), 5),
        ("vec4", records(2, names=[*"xyzw"], formats=["f4"] * 4), 5),
        ("scalar", counting(4, 3), 4),
        ("std140", counting(2, 4), 4),
        ("mat3", counting(2, 3, 4), 16),
        ("pairs", counting(2, 2, 4), 12),
        ("pairs", counting(2, 8), 12),
        ("pairs", records(2, names=["a", "b"], formats=["4f4", "4f4"]), 12),
        (
            "pairs",
            records(2, names=["a", "pad", "b"], formats=["3f4", "V4", "3f4"], itemsize=32),
            12,
        ),
        ("mixed", np.array([(1, 2), (3, 4)], "f4,i4"), 4),
        ("mixed", np.array([(1, 2), (3, 4)], "f4,i4").view("f4"), 4),
        ("gap", records(1, names=["a", "b"], formats=["f4", "2f4"], offsets=[0, 8]), 2),
        ("gap", counting(4), 2),
        ("header", np.array((1, [7, 8]), [("n", "u4"), ("v", "2f4")]), 8),
        ("header", counting(3), 1),
        ("push", np.array([1, 2], "i4"), 2),
        ("mixed push", np.array([(1, 2)], "f4,u4")[0], 2),
        ("pointer", {"f": counting(2, 4)}, 5),
        ("image", counting(1, 1, 4, dtype="i1"), 1),
    ],
)
def test_an_array_laid_out_as_its_block_is_read(block, value, expected):
    assert read(block, value) == expected


@pytest.mark.parametrize(
    ("block", "value", "message"),
    [
        ("vec3", counting(4, 3), r"every 16 bytes, and the shape \(4, 3\) .* give it 4 columns"),
        ("vec3", np.zeros((4, 4, 3), "f4"), "give it 4 columns"),
        ("vec3", counting(12), "has padding in each element of 16 bytes"),
        ("vec3", records(4, names=[*"xyz"], formats=["f4"] * 3), "a record every 12"),
        ("vec3", np.zeros(1, [("v", "f4", (4, 3))]), "give it 4 columns"),
        ("vec4", counting(4, 3), "give it 4 columns"),
        ("vec4", np.zeros(2, "f8,f8"), "is float32 at offset 0"),
        ("scalar", counting(3, 4), "give it 3 columns"),
        ("std140", counting(8), "has padding"),
        ("mat3", counting(4, 3, 3), "give it 4 columns"),
        ("pairs", counting(4, 2, 3), "every 32 bytes"),
        ("pairs", records(4, names=["a", "b"], formats=["3f4", "3f4"]), "a record every 24"),
        ("pairs", records(2, names=["b", "a"], formats=["4f4", "4f4"]), "v.a is at offset 0"),
        ("pairs", np.zeros(2, "3f4,3f4,2f4"), "padding at offset 12"),
        ("mixed", np.zeros(2, "i4,f4"), "v.a is float32 at offset 0"),
        ("mixed", counting(2, 2), "v.b is int32, where the array has float32"),
        ("mixed", counting(2, 2, dtype="i4"), "v.a is float32, where the array has int32"),
        ("gap", np.zeros(1, [("a", "f4"), ("b", "2f4"), ("c", "f4")]), "b is at offset 8"),
        ("header", np.zeros(4, [("v", "f4")]), "one record of all of it"),
        ("header", counting(3) + 1, "n is uint32"),
        ("push", np.array([1, 2]), "push holds int32, not int64"),
        ("push", np.array([1, 2], ">i4"), "cannot be an array of >i4"),
        ("mixed push", np.array([1, 2], "f4"), "push.b is uint32"),
        ("list push", {"a": {1: 5, 0: 6}}, "needs a list of 2"),
        ("pointer", {"f": np.ones((2, 4))}, "push.f holds float32, not float64"),
        ("pointer", {"f": counting(4, 3)}, "give it 4 columns"),
        ("vec4", np.ma.masked_equal(counting(8), 5), "has a mask"),
        ("image", counting(2, 2, dtype="i1"), "has 4 channels"),
        ("image", counting(1, 1, 4, dtype="i8"), "holds 32-bit integers, not int64"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(block, value, message):
    with pytest.raises(vkscope.InvalidUsageError, match=message):
        read(block, value)


def branching(test):
    return f"{test}\nconst int taken = 1;\n#else\nconst int taken = 0;\n#endif"


@pytest.mark.parametrize(
    ("test", "value"),
    [
        ("#if FAST", True),
        ("#if FAST", np.True_),
        ("#if FAST", False),
        ("#ifdef FAST", True),
        ("#ifdef FAST", False),
        ("#if defined(FAST)", False),
        ("#ifndef FAST\n#define FAST 1\n#endif\n#if FAST", False),
    ],
)
def test_a_bool_macro_chooses_its_branch(test, value):
    kernel = vkscope.Kernel(source(branching(test), "taken"), defines={"FAST": value})
    assert result_of(kernel) == value


@pytest.mark.parametrize("value", [3 << 30, -2, np.float32(0.1), "2 + 3"])
def test_a_macro_keeps_its_value(value):
    kernel = vkscope.Kernel(source("", "N"), defines={"N": value})
    assert result_of(kernel) == (5 if isinstance(value, str) else value)


@pytest.mark.parametrize("defines", [{"N": None}, {"N": (1, 2)}, {"N": "1\n+2"}, {"N=2": 1}])
def test_what_is_no_macro_is_refused(defines):
    with pytest.raises(vkscope.InvalidUsageError, match="macro"):
        vkscope.Kernel(source("", "N"), defines=defines)


CONSTANTS = source(
    """layout(constant_id = 0) const float SCALE = 1;
    layout(constant_id = 1) const bool NEGATE = false;
    layout(constant_id = 2) const int16_t BIAS = 0s;""",
    "(NEGATE ? -SCALE : SCALE) + BIAS",
)


def test_a_shaders_code_and_specialization_make_the_same_kernel():
    shader = vkscope.Kernel(CONSTANTS, specialization={0: 2.5, "NEGATE": True, 2: -4}).shader
    unused = {9: bytes(4)}  # as applications give them
    again = vkscope.Kernel(shader.code, specialization=shader.specialization | unused)
    assert result_of(again) == -6.5
    for options, message in [
        ({"specialization": {0: bytes(8)}}, "takes 4 bytes, not 8"),
        ({"specialization": {0: 1, "SCALE": 2}}, "given twice"),
        ({"defines": {"SCALE": 2}}, "defines need GLSL"),
    ]:
        with pytest.raises(vkscope.InvalidUsageError, match=message):
            vkscope.Kernel(shader.code, **options)


def checked_twice():
    checker = vkscope.Checker()
    text = source("layout(binding = 1) buffer B { float v[]; };", "v[9]")
    text = text.replace("{ result =", "{ float unset; if (unset > 0) v[0] = 1; result =")
    result_of(vkscope.Kernel(text, plugins=[checker]), counting(2))
    print(*sorted(each.kind for each in checker.findings))


def test_plugins_of_its_own_leave_an_enclosing_check_on(tmp_path):
    command = sys.executable, "-m", "vkscope", "check", "--json", tmp_path / "found.json", "--"
    done = harness.run(*command, *harness.python_command(checked_twice), check=False)
    findings = json.loads((tmp_path / "found.json").read_text())["findings"]
    kinds = ["out-of-bounds", "uninitialized"]
    assert (done.returncode, sorted(each["kind"] for each in findings)) == (1, kinds)
    assert done.stdout.split() == kinds
