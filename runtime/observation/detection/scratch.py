"""Memory for planes and backups, which is lent to one dispatch after another.

It is paid for by the page that is touched, and kept, so a long run takes no more than its largest
dispatch, and that dispatch does not wait for the kernel to clear pages.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.pages import Pages
from vkscope.runtime.compiler.detection.plan import StampFormat

Bytes = NDArray[np.uint8]

_LEAST_SIZE = 1 << 20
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
                pages = Pages(max(_LEAST_SIZE, 2 * size))
                self._buffers[number : number + 1] = [pages.array()]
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
        if self._workgroups + workgroups > _MOST_WORKGROUPS:
            self.stamps, self._workgroups = Shelf(), 1
        first = self._workgroups
        self._workgroups += workgroups
        self.stamps.take_back()
        self.marks.take_back()
        return first << StampFormat.WORKGROUP_SHIFT


_idle: list[Scratch] = []


@contextmanager
def borrowed() -> Iterator[Scratch]:
    """After an error it is dropped, since it may have marks left."""
    try:
        scratch = _idle.pop()
    except IndexError:
        scratch = Scratch()
    scratch.copies.take_back()
    yield scratch
    _idle.append(scratch)
