"""Which bytes of device memory have been written.

Most memory is written whole before a shader reads it, so the answer is kept as spans. Only for a
range that a shader needs, and that has gaps, is there also a state for each byte: UNWRITTEN,
WRITTEN, or the code of the origin whose undefined value was copied there.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Spans
from vkscope.tools.check.shadow import sparse_zeros

UNWRITTEN, WRITTEN, FIRST_CODE, LAST_CODE = 0, 1, 2, 255
_WORD = 4
_CHUNK = 1 << 20
_BYTES_WORTH_A_RUN = 128  # NumPy passes over this many in the time of a step of Python's

States = NDArray[np.uint8]


class Contents:
    """Of one allocation."""

    def __init__(self, memory: vkscope.Memory) -> None:
        self._memory = memory
        self._written = Spans()
        self._outdated = Spans()  # where the states have yet to follow `_written`
        self._doubtful = Spans()  # where an undefined value may have replaced a defined one
        self._discarded: dict[str, Spans] = {}  # by what did it
        self._emptied = Spans()  # what has been discarded since it was last mapped
        self._ever_mapped = Spans()
        self._is_mapped = self._is_used = False

    def is_complete(self, address: int, size: int) -> bool:
        """Whether all of it is known to be written."""
        if self._memory.is_shared:
            self.write(Spans.of(self._memory.base, self._memory.size))
        if self._written.covers(address, size):
            return True
        self._is_used = True
        if self._ever_mapped and self._memory.fill is None:  # The host's stores can go unseen.
            self.write(self._ever_mapped)
        return self._written.covers(address, size)

    def states(self, address: int, size: int) -> States:
        """A live view, for a shader to read and write while it runs."""
        if outdated := self._outdated & Spans.of(address, size):
            self._outdated -= outdated
            written = outdated & self._written
            self._fill(written, WRITTEN)
            self._fill(outdated - written, UNWRITTEN)
        return self._states[address - self._memory.base :][:size]

    def accepts_undefined(self, address: int, size: int) -> bool:
        """Ask before putting any other state than WRITTEN there.

        Mapped memory does not: the bytes would not hold the fill, so a store might not show.
        """
        if self._is_mapped or self._memory.is_shared:
            return False
        self.states(address, size)
        self._written -= Spans.of(address, size)
        self._doubtful |= Spans.of(address, size)
        return True

    def discarded_by(self, spans: Spans) -> str | None:
        """What threw away the contents of any of these bytes, if anything did."""
        return next((cause for cause, own in self._discarded.items() if spans & own), None)

    def discarded(self, spans: Spans) -> Spans:
        return Spans.union(spans & own for own in self._discarded.values())

    def write(self, spans: Spans) -> None:
        if not spans or self._written.covers(spans.start, spans.end - spans.start):
            return
        self._outdated |= spans - self._written
        self._written |= spans
        self._doubtful -= spans
        self.forget_discards(spans)

    def shader_write(self, spans: Spans) -> None:
        """Where the shader may have stored undefined values, the states say what it did."""
        if self._doubtful and (doubtful := spans & self._doubtful):
            self.forget_discards(doubtful)
            spans -= doubtful - self._with_written_state(doubtful)
        self.write(spans)

    def discard(self, spans: Spans, cause: str | None) -> None:
        """Without a cause, they are only unwritten again."""
        if not (self._is_mapped or self._memory.is_shared):
            self._outdated |= spans & (self._written | self._doubtful)
            self._emptied |= spans
            self._written -= spans
            if cause:
                self._discarded[cause] = self._discarded.get(cause, Spans()) | spans

    def forget_discards(self, spans: Spans) -> None:
        for cause in self._discarded:
            self._discarded[cause] -= spans

    def map(self, spans: Spans) -> None:
        self._is_mapped = True
        self.write(spans & (self._doubtful | self._emptied))  # They do not hold the fill.
        self._emptied -= spans
        if self._memory.fill is None:
            self.write(spans)
        elif self._written or self._is_used:
            self.write(self._unfilled(spans - self._ever_mapped - self._written))
        self._ever_mapped |= spans

    def unmap(self) -> None:
        self._is_mapped = False

    def host_write(self, spans: Spans) -> None:
        """A lone word among the host's stores more likely holds the fill by chance."""
        if len(spans) > 1 and self.unwritten(Spans.of(spans.start, spans.end - spans.start)):
            spans |= spans.shifted(_WORD) & spans.shifted(-_WORD)
        self.write(spans)

    def copy_from(self, source: Contents, read: Spans, spans: Spans) -> None:
        """The two have their bytes in the same order."""
        if self._is_mapped or not source.unwritten(read):
            self.write(spans)
            return
        theirs = source.states(read.start, read.end - read.start)
        copied = np.concatenate([theirs[a:b] for a, b in read.shifted(-read.start)])
        ours = self.states(spans.start, spans.end - spans.start)
        self._written -= spans
        self._doubtful |= spans
        for start, end in spans.shifted(-spans.start):
            ours[start:end] = copied[: end - start]
            copied = copied[end - start :]
        self.shader_write(spans)

    def undefined(self, spans: Spans) -> Spans:
        """As `unwritten`, but without the doubtful bytes whose states say that they are written."""
        gaps = self.unwritten(spans)
        return gaps - self._with_written_state(gaps & self._doubtful)

    def unwritten(self, spans: Spans) -> Spans:
        is_complete = self.is_complete(spans.start, spans.end - spans.start)
        return Spans() if is_complete else spans - self._written

    @cached_property
    def _states(self) -> States:
        return sparse_zeros(self._memory.size + -self._memory.size % 8, np.uint8)

    def _with_written_state(self, spans: Spans) -> Spans:
        """Within their extent."""
        if not spans:
            return spans
        return Spans.where(
            self.states(spans.start, spans.end - spans.start) == WRITTEN, spans.start
        )

    def _fill(self, spans: Spans, state: int) -> None:
        offsets = spans.shifted(-self._memory.base)
        if offsets and offsets.end - offsets.start < len(offsets) * _BYTES_WORTH_A_RUN:
            lengths = np.diff(offsets.edges)
            is_inside = (np.arange(len(lengths)) % 2 == 0).repeat(lengths)
            self._states[offsets.start : offsets.end][is_inside] = state
        else:
            for start, end in offsets:
                self._states[start:end] = state

    def _unfilled(self, spans: Spans) -> Spans:
        """What the device may have written is not filled, and a store there might not show."""
        parts = []
        for start, end in spans.pieces(_CHUNK):
            content = np.frombuffer(self._memory.read(start, end - start), np.uint8)
            parts.append(Spans.where(content != self._memory.fill, start))
        return Spans.union(parts)


class DeviceContents(dict[vkscope.Memory, Contents]):
    def __missing__(self, memory: vkscope.Memory) -> Contents:
        contents = Contents(memory)
        if memory.is_freed:  # Its use has been reported as that.
            contents.write(Spans.of(memory.base, memory.size))
        else:
            self[memory] = contents
        return contents
