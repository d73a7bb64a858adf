"""Keeps the pages of a large dispatch's arrays from going back to the kernel between operations.

glibc returns what is free at the top of a heap, and maps a large block afresh unless the heap has
room for it, so each array would be faulted in anew. Its thresholds are the host's and stay as they
are. A free stretch below a block that is in use is neither returned nor passed over.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.PyDLL(None)
_libc.malloc.restype, _libc.free.restype = ctypes.c_void_p, None
_libc.malloc.argtypes, _libc.free.argtypes = [ctypes.c_size_t], [ctypes.c_void_p]

_LEAST_LANES = 1 << 13  # The arrays of fewer stay below glibc's thresholds.
_BLOCK_BYTES = 120 << 10  # so that each comes from the heap
_BLOCKS = 400  # Only the pages that arrays go on to touch cost anything.


class _Lid:
    """The block above the free stretch."""

    def __init__(self) -> None:
        *below, self._address = sorted(_libc.malloc(_BLOCK_BYTES) or 0 for _ in range(_BLOCKS))
        self._free = _libc.free
        for address in below:
            _libc.free(address)

    def __del__(self) -> None:
        self._free(self._address)


class _Kept(threading.local):
    lid: _Lid | None = None


_kept = _Kept()


@contextmanager
def headroom(lanes: int) -> Iterator[None]:
    """A queue's thread keeps it until it ends. The main thread's heap is the host's own."""
    if lanes >= _LEAST_LANES and _kept.lid is None:
        _kept.lid = _Lid()
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            _kept.lid = None
