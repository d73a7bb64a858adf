"""Fences, semaphores and events. A fence or semaphore is a counter that only rises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.monitor import Monitor
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.barriers import PipelineStage


class Payload:
    """Stands for the state of an exportable semaphore, which its imports in this process share."""


class Timeline(Named):
    is_shared = False  # Another device or process may signal it.
    payload: Payload | None = None

    def __init__(self, monitor: Monitor) -> None:
        super().__init__()
        self.monitor = monitor
        self.counter = monitor.create_counter()


@dataclass(slots=True, unsafe_hash=True)
class Point:
    """A value on a timeline, to wait for or to signal at the given pipeline stages."""

    timeline: Timeline
    value: int
    stages: int = PipelineStage.ALL_COMMANDS

    def reached(self) -> bool:
        return self.timeline.counter.value >= self.value


class TimelineSemaphore(Timeline):
    kind = "semaphore"

    def __init__(self, monitor: Monitor, value: int = 0) -> None:
        super().__init__(monitor)
        self.counter.advance(value)

    def query(self, value: int | None = None) -> int:
        """A tool may have the host told an earlier value than the present one."""
        self.monitor.check()
        value = self.counter.value if value is None else value
        self.counter.observe(value)
        return value

    def signal(self, value: int) -> None:
        self.monitor.check()
        if value <= self.counter.value:
            raise InvalidUsageError(f"{self} is at {self.counter.value}: it cannot go to {value}")
        self.counter.advance(value)
        self.monitor.notify()


class Pairing(Protocol):
    """How many of each have been submitted."""

    signals: int
    waits: int


class _OwnPairing:
    signals = waits = 0


class BinarySemaphore(Timeline):
    """Signals and waits pair up in the order of their submission."""

    kind = "semaphore"

    def __init__(self, monitor: Monitor) -> None:
        super().__init__(monitor)
        self.pairing: Pairing = _OwnPairing()
        self.temporary: BinarySemaphore | None = None  # an import that lasts until the next wait

    def next_signal(self, stages: int = PipelineStage.ALL_COMMANDS) -> Point:
        payload = self.temporary or self
        payload.pairing.signals += 1
        return Point(payload, payload.pairing.signals, stages)

    def next_wait(self, stages: int = PipelineStage.ALL_COMMANDS) -> Point:
        payload, self.temporary = self.temporary or self, None
        payload.pairing.waits += 1
        return Point(payload, payload.pairing.waits, stages)


class Fence(Timeline):
    """A reset moves the target beyond the value."""

    kind = "fence"

    def __init__(self, monitor: Monitor, *, signaled: bool = False) -> None:
        super().__init__(monitor)
        self.counter.target = 0 if signaled else 1

    @property
    def point(self) -> Point:
        return Point(self, self.counter.target)

    def reset(self) -> None:
        self.counter.target = self.counter.value + 1


class Event(Named):
    kind = "event"

    def __init__(self, monitor: Monitor) -> None:
        super().__init__()
        self.monitor = monitor
        self.signaled = False

    def set(self) -> None:
        self.signaled = True
        self.monitor.notify()

    def reset(self) -> None:
        self.signaled = False


def wait_on_host(
    monitor: Monitor,
    points: Sequence[Point],
    *,
    wait_all: bool = True,
    timeout: float | None = None,
) -> bool:
    """Whether all of `points`, or any, were reached within `timeout` seconds."""
    combine = all if wait_all else any
    if not monitor.wait(lambda: combine(point.reached() for point in points), timeout):
        return False
    for point in filter(Point.reached, points):
        point.timeline.counter.observe(point.value)
    return True
