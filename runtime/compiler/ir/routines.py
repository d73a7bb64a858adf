"""Evaluates a formula with NumPy, for the constant folder and the interpreter."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vkscope.runtime.compiler.ir.evaluation import Evaluate, select
from vkscope.runtime.compiler.ir.formulas import PARAMETER, Formula, Routine, trace
from vkscope.runtime.compiler.ir.scalars import FLOATS, Lanewise, Scalar

# From an operation's name and its result's type.
Lookup = Callable[[str, Scalar], Evaluate]

# Most steps are one of these, which can write over an operand and so stay in the cache.
_UFUNCS = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "round_even": np.rint,
}
_IN_PLACE_LANES = 8192


class _Call(NamedTuple):
    result: int
    evaluate: Evaluate
    fetch: Callable[[list[Lanewise]], Sequence[Lanewise]]
    dying: list[int]


def _fetcher(first: int, *others: int) -> Callable[[list[Lanewise]], Sequence[Lanewise]]:
    return itemgetter(first, *others) if others else itemgetter(slice(first, first + 1))


def evaluator(formula: Formula, lookup: Lookup) -> Evaluate:
    """For operands of any one float type."""

    @cache
    def prepared(size: int, count: int) -> Evaluate:
        return _prepare(trace(formula, (FLOATS[8 * size],) * count), lookup)

    return lambda *operands: prepared(operands[0].itemsize, len(operands))(*operands)


def _unless(otherwise: Evaluate, rare: Lanewise, usual: Lanewise, *arguments: Lanewise) -> Lanewise:
    needed = rare.any() if rare.ndim else rare
    return select(rare, otherwise(*arguments), usual) if needed else usual


def _scratch(routine: Routine) -> set[int]:
    """The steps whose result is a new array that nothing else comes to share."""
    varying: set[int] = set()
    scratch: set[int] = set()
    for position, step in enumerate(routine.steps):
        if step.operation == PARAMETER or not varying.isdisjoint(step.operands):
            varying.add(position)
            if step.operation in _UFUNCS:
                scratch.add(position)
            else:
                scratch.difference_update(step.operands)
    return scratch


def _prepare(routine: Routine, lookup: Lookup) -> Evaluate:
    steps, scratch = routine.steps, _scratch(routine)
    last_use = {each: position for position, step in enumerate(steps) for each in step.operands}
    initial = [step.constant for step in steps]
    plain: list[_Call] = []
    in_place: list[_Call] = []
    for position, step in enumerate(steps):
        if not step.operands:
            continue
        evaluate = (
            partial(_unless, _prepare(step.otherwise, lookup))
            if step.otherwise
            else lookup(step.operation, step.type)
        )
        dying = [each for each in step.operands if last_use[each] == position]
        plain.append(_Call(position, evaluate, _fetcher(*step.operands), dying))
        if spare := scratch.intersection(dying):
            with_output = _fetcher(*step.operands, min(spare))
            in_place.append(_Call(position, _UFUNCS[step.operation], with_output, dying))
        else:
            in_place.append(plain[-1])

    def run(*arguments: Lanewise) -> Lanewise:
        first = arguments[0]
        is_long = first.size >= _IN_PLACE_LANES and all(x.shape == first.shape for x in arguments)
        values = [*arguments, *initial[len(arguments) :]]
        for position, evaluate, fetch, dying in in_place if is_long else plain:
            values[position] = evaluate(*fetch(values))
            for each in dying:  # The next array can then take its place in the cache.
                values[each] = None
        return values[-1]

    return run
