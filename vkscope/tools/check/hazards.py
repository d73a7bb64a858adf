"""`missing-barrier`: accesses of two commands to the same bytes, which no dependency orders.

Each piece of work in play knows which stages of which queues are ordered after it, and which
signals it precedes. A write also knows where it has been made available, and visible to what. Work
leaves play once a later write replaces it, or the host has waited for it before a submission.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import vkscope
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.footprints import Footprint, Stage
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.shadow import Runs

_TOP, _BOTTOM, _ALL_COMMANDS, _EVERY_BIT = 0x1, 0x2000, 0x10000, -1
_INDIRECT, _COMPUTE = 0x2, 0x800
# ALL_TRANSFER, ALL_GRAPHICS, VERTEX_INPUT and PRE_RASTERIZATION_SHADERS, with their parts.
_GROUPS = {0x1000: 0xF << 32, 0x8000: 0x7FE | 7 << 36, 0x4: 3 << 36, 1 << 38: 0x78}
_MOST_IN_PLAY = 512  # Every barrier visits them all.
_EVERYWHERE = (0, 1 << 62)

Span = tuple[int, int]  # address and size


def _expanded(stages: int) -> int:
    """A mask with the bit of each stage that it includes, so that two can be intersected."""
    if stages & _ALL_COMMANDS:
        return _EVERY_BIT
    return reduce(or_, (parts for whole, parts in _GROUPS.items() if stages & whole), stages)


@dataclass(eq=False)
class Work:
    """A footprint or, without one, a whole submission."""

    submission: vkscope.Submission
    footprint: Footprint | None = None
    stages: int = _EVERY_BIT
    after: dict[vkscope.Object, int] = field(default_factory=dict)  # stages, by queue
    signals: dict[vkscope.Object, int] = field(default_factory=dict)  # the least value of each
    available: set[Span] = field(default_factory=set)
    visible: set[tuple[vkscope.Object, int, int, Span]] = field(default_factory=set)
    # Once the host has waited for it: the id of the last submission made by then.
    awaited_after: int | None = None

    def precedes(self, queue: vkscope.Object, stages: int) -> bool:
        """Whether it is in the first scope of a command with these source stages."""
        own = self.stages & ~_TOP if queue == self.submission.queue else 0
        chained = self.after.get(queue, 0)
        # The bottom of the pipe follows every stage, and compute follows reading its arguments.
        if stages & _BOTTOM:
            return bool(own or chained)
        return bool((own | chained) & (stages | _INDIRECT * bool(stages & _COMPUTE)))

    def order_before(self, queue: vkscope.Object, stages: int) -> None:
        later = _EVERY_BIT if stages & _TOP else stages | _COMPUTE * bool(stages & _INDIRECT)
        self.after[queue] = self.after.get(queue, 0) | later


class Hazards:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.accesses: deque[Work] = deque(maxlen=_MOST_IN_PLAY)
        self._submissions: list[Work] = []  # that have begun, and not been waited for
        self.unawaited: dict[vkscope.Submission, None] = {}  # begun or not
        self.last_submitted = 0
        self._signalled: deque[tuple[vkscope.Object, int]] = deque(maxlen=_MOST_IN_PLAY)

    def submit(self, submission: vkscope.Submission) -> None:
        self.unawaited[submission] = None
        self.last_submitted = submission.id

    def begin(self, submission: vkscope.Submission) -> None:
        # What no queue signalled came from the host, which could have waited for anything first.
        by_host = any((x.object, x.value) not in self._signalled for x in submission.waits)
        self._retire(self.last_submitted + 1 if by_host else submission.id)
        for wait in submission.waits:
            stages = _expanded(wait.stages)
            for work in self._preceding(wait):
                work.order_before(submission.queue, stages)
                work.visible.add((submission.queue, stages, _EVERY_BIT, _EVERYWHERE))
        self._submissions.append(Work(submission))

    def complete(self, submission: vkscope.Submission) -> None:
        for signal in submission.signals:
            self._signalled.append((signal.object, signal.value))
            stages = _expanded(signal.stages)
            for work in self._in_play():
                if signal.object not in work.signals and work.precedes(submission.queue, stages):
                    work.signals[signal.object] = signal.value
                    work.available.add(_EVERYWHERE)

    def wait_complete(self, signal: vkscope.Signal) -> None:
        for work in self._preceding(signal):
            if work.awaited_after is None:
                work.awaited_after = self.last_submitted
            if work.footprint is None:
                self.unawaited.pop(work.submission, None)
        self._submissions = [each for each in self._submissions if each.awaited_after is None]

    def pipeline_barrier(self, queue: vkscope.Object, barriers: Sequence[vkscope.Barrier]) -> None:
        scopes = [(each, _expanded(each.source_stages)) for each in barriers]
        for work in self._in_play():
            # Chosen first, because the barriers of one command do not chain.
            if applying := [each for each, stages in scopes if work.precedes(queue, stages)]:
                _apply(work, queue, applying)

    def event_set(
        self, queue: vkscope.Object, event: vkscope.Object, barriers: Sequence[vkscope.Barrier]
    ) -> None:
        for work in self._in_play():
            # The submission that sets the event is still running.
            is_over = work.footprint or work.submission.queue in work.signals
            if is_over and any(work.precedes(queue, _expanded(x.source_stages)) for x in barriers):
                work.signals[event] = 0

    def event_wait(
        self, queue: vkscope.Object, event: vkscope.Object, barriers: Sequence[vkscope.Barrier]
    ) -> None:
        self._retire(self.last_submitted + 1)
        for work in self._preceding(vkscope.Signal(event, 0, _ALL_COMMANDS)):
            _apply(work, queue, barriers)

    def execute(self, submission: vkscope.Submission, footprints: Sequence[Footprint]) -> None:
        queue, new = submission.queue, []
        for later in footprints:
            for work in self.accesses:
                earlier = work.footprint
                if not (earlier and earlier.memory is later.memory):
                    continue
                if later.stage and (earlier.use.writes or later.use.writes):
                    self._check(work, earlier, queue, later, later.stage)
                if later.use.writes or not later.stage:
                    is_spent = earlier.is_sampled and earlier.runs & later.runs
                    earlier.runs -= earlier.runs if is_spent else later.runs
            if later.stage:
                new.append(Work(submission, later, later.stage.value))
        self._keep(
            each for each in (*self.accesses, *new) if each.footprint and each.footprint.runs
        )

    def _check(
        self, work: Work, earlier: Footprint, queue: vkscope.Object, later: Footprint, stage: Stage
    ) -> None:
        exposed = earlier.runs & later.runs
        is_ordered = exposed and work.after.get(queue, 0) & stage.value
        if is_ordered and not earlier.use.writes:
            return
        if is_ordered:
            spans = work.available
            if not later.use.writes:
                spans = {
                    span
                    for on, stages, accesses, span in work.visible
                    if on == queue and stages & stage.value and accesses & later.use.value
                }
            for span in spans:
                exposed -= Runs.of(*span)
        if exposed and not any(x.is_sampled and x.runs - exposed for x in (earlier, later)):
            self._reporter.on_host(_describe(work, earlier, later, exposed, bool(is_ordered)))

    def _in_play(self) -> Iterator[Work]:
        yield from self.accesses
        yield from self._submissions[-_MOST_IN_PLAY:]

    def _preceding(self, signal: vkscope.Signal) -> list[Work]:
        value, found = signal.value, []
        for work in self._in_play():
            if work.signals.get(signal.object, value + 1) <= value:
                found.append(work)
        # A submission that has been left behind is no later than the next on its queue.
        queues = {each.submission.queue for each in found if each.footprint is None}
        return found + [
            x for x in self._submissions[:-_MOST_IN_PLAY] if x.submission.queue in queues
        ]

    def _retire(self, before: int) -> None:
        self._keep(x for x in self.accesses if x.awaited_after is None or x.awaited_after >= before)

    def _keep(self, works: Iterable[Work]) -> None:
        self.accesses = deque(works, _MOST_IN_PLAY)


def _apply(work: Work, queue: vkscope.Object, barriers: Sequence[vkscope.Barrier]) -> None:
    footprint = work.footprint
    for barrier in barriers:
        stages, part = _expanded(barrier.destination_stages), barrier.range
        work.order_before(queue, stages)
        if footprint and footprint.use.writes and (not part or part.memory is footprint.memory):
            span = (part.address, part.size) if part else _EVERYWHERE
            if barrier.source_accesses & footprint.use.value:
                work.available.add(span)
            for address, size in work.available if barrier.destination_accesses else ():
                start, end = max(address, span[0]), min(address + size, sum(span))
                if start < end:
                    work.visible.add(
                        (queue, stages, barrier.destination_accesses, (start, end - start))
                    )


def _describe(
    work: Work, earlier: Footprint, later: Footprint, exposed: Runs, is_ordered: bool
) -> Finding:
    source, destination = str(earlier.stage), str(later.stage)
    if earlier.use.writes:
        source, destination = f"{source} ({earlier.use.name})", f"{destination} ({later.use.name})"
    advice = f"a barrier from {source} to {destination} that covers these bytes would order them"
    if later.command.submission and later.command.submission.queue != work.submission.queue:
        advice = (
            f"a semaphore signalled after {source}, and awaited at {destination}, would order them"
        )
    fault = f"nothing orders this {later.verb} after the {earlier.verb}"
    if is_ordered:
        fault = (
            f"this {later.verb} follows the write, but no barrier's access masks and range cover it"
        )
    return Finding(
        Kind.MISSING_BARRIER,
        f"missing barrier on {later.place(exposed)}: {fault}",
        (later.site(exposed.first), earlier.site(exposed.first)),
        advice,
    )
