"""SPIR-V's arithmetic where it is not NumPy's.

Every function is total, keeps its operands' width, and changes none of them. They run with
NumPy's floating-point warnings off.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkscope.runtime.ir.scalars import Lanewise, signed

Evaluate = Callable[..., Lanewise]

# From this many lanes on, three branch-free passes beat np.where's mispredicted one.
_BLEND_LANES = 2048


def _like(model: Lanewise, value: Lanewise) -> Lanewise:
    return value.view(model.dtype) if value.ndim else model.dtype.type(value)


def comparing_signed(compare: Evaluate) -> Evaluate:
    return lambda a, b: compare(signed(a), signed(b))


def on_signed(function: Evaluate) -> Evaluate:
    return lambda a, b: _like(a, function(signed(a), signed(b)))


def signed_absolute(a: Lanewise) -> Lanewise:
    return _like(a, abs(signed(a)))


def divide_toward_zero(a: Lanewise, b: Lanewise) -> Lanewise:
    quotient = signed_absolute(a) // signed_absolute(b)
    negative = _like(a, signed(a ^ b) >> 8 * a.itemsize - 1)
    return (quotient ^ negative) - negative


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


def inverse_square_root(a: Lanewise) -> Lanewise:
    return 1 / np.sqrt(a)


def significand(a: Lanewise) -> Lanewise:
    return np.frexp(a)[0]


def exponent(a: Lanewise) -> Lanewise:
    return np.frexp(a)[1].astype(np.uint32)


def scale_by_power_of_two(a: Lanewise, power: Lanewise) -> Lanewise:
    return np.ldexp(a, signed(power))


def convert(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return a.astype(dtype)


def convert_signed(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return signed(a).astype(dtype)


def convert_to_signed(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return a.astype(f"i{dtype.itemsize}").view(dtype)


def reinterpret(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    return a.view(dtype)


def divisor_is_zero(a: Lanewise, b: Lanewise) -> Lanewise:
    return b == 0


def zero_or_overflow(a: Lanewise, b: Lanewise) -> Lanewise:
    return (b == 0) | (a == 1 << 8 * a.itemsize - 1) & (signed(b) == -1)


def shift_is_oversized(a: Lanewise, count: Lanewise) -> Lanewise:
    return count >= 8 * a.itemsize


def outside_unsigned(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    whole = np.trunc(a.astype(np.float64))
    return ~((whole >= 0) & (whole < 2.0 ** (8 * dtype.itemsize)))


def outside_signed(dtype: np.dtype[Any], a: Lanewise) -> Lanewise:
    whole, limit = np.trunc(a.astype(np.float64)), 2.0 ** (8 * dtype.itemsize - 1)
    return ~((whole >= -limit) & (whole < limit))
