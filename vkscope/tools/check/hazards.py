"""`missing-barrier`: accesses of two commands to the same bytes, which no dependency orders.

Each memory has a history for each source of accesses, and `order` says up to which time a source
is safe. Nearly always that is its latest access, and no bytes need be looked at. What a barrier
does for only a range of bytes is kept here, beside the history.

One missing barrier is one finding. A command is reported once, and what follows it is judged as if
the advice had been taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import vkscope
from vkscope import PipelineStage, Spans
from vkscope.tools.check import scopes
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.hazard_wording import describe
from vkscope.tools.check.history import History
from vkscope.tools.check.order import Clock, Order, Queue, Source, host_reader
from vkscope.tools.check.reporter import Reporter


class _Accesses(History[Access]):
    def __init__(self) -> None:
        super().__init__()
        # The writes that barriers with a range have made available, and visible to what.
        self.available = Spans()
        self.visible: dict[tuple[Queue, int, int], Spans] = {}

    def until(self, time: int, spans: Spans) -> Spans:
        return spans - self.after(time, spans)


class _Hazard(NamedTuple):
    earlier: Source
    history: _Accesses
    spans: Spans
    is_ordered: bool  # It lacks only the memory dependency.


class Hazards:
    def __init__(self, reporter: Reporter, order: Order, *, notes: bool) -> None:
        self._reporter, self._order, self._notes = reporter, order, notes
        self._memories: defaultdict[vkscope.Memory, dict[Source, _Accesses]] = defaultdict(dict)
        self._blamed: vkscope.Command | None = None

    def free(self, memory: vkscope.Memory) -> None:
        self._memories.pop(memory, None)

    def execute(self, queue: Queue, reads: Sequence[Access], writes: Sequence[Access]) -> None:
        """Those of one command, which do not conflict with one another."""
        for access in reads:
            self.check(access, self.source(queue, access))
        written = []
        for access in writes:
            self.check(access, source := self.source(queue, access))
            written.append((access, source))
        for access in reads:
            for write in writes:
                if write.footprint.spans == access.footprint.spans:
                    break  # The write is about to replace it.
            else:
                self.record(access, self.source(queue, access))
        for access, source in written:
            self.record(access, source)

    @staticmethod
    def source(queue: Queue, access: Access) -> Source:
        footprint = access.footprint
        return queue.source(footprint.stage, footprint.access, footprint.is_atomic)

    def check(self, access: Access, later: Source, scope: Clock | None = None) -> None:
        """`scope` is what precedes an operation that has no stage, and sees all available."""
        queue, spans = later.queue, access.footprint.spans
        found: list[_Hazard] = []
        for earlier, history in self._memories[access.footprint.memory].items():
            if not _can_conflict(earlier, later) or (access.is_drawn and _in_order(earlier, later)):
                continue
            ordered = queue.ordered(earlier, later) if scope is None else scope.get(earlier, 0)
            if history.latest > ordered and (unordered := history.after(ordered, spans)):
                found.append(_Hazard(earlier, history, unordered, is_ordered=False))
            elif earlier.writes and (exposed := _uncovered(history, earlier, later, spans)):
                found.append(_Hazard(earlier, history, exposed, is_ordered=True))
            elif self._notes and earlier.writes and later.writes and later.access:
                self._note_invisible(history, earlier, later, access)
        if found:  # What follows the latest access often follows the others, by a chain.
            for each in sorted(found, key=lambda x: -x.history.latest):
                self._report(each, access, later)

    def record(self, access: Access, source: Source) -> None:
        memory, spans = access.footprint.memory, access.footprint.spans
        histories = self._memories[memory]
        if source.writes:
            self.erase(memory, spans, source)
        if not (history := histories.get(source)):
            history = histories[source] = _Accesses()
        history.record(spans, self._order.tick(), access.remembered())
        if history.available:
            history.available -= spans
        for key in history.visible:
            history.visible[key] -= spans
        if history.needs_pruning:
            # `hidden_from_host` asks after the host has waited.
            is_kept = self._notes and source.writes and memory.host_visible
            history.prune(0 if is_kept else self._order.settled.get(source, 0))

    def erase(self, memory: vkscope.Memory, spans: Spans, writer: Source) -> None:
        """Whatever must follow a write then follows all that the write has followed."""
        for source, history in self._memories[memory].items():
            if source is not writer and not (source.is_atomic and writer.is_atomic):
                history.erase(spans)

    def depend(
        self,
        queue: Queue,
        command: vkscope.Command,
        barriers: Sequence[tuple[vkscope.Barrier, Clock]],
    ) -> None:
        """The dependencies of one command, each with its first scope."""
        for barrier, scope in barriers:
            if barrier.source_accesses:
                self._make_available(queue, barrier, scope)
        for barrier, scope in barriers:
            if barrier.layouts or barrier.queue_families:
                scope = self._operate(queue, command, barrier, scope)
            queue.order(scope, barrier.destination_stages)
            if barrier.destination_accesses:
                self._make_visible(queue, barrier, scope)

    def pending(self, memory: vkscope.Memory, spans: Spans) -> Iterator[tuple[Access, Spans]]:
        """Accesses to these bytes that the host has not waited for: one for each source."""
        for source, history in self._memories[memory].items():
            if shared := history.after(self._order.host.get(source, 0), spans):
                access, _ = history.first_of(shared)
                yield access, shared

    def hidden_from_host(
        self, memory: vkscope.Memory, spans: Spans
    ) -> Iterator[tuple[Access, Spans]]:
        """Writes of these bytes that no barrier has passed on to the host."""
        for source, history in self._memories[memory].items():
            hidden = spans if source.writes and not source.is_transition else Spans()
            for queue in self._order.queues.values():
                hidden = _invisible(history, source, host_reader(queue), hidden)
            if hidden:
                yield history.first_of(hidden)[0], hidden

    def _writes(
        self, part: vkscope.Range, scope: Clock
    ) -> Iterator[tuple[Source, _Accesses, Spans]]:
        """In a barrier's range and its first scope."""
        spans = Spans.of(part.address, part.size)
        for source, history in self._memories[part.memory].items():
            if source.writes and source in scope:
                yield source, history, history.until(scope[source], spans)

    def _make_available(self, queue: Queue, barrier: vkscope.Barrier, scope: Clock) -> None:
        stages = scopes.named_stages(barrier.source_stages)
        accesses = scopes.named_accesses(barrier.source_accesses)
        if barrier.range is None:
            queue.make_available(scope, stages, accesses)
            return
        for source, history, spans in self._writes(barrier.range, scope):
            if source.stage & stages and source.access & accesses:
                history.available |= spans

    def _make_visible(self, queue: Queue, barrier: vkscope.Barrier, scope: Clock) -> None:
        stages = scopes.named_stages(barrier.destination_stages)
        accesses = scopes.named_accesses(barrier.destination_accesses)
        if barrier.range is None:
            queue.make_visible(scope, stages, accesses)
            return
        key = queue, stages, accesses
        for source, history, spans in self._writes(barrier.range, scope):
            unavailable = history.after(queue.available.get(source, 0), spans - history.available)
            history.visible[key] = history.visible.get(key, Spans()) | (spans - unavailable)

    def _operate(
        self, queue: Queue, command: vkscope.Command, barrier: vkscope.Barrier, scope: Clock
    ) -> Clock:
        """A barrier's own access lies between availability and visibility.

        A transition or an acquire is a write that is available at once. Of a release, the
        specification asks only that the writes before it be available, so that is a read.
        """
        assert barrier.range and command.submission
        verb = "transition"
        if barrier.queue_families and not barrier.layouts:
            is_giver = barrier.queue_families[0] == command.submission.queue_family
            verb = "release" if is_giver else "acquire"
        access = Access.of_whole(command, barrier.range, verb)
        source = queue.transition(barrier.destination_stages) if access.writes else queue.release()
        self.check(access, source, scope)
        self.record(access, source)
        if access.writes:
            queue.available[source] = self._order.now
        return scope | {source: self._order.now}

    def _note_invisible(
        self, history: _Accesses, earlier: Source, later: Source, access: Access
    ) -> None:
        """The memory model lets a write follow one that is only available. Validation does not."""
        if spans := _invisible(history, earlier, later, access.footprint.spans):
            first, shared = history.first_of(spans)
            finding = describe(first, access, shared, is_ordered=True)
            self._reporter.on_host(replace(finding, is_note=True))

    def _report(self, hazard: _Hazard, access: Access, later: Source) -> None:
        earlier, history, exposed, is_ordered = hazard
        excused, key = later.queue.excused, (earlier.queue, earlier.stage, later.stage)
        if not (exposed := history.after(excused.get(key, 0), exposed)):
            return
        # A barrier's own access, or a present, has a dependency of its own to mend.
        if later.access:
            excused[key] = self._order.now
        if access.command != self._blamed:
            self._blamed = access.command
            first, shared = history.first_of(exposed)
            self._reporter.on_host(describe(first, access, shared, is_ordered=is_ordered))


