"""Integer, float and logical arithmetic, comparisons and bit fields."""

from collections.abc import Callable, Iterable
from functools import partial, reduce

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I8, I32, I64, INTEGERS, Scalar
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Scalars,
    componentwise,
    lowers,
    lowers_values,
)
from vkscope.runtime.compiler.lowering.conversions import split_bits
from vkscope.runtime.compiler.spirv.instruction import Instruction

Binary = Callable[[Builder, Value, Value], Value]


def fold(build: Builder, operation: op.Operation, values: Iterable[Value]) -> Value:
    return reduce(partial(build, operation), values)


def _swapped(operation: op.Operation) -> Binary:
    return lambda build, a, b: build(operation, b, a)


def _negated(compute: Binary) -> Binary:
    return lambda build, a, b: build(op.NOT, compute(build, a, b))


def _plain(operation: op.Operation) -> Binary:
    return lambda build, a, b: build(operation, a, b)


def _shift(operation: op.Operation) -> Binary:
    return lambda build, a, count: build(operation, a, build(op.UCONVERT, count, to=a.type))


def _ordered_not_equal(build: Builder, a: Value, b: Value) -> Value:
    return build(op.OR, build(op.LT, a, b), build(op.LT, b, a))


_COMPONENTWISE: dict[str, op.Operation | Callable[..., Value]] = {
    "OpSNegate": lambda build, a: build(op.ISUB, 0, a),
    "OpIAdd": op.IADD,
    "OpISub": op.ISUB,
    "OpIMul": op.IMUL,
    "OpUDiv": op.UDIV,
    "OpSDiv": op.SDIV,
    "OpUMod": op.UREM,
    "OpSRem": op.SREM,
    "OpSMod": op.SMOD,
    "OpFNegate": op.FNEG,
    "OpFAdd": op.FADD,
    "OpFSub": op.FSUB,
    "OpFMul": op.FMUL,
    "OpFDiv": op.FDIV,
    "OpFRem": op.FREM,
    "OpFMod": op.FMOD,
    "OpShiftLeftLogical": _shift(op.SHL),
    "OpShiftRightLogical": _shift(op.USHR),
    "OpShiftRightArithmetic": _shift(op.SSHR),
    "OpBitwiseAnd": op.AND,
    "OpBitwiseOr": op.OR,
    "OpBitwiseXor": op.XOR,
    "OpNot": op.NOT,
    "OpBitReverse": op.BIT_REVERSE,
    "OpLogicalAnd": op.AND,
    "OpLogicalOr": op.OR,
    "OpLogicalNot": op.NOT,
    "OpLogicalEqual": op.EQ,
    "OpLogicalNotEqual": op.NE,
    "OpIsNan": lambda build, a: build(op.NE, a, a),
    "OpIsInf": lambda build, a: build(op.EQ, build(op.FABS, a), float("inf")),
    "OpIEqual": op.EQ,
    "OpINotEqual": op.NE,
    "OpULessThan": op.LT,
    "OpULessThanEqual": op.LE,
    "OpUGreaterThan": _swapped(op.LT),
    "OpUGreaterThanEqual": _swapped(op.LE),
    "OpSLessThan": op.SLT,
    "OpSLessThanEqual": op.SLE,
    "OpSGreaterThan": _swapped(op.SLT),
    "OpSGreaterThanEqual": _swapped(op.SLE),
    "OpFOrdEqual": op.EQ,
    "OpFOrdNotEqual": _ordered_not_equal,
    "OpFOrdLessThan": op.LT,
    "OpFOrdLessThanEqual": op.LE,
    "OpFOrdGreaterThan": _swapped(op.LT),
    "OpFOrdGreaterThanEqual": _swapped(op.LE),
    "OpFUnordEqual": _negated(_ordered_not_equal),
    "OpFUnordNotEqual": op.NE,
    "OpFUnordLessThan": _negated(_swapped(op.LE)),
    "OpFUnordLessThanEqual": _negated(_swapped(op.LT)),
    "OpFUnordGreaterThan": _negated(_plain(op.LE)),
    "OpFUnordGreaterThanEqual": _negated(_plain(op.LT)),
}
for _opname, _compute in _COMPONENTWISE.items():
    lowers_values(_opname, componentwise(_compute))

lowers_values("OpAny", lambda build, vector: [fold(build, op.OR, vector)])
lowers_values("OpAll", lambda build, vector: [fold(build, op.AND, vector)])


@lowers("OpBitCount")
def _bit_count(context: Context, instruction: Instruction) -> Scalars:
    build, to = context.builder, context.type(instruction.type_id).scalar
    base = context.scalars(instruction.operands[0])
    return [build(op.UCONVERT, build(op.BIT_COUNT, each), to=to) for each in base]


def low_bits(build: Builder, count: Value) -> Value:
    """No shift here is oversized, though `count` may be the whole width."""
    half = build(op.USHR, count, 1)
    return build(op.NOT, build(op.SHL, build(op.SHL, -1, half), build(op.ISUB, count, half)))


def _field(build: Builder, base: Scalars, offset: Scalars, count: Scalars) -> tuple[Value, Value]:
    scalar = base[0].type
    # An empty field may start at the very end.
    start = build(op.UMIN, build(op.UCONVERT, offset[0], to=scalar), scalar.bits - 1)
    return start, low_bits(build, build(op.UCONVERT, count[0], to=scalar))


