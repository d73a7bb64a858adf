"""Numeric conversions and bit casts."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import F16, F32, INTEGERS, Scalar
from vkscope.runtime.compiler.lowering import bfloat
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Scalars,
    componentwise,
    lowers,
    lowers_values,
)
from vkscope.runtime.compiler.spirv.grammar import ROUNDING_MODES
from vkscope.runtime.compiler.spirv.instruction import Instruction

_CONVERSIONS = {
    "OpConvertFToU": op.F_TO_U,
    "OpConvertFToS": op.F_TO_S,
    "OpConvertSToF": op.SCONVERT,
    "OpConvertUToF": op.UCONVERT,
    "OpUConvert": op.UCONVERT,
    "OpSConvert": op.SCONVERT,
    "OpFConvert": op.FCONVERT,
    "OpConvertPtrToU": op.UCONVERT,
    "OpConvertUToPtr": op.UCONVERT,
}
_SMALLEST_NORMAL_HALF = 2.0**-14


def as_integer(build: Builder, value: Value) -> Value:
    return build(op.BITCAST, value, to=INTEGERS[value.type.bits])


def widened(build: Builder, value: Value) -> Value:
    """A half as a float, in which products of halves are exact and CPUs need not convert."""
    return build(op.FCONVERT, value, to=F32) if value.type is F16 else value


def split_bits(build: Builder, value: Value, to: Scalar) -> Scalars:
    """Lowest bits first."""
    whole, piece = as_integer(build, value), INTEGERS[to.bits]
    return [
        build(op.BITCAST, build(op.UCONVERT, build(op.USHR, whole, shift), to=piece), to=to)
        for shift in range(0, value.type.bits, to.bits)
    ]


def join_bits(build: Builder, pieces: Scalars, to: Scalar) -> Value:
    whole = build.constant(INTEGERS[to.bits], 0)
    for number, piece in enumerate(pieces):
        widened = build(op.UCONVERT, as_integer(build, piece), to=whole.type)
        whole = build(op.OR, whole, build(op.SHL, widened, number * piece.type.bits))
    return build(op.BITCAST, whole, to=to)


def _round_directed(build: Builder, exact: Value, nearest: Value, mode: str) -> Value:
    """Steps the nearest float by one where it lies on the wrong side of the exact one."""
    back, bits = build(op.FCONVERT, nearest, to=exact.type), as_integer(build, nearest)
    if mode == "RTZ":
        wrong = build(op.LT, build(op.FABS, exact), build(op.FABS, back))
        step = build.constant(bits.type, -1)
    else:
        direction = 1 if mode == "RTP" else -1
        wrong = build(op.LT, *(back, exact)[::direction])
        against = build.constant(bits.type, -direction)
        step = build(op.SELECT, build(op.SLT, bits, 0), against, direction)
    stepped = build(op.SELECT, wrong, build(op.IADD, bits, step), bits)
    return build(op.BITCAST, stepped, to=nearest.type)


@lowers(*_CONVERSIONS)
def _convert(context: Context, instruction: Instruction) -> Scalars:
    build, declared = context.builder, context.type(instruction.type_id)
    operation, to = _CONVERSIONS[instruction.opname], F32 if declared.is_bfloat else declared.scalar
    values = bfloat.decoded(context, instruction.operands[0])
    results = [build(operation, each, to=to) for each in values]
    rounding = context.module.decorations[instruction.result_id].get("FPRoundingMode")
    mode = ROUNDING_MODES[rounding[0]] if rounding and operation is op.FCONVERT else "RTE"
    if mode != "RTE":
        results = [_round_directed(build, a, b, mode) for a, b in zip(values, results, strict=True)]
    if declared.is_bfloat:
        return [bfloat.encoded(build, each, mode) for each in results]
    return results


@lowers("OpBitcast")
def _bitcast(context: Context, instruction: Instruction) -> Scalars:
    build, to = context.builder, context.type(instruction.type_id).scalar
    values = context.scalars(instruction.operands[0])
    size = values[0].type.size
    if size == to.size:
        return [build(op.BITCAST, each, to=to) for each in values]
    if size > to.size:
        return [piece for each in values for piece in split_bits(build, each, to)]
    ratio = to.size // size
    return [join_bits(build, values[n : n + ratio], to) for n in range(0, len(values), ratio)]


def _quantize(build: Builder, value: Value) -> Value:
    rounded = build(op.FCONVERT, build(op.FCONVERT, value, to=F16), to=F32)
    is_denormal = build(op.LT, build(op.FABS, rounded), _SMALLEST_NORMAL_HALF)
    return build(op.SELECT, is_denormal, build(op.COPY_SIGN, 0.0, value), rounded)


lowers_values("OpQuantizeToF16", componentwise(_quantize))
