"""Shadow memory: an array that is paid for by the page."""

from __future__ import annotations

import contextlib
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Integers = NDArray[np.int64]

_SMALL = 1 << 20
_MAP_NORESERVE = 0x4000


def sparse_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Only the pages that are written take memory, however large it is."""
    size = count * np.dtype(dtype).itemsize
    if size <= _SMALL:
        return np.zeros(count, dtype)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    with contextlib.suppress(OSError):  # from a kernel that has no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype)
