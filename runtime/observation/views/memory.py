"""Memory as plugins see it, and what an address in it belongs to."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.memory import allocation

if TYPE_CHECKING:
    from vkscope.runtime.observation.views.types import Symbol

# While a shader runs: from an address to its variable, the element of that, and the offset in it.
VariableAt = Callable[[int], tuple["Symbol", int, int] | None]
running_variables: ContextVar[VariableAt | None] = ContextVar("running_variables")


@dataclass(frozen=True)
class Place:
    """What an address belongs to."""

    memory: Memory
    address: int
    buffer: str | None = None  # as messages name it, such as `buffer "weights"`
    buffer_offset: int = 0
    # Of the shader that is running. Its `binding` says where it is bound.
    variable: Symbol | None = None
    element: int = 0  # in an array of descriptors
    variable_offset: int = 0

    def __str__(self) -> str:
        if variable := self.variable:
            name, of = variable.name, variable.type
            if variable.binding and of.element:
                name, of = f"{name}[{self.element}]", of.element
            return name + of.path(self.variable_offset)
        if self.buffer:
            return f"{self.buffer} at offset {self.buffer_offset}"
        return f"{self.memory} at offset {self.address - self.memory.base}"


class Memory:
    """An allocation, or the variables of a workgroup or an invocation, or push constants.

    The same object comes with each of its events, so it can be a key.
    """

    __slots__ = ("__weakref__", "_memory")

    def __init__(self, memory: allocation.Memory) -> None:
        self._memory = memory

    @property
    def id(self) -> int:
        """Counts allocations in this process, from 1. It is 0 for any other memory."""
        return self._memory.serial

    @property
    def name(self) -> str | None:
        """What the application called it through VK_EXT_debug_utils."""
        return self._memory.name

    @property
    def scope(self) -> str:
        """Who shares it: "device", "workgroup" or "invocation"."""
        return "device"

    @property
    def base(self) -> int:
        """The device address of its first byte."""
        return self._memory.base

    @property
    def size(self) -> int:
        return self._memory.size

    @property
    def host_visible(self) -> bool:
        return self._memory.type.host_visible

    @property
    def host_coherent(self) -> bool:
        return self._memory.type.host_coherent

    @property
    def is_freed(self) -> bool:
        return bool(self.id) and self._memory.freed

    @property
    def is_shared(self) -> bool:
        """It was imported, or has been exported: others may change it, and no event tells."""
        return bool(self.id) and self._memory.is_shared

    @property
    def fill(self) -> int | None:
        """What a mapped byte holds until it is written. None unless every store is reported."""
        return self._memory.events.fill_of(self._memory) if self.id else None

    def read(self, address: int, size: int) -> bytes:
        """A copy of the present contents. Reading causes no event."""
        return self._read(self._offset(address, size), size)

    def overwrite(self, address: int, data: bytes) -> None:
        """Changes device memory that the dispatch in progress has stored to. It causes no event."""
        if not self.id or self._memory.freed:
            raise ValueError(f"{self} is not live device memory")
        offset = self._offset(address, len(data))
        self._memory.data[offset : offset + len(data)] = memoryview(data)

    def _offset(self, address: int, size: int) -> int:
        offset = address - self.base
        if not 0 <= offset <= offset + size <= self.size:
            raise ValueError(
                f"{size} bytes at {address:#x} are outside {self}, "
                f"which has {self.size} at {self.base:#x}"
            )
        return offset

    def locate(self, address: int) -> Place:
        """Its buffer; and while a shader runs, its variable and so its binding."""
        place = Place(self, address)
        if holders := [each for each in self._buffers() if address in each[1]]:
            buffer, addresses = max(holders, key=lambda each: each[0].serial)  # aliases: the newest
            place = replace(place, buffer=str(buffer), buffer_offset=address - addresses.start)
        if (variable_at := running_variables.get(None)) and (found := variable_at(address)):
            place = replace(place, variable=found[0], element=found[1], variable_offset=found[2])
        return place

    def _read(self, offset: int, size: int) -> bytes:
        if self._memory.freed:
            raise ValueError(f"{self} has been freed")
        return self._memory.data[offset : offset + size].tobytes()

    def _buffers(self) -> list[tuple[Named, range]]:
        return list(self._memory.buffers.items())

    def __str__(self) -> str:
        return str(self._memory)

    def __repr__(self) -> str:
        return f"<{self}: {self.size} bytes at {self.base:#x}>"
