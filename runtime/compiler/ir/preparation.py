"""The way from a lowered program to one that an engine can run."""

from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir.nans import canonicalize_nans
from vkscope.runtime.compiler.ir.optimize import OPTIMIZER
from vkscope.runtime.compiler.ir.passes import Passes, run_passes
from vkscope.runtime.compiler.ir.program import Program


def prepare(program: Program, first: Passes, settings: Settings, subject: object) -> Program:
    """Runs the `first` passes, and then the optimiser."""
    passes = {**first, **(OPTIMIZER if settings.optimize else {}), "nans": canonicalize_nans}
    return run_passes(program, passes, settings, subject)
