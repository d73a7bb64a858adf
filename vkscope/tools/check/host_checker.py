"""The half of the checker that hears the host and the queues, and hands each event to its kinds."""

from __future__ import annotations

import threading
from dataclasses import replace

import vkscope
from vkscope import AccessType, ImageLayout, LoadOperation, Spans
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.fetches import Fetches
from vkscope.tools.check.footprints import Access, Tracer
from vkscope.tools.check.hazards import Hazards, with_ownership_transfer
from vkscope.tools.check.host import HostAccesses
from vkscope.tools.check.layouts import Layouts
from vkscope.tools.check.lifetimes import Lifetimes
from vkscope.tools.check.order import Clock, Order, Queue, join
from vkscope.tools.check.ownership import Ownership
from vkscope.tools.check.passes import Passes, first_accesses
from vkscope.tools.check.protocols import Protocols
from vkscope.tools.check.reporter import Reporter

Barriers = tuple[vkscope.Barrier, ...]

_WITHIN_SUBPASSES = "vkCmdDraw", "vkCmdClearAttachments"
_SHARED = (
    "work used memory that was exported or imported, where unwritten contents, the host's "
    "accesses, layouts from earlier submissions and hazards with the other side are not checked"
)
_FOREIGN = "another process signalled a shared semaphore, and what that orders is not checked"


class _Commands(threading.local):
    """Those in progress on this queue's thread."""

    def __init__(self) -> None:
        self.stack: list[Tracer] = []
        self.queue: Queue
        self.family = 0


