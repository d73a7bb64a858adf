"""The driver's voice: single lines on the process's stderr, never stdout.

Notices go to the application's own listeners too. They wait here for one of its threads.
"""

import contextlib
import os
from collections import deque
from collections.abc import Callable

STDERR = 2


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def write(text: str) -> None:
    # The descriptor, not sys.stderr: the host may have replaced or closed that object.
    with contextlib.suppress(OSError):
        os.write(STDERR, text.encode(errors="backslashreplace"))


def say(message: str) -> None:
    write(f"vkscope: {printable(message)}\n")


class Notice:
    def __init__(
        self, text: str, name: str, *, is_error: bool = True, is_misuse: bool = True
    ) -> None:
        self.text, self.name, self.is_error, self.is_misuse = text, name, is_error, is_misuse


listeners: list[Callable[[Notice], None]] = []
undelivered: deque[Notice] = deque()


def post(notice: Notice) -> None:
    if listeners:
        undelivered.append(notice)


def deliver() -> None:
    """For a thread of the application's that holds no lock of ours."""
    while True:
        try:
            notice = undelivered.popleft()
        except IndexError:
            return
        for listener in list(listeners):
            listener(notice)
