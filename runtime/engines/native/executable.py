"""A compiled program, and its dispatch over the cores.

The queue's thread works too, so a small dispatch wakes nobody. No thread holds the GIL while it
runs a kernel, and a dispatch does not end, however it ends, before they have all left its memory.
"""

import ctypes
import math
import os
import struct
import threading
import time

import numpy as np

from vkscope.runtime.base.rounding import divide_up, round_up
from vkscope.runtime.base.watchdog import CHECK_SECONDS, Watchdog
from vkscope.runtime.base.workers import WorkerPool
from vkscope.runtime.capabilities.limits import MAX_PUSH_CONSTANTS_SIZE
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native.binary import ENTRY, POINTERS, Binary, Loop, Reach, SharedWord
from vkscope.runtime.engines.native.linker import MachineCode
from vkscope.runtime.resources.descriptors.descriptor import ByteRange, Descriptor, ImageDescriptor

_WORTH_WAKING_SECONDS = 100e-6  # of work for each further thread
_CHUNKS_PER_THREAD = 32
_MOST_SCRATCH_BYTES = 1 << 30  # of all threads together

_Entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(POINTERS))
_Resolve = ctypes.CFUNCTYPE(None, ctypes.c_int32, ctypes.c_uint64, ctypes.c_void_p)
_Watch = ctypes.CFUNCTYPE(None)
_State = ctypes.c_uint64 * (max(SharedWord) + 1)

_crew = WorkerPool("vkscope native")


class Executable:
    def __init__(self, binary: Binary) -> None:
        self.binary, self._machine_code = binary, MachineCode(binary.block)
        self.entry = _Entry(self._machine_code.functions[ENTRY])
        self._workgroup_seconds = math.inf  # on one thread, in the last dispatch

    def run(self, launch: Launch, watchdog: Watchdog, first: int = 0) -> None:
        """Runs the workgroups from number `first` on."""
        count = math.prod(launch.groups) - first
        if count <= 0:
            return
        worthwhile = count * self._workgroup_seconds / _WORTH_WAKING_SECONDS
        fitting = _MOST_SCRATCH_BYTES // max(1, sum(self.binary.scratch_sizes))
        threads = max(1, int(min(len(os.sched_getaffinity(0)), count, worthwhile, fitting)))
        chunk = 1 if self.binary.polls else divide_up(count, (threads * _CHUNKS_PER_THREAD))
        dispatch = _Dispatch(self, launch, watchdog, first, chunk)
        started = time.perf_counter()
        dispatch.lead(threads)
        self._workgroup_seconds = (time.perf_counter() - started) * threads / count


class _Dispatch:
    def __init__(
        self, executable: Executable, launch: Launch, watchdog: Watchdog, first: int, chunk: int
    ) -> None:
        self._executable, self._launch, self._watchdog = executable, launch, watchdog
        self._state = _State(first, math.prod(launch.groups), chunk, *launch.groups, *launch.base)
        # By pointer and size. Holding the bytes keeps them mapped, even if their memory is freed.
        self._in_use: dict[tuple[int, int], object] = {}
        self._written: dict[tuple[int, int], ByteRange] = {}
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        self._helping, self._is_over = 0, False
        self._threads = 1
        layout = executable.binary
        words = [
            x for use in layout.buffers for x in self._take(use, self._bound(use, use.element))
        ]
        self._arguments = struct.pack(
            f"{MAX_PUSH_CONSTANTS_SIZE}s{len(words)}Q", launch.push_constants, *words
        )

    def _bound(self, use: Reach, element: int) -> Descriptor:
        assert use.binding
        descriptors = self._launch.descriptors.get(use.binding, ())
        return descriptors[element] if element < len(descriptors) else None

    def _take(self, use: Reach, source: Descriptor) -> tuple[int, int]:
        """Its pointer and its size."""
        if source is None or isinstance(source, ImageDescriptor):
            return 0, 0
        data = source.data
        self._in_use[place := (data.ctypes.data, data.size)] = data
        if use.writes:
            self._written[place] = source
        return place

    def _entry(self, cache: int, key: int) -> tuple[int, int, int, int]:
        use, addresses = self._executable.binary.caches[cache], self._launch.addresses
        if use.binding:
            return key, 1, *self._take(use, self._bound(use, key))
        if not (found := addresses and addresses.resolve(key)):
            return key, 1, 0, 0
        pointer, size = self._take(use, found[1])
        return found[0], size, pointer, size

    def _resolve(self, cache: int, key: int, address: int) -> None:
        entry = (ctypes.c_uint64 * 4).from_address(address)
        try:
            entry[:] = list(self._entry(cache, key))
        except BaseException as error:
            entry[:] = [key, 1, 0, 0]
            self._stop(error)

    def _stop(self, error: BaseException) -> None:
        """Nothing may be raised through a kernel, so it is kept for later."""
        self._error = self._error or error
        self._state[SharedWord.STOP] = 1

    def _watch(self) -> None:
        state = self._state
        try:
            running = state[SharedWord.CHUNK] * self._threads
            done = max(0, min(state[SharedWord.CLAIMED], state[SharedWord.TOTAL]) - running)
            location = self._executable.binary.loops[state[SharedWord.LOOP]]
            loop = Loop(location) if location else None
            self._watchdog.progress(done, state[SharedWord.TOTAL], loop)
        except BaseException as error:
            self._stop(error)

    def _work(self, watch: object) -> None:
        layout = self._executable.binary
        try:
            sizes = layout.scratch_sizes
            scratch = np.empty(sum(sizes) + 64, np.uint8)
            start = round_up(scratch.ctypes.data, 64)
            parts = [start + sum(sizes[:number]) for number in range(len(sizes))]
            resolve = _Resolve(self._resolve) if layout.caches else None
            self._executable.entry(self._arguments, *parts, self._state, resolve, watch)
        except BaseException as error:
            self._stop(error)

    def _help(self) -> None:
        with self._changed:
            if self._is_over:
                return
            self._helping += 1
        self._work(None)
        with self._changed:
            self._helping -= 1
            self._is_over = True  # A thread only returns when nothing is left to claim.
            self._changed.notify()

    def _has_ended(self) -> bool:
        with self._changed:
            self._is_over |= bool(self._error)
            return self._changed.wait_for(
                lambda: self._is_over and not self._helping, CHECK_SECONDS
            )

    def lead(self, threads: int) -> None:
        # Signal handlers run on the main thread, and a kernel would swallow what they raise.
        joins_in = threading.current_thread() is not threading.main_thread()
        self._threads = threads
        try:
            _crew.offer(self._help, threads - joins_in)
            if joins_in:
                self._work(_Watch(self._watch))
                self._is_over = True
            while not self._has_ended():
                self._watch()
        except BaseException as error:
            self._stop(error)
            while not self._has_ended():
                pass
        for written in self._written.values():
            written.note_device_write()
        self._in_use.clear()
        if self._error:
            raise self._error
