"""One line of progress at the foot of a terminal, which the program's own output scrolls above."""

import contextlib
import os
import time
from collections.abc import Callable

from vkscope.runtime.base import messages

AFTER_SECONDS, EVERY_SECONDS = 1.0, 0.25

_SAVE, _RESTORE = "\x1b7", "\x1b8"  # the cursor
_MAKE_ROOM = "\x1bD\x1bM"  # down a row, scrolling if need be, and up again
_SCROLL_ALL = "\x1b[r"
_UNKNOWN_SIZE = os.terminal_size((80, 24))


class StatusLine:
    def __init__(self) -> None:
        self._is_wanted = os.isatty(messages.STDERR) and os.environ.get("TERM") != "dumb"
        self._next = time.monotonic() + AFTER_SECONDS
        self._rows = 0  # of the terminal, while its last is ours

    def update(self, text: Callable[[], str]) -> None:
        if not self._is_wanted or time.monotonic() < self._next or _is_in_background():
            return
        self._next = time.monotonic() + EVERY_SECONDS
        try:
            size = os.get_terminal_size(messages.STDERR)
        except OSError:  # It has hung up.
            return
        columns, rows = size if min(size) > 1 else _UNKNOWN_SIZE
        if rows != self._rows:
            self.close()
            self._rows = rows
            messages.write(f"{_MAKE_ROOM}{_SAVE}\x1b[1;{rows - 1}r{_RESTORE}")
        self._show(f"vkscope: {text()}"[: columns - 1])

    def close(self) -> None:
        if self._rows:
            self._show("")
            messages.write(f"{_SAVE}{_SCROLL_ALL}{_RESTORE}")
            self._rows = 0

    def _show(self, line: str) -> None:
        messages.write(f"{_SAVE}\x1b[{self._rows};1H\x1b[K{line}{_RESTORE}")


def _is_in_background() -> bool:
    with contextlib.suppress(OSError):  # from a terminal that does not control us
        return os.tcgetpgrp(messages.STDERR) != os.getpgrp()
    return False
