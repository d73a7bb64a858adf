"""A copy of an allocation as it was last seen, against which stores show up as changes.

A store of the value already there changes nothing, and zero is a common value. So bytes that
nothing has written yet are filled with a rare one. The copy is kept XOR that fill: a part that
still holds it is zero, and takes no memory.
"""

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.pages import Pages
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.base.spans import Spans

FILL = np.uint8(0xCD)
WORD = 4
_CHUNK = 1 << 18  # Small enough for the comparison's temporaries to stay in cache.


class Shadow:
    def __init__(self, data: NDArray[np.uint8]) -> None:
        self._data = data
        self._pages = Pages(len(data))
        self._copy = self._pages.array()

    def fill(self, spans: Spans) -> None:
        """For bytes that have been neither written nor remembered."""
        for start, end in spans:
            self._data[start:end] = FILL

    def remember(self, spans: Spans) -> None:
        for start, end in spans:
            np.bitwise_xor(self._data[start:end], FILL, out=self._copy[start:end])

    def recall(self, start: int, end: int) -> bytes:
        """What was last remembered, even if another thread has stored since."""
        return (self._copy[start:end] ^ FILL).tobytes()

    def update(self, spans: Spans) -> Spans:
        """Remember `spans`, and return the parts whose words had changed."""
        return Spans.union(self._update(*piece) for piece in spans.pieces(_CHUNK)) & spans

    def release(self) -> None:
        self._pages.release()

    def _update(self, start: int, end: int) -> Spans:
        content, copy, lead = self._data[start:end] ^ FILL, self._copy[start:end], start % WORD
        # Padded to whole words with zeros, since the bytes beside these may be the device's.
        difference = np.zeros(round_up(lead + len(copy), WORD), np.uint8)
        np.bitwise_xor(content, copy, out=difference[lead : lead + len(copy)])
        if changed := Spans.where(difference.view(np.uint32) != 0, start - lead, WORD):
            copy[:] = content
        return changed
