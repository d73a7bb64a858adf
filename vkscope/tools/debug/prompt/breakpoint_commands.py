"""Setting and changing breakpoints and watchpoints. All of it works before the program starts."""

import re
from dataclasses import replace

from vkscope.tools.debug import CommandError, requests, sites, syntax
from vkscope.tools.debug.prompt.commands import Prompt, command, integer
from vkscope.tools.debug.session import Breakpoint, Kind

_FILTERS = ("dispatch", "pipeline", *sites.LANE_FILTERS)
_FILTER = re.compile(rf"(?:^| )({'|'.join(_FILTERS)})(?= |\(|$)")


def coordinates(kind: str, text: str) -> str:
    """In one spelling. Those that are left out are 0."""
    numbers = [integer(each) for each in re.split(r" ?, ?| ", text.strip("() "))]
    if len(numbers) > (most := sites.LANE_FILTERS[kind][1]):
        raise CommandError(f'"{text}" has too many coordinates for one {kind}.')
    return ",".join(map(str, [*numbers, 0, 0][:most]))


def _parse(text: str, kind: Kind) -> Breakpoint:
    """Its name is the whole of its location, as yet."""
    text, *condition = re.split(r"(?:^| )if\b ?", text, maxsplit=1)
    location, *words = map(str.strip, _FILTER.split(text))
    filters = dict(zip(words[::2], words[1::2], strict=True))
    for key, value in filters.items():
        if key in sites.LANE_FILTERS:
            filters[key] = coordinates(key, value)
        elif key == "dispatch" and value:
            filters[key] = str(integer(value))
        elif key == "pipeline":
            filters[key] = value.strip('"')
            if not value:
                raise CommandError('After "pipeline" comes its name or its number.')
    if condition:
        syntax.parse(condition[0])
    return Breakpoint(kind, location, 0, filters, "".join(condition))


def _add(prompt: Prompt, breakpoint: Breakpoint) -> None:
    added = prompt.target.ask(requests.AddBreakpoint(breakpoint, prompt.selected))
    note = " (not in this shader, so it waits for another)" if added.is_pending else ""
    prompt.say(f"{added.breakpoint.title}: {added.breakpoint}{note}")


def _change(prompt: Prompt, breakpoint: Breakpoint) -> None:
    prompt.target.ask(requests.ChangeBreakpoint(breakpoint))


def breakpoint_from(prompt: Prompt, text: str) -> Breakpoint:
    """`text` is what follows "break"."""
    new, stop = _parse(text, Kind.ENTRY), prompt.current
    here = prompt.position.location if stop else None
    if line := re.fullmatch(r"(?:(.+):)?(\d+)", new.name):
        file = line[1] or (here.file if here else "")
        new.kind, new.name, new.at = Kind.LINE, file, integer(line[2])
    elif new.name.startswith("%"):
        new.kind, new.name, new.at = Kind.RESULT, "", integer(new.name[1:])
        if stop:  # In another module the id means something else.
            new.filters.setdefault("pipeline", str(stop.pipeline))
    elif re.fullmatch(r"[\w.:@$<>]+", new.name):
        new.kind = Kind.FUNCTION
    elif new.name:
        raise CommandError(f'"{new.name}" is not a line, a function or an id. Try "help break".')
    elif stop and not new.filters:
        if not here:
            raise CommandError("There is no line here. Name a result, as in: break %12")
        new.kind, new.name, new.at = Kind.LINE, here.file, here.line
    return new


@command("break [LOCATION] [FILTER...] [if CONDITION]", "b", "br")
def _permanent(prompt: Prompt, text: str) -> None:
    """Set a breakpoint.

    LOCATION is LINE, FILE:LINE, FUNCTION, or %ID to stop once that result is computed.
    FILTER is dispatch [N], pipeline NAME or N, invocation X,Y,Z, workgroup X,Y,Z, pixel X,Y or
    vertex N. Filters with no location stop where the shader starts.
    """
    _add(prompt, breakpoint_from(prompt, text))


@command("tbreak [LOCATION] [FILTER...] [if CONDITION]")
def _temporary(prompt: Prompt, text: str) -> None:
    """Set a breakpoint that is deleted when it stops."""
    _add(prompt, replace(breakpoint_from(prompt, text), is_temporary=True))


@command("watch EXPRESSION [FILTER...] [if CONDITION]")
def _watch(prompt: Prompt, text: str) -> None:
    """Stop when a shader changes a variable, a part of one, or the word at an address.

    The address is worked out once: now, or in the first shader that has those names.
    """
    _add(prompt, _parse(text, Kind.WATCH))


def _numbered(prompt: Prompt, text: str) -> list[Breakpoint]:
    """All of them, if no number is given."""
    known = {each.number: each for each in prompt.target.ask(requests.ListBreakpoints())}
    numbers = [integer(each) for each in text.split()]
    if unknown := set(numbers) - known.keys():
        raise CommandError(f"No breakpoint number {min(unknown)}.")
    return [known[number] for number in dict.fromkeys(numbers or known)]


def _one(prompt: Prompt, text: str) -> tuple[Breakpoint, str]:
    number, _, rest = text.partition(" ")
    return _numbered(prompt, str(integer(number)))[0], rest


@command("delete [NUMBER...]", "d")
def _delete(prompt: Prompt, text: str) -> None:
    """Delete some breakpoints, or all."""
    for each in _numbered(prompt, text):
        prompt.target.ask(requests.DeleteBreakpoint(each.number))


@command("disable [NUMBER...]", "dis")
def _disable(prompt: Prompt, text: str) -> None:
    """Turn off some breakpoints, or all."""
    for each in _numbered(prompt, text):
        _change(prompt, replace(each, is_enabled=False))


@command("enable [NUMBER...]")
def _enable(prompt: Prompt, text: str) -> None:
    """Turn on some breakpoints, or all."""
    for each in _numbered(prompt, text):
        _change(prompt, replace(each, is_enabled=True))


@command("condition NUMBER [CONDITION]")
def _condition(prompt: Prompt, text: str) -> None:
    """Change a breakpoint's condition, or remove it."""
    breakpoint, condition = _one(prompt, text)
    _change(prompt, breakpoint := replace(breakpoint, condition=condition))
    prompt.say(f"{breakpoint.title}: {breakpoint}")


@command("ignore NUMBER COUNT")
def _ignore(prompt: Prompt, text: str) -> None:
    """Let a breakpoint be hit COUNT times without stopping."""
    breakpoint, count = _one(prompt, text)
    _change(prompt, replace(breakpoint, ignored=integer(count)))
    prompt.say(f"Will ignore the next {count} hits of breakpoint {breakpoint.number}.")


def list_breakpoints(prompt: Prompt) -> None:
    if not (breakpoints := prompt.target.ask(requests.ListBreakpoints())):
        prompt.say("No breakpoints or watchpoints.")
        return
    prompt.say("Num  Type        Disp  Enb  Hits  What")
    for each in breakpoints:
        kind = "watchpoint" if each.kind is Kind.WATCH else "breakpoint"
        flags = f"{'del ' if each.is_temporary else 'keep'}  {'y' if each.is_enabled else 'n'}"
        prompt.say(f"{each.number:<4} {kind}  {flags}    {each.hits:<5} {each}")
