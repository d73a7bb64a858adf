"""What a dispatch may write, as it was before, so that the dispatch can be run again."""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.detection.scratch import Bytes, Shelf
from vkscope.runtime.observation.detection.shadows import Touched
from vkscope.runtime.resources.memory.allocation import MemoryRange

# Copying more than this would be out of proportion with the dispatch.
_FREE_BYTES, _BYTES_PER_INVOCATION = 1 << 20, 1 << 10


def is_affordable(parts: Sequence[MemoryRange], invocations: int) -> bool:
    return sum(each.size for each in parts) <= _FREE_BYTES + _BYTES_PER_INVOCATION * invocations


class Backup:
    def __init__(self, parts: Sequence[MemoryRange], shelf: Shelf) -> None:
        shelf.take_back()
        self._parts = parts
        self._kept = [(each.address, each.data, shelf.take(each.size)) for each in parts]

    def take(self) -> None:
        """As a dispatch begins."""
        del self._kept[len(self._parts) :]
        for part in self._parts:
            part.place()  # which claims it for the device
        for _, live, copy in self._kept:
            copy[:] = live

    def add(self, address: int, live: Bytes) -> None:
        """Of a shadow that has a byte for each from that address on."""
        self._kept.append((address, live, live.copy()))

    def restore(self, touched: Sequence[Touched]) -> None:
        """Only what was written: the host or another queue may be at work on the rest."""
        written = Spans.union(each.spans for each in touched if each.plane.role.writes)
        for address, live, copy in reversed(self._kept):
            if spans := (written & Spans.of(address, live.size)).shifted(-address):
                lengths = np.diff(spans.edges)
                is_written = (np.arange(len(lengths)) % 2 == 0).repeat(lengths)
                window = slice(spans.start, spans.end)
                np.copyto(live[window], copy[window], where=is_written)