class HostChecker(vkscope.Plugin):
    def __init__(
        self, reporter: Reporter, *, notes: bool, ignore_robust_loads: bool = False
    ) -> None:
        self._reporter = reporter
        self._contents = DeviceContents()
        self._commands = _Commands()
        self._order = Order()
        self._hazards = Hazards(reporter, self._order, notes=notes)
        self._passes = Passes(reporter, self._order, self._hazards)
        self._host = HostAccesses(reporter, self._hazards, self._contents, notes=notes)
        self._lifetimes = Lifetimes(reporter, self._order, self._hazards)
        self._protocols = Protocols(reporter, self._order)
        self._fetches = Fetches(
            reporter, self._contents, notes=notes, ignore_robust=ignore_robust_loads
        )
        self._layouts = Layouts(reporter)
        self._ownership = Ownership(reporter, self._lifetimes, notes=notes)

    @property
    def _tracer(self) -> Tracer:
        """Of the command that this thread is executing."""
        return self._commands.stack[-1]

    def wants_lockstep(self) -> bool:
        return True

    def _miss(self, reason: str) -> None:
        """Some work ran without all its checks, so no verdict on it is complete."""

    # Memory and objects

    def memory_map(self, memory: vkscope.Memory, base: int, offset: int, size: int) -> None:
        self._contents[memory].map(Spans.of(base + offset, size))

    def memory_unmap(self, memory: vkscope.Memory, base: int) -> None:
        self._contents[memory].unmap()

    def memory_flush(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._host.flush(memory, Spans.of(address, size))

    def memory_invalidate(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._host.invalidate(memory, Spans.of(address, size))

    def memory_free(self, memory: vkscope.Memory) -> None:
        self._contents.pop(memory, None)
        for each in (self._lifetimes, self._hazards, self._passes, self._host, self._layouts):
            each.free(memory)
        self._ownership.free(memory)

    def mapped_load(self, memory: vkscope.Memory, spans: Spans, access: vkscope.HostAccess) -> None:
        self._host.load(memory, spans, access)

    def mapped_store(
        self, memory: vkscope.Memory, spans: Spans, access: vkscope.HostAccess
    ) -> None:
        self._contents[memory].host_write(spans)
        self._ownership.forget(memory, spans)
        self._host.store(memory, spans, access)

    def resource_bind(self, resource: vkscope.Object) -> None:
        self._lifetimes.bind(resource)
        if part := resource.range:
            self._contents[part.memory].forget_discards(Spans.of(part.address, part.size))

    def object_change(self, object: vkscope.Object) -> None:
        self._lifetimes.change(object)
        self._protocols.forget(object)

    def object_destroy(self, object: vkscope.Object) -> None:
        if (vacated := self._lifetimes.destroy(object)) and object.range:
            self._layouts.forget(object.range.memory, vacated)
            self._ownership.forget(object.range.memory, vacated)
        self._order.forget(object)
        self._protocols.forget(object)

    # Submissions and signals

    def queue_submit(self, submission: vkscope.Submission) -> None:
        self._lifetimes.submit(submission)
        self._protocols.submit(submission)
        self._order.submit(submission)

    def submission_begin(self, submission: vkscope.Submission) -> None:
        self._order.begin(submission)
        self._layouts.forget_shared()
        self._commands.queue = self._order.queues[submission.queue]
        self._commands.family = submission.queue_family

    def submission_complete(self, submission: vkscope.Submission) -> None:
        self._protocols.complete(submission)
        self._order.complete(submission)

    def wait_complete(self, signal: vkscope.Signal) -> None:
        self._order.host_wait(signal)

    def wait_any_complete(self, signals: tuple[vkscope.Signal, ...]) -> None:
        self._order.host_wait_for_any(signals)

    def host_signal(self, signal: vkscope.Signal) -> None:
        if signal.is_foreign:
            self._miss(_FOREIGN)
        self._protocols.host_signal(signal)
        self._order.signal(signal, self._order.host)

    def image_acquire(self, image: vkscope.Object, signals: tuple[vkscope.Signal, ...]) -> None:
        assert image.range
        self._protocols.signal("vkAcquireNextImageKHR", signals)
        self._passes.acquire(image.range, signals)

    # Commands

    def command_begin(self, command: vkscope.Command) -> None:
        self._commands.stack.append(Tracer(command))

    def command_images(self, images: tuple[vkscope.ImageUse, ...]) -> None:
        self._tracer.images = images

    def command_access(self, footprint: vkscope.Footprint) -> None:
        tracer = self._tracer
        tracer.add(footprint)
        if footprint.access is AccessType.TRANSFER_READ:
            self._fetches.check_not_discarded(tracer.reads[-1], tracer.images)
        elif footprint.access is not AccessType.TRANSFER_WRITE:
            self._fetches.check_written(tracer.reads[-1])
        else:
            contents = self._contents[footprint.memory]
            if tracer.reads and "Copy" in tracer.command.name:
                read = tracer.reads[-1].footprint
                contents.copy_from(self._contents[read.memory], read.spans, footprint.spans)
            else:
                contents.write(footprint.spans)

    def command_derive(self, derivation: vkscope.Derivation) -> None:
        if gaps := self._contents[derivation.source].undefined(derivation.read):
            self._contents[derivation.destination].discard(derivation.made_from(gaps), None)

    def fetch_overrun(self, overrun: vkscope.Overrun) -> None:
        self._fetches.overrun(self._tracer.command, overrun)

    def command_complete(self, command: vkscope.Command) -> None:
        tracer = self._commands.stack.pop()
        if tracer.events:
            self._wait_for_events(tracer)
        if tracer.drawn:
            tracer.writes += list(self._passes.drawn(self._commands.queue, tracer))
        elif tracer.reads and tracer.reads[0].footprint.access is AccessType.TRANSFER_READ:
            self._fetches.check_apart(tracer.reads, tracer.writes)
        if (tracer.reads or tracer.writes) and command.submission:
            for access in tracer.reads + tracer.writes:
                self._check_access(access, tracer)
            self._hazards.execute(self._commands.queue, tracer.reads, tracer.writes)

    def pipeline_barrier(self, barriers: Barriers) -> None:
        queue, now = self._commands.queue, self._order.now
        scopes: dict[int, Clock] = {}
        dependencies = []
        for barrier in barriers:
            if barrier.queue_families:
                self._ownership.transfer(barrier, self._commands.family)
                barrier = with_ownership_transfer(barrier, self._commands.family)
            if barrier.source_stages not in scopes:
                scopes[barrier.source_stages] = queue.first_scope(barrier.source_stages, now)
            dependencies.append((barrier, scopes[barrier.source_stages]))
        self._depend(self._tracer.command, dependencies)

    def event_set(self, event: vkscope.Object, barriers: Barriers) -> None:
        self._order.set_event(self._commands.queue, event, barriers)

    def event_wait(self, event: vkscope.Object, barriers: Barriers) -> None:
        self._tracer.events.append((event, barriers))

    def event_reset(self, event: vkscope.Object, stages: int) -> None:
        self._protocols.reset_event(self._commands.queue, self._tracer.command, event, stages)

    def queries_reset(self, pool: vkscope.Object, queries: range) -> None:
        self._protocols.reset_queries(pool, queries)

    def queries_begin(self, pool: vkscope.Object, queries: range) -> None:
        self._protocols.begin_queries(self._tracer.command, pool, queries)

    def subpass_begin(self, subpass: vkscope.Subpass) -> None:
        command, queue = self._tracer.command, self._commands.queue
        queue.enter(subpass, self._order.now)
        self._depend(command, self._dependencies_of(subpass))
        for each in subpass.attachments:
            assert each.image.range
            if each.image.range.memory.is_shared:
                self._miss(_SHARED)
            site = Access.of_whole(command, each.image.range, "attachment").site(0)
            self._layouts.expect(each.image, each.spans, each.layout, site)
            for access in first_accesses(command, each):
                self._ownership.access(access, self._commands.family)
            if each.load is LoadOperation.DONT_CARE:
                self._discard(each, "a load operation of DONT_CARE")
        self._passes.begin(queue, command, subpass)

    def subpass_end(self, subpass: vkscope.Subpass) -> None:
        command, queue = self._tracer.command, self._commands.queue
        for each in self._passes.end(queue, command, subpass):
            assert each.store is not None
            self._discard(each, f"a store operation of {each.store.name}")
        if subpass.is_last:
            dependencies = self._dependencies_of(subpass)
            queue.leave()
            self._depend(command, dependencies)

    def attachment_read(self, memory: vkscope.Memory, spans: Spans) -> None:
        self._fetches.check_attachment(self._tracer.command, memory, spans)

    def attachment_write(self, memory: vkscope.Memory, spans: Spans) -> None:
        self._contents[memory].write(spans)
        if self._tracer.command.name.startswith(_WITHIN_SUBPASSES):
            self._tracer.drawn.append(spans)

    def image_present(self, image: vkscope.Object) -> None:
        assert image.range
        access = Access.of_whole(self._tracer.command, image.range, "present")
        spans = access.footprint.spans
        self._layouts.expect(image, spans, ImageLayout.PRESENT_SRC_KHR, access.site(spans.start))
        self._ownership.access(access, self._commands.family)
        self._passes.present(self._commands.queue, access)

    def _check_access(self, access: Access, tracer: Tracer) -> None:
        memory = access.footprint.memory
        if memory.is_shared:
            self._miss(_SHARED)
        if access.writes and access.name:
            self._contents[memory].shader_write(access.footprint.spans)
        if memory.host_visible and not memory.host_coherent:
            self._host.access(access)
        if tracer.images:
            self._layouts.access(access, tracer.images, self._lifetimes.vacated(memory))
        self._lifetimes.access(access)
        self._ownership.access(access, self._commands.family)

    def _wait_for_events(self, tracer: Tracer) -> None:
        """The first generation gives its barriers once, for all of its events."""
        scopes: dict[vkscope.Barrier, Clock] = {}
        for event, barriers in tracer.events:
            for barrier in barriers:
                scope = self._order.event_scope(self._commands.queue, event, barrier.source_stages)
                join(scopes.setdefault(barrier, {}), scope)
        queue, dependencies = self._commands.queue, list(scopes.items())
        events = [event for event, _ in tracer.events]
        waited = self._protocols.wait_for_events(queue, tracer.command, events)
        for scope in scopes.values():
            scope.update(waited)
        self._depend(tracer.command, dependencies)
        if queue.is_in_subpass:  # Unlike a pipeline barrier, it holds back all that follows.
            with queue.outside():
                unchanged = [(replace(x, layouts=None), scope) for x, scope in dependencies]
                self._depend(tracer.command, unchanged)

    def _dependencies_of(self, subpass: vkscope.Subpass) -> list[tuple[vkscope.Barrier, Clock]]:
        queue, now = self._commands.queue, self._order.now
        return [(each, queue.scope_of_dependency(each, now)) for each in subpass.barriers]

    def _depend(
        self, command: vkscope.Command, dependencies: list[tuple[vkscope.Barrier, Clock]]
    ) -> None:
        for barrier, _ in dependencies:
            if barrier.layouts and (part := barrier.range):
                if barrier.layouts[0] is ImageLayout.UNDEFINED:
                    self._leave_undefined(part.memory, Spans.of(part.address, part.size))
                self._layouts.transition(command, barrier)
        self._hazards.depend(self._commands.queue, command, dependencies)

    def _leave_undefined(self, memory: vkscope.Memory, spans: Spans) -> None:
        """What an earlier resource left in a new image's memory is no loss."""
        contents = self._contents[memory]
        lost = self._layouts.with_layout(memory, spans) - contents.unwritten(spans)
        contents.discard(lost, "a transition from UNDEFINED")
        contents.discard(spans, None)
        self._ownership.forget(memory, spans)

    def _discard(self, attachment: vkscope.Attachment, cause: str) -> None:
        assert attachment.image.range
        self._contents[attachment.image.range.memory].discard(attachment.spans, cause)
