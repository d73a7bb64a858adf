"""Floating-point results have the same bits on each engine, optimised or not, folded or not."""

import ctypes
import platform
from dataclasses import replace

import numpy as np
import pytest

from tests.runtime import shaders

TYPES = {16: "float16_t", 32: "float", 64: "double"}
COUNT = 1920
HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
#define T {type}
#define V f{bits}vec2
#define U uint{bits}_t
#define FROM_BITS {from_bits}
layout(local_size_x = {width}) in;
layout(binding = 0) readonly buffer A {{ T as[]; }};
layout(binding = 1) readonly buffer B {{ T bs[]; }};
layout(binding = 2) buffer Results {{ T results[]; }};
"""
FROM_BITS = {16: "uint16BitsToFloat16", 32: "uintBitsToFloat", 64: "uint64BitsToDouble"}

ELEMENTARY = [
    *[f"{name}(a)" for name in ("exp", "exp2", "log", "log2", "sin", "cos", "tan", "asin", "acos")],
    *[f"{name}(a)" for name in ("atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")],
    *["pow(a, b)", "atan(a, b)", "radians(a)", "degrees(a)"],
]
ANY_WIDTH = [
    *[f"{name}(a)" for name in ("sqrt", "inversesqrt", "floor", "ceil", "trunc", "round", "fract")],
    *[f"{name}(a, b)" for name in ("min", "max", "mod", "step", "modf")],
    *["a + b", "a - b", "a * b", "a / b", "a * T(1)", "a / T(1)", "a + T(0)", "a - a", "a * T(0)"],
    *["-a", "abs(a)", "sign(a)", "-(a * b)", "-a * b", "abs(a / b)", "a < b ? a : a * b"],
    *["max(a, T(0))", "min(a, T(0))", "max(T(-0.0), a)", "clamp(a, T(-1), T(2))", "min(a, a)"],
    *["fma(a, b, a)", "a * b + b", "mix(a, b, a)", "smoothstep(T(0), T(2), a)"],
    *["length(V(a, b))", "normalize(V(a, b)).x", "dot(V(a, b), V(b, a))", "frexp(a, power)"],
    *["ldexp(a, int(clamp(b * T(10), T(-3000), T(3000))))", "T(a <= b)", "T(isnan(a * b))"],
    *["T(float16_t(a))", "T(float(a))", "T(double(a))", "T(float16_t(double(a) * double(b)))"],
    *["T(packHalf2x16(vec2(a * b, 0)) >> 8)", "summed(a, b, 0)", "summed(a, b, 3)"],
]
SUMMED = "T summed(T total, T b, int n) { for (int i = 0; i < n; i++) total += b; return total; }"
SCANS = [
    f"subgroup{kind}{name}(a{', 4' if kind == 'Clustered' else ''})"
    for name in ("Add", "Mul", "Min", "Max")
    for kind in ("", "Inclusive", "Exclusive", "Clustered")
]


def operands(bits):
    """Every pair of edges, then ordinary numbers, then any bits at all."""
    random, dtype = np.random.default_rng(bits), np.dtype(f"f{bits // 8}")
    limits, raw = np.finfo(dtype), f"u{dtype.itemsize}"
    edges = np.array([0, 1, 2.5, 88.5, limits.smallest_subnormal, limits.max, np.inf], dtype)
    signalling = (edges[-1:].view(raw) + 5).view(dtype)
    edges = np.concatenate([edges, signalling, np.array([np.nan], dtype)])
    edges = np.concatenate([edges, -edges])
    values = np.frombuffer(random.bytes(2 * COUNT * dtype.itemsize), dtype).reshape(2, -1).copy()
    values[:, :1400] = random.normal(size=(2, 1400)) * random.choice([0.1, 1, 1, 30], (2, 1400))
    values[:, : edges.size**2] = np.repeat(edges, edges.size), np.tile(edges, edges.size)
    return values


def module(bits, body, width=64):
    head = HEAD.format(type=TYPES[bits], bits=bits, from_bits=FROM_BITS[bits], width=width)
    return shaders.glsl(f"{head}{SUMMED}\nvoid main() {{ int power; {body} }}")


def storing(expressions, a, b, place, count):
    return "".join(
        f"{{ T a = {a}, b = {b}; results[{n * count} + {place}] = {expression}; }}\n"
        for n, expression in enumerate(expressions)
    )


def outcome(code, values, expressions, settings, groups):
    results = np.zeros((len(expressions), values.shape[1]), values.dtype)
    shaders.dispatch(code, *values, results.ravel(), settings=settings, groups=groups)
    return results.view(f"u{values.itemsize}")


def differences(expressions, values, got, expected):
    rows, columns = np.nonzero(got != expected)
    return {
        expressions[row]: (*values[:, column], hex(got[row, column]), hex(expected[row, column]))
        for row, column in zip(rows, columns, strict=True)
    }


def assert_all_ways_agree(code, values, expressions, groups, **changes):
    found = {
        way: outcome(code, values, expressions, replace(settings, **changes), groups)
        for way, settings in shaders.WAYS.items()
    }
    expected = found["interpreter-plain"]
    assert expected.any(axis=1).all()
    for way, got in found.items():
        assert differences(expressions, values, got, expected) == {}, way
    return expected


@pytest.mark.parametrize("bits", TYPES)
def test_every_way_gives_the_same_bits_and_so_do_constants(bits):
    expressions, values = ANY_WIDTH + (ELEMENTARY if bits < 64 else []), operands(bits)
    body = "uint i = gl_GlobalInvocationID.x;" + storing(expressions, "as[i]", "bs[i]", "i", COUNT)
    expected = assert_all_ways_agree(module(bits, body), values, expressions, COUNT // 64)

    # Variables hide the constants from glslang's folder, but not from ours.
    picks = np.arange(7, COUNT, 97)[:12:2]
    few = values[:, picks].copy()
    literals = [[f"FROM_BITS(U({x}ul))" for x in row] for row in few.view(expected.dtype)]
    body = "".join(
        storing(expressions, a, b, n, len(picks))
        for n, (a, b) in enumerate(zip(*literals, strict=True))
    )
    code = module(bits, body, width=1)
    folded = outcome(code, few, expressions, shaders.WAYS["interpreter-optimised"], 1)
    assert differences(expressions, few, folded, expected[:, picks]) == {}


@pytest.mark.parametrize(("bits", "width", "size"), [(32, 64, 32), (16, 12, 32), (64, 24, 8)])
def test_subgroups_combine_floats_in_one_order(bits, width, size):
    values = operands(bits)
    body = f"""uint i = gl_GlobalInvocationID.x;
        if (i > 600 && i % 7 < 2) return;
        {storing(SCANS, "as[i]", "bs[i]", "i", COUNT)}"""
    code = module(bits, body, width)
    assert_all_ways_agree(code, values, SCANS, COUNT // width, subgroup_size=size)


@pytest.mark.parametrize("width", [1, 64])
def test_float_atomics_leave_the_same_nans_and_zeros(width):
    values, updates = operands(32)[:, :384].copy(), ["atomicAdd", "atomicMin", "atomicMax"]
    body = "uint i = gl_GlobalInvocationID.x;"
    for n, update in enumerate(updates):
        cell, old = f"results[{768 * n} + i]", f"results[{768 * n + 384} + i]"
        body += f"{cell} = as[i]; {old} = {update}({cell}, bs[i]);"
    rows = [f"{update} {part}" for update in updates for part in ("leaves", "returns")]
    assert_all_ways_agree(module(32, body, width), values, rows, 384 // width)


def test_constants_are_folded_to_nearest_whatever_the_host_does():
    in_lowering = "results[0] = uintBitsToFloat(0x3F800000u) + 1e-10;"
    code = module(32, in_lowering + "float one = 1; results[1] = one + 1e-10;")
    library, results = ctypes.CDLL("libm.so.6"), np.zeros(2, np.float32)
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    settings = replace(shaders.WAYS["interpreter-optimised"], cache=None)
    library.fesetround(upward)
    try:
        shaders.dispatch(code, results, results, results, settings=settings)
        assert library.fegetround() == upward
    finally:
        library.fesetround(0)
    assert results.tolist() == [1, 1]


@shaders.every_way
def test_products_of_halves_are_not_rounded_before_they_are_summed(settings):
    expressions = ["fma(a, a, b)", "dot(V(a, b), V(a, 1))"]
    values = np.array([[1 + 2**-10], [-1 - 2**-9]], np.float16)
    code = module(16, storing(expressions, "as[0]", "bs[0]", 0, 1), width=1)
    assert (outcome(code, values, expressions, settings, 1).view(np.float16) == 2**-20).all()


@shaders.every_way
def test_arithmetic_gives_one_nan_and_moves_keep_any(settings):
    signalling, canonical = 0xFF80_0005, 0x7FC0_0000
    expected = {
        "a": signalling,
        "-a": 0x7F80_0005,
        "b > 0 ? a : a * b": signalling,
        "b < 0 ? a : a * b": canonical,
        "summed(a, b, int(b) - 1)": signalling,
        "summed(a, b, int(b))": canonical,
        "subgroupShuffle(a, 0)": signalling,
        "subgroupShuffle(a + b, 0)": canonical,
        "a * 1.0": canonical,
        "(b - b) / (b - b)": canonical,
        "-sqrt(-b)": 0xFFC0_0000,
        "min(a, b)": 0x3F80_0000,
        "max(a, 1.0)": 0x3F80_0000,
        "a > 1 ? a : 1": 0x3F80_0000,
        "a < 1 ? 1 : a": signalling,
        "min(b - b, -(b - b))": 0x8000_0000,
        "max(b - b, -(b - b))": 0,
    }
    values = np.array([[signalling], [0x3F80_0000]], np.uint32).view(np.float32)
    code = module(32, storing(expected, "as[0]", "bs[0]", 0, 1), width=1)
    got = outcome(code, values, expected, settings, 1)
    assert dict(zip(expected, got.ravel().tolist(), strict=True)) == expected


@shaders.every_way
@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("", 2050),
        ("OpDecorate %inner NoContraction", 2048),
        ("OpDecorate %outer NoContraction", 2048),
        ("OpDecorate %inner FPFastMathMode None", 2048),
        ("OpDecorate %outer FPFastMathMode NotNaN", 2048),
        ("OpDecorate %outer FPFastMathMode !0x10000", 2050),  # AllowContract
        ("OpExecutionModeId %main !6028 %half %zero", 2048),  # FPFastMathDefault
    ],
)
def test_a_chain_of_fma_on_halves_is_rounded_once_if_it_may_contract(
    annotation, expected, settings
):
    code = shaders.module(
        """%loaded = OpLoad %uint %word
        %start = OpConvertUToF %half %loaded
        %inner = OpExtInst %half %glsl Fma %unit %unit %start
        %outer = OpExtInst %half %glsl Fma %unit %unit %inner
        %total = OpConvertFToU %uint %outer
        OpStore %word %total""",
        f"{annotation}\n%half = OpTypeFloat 16\n%unit = OpConstant %half 1",
        head='OpCapability Float16\n%glsl = OpExtInstImport "GLSL.std.450"',
    )
    data = shaders.words(1, 2048)  # 2049 lies between two halves
    shaders.dispatch(code, data, settings=settings)
    assert data[0] == expected
