"""What is ordered before what, available, and visible: a vector clock for each question.

A first synchronisation scope holds all earlier commands of its queue at some stages. So if it holds
an access, it holds every earlier one of the same `Source`: the same queue, stage and access type.
One time for each source therefore says which of any number of accesses precede a point, and a
barrier costs the same however many there are.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import vkscope
from vkscope import AccessType, PipelineStage
from vkscope.tools.check import scopes

_EVERYTHING = scopes.EVERY_STAGE, scopes.READS | scopes.WRITES


@dataclass(eq=False, slots=True)
class Source:
    """One sort of operation on one queue. Where `stage` has several bits, any of them will do."""

    queue: Queue
    stage: int
    access: int
    writes: bool
    is_atomic: bool = False
    is_transition: bool = False
    subpass: tuple[Hashable, int] | None = None  # its render pass's pattern, and its index


Clock = dict[Source, int]  # the time of each source's latest operation that is included


def join(clock: Clock, other: Clock) -> None:
    for source, time in other.items():
        if clock.get(source, 0) < time:
            clock[source] = time


class _Standing:
    """What precedes the next command outside a render pass, or in one subpass."""

    def __init__(self) -> None:
        self.before: dict[int, Clock] = {}  # by second scope
        # By the stages and accesses of a second access scope: the writes made visible to it; and
        # all that preceded it, of which parts may have been made available by a barrier's range.
        self.visible: dict[tuple[int, int], Clock] = {}
        self.reached: dict[tuple[int, int], Clock] = {}

    def copy(self) -> _Standing:
        twin = _Standing()
        twin.before = {key: dict(clock) for key, clock in self.before.items()}
        twin.visible = {key: dict(clock) for key, clock in self.visible.items()}
        twin.reached = {key: dict(clock) for key, clock in self.reached.items()}
        return twin


class Queue:
    """Where things stand for the next command of one queue.

    A subpass starts from where its render pass began, and what it is told holds for it alone. It
    has sources of its own, which it shares only with render passes that have the same dependencies.
    """

    def __init__(self, device: vkscope.Object | None) -> None:
        self.device = device
        self._sources: dict[Hashable, Source] = {}
        self._standing = self._outside = _Standing()
        self._subpass: tuple[Hashable, int] | None = None
        self._subpasses: list[_Standing] = []  # of the render pass in progress
        self._began = 0
        self._chained: dict[int, Clock] = {}  # what preceded those stages in past subpasses
        self.available: Clock = {}
        # By an earlier queue and stage and a later stage: when a barrier was last found missing.
        self.excused: dict[tuple[Queue, int, int], int] = {}
        # The submissions that the host has not seen complete, and the times of those that have.
        self.unawaited: deque[vkscope.Submission] = deque()
        self.completions: deque[int] = deque()
        self.completion = self.source(scopes.EVERY_STAGE & ~int(PipelineStage.TOP_OF_PIPE), 0)
        self.event_waits = self.source(PipelineStage.BOTTOM_OF_PIPE, 0)

    def source(self, stage: int, access: int, is_atomic: bool = False) -> Source:
        if not (source := self._sources.get(key := (stage, access, is_atomic, self._subpass))):
            writes = bool(int(access) & scopes.WRITES)
            source = Source(self, int(stage), int(access), writes, is_atomic, subpass=self._subpass)
            self._sources[key] = source
        return source

    @property
    def is_in_subpass(self) -> bool:
        return self._subpass is not None

    def enter(self, subpass: vkscope.Subpass, now: int) -> None:
        if subpass.index == 0:
            self.leave()
            self._began = now
        self._subpass, self._standing = (subpass.pattern, subpass.index), self._outside.copy()
        self._subpasses.append(self._standing)

    def leave(self) -> None:
        """The render pass, if there is one. A later barrier may still chain through it."""
        for standing in self._subpasses:
            for stages, clock in standing.before.items():
                join(self._chained.setdefault(stages, {}), clock)
        self._standing, self._subpass, self._subpasses = self._outside, None, []

    def transition(self, destination_stages: int) -> Source:
        """It, or an acquire, has no stage: only a chain from its barrier, or all, follows it."""
        if destination_stages not in self._sources:
            stage = int(PipelineStage.BOTTOM_OF_PIPE)
            source = Source(self, stage, 0, writes=True, is_transition=True)
            self._sources[destination_stages] = source
        return self._sources[destination_stages]

    def release(self) -> Source:
        """Of ownership. It has no stage either, and we let any later scope hold it."""
        return self.source(scopes.EVERY_STAGE, 0)

    def first_scope(self, stages: int, now: int) -> Clock:
        """In a subpass it holds only that one's commands."""
        return self._first_scope(stages, now, self._subpass[1] if self._subpass else None)

    def scope_of_dependency(self, barrier: vkscope.Barrier, now: int) -> Clock:
        """The first scope of one that the render pass in progress makes itself."""
        clock: Clock = {}
        for index in (x for x in barrier.subpasses if x is None or x < len(self._subpasses)):
            time = self._began if index is None else now
            join(clock, self._first_scope(barrier.source_stages, time, index))
        return clock

    def _first_scope(self, stages: int, now: int, index: int | None) -> Clock:
        scope, sources = scopes.first_scope(stages), list(self._sources.values())
        chains = [self._outside.before, self._chained]
        if self._subpass and index is not None:
            chains = [self._subpasses[index].before]
            sources = [each for each in sources if each.subpass == (self._subpass[0], index)]
        clock: Clock = {}
        for chain in chains:
            for later, before in chain.items():
                if later & scope:
                    join(clock, before)
        for each in sources:
            if each.stage & scope:
                clock[each] = now
        return clock

    def order(self, clock: Clock, stages: int) -> None:
        join(self._standing.before.setdefault(scopes.second_scope(stages), {}), clock)

    @contextmanager
    def outside(self) -> Iterator[None]:
        """What it is told meanwhile holds for what follows the render pass."""
        standing, self._standing = self._standing, self._outside
        yield
        self._standing = standing

    def make_available(self, clock: Clock, stages: int, accesses: int) -> None:
        for source, time in clock.items():
            is_included = source.writes and source.stage & stages and source.access & accesses
            if is_included and time > self.available.get(source, 0):
                self.available[source] = time

    def make_visible(self, clock: Clock, stages: int, accesses: int) -> None:
        join(self._standing.reached.setdefault((stages, accesses), {}), clock)
        visible = self._standing.visible.setdefault((stages, accesses), {})
        for source, time in self.available.items():
            if source in clock and visible.get(source, 0) < time:
                visible[source] = max(visible.get(source, 0), min(time, clock[source]))

    def wait(self, clock: Clock, stages: int) -> None:
        """A signal makes all that precedes it available, and its wait makes that visible to all."""
        self.order(clock, stages)
        join(self.available, clock)
        join(self._standing.visible.setdefault(_EVERYTHING, {}), clock)

    def ordered(self, earlier: Source, later: Source) -> int:
        latest = 0
        for scope, clock in self._standing.before.items():
            if scope & later.stage and earlier in clock and clock[earlier] > latest:
                latest = clock[earlier]
        return latest

    def visible(self, earlier: Source, later: Source) -> int:
        return _latest(self._standing.visible, earlier, later)

    def reached(self, earlier: Source, later: Source) -> int:
        return _latest(self._standing.reached, earlier, later)


