"""The events that say what orders what: submissions, barriers, and the host's waits.

The shim answers most of the host's waits without Python, and leaves in each counter the highest
value that it has confirmed. So waits are reported late, but before any event that they could
bear on: `note_waits` comes first in each of those.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.synchronization import (
    Barrier,
    Object,
    Range,
    Signal,
    Submission,
)
from vkscope.runtime.resources import barriers
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.images.region import Layers
from vkscope.runtime.resources.memory import allocation
from vkscope.runtime.resources.memory.buffer import Buffer
from vkscope.runtime.resources.sync import Point, Timeline

_submissions = itertools.count(1)


class Ordering:
    """Exists only if a plugin subscribes to one of its events."""

    def __init__(self, plugins: Registry, view_of: Callable[[allocation.Memory], Memory]) -> None:
        self._plugins, self._view_of = plugins, view_of
        # The value last reported, and the highest that submitted work signals.
        self._awaited: dict[Timeline, tuple[int, int]] = {}

    def submit(
        self, waits: Sequence[Point], signals: Sequence[Point], used: Iterable[Named]
    ) -> Submission:
        """The last of `signals` is the queue's own."""
        submission = Submission(
            next(_submissions),
            self._object(signals[-1].timeline),
            tuple(map(self._signal, waits)),
            tuple(map(self._signal, signals)),
            frozenset(map(self._object, used)),
        )
        with self._plugins.lock:
            self.note_waits()
            for point in signals:
                reported = self._awaited.get(point.timeline, (point.timeline.counter.observed,))[0]
                self._awaited[point.timeline] = reported, point.value
            self._plugins.send("queue_submit", submission)
        return submission

    def note_waits(self) -> None:
        with self._plugins.lock:
            for timeline, (reported, last) in list(self._awaited.items()):
                if (observed := timeline.counter.observed) > reported:
                    self._awaited[timeline] = observed, last
                    if observed >= last:
                        del self._awaited[timeline]
                    self._plugins.send("wait_complete", self._signal(Point(timeline, observed)))

    def send(self, callback: str, submission: Submission) -> None:
        self.note_waits()
        self._plugins.send(callback, submission)

    def pipeline_barrier(self, dependency: barriers.Dependency) -> None:
        self._plugins.send("pipeline_barrier", tuple(self._barriers(dependency)))

    def event(self, callback: str, event: Named, dependency: barriers.Dependency) -> None:
        self.note_waits()
        self._plugins.send(callback, self._object(event), tuple(self._barriers(dependency)))

    def event_seen(self, event: Named) -> None:
        self._plugins.send(
            "wait_complete", Signal(self._object(event), 0, barriers.PipelineStage.ALL_COMMANDS)
        )

    def destroy(self, ending: Named) -> None:
        with self._plugins.lock:
            self.note_waits()
            if isinstance(ending, Timeline):
                self._awaited.pop(ending, None)
            self._plugins.send("object_destroy", self._object(ending))

    def _object(self, named: Named) -> Object:
        try:
            part = named.range() if isinstance(named, Buffer) else None
            part = named.range if isinstance(named, Image) else part
        except InvalidUsageError:  # it is not bound
            part = None
        return Object(named.kind, named.serial, named.name, self._range(part))

    def _range(self, part: allocation.MemoryRange | None) -> Range | None:
        return Range(self._view_of(part.memory), part.address, part.size) if part else None

    def _signal(self, point: Point) -> Signal:
        return Signal(self._object(point.timeline), point.value, point.stages)

    def _barriers(self, dependency: barriers.Dependency) -> Iterator[Barrier]:
        for each in dependency:
            source, destination = each.source, each.destination
            masks = source.stages, source.accesses, destination.stages, destination.accesses
            try:
                ranges = list(map(self._range, _covered(each)))
            except InvalidUsageError:  # A barrier does nothing here, so its faults lose no device.
                ranges = [None]
            yield from (Barrier(*masks, part) for part in ranges)


def _covered(barrier: barriers.Barrier) -> list[allocation.MemoryRange] | list[None]:
    if isinstance(barrier, barriers.BufferBarrier):
        return [barrier.buffer.range(barrier.offset, barrier.size)]
    if not isinstance(barrier, barriers.ImageBarrier):
        return [None]
    image, part = barrier.image, barrier.subresources
    layers = range(1) if image.dimensions == 3 else part.layers
    return [
        Layers(image, aspect, level, layers).whole().span
        for aspect in part.aspects
        for level in part.levels
    ]