def with_ownership_transfer(barrier: vkscope.Barrier, family: int) -> vkscope.Barrier:
    """A release makes nothing visible. An acquire has no stage, and follows any semaphore."""
    assert barrier.queue_families
    if barrier.queue_families[0] == family:
        return replace(barrier, destination_accesses=0)
    return replace(barrier, source_stages=PipelineStage.ALL_COMMANDS, source_accesses=0)


def _can_conflict(earlier: Source, later: Source) -> bool:
    if earlier.is_transition and later.is_transition:  # They execute in submission order.
        return earlier.queue is not later.queue
    return (earlier.writes or later.writes) and not (earlier.is_atomic and later.is_atomic)


def _in_order(earlier: Source, later: Source) -> bool:
    """By the order of rasterisation, given that `later` is an attachment's."""
    is_same_subpass = earlier.queue is later.queue and earlier.subpass == later.subpass
    return is_same_subpass and bool(earlier.access & scopes.OF_ATTACHMENTS)


def _uncovered(history: _Accesses, earlier: Source, later: Source, spans: Spans) -> Spans | None:
    """The writes that precede `later` without the memory dependency that it needs."""
    queue = later.queue
    needs_visibility = later.access and (later.is_atomic or not later.writes)
    safe = queue.visible(earlier, later) if needs_visibility else queue.available.get(earlier, 0)
    if history.latest <= safe:
        return None
    if needs_visibility:
        return _invisible(history, earlier, later, spans)
    return history.after(safe, spans) - history.available


def _invisible(history: _Accesses, earlier: Source, later: Source, spans: Spans) -> Spans:
    queue = later.queue
    for (on, stages, accesses), part in history.visible.items():
        if on is queue and stages & later.stage and accesses & later.access:
            spans -= part
    if (exposed := history.after(queue.visible(earlier, later), spans)) and history.available:
        exposed -= history.until(queue.reached(earlier, later), exposed & history.available)
    return exposed
