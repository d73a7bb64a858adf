"""Commands that let the program run."""

from vkscope.tools.debug import CommandError
from vkscope.tools.debug.prompt.commands import Prompt, command, integer
from vkscope.tools.debug.requests import Motion


def _begin(prompt: Prompt, motion: Motion) -> None:
    if prompt.current:
        raise CommandError('The program is already running. Use "continue".')
    prompt.resume(motion)


@command("run", "r")
def _run(prompt: Prompt, _: str) -> None:
    """Start the program."""
    _begin(prompt, Motion.CONTINUE)


@command("start")
def _start(prompt: Prompt, _: str) -> None:
    """Start the program, and stop at the first instruction of its first shader."""
    _begin(prompt, Motion.STEP)


@command("continue", "c", "cont", repeats=True)
def _continue(prompt: Prompt, _: str) -> None:
    """Run to the next breakpoint."""
    prompt.resume(Motion.CONTINUE)


@command("step [COUNT]", "s", repeats=True)
def _step(prompt: Prompt, count: str) -> None:
    """Run until the selected invocation reaches another line, entering calls."""
    prompt.resume(Motion.STEP, integer(count, 1))


@command("next [COUNT]", "n", repeats=True)
def _next(prompt: Prompt, count: str) -> None:
    """Run until the selected invocation reaches another line, passing over calls."""
    prompt.resume(Motion.NEXT, integer(count, 1))


@command("stepi [COUNT]", "si", repeats=True)
def _stepi(prompt: Prompt, count: str) -> None:
    """Execute one SPIR-V instruction, entering calls."""
    prompt.resume(Motion.STEP_INSTRUCTION, integer(count, 1))


@command("nexti [COUNT]", "ni", repeats=True)
def _nexti(prompt: Prompt, count: str) -> None:
    """Execute one SPIR-V instruction, passing over calls."""
    prompt.resume(Motion.NEXT_INSTRUCTION, integer(count, 1))


@command("finish", "fin", repeats=True)
def _finish(prompt: Prompt, _: str) -> None:
    """Run until the selected frame returns, and show its result."""
    position = prompt.position
    prompt.resume(Motion.FINISH)
    prompt.say(f"Run till exit from {position}")
