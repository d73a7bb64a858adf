"""Conversions between every two numerical types, bit casts, and packing."""

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import (
    FLOATS,
    INTEGERS,
    INVOCATIONS,
    Array,
    between,
    denormal,
    dtype_of,
    noise,
    ordinary,
    pairs,
    signed,
    unsigned,
    width,
    wrap,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.cases.waivers import Defect
from vkscope.cts_subset.harness import Device


def _rounded(exact: Array, dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    """The nearest values, and the distance to the neighbour that another rounding mode gives."""
    with np.errstate(all="ignore"):
        nearest = exact.astype(dtype)
        return nearest, np.where(nearest == exact, 0, np.spacing(abs(nearest)))


@case(kind=(*INTEGERS, "v2u32"))
def from_integer(device: Device, kind: str) -> None:
    shader, (x, _) = Shader(), pairs(kind)
    for dtype in map(dtype_of, INTEGERS):
        if dtype.itemsize != x.itemsize:
            shader.check("OpSConvert", x, gives=wrap(signed(x), dtype))
            if dtype.kind == "u":
                shader.check("OpUConvert", x, gives=wrap(unsigned(x), dtype))
    for dtype in map(dtype_of, FLOATS):
        for letter, code in ("S", "i"), ("U", "u"):
            exact = x.view(f"{code}{x.itemsize}").astype(np.longdouble)
            nearest, step = _rounded(exact, dtype)
            in_range = abs(exact) <= np.finfo(dtype).max
            shader.check(f"OpConvert{letter}ToF", x, gives=nearest, within=step, where=in_range)
    shader.run(device)


@case(kind=(*FLOATS, "v3f32"))
@np.errstate(all="ignore")
def to_integer(device: Device, kind: str) -> None:
    shader = Shader()
    for dtype in map(dtype_of, INTEGERS):
        limits, x = np.iinfo(dtype), ordinary(pairs(kind)[0])
        x[::2] = wrap(unsigned(pairs(kind.replace("f", "u"))[1]), dtype)[::2]
        x[1], x[3] = np.nextafter(x.dtype.type(limits.max + 1), x.dtype.type(0)), limits.min
        whole = np.trunc(x.astype(np.longdouble))
        x[(whole < limits.min) | (whole > limits.max) | ((x < 0) & (limits.min == 0))] = 0.75
        exact = np.frompyfunc(int, 1, 1)(x)
        shader.check(f"OpConvertFTo{'S' if limits.min else 'U'}", x, gives=wrap(exact, dtype))
    shader.run(device)


@case(
    kinds=[(source, result) for source in FLOATS for result in FLOATS if source != result],
    modes={"any_denormals": (), "preserved_denormals": ("DenormPreserve",)},
)
@np.errstate(all="ignore")
def between_floats(device: Device, kinds: tuple[str, str], modes: tuple[str, ...]) -> None:
    source, result = kinds
    shader, (x, _), (near, _) = Shader(), pairs(source), pairs(result)
    # Halfway between two results, where ties go to even.
    x[1::2] = (near + np.spacing(near).astype(x.dtype) / 2)[1::2]
    for bits in width(x), width(near):
        shader.float_controls(bits, "SignedZeroInfNanPreserve", "RoundingModeRTE", *modes)
    tiny = max(np.finfo(values.dtype).tiny for values in (x, near))
    kept = bool(modes) | (x == 0) | ~(abs(x) < tiny)
    if kinds == ("f64", "f16") and Defect.DOUBLE_TO_HALF_OVERFLOW.affects(device):
        kept &= ~(abs(x) > np.finfo(np.float32).max)
    shader.check("OpFConvert", x, gives=x.astype(near.dtype), where=kept, signed_zeros=True)
    shader.run(device)


@case()
def quantize(device: Device) -> None:
    shader, x = Shader(), ordinary(pairs("v2f32")[0])
    x[0], x[1], x[2] = (65504, -65504), (1e5, -1e5), (2**-14, -(2**-20))
    nearest, step = _rounded(x, np.dtype(np.float16))
    flushed = np.where(denormal(nearest), 0, nearest).astype(np.float32)
    shader.check("OpQuantizeToF16", x, gives=flushed, within=step)
    shader.run(device)


@case(
    kinds=[
        ("u16", "f16", "s16", "v2u8"),
        ("u32", "s32", "f32", "v2f16", "v4s8"),
        ("u64", "f64", "v2s32", "v4u16"),
        ("v4f32", "v2u64"),
    ]
)
def bit_cast(device: Device, kinds: tuple[str, ...]) -> None:
    shader, data = Shader(), noise(kinds[0]).reshape(INVOCATIONS, -1)
    data.view(np.uint8)[...] &= 0xBF  # No NaN, whose bits need not survive.
    views = [data.view(dtype_of(kind)).squeeze() for kind in kinds]
    for source in views:
        for result in views:
            if source is not result:
                shader.check("OpBitcast", source, gives=result)
    shader.run(device)


@case()
def pack_normalized(device: Device) -> None:
    shader = Shader()
    for name, kind in {
        "Snorm4x8": "v4s8",
        "Unorm4x8": "v4u8",
        "Snorm2x16": "v2s16",
        "Unorm2x16": "v2u16",
    }.items():
        codes, limits = pairs(kind)[0], np.iinfo(dtype_of(kind))
        values = np.maximum(codes / limits.max, -1).astype(np.float32)
        shader.check(f"Unpack{name}", codes.view(np.uint32)[:, 0], gives=values, within=2**-21)
        x = ((codes + between(f"{kind[:2]}f32", -0.4, 0.4)) / limits.max).astype(np.float32)
        x[:8].T[...] = -1e30, -2, -1, -0.0, 0, 1, 2, 1e30
        packed = np.rint(np.clip(x, -1 if limits.min else 0, 1) * limits.max).astype(codes.dtype)
        shader.check(f"Pack{name}", x, gives=packed.view(np.uint32)[:, 0])
    shader.run(device)


@case(kind=("f16", "f64"))
def pack_floats(device: Device, kind: str) -> None:
    shader = Shader()
    if kind == "f16":
        halves = ordinary(pairs("v2f16")[0])
        name, whole, parts = "Half2x16", halves.view(np.uint32)[:, 0], halves.astype(np.float32)
    else:
        whole = ordinary(pairs("f64")[0])
        name, parts = "Double2x32", whole[:, None].view(np.uint32)
    shader.check(f"Pack{name}", parts, gives=whole)
    shader.check(f"Unpack{name}", whole, gives=parts)
    shader.run(device)
