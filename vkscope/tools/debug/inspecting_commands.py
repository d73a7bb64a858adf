"""Commands that look at a stopped shader."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np

import vkscope
from vkscope.tools.debug import CommandError, display, sites, syntax
from vkscope.tools.debug.breakpoint_commands import coordinates, list_breakpoints
from vkscope.tools.debug.commands import Prompt, command, expand, integer
from vkscope.tools.debug.evaluation import evaluate
from vkscope.tools.debug.frame import names_at
from vkscope.tools.debug.stop import Stop

_LISTED = 10  # lines at a time


def _across_workgroup(stop: Stop, text_of: Callable[[int], str]) -> Iterator[str]:
    """A line for each run of invocations with the same text. The selected one's has a star."""
    describe = stop.recording.describe
    for text, run in groupby(stop.recording.workgroup_of(stop.lane), text_of):
        lanes = list(run)
        last = f" to {describe(lanes[-1]).partition(' ')[2]}" if lanes[1:] else ""
        yield f"{'*' if stop.lane in lanes else ' '} {describe(lanes[0])}{last}: {text}"


def _formatted(argument: str) -> tuple[str, str, bool]:
    """An expression, its format, and whether it is for the whole workgroup."""
    letters, expression = re.findall(r"^(?:/(\w*))? ?(.*)", argument)[0]
    if (letter := letters.replace("w", "")) not in ("", *display.FORMATS):
        raise CommandError(f'Undefined output format "{letters}". Try "help print".')
    syntax.parse(expression)
    return expression, letter, "w" in letters


@command("print[/FORMAT] EXPRESSION", "p", "inspect", repeats=True)
def _print(prompt: Prompt, argument: str) -> None:
    """Show an expression's value, in the selected invocation or across its workgroup.

    An expression is GLSL, with %ID for a result, &PLACE for an address and PLACE@N for N values.
    FORMAT is x (hexadecimal), d (signed), u (unsigned) or t (binary), which show the bits.
    Add w for every invocation of the workgroup, as in: print/w sum
    """
    (expression, letter, is_wide), frame = _formatted(argument), prompt.stop.frame

    def text_of(lane: int) -> str:
        return display.or_error(evaluate, expression, frame.of(np.array([lane])), letter=letter)

    if is_wide:
        _say(prompt, _across_workgroup(prompt.stop, text_of))
    else:
        prompt.say(f"{expression} = {display.text(evaluate(expression, frame), letter)}")


@command("whatis EXPRESSION", "ptype")
def _whatis(prompt: Prompt, expression: str) -> None:
    """Show an expression's type."""
    prompt.say(f"type = {display.type_of(evaluate(expression, prompt.stop.frame))}")


@command("display[/FORMAT] [EXPRESSION]")
def _display(prompt: Prompt, argument: str) -> None:
    """Print an expression at every stop."""
    if argument:
        _formatted(argument)
        prompt.session.displays.append(argument)
    if prompt.current:
        show_displays(prompt)


@command("undisplay [NUMBER]")
def _undisplay(prompt: Prompt, text: str) -> None:
    """Stop displaying an expression, or all."""
    displays = prompt.session.displays
    if not text:
        displays.clear()
    elif 0 < integer(text) <= len(displays):
        displays[int(text) - 1] = ""
    else:
        raise CommandError(f"No display number {text}.")


def show_displays(prompt: Prompt) -> None:
    for argument in filter(None, prompt.session.displays):
        try:
            _print(prompt, argument)
        except CommandError as error:
            prompt.say(f"{argument} = <{error}>")


def _say(prompt: Prompt, lines: Iterable[str]) -> None:
    for line in lines:
        prompt.say(line)


@command("backtrace", "bt", "where")
def _backtrace(prompt: Prompt, _: str) -> None:
    """Show the calls that led here."""
    stop = prompt.stop
    _say(prompt, (f"#{n}  {display.where(each)}" for n, each in enumerate(stop.stack)))
    prompt.say(f"in {stop.recording.describe(stop.lane)}, {stop.recording.batch.dispatch}")


def _select_frame(prompt: Prompt, level: int) -> None:
    stop = prompt.stop
    if not 0 <= level < len(stop.stack):
        raise CommandError(f"No frame at level {level}.")
    stop.level, stop.listed = level, None
    _say(prompt, [f"#{level}  {display.where(stop.instruction)}", display.line(stop.instruction)])


@command("frame [LEVEL]", "f")
def _frame(prompt: Prompt, level: str) -> None:
    """Select a frame, or show the selected one."""
    _select_frame(prompt, integer(level, prompt.stop.level))


@command("up [COUNT]", repeats=True)
def _up(prompt: Prompt, count: str) -> None:
    """Select the caller's frame."""
    _select_frame(prompt, prompt.stop.level + integer(count, 1))


@command("down [COUNT]", repeats=True)
def _down(prompt: Prompt, count: str) -> None:
    """Select the callee's frame."""
    _select_frame(prompt, prompt.stop.level - integer(count, 1))


@command("invocation [X,Y,Z]", "thread", "t")
def _invocation(prompt: Prompt, text: str) -> None:
    """Select an invocation by its global id, its pixel or its vertex index."""
    stop = prompt.stop
    recording = stop.recording
    if text:
        kinds = {vkscope.Stage.FRAGMENT: "pixel", vkscope.Stage.VERTEX: "vertex"}
        kind = kinds.get(recording.shader.stage, "invocation")
        wanted = coordinates(kind, text)
        found = sites.matching(kind, wanted, recording.batch.lanes).nonzero()[0].tolist()
        if not found:
            raise CommandError(
                f"No {kind} {wanted} is among those now running. "
                f'If it comes later, "tbreak {kind} {wanted}" stops there.'
            )
        stop.lane = min(found, key=lambda lane: abs(lane - stop.lane))
    prompt.say(f"[{recording.describe(stop.lane)}, {recording.state(stop.lane)}]")
    _select_frame(prompt, 0)


