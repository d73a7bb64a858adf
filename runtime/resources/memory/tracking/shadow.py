"""A copy of an allocation as it was last seen, against which stores show up as changes.

A store of the value already there changes nothing, and zero is a common value. So bytes that
nothing has written yet are filled with a rare one. The copy is kept XOR that fill: a part that
still holds it is zero, and takes no memory.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.pages import Pages
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.resources.memory.tracking.spans import Span, runs

FILL = np.uint8(0xCD)
WORD = 4
_CHUNK = 1 << 18  # Small enough for the comparison's temporaries to stay in cache.
LONGEST_STORE = 1 << 26  # Each store is copied for the plugins.


class Shadow:
    def __init__(self, data: NDArray[np.uint8]) -> None:
        self._data = data
        self._pages = Pages(len(data))
        self._copy = self._pages.array()

    def fill(self, span: Span) -> None:
        """For bytes that have been neither written nor remembered."""
        self._data[span.start : span.end] = FILL

    def remember(self, span: Span) -> None:
        part = slice(*span)
        np.bitwise_xor(self._data[part], FILL, out=self._copy[part])

    def take(self, span: Span) -> bytes:
        """Remember `span` and return it: the same bytes, even if another thread is storing."""
        part = slice(*span)
        content = self._data[part].tobytes()
        np.bitwise_xor(np.frombuffer(content, np.uint8), FILL, out=self._copy[part])
        return content

    def changes(self, span: Span) -> Iterator[Span]:
        """The runs of words that differ from the copy, cut to `span`."""
        pending = None
        for chunk in span.pieces(_CHUNK):
            for run in self._compare(chunk):
                if pending is not None:
                    if pending.end == run.start and run.end - pending.start <= LONGEST_STORE:
                        run = Span(pending.start, run.end)
                    else:
                        yield pending
                pending = run
        if pending is not None:
            yield pending

    def release(self) -> None:
        self._pages.release()

    def _compare(self, span: Span) -> Iterator[Span]:
        part, lead, size = slice(*span), span.start % WORD, span.end - span.start
        # Padded to whole words with zeros, since the bytes beside `span` may be the device's.
        difference = np.zeros(round_up(lead + size, WORD), np.uint8)
        inner = difference[lead : lead + size]
        np.bitwise_xor(self._data[part], self._copy[part], out=inner)
        inner ^= FILL
        changed = difference.view(np.uint32) != 0
        return runs(changed, WORD, span) if changed.any() else iter(())
