"""Arithmetic that is written once, and then either evaluated on arrays or emitted as IR.

A rule is ordinary Python on `Number`s. Each operator is a row of the operation table, so the rule
gives the same bits whichever `Calculator` its numbers belong to, and whichever engine runs the IR.
Integers compare, convert and clamp as signed unless a method's name says otherwise.

The table's own rows cannot be written with these, which import it. They use `formulas`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.scalars import (
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    Lanewise,
    Scalar,
    signed,
)

Operand: TypeAlias = "Number | float"  # a plain number takes the type of the one beside it
Numbers: TypeAlias = Sequence["Number"]
Deferred: TypeAlias = Callable[[], Numbers]


def _operator(
    on_integers: Operation, on_floats: Operation | None = None, *, swapped: bool = False
) -> Callable[[Number, Operand], Number]:
    def apply(self: Number, other: Operand) -> Number:
        calculator, scalar = self.calculator, self.type
        if not isinstance(other, Number):
            other = calculator.constant(scalar, other)
        operation, result = choose(scalar, other.type)
        return calculator.compute(operation, (other, self) if swapped else (self, other), result)

    @cache
    def choose(scalar: Scalar, other: Scalar) -> tuple[Operation, Scalar]:
        operation = on_floats if on_floats and scalar.is_float else on_integers
        return operation, _result(operation, (scalar, other), None)

    return apply


@cache
def _result(operation: Operation, types: tuple[Scalar, ...], to: Scalar | None) -> Scalar:
    assert operation.signature
    result = operation.signature(types, to)
    assert result, f"cannot {operation} {types}"
    return result


class Number:
    """A scalar for each lane. What `held` is, only its calculator knows."""

    __slots__ = ("calculator", "held", "type")

    def __init__(self, calculator: Calculator, scalar: Scalar, held: Any) -> None:
        self.calculator, self.type, self.held = calculator, scalar, held

    def __bool__(self) -> bool:
        raise TypeError("lanes may disagree: use Calculator.either or Number.select")

    def like(self, other: Operand) -> Number:
        return other if isinstance(other, Number) else self.calculator.constant(self.type, other)

    def apply(self, operation: Operation, *others: Number, to: Scalar | None = None) -> Number:
        if to is self.type:
            return self
        operands = (self, *others)
        types = tuple([each.type for each in operands]) if others else (self.type,)
        return self.calculator.compute(operation, operands, _result(operation, types, to))

    __add__ = __radd__ = _operator(op.IADD, op.FADD)
    __sub__, __rsub__ = _operator(op.ISUB, op.FSUB), _operator(op.ISUB, op.FSUB, swapped=True)
    __mul__ = __rmul__ = _operator(op.IMUL, op.FMUL)
    __truediv__ = _operator(op.FDIV)
    __and__, __or__ = _operator(op.AND), _operator(op.OR)
    __lt__, __gt__ = _operator(op.SLT, op.LT), _operator(op.SLT, op.LT, swapped=True)
    __le__, __ge__ = _operator(op.SLE, op.LE), _operator(op.SLE, op.LE, swapped=True)
    equals, differs = _operator(op.EQ), _operator(op.NE)
    minimum, maximum = _operator(op.SMIN, op.FMIN), _operator(op.SMAX, op.FMAX)
    unsigned_below, unsigned_minimum = _operator(op.LT), _operator(op.UMIN)
    unsigned_quotient, unsigned_remainder = _operator(op.UDIV), _operator(op.UREM)
    signed_shift_right = _operator(op.SSHR)

    def __lshift__(self, count: int) -> Number:
        return self.apply(op.SHL, self.like(count)) if count else self

    def __rshift__(self, count: int) -> Number:
        """Shifts zeros in."""
        return self.apply(op.USHR, self.like(count)) if count else self

    def __invert__(self) -> Number:
        return self.apply(op.NOT)

    def __neg__(self) -> Number:
        return self.apply(op.FNEG) if self.type.is_float else 0 - self

    def __abs__(self) -> Number:
        return self.apply(op.FABS if self.type.is_float else op.SABS)

    def clamp(self, low: Operand, high: Operand) -> Number:
        """A NaN becomes `low`."""
        return self.calculator.clamp(self, self.like(low), self.like(high))

    def select(self, chosen: Operand, otherwise: Number) -> Number:
        return self.calculator.select(self, otherwise.like(chosen), otherwise)

    def to(self, scalar: Scalar, *, signed: bool = True) -> Number:
        """The same value in another type. A float's fraction is dropped."""
        if self.type.is_float:
            return self.apply(op.FCONVERT if scalar.is_float else op.F_TO_S, to=scalar)
        is_signed = signed and self.type is not BOOL
        return self.apply(op.SCONVERT if is_signed else op.UCONVERT, to=scalar)

    def settled(self) -> Number:
        """For a computed float whose bits will be seen. Arrays get no `nans` pass to do this."""
        return self.apply(op.CANONICAL_NAN)

    def bits_as(self, scalar: Scalar) -> Number:
        return self.apply(op.BITCAST, to=scalar)


