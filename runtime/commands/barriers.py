"""Pipeline barriers, and setting, resetting and waiting for events."""

from collections.abc import Iterator, Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.engines.native.executable import Job
from vkscope.runtime.resources.barriers import BufferBarrier, Dependency, ImageBarrier
from vkscope.runtime.resources.sync import Event


def _guarded(dependency: Dependency) -> Iterator[Named]:
    for barrier in dependency:
        if isinstance(barrier, BufferBarrier):
            yield barrier.buffer
        elif isinstance(barrier, ImageBarrier):
            yield barrier.image


@frozen
class PipelineBarrier(Command):
    name = "vkCmdPipelineBarrier"
    dependency: Dependency

    def uses(self) -> Iterator[Named]:
        return _guarded(self.dependency)

    def jobs(self, context: Context) -> Sequence[Job]:
        return ()

    def execute(self, context: Context) -> None:
        if ordering := context.events.ordering:
            ordering.pipeline_barrier(self.dependency)


@frozen
class SetEvent(Command):
    name = "vkCmdSetEvent"
    event: Event
    dependency: Dependency

    def uses(self) -> Iterator[Named]:
        yield self.event
        yield from _guarded(self.dependency)

    def execute(self, context: Context) -> None:
        if (ordering := context.events.ordering) and not self.event.signaled:  # or it does nothing
            ordering.event("event_set", self.event, self.dependency)
        self.event.set()


@frozen
class ResetEvent(Command):
    name = "vkCmdResetEvent"
    event: Event
    stages: int

    def uses(self) -> Iterator[Named]:
        yield self.event

    def execute(self, context: Context) -> None:
        if ordering := context.events.ordering:
            ordering.event_reset(self.event, self.stages)
        self.event.reset()


@frozen
class WaitEvents(Command):
    name = "vkCmdWaitEvents"
    events: tuple[Event, ...]
    dependencies: tuple[Dependency, ...]  # one for each event

    def uses(self) -> Iterator[Named]:
        yield from self.events
        for dependency in self.dependencies:
            yield from _guarded(dependency)

    def execute(self, context: Context) -> None:
        context.wait(lambda: all(event.signaled for event in self.events))
        if ordering := context.events.ordering:
            for event, dependency in zip(self.events, self.dependencies, strict=True):
                ordering.event("event_wait", event, dependency)
