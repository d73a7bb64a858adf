"""What a plugin is, and what it is handed. Every name here without an underscore is public.

Plugins get read-only views, never the runtime's own objects, so the runtime is free to change.
"""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vkscope.runtime import memory as device_memory


@dataclass(frozen=True)
class Command:
    """One execution of a recorded command."""

    id: int  # Counts executions in this process, from 1.
    name: str  # The entry point that recorded it, such as "vkCmdDispatch".

    def __str__(self) -> str:
        return self.name


class Memory:
    """One allocation. The same object comes with each of its events, so it can be a key."""

    __slots__ = ("__weakref__", "_memory")

    def __init__(self, memory: device_memory.Memory) -> None:
        self._memory = memory

    @property
    def id(self) -> int:
        """Counts allocations in this process, from 1."""
        return self._memory.serial

    @property
    def name(self) -> str | None:
        """What the application called it through VK_EXT_debug_utils."""
        return self._memory.name

    @property
    def scope(self) -> str:
        """Who shares it. For a VkDeviceMemory that is "device"."""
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

    def read(self, address: int, size: int) -> bytes:
        """A copy of the present contents. Reading causes no event."""
        offset = address - self.base
        if self._memory.freed:
            raise ValueError(f"{self} has been freed")
        if not 0 <= offset <= offset + size <= self.size:
            raise ValueError(
                f"{size} bytes at {address:#x} are outside {self}, "
                f"which has {self.size} at {self.base:#x}"
            )
        return self._memory.data[offset : offset + size].tobytes()

    def __str__(self) -> str:
        return str(self._memory)

    def __repr__(self) -> str:
        return f"<{self}: {self.size} bytes at {self.base:#x}>"


class Origin(StrEnum):
    TRANSFER = "transfer"  # A copy, fill, update or clear command.
    MAPPING = "mapping"  # The application itself, through a mapped pointer.


@dataclass(frozen=True)
class HostAccess:
    """How a host load or store came about."""

    origin: Origin
    # Every byte reported is less than this many bytes from one that was touched.
    granularity: int
    command: Command | None = None  # The transfer command.


current_access: ContextVar[HostAccess] = ContextVar("current_access")


class Plugin:
    """Override a callback to subscribe to its event.

    Callbacks run one at a time, on the application's threads or the driver's. They must not call
    Vulkan. Addresses are device addresses: `address - memory.base` is the offset.
    """

    def command_begin(self, command: Command) -> None:
        """A queue is about to execute `command`."""

    def command_complete(self, command: Command) -> None:
        """A queue has executed `command`."""

    def memory_map(self, memory: Memory, base: int, offset: int, size: int) -> None:
        """The application has mapped `size` bytes, from the address `base + offset`."""

    def memory_unmap(self, memory: Memory, base: int) -> None:
        """The application has unmapped `memory`, or is freeing it while it is mapped."""

    def host_memory_load(self, memory: Memory, address: int, size: int) -> None:
        """A transfer command or the application has read these bytes."""

    def host_memory_store(self, memory: Memory, address: int, size: int, data: bytes) -> None:
        """A transfer command or the application has written `data`."""

    def close(self) -> None:
        """The process is done with Vulkan. This is the last callback, and comes once."""

    @staticmethod
    def host_access() -> HostAccess:
        """Inside `host_memory_load` or `host_memory_store`: who made the access."""
        try:
            return current_access.get()
        except LookupError:
            raise RuntimeError(
                "host_access() works only inside host_memory_load and host_memory_store"
            ) from None
