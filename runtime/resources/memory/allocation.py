"""Device memory: allocations, and the ranges of them through which commands work.

All types are the same host pages, and all behave coherently. An allocation's bytes stay mapped
for as long as any array refers to them, so work that outlives `free` reads zeros and harms
nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError, MemoryMapError, OutOfDeviceMemoryError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.pages import Pages
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.capabilities.heap import MemoryType

if TYPE_CHECKING:
    from vkscope.runtime.resources.memory.external import SharedFile


class MemoryListener(Protocol):
    """Hears of each allocation's life, and of the accesses that are not a shader's."""

    tracks_mappings: bool
    watches_transfers: bool

    def memory_allocated(self, memory: Memory) -> None: ...
    def memory_shared(self, memory: Memory) -> None: ...
    def memory_freed(self, memory: Memory) -> None: ...
    def memory_map(self, part: MemoryRange) -> None: ...
    def memory_unmap(self, memory: Memory) -> None: ...
    def memory_flush(self, part: MemoryRange) -> None: ...
    def memory_invalidate(self, part: MemoryRange) -> None: ...
    def device_use(self, part: MemoryRange) -> None: ...
    def device_write(self, part: MemoryRange) -> None: ...
    def transfer_load(self, memory: Memory, offsets: Spans) -> None: ...
    def transfer_store(self, memory: Memory, offsets: Spans) -> None: ...
    def resource_bound(self, resource: Named) -> None: ...
    def fill_of(self, memory: Memory) -> int | None: ...


class Addresses(Protocol):
    def insert(self, memory: Memory, address: int) -> None: ...
    def remove(self, memory: Memory) -> None: ...


class Owner(Protocol):
    """What an allocation needs of its device."""

    @property
    def addresses(self) -> Addresses: ...

    @property
    def events(self) -> MemoryListener: ...


def fitted(owner: object, limit: int, offset: int, size: int | None) -> int:
    """The size of a range that must lie within `limit` bytes. None reaches to their end."""
    if size is None:
        size = max(limit - offset, 0)
    if offset < 0 or size < 0 or offset + size > limit:
        raise InvalidUsageError(
            f"{size} bytes at offset {offset} do not fit in {owner}, which has {limit}"
        )
    return size


class Memory(Named):
    """One VkDeviceMemory. `data` is the device's view; commands reach it through `range`."""

    kind = "memory"
    base: int  # The first device address, which the address space assigns.

    def __init__(
        self,
        device: Owner,
        size: int,
        memory_type: MemoryType,
        *,
        addressable: bool = False,
        address: int = 0,
        file: SharedFile | None = None,
        is_shared: bool = False,
    ) -> None:
        super().__init__()
        if size <= 0:
            raise InvalidUsageError("cannot allocate 0 bytes")
        self.size = size
        self.type = memory_type
        self.addressable = addressable
        self.file = file  # if it was imported, or may be exported
        self.is_shared = is_shared  # Others may have it, and do what no tool here can see.
        self.events = device.events
        self.mapping: MemoryRange | None = None
        self.freed = False
        self.buffers: WeakKeyDictionary[Named, range] = WeakKeyDictionary()  # and their addresses
        self._addresses = device.addresses
        self._addresses.insert(self, address)
        descriptor = file.descriptor if file else None
        try:
            if memory_type.host_visible and self.events.tracks_mappings:
                self._device_pages, self.host_pages = Pages.twice(size, descriptor)
            else:
                self._device_pages = self.host_pages = Pages(size, descriptor)
            self.data, self.pointer = self._device_pages.array(), self._device_pages.address
            self.events.memory_allocated(self)
        except OSError as error:
            self._addresses.remove(self)
            raise OutOfDeviceMemoryError(f"cannot allocate {size} bytes: {error}") from None

    def range(self, offset: int = 0, size: int | None = None) -> MemoryRange:
        return MemoryRange(self, offset, fitted(self, self.size, offset, size))

    def map(self, offset: int = 0, size: int | None = None) -> int:
        """The host address of the byte at `offset`."""
        if not self.type.host_visible:
            raise MemoryMapError(f"cannot map {self}: its type is not host-visible")
        if self.mapping is not None:
            raise MemoryMapError(f"cannot map {self}: it is mapped already")
        try:
            self.mapping = self.range(offset, size)
        except InvalidUsageError as error:
            raise MemoryMapError(f"cannot map: {error}") from None
        self.events.memory_map(self.mapping)
        return self.host_pages.address + offset

    def unmap(self) -> None:
        if self.mapping is None:
            raise InvalidUsageError(f"cannot unmap {self}: it is not mapped")
        self.events.memory_unmap(self)
        self.mapping = None

    def flush(self, offset: int = 0, size: int | None = None) -> None:
        self.events.memory_flush(self._mapped(offset, size))

    def invalidate(self, offset: int = 0, size: int | None = None) -> None:
        self.events.memory_invalidate(self._mapped(offset, size))

    def free(self) -> None:
        if self.freed:
            return
        if self.mapping is not None:
            self.unmap()
        self.events.memory_freed(self)
        self._addresses.remove(self)
        self.release()

    def release(self) -> None:
        self.freed = True
        for pages in {self._device_pages, self.host_pages}:
            if self.file:
                pages.detach()
            else:
                pages.release()
        if self.file:
            self.file.close()

    def share(self) -> None:
        if not self.is_shared:
            self.is_shared = True
            self.events.memory_shared(self)

    def _mapped(self, offset: int, size: int | None) -> MemoryRange:
        if self.mapping is None:
            raise InvalidUsageError(f"cannot flush or invalidate {self}: it is not mapped")
        # Applications round sizes up to the atom, past the allocation's end. That is harmless.
        end = self.mapping.end if size is None else min(offset + size, self.size)
        return self.range(offset, max(end - offset, 0))


