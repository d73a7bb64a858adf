"""Ends a program together with all that it has started, though they share our process group."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path


def kill_with_descendants(process: int) -> None:
    """Each is stopped before its children are listed, so that it starts no more."""
    found: set[int] = set()
    new = {process}
    while new:
        _send(new, signal.SIGSTOP)
        found |= new
        new = {child for child, parent in _parents() if parent in found} - found
    _send(found, signal.SIGKILL)


def _send(processes: set[int], number: signal.Signals) -> None:
    for each in processes:
        with contextlib.suppress(OSError):  # It has ended, or is another user's.
            os.kill(each, number)


def _parents() -> Iterator[tuple[int, int]]:
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            _state, parent, *_ = (path / "stat").read_bytes().rpartition(b")")[2].split()
            yield int(path.name), int(parent)
