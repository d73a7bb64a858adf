"""SPIR-V's arithmetic where it is not NumPy's.

Every function is total, keeps its operands' width, and changes none of them. They run with
NumPy's floating-point warnings off.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from vkscope.runtime.compiler.ir.scalars import Lanewise, signed

Evaluate = Callable[..., Lanewise]

# From this many lanes on, three branch-free passes beat np.where's mispredicted one.
_BLEND_LANES = 2048
# From this many on, clipping beats a minimum or maximum with a scalar, which is not vectorised.
_CLIP_LANES = 8192

# Uniform values are NumPy scalars, whose operators are ten times as fast as their methods,
# constructors and ufuncs. So scalars get paths of their own, by the size of their type.
_SIGN = {size: np.dtype(f"u{size}").type(1 << 8 * size - 1) for size in (1, 2, 4, 8)}
_ZERO = {size: sign ^ sign for size, sign in _SIGN.items()}
_FLOAT_ZERO = {size: np.dtype(f"f{size}").type(-0.0) for size in (2, 4, 8)}
_CANONICAL_NAN = {
    size: np.dtype(f"u{size}").type(bits).view(f"f{size}")
    for size, bits in ((2, 0x7E00), (4, 0x7FC0_0000), (8, 0x7FF8 << 48))
}
_HALF_MAGNITUDE, _HALF_INFINITY = 0x7FFF, 0x7C00
_EXTREMES = {
    dtype: (dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max))
    for dtype in (np.dtype(f"{kind}{size}") for kind in "iu" for size in _SIGN)
}


def _as_int(a: Lanewise) -> int:
    sign = _SIGN[a.itemsize]
    return int(a ^ sign) - int(sign)


def _from_int(size: int, number: int) -> Lanewise:
    return _ZERO[size] + number % (1 << 8 * size)


def _like(model: Lanewise, value: Lanewise) -> Lanewise:
    return value.view(model.dtype) if value.ndim else _from_int(model.itemsize, int(value))


def comparing_signed(compare: Evaluate) -> Evaluate:
    def evaluate(a: Lanewise, b: Lanewise) -> Lanewise:
        if a.ndim or b.ndim:
            return compare(signed(a), signed(b))
        sign = _SIGN[a.itemsize]
        return compare(a ^ sign, b ^ sign)

    return evaluate


def on_signed(function: Evaluate) -> Evaluate:
    return lambda a, b: _like(a, function(signed(a), signed(b)))


def choosing_signed(choose: Evaluate) -> Evaluate:
    on_arrays = on_signed(choose)

    def evaluate(a: Lanewise, b: Lanewise) -> Lanewise:
        if a.ndim or b.ndim:
            return on_arrays(a, b)
        sign = _SIGN[a.itemsize]
        return choose(a ^ sign, b ^ sign) ^ sign

    return evaluate


def minimum(a: Lanewise, b: Lanewise) -> Lanewise:
    if not (a.ndim or b.ndim):
        return a if a < b else b
    if a.size >= _CLIP_LANES and not b.ndim:
        return a.clip(_EXTREMES[a.dtype][0], b)
    return np.minimum(a, b)


def maximum(a: Lanewise, b: Lanewise) -> Lanewise:
    if not (a.ndim or b.ndim):
        return a if a > b else b
    if a.size >= _CLIP_LANES and not b.ndim:
        return a.clip(b, _EXTREMES[a.dtype][1])
    return np.maximum(a, b)


def signed_absolute(a: Lanewise) -> Lanewise:
    return abs(signed(a)).view(a.dtype) if a.ndim else _from_int(a.itemsize, abs(_as_int(a)))


def _natural(a: Lanewise) -> bool:
    """Whether nothing is negative, as with most indices."""
    return bool((a.max() if a.ndim else a) < _SIGN[a.itemsize])


def divide_toward_zero(a: Lanewise, b: Lanewise) -> Lanewise:
    if _natural(a) and _natural(b):
        return a // b
    quotient = signed_absolute(a) // signed_absolute(b)
    negative = _like(a, signed(a ^ b) >> 8 * a.itemsize - 1)
    return (quotient ^ negative) - negative


def signed_modulo(a: Lanewise, b: Lanewise) -> Lanewise:
    remainder = signed_remainder(a, b)
    if _natural(a) and _natural(b):
        return remainder
    return remainder + b * ((remainder != 0) & (signed(remainder ^ b) < 0))


def signed_remainder(a: Lanewise, b: Lanewise) -> Lanewise:
    return a - divide_toward_zero(a, b) * b


def unsigned_remainder(a: Lanewise, b: Lanewise) -> Lanewise:
    # NumPy vectorises division by a scalar, but not the remainder.
    return a - a // b * b


def _shift_count(count: Lanewise) -> Lanewise:
    """An oversized shift is undefined; GPUs take the low bits."""
    return count & 8 * count.itemsize - 1


def shift_left(a: Lanewise, count: Lanewise) -> Lanewise:
    return a << _shift_count(count)


def shift_right(a: Lanewise, count: Lanewise) -> Lanewise:
    return a >> _shift_count(count)


def count_bits(a: Lanewise) -> Lanewise:
    return np.bitwise_count(a).astype(a.dtype)


def dot_of_bytes(first_is_signed: bool, last_is_signed: bool) -> Evaluate:
    def byte(word: Lanewise, shift: int, is_signed: bool) -> Lanewise:
        return (word >> shift).astype(np.int8 if is_signed else np.uint8).astype(np.int32)

    def evaluate(a: Lanewise, b: Lanewise) -> Lanewise:
        total: Lanewise = sum(
            byte(a, shift, first_is_signed) * byte(b, shift, last_is_signed)
            for shift in range(0, 32, 8)
        )
        return total.astype(np.uint32)

    return evaluate


def highest_bit(a: Lanewise) -> Lanewise:
    """All ones for zero."""
    for power in range(a.itemsize.bit_length() + 2):
        a = a | a >> (1 << power)
    return count_bits(a) - 1


def reverse_bits(a: Lanewise) -> Lanewise:
    ones = (1 << 8 * a.itemsize) - 1
    for power in range(a.itemsize.bit_length() + 2):
        width = 1 << power
        lower = ones // ((1 << width) + 1)
        a = (a & lower) << width | a >> width & lower
    return a


def select(condition: Lanewise, chosen: Lanewise, otherwise: Lanewise) -> Lanewise:
    if not condition.ndim:
        return chosen if condition else otherwise
    if condition.size < _BLEND_LANES:
        return np.where(condition, chosen, otherwise)
    bits = np.dtype(f"u{chosen.itemsize}")
    base = otherwise.view(bits)
    blended = (chosen.view(bits) ^ base) * condition
    blended ^= base
    return blended.view(chosen.dtype)


def _has_nan(a: Lanewise) -> bool:
    if not a.ndim:
        return bool(a != a)
    if a.itemsize == 2:  # NumPy's loops over halves are not vectorised.
        return bool((a.view(np.uint16) & _HALF_MAGNITUDE).max(initial=0) > _HALF_INFINITY)
    least = a.min(initial=0)
    return bool(least != least)


def canonical_nan(a: Lanewise) -> Lanewise:
    return select(a != a, _CANONICAL_NAN[a.itemsize], a) if _has_nan(a) else a


def _float_extreme(usual: np.ufunc, beats: Evaluate, winning_sign: bool) -> Evaluate:
    """What NumPy makes of two zeros, or of a signalling NaN, depends on the CPU and the length."""

    def evaluate(a: Lanewise, b: Lanewise) -> Lanewise:
        if not (a.ndim or b.ndim):
            return a if beats(a, b) or b != b or (a == b and np.signbit(a) == winning_sign) else b
        result, tied = usual(a, b), a == b
        if _has_nan(result):
            result = select(b != b, a, select(a != a, b, result))
        if tied.any():
            bits = np.dtype(f"u{a.itemsize}")
            merge = np.bitwise_or if winning_sign else np.bitwise_and
            result = select(tied, merge(a.view(bits), b.view(bits)).view(a.dtype), result)
        return result

    return evaluate


float_minimum = _float_extreme(np.minimum, operator.lt, winning_sign=True)
float_maximum = _float_extreme(np.maximum, operator.gt, winning_sign=False)


def significand(a: Lanewise) -> Lanewise:
    return np.frexp(a)[0]


def exponent(a: Lanewise) -> Lanewise:
    return np.frexp(a)[1].astype(np.uint32)


def scale_by_power_of_two(a: Lanewise, power: Lanewise) -> Lanewise:
    return np.ldexp(a, signed(power))


def _from_number(dtype: np.dtype[Any], number: float) -> Lanewise:
    if dtype.kind == "f":
        return _FLOAT_ZERO[dtype.itemsize] + float(number)
    return _from_int(dtype.itemsize, int(number))


def convert(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    if a.ndim or a.itemsize == 8 or not 0 <= float(a) < 1 << 31:
        return a.astype(dtype)
    return _from_number(dtype, float(a))


def convert_signed(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    if a.ndim or a.itemsize == 8:
        return signed(a).astype(dtype)
    return _from_number(dtype, _as_int(a))


def convert_to_signed(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return a.astype(f"i{dtype.itemsize}").view(dtype)


def reinterpret(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return a.view(dtype)
