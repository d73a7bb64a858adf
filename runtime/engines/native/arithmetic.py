"""The pure operations, on scalars or vectors alike.

A 16-bit float is held as its bits and computed in 32, as NumPy does: LLVM would call run-time
routines for it that the process may not have.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.formulas import CONSTANT, Routine, Step, trace
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, F16, F32, F64, Scalar
from vkscope.runtime.engines.native import exponents
from vkscope.runtime.engines.native.code import Require, Term, Type

_ELEMENTS = {BOOL: "i1", F32: "float", F64: "double"}


def held_as(scalar: Scalar) -> Type:
    return Type(_ELEMENTS.get(scalar) or f"i{scalar.bits}")


def _widened(term: Term, scalar: Scalar) -> Term:
    return term.cast("bitcast", "half").cast("fpext", "float") if scalar is F16 else term


def _narrowed(term: Term, scalar: Scalar) -> Term:
    if scalar is not F16:
        return term
    if term.type.element == "double":
        # Rounding first to an odd float leaves the second rounding as good as the only one.
        near = term.cast("fptrunc", "float")
        back = near.cast("fpext", "double")
        toward_zero = near.as_integer() - (abs(back) > abs(term)).resized(32)
        term = (toward_zero | back.differs(term).resized(32)).cast("bitcast", "float")
    return term.cast("fptrunc", "half").as_integer()


def _intrinsic(name: str) -> Callable[..., Term]:
    return lambda first, *others: first.call(name, *others)


def _opcode(opcode: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: a.binary(opcode, b)


def _shift(opcode: str) -> Callable[[Term, Term], Term]:
    return lambda a, count: a.binary(opcode, count & a.type.bits - 1)


def _quotient(a: Term, b: Term) -> Term:
    """Zero for a divisor of zero."""
    divisor = b.equals(0).select(1, b)
    if a.type.bits == 64 or not (a.type.lanes or b.type.lanes) or b.text.isdigit():
        return b.equals(0).select(0, a // divisor)
    # No CPU divides vectors of integers, but a double holds the quotient exactly enough.
    exact = a.cast("uitofp", "double") / divisor.cast("uitofp", "double")
    whole = (exact.call("trunc") + 2.0**52).as_integer().resized(a.type.bits)
    return b.equals(0).select(0, whole)


def _signed_quotient(a: Term, b: Term) -> Term:
    if b.text.isdigit() and 0 < int(b.text) < 1 << b.type.bits - 1:
        return a.binary("sdiv", b)
    negative = (a ^ b).binary("ashr", a.type.bits - 1)
    return (_quotient(abs(a), abs(b)) ^ negative) - negative


def _signed_remainder(a: Term, b: Term) -> Term:
    return a - _signed_quotient(a, b) * b


def _signed_modulo(a: Term, b: Term) -> Term:
    remainder = _signed_remainder(a, b)
    opposed = remainder.differs(0) & (remainder ^ b).binary("icmp slt", 0)
    return opposed.select(remainder + b, remainder)


def _dot_of_bytes(first_is_signed: bool, last_is_signed: bool, a: Term, b: Term) -> Term:
    """In the form that becomes x86's `pmaddwd`.

    A signed byte stays in the top of its 16 bits, or LLVM would multiply in 16 bits first.
    """
    lanes = max(a.type.lanes, b.type.lanes)
    count = 2 * max(lanes, 1)
    x, y = (each.spread(lanes).view(Type("i16", count)) for each in (a, b))

    def of_top_bytes(first: Term, last: Term) -> Term:
        first = first & 0xFF00 if first_is_signed else first >> 8
        last = last.binary("ashr" if last_is_signed else "lshr", 8)
        products = first.resized(32, signed=True) * last.resized(32, signed=True)
        return products.shuffled(range(0, count, 2)) + products.shuffled(range(1, count, 2))

    total = of_top_bytes(x, y) + of_top_bytes(x << 8, y << 8)
    total = total.binary("ashr", 8) if first_is_signed else total
    return total if lanes else total.lane(0)


def _canonical_nan(a: Term) -> Term:
    # One NaN is as good as another to LLVM, which would drop the select after a square root.
    opaque = a.call("arithmetic.fence")
    return opaque.differs(opaque).select(math.nan, opaque)


def _lesser(a: Term, b: Term) -> Term:
    return b.differs(b).select(a, (a < b).select(a, b))


def _greater(a: Term, b: Term) -> Term:
    return b.differs(b).select(a, (a > b).select(a, b))


def _ordering_zeros(choose: Callable[..., Term], merge: Callable[..., Term]) -> Callable[..., Term]:
    """Of equal operands, only zeros have different bits."""

    def extreme(a: Term, b: Term) -> Term:
        merged = merge(a.as_integer(), b.as_integer()).cast("bitcast", a.type.element)
        return a.equals(b).select(merged, choose(a, b))

    return extreme


_PLAIN: dict[op.Operation, Callable[..., Term]] = {
    **dict.fromkeys((op.IADD, op.FADD), operator.add),
    **dict.fromkeys((op.ISUB, op.FSUB), operator.sub),
    **dict.fromkeys((op.IMUL, op.FMUL), operator.mul),
    **dict.fromkeys((op.SABS, op.FABS), abs),
    op.UDIV: _quotient,
    op.UREM: lambda a, b: a - _quotient(a, b) * b,
    op.SDIV: _signed_quotient,
    op.SREM: _signed_remainder,
    op.SMOD: _signed_modulo,
    **{each: _intrinsic(each.name) for each in (op.UMIN, op.UMAX, op.SMIN, op.SMAX)},
    **{each: _intrinsic(each.name) for each in (op.FLOOR, op.CEIL, op.TRUNC, op.SQRT)},
    op.AND: operator.and_,
    op.OR: operator.or_,
    op.XOR: operator.xor,
    op.NOT: operator.invert,
    op.SHL: _shift("shl"),
    op.USHR: _shift("lshr"),
    op.SSHR: _shift("ashr"),
    op.BIT_COUNT: _intrinsic("ctpop"),
    op.BIT_REVERSE: _intrinsic("bitreverse"),
    op.HIGHEST_BIT: lambda a: a.type.bits - 1 - a.call("ctlz", flag=False),
    op.SDOT: partial(_dot_of_bytes, True, True),
    op.UDOT: partial(_dot_of_bytes, False, False),
    op.SUDOT: partial(_dot_of_bytes, True, False),
    op.EQ: Term.equals,
    op.NE: Term.differs,
    op.LT: operator.lt,
    op.LE: operator.le,
    op.SLT: _opcode("icmp slt"),
    op.SLE: _opcode("icmp sle"),
    op.FDIV: operator.truediv,
    op.FNEG: operator.neg,
    op.FMIN: _ordering_zeros(_lesser, operator.or_),
    op.FMAX: _ordering_zeros(_greater, operator.and_),
    op.CANONICAL_NAN: _canonical_nan,
    op.COPY_SIGN: _intrinsic("copysign"),
    op.ROUND_EVEN: _intrinsic("rint"),
    **{each: partial(exponents.perform, each) for each in exponents.FUNCTIONS},
}
# On a half's bits, since widening would change a signalling NaN.
_HALF_SIGN, _HALF_MAGNITUDE, _HALF_INFINITY, _HALF_NAN = 0x8000, 0x7FFF, 0x7C00, 0x7E00
_ON_HALVES: dict[op.Operation, Callable[..., Term]] = {
    op.FNEG: lambda a: a ^ _HALF_SIGN,
    op.FABS: lambda a: a & _HALF_MAGNITUDE,
    op.COPY_SIGN: lambda a, b: a & _HALF_MAGNITUDE | b & _HALF_SIGN,
    op.CANONICAL_NAN: lambda a: (a & _HALF_MAGNITUDE > _HALF_INFINITY).select(_HALF_NAN, a),
}


def _from_integer(a: Term, to: Scalar, signed: bool) -> Term:
    if to.is_integer:
        return a.resized(to.bits, signed)
    # What a float cannot hold exactly is beyond a 16-bit float's range anyway.
    return a.cast("sitofp" if signed else "uitofp", _ELEMENTS.get(to, "float"))


def _to_integer(a: Term, to: Scalar, signed: bool) -> Term:
    opcode = "fptosi" if signed or to.bits < 32 else "fptoui"
    return a.whole(opcode, f"i{max(32, to.bits)}").resized(to.bits)


def _between_floats(a: Term, to: Scalar) -> Term:
    return a if to is F16 else a.cast("fpext" if to is F64 else "fptrunc", _ELEMENTS[to])


_CONVERSIONS: dict[op.Operation, Callable[[Term, Scalar], Term]] = {
    op.UCONVERT: partial(_from_integer, signed=False),
    op.SCONVERT: partial(_from_integer, signed=True),
    op.F_TO_U: partial(_to_integer, signed=False),
    op.F_TO_S: partial(_to_integer, signed=True),
    op.FCONVERT: _between_floats,
}

_DERIVED = [
    x for x in vars(op).values() if isinstance(x, op.Operation) and (x.formula or x.only_marks)
]
OPERATIONS = frozenset({*_PLAIN, *_CONVERSIONS, *_DERIVED, op.SELECT, op.BITCAST})


def perform(instruction: Instruction, terms: Sequence[Term]) -> Term:
    operation, to = instruction.operation, instruction.results[0].type
    if operation in (op.FMIN, op.FMAX) and _wins_ties(instruction.operands[1], operation):
        choose = _lesser if operation is op.FMIN else _greater
        return _narrowed(choose(*[_widened(each, to) for each in terms]), to)
    return _apply(operation, [each.type for each in instruction.operands], to, terms)


def canonical(term: Term, scalar: Scalar) -> Term:
    return _apply(op.CANONICAL_NAN, [scalar], scalar, [term])


def _wins_ties(value: Value, extreme: op.Operation) -> bool:
    if value.constant is None:
        return False
    is_negative = math.copysign(1, value.constant) < 0
    return bool(value.constant != 0) or is_negative == (extreme is op.FMIN)


def _apply(
    operation: op.Operation, types: Sequence[Scalar], to: Scalar, terms: Sequence[Term]
) -> Term:
    if operation.only_marks:
        return terms[0]
    if operation.formula:
        return _call(trace(operation.formula, tuple(types)), terms, inline=True)
    if operation is op.SELECT:
        return terms[0].select(terms[1], terms[2])
    if operation is op.BITCAST:
        return terms[0].cast("bitcast", held_as(to).element)
    if to is F16 and operation in _ON_HALVES:
        return _ON_HALVES[operation](*terms)
    terms = [_widened(term, scalar) for term, scalar in zip(terms, types, strict=True)]
    if operation in _CONVERSIONS:
        return _narrowed(_CONVERSIONS[operation](terms[0], to), to)
    return _narrowed(_PLAIN[operation](*terms), to)


def _call(routine: Routine, terms: Sequence[Term], inline: bool) -> Term:
    """A routine is written once, however often the shader uses it."""
    lanes = max(each.type.lanes for each in terms)
    spread = [each.spread(lanes) for each in terms]
    return terms[0].code.outlined(_follow, routine, *spread, inline=inline)


def _follow(routine: Routine, *arguments: Term) -> Term:
    code, lanes = arguments[0].code, arguments[0].type.lanes

    def perform_step(step: Step, terms: list[Term]) -> Term:
        if step.operation == CONSTANT:
            bits = int.from_bytes(step.constant.tobytes(), "little")
            return code.pattern(held_as(step.type).wide(lanes), bits)
        if step.otherwise:
            return _unless(step.otherwise, *terms)
        types = [routine.steps[each].type for each in step.operands]
        return _apply(op.named(step.operation), types, step.type, terms)

    return routine.run(arguments, perform_step)


def _unless(otherwise: Routine, rare: Term, usual: Term, *arguments: Term) -> Term:
    def in_no_lane(require: Require) -> list[Term]:
        require(rare.packed().equals(0))
        return [usual]

    def in_some() -> list[Term]:
        return [rare.select(_call(otherwise, arguments, inline=False), usual)]

    return usual.code.attempt(in_no_lane, in_some)[0]


# For integers, and for floats.
_COMBINING = {
    op.SUM: (op.IADD, op.FADD),
    op.PRODUCT: (op.IMUL, op.FMUL),
    op.MINIMUM: (op.UMIN, op.FMIN),
    op.MAXIMUM: (op.UMAX, op.FMAX),
    op.SIGNED_MINIMUM: (op.SMIN,),
    op.SIGNED_MAXIMUM: (op.SMAX,),
    op.ALL_BITS: (op.AND,),
    op.ANY_BITS: (op.OR,),
    op.PARITY: (op.XOR,),
}


def combine(combiner: op.Combiner, scalar: Scalar, a: Term, b: Term) -> Term:
    on_integers, *on_floats = _COMBINING[combiner]
    operation = on_floats[0] if scalar.is_float else on_integers
    return _narrowed(_PLAIN[operation](_widened(a, scalar), _widened(b, scalar)), scalar)
