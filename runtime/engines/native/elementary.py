"""Elementary functions without branches, within a few units in the last place of a float.

Each reduces its argument to a short interval and sums the Taylor series there. What that cannot
serve (doubles, huge angles and quotients) goes to the C library one lane at a time.
"""

import math
from collections.abc import Callable, Sequence

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.engines.native.code import Require, Term

_LN2 = math.log(2)
# Leading parts, of so few bits that their products with a small whole number are exact.
_LN2_HIGH = 355 / 512
_HALF_PI_PARTS = (201 / 2**7, 2029 / 2**22)
_LARGEST_ANGLE = 2.0**13
_FRACTION_BITS = {32: 23, 64: 52}


def _library(name: str, *arguments: Term) -> Term:
    code, of = arguments[0].code, arguments[0].type
    callee = f"@{name}f" if of.bits == 32 else f"@{name}"
    types = ", ".join(str(each.type.wide(0)) for each in arguments)
    code.module.parts[f"declare {of.wide(0)} {callee}({types}) nobuiltin"] = None

    def call(scalars: Sequence[Term]) -> list[Term]:
        return [code.call(of.wide(0), callee, *scalars)]

    if not of.lanes:
        return call(arguments)[0]
    return code.each_lane(code.constant(of.of("i1"), 1).packed(), arguments, [of], call)[0]


def _unless_beyond(beyond: Term, usual: Term, name: str, *arguments: Term) -> Term:
    def within(require: Require) -> list[Term]:
        require(beyond.packed().equals(0))
        return [usual]

    def exactly() -> list[Term]:
        return [beyond.select(usual.code.outlined(_library, name, *arguments), usual)]

    return usual.code.attempt(within, exactly)[0]


def _series(x: Term, coefficients: Sequence[float]) -> Term:
    total = x.code.constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.call("fmuladd", x, coefficient)
    return total


def _double(x: Term) -> Term:
    return x.cast("fpext", "double")


def _single(x: Term) -> Term:
    return x.cast("fptrunc", "float")


def _clamped(x: Term, limit: float) -> Term:
    """A NaN stays one."""
    x = (x > limit).select(limit, x)
    return (x < -limit).select(-limit, x)


def _is_negative(x: Term) -> Term:
    return x.as_integer().binary("icmp slt", 0)


def _exp_scaled(r: Term, power: Term) -> Term:
    """e**r * 2**power, in two steps so that the result may be subnormal or infinite."""
    whole = power.whole("fptosi", "i32")
    half = whole.binary("ashr", 1)
    first, second = ((n + 127 << 23).cast("bitcast", "float") for n in (half, whole - half))
    return _series(r, [1 / math.factorial(n) for n in range(8)]) * first * second


def _exp(x: Term, doublings: int = 0) -> Term:
    x = _clamped(x, 110)
    power = (x * (1 / _LN2)).call("rint")
    r = power.call("fmuladd", _LN2_HIGH - _LN2, power.call("fmuladd", -_LN2_HIGH, x))
    return _exp_scaled(r, power + doublings if doublings else power)


def _exp2(x: Term) -> Term:
    x = _clamped(x, 160)
    power = x.call("rint")
    return _exp_scaled((x - power) * _LN2, power)


def _split(x: Term, least: float) -> tuple[Term, Term]:
    """A positive, finite x as a factor from `least` to twice that, and a power of two."""
    fraction = _FRACTION_BITS[x.type.bits]
    tiny = x.as_integer() < 1 << fraction
    bits = tiny.select(x * 2.0**fraction, x).as_integer()
    power = (bits - x.code.constant(x.type, least).as_integer()).binary("ashr", fraction)
    factor = (bits - (power << fraction)).cast("bitcast", x.type.element)
    return factor, tiny.select(power - fraction, power).resized(32)


def _is_ordinary(x: Term) -> Term:
    return (x > 0) & (x < math.inf)


