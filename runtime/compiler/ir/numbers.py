"""Arithmetic that is written once, and then evaluated on arrays, emitted as IR, or traced.

A rule is ordinary Python on `Number`s. Each operator is a row of the operation table, so the rule
gives the same bits whichever `Calculator` its numbers belong to, and whichever engine runs the IR.
Integers compare, convert and clamp as signed unless a method's name says otherwise.

The table's own formulas are such rules, so here its rows are known only by name.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.scalars import BOOL, FLOATS, INTEGERS, Lanewise, Scalar

Operand: TypeAlias = "Number | float"  # a plain number takes the type of the one beside it
Numbers: TypeAlias = Sequence["Number"]
Deferred: TypeAlias = Callable[[], Numbers]


def _unary(name: str) -> Callable[[Number], Number]:
    return lambda self: self.calculator.compute(name, (self,), self.type)


def _binary(
    name: str, on_floats: str = "", *, result: Scalar | None = None, swapped: bool = False
) -> Callable[[Number, Operand], Number]:
    names = {"f": on_floats or name, "u": name, "b": name}

    def apply(self: Number, other: Operand) -> Number:
        calculator, scalar = self.calculator, self.type
        if not isinstance(other, Number):
            other = calculator.constant(scalar, other)
        assert other.type is scalar, f"cannot {name} {scalar} and {other.type}"
        operands = (other, self) if swapped else (self, other)
        return calculator.compute(names[scalar.dtype.kind], operands, result or scalar)

    return apply


def _comparison(
    name: str, on_floats: str = "", *, swapped: bool = False
) -> Callable[[Number, Operand], Number]:
    return _binary(name, on_floats, result=BOOL, swapped=swapped)


class Number:
    """A scalar for each lane. What `held` is, only its calculator knows."""

    __slots__ = ("calculator", "held", "type")

    def __init__(self, calculator: Calculator, scalar: Scalar, held: Any) -> None:
        self.calculator, self.type, self.held = calculator, scalar, held

    def __bool__(self) -> bool:
        raise TypeError("lanes may disagree: use Calculator.either or Number.select")

    def like(self, other: Operand) -> Number:
        return other if isinstance(other, Number) else self.calculator.constant(self.type, other)

    __add__ = __radd__ = _binary("iadd", "fadd")
    __sub__, __rsub__ = _binary("isub", "fsub"), _binary("isub", "fsub", swapped=True)
    __mul__ = __rmul__ = _binary("imul", "fmul")
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", swapped=True)
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __invert__ = _unary("not")
    __lt__, __gt__ = _comparison("slt", "lt"), _comparison("slt", "lt", swapped=True)
    __le__, __ge__ = _comparison("sle", "le"), _comparison("sle", "le", swapped=True)
    equals, differs = _comparison("eq"), _comparison("ne")
    minimum, maximum = _binary("smin", "fmin"), _binary("smax", "fmax")
    signed_shift_right = _binary("sshr")

    unsigned_below, unsigned_above = _comparison("lt"), _comparison("lt", swapped=True)
    unsigned_at_least = _comparison("le", swapped=True)
    unsigned_minimum, unsigned_maximum = _binary("umin"), _binary("umax")
    unsigned_quotient, unsigned_remainder = _binary("udiv"), _binary("urem")

    floor, ceil, trunc = _unary("floor"), _unary("ceil"), _unary("trunc")
    round_even, sqrt, log2 = _unary("round_even"), _unary("sqrt"), _unary("log2")
    float_remainder, with_sign_of = _binary("frem"), _binary("copy_sign")
    # For a computed float whose bits will be seen. Arrays get no `nans` pass to do this.
    settled = _unary("canonical_nan")

    def _apply(self, name: str, *others: Operand) -> Number:
        return self.calculator.compute(name, (self, *map(self.like, others)), self.type)

    def __lshift__(self, count: int) -> Number:
        return self._apply("shl", count) if count else self

    def __rshift__(self, count: int) -> Number:
        """Shifts zeros in."""
        return self._apply("ushr", count) if count else self

    def __neg__(self) -> Number:
        return self._apply("fneg") if self.type.is_float else 0 - self

    def __abs__(self) -> Number:
        return self._apply("fabs" if self.type.is_float else "sabs")

    def has_sign(self) -> Number:
        return self.as_integer() < 0

    def clamp(self, low: Operand, high: Operand) -> Number:
        """A NaN becomes `low`."""
        return self.calculator.clamp(self, self.like(low), self.like(high))

    def select(self, chosen: Operand, otherwise: Operand) -> Number:
        model = otherwise if isinstance(otherwise, Number) else chosen
        assert isinstance(model, Number), "one of the two must have a type"
        return self.calculator.select(self, model.like(chosen), model.like(otherwise))

    def _convert(self, name: str, to: Scalar) -> Number:
        return self if to is self.type else self.calculator.compute(name, (self,), to)

    def to(self, scalar: Scalar, *, signed: bool = True) -> Number:
        """The same value in another type. A float's fraction is dropped."""
        if self.type.is_float:
            return self._convert("fconvert" if scalar.is_float else "f_to_s", scalar)
        is_signed = signed and self.type is not BOOL
        return self._convert("sconvert" if is_signed else "uconvert", scalar)

    def bits_as(self, scalar: Scalar) -> Number:
        return self._convert("bitcast", scalar)

    def as_integer(self) -> Number:
        return self.bits_as(INTEGERS[self.type.bits])

    def as_float(self) -> Number:
        return self.bits_as(FLOATS[self.type.bits])