def _insert_field(build: Builder, base: Scalars, insert: Scalars, *field: Scalars) -> Scalars:
    start, mask = _field(build, base, *field)
    keep = build(op.NOT, build(op.SHL, mask, start))
    return [
        build(op.OR, build(op.AND, old, keep), build(op.SHL, build(op.AND, new, mask), start))
        for old, new in zip(base, insert, strict=True)
    ]


def _extract_field(build: Builder, base: Scalars, *field: Scalars, signed: bool) -> Scalars:
    start, mask = _field(build, base, *field)
    values = [build(op.AND, build(op.USHR, each, start), mask) for each in base]
    if not signed:
        return values
    sign = build(op.XOR, mask, build(op.USHR, mask, 1))
    return [build(op.ISUB, build(op.XOR, each, sign), sign) for each in values]


def _within_width(lower: Callable[..., Scalars]) -> Callable[..., Scalars]:
    def marked(build: Builder, *operands: Scalars) -> Scalars:
        field = [build(op.UCONVERT, each[0], to=I32) for each in operands[-2:]]
        return [build(op.BIT_FIELD, each, *field) for each in lower(build, *operands)]

    return marked


lowers_values("OpBitFieldInsert", _within_width(_insert_field))
lowers_values("OpBitFieldUExtract", _within_width(partial(_extract_field, signed=False)))
lowers_values("OpBitFieldSExtract", _within_width(partial(_extract_field, signed=True)))


def _carry(build: Builder, a: Value, b: Value) -> Value:
    return build(op.UCONVERT, build(op.LT, build(op.IADD, a, b), a), to=a.type)


def _borrow(build: Builder, a: Value, b: Value) -> Value:
    return build(op.UCONVERT, build(op.LT, a, b), to=a.type)


def _unsigned_high_product(build: Builder, a: Value, b: Value) -> Value:
    bits = a.type.bits
    if a.type is not I64:
        wide = [build(op.UCONVERT, each, to=INTEGERS[2 * bits]) for each in (a, b)]
        return build(op.UCONVERT, build(op.USHR, build(op.IMUL, *wide), bits), to=a.type)

    def halves(value: Value) -> tuple[Value, Value]:
        return build(op.AND, value, 0xFFFFFFFF), build(op.USHR, value, 32)

    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    carried = halves(build(op.IMUL, a_low, b_low))[1]
    middle_low, middle_high = halves(build(op.IADD, build(op.IMUL, a_high, b_low), carried))
    crossed = halves(build(op.IADD, build(op.IMUL, a_low, b_high), middle_low))[1]
    return fold(build, op.IADD, [build(op.IMUL, a_high, b_high), middle_high, crossed])


def _signed_high_product(build: Builder, a: Value, b: Value) -> Value:
    high = _unsigned_high_product(build, a, b)
    for one, other in ((a, b), (b, a)):
        high = build(op.ISUB, high, build(op.AND, build(op.SSHR, one, a.type.bits - 1), other))
    return high


def _pair(low: op.Operation, high: Binary) -> Callable[..., Scalars]:
    return lambda *arguments: [*componentwise(low)(*arguments), *componentwise(high)(*arguments)]


lowers_values("OpIAddCarry", _pair(op.IADD, _carry))
lowers_values("OpISubBorrow", _pair(op.ISUB, _borrow))
lowers_values("OpUMulExtended", _pair(op.IMUL, _unsigned_high_product))
lowers_values("OpSMulExtended", _pair(op.IMUL, _signed_high_product))


def saturating_sum(build: Builder, a: Value, b: Value, signed: bool) -> Value:
    total = build(op.IADD, a, b)
    if not signed:
        return build(op.SELECT, build(op.LT, total, a), -1, total)
    overflowed = build(op.SLT, build(op.AND, build(op.XOR, total, a), build(op.XOR, total, b)), 0)
    top = a.type.bits - 1
    return build(
        op.SELECT, overflowed, build(op.IADD, build(op.USHR, a, top), (1 << top) - 1), total
    )


_PACKED_DOTS = {"S": op.SDOT, "U": op.UDOT, "SU": op.SUDOT}


def _extended(build: Builder, vector: Scalars, sign: str, to: Scalar) -> Scalars:
    components = split_bits(build, vector[0], I8) if len(vector) == 1 else vector
    return [build(op.SCONVERT if sign == "S" else op.UCONVERT, each, to=to) for each in components]


@lowers(*(f"Op{signs}Dot{suffix}" for signs in _PACKED_DOTS for suffix in ("", "AccSat")))
def _integer_dot(context: Context, instruction: Instruction) -> Scalars:
    build, to = context.builder, context.type(instruction.type_id).scalar
    signs = instruction.opname.removeprefix("Op").partition("Dot")[0]
    first, last = map(context.scalars, instruction.operands[:2])
    if to is I32 and len(first) == len(last) == 1:
        total = build(_PACKED_DOTS[signs], first[0], last[0])
    else:
        vectors = _extended(build, first, signs[0], to), _extended(build, last, signs[-1], to)
        total = fold(build, op.IADD, componentwise(op.IMUL)(build, *vectors))
    if instruction.opname.endswith("AccSat"):
        total = saturating_sum(build, total, context.scalar(instruction.operands[2]), signs != "U")
    return [total]
