"""What a dispatch hands to the engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from vkscope.runtime.compiler.ir.stages import Invocations
from vkscope.runtime.engines.records import Receivers
from vkscope.runtime.resources.descriptors.descriptor import ByteRange, Descriptor
from vkscope.runtime.resources.memory.allocation import MemoryRange


class AddressSpace(Protocol):
    def resolve(self, address: int) -> tuple[int, ByteRange] | None:
        """The live, addressable allocation that holds `address`, after its first address."""

    def addressable(self) -> Sequence[MemoryRange]:
        """All those allocations."""


@dataclass(slots=True)
class Launch:
    """Never changed. It is not frozen only because that would double the cost of a dispatch."""

    groups: tuple[int, int, int]
    base: tuple[int, int, int] = (0, 0, 0)
    # By (set, binding), with dynamic offsets applied.
    descriptors: Mapping[tuple[int, int], Sequence[Descriptor]] = field(default_factory=dict)
    push_constants: bytes = b""
    push_size: int | None = None  # how many of those the layout allows, for tools to see
    addresses: AddressSpace | None = None
    features: frozenset[str] = frozenset()
    # Called every few milliseconds. It may sleep to let API calls through, or raise to abandon
    # the dispatch.
    checkpoint: Callable[[], None] = lambda: None
    # Of a vertex or fragment shader. Each has been shaded by the time that the next is asked for.
    invocations: Iterable[Invocations] | None = None
    receivers: Receivers = field(default_factory=dict)  # Any thread may call them, one at a time.
    threads: int | None = None  # the most that may run it
    pushed: int = -1  # a bit for each byte of the push constants that has been given a value
    # Only the interpreter heeds these two.
    schedule: int = 0  # the order of workgroups and subgroups; see `interpreter.schedules`
    ends_endless_loops: bool = False
