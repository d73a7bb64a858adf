"""Commands that let the program run."""

from vkscope.tools.debug import CommandError, display, sites
from vkscope.tools.debug.commands import Prompt, command, integer
from vkscope.tools.debug.stop import Step


@command("run", "r")
def _run(prompt: Prompt, _: str) -> bool:
    """Start the program."""
    if prompt.current:
        raise CommandError('The program is already running. Use "continue".')
    return True


@command("start")
def _start(prompt: Prompt, argument: str) -> bool | None:
    """Start the program, and stop at the first instruction of its first shader."""
    prompt.session.stops_next = bool(_run(prompt, argument))
    return True


@command("continue", "c", "cont", repeats=True)
def _continue(prompt: Prompt, _: str) -> bool:
    """Run to the next breakpoint."""
    return True


def _go(prompt: Prompt, count: str, *, by_line: bool, enters_calls: bool) -> bool:
    stop, times = prompt.current, integer(count, 1)
    if not stop or stop.recording.is_complete:
        prompt.session.stops_next = True
    elif stop.recording.state(stop.lane) == "finished":
        raise CommandError(f"{stop.recording.describe(stop.lane)} has finished. Select another.")
    else:
        by_line &= bool(sites.line_starts(stop.recording.shader))
        deepest = len(stop.stack) - stop.level
        stop.step = Step(stop.lane, stop.instruction, by_line, enters_calls, deepest, times)
    return True


@command("step [COUNT]", "s", repeats=True)
def _step(prompt: Prompt, count: str) -> bool:
    """Run until the selected invocation reaches another line, entering calls."""
    return _go(prompt, count, by_line=True, enters_calls=True)


@command("next [COUNT]", "n", repeats=True)
def _next(prompt: Prompt, count: str) -> bool:
    """Run until the selected invocation reaches another line, passing over calls."""
    return _go(prompt, count, by_line=True, enters_calls=False)


@command("stepi [COUNT]", "si", repeats=True)
def _stepi(prompt: Prompt, count: str) -> bool:
    """Execute one SPIR-V instruction, entering calls."""
    return _go(prompt, count, by_line=False, enters_calls=True)


@command("nexti [COUNT]", "ni", repeats=True)
def _nexti(prompt: Prompt, count: str) -> bool:
    """Execute one SPIR-V instruction, passing over calls."""
    return _go(prompt, count, by_line=False, enters_calls=False)


@command("finish", "fin", repeats=True)
def _finish(prompt: Prompt, _: str) -> bool:
    """Run until the selected frame returns, and show its result."""
    stop = prompt.stop
    if not (callers := stop.stack[stop.level + 1 :]):
        raise CommandError('"finish" not meaningful in the outermost frame.')
    prompt.say(f"Run till exit from {display.where(stop.instruction)}")
    stop.step = Step(stop.lane, stop.instruction, deepest=len(callers), call=callers[0])
    return True
