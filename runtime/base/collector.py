"""Keeps Python's cycle collector out of the compiler, where it finds next to nothing.

Each pass makes a new program, and each few of those would have it walk all the shaders that are
loaded. A host's own Python is left as it is.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_is_ours = False
_pauses = 0


def note_own_python() -> None:
    global _is_ours
    _is_ours = True


def _count(change: int) -> None:
    global _pauses
    with _lock:
        _pauses += change
        if _is_ours:
            (gc.disable if _pauses else gc.enable)()


@contextmanager
def paused() -> Iterator[None]:
    _count(1)
    try:
        yield
    finally:
        _count(-1)
