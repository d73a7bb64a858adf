"""A device's address space, and the heap that its allocations are counted against.

Every allocation gets addresses, since plugins' events use them too. None is ever used twice in
a process, so a stale pointer resolves to nothing. All lie above 2**32, with a gap between
allocations, so a truncated or overrunning pointer resolves to nothing either.
"""

from __future__ import annotations

import bisect
import threading

from vkscope.runtime.base.errors import OutOfDeviceMemoryError
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.capabilities.heap import HEAP_SIZE
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange

_FIRST_ADDRESS = 1 << 40
_GAP = 1 << 24


class AddressSpace:
    _lock = threading.Lock()
    _next = _FIRST_ADDRESS

    def __init__(self) -> None:
        self.used = 0
        self._live: list[Memory] = []  # By address.

    def insert(self, memory: Memory) -> None:
        """Count `memory` against the heap and give it its `base`."""
        with self._lock:
            if memory.size > HEAP_SIZE - self.used:
                raise OutOfDeviceMemoryError(
                    f"cannot allocate {memory.size} bytes: "
                    f"{HEAP_SIZE - self.used} of the heap's {HEAP_SIZE} are free"
                )
            self.used += memory.size
            memory.base = AddressSpace._next
            AddressSpace._next += round_up(memory.size, _GAP) + _GAP
            self._live.append(memory)

    def remove(self, memory: Memory) -> None:
        with self._lock:
            self.used -= memory.size
            del self._live[self._index(memory.base)]

    def allocations(self) -> list[Memory]:
        return list(self._live)

    def release_all(self) -> None:
        """The device has gone. Tools hear of no freeing, since the application did none."""
        with self._lock:
            leaked, self._live, self.used = self._live, [], 0
        for memory in leaked:
            memory.release()

    def resolve(self, address: int) -> tuple[int, MemoryRange] | None:
        """The live, addressable allocation that holds `address`, after its first address."""
        with self._lock:
            index = self._index(address)
            if index < 0:
                return None
            memory = self._live[index]
        if memory.addressable and address < memory.base + memory.size:
            return memory.base, memory.range()
        return None

    def addressable(self) -> list[MemoryRange]:
        with self._lock:
            return [memory.range() for memory in self._live if memory.addressable]

    def _index(self, address: int) -> int:
        return bisect.bisect_right(self._live, address, key=lambda memory: memory.base) - 1