# Never changed. Freezing it would add a third to the cost of writing a descriptor.
@dataclass(slots=True)
class MemoryRange:
    """Bytes of one allocation. Every `note_*` call comes after the access that it notes."""

    memory: Memory
    offset: int
    size: int
    owner: Named | None = field(default=None, compare=False)  # a buffer or an image

    def __hash__(self) -> int:
        return self.memory.base + self.offset

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def offsets(self) -> Spans:
        return Spans.of(self.offset, self.size)

    @property
    def address(self) -> int:
        return self.memory.base + self.offset

    @property
    def data(self) -> NDArray[np.uint8]:
        """Take this afresh in each command.

        Taking it tells host tracking that the command may be changing these bytes, so that its
        writes are not mistaken for the application's.
        """
        if self.memory.events.tracks_mappings:
            self.memory.events.device_use(self)
        return self.memory.data[self.offset : self.offset + self.size]

    def place(self) -> tuple[int, int]:
        """The pointer and size of `data`, for native code, and taken on the same terms."""
        memory = self.memory
        if memory.events.tracks_mappings:
            memory.events.device_use(self)
        return memory.pointer + self.offset, self.size

    def uses(self) -> Iterator[Named]:
        yield self.memory
        if self.owner:
            yield self.owner

    def slice(self, offset: int, size: int | None = None) -> MemoryRange:
        size = fitted("the range", self.size, offset, size)
        return MemoryRange(self.memory, self.offset + offset, size, self.owner)

    def read(self) -> NDArray[np.uint8]:
        """A transfer command's load. The result is a view, not a copy."""
        self.note_transfer_load()
        return self.memory.data[self.offset : self.end]

    def write(self, content: bytes | bytearray | memoryview | NDArray[Any]) -> None:
        """A transfer command's store of exactly `size` bytes."""
        if isinstance(content, np.ndarray):
            content = np.ascontiguousarray(content)
        self.data[:] = np.frombuffer(content, np.uint8)
        self.note_transfer_store()

    def note_transfer_load(self) -> None:
        if self.memory.events.watches_transfers:
            self.memory.events.transfer_load(self.memory, self.offsets)

    def note_transfer_store(self) -> None:
        if self.memory.events.watches_transfers:
            self.memory.events.transfer_store(self.memory, self.offsets)

    def note_device_write(self) -> None:
        self.memory.events.device_write(self)
