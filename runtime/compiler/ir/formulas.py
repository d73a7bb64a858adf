"""Straight-line rules on `Number`s, traced once for each type, for every engine to follow.

The operation table states elementary functions and undefined cases this way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

from vkscope.runtime.compiler.ir.numbers import Calculator, Number, Numbers, content
from vkscope.runtime.compiler.ir.scalars import Lanewise, Scalar

# The steps that are not operations of the table.
PARAMETER, CONSTANT, UNLESS = "parameter", "constant", "unless"

Formula: TypeAlias = Callable[..., Number]
_Held = TypeVar("_Held")


class _Origin(NamedTuple):
    """What a traced number holds."""

    operation: str
    operands: Numbers = ()
    constant: Lanewise = None
    otherwise: Formula | None = None  # of UNLESS


class _Tracer(Calculator):
    def constant(self, scalar: Scalar, number: float) -> Number:
        return Number(self, scalar, _Origin(CONSTANT, constant=content(scalar, number)))

    def known(self, number: Number) -> None:
        return None

    def compute(self, name: str, operands: Numbers, result: Scalar) -> Number:
        return Number(self, result, _Origin(name, operands))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a formula has no tables, loops or calls, and branches only by `unless`")

    look_up = either = where_needed = repeat = call = _refuse


_TRACER = _Tracer()


def unless(usual: Number, rare: Number, otherwise: Formula, *arguments: Number) -> Number:
    """A select of `otherwise(*arguments)`, which is skipped while no lane needs it."""
    origin = _Origin(UNLESS, (rare, usual, *arguments), otherwise=otherwise)
    return Number(_TRACER, usual.type, origin)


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
    parameters = [Number(_TRACER, each, _Origin(PARAMETER)) for each in types]
    steps = [Step(PARAMETER, each, (), None, None) for each in types]
    positions = {each: position for position, each in enumerate(parameters)}
    merged: dict[tuple[object, ...], int] = {}

    def visit(number: Number) -> int:
        if number not in positions:
            origin: _Origin = number.held
            operands, otherwise = tuple(map(visit, origin.operands)), None
            if origin.otherwise:
                otherwise = trace(origin.otherwise, tuple(x.type for x in origin.operands[2:]))
            bits = None if origin.constant is None else origin.constant.tobytes()
            key = origin.operation, number.type, operands, bits, otherwise
            if key not in merged:
                merged[key] = len(steps)
                step = Step(origin.operation, number.type, operands, origin.constant, otherwise)
                steps.append(step)
            positions[number] = merged[key]
        return positions[number]

    visit(formula(target, *parameters) if target else formula(*parameters))
    return Routine(tuple(steps))
