"""Memory for planes and backups, which is lent to one dispatch after another.

It is paid for by the page that is touched, and kept, so a long run takes no more than its largest
dispatch, and that dispatch does not wait for the kernel to clear pages.
"""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.pages import PAGE_SIZE, Pages
from vkscope.runtime.compiler.detection.plan import StampFormat

Bytes = NDArray[np.uint8]

_LEAST_SIZE = 1 << 20
_STAGGER = 11 * 64  # bytes, so that the same cell of each plane is not in the same set of the cache
_MOST_WORKGROUPS = 1 << 63 - StampFormat.WORKGROUP_SHIFT


class Shelf:
    """Buffers that are handed out in the same order each time. Each starts as zeros."""

    def __init__(self) -> None:
        self._buffers: list[Bytes] = []
        self._taken = 0
        self._lock = threading.Lock()

    def take(self, size: int) -> Bytes:
        with self._lock:
            number = self._taken
            self._taken += 1
            if number == len(self._buffers) or self._buffers[number].size < size:
                pages = Pages(PAGE_SIZE + max(_LEAST_SIZE, 2 * size))
                skipped = (number + 1) * _STAGGER % PAGE_SIZE
                self._buffers[number : number + 1] = [pages.array()[skipped:]]
                pages.unmap_when_unreachable()
            return self._buffers[number][:size]

    def take_back(self) -> None:
        self._taken = 0


class Scratch:
    def __init__(self) -> None:
        self.marks, self.stamps, self.copies = Shelf(), Shelf(), Shelf()  # Marks go back as zeros.
        self._workgroups = 1  # that have had stamps

    def first_stamp(self, workgroups: int) -> int:
        """For a new run. It is above every stamp that is left from earlier ones."""
        first = self._workgroups
        self._workgroups += workgroups
        return first % _MOST_WORKGROUPS << StampFormat.WORKGROUP_SHIFT

    @property
    def is_spent(self) -> bool:
        return self._workgroups > _MOST_WORKGROUPS // 2


_idle: list[Scratch] = []


def borrow() -> Scratch:
    try:
        return _idle.pop()
    except IndexError:
        return Scratch()


def give_back(scratch: Scratch) -> None:
    """Not after an error, which may have left marks in it."""
    if not scratch.is_spent:
        _idle.append(scratch)
