"""The exact operations that CPUs lack: frexp, ldexp and remainders, without the C library."""

import math
from collections.abc import Callable

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.engines.native.code import Require, Term

_FRACTION_BITS = {32: 23, 64: 52}
_DOUBLE_BIAS = 1023
# Below this, a double holds a quotient of floats, and its product with the divisor, well enough.
_LARGEST_QUOTIENT = 1 << 28


def _double(x: Term) -> Term:
    return x.cast("fpext", "double")


def _is_ordinary(x: Term) -> Term:
    return (abs(x) > 0) & (abs(x) < math.inf)


def _split(x: Term) -> tuple[Term, Term]:
    """An ordinary x's magnitude as a factor in [0.5, 1), and a power of two."""
    fraction = _FRACTION_BITS[x.type.bits]
    tiny = abs(x).as_integer() < 1 << fraction
    bits = abs(tiny.select(x * (1 << fraction), x)).as_integer()
    power = (bits - x.code.constant(x.type, 0.5).as_integer()).binary("ashr", fraction)
    factor = (bits - (power << fraction)).cast("bitcast", x.type.element)
    return factor, tiny.select(power - fraction, power).resized(32)


def _significand(x: Term) -> Term:
    return _is_ordinary(x).select(_split(x)[0].call("copysign", x), x)


def _exponent(x: Term) -> Term:
    return _is_ordinary(x).select(_split(x)[1], 0)


def _within(power: Term, limit: int) -> Term:
    return power.call("smin", limit).call("smax", -limit)


def _power_of_two(power: Term) -> Term:
    bits = power.resized(64, signed=True) + _DOUBLE_BIAS << _FRACTION_BITS[64]
    return bits.cast("bitcast", "double")


def _ldexp(x: Term, power: Term) -> Term:
    if x.type.bits == 32:
        return (_double(x) * _power_of_two(_within(power, 400))).cast("fptrunc", "float")
    # From the significand, the first product is exact, so the result is rounded once.
    total = _within(_within(power, 4000) + _exponent(x), 2000)
    half = total.binary("ashr", 1)
    return _significand(x) * _power_of_two(half) * _power_of_two(total - half)


def _long_division(x: Term, y: Term) -> Term:
    """Takes away the largest y * 2**n that fits, which is exact, until none does."""
    code, divisor = x.code, abs(y)
    is_defined = (abs(x) < math.inf) & (divisor > 0)
    factor = _significand(divisor)
    rest = code.slot(x.type, is_defined.select(abs(x), math.nan))
    again = code.begin(code.name())
    left = rest.get()
    its_factor, power = _split(left)
    multiple = _ldexp(factor, (its_factor < factor).select(power - 1, power))
    rest.set(left := (left >= divisor).select(left - multiple, left))
    code.jump_if((left >= divisor).packed().differs(0), again)
    return left.call("copysign", x)


def _remainder(x: Term, y: Term) -> Term:
    if x.type.bits == 64:
        return _long_division(x, y)
    quotient = (_double(x) / _double(y)).call("trunc")

    def at_once(require: Require) -> list[Term]:
        require(((abs(quotient) > _LARGEST_QUOTIENT) & y.differs(0)).packed().equals(0))
        exact = (_double(x) - quotient * _double(y)).cast("fptrunc", "float")
        return [quotient.equals(0).select(x, exact.call("copysign", x))]

    return x.code.attempt(at_once, lambda: [x.code.outlined(_long_division, x, y)])[0]


def _modulo(x: Term, y: Term) -> Term:
    remainder = _remainder(x, y)
    moved = ((remainder < 0) ^ (y < 0)).select(remainder + y, remainder)
    return remainder.equals(0).select(remainder.call("copysign", y), moved)


FUNCTIONS: dict[op.Operation, Callable[..., Term]] = {
    op.SIGNIFICAND: _significand,
    op.EXPONENT: _exponent,
    op.LDEXP: _ldexp,
    op.FREM: _remainder,
    op.FMOD: _modulo,
}


def perform(operation: op.Operation, *terms: Term) -> Term:
    lanes = max(each.type.lanes for each in terms)
    spread = [each.spread(lanes) for each in terms]
    return terms[0].code.outlined(FUNCTIONS[operation], *spread, inline=True)
