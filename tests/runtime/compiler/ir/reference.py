"""What each arithmetic operation means, in Python's own integers and floats.

A function takes the operands' width in bits and then the operands, integers as unsigned. It returns
None where SPIR-V leaves the result undefined. The caller wraps or rounds the result to its type.
"""

import math
import operator
import struct
from fractions import Fraction

FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


def signed(bits, a):
    return a - (a >> bits - 1 << bits)


def rounded(bits, x):
    """To the nearest float, ties to even. An integer is rounded once, not through a double."""
    if isinstance(x, int):
        step = 1 << max(0, x.bit_length() - {16: 11, 32: 24, 64: 53}[bits])
        x = float(round(Fraction(x, step)) * step)
    try:
        return struct.unpack(FLOAT_CODES[bits], struct.pack(FLOAT_CODES[bits], x))[0]
    except OverflowError:
        return math.copysign(math.inf, x)


def _plain(function):
    return lambda bits, *operands: function(*operands)


def _signed(function):
    return lambda bits, *operands: function(*[signed(bits, each) for each in operands])


def _signed_division(function):
    def divide(bits, a, b):
        a, b = signed(bits, a), signed(bits, b)
        return None if b == 0 or (a, b) == (-(1 << bits - 1), -1) else function(a, b)

    return divide


def _quotient(a, b):
    return math.trunc(Fraction(a, b))


def _divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def _whole(function):
    return lambda bits, x: math.copysign(function(x), x) if math.isfinite(x) else x


def _real(function, undefined=lambda *operands: False, overflow=lambda *operands: math.inf):
    def evaluate(bits, *operands):
        try:
            return None if undefined(*operands) else function(*operands)
        except OverflowError:
            return overflow(*operands)
        except ValueError:
            return math.nan

    return evaluate


def _of_numbers(choose):
    def extreme(bits, *operands):
        numbers = [x for x in operands if not math.isnan(x)]
        return choose(numbers, key=lambda x: (x, math.copysign(1, x)), default=math.nan)

    return extreme


def _dot(*kinds):
    def dot(bits, *words):
        a, b = (
            memoryview(x.to_bytes(4, "little")).cast(k) for x, k in zip(words, kinds, strict=True)
        )
        return sum(map(operator.mul, a, b))

    return dot


def _with_sign_of_first(x, *_):
    return math.copysign(math.inf, x)


def _scale(x, power):
    return math.ldexp(x, signed(32, power))