def _significand(x: Term) -> Term:
    return _is_ordinary(abs(x)).select(_split(abs(x), 0.5)[0].call("copysign", x), x)


def _exponent(x: Term) -> Term:
    return _is_ordinary(abs(x)).select(_split(abs(x), 0.5)[1], 0)


def _ldexp(x: Term, power: Term) -> Term:
    bits = power.call("smin", 400).call("smax", -400).resized(64, signed=True) + 1023 << 52
    return _single(_double(x) * bits.cast("bitcast", "double"))


def _logarithm_parts(x: Term, base: float) -> tuple[Term, Term]:
    """The power of two that is nearest x, and the logarithm of what is left."""
    factor, power = _split(x, math.sqrt(0.5))
    s = (factor - 1) / (factor + 1)
    rest = s * _series(s * s, [2 / math.log(base) / n for n in range(1, 11, 2)])
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return power.cast("sitofp", "float"), _is_ordinary(x).select(rest, special)


def _logarithm(x: Term, base: float) -> Term:
    power, rest = _logarithm_parts(x, base)
    return power.call("fmuladd", math.log(2, base), rest)


def _log1p(x: Term) -> Term:
    """The quotient makes up for what the sum rounded away."""
    total = x + 1
    corrected = _logarithm(total, math.e) * (x / (total - 1))
    return (total.equals(1) | total.equals(math.inf)).select(x, corrected)


def _pow(x: Term, y: Term) -> Term:
    whole, rest = _logarithm_parts(abs(x), 2)
    rough = _clamped(y * (whole + rest), 160)
    power = rough.call("rint")
    fraction = y.call("fmuladd", rest, y.call("fmuladd", whole, -power))
    size = _exp_scaled((abs(rough) < 160).select(fraction, rough - power) * _LN2, power)
    size = (y.equals(0) | abs(x).equals(1)).select(1, size)
    is_whole, half = y.call("trunc").equals(y), y * 0.5
    result = (is_whole & half.call("trunc").differs(half)).select(size.call("copysign", x), size)
    return ((x < 0) & (x > -math.inf) & ~is_whole).select(math.nan, result)


def _circular(name: str) -> Callable[[Term], Term]:
    def function(x: Term) -> Term:
        turns, r = (x * (2 / math.pi)).call("rint"), x
        for part in (*_HALF_PI_PARTS, math.pi / 2 - sum(_HALF_PI_PARTS)):
            r = turns.call("fmuladd", -part, r)
        terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(11)]
        sine, cosine = r * _series(r * r, terms[1::2]), _series(r * r, terms[::2])
        quadrant = turns.whole("fptosi", "i32") + (name == "cos")
        odd = (quadrant & 1).differs(0)
        result = odd.select(cosine, sine)
        if name == "tan":
            result = result / odd.select(-sine, cosine)
        else:
            result = (result.as_integer() ^ (quadrant & 2) << 30).cast("bitcast", "float")
        result = result if name == "cos" else x.equals(0).select(x, result)
        return _unless_beyond(abs(x) > _LARGEST_ANGLE, result, name, x)

    return function


def _atan2(y: Term, x: Term) -> Term:
    steep = abs(y) > abs(x)
    t = steep.select(abs(x), abs(y)) / steep.select(abs(y), abs(x))
    t = y.equals(0).select(x.equals(0).select(0, t), abs(x).equals(abs(y)).select(1, t))
    upper = t > math.tan(math.pi / 8)
    t = upper.select((t - 1) / (t + 1), t)
    angle = t * _series(t * t, [(-1) ** n / (2 * n + 1) for n in range(9)])
    angle = upper.select(angle + math.pi / 4, angle)
    angle = steep.select(math.pi / 2 - angle, angle)
    return _is_negative(x).select(math.pi - angle, angle).call("copysign", y)


def _other_side(x: Term) -> Term:
    return ((1 - x) * (1 + x)).call("sqrt")


