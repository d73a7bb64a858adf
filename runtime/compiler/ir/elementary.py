"""The elementary functions, made of exactly rounded operations, so the same on every CPU.

Each reduces its argument to a short interval and sums a polynomial there. Nothing is fused, and no
constant comes from the C library. They serve floats and doubles; see `widened` for halves.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

from vkscope.runtime.compiler.ir.formulas import Formula, unless
from vkscope.runtime.compiler.ir.numbers import Number
from vkscope.runtime.compiler.ir.scalars import F16, F32, F64, I32, INTEGERS

_FRACTION_BITS = {F32: 23, F64: 52}
_BIAS = {F32: 127, F64: 1023}
_TAYLOR_TERMS = 26

# Constants in fixed point, to more places than a double has.
_PLACES = 256
_LN2_FIXED = 0xB17217F7D1CF79ABC9E3B39803F2F6AF << _PLACES - 128
_PER_TURN_FIXED = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E4107F9458EAF7AEF158  # 1 / 2π
_HALF_PI_FIXED = (1 << 2 * _PLACES - 2) // _PER_TURN_FIXED
_LN2 = _LN2_FIXED / (1 << _PLACES)

_LARGEST_REDUCED_ANGLE = 1 << 28
_POW_PRECISION = 38  # bits, for floats: enough that a power which a float can hold comes out exact


def widened(formula: Formula) -> Formula:
    """Computes halves as floats."""

    def any_width(*operands: Number) -> Number:
        if operands[0].type is not F16:
            return formula(*operands)
        return formula(*[each.to(F32) for each in operands]).to(F16)

    return any_width


def _parts(fixed: int, bits: int, count: int) -> Iterator[float]:
    """They sum to the constant. All but the last are short, so their multiples are exact."""
    for _ in range(count - 1):
        dropped = fixed.bit_length() - bits
        leading = fixed >> dropped << dropped
        fixed -= leading
        yield leading / (1 << _PLACES)
    yield fixed / (1 << _PLACES)


def _economized(series: list[float], low: float, high: float, tolerance: float) -> list[float]:
    """Lowers a series' degree with Chebyshev's polynomials, as far as the tolerance allows."""
    middle, quarter = (low + high) / 2, (high - low) / 4
    monic, peaks = [[2.0], [-middle, 1.0]], [2.0, 2 * quarter]
    while len(monic) < len(series):
        terms = zip([0.0, *monic[-1]], [*monic[-1], 0.0], [*monic[-2], 0.0, 0.0], strict=True)
        monic.append([a - middle * b - quarter * quarter * c for a, b, c in terms])
        peaks.append(peaks[-1] * quarter)
    while (tolerance := tolerance - abs(series[-1]) * peaks[len(series) - 1]) > 0:
        terms_below = zip(series[:-1], monic[len(series) - 1], strict=False)
        series = [a - series[-1] * b for a, b in terms_below]
    return series


def _polynomial(
    x: Number, taylor: Callable[[int], float], low: float, high: float, bits: int
) -> Number:
    """The series with those coefficients, to so many binary places between `low` and `high`."""
    series = [taylor(n) for n in range(_TAYLOR_TERMS)]
    *lower, highest = _economized(series, low, high, 1 / (1 << bits))
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = x * total + coefficient
    return total


def _precision(x: Number) -> int:
    return _FRACTION_BITS[x.type] + 1


def _low_bits(whole: Number, plus: int = 0) -> Number:
    """An integer that ends as the whole number does. The sum pushes its bits to the bottom."""
    return (whole + ((3 << _FRACTION_BITS[whole.type] - 1) + plus)).as_integer()


def _power_of_two(whole: Number) -> Number:
    return (_low_bits(whole, _BIAS[whole.type]) << _FRACTION_BITS[whole.type]).as_float()


def _scaled(x: Number, whole: Number) -> Number:
    """In two steps, so that the result may be denormal or infinite."""
    half = (whole * 0.5).round_even()
    return x * _power_of_two(half) * _power_of_two(whole - half)


def _within(x: Number, limit: float) -> Number:
    """A NaN stays one."""
    return (abs(x) > limit).select(x.like(limit).with_sign_of(x), x)


def _ln2_parts(x: Number) -> Iterator[float]:
    return _parts(_LN2_FIXED, _precision(x) - 12, 2)


def _small_expm1(r: Number, precision: int) -> Number:
    tail = _polynomial(r, lambda n: 1 / math.factorial(n + 2), -0.35, 0.35, precision - 2)
    return r * r * tail + r


def _exp_parts(x: Number) -> tuple[Number, Number]:
    """q and n, such that e**x is (1 + q) * 2**n."""
    whole, (high, low) = (x * (1 / _LN2)).round_even(), _ln2_parts(x)
    return _small_expm1(x - whole * high - whole * low, _precision(x)), whole


def _any_exp(x: Number, doublings: int = 0) -> Number:
    q, whole = _exp_parts(_within(x, _BIAS[x.type]))
    return _scaled(q + 1, whole + doublings)


def exp(x: Number) -> Number:
    q, whole = _exp_parts(x)
    extreme = abs(whole) >= _BIAS[x.type]
    return unless((q + 1) * _power_of_two(whole), extreme, _any_exp, x)


def _any_exp2(x: Number) -> Number:
    x = _within(x, 1.5 * _BIAS[x.type])
    whole = x.round_even()
    return _scaled(_small_expm1((x - whole) * _LN2, _precision(x)) + 1, whole)


def exp2(x: Number, precision: int | None = None) -> Number:
    whole = x.round_even()
    q = _small_expm1((x - whole) * _LN2, precision or _precision(x))
    return unless((q + 1) * _power_of_two(whole), abs(whole) >= _BIAS[x.type], _any_exp2, x)


def _log_parts(x: Number, precision: int) -> tuple[Number, Number]:
    """For a normal, positive x: n and r, such that log(x) is n * log(2) + r."""
    bits, fraction_bits = x.as_integer(), _FRACTION_BITS[x.type]
    power = (bits - x.like(math.sqrt(0.5)).as_integer()).signed_shift_right(fraction_bits)
    f = (bits - (power << fraction_bits)).as_float() - 1
    # log(1 + f) is 2 atanh(s), and 2s is f - sf.
    s = f / (f + 2)
    tail = _polynomial(s * s, lambda n: 2 / (2 * n + 3), 0, 0.03, precision - 4)
    whole = power.to(I32, signed=False).to(x.type)
    return whole, f - s * (f - s * s * tail)


def _in_base_e(whole: Number, rest: Number) -> Number:
    high, low = _ln2_parts(whole)
    return whole * high + (whole * low + rest)


def _in_base_2(whole: Number, rest: Number) -> Number:
    return whole + rest * (1 / _LN2)


def _logarithm(in_base: Formula) -> Formula:
    def of_unusual(x: Number) -> Number:
        doublings = _precision(x)
        whole, rest = _log_parts(x * (1 << doublings), _precision(x))
        special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
        return ((x > 0) & (x < 1)).select(in_base(whole - doublings, rest), special)

    def logarithm(x: Number, precision: int | None = None) -> Number:
        smallest_normal = 1 << _FRACTION_BITS[x.type]
        normals = 2 * _BIAS[x.type] * smallest_normal
        unusual = (x.as_integer() - smallest_normal).unsigned_at_least(normals)
        return unless(in_base(*_log_parts(x, precision or _precision(x))), unusual, of_unusual, x)

    return logarithm


log, log2 = _logarithm(_in_base_e), _logarithm(_in_base_2)


def _power_beyond_domain(size: Number, x: Number, y: Number) -> Number:
    """C's results, from the power of abs(x)."""
    size = (y.equals(0) | abs(x).equals(1)).select(1, size)
    is_whole, half = y.round_even().equals(y), y * 0.5
    is_odd = is_whole & half.round_even().differs(half)
    is_complex = (x < 0) & (x > -math.inf) & ~is_whole
    return is_complex.select(math.nan, is_odd.select(size.with_sign_of(x), size))


