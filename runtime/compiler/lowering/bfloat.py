"""bfloat16, which the IR holds as 16-bit integers: the upper half of a float's bits."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import F32, I16, I32
from vkscope.runtime.compiler.lowering.context import Context, Scalars

_DROPPED_BITS = 16
_ALL_DROPPED = (1 << _DROPPED_BITS) - 1
_CANONICAL_NAN = 0x7FC0


def decoded(context: Context, result_id: int) -> Scalars:
    """A result's scalars, as floats if they are bfloat16."""
    build, scalars = context.builder, context.scalars(result_id)
    if not context.type_of(result_id).is_bfloat:
        return scalars
    bits = [build(op.SHL, build(op.UCONVERT, each, to=I32), _DROPPED_BITS) for each in scalars]
    return [build(op.BITCAST, each, to=F32) for each in bits]


def encoded(build: Builder, value: Value, rounding: str = "RTE") -> Value:
    """A float, rounded. A carry out of the significand goes into the exponent, as it should."""
    bits = build(op.BITCAST, value, to=I32)
    if rounding == "RTE":
        is_odd = build(op.AND, build(op.USHR, bits, _DROPPED_BITS), 1)
        bits = build(op.IADD, bits, build(op.IADD, is_odd, _ALL_DROPPED >> 1))
    elif rounding != "RTZ":
        grows = build(op.SLT, bits, 0) if rounding == "RTN" else build(op.SLE, 0, bits)
        bits = build(op.SELECT, grows, build(op.IADD, bits, _ALL_DROPPED), bits)
    upper = build(op.UCONVERT, build(op.USHR, bits, _DROPPED_BITS), to=I16)
    return build(op.SELECT, build(op.NE, value, value), _CANONICAL_NAN, upper)