def _latest(clocks: dict[tuple[int, int], Clock], earlier: Source, later: Source) -> int:
    latest = 0
    for (stages, accesses), clock in clocks.items():
        if stages & later.stage and accesses & later.access and clock.get(earlier, 0) > latest:
            latest = clock[earlier]
    return latest


@dataclass
class _Signals:
    """Of one semaphore, fence or queue: what precedes each of its values."""

    values: deque[int] = field(default_factory=deque)
    clocks: deque[Clock] = field(default_factory=deque)
    forgotten: int = 0  # Up to this value, all of it precedes every command to come.

    def clock(self, value: int) -> Clock:
        """The first signal that satisfies a wait is the only one that it is sure to follow."""
        index = bisect_left(self.values, value)
        return self.clocks[index] if self.forgotten < value and index < len(self.values) else {}


class Order:
    """Of all queues and the host. Clocks that are handed out or stored whole never change."""

    def __init__(self) -> None:
        self.now = 0
        self.host: Clock = {}  # what it has waited for
        self.queues: dict[vkscope.Object, Queue] = {}
        self._signals: defaultdict[vkscope.Object, _Signals] = defaultdict(_Signals)
        # Those of exportable semaphores, which may outlive the object that gave them.
        self._payloads: WeakKeyDictionary[Hashable, _Signals] = WeakKeyDictionary()
        self._events: dict[vkscope.Object, dict[int, Clock]] = {}  # by source stages
        self._unfinished: dict[vkscope.Submission, Clock] = {}  # and the host's when it was made
        self._in_use: Counter[vkscope.Object] = Counter()  # by unawaited submissions
        self._sent: Clock = {}  # what precedes the signals of exportable semaphores, so far
        self._waited: Clock = {}  # by the submission that began last

    @property
    def settled(self) -> Clock:
        """What precedes every command still to come."""
        return next(iter(self._unfinished.values()), self.host)

    def tick(self) -> int:
        self.now += 1
        return self.now

    def pending_user(self, used: vkscope.Object) -> vkscope.Submission | None:
        """A submission that uses it, and that the host has not seen complete."""
        if used not in self._in_use:
            return None
        return next(x for queue in self.queues.values() for x in queue.unawaited if used in x.uses)

    def submit(self, submission: vkscope.Submission) -> None:
        if submission.queue not in self.queues:
            devices = (each for each in submission.uses if each.kind == "device")
            self.queues[submission.queue] = Queue(next(devices, None))
        self._unfinished[submission] = self.host
        if _can_be_awaited(submission):
            self.queues[submission.queue].unawaited.append(submission)
            self._in_use.update(submission.uses)

    def begin(self, submission: vkscope.Submission) -> None:
        queue, self._waited = self.queues[submission.queue], dict(self._unfinished[submission])
        queue.wait(self._waited, PipelineStage.ALL_COMMANDS)
        for wait in submission.waits:
            clock = self._before(wait)
            queue.wait(clock, wait.stages)
            join(self._waited, clock)

    def waited(self) -> Clock:
        """All that the submission that began last has waited for, at whatever stage."""
        return dict(self._waited)

    def complete(self, submission: vkscope.Submission) -> None:
        queue, now = self.queues[submission.queue], self.tick()
        if _can_be_awaited(submission):
            queue.completions.append(now)
        del self._unfinished[submission]
        queue.leave()  # one that was suspended, and never resumed
        for signal in submission.signals:
            self.signal(signal, queue.first_scope(signal.stages, now))

    def signal(self, signal: vkscope.Signal, clock: Clock) -> None:
        if signal.object.kind == "event":
            self._events[signal.object] = {PipelineStage.HOST: clock}
            return
        if signal.payload:
            self._sent = dict(self._sent)
            join(self._sent, clock)
        if signal.is_foreign:  # Its giver may have waited for whatever has left this process.
            clock = self._sent
        signals, settled = self._signals_of(signal), self.settled
        while signals.values and all(settled.get(x, 0) >= t for x, t in signals.clocks[0].items()):
            signals.forgotten = signals.values.popleft()
            signals.clocks.popleft()
        signals.values.append(signal.value)
        signals.clocks.append(clock)

    def last_value(self, signal: vkscope.Signal) -> int:
        values = self._signals_of(signal).values
        return values[-1] if values else 0

    def set_event(
        self, queue: Queue, event: vkscope.Object, barriers: tuple[vkscope.Barrier, ...]
    ) -> None:
        masks = {each.source_stages for each in barriers}
        self._events[event] = {each: queue.first_scope(each, self.now) for each in masks}
        self.tick()

    def event_scope(self, queue: Queue, event: vkscope.Object, stages: int) -> Clock:
        """The first scope of a wait. Only with synchronization2 are its masks those of the set."""
        clocks = self._events.get(event, {})
        if by_host := clocks.get(PipelineStage.HOST):
            queue.wait(by_host, 0)
        return dict(clocks[stages]) if stages in clocks else self._all_before(event)

    def host_wait(self, signal: vkscope.Signal) -> None:
        is_event = signal.object.kind == "event"
        self._tell_host(self._all_before(signal.object) if is_event else self._before(signal))

    def host_wait_for_any(self, signals: Sequence[vkscope.Signal]) -> None:
        """The host can be sure only of what precedes them all."""
        clocks = [self._before(each) for each in signals]
        self._tell_host({source: min(x.get(source, 0) for x in clocks) for source in clocks[0]})

    def _tell_host(self, clock: Clock) -> None:
        self.host = dict(self.host)
        join(self.host, clock)
        for queue in self.queues.values():
            while queue.completions and queue.completions[0] <= self.host.get(queue.completion, 0):
                queue.completions.popleft()
                self._release(queue.unawaited.popleft())

    def forget(self, ending: vkscope.Object) -> None:
        if ending.kind in ("event", "fence", "semaphore"):
            if not any(ending in each.uses for each in self._unfinished):
                self._signals.pop(ending, None)
                self._events.pop(ending, None)
        elif ending.kind == "device":
            gone = {name for name, queue in self.queues.items() if queue.device == ending}
            self.host = {x: time for x, time in self.host.items() if x.queue.device != ending}
            self._unfinished = {x: y for x, y in self._unfinished.items() if x.queue not in gone}
            for name in gone:
                for submission in self.queues.pop(name).unawaited:
                    self._release(submission)
                self._signals.pop(name, None)

    def _release(self, submission: vkscope.Submission) -> None:
        for each in submission.uses:
            if (count := self._in_use.pop(each)) > 1:
                self._in_use[each] = count - 1

    def _before(self, wait: vkscope.Signal) -> Clock:
        return self._signals_of(wait).clock(wait.value)

    def _signals_of(self, signal: vkscope.Signal) -> _Signals:
        if signal.payload:
            return self._payloads.setdefault(signal.payload, _Signals())
        return self._signals[signal.object]

    def _all_before(self, event: vkscope.Object) -> Clock:
        clock: Clock = {}
        for each in self._events.get(event, {}).values():
            join(clock, each)
        return clock


def _can_be_awaited(submission: vkscope.Submission) -> bool:
    """Nothing portable waits for a present, which has no commands or signals of its own."""
    return len(submission.signals) > 1 or any(x.kind == "command buffer" for x in submission.uses)


def host_reader(queue: Queue) -> Source:
    return Source(queue, int(PipelineStage.HOST), int(AccessType.HOST_READ), writes=False)