def _small_sinh(x: Term) -> Term:
    return x * _series(x * x, [1 / math.factorial(n) for n in range(1, 11, 2)])


def _sinh(x: Term) -> Term:
    half = _exp(abs(x), -1)
    return (abs(x) < 1).select(_small_sinh(x), (half - 0.25 / half).call("copysign", x))


def _cosh(x: Term) -> Term:
    half = _exp(abs(x), -1)
    return half + 0.25 / half


def _tanh(x: Term) -> Term:
    # Near zero, the start of Lambert's continued fraction.
    square, small = x * x, abs(x) < 0.625
    above = small.select(abs(x) * _series(square, [945, 105, 1]), 2)
    ratio = above / small.select(_series(square, [945, 420, 15]), _exp(abs(x) * 2) + 1)
    return small.select(ratio, 1 - ratio).call("copysign", x)


def _area(x: Term, beyond_one: Term) -> Term:
    """log(1 + beyond_one), which is log(2 x) where squaring x would overflow."""
    huge = x > 2.0**30
    logarithm = _log1p(huge.select(x, beyond_one))
    return huge.select(logarithm + _LN2, logarithm)


def _asinh(x: Term) -> Term:
    return _area(abs(x), abs(x) + x * x / ((x * x + 1).call("sqrt") + 1)).call("copysign", x)


def _acosh(x: Term) -> Term:
    return (x < 1).select(math.nan, _area(x, x - 1 + ((x - 1) * (x + 1)).call("sqrt")))


def _remainder(x: Term, y: Term) -> Term:
    if x.type.bits == 64:
        return _library("fmod", x, y)
    quotient = (_double(x) / _double(y)).call("trunc")
    exact = _single(_double(x) - quotient * _double(y)).call("copysign", x)
    beyond = (abs(quotient) > 2.0**28) & y.differs(0)
    return _unless_beyond(beyond, quotient.equals(0).select(x, exact), "fmod", x, y)


def _modulo(x: Term, y: Term) -> Term:
    remainder = _remainder(x, y)
    moved = ((remainder < 0) ^ (y < 0)).select(remainder + y, remainder)
    return remainder.equals(0).select(remainder.call("copysign", y), moved)


# For doubles, the C library's function of the operation's name serves, except for these.
_ANY_WIDTH: dict[op.Operation, Callable[..., Term]] = {
    op.SIGNIFICAND: _significand,
    op.EXPONENT: _exponent,
    op.FREM: _remainder,
    op.FMOD: _modulo,
}
FUNCTIONS: dict[op.Operation, Callable[..., Term]] = {
    **_ANY_WIDTH,
    **{each: _circular(each.name) for each in (op.SIN, op.COS, op.TAN)},
    op.LDEXP: _ldexp,
    op.EXP: _exp,
    op.EXP2: _exp2,
    op.LOG: lambda x: _logarithm(x, math.e),
    op.LOG2: lambda x: _logarithm(x, 2),
    op.POW: _pow,
    op.ASIN: lambda x: _atan2(x, _other_side(x)),
    op.ACOS: lambda x: _atan2(_other_side(x), x),
    op.ATAN: lambda x: _atan2(x, x.code.constant(x.type, 1)),
    op.ATAN2: _atan2,
    op.SINH: _sinh,
    op.COSH: _cosh,
    op.TANH: _tanh,
    op.ASINH: _asinh,
    op.ACOSH: _acosh,
    op.ATANH: lambda x: (_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5).call("copysign", x),
}


def perform(operation: op.Operation, *terms: Term) -> Term:
    code, lanes = terms[0].code, max(each.type.lanes for each in terms)
    spread = [each.spread(lanes) for each in terms]
    if terms[0].type.bits == 64 and operation not in _ANY_WIDTH:
        return code.outlined(_library, operation.name, *spread)
    return code.outlined(FUNCTIONS[operation], *spread, inline=True)