def content(scalar: Scalar, number: float) -> Lanewise:
    """As a NumPy scalar. An integer wraps to the type's width."""
    return scalar.dtype.type(int(number) % (1 << scalar.bits) if scalar.is_integer else number)


class Calculator(ABC):
    """What a deferred part of a rule computes may leave it only through its results."""

    @abstractmethod
    def constant(self, scalar: Scalar, number: float) -> Number:
        """An integer wraps to the type's width."""

    @abstractmethod
    def known(self, number: Number) -> Lanewise:
        """The NumPy scalar that every lane certainly has, or else None."""

    @abstractmethod
    def compute(self, name: str, operands: Numbers, result: Scalar) -> Number:
        """The table's operation of that name."""

    def select(self, condition: Number, chosen: Number, otherwise: Number) -> Number:
        if (known := self.known(condition)) is not None:
            return chosen if known else otherwise
        return self.compute("select", (condition, chosen, otherwise), chosen.type)

    def clamp(self, value: Number, low: Number, high: Number) -> Number:
        if not value.type.is_float:
            return value.maximum(low).minimum(high)
        # CPUs have an instruction for each of these, unlike for FMAX and FMIN.
        raised = self.select(value > low, value, low)
        return self.select(raised < high, raised, high)

    @abstractmethod
    def look_up(self, table: NDArray[Any], index: Number) -> Number:
        """`index` must be within the table."""

    @abstractmethod
    def either(self, condition: Number, chosen: Deferred, otherwise: Deferred) -> Numbers:
        """Selects between two results, each of which is worth skipping if no lane needs it."""

    @abstractmethod
    def where_needed(self, is_needed: Number, compute: Deferred, idle: Numbers) -> Numbers:
        """What `compute` gives, which must be `idle` for the lanes that do not need it."""

    @abstractmethod
    def repeat(
        self, count: Number, values: Numbers, step: Callable[[Number, Numbers], Numbers]
    ) -> Numbers:
        """Passes the values through `step` with each index below the lane's `count`."""

    @abstractmethod
    def call(
        self, function: Callable[..., Sequence[Lanewise]], operands: Numbers, types: list[Scalar]
    ) -> Numbers:
        """A NumPy function of flat arrays. Only the interpreter can run a program that has one."""
