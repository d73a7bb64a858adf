"""A monitor whose counters live in the shim, where shim/counter.c serves them without Python."""

import ctypes
import threading
import time
import weakref
from collections import deque

from vkscope.icd.boundary import shim
from vkscope.runtime.base.errors import DeviceLostError, OutOfDeviceMemoryError
from vkscope.runtime.base.monitor import Monitor

LEAST_RUN_SECONDS = 0.001  # of a queue's CPU time, between one giving way and the next
NAP_SECONDS = 0.0002  # a host that makes no call for this long has stopped calling


class _Slot(ctypes.Structure):
    """`struct counter`."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in ("value", "observed", "target", "lost"))
    value: int
    observed: int
    target: int


_VALUE, _OBSERVED = 0, 8  # their offsets

raise_to = shim.function("vkscope_raise", "void(*)(uintptr_t, uint64_t)")
_notify = shim.function("vkscope_notify", "void(*)(void)")
_sleep = shim.function("vkscope_sleep", "bool(*)(uint32_t, uint64_t)")
_locate = shim.function("vkscope_locate_counters", "uint32_t *(*)(uintptr_t *)")

_bounds = shim.ffi.new("uintptr_t[2]")
_generation = _locate(_bounds)
# Taking from either is atomic, so neither needs a lock.
_unused = iter(range(_bounds[0], _bounds[1], ctypes.sizeof(_Slot)))
_freed: deque[int] = deque()


def _allocate() -> int:
    try:
        return _freed.popleft()
    except IndexError:
        if address := next(_unused, 0):
            return address
        raise OutOfDeviceMemoryError("too many fences and semaphores are alive") from None


def _free(address: int) -> None:
    ctypes.memset(address, 0, ctypes.sizeof(_Slot))
    _freed.append(address)


class NativeCounter:
    """Its slot is reused only when no handle and no pending submission refers to it."""

    def __init__(self, lost: "NativeCounter | None" = None) -> None:
        self.address = _allocate()
        self.slot = _Slot.from_address(self.address)
        self.slot.lost = lost.address if lost else 0
        # Not at exit: hosts go on using their semaphores after Python has gone.
        weakref.finalize(self, _free, self.address).atexit = False

    @property
    def value(self) -> int:
        return self.slot.value

    @property
    def observed(self) -> int:
        return self.slot.observed

    @property
    def target(self) -> int:
        return self.slot.target

    @target.setter
    def target(self, value: int) -> None:
        self.slot.target = value

    def leave_to_python(self) -> None:
        """From now on the shim passes every call with this handle on."""
        self.slot.lost = 0

    def advance(self, value: int) -> None:
        raise_to(self.address + _VALUE, value)

    def observe(self, value: int) -> None:
        raise_to(self.address + _OBSERVED, value)


class _LastPause(threading.local):
    """Where things stood when this queue's thread last considered giving way."""

    cpu_time = 0.0
    arrived = 0


class NativeMonitor(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self._gates = shim.state()
        self._lost = NativeCounter()
        self._last_pause = _LastPause()

    def create_counter(self) -> NativeCounter:
        return NativeCounter(self._lost)

    def report_waits(self) -> None:
        self._lost.target = 1

    def note_executing(self, queues: int) -> None:
        self._lost.slot.observed += queues

    def generation(self) -> int:
        return int(_generation[0])

    def notify(self) -> None:
        _notify()

    def sleep(self, generation: int, seconds: float) -> None:
        if _sleep(generation, int(seconds * 1e9)):
            raise DeviceLostError  # Only this call ends, so that the host gets its exception.

    def note_loss(self) -> None:
        self.lost = True  # before the shim's waiters can tell, since they then ask here
        self._lost.advance(1)
        self.notify()

    def give_way(self) -> None:
        """Sleep while calls keep arriving, but no longer than we ran: the host may be polling."""
        last, gates = self._last_pause, self._gates
        ran = time.thread_time() - last.cpu_time
        if ran < LEAST_RUN_SECONDS:
            return
        if gates.in_flight:
            deadline = time.monotonic() + ran
            while last.arrived != gates.arrived and time.monotonic() < deadline:
                last.arrived = gates.arrived
                time.sleep(NAP_SECONDS)
        last.cpu_time = time.thread_time()
