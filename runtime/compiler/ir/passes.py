"""Runs passes over a program, and shows or verifies the IR between them if the settings ask."""

from collections.abc import Callable, Mapping

import numpy as np

from vkscope.runtime.base import collector, messages
from vkscope.runtime.base.float_modes import default_float_modes
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import poll_preparation, preparing
from vkscope.runtime.compiler.ir.printer import program_text
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.verifier import VerificationError, verify

Passes = Mapping[str, Callable[[Program], Program]]  # Each leaves its input as it was.


@preparing()
@collector.paused()
def run_passes(program: Program, passes: Passes, settings: Settings, subject: object) -> Program:
    _inspect(program, settings, f"{subject} after lowering")
    with np.errstate(all="ignore"), default_float_modes():  # Constants are folded.
        for name, transform in passes.items():
            poll_preparation()
            program = transform(program)
            _inspect(program, settings, f"{subject} after {name}")
    return program


def _inspect(program: Program, settings: Settings, title: str) -> None:
    if settings.print_ir:
        messages.say(title)
        lines = program_text(program).split("\n")
        messages.write("".join(f"{messages.printable(line)}\n" for line in lines))
    if settings.verify_ir:
        try:
            verify(program)
        except VerificationError as error:
            raise VerificationError(f"{title}: {error}") from None
