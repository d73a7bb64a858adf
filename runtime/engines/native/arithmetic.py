"""The pure operations, on scalars or vectors alike.

A 16-bit float is held as its bits and computed in 32, as NumPy does: LLVM would call run-time
routines for it that the process may not have.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import BOOL, F16, F32, F64, Scalar
from vkscope.runtime.engines.native import elementary
from vkscope.runtime.engines.native.code import Term, Type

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
    op.EQ: Term.equals,
    op.NE: Term.differs,
    op.LT: operator.lt,
    op.LE: operator.le,
    op.SLT: _opcode("icmp slt"),
    op.SLE: _opcode("icmp sle"),
    op.FDIV: operator.truediv,
    op.FNEG: operator.neg,
    op.FMIN: lambda a, b: b.differs(b).select(a, (a < b).select(a, b)),
    op.FMAX: lambda a, b: b.differs(b).select(a, (a > b).select(a, b)),
    op.COPY_SIGN: _intrinsic("copysign"),
    op.ROUND_EVEN: _intrinsic("rint"),
    op.INVERSE_SQRT: lambda a: 1 / a.call("sqrt"),
    **{each: partial(elementary.perform, each) for each in elementary.FUNCTIONS},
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

OPERATIONS = frozenset({*_PLAIN, *_CONVERSIONS, op.SELECT, op.BITCAST})


def perform(instruction: Instruction, terms: Sequence[Term]) -> Term:
    operation, to = instruction.operation, instruction.results[0].type
    if operation is op.SELECT:
        return terms[0].select(terms[1], terms[2])
    if operation is op.BITCAST:
        return terms[0].cast("bitcast", held_as(to).element)
    terms = [_widened(term, x.type) for term, x in zip(terms, instruction.operands, strict=True)]
    if operation in _CONVERSIONS:
        return _narrowed(_CONVERSIONS[operation](terms[0], to), to)
    return _narrowed(_PLAIN[operation](*terms), to)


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
