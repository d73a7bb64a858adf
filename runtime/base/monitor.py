"""Where a device's threads, and the host's, wait for one another.

Whoever changes anything that can be waited for calls `notify`, and every sleeper looks again. A
sleeper reads `generation` before it looks, so no change can slip in between its look and its sleep.

This monitor needs only Python. Under the loader a subclass keeps the same state in C, where the
host can reach it without the GIL.
"""

import threading
from typing import Protocol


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
        self.notify()

    def give_way(self) -> None:
        """Let the host's API calls, which need the GIL, get ahead of the queue's thread."""