def _disassembly(at: vkscope.Instruction) -> list[str]:
    lines = []
    for block in at.function.blocks:
        lines.append(f"%{block.label}:")
        for each in block.instructions:
            number = each.location.line if each.location else ""
            lines.append(f"{'=>' if each is at else '':<2} {number:>5}  {each.disassembly}")
    return lines


@command("disassemble", "disas")
def _disassemble(prompt: Prompt, _: str) -> None:
    """Show the SPIR-V of the selected frame's function."""
    _say(prompt, _disassembly(prompt.stop.instruction))


def _lines(stop: Stop, file: str | None) -> list[str]:
    if file is None:
        return _disassembly(stop.instruction)
    texts = re.split(r"\r?\n", stop.recording.shader.sources[file].rstrip())
    here = stop.instruction.location
    marked = here.line if here and here.file == file else 0
    return [
        f"{'=>' if n == marked else '':<2} {n:<4} {text.expandtabs()}".rstrip()
        for n, text in enumerate(texts, 1)
    ]


def _centre(stop: Stop, text: str) -> tuple[str | None, int]:
    """The file and line that `list` is to show; with no file, a line of the disassembly."""
    shader, at = stop.recording.shader, stop.instruction
    name, _, number = text.rpartition(":")
    if text and not number.isdecimal():
        if not (function := next((x for x in shader.functions if x.name == text), None)):
            raise CommandError(f'Function "{text}" not defined.')
        at, text = sites.stops(function)[0], ""
    here = at.location or next((x.location for x in at.function.instructions if x.location), None)
    files = [each for each in shader.sources if name and sites.is_file(name, each)]
    file = next(iter(files), None if name or not here else here.file)
    if file in shader.sources:
        return file, integer(number) if text or not here else here.line
    if text or at is not stop.instruction:
        raise CommandError(f"There is no source for {name or at.function.name}.")
    return None, next(n for n, x in enumerate(_disassembly(at), 1) if x.startswith("=>"))


@command("list [LINE | FILE:LINE | FIRST,LAST | FUNCTION | -]", "l", repeats=True)
def _list(prompt: Prompt, text: str) -> None:
    """Show the source around a place, then what follows. With no source, the disassembly."""
    stop = prompt.stop
    if stop.listed and text in ("", "-"):
        file, first, last = stop.listed
        first, last = (first - _LISTED, first - 1) if text else (last + 1, last + _LISTED)
    else:
        start, comma, end = text.removeprefix("-").partition(",")
        file, line = _centre(stop, start.strip())
        first = line if comma else max(1, line - _LISTED // 2)
        last = integer(end.strip(), first + _LISTED - 1)
    first, lines = max(1, first), _lines(stop, file)
    if not (shown := lines[first - 1 : last]):
        raise CommandError(f"No more lines: {file or 'the disassembly'} has {len(lines)}.")
    stop.listed = file, first, last
    _say(prompt, shown)


def _variables(prompt: Prompt, topic: str) -> None:
    frame = prompt.stop.frame
    local, outer = names_at(frame.instruction)
    parameters = frame.instruction.function.parameters
    names = [x for x in local if (local[x][0].id in parameters) == (topic == "args")]
    names = list(outer) if topic == "variables" else names
    lines = [f"{name} = {display.or_error(frame.named, name)}" for name in names]
    _say(prompt, lines or [f"No {topic}."])


def _invocations(prompt: Prompt, _: str) -> None:
    recording = prompt.stop.recording

    def text_of(lane: int) -> str:
        state = recording.state(lane)
        return (
            state
            if state == "finished"
            else f"{state} in {display.where(recording.position(lane))}"
        )

    _say(prompt, _across_workgroup(prompt.stop, text_of))


def _dispatch(prompt: Prompt, _: str) -> None:
    batch = prompt.stop.recording.batch
    dispatch, shader = batch.dispatch, batch.dispatch.shader
    prompt.say(f"{dispatch}: {dispatch.groups} workgroups of {shader.local_size}")
    prompt.say(f"Workgroups {batch.first} to {batch.first + batch.workgroups - 1} are running.")
    for symbol in shader.symbols.values():
        if symbol.binding:
            ranges = dispatch.bindings.get(symbol.binding, ())
            bound = ", ".join(f"{x.size} bytes at {x.address:#x}" if x else "none" for x in ranges)
            prompt.say("set {} binding {}: {}, {}".format(*symbol.binding, symbol, bound))


_TOPICS: dict[str, Callable[[Prompt, str], None]] = {
    **dict.fromkeys(("breakpoints", "watchpoints"), lambda prompt, _: list_breakpoints(prompt)),
    **dict.fromkeys(("locals", "args", "variables"), _variables),
    **dict.fromkeys(("invocations", "threads"), _invocations),
    "dispatch": _dispatch,
}


@command("info TOPIC", "i")
def _info(prompt: Prompt, word: str) -> None:
    """Show the breakpoints, locals, args, variables, invocations or dispatch."""
    topic = expand(word, _TOPICS, "info command")
    _TOPICS[topic](prompt, topic)
