"""The prompt: reads command lines, and finds what they abbreviate.

A command is a function of the prompt and the rest of the line. Its docstring is its help, and it
returns True to let the program run.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vkscope.tools.debug import CommandError
from vkscope.tools.debug.link import Console, Quit
from vkscope.tools.debug.session import Session

if TYPE_CHECKING:
    from vkscope.tools.debug.stop import Stop

Action = Callable[["Prompt", str], bool | None]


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


@dataclass
class Prompt:
    console: Console
    session: Session
    current: Stop | None = None  # None before the program starts
    say: Callable[[str], None] = field(init=False)

    def __post_init__(self) -> None:
        self.say = self.console.say

    @property
    def stop(self) -> Stop:
        if self.current is None:
            raise CommandError('The program is not being run. Use "run" or "start".')
        return self.current

    def converse(self) -> None:
        """Until a command lets the program run."""
        while True:
            try:
                if self._execute(self.console.ask().strip() or self.session.repeated):
                    return
            except CommandError as error:
                self.console.error(str(error))

    def _execute(self, line: str) -> bool | None:
        self.session.repeated = ""
        if not line or line.startswith("#"):
            return False
        word = re.split(r"(?<=.)\b", line, maxsplit=1)[0]
        found, argument = _find(word), " ".join(line.removeprefix(word).split())
        if argument and found.usage == found.name:
            raise CommandError(f'"{found.name}" takes no argument.')
        if found.repeats:
            self.session.repeated = "list" if found.name == "list" and argument != "-" else line
        return found.action(self, argument)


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
def _detach(prompt: Prompt, _: str) -> bool:
    """Let the program run to its end without stopping again."""
    prompt.session.is_detached = True
    return True