def power(x: Number, y: Number) -> Number:
    precision = _POW_PRECISION if x.type is F32 else None
    exponent = y.to(F64) * log2(abs(x).to(F64), precision)
    size = exp2(exponent, precision).to(x.type)
    return unless(size, x.has_sign() | size.differs(size), _power_beyond_domain, size, x, y)


def _within_a_turn(x: Number) -> Number:
    """A huge angle less its whole turns, as a double."""
    if x.type is F64:  # which errs as would a change of half a unit in x's last place
        return x.float_remainder(math.tau)
    wide = x.to(F64)
    turns = wide.like(0)
    for part in _parts(_PER_TURN_FIXED, 29, 7):
        turns += wide * part - (wide * part).round_even()
        turns -= turns.round_even()
    return turns * math.tau


def _on_circle(x: Number, quarters: int = 0) -> tuple[Number, Number, Number]:
    """The nearest multiple of a right angle, plus `quarters`, and the rest's sine and cosine."""
    r = unless(x.to(F64), abs(x) > _LARGEST_REDUCED_ANGLE, _within_a_turn, x)
    whole = (r * (2 / math.pi)).round_even()
    for part in _parts(_HALF_PI_FIXED, 25, 3):
        r -= whole * part
    r = r.to(x.type)

    def tail(first: int) -> Number:
        def taylor(n: int) -> float:
            return (1 if n % 2 else -1) / math.factorial(2 * n + first)

        return r * r * _polynomial(r * r, taylor, 0, 0.62, _precision(x) + 1)

    quadrant = _low_bits(whole, quarters).to(INTEGERS[x.type.bits], signed=False)
    return quadrant, r * tail(3) + r, tail(2) + 1


