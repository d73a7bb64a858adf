"""Straight-line arithmetic, written with Python's operators and traced once for each type.

The operation table states elementary functions and undefined cases this way. So that it can, a
formula knows the table's operations only by name. As in the IR, integer comparisons and shifts
are the unsigned ones, and a number takes the type of the expression beside it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

from vkscope.runtime.compiler.ir.scalars import BOOL, FLOATS, INTEGERS, Lanewise, Scalar

# The steps that are not operations of the table.
PARAMETER, CONSTANT, UNLESS = "parameter", "constant", "unless"

Formula: TypeAlias = Callable[..., "Expression"]
Operand: TypeAlias = "Expression | float"
_Held = TypeVar("_Held")


def _operator(
    integer: str, real: str = "", result: Scalar | None = None, swap: bool = False
) -> Callable[[Expression, Operand], Expression]:
    def apply(self: Expression, other: Operand) -> Expression:
        operands = (self.alike(other), self) if swap else (self, self.alike(other))
        return Expression(real if self.type.is_float else integer, result or self.type, operands)

    return apply


@dataclass(frozen=True, eq=False)
class Expression:
    operation: str
    type: Scalar
    operands: tuple[Expression, ...] = ()
    constant: Lanewise = None
    otherwise: Formula | None = None  # of UNLESS

    __add__ = __radd__ = _operator("iadd", "fadd")
    __sub__, __rsub__ = _operator("isub", "fsub"), _operator("isub", "fsub", swap=True)
    __mul__ = __rmul__ = _operator("imul", "fmul")
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swap=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__ = _operator("shl")
    __lt__, __gt__ = _operator("lt", "lt", BOOL), _operator("lt", "lt", BOOL, swap=True)
    __le__, __ge__ = _operator("le", "le", BOOL), _operator("le", "le", BOOL, swap=True)
    equals, differs = _operator("eq", "eq", BOOL), _operator("ne", "ne", BOOL)
    is_signed_less = _operator("slt", result=BOOL)
    with_sign_of = _operator("", "copy_sign")

    def __invert__(self) -> Expression:
        return self.apply("not")

    def __neg__(self) -> Expression:
        return self.apply("fneg")

    def __abs__(self) -> Expression:
        return self.apply("fabs")

    def alike(self, operand: Operand) -> Expression:
        if isinstance(operand, Expression):
            return operand
        number = operand if self.type.is_float else int(operand) % (1 << self.type.bits)
        return Expression(CONSTANT, self.type, constant=self.type.dtype.type(number))

    def apply(self, operation: str, *others: Operand) -> Expression:
        """An operation whose operands and result have one type."""
        return Expression(operation, self.type, (self, *map(self.alike, others)))

    def convert(self, operation: str, to: Scalar) -> Expression:
        return self if to is self.type else Expression(operation, to, (self,))

    def resized(self, to: Scalar) -> Expression:
        return self.convert("fconvert" if to.is_float else "uconvert", to)

    def as_integer(self) -> Expression:
        return self.convert("bitcast", INTEGERS[self.type.bits])

    def as_float(self) -> Expression:
        return self.convert("bitcast", FLOATS[self.type.bits])

    def has_sign(self) -> Expression:
        return self.as_integer().is_signed_less(0)

    def select(self, chosen: Operand, otherwise: Operand) -> Expression:
        model = next(each for each in (chosen, otherwise) if isinstance(each, Expression))
        return Expression("select", model.type, (self, model.alike(chosen), model.alike(otherwise)))

    def unless(self, rare: Expression, otherwise: Formula, *arguments: Expression) -> Expression:
        """A select of `otherwise(*arguments)`, which is skipped while no lane needs it."""
        return Expression(UNLESS, self.type, (rare, self, *arguments), otherwise=otherwise)


class Step(NamedTuple):
    operation: str
    type: Scalar
    operands: tuple[int, ...]  # positions of earlier steps
    constant: Lanewise
    otherwise: Routine | None


@dataclass(frozen=True, eq=False)
class Routine:
    """A traced formula: its parameters, then each step after its operands, and the result last."""

    steps: tuple[Step, ...]

    def run(
        self, arguments: Sequence[_Held], perform: Callable[[Step, list[_Held]], _Held]
    ) -> _Held:
        values = list(arguments)
        for step in self.steps[len(arguments) :]:
            values.append(perform(step, [values[each] for each in step.operands]))
        return values[-1]


@cache
def trace(formula: Formula, types: tuple[Scalar, ...], target: Scalar | None = None) -> Routine:
    """A conversion's formula takes its `target` first."""
    parameters = [Expression(PARAMETER, each) for each in types]
    steps = [Step(PARAMETER, each, (), None, None) for each in types]
    positions = {each: position for position, each in enumerate(parameters)}
    merged: dict[tuple[object, ...], int] = {}

    def visit(node: Expression) -> int:
        if node not in positions:
            operands, otherwise = tuple(map(visit, node.operands)), None
            if node.otherwise:
                otherwise = trace(node.otherwise, tuple(each.type for each in node.operands[2:]))
            bits = None if node.constant is None else node.constant.tobytes()
            key = node.operation, node.type, operands, bits, otherwise
            if key not in merged:
                merged[key] = len(steps)
                steps.append(Step(node.operation, node.type, operands, node.constant, otherwise))
            positions[node] = merged[key]
        return positions[node]

    visit(formula(target, *parameters) if target else formula(*parameters))
    return Routine(tuple(steps))
