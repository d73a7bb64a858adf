"""A monitor whose counters live in the shim, where shim/counter.c serves them without Python."""

import ctypes
import functools
import threading
import time
import weakref
from collections import deque

from vkscope.icd.boundary import shim
from vkscope.runtime.errors import OutOfDeviceMemoryError
from vkscope.runtime.monitor import Monitor

LEAST_RUN_SECONDS = 0.001  # of a queue's CPU time, between one giving way and the next
NAP_SECONDS = 0.0002  # a host that makes no call for this long has stopped calling


class _Slot(ctypes.Structure):
    """`struct counter`."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in ("value", "observed", "target", "lost"))


class _Library:
    def __init__(self) -> None:
        self.raise_to = shim.function("vkscope_raise", "void(*)(uintptr_t, uint64_t)")
        self.notify = shim.function("vkscope_notify", "void(*)(void)")
        self.sleep = shim.function("vkscope_sleep", "void(*)(uint32_t, uint64_t)")
        locate = shim.function("vkscope_locate_counters", "uintptr_t(*)(uintptr_t)")
        bounds = (ctypes.c_uint64 * 2)()
        generation = locate(ctypes.addressof(bounds))
        self.generation = ctypes.c_uint32.from_address(generation)
        self.unused = iter(range(bounds[0], bounds[1], ctypes.sizeof(_Slot)))
        self.freed: deque[int] = deque()

    def allocate(self) -> int:
        try:
            return self.freed.popleft()
        except IndexError:
            if address := next(self.unused, 0):
                return address
            raise OutOfDeviceMemoryError("too many fences and semaphores are alive") from None

    def free(self, address: int) -> None:
        ctypes.memset(address, 0, ctypes.sizeof(_Slot))
        self.freed.append(address)


_library = functools.cache(_Library)


class NativeCounter:
    """Its slot is reused only when no handle and no pending submission refers to it."""

    def __init__(self, lost: "NativeCounter | None" = None) -> None:
        self._library = _library()
        self.address = self._library.allocate()
        self._slot = _Slot.from_address(self.address)
        self._slot.lost = lost.address if lost else 0
        # Not at exit: hosts go on using their semaphores after Python has gone.
        weakref.finalize(self, self._library.free, self.address).atexit = False

    @property
    def value(self) -> int:
        return int(self._slot.value)

    @property
    def observed(self) -> int:
        return int(self._slot.observed)

    @property
    def target(self) -> int:
        return int(self._slot.target)

    @target.setter
    def target(self, value: int) -> None:
        self._slot.target = value

    def advance(self, value: int) -> None:
        self._library.raise_to(self.address + _Slot.value.offset, value)

    def observe(self, value: int) -> None:
        self._library.raise_to(self.address + _Slot.observed.offset, value)


class _Stint(threading.local):
    """Where things stood when this queue's thread last considered giving way."""

    cpu_time = 0.0
    arrived = 0


class NativeMonitor(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self._library = _library()
        self._gates = shim.state()
        self._lost = NativeCounter()
        self._stint = _Stint()

    def create_counter(self) -> NativeCounter:
        return NativeCounter(self._lost)

    def generation(self) -> int:
        return self._library.generation.value

    def notify(self) -> None:
        self._library.notify()

    def sleep(self, generation: int, seconds: float) -> None:
        self._library.sleep(generation, int(seconds * 1e9))

    def note_loss(self) -> None:
        self._lost.advance(1)
        self.notify()

    def give_way(self) -> None:
        """Sleep while calls keep arriving, but no longer than we ran: the host may be polling."""
        stint, gates = self._stint, self._gates
        ran = time.thread_time() - stint.cpu_time
        if ran < LEAST_RUN_SECONDS:
            return
        if gates.in_flight:
            deadline = time.monotonic() + ran
            while stint.arrived != gates.arrived and time.monotonic() < deadline:
                stint.arrived = gates.arrived
                time.sleep(NAP_SECONDS)
        stint.cpu_time = time.thread_time()
