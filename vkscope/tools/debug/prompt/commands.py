"""The prompt: reads command lines, and finds what they abbreviate.

A command is a function of the prompt and the rest of the line. Its docstring is its help.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from vkscope.tools.debug import CommandError, requests
from vkscope.tools.debug.link import Quit
from vkscope.tools.debug.requests import Focus, Motion, Position, Stopped, Target

Action = Callable[["Prompt", str], None]


class Console(Protocol):
    def say(self, text: str) -> None: ...

    def error(self, text: str) -> None: ...

    def ask(self) -> str: ...


@dataclass(frozen=True)
class Command:
    name: str
    usage: str
    aliases: tuple[str, ...]
    repeats: bool
    action: Action

    @property
    def help(self) -> list[str]:
        return inspect.cleandoc(self.action.__doc__ or "").splitlines()


COMMANDS: dict[str, Command] = {}


def command(usage: str, *aliases: str, repeats: bool = False) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        name = re.split(r"[ \[]", usage)[0]
        COMMANDS[name] = Command(name, usage, aliases, repeats, action)
        return action

    return register


def expand(word: str, names: Iterable[str], what: str = "command") -> str:
    """The one name that starts with `word`, or is `word`."""
    found = sorted(name for name in names if name.startswith(word))
    if word in found or len(found) == 1:
        return found[0]
    if found:
        raise CommandError(f'Ambiguous {what} "{word}": {", ".join(found)}.')
    raise CommandError(f'Undefined {what}: "{word}". Try "help".')


def _find(word: str) -> Command:
    aliased = [each for each in COMMANDS.values() if word in each.aliases]
    return aliased[0] if aliased else COMMANDS[expand(word, COMMANDS)]


def integer(text: str, default: int | None = None) -> int:
    if not text and default is not None:
        return default
    if not re.fullmatch("[0-9]{1,10}", text):
        raise CommandError(f'Expected a number, not "{text}".')
    return int(text)


def line_of(position: Position) -> str:
    """Its source line, or else its disassembly."""
    if position.location and position.source_text is not None:
        return f"{position.location.line:<7} {position.source_text.expandtabs()}"
    return f"=> {position.disassembly}"


@dataclass
class Prompt:
    """It lasts for the whole session, from one stop to the next."""

    say: Callable[[str], None]
    target: Target
    current: Stopped | None = None  # None unless the program is stopped
    selected: Focus | None = None
    listed: tuple[str | None, int, int] | None = None  # a file or the disassembly, and its lines
    displays: list[str] = field(default_factory=list)  # an empty one has been removed
    has_resumed: bool = False
    _advised: set[str] = field(default_factory=set)
    _repeated: str = ""  # what an empty line runs

    @property
    def stopped(self) -> Stopped:
        if self.current is None:
            raise CommandError('The program is not being run. Use "run" or "start".')
        return self.current

    @property
    def focus(self) -> Focus:
        return self.selected or Focus(self.stopped.lane)

    @property
    def position(self) -> Position:
        """Of the selected frame."""
        return self.target.ask(requests.Backtrace(self.focus.lane))[self.focus.level]

    def enter(self, stopped: Stopped, target: Target) -> None:
        self.current, self.selected, self.listed = stopped, Focus(stopped.lane), None
        self.target, self.has_resumed = target, False

    def leave(self, target: Target) -> None:
        self.current, self.selected, self.target = None, None, target

    def resume(self, motion: Motion, count: int = 1) -> None:
        self.target.ask(requests.Resume(motion, self.selected, count))
        self.has_resumed = True

    def announce(self) -> None:
        stopped = self.stopped
        if stopped.has_switched:
            self.say(f"[Switching to {stopped.invocation}, {stopped.dispatch}]")
        for reason in stopped.reasons:
            for line in filter(None, (reason.headline, *reason.details)):
                self.say(line)
        if position := stopped.position:
            if not stopped.stepped_within_function:
                self.say(str(position))
            self.say(line_of(position))
            if stopped.stepped_by_instruction and position.source_text is not None:
                self.say(f"=> {position.disassembly}")
            if stopped.returned:
                self.say(f"Value returned is {stopped.returned}")
        if stopped.missing_switch and stopped.missing_switch not in self._advised:
            self._advised.add(stopped.missing_switch)
            self.say(f"[This shader has no lines: {stopped.missing_switch}]")
        COMMANDS["display"].action(self, "")

    def converse(self, console: Console) -> None:
        """Until a command lets the program run."""
        while not self.has_resumed:
            try:
                self.execute(console.ask().strip() or self._repeated)
            except CommandError as error:
                console.error(str(error))

    def execute(self, line: str) -> None:
        self._repeated = ""
        if not line or line.startswith("#"):
            return
        word = re.split(r"(?<=.)\b", line, maxsplit=1)[0]
        found, argument = _find(word), " ".join(line.removeprefix(word).split())
        if argument and found.usage == found.name:
            raise CommandError(f'"{found.name}" takes no argument.')
        if found.repeats:
            self._repeated = "list" if found.name == "list" and argument != "-" else line
        found.action(self, argument)


@command("help [COMMAND]", "h")
def _help(prompt: Prompt, name: str) -> None:
    """List the commands, or explain one."""
    if name:
        found = _find(name.split()[0])
        aliases = [f"Also: {', '.join(found.aliases)}"] if found.aliases else []
        lines = [found.usage, *found.help, *aliases]
    else:
        lines = [f"{name:<12} {each.help[0]}" for name, each in sorted(COMMANDS.items())]
        lines.append("Any command can be abbreviated. Enter repeats one, and Ctrl-C interrupts.")
    for line in lines:
        prompt.say(line)


@command("echo TEXT")
def _echo(prompt: Prompt, text: str) -> None:
    """Print some text."""
    prompt.say(text.removesuffix("\\n"))


@command("quit", "q", "exit")
def _quit(prompt: Prompt, _: str) -> None:
    """End the program and the debugger."""
    raise Quit


@command("detach")
def _detach(prompt: Prompt, _: str) -> None:
    """Let the program run to its end without stopping again."""
    prompt.resume(Motion.DETACH)
