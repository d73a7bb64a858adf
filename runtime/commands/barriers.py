"""Pipeline barriers, and setting, resetting and waiting for events.

Commands execute one at a time on coherent memory, so a barrier has nothing to do. It is kept whole,
in the form of synchronization2, so that a tool can tell what the application did and did not order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.resources.sync import Event

if TYPE_CHECKING:
    from vkscope.runtime.resources.images.image import Image, Subresources
    from vkscope.runtime.resources.memory.buffer import Buffer


@dataclass(frozen=True)
class Scope:
    stages: int  # VkPipelineStageFlags2
    accesses: int = 0  # VkAccessFlags2


@dataclass(frozen=True)
class Barrier:
    """Covers all memory, unless a subclass narrows it."""

    source: Scope
    destination: Scope


@dataclass(frozen=True)
class BufferBarrier(Barrier):
    queue_families: tuple[int, int]  # from, to
    buffer: Buffer
    offset: int
    size: int


@dataclass(frozen=True)
class ImageBarrier(Barrier):
    queue_families: tuple[int, int]
    image: Image
    layouts: tuple[int, int]
    subresources: Subresources


Dependency = tuple[Barrier, ...]


@dataclass(frozen=True)
class PipelineBarrier(Command):
    name = "vkCmdPipelineBarrier"
    dependency: Dependency

    def execute(self, context: Context) -> None:
        if ordering := context.device.events.ordering:
            ordering.pipeline_barrier(self.dependency)


@dataclass(frozen=True)
class SetEvent(Command):
    name = "vkCmdSetEvent"
    event: Event
    dependency: Dependency

    def execute(self, context: Context) -> None:
        if ordering := context.device.events.ordering:
            ordering.event("event_set", self.event, self.dependency)
        self.event.set()


@dataclass(frozen=True)
class ResetEvent(Command):
    name = "vkCmdResetEvent"
    event: Event
    stages: int

    def execute(self, context: Context) -> None:
        self.event.reset()


@dataclass(frozen=True)
class WaitEvents(Command):
    name = "vkCmdWaitEvents"
    events: tuple[Event, ...]
    dependencies: tuple[Dependency, ...]  # one for each event

    def execute(self, context: Context) -> None:
        context.wait(lambda: all(event.signaled for event in self.events))
        if ordering := context.device.events.ordering:
            for event, dependency in zip(self.events, self.dependencies, strict=True):
                ordering.event("event_wait", event, dependency)
