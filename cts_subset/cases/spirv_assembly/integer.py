"""Integer instructions. The instruction says whether an operand is signed, never its type."""

import operator

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import (
    between,
    dtype_of,
    noise,
    pairs,
    signed,
    unsigned,
    width,
    wrap,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

KINDS = ("u8", "v2s8", "s16", "v2u16", "u32", "s32", "v3u32", "u64", "v2s64")
READINGS = {"U": unsigned, "S": signed}
WRAPPING = {
    "OpIAdd": operator.add,
    "OpISub": operator.sub,
    "OpIMul": operator.mul,
    "OpBitwiseAnd": operator.and_,
    "OpBitwiseOr": operator.or_,
    "OpBitwiseXor": operator.xor,
}
ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


@case(kind=KINDS)
def arithmetic(device: Device, kind: str) -> None:
    shader, (x, y), dtype = Shader(), pairs(kind), dtype_of(kind)
    for instruction, function in WRAPPING.items():
        shader.check(instruction, x, y, gives=wrap(function(signed(x), signed(y)), dtype))
    shader.check("OpSNegate", x, gives=wrap(-signed(x), dtype))
    shader.check("OpNot", x, gives=wrap(-1 - signed(x), dtype))

    by = wrap(unsigned(y) % width(x), dtype)
    for amount in by, by.astype(np.uint8 if width(x) == 32 else np.uint32):
        power = 2 ** unsigned(amount)
        shader.check("OpShiftLeftLogical", x, amount, gives=wrap(signed(x) * power, dtype))
        shader.check("OpShiftRightLogical", x, amount, gives=wrap(unsigned(x) // power, dtype))
        shader.check("OpShiftRightArithmetic", x, amount, gives=wrap(signed(x) // power, dtype))
    shader.run(device)


@case(kind=KINDS)
def division(device: Device, kind: str) -> None:
    shader, (x, y), dtype = Shader(), pairs(kind), dtype_of(kind)
    top = 2 ** (width(x) - 1)
    y[(y == 0) | ((signed(x) == -top) & (signed(y) == -1))] = 5
    quotient = abs(signed(x)) // abs(signed(y)) * np.sign(signed(x) * signed(y))
    shader.check("OpSDiv", x, y, gives=wrap(quotient, dtype))

    a, b = x.view(f"u{x.itemsize}"), y.view(f"u{x.itemsize}")
    shader.check("OpUDiv", a, b, gives=wrap(unsigned(a) // unsigned(b), a.dtype))
    shader.check("OpUMod", a, b, gives=wrap(unsigned(a) % unsigned(b), a.dtype))

    # Vulkan leaves a signed remainder undefined if either operand is negative.
    a, b = wrap(unsigned(x) % top, dtype), wrap(np.maximum(unsigned(y) % top, 1), dtype)
    for instruction in "OpSRem", "OpSMod":
        shader.check(instruction, a, b, gives=wrap(signed(a) % signed(b), dtype))
    shader.run(device)


@case(kind=KINDS)
def order(device: Device, kind: str) -> None:
    shader, (x, y), dtype = Shader(), pairs(kind), dtype_of(kind)
    shader.check("OpIEqual", x, y, gives=x == y)
    shader.check("OpINotEqual", x, y, gives=x != y)
    shader.check("SAbs", x, gives=wrap(abs(signed(x)), dtype))
    shader.check("SSign", x, gives=wrap(np.sign(signed(x)), dtype))
    z = np.roll(x, 5, axis=0)
    for prefix, read in READINGS.items():
        for name, function in ORDERINGS.items():
            shader.check(f"Op{prefix}{name}", x, y, gives=function(read(x), read(y)))
        low, high = (wrap(pick(read(x), read(y)), dtype) for pick in (np.minimum, np.maximum))
        shader.check(f"{prefix}Min", x, y, gives=low)
        shader.check(f"{prefix}Max", x, y, gives=high)
        clamped = wrap(np.clip(read(z), read(low), read(high)), dtype)
        shader.check(f"{prefix}Clamp", z, low, high, gives=clamped)
    shader.run(device)


@case(kind=("u8", "u16", "u32", "v2u32", "u64"))
def extended(device: Device, kind: str) -> None:
    shader, (x, y) = Shader(), pairs(kind)
    for instruction, exact in {
        "OpIAddCarry": unsigned(x) + unsigned(y),
        "OpISubBorrow": (unsigned(x) - unsigned(y)) % 2 ** (width(x) + 1),
        "OpUMulExtended": unsigned(x) * unsigned(y),
        "OpSMulExtended": signed(x) * signed(y),
    }.items():
        halves = wrap(exact, x.dtype), wrap(exact >> width(x), x.dtype)
        shader.check_pair(instruction, x, y, gives=halves)
    shader.run(device)


@case(kind=("u32", "s32", "v3s32"))
def bits(device: Device, kind: str) -> None:
    """Vulkan has these at 32 bits only."""
    shader, (x, y), dtype = Shader(), pairs(kind), dtype_of(kind)
    for instruction, function in {
        "OpBitCount": int.bit_count,
        "OpBitReverse": lambda n: int(f"{n:032b}"[::-1], 2),
        "FindILsb": lambda n: (n & -n).bit_length() - 1,
        "FindUMsb": lambda n: n.bit_length() - 1,
        "FindSMsb": lambda n: min(n, n ^ 0xFFFFFFFF).bit_length() - 1,
    }.items():
        shader.check(instruction, x, gives=wrap(np.frompyfunc(function, 1, 1)(unsigned(x)), dtype))

    count = between("u32", 0, 33)
    offset = between("u32", 0, 33, seed=1) % (33 - count)
    size, shift = (2 ** unsigned(n).reshape(-1, *[1] * (x.ndim - 1)) for n in (count, offset))
    field = unsigned(x) // shift % size
    inserted = unsigned(x) + (unsigned(y) % size - field) * shift
    extended = field - size * (2 * field >= size)
    shader.check("OpBitFieldInsert", x, y, offset, count, gives=wrap(inserted, dtype))
    shader.check("OpBitFieldUExtract", x, offset, count, gives=wrap(field, dtype))
    shader.check("OpBitFieldSExtract", x, offset, count, gives=wrap(extended, dtype))
    shader.run(device)


@case(
    kinds=[
        *(("packed", result) for result in ("u8", "u32", "u64")),
        *(("v4u8", "u16"), ("v4u8", "u32"), ("v2u16", "u32"), ("v3u16", "u64")),
        *(("v3u32", "u32"), ("v2u32", "u64"), ("v2u64", "u64")),
    ]
)
def dot_product(device: Device, kinds: tuple[str, str]) -> None:
    source, result = kinds
    shader, (x, y), dtype = Shader(), pairs(source.replace("packed", "v4u8")), dtype_of(result)
    x[::2] %= 5  # Small enough not to overflow before the accumulator is added.
    y[::2] %= 5
    inputs = {"packed": "4x8BitPacked", "v4u8": "4x8Bit"}.get(source, "All")
    shader.capability("DotProduct", f"DotProductInput{inputs}")
    a, b = (v.view(np.uint32)[:, 0] if source == "packed" else v for v in (x, y))
    packing = ["PackedVectorFormat4x8Bit"] * (source == "packed")
    sum_so_far = np.where(noise("bool"), pairs(result)[0], noise(result, 3))
    for prefix in "U", "S", "SU":
        read = READINGS[prefix[0]]
        products = read(x) * READINGS[prefix[-1]](y)
        limits = np.iinfo(f"{'u' if prefix == 'U' else 'i'}{dtype.itemsize}")
        shader.check(f"Op{prefix}Dot", a, b, *packing, gives=wrap(products.sum(1), dtype))
        total = wrap(np.clip(products.sum(1) + read(sum_so_far), limits.min, limits.max), dtype)
        # Only the last addition saturates; an earlier overflow leaves the result undefined.
        defined = abs(products).sum(1) <= limits.max
        shader.check(f"Op{prefix}DotAccSat", a, b, sum_so_far, *packing, gives=total, where=defined)
    shader.run(device)
