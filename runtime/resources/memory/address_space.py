"""A device's address space, and the heaps that its allocations are counted against.

Every allocation gets addresses, since plugins' events use them too. None is used twice in a
process unless a replay asks for it, so a stale pointer resolves to nothing. All lie above 2**32,
with a gap between allocations, so a truncated or overrunning pointer resolves to nothing either.
"""

from __future__ import annotations

import bisect
import threading
from collections import Counter

from vkscope.runtime.base.errors import DriverError, OutOfDeviceMemoryError
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.capabilities.heap import HEAP_SIZE, Heap
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange

_FIRST_ADDRESS = 1 << 40
_END_OF_REPLAYED = 1 << 56
_GAP = 1 << 24


class CaptureAddressError(DriverError):
    result = "VK_ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS"


class AddressSpace:
    _lock = threading.Lock()
    _next = _FIRST_ADDRESS

    def __init__(self) -> None:
        self.used: Counter[Heap] = Counter()
        self._live: list[Memory] = []  # By address.

    def insert(self, memory: Memory, address: int = 0) -> None:
        """Count `memory` against its heap and give it its `base`: `address`, unless that is 0."""
        heap = memory.type.heap
        with self._lock:
            for owner, size, used in (
                (f"heap {heap.number}", heap.size, self.used[heap]),
                ("the host", HEAP_SIZE, self.used.total()),
            ):
                if memory.size > size - used:
                    raise OutOfDeviceMemoryError(
                        f"cannot allocate {memory.size} bytes: {size - used} of the {size} of "
                        f"{owner} are free"
                    )
            if address:
                self._require_free(address, memory.size)
            self.used[heap] += memory.size
            memory.base = address or AddressSpace._next
            following = memory.base + round_up(memory.size, _GAP) + _GAP
            AddressSpace._next = max(AddressSpace._next, following)
            self._live.insert(self._index(memory.base) + 1, memory)

    def _require_free(self, address: int, size: int) -> None:
        if address % _GAP or not _FIRST_ADDRESS <= address < _END_OF_REPLAYED:
            raise CaptureAddressError(f"{address:#x} is no address that this driver gives out")
        index = self._index(address + size - 1)
        if index >= 0 and address < (other := self._live[index]).base + other.size:
            raise CaptureAddressError(f"{size} bytes at {address:#x} would overlap {other}")

    def remove(self, memory: Memory) -> None:
        with self._lock:
            self.used[memory.type.heap] -= memory.size
            del self._live[self._index(memory.base)]

    def allocations(self) -> list[Memory]:
        return list(self._live)

    def release_all(self) -> None:
        """The device has gone. Tools hear of no freeing, since the application did none."""
        with self._lock:
            leaked, self._live, self.used = self._live, [], Counter()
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
