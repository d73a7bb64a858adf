"""A logical device: its queues, and the state that they share."""

import contextlib
import threading
import time
import traceback
import weakref

from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DeviceLostError, DriverError, failure_of, notice_of
from vkscope.runtime.base.monitor import Monitor
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities.description import Description, describe
from vkscope.runtime.commands.base import Context
from vkscope.runtime.device.queue import Queue
from vkscope.runtime.observation.events import Events
from vkscope.runtime.resources.memory.address_space import AddressSpace

# A shader may be spinning until the host stores something, which it cannot do while it is held.
LOCKSTEP_PATIENCE_SECONDS = 20.0
EXIT_PATIENCE_SECONDS = 1.0  # for all queues to reach their next checkpoints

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
        description: Description | None = None,
        extensions: frozenset[str] = frozenset(),
    ) -> None:
        super().__init__()
        self.settings, self.extensions = settings, extensions
        self.description = description or Description(describe(settings))
        self.monitor = monitor or Monitor()
        self.events = Events(settings)
        if self.events.ordering:
            self.monitor.report_waits()
        self.addresses = AddressSpace()
        self.context = Context(settings, features, self.monitor, self.events, self.addresses)
        self._queues: dict[tuple[int, int], Queue] = {}
        self._lock = threading.Lock()
        with _devices_lock:
            _devices.add(self)
        self.events.plugins.send("device_create")

    def queue(self, family: int = 0, index: int = 0) -> Queue:
        with self._lock:
            if (family, index) not in self._queues:
                self._queues[family, index] = Queue(self, self.context, family)
            return self._queues[family, index]

    def keep_lockstep(self) -> None:
        if self.events.plugins.wants_lockstep:
            self.settle()

    def settle(self) -> None:
        """Hold the host until each queue is idle or stalled, or one command has taken too long."""

        def is_settled() -> bool:
            # In this order: a queue stops being busy only after it has made its signals.
            busy = [queue for queue in list(self._queues.values()) if queue.is_busy]
            return len(busy) <= self.monitor.stalled_queues()

        begun = None
        with contextlib.suppress(DeviceLostError):  # which the next call reports
            while begun != self.events.commands_begun:
                begun = self.events.commands_begun
                if self.monitor.wait(is_settled, LOCKSTEP_PATIENCE_SECONDS):
                    return

    def wait_idle(self) -> None:
        self.monitor.check()
        for queue in list(self._queues.values()):
            queue.wait_idle()

    def lose(self, cause: BaseException) -> None:
        with self._lock:
            if self.monitor.lost or self.monitor.closed:
                return
            failure = failure_of(str(self), cause)
            messages.say(f"{self} is lost: {failure.message}")
            messages.post(notice_of(failure, " is lost"))
            if self.settings.verbose and not isinstance(cause, DriverError):
                messages.write("".join(traceback.format_exception(cause)))
            # First, since the application may exit as soon as it knows.
            with contextlib.suppress(DeviceLostError):
                self.events.plugins.send("device_lost", failure)
            self.monitor.note_loss()

    def close(self, deadline: float | None = None) -> None:
        """Abandon whatever is still queued, and end the queues' threads."""
        was_closed, self.monitor.closed = self.monitor.closed, True
        self.monitor.notify()
        for queue in list(self._queues.values()):
            queue.join(None if deadline is None else max(deadline - time.monotonic(), 0))
        abandons_work = any(queue.has_work for queue in self._queues.values())
        self._queues.clear()
        self.events.close()
        if not was_closed:
            self.events.plugins.send("device_destroy", abandons_work and not self.monitor.lost)


def close_all_devices() -> None:
    """For the process's exit: after this no command runs and no wait blocks."""
    with _devices_lock:
        devices = list(_devices)
    deadline = time.monotonic() + EXIT_PATIENCE_SECONDS
    for device in devices:
        device.close(deadline)
