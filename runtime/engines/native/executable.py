"""A compiled program in memory, and the jobs that dispatch it.

A job is a dispatch with its arguments packed. It can run any number of times, alone or in a list.
"""

from __future__ import annotations

import ctypes
import itertools
import struct
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vkscope.runtime.base.rounding import divide_up, round_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.base.workers import usable_cores
from vkscope.runtime.capabilities.limits import MAX_PUSH_CONSTANTS_SIZE
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import thread_pool
from vkscope.runtime.engines.native.binary import ENTRY, Binary, JobWord, Loop
from vkscope.runtime.engines.native.linker import MachineCode
from vkscope.runtime.engines.records import FULL_PAGE, PAGE_BINDING, Receivers, RecordPages
from vkscope.runtime.resources.descriptors.descriptor import (
    ByteRange,
    Descriptor,
    ImageDescriptor,
    Shadow,
)
from vkscope.runtime.resources.images.view import View
from vkscope.runtime.resources.memory.allocation import MemoryRange

_CHUNKS_PER_THREAD = 16
_MOST_SCRATCH_BYTES = 1 << 30  # of all threads together
_CACHE_LINE = 64
_UNKNOWN_PACE = 1_000_000  # nanoseconds for each workgroup: slow enough to want every core

# What a thread of the host's may be lent to: no endless loop, little stack, and little to do.
_BRIEF_BYTES = 16 << 10  # of code, and of scratch
_BRIEF_WORKGROUPS = 64
_BRIEF_NANOSECONDS = 20_000

_Held = dict[tuple[int, int], object]  # by pointer and size


def _printing(binary: Binary) -> Receivers:
    from vkscope.runtime.compiler.ir.details import Channel
    from vkscope.runtime.engines.printing import Printer, print_records

    return {Channel.PRINTING: partial(print_records, [Printer(*x) for x in binary.printers])}


