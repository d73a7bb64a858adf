"""Watches one dispatch: lets others run, shows progress, and ends it when its time is up.

Preparing its program has a clock of its own, so that a shader gets as long to run whether or not
it was in the cache. Passes reach that clock through `preparing` and `poll_preparation`.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from time import monotonic, thread_time
from types import TracebackType
from typing import Protocol

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import TimedOutError

CHECK_SECONDS = 0.002
PROGRESS_AFTER_SECONDS = 3.0
PROGRESS_EVERY_SECONDS = 0.25
LEAST_PREPARATION_SECONDS = 3.0  # of processor time, since the first one also pays for imports
_CLEAR_LINE = "\r\x1b[K"


class Located(Protocol):
    @property
    def location(self) -> object: ...


class Watchdog:
    def __init__(
        self,
        subject: object,
        timeout: float | None,
        checkpoint: Callable[[], None],
        unit: str = "workgroups",
        started: float | None = None,
    ) -> None:
        self._unit = unit  # of progress
        self.subject, self._timeout, self.checkpoint = subject, timeout, checkpoint
        self._started = started or monotonic()
        self._next_check = self._started + CHECK_SECONDS
        self._next_progress = self._started + PROGRESS_AFTER_SECONDS
        self._done, self._total = 0, 1
        self.turns = 0  # how often the interpreter has begun or come round a loop
        self._is_within_step = False
        self._showing = False
        self._prepared_seconds = 0.0
        self._preparing_since: float | None = None

    def __enter__(self) -> "Watchdog":
        self._entered = _current.set(self)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        _current.reset(self._entered)
        self.close()

    def close(self) -> None:
        if self._showing:
            messages.write(_CLEAR_LINE)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """The clock stands still, as at a debugger's prompt."""
        self.close()
        self._showing, stopped = False, monotonic()
        try:
            yield
        finally:
            self._started += monotonic() - stopped
            self._next_progress = monotonic() + PROGRESS_AFTER_SECONDS

    @contextmanager
    def preparing(self) -> Iterator[None]:
        if self._preparing_since is not None:
            yield
            return
        self._preparing_since = since = thread_time()
        try:
            with self.suspended():
                yield
        finally:
            self._prepared_seconds += thread_time() - since
            self._preparing_since = None

    @contextmanager
    def within_one_step(self) -> Iterator[None]:
        """What runs here counts its progress in another unit, so that is not shown."""
        self._is_within_step = True
        try:
            yield
        finally:
            self._is_within_step = False

    def progress(self, done: int, total: int, loop: Located | None = None) -> None:
        if not self._is_within_step:
            self._done, self._total = done, total
        self.poll(loop)

    @property
    def done(self) -> int:
        """As `progress` last had it."""
        return self._done

    def turn(self, loop: Located | None) -> None:
        self.turns += 1
        if monotonic() > self._next_check:
            self._check(loop)

    def poll(self, loop: Located | None) -> None:
        """Cheap enough for every iteration of a loop."""
        if monotonic() > self._next_check:
            self._check(loop)

    def _check(self, loop: Located | None) -> None:
        self.checkpoint()
        now = monotonic()
        self._next_check = now + CHECK_SECONDS
        if self._preparing_since is not None:
            spent = self._prepared_seconds + thread_time() - self._preparing_since
            if self._timeout and spent > max(self._timeout, LEAST_PREPARATION_SECONDS):
                raise TimedOutError(
                    f"{self.subject} ran past the timeout of {self._timeout:g} s "
                    "while its shader was being compiled"
                )
            return
        elapsed = now - self._started
        state = f"{self._done} of {self._total} {self._unit} done"
        if self._timeout and elapsed > self._timeout:
            where = f"; it was looping at {loop.location or loop}" if loop else ""
            raise TimedOutError(
                f"{self.subject} ran past the timeout of {self._timeout:g} s with {state}{where}"
            )
        if now > self._next_progress and os.isatty(messages.STDERR):
            self._next_progress, self._showing = now + PROGRESS_EVERY_SECONDS, True
            line = messages.printable(f"vkscope: {self.subject}: {state} after {elapsed:.0f} s")
            columns = os.get_terminal_size(messages.STDERR).columns or 80
            messages.write(_CLEAR_LINE + line[: columns - 1])


_current: ContextVar[Watchdog | None] = ContextVar("watchdog", default=None)


@contextmanager
def preparing() -> Iterator[None]:
    """Encloses work on a program, which a dispatch on this thread may be waiting for."""
    with watchdog.preparing() if (watchdog := _current.get()) else nullcontext():
        yield


def poll_preparation() -> None:
    """Cheap enough for every instruction. Raises if that dispatch is abandoned."""
    if watchdog := _current.get():
        watchdog.poll(None)
