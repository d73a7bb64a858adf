"""SPV_KHR_bfloat16. Buffers hold the bits as 16-bit integers, which bit casts then retype."""

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import INVOCATIONS, Array, between, noise
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

FEATURE = "shaderBFloat16Type"
_SIGNIFICANT_BITS = 8
_ROUNDINGS = {"RTE": np.rint, "RTZ": np.trunc}


def _value(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _bits(numbers: Array, rounding: str = "RTE") -> Array:
    """Of the bfloat16 that a normal number rounds to."""
    significand, exponent = np.frexp(numbers.astype(np.float64))
    whole = _ROUNDINGS[rounding](np.ldexp(significand, _SIGNIFICANT_BITS))
    rounded = np.ldexp(whole, exponent - _SIGNIFICANT_BITS).astype(np.float32)
    return np.asarray(rounded.view(np.uint32) >> 16, np.uint16)


def _is_normal(numbers: Array) -> Array:
    return np.asarray(np.isfinite(numbers) & (abs(numbers) >= np.finfo(np.float32).smallest_normal))


@case(FEATURE)
def widens_exactly(device: Device) -> None:
    shader, bits = Shader(), noise("u16")
    value, where = shader.emit("bf16", "OpBitcast", bits), _is_normal(_value(bits))
    shader.check("OpFConvert", value, gives=_value(bits), where=where)
    shader.add("%constant = OpConstant %bf16 !49184")  # 0xC020
    shader.check("OpFConvert %constant", gives=np.full(INVOCATIONS, -2.5, np.float32))
    shader.run(device)


@case(FEATURE, rounding=_ROUNDINGS.keys())
def narrows(device: Device, rounding: str) -> None:
    shader, bits = Shader(), noise("u32")
    bits[::2] = bits[::2] & 0xFFFF0000 | 0x8000  # halfway between two
    numbers = bits.view(np.float32)
    narrow = shader.emit("bf16", "OpFConvert", numbers)
    shader.add(f"OpDecorate {narrow} FPRoundingMode {rounding}")
    with np.errstate(all="ignore"):
        expected = _bits(numbers, rounding)
    shader.check("OpBitcast", narrow, gives=expected, where=_is_normal(numbers))
    shader.run(device)


@case(FEATURE)
def converts_whole_numbers(device: Device) -> None:
    shader, numbers = Shader(), between("s32", -256, 257)
    for convert, back, given in (
        ("OpConvertSToF", "OpConvertFToS", numbers),
        ("OpConvertUToF", "OpConvertFToU", abs(numbers).astype(np.uint32)),
        ("OpFConvert", "OpFConvert", numbers.astype(np.float16)),
    ):
        value = shader.emit("bf16", convert, given)
        shader.check("OpBitcast", value, gives=_bits(given))
        shader.check(back, value, gives=given)
    shader.run(device)


@case("shaderBFloat16DotProduct", components=[2, 4])
def dot(device: Device, components: int) -> None:
    shader = Shader()
    shader.capability("BFloat16DotProductKHR")
    a, b = (between(f"v{components}s32", 1, 8, seed) for seed in (0, 1))
    vectors = [shader.emit(f"v{components}bf16", "OpBitcast", _bits(each)) for each in (a, -b)]
    total = shader.emit("bf16", "OpDot", *vectors)
    shader.check("OpBitcast", total, gives=_bits(-(a * b).sum(axis=1)))
    shader.run(device)
