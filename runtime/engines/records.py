"""What REPORT hands to the host, and the page on which a native thread collects it.

A page is 64-bit words: how many records it holds, how many words each has, and then the records.
A record is its report's channel and number, its workgroup, its invocation, and its operands.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.details import Channel

PAGE_BINDING = (-1 << 20, 0)  # No application has a negative set.
PAGE_WORDS = 1 << 14
HEADER_WORDS, RECORD_HEADER_WORDS = 2, 3
CHANNEL_SHIFT = 32
FULL_PAGE = -1  # what a kernel passes to `resolve` for a cache's number, with its seat as the key

Words = NDArray[np.uint64]


@dataclass(slots=True)
class Records:
    """A row for each time that an invocation reported. Each invocation's are in its own order."""

    numbers: Words  # of the reports
    workgroups: Words  # with x counting fastest, from 0
    invocations: Words  # local indices
    operands: Words  # their bits, widened with zeros. Columns past a report's own mean nothing.
    # On the interpreter, which waits meanwhile: the active lanes, and which of them each row is.
    lanes: object = None
    rows: NDArray[np.intp] | None = None


Receivers = Mapping["Channel", Callable[[Records], None]]


class RecordPages:
    """A page for each thread. Any thread may deliver what the others have finished writing."""

    def __init__(self, threads: int, receivers: Receivers) -> None:
        self._pages, self._receivers = np.empty((threads, PAGE_WORDS), np.uint64), receivers
        self._pages[:, 0] = 0
        self._delivered = [0] * threads
        self._lock = threading.Lock()
        self.data = self._pages[0].view(np.uint8)

    def note_device_write(self) -> None:
        """As a `ByteRange`."""

    def deliver(self) -> None:
        with self._lock:
            for seat in range(len(self._pages)):
                self._deliver(seat)

    def empty(self, seat: int) -> None:
        """That page's thread must not be running."""
        with self._lock:
            try:
                self._deliver(seat)
            finally:
                self._pages[seat, 0] = self._delivered[seat] = 0

    def _deliver(self, seat: int) -> None:
        page, first = self._pages[seat], self._delivered[seat]
        if (count := page.item(0)) <= first:
            return
        self._delivered[seat], width = count, page.item(1)
        table = page[HEADER_WORDS:][first * width : count * width].reshape(-1, width)
        for channel, receive in self._receivers.items():
            rows = table[table[:, 0] >> CHANNEL_SHIFT == channel.value]
            if len(rows):
                numbers = rows[:, 0] % (1 << CHANNEL_SHIFT)
                receive(Records(numbers, rows[:, 1], rows[:, 2], rows[:, RECORD_HEADER_WORDS:]))
