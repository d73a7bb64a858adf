"""A queue runs its submissions in order, on a thread that starts with the first that needs it."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Protocol

from vkscope.runtime.base import messages
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.workers import start_worker
from vkscope.runtime.commands.base import Command, Context, Occlusion
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.observation.views import synchronization
from vkscope.runtime.resources.sync import Point, Timeline, wait_on_host


@dataclass(slots=True)
class Submission:
    commands: Sequence[Command] = ()
    waits: Sequence[Point] = ()
    signals: Sequence[Point] = ()
    buffers: Sequence[CommandBuffer] = ()  # where the commands were recorded

    def uses(self) -> Iterator[Named]:
        for buffer in self.buffers:
            yield buffer
            yield from buffer.revisions
        yield from (point.timeline for point in (*self.waits, *self.signals))
        for command in self.commands:
            yield from command.uses()

    def changed(self) -> Iterator[Named]:
        """What has been updated or reset since it was recorded."""
        for buffer in self.buffers:
            yield from (each for each, then in buffer.revisions.items() if each.revision != then)


class Owner(Protocol):
    """What a queue needs of its device."""

    def lose(self, cause: BaseException) -> None: ...
    def keep_lockstep(self) -> None: ...


_Pending = tuple[Submission, synchronization.Submission | None]  # and as plugins see it


class Queue(Timeline):
    """Its own counter is the number of submissions completed."""

    kind = "queue"

    def __init__(self, device: Owner, context: Context, family: int = 0) -> None:
        super().__init__(context.monitor)
        self._device, self._family = device, family
        self._context = replace(context, occlusion=Occlusion())
        self._submitted = 0
        self._last_with_work = 0
        self._pending: SimpleQueue[_Pending | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self.counter.value < self._submitted

    @property
    def has_work(self) -> bool:
        """Whether commands that the application recorded and submitted have yet to complete."""
        return self.counter.value < self._last_with_work

    def submit(self, submission: Submission) -> None:
        """Returns at once, except in lockstep. One thread at a time may submit to a queue."""
        self.monitor.check()
        if self._execute_if_brief(submission):
            return
        if self._thread is None:
            self._thread = start_worker(f"vkscope {self}", self._serve)
        events = self._context.events
        events.submit()
        end = Point(self, self._submitted + 1)
        observed = None
        if events.ordering:
            assert isinstance(self._device, Named)
            observed = events.ordering.submit(
                self._family,
                submission.waits,
                (*submission.signals, end),
                {self._device, *submission.uses()},
                submission.changed(),
                [(x, synchronization.CommandBufferUsage(x.usage)) for x in submission.buffers],
            )
        self._submitted += 1
        if submission.buffers and submission.commands:
            self._last_with_work = self._submitted
        self._pending.put((submission, observed))
        if observed:
            self._device.keep_lockstep()

    def _execute_if_brief(self, submission: Submission) -> bool:
        """Waking the queue's thread, and being woken by it, costs more than a tiny dispatch."""
        context = self._context
        if self.counter.value != self._submitted:
            return False
        if submission.waits and not all(map(Point.reached, submission.waits)):
            return False
        if not context.turn.acquire(False):
            return False
        try:
            if not context.run_if_brief(submission.commands):
                return False
        finally:
            context.turn.release()
        self._submitted += 1
        self._signal(submission, self._submitted)
        return True

    def wait_idle(self) -> None:
        points = [Point(self, self._submitted)]
        self._context.events.host_wait(points)
        wait_on_host(self.monitor, points)

    def join(self, timeout: float | None) -> None:
        """End the thread. The device has stopped, so the command in flight is abandoned."""
        if self._thread is not None:
            self._pending.put(None)
            self._thread.join(timeout)

    def _serve(self) -> None:
        messages.serving.device = self._device
        try:
            while self._execute(self._pending.get()):
                pass
        except BaseException as error:
            self._device.lose(error)

    def _execute(self, pending: _Pending | None) -> bool:
        if pending is None:
            return False
        submission, observed = pending
        context = self._context
        self.monitor.stall(lambda: all(map(Point.reached, submission.waits)))
        context.occlusion.samples = 0
        with context.turn:
            self.monitor.check_running()
            context.events.submission_begin(observed)
            self.monitor.note_executing(1)
            try:
                context.run(submission.commands)
            finally:
                self.monitor.note_executing(-1)
            context.events.submission_complete()
        self._signal(submission, self.counter.value + 1)
        return True

    def _signal(self, submission: Submission, number: int) -> None:
        for point in submission.signals:
            point.timeline.counter.advance(point.value)
        self.counter.advance(number)  # last: an idle queue has made all of its signals
        self.monitor.notify()
