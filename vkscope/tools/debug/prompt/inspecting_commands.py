"""Commands that look at a stopped shader."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from vkscope import Stage
from vkscope.tools.debug import CommandError, display, requests, sites, syntax
from vkscope.tools.debug.prompt.breakpoint_commands import coordinates, list_breakpoints
from vkscope.tools.debug.prompt.commands import Prompt, command, expand, integer, line_of
from vkscope.tools.debug.requests import Focus, Invocation, Position, State

_LISTED = 10  # lines at a time


def _across_workgroup(prompt: Prompt, text_of: Callable[[Invocation], str]) -> Iterator[str]:
    """A line for each run of invocations with the same text. The selected one's has a star."""
    lane = prompt.focus.lane
    for text, run in groupby(prompt.target.ask(requests.ListInvocations(lane)), text_of):
        first, *rest = same = list(run)
        last = f" to {rest[-1].name.partition(' ')[2]}" if rest else ""
        yield f"{'*' if any(x.lane == lane for x in same) else ' '} {first.name}{last}: {text}"


def _selected(prompt: Prompt) -> Invocation:
    lane = prompt.focus.lane
    return next(x for x in prompt.target.ask(requests.ListInvocations(lane)) if x.lane == lane)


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
    (expression, letter, is_wide), focus = _formatted(argument), prompt.focus

    def text_of(invocation: Invocation) -> str:
        try:
            request = requests.Evaluate(focus, expression, letter, in_lane=invocation.lane)
            return prompt.target.ask(request).text
        except CommandError as error:
            return f"<{error}>"

    if is_wide:
        _say(prompt, _across_workgroup(prompt, text_of))
    else:
        value = prompt.target.ask(requests.Evaluate(focus, expression, letter))
        prompt.say(f"{expression} = {value.text}")


@command("whatis EXPRESSION", "ptype")
def _whatis(prompt: Prompt, expression: str) -> None:
    """Show an expression's type."""
    prompt.say(f"type = {prompt.target.ask(requests.Evaluate(prompt.focus, expression)).type}")


@command("display[/FORMAT] [EXPRESSION]")
def _display(prompt: Prompt, argument: str) -> None:
    """Print an expression at every stop."""
    if argument:
        _formatted(argument)
        prompt.displays.append(argument)
    if prompt.current:
        _show_displays(prompt)


@command("undisplay [NUMBER]")
def _undisplay(prompt: Prompt, text: str) -> None:
    """Stop displaying an expression, or all."""
    displays = prompt.displays
    if not text:
        displays.clear()
    elif 0 < integer(text) <= len(displays):
        displays[int(text) - 1] = ""
    else:
        raise CommandError(f"No display number {text}.")


def _show_displays(prompt: Prompt) -> None:
    for argument in filter(None, prompt.displays):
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
    stack = prompt.target.ask(requests.Backtrace(prompt.focus.lane))
    _say(prompt, (f"#{n}  {each}" for n, each in enumerate(stack)))
    prompt.say(f"in {_selected(prompt).name}, {prompt.stopped.dispatch}")


def _select_frame(prompt: Prompt, level: int) -> None:
    stack = prompt.target.ask(requests.Backtrace(lane := prompt.focus.lane))
    if not 0 <= level < len(stack):
        raise CommandError(f"No frame at level {level}.")
    prompt.selected, prompt.listed = Focus(lane, level), None
    _say(prompt, [f"#{level}  {stack[level]}", line_of(stack[level])])


@command("frame [LEVEL]", "f")
def _frame(prompt: Prompt, level: str) -> None:
    """Select a frame, or show the selected one."""
    _select_frame(prompt, integer(level, prompt.focus.level))


@command("up [COUNT]", repeats=True)
def _up(prompt: Prompt, count: str) -> None:
    """Select the caller's frame."""
    _select_frame(prompt, prompt.focus.level + integer(count, 1))


@command("down [COUNT]", repeats=True)
def _down(prompt: Prompt, count: str) -> None:
    """Select the callee's frame."""
    _select_frame(prompt, prompt.focus.level - integer(count, 1))


@command("invocation [X,Y,Z]", "thread", "t")
def _invocation(prompt: Prompt, text: str) -> None:
    """Select an invocation by its global id, its pixel or its vertex index."""
    if text:
        kinds = {Stage.FRAGMENT: "pixel", Stage.VERTEX: "vertex"}
        kind = kinds.get(prompt.stopped.stage, "invocation")
        request = requests.FindInvocation(kind, coordinates(kind, text), prompt.focus.lane)
        prompt.selected = Focus(prompt.target.ask(request))
    invocation = _selected(prompt)
    prompt.say(f"[{invocation.name}, {invocation.state}]")
    _select_frame(prompt, 0)


