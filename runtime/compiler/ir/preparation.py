"""The way from a lowered program to one that an engine can run."""

from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir.known_bits import fold_known_bits
from vkscope.runtime.compiler.ir.nans import canonicalize_nans
from vkscope.runtime.compiler.ir.optimize import OPTIMIZER, prune
from vkscope.runtime.compiler.ir.passes import Passes, run_passes
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.simplify import simplify_again


def _without_idle_tests(program: Program) -> Program:
    return prune(simplify_again(fold_known_bits(program)))


def prepare(
    program: Program, first: Passes, settings: Settings, subject: object, *, has_tests: bool = False
) -> Program:
    """Runs the `first` passes, and then the optimiser. Most of a checker's tests cannot fail."""
    passes = dict(first)
    for name, transform in OPTIMIZER.items() if settings.optimize else ():
        passes[name] = transform
        if has_tests and name in ("prune", "unroll"):
            passes[f"known bits after {name}"] = _without_idle_tests
    return run_passes(program, passes | {"nans": canonicalize_nans}, settings, subject)
