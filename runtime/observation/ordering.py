"""The events that say what orders what: submissions, barriers, passes, and the host's waits.

A native thread of a Python host waits and signals in the shim, which leaves only the counter to
show for it. So waits and signals are found by looking, before any event that they could bear on.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.descriptions import Describer
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.synchronization import (
    Barrier,
    Command,
    CommandBufferUsage,
    Derivation,
    Footprint,
    Overrun,
    Signal,
    Submission,
)
from vkscope.runtime.resources.barriers import AccessType, Dependency, PipelineStage
from vkscope.runtime.resources.images.attachments import AttachmentUse, SubpassPlace
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.images.region import Region
from vkscope.runtime.resources.memory import allocation
from vkscope.runtime.resources.queries import Queries
from vkscope.runtime.resources.sync import Payload, Point, Timeline

_submissions = itertools.count(1)
# The highest value whose signal has been reported, by any device.
_signalled: WeakKeyDictionary[Timeline | Payload, int] = WeakKeyDictionary()

_FETCH_STAGES = {
    AccessType.INDIRECT_COMMAND_READ: PipelineStage.DRAW_INDIRECT,
    AccessType.INDEX_READ: PipelineStage.INDEX_INPUT,
    AccessType.VERTEX_ATTRIBUTE_READ: PipelineStage.VERTEX_ATTRIBUTE_INPUT,
}
_TRANSFER_STAGES = {
    "vkCmdCopyBuffer": PipelineStage.COPY,
    "vkCmdCopyBufferToImage": PipelineStage.COPY,
    "vkCmdCopyImage": PipelineStage.COPY,
    "vkCmdCopyImageToBuffer": PipelineStage.COPY,
    "vkCmdCopyQueryPoolResults": PipelineStage.COPY,
    "vkCmdBlitImage": PipelineStage.BLIT,
    "vkCmdResolveImage": PipelineStage.RESOLVE,
    "vkCmdFillBuffer": PipelineStage.CLEAR,
    "vkCmdUpdateBuffer": PipelineStage.CLEAR,
    "vkCmdClearColorImage": PipelineStage.CLEAR,
    "vkCmdClearDepthStencilImage": PipelineStage.CLEAR,
}


def _mark_reported(points: Iterable[Point]) -> None:
    for point in points:
        _signalled[point.timeline.payload or point.timeline] = point.value


class Ordering:
    """Exists only if a plugin subscribes to one of its events."""

    def __init__(self, plugins: Registry, view_of: Callable[[allocation.Memory], Memory]) -> None:
        self._plugins, self._view_of, self._describe = plugins, view_of, Describer(view_of)
        # The value last reported, and the highest that submitted work signals.
        self._awaited: dict[Timeline, tuple[int, int]] = {}
        self._points: dict[Submission, tuple[Sequence[Point], Sequence[Point]]] = {}
        # What has been submitted since the host last learnt anything, and the value before that.
        self._unasked: dict[Timeline, int] = {}
        self._last_barrier: tuple[Dependency, tuple[Barrier, ...]] = (), ()

    def submit(
        self,
        family: int,
        waits: Sequence[Point],
        signals: Sequence[Point],
        used: Collection[Named],
        changed: Iterable[Named],
        buffers: Iterable[tuple[Named, CommandBufferUsage]],
    ) -> Submission:
        """The last of `signals` is the queue's own."""
        describe = self._describe
        submission = Submission(
            next(_submissions),
            describe.object(signals[-1].timeline),
            tuple(map(describe.signal, waits)),
            tuple(map(describe.signal, signals)),
            frozenset(map(describe.object, used)),
            family,
            destroyed=frozenset(describe.object(each) for each in used if each.is_destroyed),
            changed=frozenset(map(describe.object, changed)),
            command_buffers=tuple((describe.object(each), usage) for each, usage in buffers),
        )
        with self._plugins.lock:
            self.note_signals(waits)
            self.expect_waits(signals)
            if self._plugins.wants_lockstep:
                self._unasked |= {each.timeline: each.timeline.counter.value for each in signals}
            self._points[submission] = waits, signals
            self._plugins.send("queue_submit", submission)
        return submission

    def begin(self, submission: Submission) -> None:
        waits, _ = self._points[submission]
        self.note_signals(waits)
        self._plugins.send("submission_begin", submission)

    def complete(self, submission: Submission) -> None:
        with self._plugins.lock:
            _, signals = self._points.pop(submission)
            self.note_signals(signals)
            _mark_reported(signals)
            self._plugins.send("submission_complete", submission)

    def poll(self, timeline: Timeline) -> int:
        """The value to tell a host that asks and does not wait.

        In lockstep work is always done by then, which would hide what a program does until it is.
        So the first answer is the one from before the submit, unless the host could know better.
        """
        with self._plugins.lock:
            self.note_waits()
            return self._unasked.pop(timeline, timeline.counter.value)

    def note_waits(self) -> None:
        with self._plugins.lock:
            for timeline, (reported, last) in list(self._awaited.items()):
                if (observed := timeline.counter.observed) > reported:
                    self._unasked.clear()
                    self._awaited[timeline] = observed, last
                    if timeline.is_shared:  # It may rise at any time.
                        self._note_signal(timeline)
                    elif observed >= last:
                        del self._awaited[timeline]
                    signal = self._describe.signal(Point(timeline, observed))
                    self._plugins.send("wait_complete", signal)

    def note_signals(self, points: Iterable[Point]) -> None:
        """A value of these timelines that no queue gave came from the host, after its waits."""
        with self._plugins.lock:
            self.note_waits()
            for point in points:
                self._note_signal(point.timeline)

    def claim_signal(self, point: Point) -> None:
        """The host is about to give a shared one, which a look would take for a foreign one."""
        with self._plugins.lock:
            self.note_signals([point])
            self._host_signal(point, is_foreign=False)

    def any_seen(self, reached: Sequence[Point]) -> None:
        """A wait for any of several has ended, and only these can have ended it."""
        with self._plugins.lock:
            self.note_signals(reached)
            self._unasked.clear()  # The application may now ask which it was.
            if len(reached) == 1:
                reached[0].timeline.counter.observe(reached[0].value)
            else:
                self._plugins.send("wait_any_complete", tuple(map(self._describe.signal, reached)))

    def expect_waits(self, points: Iterable[Point]) -> None:
        with self._plugins.lock:
            for point in points:
                timeline = point.timeline
                reported, last = self._awaited.get(timeline, (timeline.counter.observed, 0))
                self._awaited[timeline] = reported, max(last, point.value)

    def pipeline_barrier(self, dependency: Dependency) -> None:
        # Applications record one memory barrier over and over, and those commands are shared.
        last, described = self._last_barrier
        if dependency is not last:
            described = self._describe.dependency(dependency)
            if not any(each.range for each in described):
                self._last_barrier = dependency, described
        self._plugins.send("pipeline_barrier", described)

    def event(self, callback: str, event: Named, dependency: Dependency) -> None:
        self.note_waits()
        describe = self._describe
        self._plugins.send(callback, describe.object(event), describe.dependency(dependency))

    def event_reset(self, event: Named, stages: int) -> None:
        self._plugins.send("event_reset", self._describe.object(event), stages)

    def event_seen(self, event: Named) -> None:
        self._unasked.clear()
        self._plugins.send("wait_complete", self._event_signal(event))

    def event_set_by_host(self, event: Named) -> None:
        self.note_waits()
        self._plugins.send("host_signal", self._event_signal(event))

    def transfer(
        self, command: Command, memory: allocation.Memory, offsets: Spans, access: AccessType
    ) -> None:
        if stage := _TRANSFER_STAGES.get(command.name):
            self._access(memory, offsets, stage, access)
        elif access is AccessType.TRANSFER_WRITE:  # a clear or a resolve in a render pass
            self.attachment_write(memory, offsets)

    def derive(
        self, source: Region, destination: Region, made_from: Callable[[Spans], Spans]
    ) -> None:
        """`made_from` takes and gives offsets."""
        origin, target = (self._view_of(each.span.memory) for each in (source, destination))
        derivation = Derivation(
            origin,
            source.offsets.shifted(origin.base),
            target,
            lambda spans: made_from(spans.shifted(-origin.base)).shifted(target.base),
        )
        self._plugins.send("command_derive", derivation)

    def fetch(
        self,
        part: allocation.MemoryRange,
        offsets: Spans,
        access: AccessType,
        features: frozenset[str] = frozenset(),
    ) -> None:
        """Of arguments, indices or vertices. `offsets` count from `part`, and may overrun it."""
        within = offsets.shifted(part.offset) & part.offsets
        self._access(part.memory, within, _FETCH_STAGES[access], access)
        if offsets and offsets.end > part.size:
            overrun = Overrun(self._describe.bytes_of(part), access, offsets.end, features)
            self._plugins.send("fetch_overrun", overrun)

    def declare(self, layouts: Iterable[DeclaredLayout]) -> None:
        self._plugins.send("command_images", self._describe.image_uses(layouts))

    def subpass(
        self,
        callback: str,
        place: SubpassPlace,
        attachments: Sequence[AttachmentUse],
        dependency: Dependency,
    ) -> None:
        self._plugins.send(callback, self._describe.subpass(place, attachments, dependency))

    def attachment_read(self, memory: allocation.Memory, offsets: Spans) -> None:
        self._plugins.send("attachment_read", self._view_of(memory), offsets.shifted(memory.base))

    def attachment_write(self, memory: allocation.Memory, offsets: Spans) -> None:
        self._plugins.send("attachment_write", self._view_of(memory), offsets.shifted(memory.base))

    def queries(self, callback: str, queries: Queries) -> None:
        numbers = range(queries.first, queries.first + queries.count)
        self._plugins.send(callback, self._describe.object(queries.pool), numbers)

    def present(self, image: Named) -> None:
        self._plugins.send("image_present", self._describe.object(image))

    def acquire(self, image: Named, points: Sequence[Point]) -> None:
        with self._plugins.lock:
            self.note_waits()
            self.expect_waits(points)
            _mark_reported(points)
            signals = tuple(map(self._describe.signal, points))
            self._plugins.send("image_acquire", self._describe.object(image), signals)

    def bind(self, resource: Named) -> None:
        self._plugins.send("resource_bind", self._describe.object(resource))

    def change(self, changing: Named) -> None:
        self.note_waits()
        self._plugins.send("object_change", self._describe.object(changing))

    def destroy(self, ending: Named) -> None:
        with self._plugins.lock:
            self.note_waits()
            ending.is_destroyed = True
            if isinstance(ending, Timeline):
                self._awaited.pop(ending, None)
                self._unasked.pop(ending, None)
            self._plugins.send("object_destroy", self._describe.object(ending))

    def _note_signal(self, timeline: Timeline) -> None:
        self._host_signal(Point(timeline, timeline.counter.value), is_foreign=timeline.is_shared)

    def _host_signal(self, point: Point, *, is_foreign: bool) -> None:
        if point.value > _signalled.get(point.timeline.payload or point.timeline, 0):
            _mark_reported([point])
            self._unasked.pop(point.timeline, None)
            signal = replace(self._describe.signal(point), is_foreign=is_foreign)
            self._plugins.send("host_signal", signal)

    def _event_signal(self, event: Named) -> Signal:
        return Signal(self._describe.object(event), 0, PipelineStage.ALL_COMMANDS)

    def _access(
        self, memory: allocation.Memory, offsets: Spans, stage: PipelineStage, access: AccessType
    ) -> None:
        if offsets:
            spans = offsets.shifted(memory.base)
            self._plugins.send(
                "command_access", Footprint(self._view_of(memory), spans, stage, access)
            )
