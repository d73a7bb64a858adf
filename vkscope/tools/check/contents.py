"""Which bytes of device memory have been written: a state for each, paid for by the page.

A state is UNWRITTEN, WRITTEN, or the code of the origin whose undefined value was copied there.
The host's stores can go unseen, so before a mapped byte is called unwritten it is looked at.
"""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.check.shadow import Integers, sparse_zeros

UNWRITTEN, WRITTEN, FIRST_CODE, LAST_CODE = 0, 1, 2, 255
_WORD = 4

States = NDArray[np.uint8]


class Contents:
    """Of one allocation."""

    def __init__(self, memory: vkscope.Memory) -> None:
        self._memory = memory
        self.states: States = sparse_zeros(memory.size + -memory.size % 8, np.uint8)
        self._ever_mapped = range(0)  # offsets
        self._is_mapped = self._has_copies = False
        self._complete: set[tuple[int, int]] = set()  # ranges known to be written throughout

    def map(self, offset: int, size: int) -> None:
        span, old = range(offset, offset + size), self._ever_mapped or range(offset, offset)
        self._ever_mapped = range(min(span.start, old.start), max(span.stop, old.stop))
        self._is_mapped = True
        if self._memory.fill is None:
            self.write(self._memory.base + offset, size)
        elif self._has_copies:  # They do not hold the fill, so a store to them might not show.
            states = self.states[offset : offset + size]
            states[states >= FIRST_CODE] = WRITTEN

    def unmap(self) -> None:
        self._is_mapped = False

    def write(self, address: int, size: int) -> None:
        self.span(address, size)[:] = WRITTEN

    def span(self, address: int, size: int) -> States:
        return self.states[address - self._memory.base :][:size]

    def is_complete(self, address: int, size: int, budget: int) -> bool:
        """Whether all of it is known to be written, after looking at `budget` bytes at most."""
        if (address, size) not in self._complete and size <= budget:
            states = self.span(address, size)
            if states.min() == WRITTEN == states.max():
                self._complete.add((address, size))
        return (address, size) in self._complete

    def accepts_undefined(self) -> bool:
        """Call before copying anything undefined here."""
        if not self._is_mapped:
            self._has_copies, self._complete = True, set()
        return not self._is_mapped

    def copy_of(self, address: int, size: int) -> States:
        states = self.span(address, size)
        if self._ever_mapped and not states.all():
            self._look(np.array([address - self._memory.base]), size)
        return states.copy()

    def states_at(self, offsets: Integers, size: int) -> States:
        """Of scalars of `size` bytes. One that is written in part counts as written."""
        if self._ever_mapped:
            self._look(offsets, size)
        states = self.states[offsets[:, None] + np.arange(size)]
        return np.where((states == WRITTEN).any(1), np.uint8(WRITTEN), states[:, 0])

    def _look(self, offsets: Integers, size: int) -> None:
        """Marks the words that no longer hold the fill."""
        memory, mapped = self._memory, self._ever_mapped
        start = max(int(offsets.min()) // _WORD * _WORD, mapped.start)
        end = min(int(offsets.max()) + size, mapped.stop)
        if start >= end:
            return
        written = np.ones(end - start, bool)
        if memory.fill is not None:
            changed = np.frombuffer(memory.read(memory.base + start, end - start), np.uint8)
            words = np.logical_or.reduceat(changed != memory.fill, np.arange(0, end - start, _WORD))
            by_host = words & (self.states[start:end:_WORD] == UNWRITTEN)
            written = by_host.repeat(_WORD)[: end - start]
        self.states[start:end][written] = WRITTEN


class DeviceContents(dict[vkscope.Memory, Contents]):
    """Follows the host and the transfer commands."""

    def __init__(self) -> None:
        self._copied: deque[States] = deque()  # what the running copy has read and not yet written
        self._host_end = 0  # of the last store through a pointer

    def __missing__(self, memory: vkscope.Memory) -> Contents:
        return self.setdefault(memory, Contents(memory))

    def end_command(self) -> None:
        self._copied.clear()

    def load(self, memory: vkscope.Memory, address: int, size: int, command: str) -> None:
        if command.startswith("vkCmdCopy"):
            self._copied.append(self[memory].copy_of(address, size))

    def host_store(self, memory: vkscope.Memory, address: int, size: int) -> None:
        # A lone word among the host's stores more likely holds the fill by chance.
        gap = _WORD if address - self._host_end == _WORD else 0
        self[memory].write(address - gap, size + gap)
        self._host_end = address + size

    def transfer_store(self, memory: vkscope.Memory, address: int, size: int) -> None:
        contents = self[memory]
        contents.write(address, size)
        while size and self._copied:
            states = self._copied.popleft()
            if len(states) > size:
                self._copied.appendleft(states[size:])
                states = states[:size]
            if (states != WRITTEN).any() and contents.accepts_undefined():
                contents.span(address, len(states))[:] = states
            address, size = address + len(states), size - len(states)