# Right to the last bit, and so to the sign of a zero.
EXACT = {
    "iadd": _plain(operator.add),
    "isub": _plain(operator.sub),
    "imul": _plain(operator.mul),
    "udiv": lambda bits, a, b: a // b if b else None,
    "urem": lambda bits, a, b: a % b if b else None,
    "sdiv": _signed_division(_quotient),
    "srem": _signed_division(lambda a, b: a - b * _quotient(a, b)),
    "smod": _signed_division(operator.mod),
    "sabs": _signed(abs),
    "umin": _plain(min),
    "umax": _plain(max),
    "smin": _signed(min),
    "smax": _signed(max),
    "and": _plain(operator.and_),
    "or": _plain(operator.or_),
    "xor": _plain(operator.xor),
    "not": lambda bits, a: not a if isinstance(a, bool) else ~a,
    "shl": lambda bits, a, count: a << count if count < bits else None,
    "ushr": lambda bits, a, count: a >> count if count < bits else None,
    "sshr": lambda bits, a, count: signed(bits, a) >> count if count < bits else None,
    "bit_count": lambda bits, a: bin(a).count("1"),
    "bit_reverse": lambda bits, a: int(f"{a:0{bits}b}"[::-1], 2),
    "sdot": _dot("b", "b"),
    "udot": _dot("B", "B"),
    "sudot": _dot("b", "B"),
    "highest_bit": lambda bits, a: a.bit_length() - 1,
    "eq": _plain(operator.eq),
    "ne": _plain(operator.ne),
    "lt": _plain(operator.lt),
    "le": _plain(operator.le),
    "slt": _signed(operator.lt),
    "sle": _signed(operator.le),
    "select": lambda bits, condition, a, b: a if condition else b,
    "fadd": _plain(operator.add),
    "fsub": _plain(operator.sub),
    "fmul": _plain(operator.mul),
    "fdiv": _plain(_divide),
    "frem": _real(math.fmod, lambda a, b: b == 0),
    "fmod": _real(operator.mod, lambda a, b: b == 0),
    "fneg": _plain(operator.neg),
    "fabs": _plain(abs),
    "fmin": _of_numbers(min),
    "fmax": _of_numbers(max),
    "canonical_nan": lambda bits, x: x,
    "clamped": lambda bits, x, low, high: None if low > high else x,
    "sclamped": lambda bits, x, low, high: None if signed(bits, low) > signed(bits, high) else x,
    "stepped": lambda bits, x, low, high: None if low >= high else x,
    "scaled": lambda bits, x, power: (
        None if signed(32, power) > {16: 16, 32: 128, 64: 1024}[bits] else x
    ),
    "found_lane": lambda bits, lane: None if lane == (1 << bits) - 1 else lane,
    "bit_field": lambda bits, x, offset, count: None if offset + count > bits else x,
    "copy_sign": _plain(math.copysign),
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "trunc": _whole(math.trunc),
    "round_even": _whole(round),
    "significand": lambda bits, x: math.frexp(x)[0],
    "exponent": lambda bits, x: math.frexp(x)[1],
    "ldexp": _real(_scale, overflow=_with_sign_of_first),
    "sqrt": _real(math.sqrt, lambda x: x < 0),
}

# Within a few units of the last place, with a zero of either sign.
CLOSE = {
    "inverse_sqrt": _real(lambda x: 1 / math.sqrt(x), lambda x: x <= 0),
    "exp": _real(math.exp),
    "exp2": _real(math.exp2),
    "log": _real(math.log, lambda x: x <= 0),
    "log2": _real(math.log2, lambda x: x <= 0),
    "pow": _real(math.pow, lambda x, y: x < 0 or (x == 0 and y <= 0)),
    "sin": _real(math.sin),
    "cos": _real(math.cos),
    "tan": _real(math.tan),
    "asin": _real(math.asin, lambda x: abs(x) > 1),
    "acos": _real(math.acos, lambda x: abs(x) > 1),
    "atan": _real(math.atan),
    "atan2": _real(math.atan2, lambda y, x: y == x == 0),
    "sinh": _real(math.sinh, overflow=_with_sign_of_first),
    "cosh": _real(math.cosh),
    "tanh": _real(math.tanh),
    "asinh": _real(math.asinh),
    "acosh": _real(math.acosh, lambda x: x < 1),
    "atanh": _real(math.atanh, lambda x: abs(x) >= 1),
}


def _truncated(x, low, high):
    return math.trunc(x) if math.isfinite(x) and low <= math.trunc(x) < high else None


def _reinterpreted(to, bits, a):
    raw = (
        struct.pack(FLOAT_CODES[bits], a)
        if isinstance(a, float)
        else a.to_bytes(bits // 8, "little")
    )
    return (
        struct.unpack(FLOAT_CODES[bits], raw)[0] if to.is_float else int.from_bytes(raw, "little")
    )


# These take the result's type first. They are exact.
CONVERSIONS = {
    "uconvert": lambda to, bits, a: int(a),
    "sconvert": lambda to, bits, a: signed(bits, a),
    "fconvert": lambda to, bits, x: x,
    "f_to_u": lambda to, bits, x: _truncated(x, 0, 1 << to.bits),
    "f_to_s": lambda to, bits, x: _truncated(x, -(1 << to.bits - 1), 1 << to.bits - 1),
    "bitcast": _reinterpreted,
}
