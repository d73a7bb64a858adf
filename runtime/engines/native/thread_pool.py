"""Runs jobs on the cores, through the native `runner`, which says how.

A pool serves one caller at a time, and another is formed if that one is busy, so no device waits
for another's kernel. No thread holds the GIL while it runs a kernel, and `run` does not end,
however it ends, before they have all left the jobs' memory.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from vkscope.runtime.base.pages import PAGE_SIZE, Pages
from vkscope.runtime.base.watchdog import CHECK_SECONDS
from vkscope.runtime.base.workers import WorkerPool, start_worker
from vkscope.runtime.engines.code_cache import CacheEntry
from vkscope.runtime.engines.native.binary import PoolWord, SharedWord
from vkscope.runtime.engines.native.linker import Block, MachineCode

_KEPT_SCRATCH_BYTES = 64 << 20  # More is given back after each use.

_Lead = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64)
_Help = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_Resolve = ctypes.CFUNCTYPE(None, ctypes.c_int32, ctypes.c_uint64, ctypes.c_void_p)
_Report = ctypes.CFUNCTYPE(None)
_Words = ctypes.c_uint64 * (max(PoolWord) + 1)


class Job(Protocol):
    packed: bytes  # its `JobWord`s
    helpers: int  # the most that it can use
    scratch_size: int  # for all of its threads

    def resolve(self, cache: int, key: int) -> tuple[int, int, int, int]:
        """The entry that one of the kernel's caches lacks."""


class Progress(NamedTuple):
    job: int  # its place in the list
    started: float  # by `time.monotonic`
    done: int
    total: int
    loop: int


Watch = Callable[[Progress], None]

_runners: list[MachineCode] = []  # They stay, since helpers never leave them.
_idle: list[_ThreadPool] = []
_deputy = WorkerPool("vkscope native")
os.register_at_fork(after_in_child=_idle.clear)


@cache
def _compiled_runner() -> Block:
    from vkscope.runtime.engines.native import compilation, runner

    return compilation.compile_text(runner.text(), "lead", "help")


@cache
def load_runner(folder: Path | None) -> None:
    """Must precede `run`. `folder` is the cache's."""
    entry = CacheEntry.root(folder).under("runner")
    block = entry.remembered(lambda: _compiled_runner()[:])
    _runners.append(MachineCode(Block(*block)))


def run(jobs: Sequence[Job], watch: Watch | None) -> None:
    """`watch` is called every so often, and may raise to abandon the jobs.

    Jobs that are brief and never call back need none, and then run on the caller's thread.
    """
    try:
        pool = _idle.pop()
    except IndexError:
        pool = _ThreadPool(_runners[0])
    error = pool.run(jobs, watch)
    _idle.append(pool)  # Not if Ctrl-C came in between: it might be running yet.
    if error:
        raise error


class _ThreadPool:
    def __init__(self, runner: MachineCode) -> None:
        self._lead, self._help = _Lead(runner.functions["lead"]), _Help(runner.functions["help"])
        # Never unmapped: helpers look at it even while Python finalises.
        self._address = Pages(ctypes.sizeof(_Words)).address
        self._words = _Words.from_address(self._address)
        self._callbacks = {
            PoolWord.RESOLVE: _Resolve(self._resolve),
            PoolWord.REPORT: _Report(self._report),
        }
        for word, callback in self._callbacks.items():
            self._words[word] = ctypes.cast(callback, ctypes.c_void_p).value or 0
        self._helpers = 0
        self._jobs: Sequence[Job] = ()
        self._watch: Watch | None = None
        self._error: BaseException | None = None
        self._use_scratch(PAGE_SIZE)

    def run(self, jobs: Sequence[Job], watch: Watch | None) -> BaseException | None:
        """Returns what a callback raised."""
        packed = []
        for job in jobs:
            packed.append(job.packed)
            if job.scratch_size > self._scratch.size:
                self._use_scratch(job.scratch_size)
            if job.helpers > self._helpers:
                self._start_helpers(job.helpers)
        self._jobs = jobs
        if watch is None or threading.current_thread() is not threading.main_thread():
            self._watch = watch
            self._lead(self._address, b"".join(packed), len(jobs))
        else:
            self._delegate(b"".join(packed), watch)
        error, self._error, self._watch, self._jobs = self._error, None, None, ()
        if self._scratch.size > _KEPT_SCRATCH_BYTES:
            self._use_scratch(PAGE_SIZE)
        return error

    def _start_helpers(self, wanted: int) -> None:
        with suppress(RuntimeError):  # There is no room for a thread. Its seat stays empty.
            while wanted > self._helpers:
                start_worker("vkscope native", partial(self._help, self._address))
                self._helpers += 1

    def _use_scratch(self, size: int) -> None:
        self._scratch = Pages(size)
        self._scratch.unmap_when_unreachable()
        self._words[PoolWord.SCRATCH] = self._scratch.address

    def _delegate(self, packed: bytes, watch: Watch) -> None:
        """Signal handlers run on the main thread, and a callback would swallow what they raise."""
        ended = threading.Event()

        def deputise() -> None:
            self._lead(self._address, packed, len(self._jobs))
            ended.set()

        self._words[PoolWord.STARTED] = 0
        _deputy.offer(deputise)
        while not ended.is_set():
            try:
                while not ended.wait(CHECK_SECONDS):
                    self._look(watch)
            except BaseException as error:
                self._stop(error)

    def _stop(self, error: BaseException) -> None:
        """Nothing may be raised through a kernel, so it is kept for later."""
        self._error = self._error or error
        self._words[SharedWord.STOP] = 1

    def _look(self, watch: Watch) -> None:
        words = self._words[:]
        if self._error:
            self._stop(self._error)
        elif words[PoolWord.STARTED] and words[PoolWord.NUMBER] < len(self._jobs):
            total = words[SharedWord.TOTAL]
            running = words[SharedWord.CHUNK] * (self._helpers + 1)
            done = max(0, min(words[SharedWord.CLAIMED], total) - running)
            started = words[PoolWord.STARTED] / 1e9
            watch(Progress(words[PoolWord.NUMBER], started, done, total, words[SharedWord.LOOP]))

    def _report(self) -> None:
        try:
            if self._watch:
                self._look(self._watch)
        except BaseException as error:
            self._stop(error)

    def _resolve(self, cache: int, key: int, address: int) -> None:
        entry = (ctypes.c_uint64 * 4).from_address(address)
        try:
            entry[:] = list(self._jobs[self._words[PoolWord.NUMBER]].resolve(cache, key))
        except BaseException as error:
            entry[:] = [key, 1, 0, 0]
            self._stop(error)