@cache
def scalar_of(dtype: np.dtype[Any]) -> Scalar:
    if dtype.kind == "b":
        return BOOL
    return (FLOATS if dtype.kind == "f" else INTEGERS)[8 * dtype.itemsize]


class Calculator(ABC):
    """What a deferred part of a rule computes may leave it only through its results."""

    @abstractmethod
    def constant(self, scalar: Scalar, number: float) -> Number:
        """An integer wraps to the type's width."""

    @abstractmethod
    def known(self, number: Number) -> Lanewise:
        """The NumPy scalar that every lane certainly has, or else None."""

    @abstractmethod
    def compute(self, operation: Operation, operands: Numbers, result: Scalar) -> Number: ...

    def select(self, condition: Number, chosen: Number, otherwise: Number) -> Number:
        if (known := self.known(condition)) is not None:
            return chosen if known else otherwise
        return self.compute(op.SELECT, (condition, chosen, otherwise), chosen.type)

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


_evaluator = cache(Operation.evaluator)


@lru_cache(maxsize=1024)
def _content(scalar: Scalar, number: float) -> Lanewise:
    return scalar.dtype.type(int(number) % (1 << scalar.bits) if scalar.is_integer else number)


class Evaluator(Calculator):
    """Computes at once, on NumPy scalars and arrays that broadcast. Callers silence warnings."""

    def number(self, lanes: Lanewise) -> Number:
        scalar = scalar_of(lanes.dtype)
        lanes = lanes if lanes.ndim else lanes[()]
        return Number(
            self, scalar, lanes if lanes.dtype is scalar.dtype else lanes.view(scalar.dtype)
        )

    def constant(self, scalar: Scalar, number: float) -> Number:
        # The cache would take a negative zero for the other.
        return Number(
            self, scalar, _content(scalar, number) if number else scalar.dtype.type(number)
        )

    def known(self, number: Number) -> Lanewise:
        lanes = number.held
        if not lanes.ndim:
            return lanes
        if number.type is BOOL and np.count_nonzero(lanes) in (0, lanes.size):
            return np.bool_(lanes.size and lanes.item(0))
        return None

    def compute(self, operation: Operation, operands: Numbers, result: Scalar) -> Number:
        evaluate = _evaluator(operation, result)
        if len(operands) == 2:  # Most are, and this is a draw's inner loop.
            return Number(self, result, evaluate(operands[0].held, operands[1].held))
        return Number(self, result, evaluate(*[each.held for each in operands]))

    def clamp(self, value: Number, low: Number, high: Number) -> Number:
        if value.held.ndim and not value.type.is_float:
            clipped = signed(value.held).clip(signed(low.held), signed(high.held))
            return Number(self, value.type, clipped.view(value.type.dtype))
        if value.held.ndim and not (low.held.ndim or high.held.ndim) and high.held > 0:
            # Clipping is much faster than selecting, and differs only in NaNs and zeros' signs.
            clipped = value.held.clip(low.held, high.held)
            if low.held == 0:
                clipped += low.held
            if not math.isnan(clipped.min(initial=0)):
                return Number(self, value.type, clipped)
        return super().clamp(value, low, high)

    def look_up(self, table: NDArray[Any], index: Number) -> Number:
        return self.number(table.take(index.held, mode="clip"))

    def either(self, condition: Number, chosen: Deferred, otherwise: Deferred) -> Numbers:
        if (known := self.known(condition)) is not None:
            return chosen() if known else otherwise()
        return [condition.select(a, b) for a, b in zip(chosen(), otherwise(), strict=True)]

    def where_needed(self, is_needed: Number, compute: Deferred, idle: Numbers) -> Numbers:
        return compute() if is_needed.held.any() else idle

    def repeat(
        self, count: Number, values: Numbers, step: Callable[[Number, Numbers], Numbers]
    ) -> Numbers:
        for number in range(count.held.max()):
            index = self.constant(I32, number)
            pairs = zip(step(index, values), values, strict=True)
            values = [(index < count).select(new, old) for new, old in pairs]
        return values

    def call(
        self, function: Callable[..., Sequence[Lanewise]], operands: Numbers, types: list[Scalar]
    ) -> Numbers:
        results = call_flat(function, [each.held for each in operands])
        return [self.number(each) for each in results]


def call_flat(
    function: Callable[..., Sequence[Lanewise]], operands: Sequence[Lanewise]
) -> list[Lanewise]:
    arrays = np.broadcast_arrays(*operands)
    results = function(*[each.ravel() for each in arrays])
    return [each.reshape(arrays[0].shape)[()] for each in results]


EVALUATOR = Evaluator()
