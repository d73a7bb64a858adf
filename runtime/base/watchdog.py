"""Watches one dispatch: lets others run, shows progress, and ends it when its time is up."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from types import TracebackType
from typing import Protocol

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import TimedOutError

CHECK_SECONDS = 0.002
PROGRESS_AFTER_SECONDS = 3.0
PROGRESS_EVERY_SECONDS = 0.25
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
        self._showing = False

    def __enter__(self) -> "Watchdog":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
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

    def progress(self, done: int, total: int, loop: Located | None = None) -> None:
        self._done, self._total = done, total
        self.poll(loop)

    def poll(self, loop: Located | None) -> None:
        """Cheap enough for every iteration of a loop."""
        if monotonic() > self._next_check:
            self._check(loop)

    def _check(self, loop: Located | None) -> None:
        self.checkpoint()
        now = monotonic()
        self._next_check = now + CHECK_SECONDS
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
