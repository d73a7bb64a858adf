"""A logical device: its queues, and the state that they share.

A device runs until it is closed or lost. Either way its queues abandon their work at the next
checkpoint and every waiter wakes: to `DeviceLostError` if it was lost, to success if it was closed.
"""

import math
import threading
import time
import traceback
import weakref
from collections.abc import Callable

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DeviceLostError, DriverError
from vkscope.runtime.base.failures import explain
from vkscope.runtime.base.monitor import Monitor
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.device.queue import Queue
from vkscope.runtime.engines.native import exit_guard
from vkscope.runtime.observation.events import Events
from vkscope.runtime.resources.memory.address_space import AddressSpace

# A signal that lands on another thread wakes nobody, and only the main thread can handle it.
SIGNAL_POLL_SECONDS = 0.1
EXIT_PATIENCE_SECONDS = 2.0  # for a queue to reach its next checkpoint

_devices: "weakref.WeakSet[Device]" = weakref.WeakSet()
_devices_lock = threading.Lock()


class Device(Named):
    kind = "device"

    def __init__(
        self,
        settings: Settings,
        features: frozenset[str] = frozenset(),
        *,
        monitor: Monitor | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.features = features
        self.monitor = monitor or Monitor()
        self.events = Events(settings)
        self.addresses = AddressSpace()
        self.turn = threading.Lock()  # held by the queue whose command is executing
        self.lost = False
        self.closed = False
        self._queues: dict[tuple[int, int], Queue] = {}
        self._lock = threading.Lock()
        exit_guard.arm()
        with _devices_lock:
            _devices.add(self)

    def queue(self, family: int = 0, index: int = 0) -> Queue:
        with self._lock:
            if (family, index) not in self._queues:
                self._queues[family, index] = Queue(self)
            return self._queues[family, index]

    def check(self) -> None:
        if self.lost:
            raise DeviceLostError  # without a message: `lose` has given the cause

    def checkpoint(self) -> None:
        """For a queue's thread to call every few milliseconds. Raises to abandon its work."""
        self.monitor.give_way()
        if self.lost or self.closed:
            raise DeviceLostError

    def notify(self) -> None:
        """Call after changing anything that a `wait` may be looking at."""
        self.monitor.notify()

    def wait(self, ready: Callable[[], bool], timeout: float | None = None) -> bool:
        """Whether `ready()` came true within `timeout` seconds. Commands use `Context.wait`."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            generation = self.monitor.generation()
            self.check()
            if ready() or self.closed:
                return True
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                return False
            self.monitor.sleep(generation, min(remaining, SIGNAL_POLL_SECONDS))

    def wait_idle(self) -> None:
        self.check()
        for queue in list(self._queues.values()):
            queue.wait_idle()

    def lose(self, cause: BaseException) -> None:
        with self._lock:
            if self.lost or self.closed:
                return
            messages.say(f"{self} is lost: {explain(cause)}")
            if self.settings.verbose and not isinstance(cause, DriverError):
                messages.write("".join(traceback.format_exception(cause)))
            self.lost = True
        self.monitor.note_loss()

    def close(self, patience: float | None = None) -> None:
        """Abandon whatever is still queued, and end the queues' threads."""
        self.closed = True
        self.notify()
        for queue in list(self._queues.values()):
            queue.join(patience)
        self._queues.clear()
        with exit_guard.in_use:  # No compilation outlasts the device: the host may be leaving.
            pass
        self.events.close()


def close_all_devices() -> None:
    """For the process's exit: after this no command runs and no wait blocks."""
    with _devices_lock:
        devices = list(_devices)
    for device in devices:
        device.close(EXIT_PATIENCE_SECONDS)
