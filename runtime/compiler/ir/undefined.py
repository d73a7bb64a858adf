"""The cases in which SPIR-V, GLSL.std.450 or Vulkan leaves an operation's result undefined."""

from dataclasses import dataclass

from vkscope.runtime.compiler.ir.formulas import Formula
from vkscope.runtime.compiler.ir.numbers import Number
from vkscope.runtime.compiler.ir.scalars import F16, F32, Scalar


@dataclass(frozen=True, eq=False)
class Undefined:
    cause: str
    advice: str
    holds: Formula  # of the operands, after a conversion's target
    at_once: bool = False  # the behaviour is undefined, even if nothing uses the value


def _outside_unsigned(to: Scalar, x: Number) -> Number:
    x = x.to(F32) if x.type is F16 else x
    return ~((x > -1) & (x < 1 << to.bits))


def _outside_signed(to: Scalar, x: Number) -> Number:
    whole, limit = (x.to(F32) if x.type is F16 else x).trunc(), 1 << to.bits - 1
    return ~((whole >= -limit) & (whole < limit))


def _past_the_width(value: Number, offset: Number, count: Number) -> Number:
    return offset.unsigned_above(value.type.bits) | count.unsigned_above(value.type.bits - offset)


_LARGEST_EXPONENTS = {16: 16, 32: 128, 64: 1024}
_TEST_FIRST = "test the divisor first: selecting another result afterwards is too late"
_OR_SELECT = ", or select another value for those cases"
_CONVERSION = (
    "a conversion of a value that the integer type cannot hold",
    "clamp the value before converting it",
)
_CLAMP = "a clamp whose minimum is above its maximum", f"put the bounds in order{_OR_SELECT}"

DIVISION_BY_ZERO = Undefined(
    "integer division by zero", _TEST_FIRST, lambda a, b: b.equals(0), at_once=True
)
DIVISION_OVERFLOW = Undefined(
    "the most negative integer divided by -1",
    _TEST_FIRST,
    lambda a, b: a.equals(1 << a.type.bits - 1) & b.equals(-1),
    at_once=True,
)
# Vulkan's rule, which the maintenance8 feature would lift.
NEGATIVE_REMAINDER = Undefined(
    "a remainder with a negative operand",
    "make both operands non-negative first, or compute a - a / b * b",
    lambda a, b: (a | b).has_sign(),
)
OVERSIZED_SHIFT = Undefined(
    "a shift by the operand's width or more",
    f"keep the amount below the width{_OR_SELECT}",
    lambda a, count: count.unsigned_at_least(a.type.bits),
)
FIELD_PAST_WIDTH = Undefined(
    "a bit field that ends past the operand's width",
    f"keep the offset plus the count within the width{_OR_SELECT}",
    _past_the_width,
)
OUTSIDE_UNSIGNED = Undefined(*_CONVERSION, _outside_unsigned)
OUTSIDE_SIGNED = Undefined(*_CONVERSION, _outside_signed)
# Of floats too, which the same operation compares.
CROSSED_BOUNDS = Undefined(*_CLAMP, lambda _, low, high: high.unsigned_below(low))
CROSSED_SIGNED_BOUNDS = Undefined(*_CLAMP, lambda _, low, high: high < low)
CROSSED_EDGES = Undefined(
    "a smoothstep whose first edge is not below its second",
    "put the edges in order, and subtract the result from 1 for a falling step",
    lambda _, low, high: low >= high,
)
EXPONENT_TOO_LARGE = Undefined(
    "ldexp with an exponent beyond the type's range",
    "scale in two steps",
    lambda x, power: power > _LARGEST_EXPONENTS[x.type.bits],
)
EMPTY_BALLOT = Undefined(
    "the first or last invocation of an empty ballot",
    "test that the ballot is not empty first",
    lambda found: found.equals(-1),
)
REMAINDER_BY_ZERO = Undefined(
    "a floating-point remainder by zero",
    f"keep the divisor away from zero{_OR_SELECT}",
    lambda a, b: b.equals(0),
)
NEGATIVE_ROOT = Undefined(
    "the square root of a negative number", f"take max(x, 0) first{_OR_SELECT}", lambda x: x < 0
)
INVERSE_ROOT_DOMAIN = Undefined(
    "the inverse square root of zero or a negative number",
    f"keep the operand above zero{_OR_SELECT}",
    lambda x: x <= 0,
)
LOGARITHM_DOMAIN = Undefined(
    "the logarithm of zero or a negative number",
    f"keep the operand above zero{_OR_SELECT}",
    lambda x: x <= 0,
)
POWER_DOMAIN = Undefined(
    "pow of a negative base, or of zero with an exponent that is not positive",
    "keep the base above zero, or multiply it out if the exponent is a small whole number",
    lambda x, y: (x < 0) | x.equals(0) & (y <= 0),
)
ARC_DOMAIN = Undefined(
    "asin or acos of a number outside [-1, 1]", "clamp the operand first", lambda x: abs(x) > 1
)
ANGLE_OF_ORIGIN = Undefined(
    "atan(0, 0)", "select an angle for that case", lambda y, x: y.equals(0) & x.equals(0)
)
ACOSH_DOMAIN = Undefined("acosh of a number below 1", "take max(x, 1) first", lambda x: x < 1)
ATANH_DOMAIN = Undefined(
    "atanh of a number outside (-1, 1)",
    f"keep the operand's magnitude below 1{_OR_SELECT}",
    lambda x: abs(x) >= 1,
)
