"""`invalid-usage`: semaphores, events, queries and command buffers that are used out of turn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import vkscope
from vkscope import CommandBufferUsage, Spans
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.host import WAIT_FIRST
from vkscope.tools.check.order import Clock, Order, Queue
from vkscope.tools.check.reporter import Reporter

_SUBMIT = "vkQueueSubmit"


class Protocols:
    def __init__(self, reporter: Reporter, order: Order) -> None:
        self._reporter, self._order = reporter, order
        # Of binary semaphores: the signals submitted, less the waits.
        self._unconsumed: Counter[vkscope.Object] = Counter()
        self._spent: set[vkscope.Object] = set()  # command buffers for one submission
        self._event_waits: dict[vkscope.Object, Clock] = {}
        self._last_submission = 0
        self._set_late: dict[vkscope.Object, int] = {}  # events: the last submission before the set
        self._reset_queries: dict[vkscope.Object, Spans] = {}  # by pool

    def forget(self, gone: vkscope.Object) -> None:
        """It has been destroyed or reset."""
        self._spent.discard(gone)
        for table in (self._unconsumed, self._event_waits, self._set_late, self._reset_queries):
            table.pop(gone, None)

    def submit(self, submission: vkscope.Submission) -> None:
        """Before it counts as pending."""
        self._last_submission = submission.id
        for each in filter(_is_paired, submission.waits):
            self._unconsumed[each.object] -= 1
            if self._unconsumed[each.object] < 0:
                self._report(
                    f"{submission} waits for {each.object}, and no signal of it has been submitted",
                    _SUBMIT,
                    "submit the signal first, once for each wait, or use a timeline semaphore",
                )
        self.signal(_SUBMIT, submission.signals)
        seen = set()
        for buffer, usage in submission.command_buffers:
            self._submit_buffer(buffer, usage, is_repeated=buffer in seen)
            seen.add(buffer)

    def signal(self, call: str, signals: Iterable[vkscope.Signal]) -> None:
        for each in filter(_is_paired, signals):
            self._unconsumed[each.object] += 1
            if self._unconsumed[each.object] > 1:
                self._report(
                    f"{each.object} is signalled again, and nothing has waited for it since",
                    call,
                    "wait once for each signal of a binary semaphore, or use a timeline semaphore",
                )

    def complete(self, submission: vkscope.Submission) -> None:
        for each in submission.signals:
            is_timeline = each.object.kind == "semaphore" and not each.is_binary
            if is_timeline and each.value <= (last := self._order.last_value(each)):
                self._report(
                    f"{submission} signals {each.object} with {each.value}, and it is at {last}",
                    _SUBMIT,
                    "give each signal a higher value, or a wait for this one is met early",
                )

    def host_signal(self, signal: vkscope.Signal) -> None:
        if signal.object.kind == "event":
            self._set_late[signal.object] = self._last_submission

    def wait_for_events(
        self, queue: Queue, command: vkscope.Command, events: Iterable[vkscope.Object]
    ) -> Clock:
        """Returns the wait itself, which precedes its second scopes."""
        wait = {queue.event_waits: self._order.tick()}
        for each in events:
            self._event_waits[each] = wait
            if command.submission and command.submission.id <= self._set_late.get(each, 0):
                self._report(
                    f"the host sets {each} after {command.submission}, which waits for it",
                    "vkSetEvent",
                    "set it before the submit, or hold the work back with a timeline semaphore",
                )
        return wait

    def reset_event(
        self, queue: Queue, command: vkscope.Command, event: vkscope.Object, stages: int
    ) -> None:
        scope = queue.first_scope(stages, self._order.now)
        if any(scope.get(x, 0) < time for x, time in self._event_waits.pop(event, {}).items()):
            self._report(
                f"{event} is reset, and nothing orders that after the wait for it",
                command.name,
                "reset it at a destination stage of the wait, or the wait may never end",
            )

    def reset_queries(self, pool: vkscope.Object, queries: range) -> None:
        reset = self._reset_queries.get(pool, Spans())
        self._reset_queries[pool] = reset | Spans.of(queries.start, len(queries))

    def begin_queries(self, command: vkscope.Command, pool: vkscope.Object, queries: range) -> None:
        reset, used = self._reset_queries.get(pool, Spans()), Spans.of(queries.start, len(queries))
        self._reset_queries[pool] = reset - used
        if stale := used - reset:
            self._report(
                f"query {stale.start} of {pool} is used without having been reset",
                command.name,
                "call vkCmdResetQueryPool before each use, the first one too",
            )

    def _submit_buffer(
        self, buffer: vkscope.Object, usage: CommandBufferUsage, *, is_repeated: bool
    ) -> None:
        is_pending = is_repeated or self._order.pending_user(buffer)
        if buffer in self._spent:
            self._report(
                f"{buffer} was recorded for one submission, and is submitted again",
                _SUBMIT,
                "record it again, or leave out VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT",
            )
        elif is_pending and CommandBufferUsage.SIMULTANEOUS_USE not in usage:
            self._report(
                f"{buffer} is submitted again while it may still be pending",
                _SUBMIT,
                f"{WAIT_FIRST}, or record it with VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT",
            )
        if CommandBufferUsage.ONE_TIME_SUBMIT in usage:
            self._spent.add(buffer)

    def _report(self, message: str, call: str, advice: str) -> None:
        self._reporter.on_host(Finding(Kind.INVALID_USAGE, message, (Site("call", call),), advice))


def _is_paired(signal: vkscope.Signal) -> bool:
    """Of a shared semaphore we see only one side."""
    return signal.is_binary and not signal.is_shared