class Executable:
    def __init__(self, binary: Binary, cache: Path | None = None) -> None:
        thread_pool.load_runner(cache)
        self.binary, self._machine_code = binary, MachineCode(binary.block)
        # Of one workgroup on one thread, in the last dispatch. The runner keeps it.
        self.pace = ctypes.c_uint64(_UNKNOWN_PACE)
        *offsets, end = itertools.accumulate(binary.scratch_sizes, initial=0)
        self.scratch_size = round_up(end + 1, _CACHE_LINE)
        self.threads = max(1, min(usable_cores(), _MOST_SCRATCH_BYTES // self.scratch_size))
        self.receivers = _printing(binary) if binary.printers else {}
        if binary.printers:  # Messages come in the order of their workgroups.
            self.threads = 1
        self.reports = any(each.binding == PAGE_BINDING for each in binary.buffers)
        self.is_small = binary.is_bounded and max(len(binary.block.content), end) <= _BRIEF_BYTES
        self.layout = struct.Struct(
            f"{JobWord.KERNEL}Q{8 * (JobWord.ARGUMENTS - JobWord.KERNEL)}s"
            f"{MAX_PUSH_CONSTANTS_SIZE}s{2 * len(binary.buffers)}Q"
        )
        kernel, pace = self._machine_code.functions[ENTRY], ctypes.addressof(self.pace)
        words = kernel, self.layout.size, pace, self.scratch_size, *offsets
        self.fixed_words = struct.pack(f"{len(words)}Q", *words)

    def run(self, launch: Launch, watchdog: Watchdog, first: int = 0) -> None:
        """Runs the workgroups from number `first` on."""
        x, y, z = launch.groups
        if first < x * y * z:
            Job(self, launch, watchdog.subject, first).run(watchdog)


class Job:
    """Has at least one workgroup."""

    def __init__(
        self, executable: Executable, launch: Launch, subject: object, first: int = 0
    ) -> None:
        self.subject, self.executable, self._launch = subject, executable, launch
        # These keep the bytes mapped, even if their memory is freed.
        self._held: _Held = {}
        self.looked_up: _Held = {}  # in one run, since the allocations behind addresses come and go
        self._written: dict[tuple[int, int], ByteRange] = {}
        x, y, z = launch.groups
        self.workgroups = count = x * y * z - first
        threads = min(executable.threads, launch.threads or count, count)
        self._records = None
        if executable.reports:
            self._records = RecordPages(threads, {**launch.receivers, **executable.receivers})
        self.helpers, self.scratch_size = threads - 1, threads * executable.scratch_size
        binary = executable.binary
        chunk = 1 if binary.polls else divide_up(count, threads * _CHUNKS_PER_THREAD)
        words: list[object] = [first, first + count, chunk, x, y, z, *launch.base, self.helpers]
        words += executable.fixed_words, launch.push_constants
        for binding, element, writes in binary.buffers:
            words += self._take(self._bound(binding, element), writes, self._held)
        self.packed = executable.layout.pack(*words)

    def run(self, watchdog: Watchdog) -> None:
        try:
            thread_pool.run([self], lambda progress: self.report(progress, watchdog))
        finally:
            self.finish()

    def _bound(self, binding: tuple[int, int] | None, element: int) -> Descriptor:
        assert binding
        if binding == PAGE_BINDING:
            return self._records
        descriptors = self._launch.descriptors.get(binding, ())
        return descriptors[element] if element < len(descriptors) else None

    def _take(self, source: Descriptor, writes: bool, held: _Held) -> tuple[int, int]:
        """Its pointer and its size."""
        if isinstance(source, MemoryRange):
            held[place := source.place()] = source
        elif isinstance(source, View):
            texels = source.range
            held[place := texels.place()] = texels
        elif source is None or isinstance(source, ImageDescriptor):
            return 0, 0
        else:
            data = source.data
            held[place := (data.ctypes.data, data.size)] = data
        if writes and not isinstance(source, Shadow):
            self._written[place] = source
        return place

    def resolve(self, cache: int, key: int) -> tuple[int, int, int, int]:
        if self._records and cache == FULL_PAGE:
            self._records.empty(key)
            return 0, 0, 0, 0
        binding, _, writes = self.executable.binary.caches[cache]
        if binding:
            return key, 1, *self._take(self._bound(binding, key), writes, self.looked_up)
        addresses = self._launch.addresses
        if not (found := addresses and addresses.resolve(key)):
            return key, 1, 0, 0
        pointer, size = self._take(found[1], writes, self.looked_up)
        return found[0], size, pointer, size

    def let_go(self) -> None:
        """After a run in a list, which no tool watched. The next looks everything up again."""
        self.looked_up.clear()
        self._written.clear()

    def finish(self) -> None:
        """Only tools and printing need this, and their jobs are never in a list."""
        for written in self._written.values():
            written.note_device_write()
        if self._records:
            for seat in range(self.helpers + 1):
                self._records.empty(seat)

    def report(self, progress: thread_pool.Progress, watchdog: Watchdog) -> None:
        if self._records:
            self._records.deliver()
        location = self.executable.binary.loops[progress.loop]
        watchdog.progress(progress.done, progress.total, Loop(location) if location else None)


def run_if_brief(jobs: Sequence[Job]) -> bool:
    """Runs them on any thread, if that is sure to take less time than waking another."""
    nanoseconds = 0
    for job in jobs:
        if not job.executable.is_small or job.workgroups > _BRIEF_WORKGROUPS:
            return False
        nanoseconds += job.executable.pace.value * job.workgroups
    if nanoseconds > _BRIEF_NANOSECONDS:
        return False
    if jobs:
        thread_pool.run(jobs, None)
    return True


def run_in_order(
    jobs: Sequence[Job], timeout: float | None, checkpoint: Callable[[], None]
) -> None:
    """The timeout is each job's. Only a job that is found running is given a watchdog."""
    watched: dict[int, Watchdog] = {}

    def watch(progress: thread_pool.Progress) -> None:
        checkpoint()
        job = jobs[progress.job]
        if progress.job not in watched:
            close()
            watched[progress.job] = Watchdog(
                job.subject, timeout, checkpoint, started=progress.started
            )
        job.report(progress, watched[progress.job])

    def close() -> None:
        if watched:
            watched.popitem()[1].close()

    try:
        thread_pool.run(jobs, watch)
    finally:
        close()
    for job in jobs:
        if job.looked_up:
            job.let_go()
