"""The driver's voice: single lines on the process's stderr, never stdout."""

import contextlib
import os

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