def _sine(x: Number, quarters: int) -> Number:
    quadrant, sine, cosine = _on_circle(x, quarters)
    size = (quadrant & 1).differs(0).select(cosine, sine)
    return (size.as_integer() ^ (quadrant & 2) << x.type.bits - 2).as_float()


cos = partial(_sine, quarters=1)


def sin(x: Number) -> Number:
    return x.equals(0).select(x, _sine(x, 0))


def tan(x: Number) -> Number:
    quadrant, sine, cosine = _on_circle(x)
    odd = (quadrant & 1).differs(0)
    return x.equals(0).select(x, odd.select(cosine, sine) / odd.select(-sine, cosine))


def atan2(y: Number, x: Number) -> Number:
    steep = abs(y) > abs(x)
    t = steep.select(abs(x), abs(y)) / steep.select(abs(y), abs(x))
    t = y.equals(0).select(x.equals(0).select(0, t), abs(x).equals(abs(y)).select(1, t))
    upper = t > math.sqrt(2) - 1
    t = upper.select((t - 1) / (t + 1), t)
    tail = _polynomial(t * t, lambda n: (1 if n % 2 else -1) / (2 * n + 3), 0, 0.172, _precision(t))
    angle = t * (t * t * tail) + t
    angle = upper.select(angle + math.pi / 4, angle)
    angle = steep.select(math.pi / 2 - angle, angle)
    return x.has_sign().select(math.pi - angle, angle).with_sign_of(y)


def atan(x: Number) -> Number:
    return atan2(x, x.like(1))


def _other_side(x: Number) -> Number:
    return ((1 - x) * (1 + x)).sqrt()


def asin(x: Number) -> Number:
    return atan2(x, _other_side(x))


def acos(x: Number) -> Number:
    return atan2(_other_side(x), x)


def _expm1(x: Number) -> Number:
    q, whole = _exp_parts(x)
    return q * _power_of_two(whole) + (_power_of_two(whole) - 1)


_SATURATED = 20  # from here on, e**-x is lost beside e**x even in a double


def sinh(x: Number) -> Number:
    grown = _expm1(abs(x))
    size = (grown + grown / (grown + 1)) * 0.5
    return unless(size, abs(x) > _SATURATED, cosh, x).with_sign_of(x)


def cosh(x: Number) -> Number:
    half = _any_exp(abs(x), -1)
    return half + 0.25 / half


def tanh(x: Number) -> Number:
    grown = _expm1((abs(x) > _SATURATED).select(_SATURATED, abs(x)) * 2)
    return (grown / (grown + 2)).with_sign_of(x)


def _log1p(x: Number) -> Number:
    """The quotient makes up for what the sum rounded away."""
    total = x + 1
    corrected = log(total) + (x - (total - 1)) / total
    return total.equals(math.inf).select(x, corrected)


def _area(x: Number, beyond_one: Number) -> Number:
    """log(1 + beyond_one), which is log(2x) where squaring x could overflow."""
    huge = x > 1 << 56
    logarithm = _log1p(huge.select(x, beyond_one))
    return huge.select(logarithm + _LN2, logarithm)


def asinh(x: Number) -> Number:
    return _area(abs(x), abs(x) + x * x / ((x * x + 1).sqrt() + 1)).with_sign_of(x)


def acosh(x: Number) -> Number:
    return (x < 1).select(math.nan, _area(x, x - 1 + ((x - 1) * (x + 1)).sqrt()))


def atanh(x: Number) -> Number:
    return (_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5).with_sign_of(x)


def inverse_sqrt(x: Number) -> Number:
    return 1 / x.sqrt()