def _disassembly(prompt: Prompt) -> list[str]:
    at, lines = prompt.position, []
    function = prompt.target.ask(requests.Disassemble(at.function))
    for label, block in groupby(function, lambda each: each.block):
        lines.append(f"%{label}:")
        for each in block:
            number = each.location.line if each.location else ""
            lines.append(f"{'=>' if each == at else '':<2} {number:>5}  {each.disassembly}")
    return lines


@command("disassemble", "disas")
def _disassemble(prompt: Prompt, _: str) -> None:
    """Show the SPIR-V of the selected frame's function."""
    _say(prompt, _disassembly(prompt))


def _lines(prompt: Prompt, file: str | None) -> list[str]:
    if file is None:
        return _disassembly(prompt)
    texts = re.split(r"\r?\n", prompt.target.ask(requests.ReadSources())[file].rstrip())
    here = prompt.position.location
    marked = here.line if here and here.file == file else 0
    return [
        f"{'=>' if n == marked else '':<2} {n:<4} {text.expandtabs()}".rstrip()
        for n, text in enumerate(texts, 1)
    ]


def _first_with_a_line(prompt: Prompt, function: str) -> Position:
    instructions = prompt.target.ask(requests.Disassemble(function))
    return next((each for each in instructions if each.location), instructions[0])


def _centre(prompt: Prompt, text: str) -> tuple[str | None, int]:
    """The file and line that `list` is to show; with no file, a line of the disassembly."""
    at, sources = prompt.position, prompt.target.ask(requests.ReadSources())
    name, _, number = text.rpartition(":")
    if text and not number.isdecimal():
        at, number = _first_with_a_line(prompt, text), ""
    here = at.location or _first_with_a_line(prompt, at.function).location
    files = [each for each in sources if name and sites.is_file(name, each)]
    file = next(iter(files), None if name or not here else here.file)
    if file in sources:
        return file, integer(number, here.line if here else 1)
    if text:
        raise CommandError(f"There is no source for {name or at.function}.")
    return None, next(n for n, x in enumerate(_disassembly(prompt), 1) if x.startswith("=>"))


@command("list [LINE | FILE:LINE | FIRST,LAST | FUNCTION | -]", "l", repeats=True)
def _list(prompt: Prompt, text: str) -> None:
    """Show the source around a place, then what follows. With no source, the disassembly."""
    if prompt.listed and text in ("", "-"):
        file, first, last = prompt.listed
        first, last = (first - _LISTED, first - 1) if text else (last + 1, last + _LISTED)
    else:
        start, comma, end = text.removeprefix("-").partition(",")
        file, line = _centre(prompt, start.strip())
        first = line if comma else max(1, line - _LISTED // 2)
        last = integer(end.strip(), first + _LISTED - 1)
    first, lines = max(1, first), _lines(prompt, file)
    if not (shown := lines[first - 1 : last]):
        raise CommandError(f"No more lines: {file or 'the disassembly'} has {len(lines)}.")
    prompt.listed = file, first, last
    _say(prompt, shown)


def _variables(prompt: Prompt, topic: str) -> None:
    variables = prompt.target.ask(requests.ListVariables(prompt.focus, requests.Scope(topic)))
    _say(prompt, [f"{each.name} = {each.text}" for each in variables] or [f"No {topic}."])


def _invocations(prompt: Prompt, _: str) -> None:
    def text_of(each: Invocation) -> str:
        return each.state if each.state is State.FINISHED else f"{each.state} in {each.position}"

    _say(prompt, _across_workgroup(prompt, text_of))


def _dispatch(prompt: Prompt, _: str) -> None:
    name, summary = prompt.stopped.dispatch, prompt.target.ask(requests.DescribeDispatch())
    prompt.say(f"{name}: {summary.groups} workgroups of {summary.local_size}")
    prompt.say(f"Workgroups {summary.running[0]} to {summary.running[-1]} are running.")
    for each in summary.bindings:
        bound = ("none" if x is None else f"{len(x)} bytes at {x.start:#x}" for x in each.ranges)
        prompt.say(f"set {each.set} binding {each.number}: {each.symbol}, {', '.join(bound)}")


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
