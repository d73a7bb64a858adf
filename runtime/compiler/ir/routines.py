"""Evaluates a formula with NumPy, for the constant folder and the interpreter."""

from collections.abc import Callable
from functools import cache, partial

from vkscope.runtime.compiler.ir.evaluation import Evaluate, select
from vkscope.runtime.compiler.ir.formulas import Formula, Routine, trace
from vkscope.runtime.compiler.ir.scalars import FLOATS, Lanewise, Scalar

# From an operation's name and its result's type.
Lookup = Callable[[str, Scalar], Evaluate]


def evaluator(formula: Formula, lookup: Lookup) -> Evaluate:
    """For operands of any one float type."""

    @cache
    def prepared(size: int, count: int) -> Evaluate:
        return _prepare(trace(formula, (FLOATS[8 * size],) * count), lookup)

    return lambda *operands: prepared(operands[0].itemsize, len(operands))(*operands)


def _unless(otherwise: Evaluate, rare: Lanewise, usual: Lanewise, *arguments: Lanewise) -> Lanewise:
    needed = rare.any() if rare.ndim else rare
    return select(rare, otherwise(*arguments), usual) if needed else usual


def _prepare(routine: Routine, lookup: Lookup) -> Evaluate:
    steps = routine.steps
    last_use = {each: position for position, step in enumerate(steps) for each in step.operands}
    initial = [step.constant for step in steps]
    plan = []
    for position, step in enumerate(steps):
        if step.operands:
            evaluate = (
                partial(_unless, _prepare(step.otherwise, lookup))
                if step.otherwise
                else lookup(step.operation, step.type)
            )
            dying = [each for each in step.operands if last_use[each] == position]
            plan.append((position, evaluate, step.operands, dying))

    def run(*arguments: Lanewise) -> Lanewise:
        values = [*arguments, *initial[len(arguments) :]]
        for position, evaluate, operands, dying in plan:
            values[position] = evaluate(*[values[each] for each in operands])
            for each in dying:  # The next array can then take its place in the cache.
                values[each] = None
        return values[-1]

    return run
