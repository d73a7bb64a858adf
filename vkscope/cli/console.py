"""The debugger's commands and answers: from scripts first, and then from the terminal.

It uses /dev/tty, so the program keeps its own streams wherever they lead. With no terminal it
writes to stderr.
"""

import contextlib
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from vkscope.running.refusal import RefusalError
from vkscope.runtime.base import messages

PROMPT = "(vkscope) "


def _script(path: Path) -> Iterator[tuple[str, str]]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise RefusalError(f"{path} is not UTF-8 text") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            yield f"{path}:{number}: ", line


class Console:
    def __init__(self, scripts: Sequence[Path], batch: bool) -> None:
        self._script = deque(line for path in scripts for line in _script(path))
        self._origin = ""  # of the command in hand, if a script gave it
        self.has_failed = False
        self._terminal: int | None = None
        if not batch and (not scripts or os.isatty(0)):
            with contextlib.suppress(OSError):
                self._terminal = os.open("/dev/tty", os.O_RDWR)
        if self._terminal is None and not scripts:
            raise RefusalError("debug needs a terminal, or a script of commands: -x FILE")

    @property
    def is_interactive(self) -> bool:
        return self._terminal is not None

    def say(self, text: str) -> None:
        line = f"{messages.printable(text)}\n".encode(errors="backslashreplace")
        os.write(self._terminal or messages.STDERR, line)

    def error(self, text: str) -> None:
        """As in gdb, an error ends the scripts."""
        self.say(self._origin + text)
        self.has_failed = not self.is_interactive
        self._script.clear()

    def unread(self) -> str | None:
        """The first command that the scripts did not get to, with its place."""
        return "".join(self._script[0]) if self._script else None

    def ask(self) -> str:
        if self._script:
            self._origin, line = self._script.popleft()
            self.say(PROMPT + line)
            return line
        self._origin = ""
        if self._terminal is None:
            return "quit" if self.has_failed else "detach"
        while True:
            try:
                with _as_standard_streams(self._terminal):
                    return input(PROMPT)
            except KeyboardInterrupt:
                self.say("")
            except EOFError:
                self.say("quit")
                return "quit"


@contextlib.contextmanager
def _as_standard_streams(terminal: int) -> Iterator[None]:
    """Line editing works only on those. Signals are ours too while the program is stopped."""
    saved = {stream: os.dup(stream) for stream in (0, 1, 2)}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        for stream in saved:
            os.dup2(terminal, stream)
        import readline  # noqa: F401  (Importing it gives `input` its editing and history.)

        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
