"""What a plugin is, and what it is handed. Every name here without an underscore is public.

Plugins get read-only views, never the runtime's own objects, so the runtime is free to change.
"""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vkscope.runtime.observation.probes.invocations import Invocation, Workgroup
    from vkscope.runtime.observation.views.execution import Batch, Dispatch
    from vkscope.runtime.observation.views.shader import Instruction, Shader
    from vkscope.runtime.observation.views.synchronization import (
        Barrier,
        Object,
        Signal,
        Submission,
    )
    from vkscope.runtime.observation.views.types import Symbol
    from vkscope.runtime.resources.memory import allocation as device_memory
    from vkscope.runtime.resources.memory.buffer import Buffer

running_dispatch: ContextVar[Dispatch | None] = ContextVar("running_dispatch")


@dataclass(frozen=True)
class Command:
    """One execution of a recorded command."""

    id: int  # Counts executions in this process, from 1.
    name: str  # The entry point that recorded it, such as "vkCmdDispatch".
    submission: Submission | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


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

    def __init__(self, memory: device_memory.Memory) -> None:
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
    def fill(self) -> int | None:
        """What a mapped byte holds until it is written. None unless every store is reported."""
        return self._memory.events.fill_of(self._memory) if self.id else None

    def read(self, address: int, size: int) -> bytes:
        """A copy of the present contents. Reading causes no event."""
        offset = address - self.base
        if not 0 <= offset <= offset + size <= self.size:
            raise ValueError(
                f"{size} bytes at {address:#x} are outside {self}, "
                f"which has {self.size} at {self.base:#x}"
            )
        return self._read(offset, size)

    def locate(self, address: int) -> Place:
        """Its buffer; and while a shader runs, its variable and so its binding."""
        place = Place(self, address)
        if buffer := self._buffer_at(address):
            place = replace(
                place, buffer=str(buffer), buffer_offset=address - buffer.range().address
            )
        dispatch = running_dispatch.get(None)
        if dispatch and (found := dispatch._variable_at(address)):
            place = replace(place, variable=found[0], element=found[1], variable_offset=found[2])
        return place

    def _read(self, offset: int, size: int) -> bytes:
        if self._memory.freed:
            raise ValueError(f"{self} has been freed")
        return self._memory.data[offset : offset + size].tobytes()

    def _buffer_at(self, address: int) -> Buffer | None:
        """Where buffers alias, the newest."""
        buffers = sorted(self._memory.buffers, key=lambda each: -each.serial)
        return next((x for x in buffers if 0 <= address - x.range().address < x.size), None)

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
    # False if it may be older than the last submission: a running command hid it until now.
    is_recent: bool = True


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

    def indirect_load(self, memory: Memory, address: int, size: int) -> None:
        """The running command has read its arguments from these bytes."""

    def memory_flush(self, memory: Memory, address: int, size: int) -> None:
        """The application has flushed these bytes. Its stores to them have been reported."""

    def memory_invalidate(self, memory: Memory, address: int, size: int) -> None:
        """The application has invalidated these bytes. Its earlier loads have been reported."""

    def memory_free(self, memory: Memory) -> None:
        """This is the last event that can read `memory`."""

    def object_destroy(self, object: Object) -> None:
        """The application has destroyed or freed `object`, or its pool."""

    def queue_submit(self, submission: Submission) -> None:
        """The application is submitting work."""

    def submission_begin(self, submission: Submission) -> None:
        """Its waits have cleared, and its commands are next."""

    def submission_complete(self, submission: Submission) -> None:
        """Its commands have executed, and its signals are next."""

    def pipeline_barrier(self, barriers: tuple[Barrier, ...]) -> None:
        """The running command makes these dependencies. They do not chain with one another."""

    def event_set(self, event: Object, barriers: tuple[Barrier, ...]) -> None:
        """The running command sets `event`, after the source stages of `barriers`."""

    def event_wait(self, event: Object, barriers: tuple[Barrier, ...]) -> None:
        """The running command has found `event` set."""

    def wait_complete(self, signal: Signal) -> None:
        """By waiting or asking, the application has learnt that the device gave `signal`."""

    def instrument(self, shader: Shader) -> None:
        """A pipeline is being prepared for its first dispatch. Insert calls into it here."""

    def dispatch_begin(self, dispatch: Dispatch) -> None:
        """A shader is about to run."""

    def dispatch_complete(self, dispatch: Dispatch) -> None:
        """All its workgroups have finished."""

    def batch_begin(self, batch: Batch) -> None:
        """Some workgroups are about to run together."""

    def batch_complete(self, batch: Batch) -> None:
        """They have finished."""

    def workgroup_begin(self, workgroup: Workgroup) -> None:
        """None of its invocations has executed anything yet."""

    def workgroup_barrier(self, workgroup: Workgroup) -> None:
        """Its invocations are leaving a barrier."""

    def workgroup_complete(self, workgroup: Workgroup) -> None:
        """All its invocations have finished."""

    def invocation_begin(self, invocation: Invocation) -> None:
        """It has not executed anything yet."""

    def invocation_complete(self, invocation: Invocation) -> None:
        """It has returned from the entry point."""

    def instruction_executed(self, invocation: Invocation, instruction: Instruction) -> None:
        """This follows the instruction's memory events."""

    def memory_load(self, memory: Memory, address: int, size: int, invocation: Invocation) -> None:
        """An invocation has read these bytes."""

    def memory_store(
        self, memory: Memory, address: int, size: int, data: bytes, invocation: Invocation
    ) -> None:
        """An invocation has written `data`."""

    def atomic_access(
        self,
        memory: Memory,
        address: int,
        size: int,
        opcode: str,
        scope: str,
        semantics: int,
        invocation: Invocation,
    ) -> None:
        """Such as "OpAtomicIAdd" in the scope "Device", with SPIR-V's memory semantics bits."""

    def is_thread_safe(self) -> bool:
        """If so, shaders that run on different devices may call it at the same time."""
        return False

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
