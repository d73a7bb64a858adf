"""Where a device's threads, and the host's, wait for one another.

Whoever changes anything that can be waited for calls `notify`, and every sleeper looks again. A
sleeper reads `generation` before it looks, so no change can slip in between its look and its sleep.

This monitor needs only Python. Under the loader a subclass keeps the same state in C, where the
host can reach it without the GIL.

A device runs until it is closed or lost. Either way its queues abandon their work at the next
checkpoint and every waiter wakes: to `DeviceLostError` if it was lost, to success if it was closed.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import Protocol

from vkscope.runtime.base.errors import DeviceLostError

# A signal that lands on another thread wakes nobody, and only the main thread can handle it.
SIGNAL_POLL_SECONDS = 0.1


class Counter(Protocol):
    """The state of a semaphore or fence. No field ever decreases."""

    target: int  # a fence is signalled while `value` has reached this

    @property
    def value(self) -> int: ...

    @property
    def observed(self) -> int:
        """The highest value that a wait or query has confirmed to the host."""

    def advance(self, value: int) -> None:
        """Raise `value`. The caller then wakes the waiters."""

    def observe(self, value: int) -> None:
        """Raise `observed`."""


class _Counter:
    def __init__(self) -> None:
        self.value = self.observed = self.target = 0
        self._lock = threading.Lock()

    def advance(self, value: int) -> None:
        with self._lock:
            self.value = max(self.value, value)

    def observe(self, value: int) -> None:
        with self._lock:
            self.observed = max(self.observed, value)


class Monitor:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._generation = 0
        self.lost = self.closed = False
        self.poll_seconds = SIGNAL_POLL_SECONDS  # Less, if another process may change a counter.
        self._stalls: list[Callable[[], bool]] = []

    def check(self) -> None:
        if self.lost:
            raise DeviceLostError  # without a message: `Device.lose` has given the cause

    def checkpoint(self) -> None:
        """For a queue's thread to call every few milliseconds. Raises to abandon its work."""
        self.give_way()
        self.check_running()

    def check_running(self) -> None:
        """The checkpoint of work that does not hold the GIL, and so is in nobody's way."""
        if self.lost or self.closed:
            raise DeviceLostError

    def wait(self, ready: Callable[[], bool], timeout: float | None = None) -> bool:
        """Whether `ready()` came true within `timeout` seconds. Commands use `Context.wait`."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            generation = self.generation()
            self.check()
            if ready() or self.closed:
                return True
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return False
            self.sleep(generation, min(remaining, self.poll_seconds))

    def stall(self, ready: Callable[[], bool]) -> None:
        """A queue's wait, for the host or for another queue."""
        if not ready():
            self._stalls.append(ready)
            self.notify()
            try:
                self.wait(ready)
            finally:
                self._stalls.remove(ready)

    def stalled_queues(self) -> int:
        return len([ready for ready in self._stalls.copy() if not ready()])

    def report_waits(self) -> None:
        """Have the host's waits and signals come through Python wherever that is safe."""

    def note_executing(self, queues: int) -> None:
        """So many more are executing, and want the core of a host that only polls."""

    def create_counter(self) -> Counter:
        return _Counter()

    def generation(self) -> int:
        return self._generation

    def notify(self) -> None:
        with self._changed:
            self._generation += 1
            self._changed.notify_all()

    def sleep(self, generation: int, seconds: float) -> None:
        """Sleep until a `notify` later than `generation`, for `seconds` at most."""
        with self._changed:
            if self._generation == generation:
                self._changed.wait(seconds)

    def note_loss(self) -> None:
        """The device is lost: every wait on its counters must fail."""
        self.lost = True
        self.notify()

    def give_way(self) -> None:
        """Let the host's API calls, which need the GIL, get ahead of the queue's thread."""
