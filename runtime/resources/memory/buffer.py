"""Buffers: a size and a usage, bound once to a range of memory."""

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange, fitted


class Buffer(Named):
    kind = "buffer"

    def __init__(self, size: int, usage: int = 0, *, is_concurrent: bool = False) -> None:
        super().__init__()
        self.size = size
        self.usage = usage
        self.is_concurrent = is_concurrent  # any queue family may use it
        self._bound: MemoryRange | None = None

    def bind(self, memory: Memory, offset: int) -> None:
        if self._bound is not None:
            raise InvalidUsageError(f"{self} is bound to {self._bound.memory} already")
        self._bound = memory.range(offset, self.size)
        memory.buffers[self] = range(self._bound.address, self._bound.address + self.size)
        memory.events.resource_bound(self)

    def range(self, offset: int = 0, size: int | None = None) -> MemoryRange:
        """`size` bytes from `offset`. None reaches to the buffer's end."""
        if (bound := self._bound) is None:
            raise InvalidUsageError(f"{self} is not bound to memory")
        if size is None or not 0 <= offset <= offset + size <= self.size:
            size = fitted(self, self.size, offset, size)
        return MemoryRange(bound.memory, bound.offset + offset, size, self)

    @property
    def device_address(self) -> int:
        whole = self.range()
        if not whole.memory.addressable:
            raise InvalidUsageError(
                f"{self} has no device address: {whole.memory} was allocated without "
                "VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT"
            )
        return whole.address
