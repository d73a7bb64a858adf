"""The driver's voice: single lines on the process's stderr, never stdout.

Notices go to the application's own listeners too: those of the instance that they concern, or all
if that is not known. They wait here for one of the application's threads.
"""

import contextlib
import os
import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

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


class Listener(Protocol):
    instance: int  # its serial number

    def __call__(self, notice: Notice) -> None: ...


class _Posted(NamedTuple):
    notice: Notice
    instance: int | None
    thread: int


class _Serving(threading.local):
    device: object = None  # on a queue's thread


listeners: list[Listener] = []
undelivered: list[_Posted] = []
serving = _Serving()
# From a device, or with None the Vulkan call in progress, to its instance. Only the ICD can tell.
find_instance: Callable[[object], int | None] | None = None


def current_instance() -> int | None:
    """The one that this thread is working for, if that is known."""
    return find_instance(serving.device) if find_instance else None


def post(notice: Notice) -> None:
    if _listening(instance := current_instance()):
        undelivered.append(_Posted(notice, instance, threading.get_ident()))


def deliver() -> None:
    """For a thread of the application's that holds no lock of ours.

    It leaves what concerns other instances, whose own calls must not return before they hear.
    """
    caller, thread = current_instance(), threading.get_ident()
    for posted in list(undelivered):
        if posted.instance in (None, caller) or posted.thread == thread:
            try:
                undelivered.remove(posted)
            except ValueError:  # Another thread has taken it.
                continue
            for listener in _listening(posted.instance):
                listener(posted.notice)


def _listening(instance: int | None) -> list[Listener]:
    return [each for each in list(listeners) if instance in (None, each.instance)]
