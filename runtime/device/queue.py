"""A queue runs its submissions in order, on a thread that starts with the first of them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TYPE_CHECKING

from vkscope.runtime.base.workers import start_worker
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.resources.sync import Point, Timeline, wait_on_host

if TYPE_CHECKING:
    from vkscope.runtime.base.named import Named
    from vkscope.runtime.device.device import Device
    from vkscope.runtime.observation.views import synchronization

    _Pending = tuple["Submission", synchronization.Submission | None]  # and as plugins see it


@dataclass(frozen=True)
class Submission:
    commands: Sequence[Command] = ()
    waits: Sequence[Point] = ()
    signals: Sequence[Point] = ()
    buffers: Sequence[Named] = ()  # where the commands were recorded


class Queue(Timeline):
    """Its own counter is the number of submissions completed."""

    kind = "queue"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._submitted = 0
        self._pending: SimpleQueue[_Pending | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def submit(self, submission: Submission) -> None:
        """Returns at once. As in Vulkan, one thread at a time may submit to a queue."""
        self.device.check()
        if self._thread is None:
            self._thread = start_worker(f"vkscope {self}", self._serve)
        events = self.device.events
        events.submit()
        end = Point(self, self._submitted + 1)
        observed = events.ordering.submit(submission, end) if events.ordering else None
        self._submitted += 1
        self._pending.put((submission, observed))

    def wait_idle(self) -> None:
        if self.device.events.ordering and self.counter.observed < self._submitted:
            self.device.events.submit()  # the last chance to tell that an access came too early
        wait_on_host(self.device, [Point(self, self._submitted)])

    def join(self, timeout: float | None) -> None:
        """End the thread. The device has stopped, so the command in flight is abandoned."""
        if self._thread is not None:
            self._pending.put(None)
            self._thread.join(timeout)

    def _serve(self) -> None:
        try:
            while self._execute(self._pending.get()):
                pass
        except BaseException as error:
            self.device.lose(error)

    def _execute(self, pending: _Pending | None) -> bool:
        if pending is None:
            return False
        device, (submission, observed) = self.device, pending
        device.wait(lambda: all(point.reached() for point in submission.waits))
        with device.turn:
            device.checkpoint()
            device.events.submission_begin(observed)
            Context(device).run(submission.commands)
            device.events.submission_complete()
        # The queue's own counter moves last: an idle queue has made all of its signals.
        for point in (*submission.signals, Point(self, self.counter.value + 1)):
            point.timeline.counter.advance(point.value)
        device.notify()
        return True
