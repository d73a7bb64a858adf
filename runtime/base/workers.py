"""Threads that owe nothing to the host's: its signals, its stack limit, its floating-point mode."""

import contextlib
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue

from vkscope.runtime.base.float_modes import default_float_modes

STACK_SIZE = 256 << 20  # for LLVM and for kernels. Untouched pages cost only address space.
_COMPANION_STACK_SIZE = 1 << 20
_starting = threading.Lock()
_companions: list[tuple[str, Callable[[], None]]] = []

native_ids: set[int] = set()  # of the workers that are running


def usable_cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """A container may see all of its machine's cores and be allowed the time of only a few."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = map(int, quota_file.read_text().split())
    except (OSError, ValueError):  # It says "max" if there is no limit.
        return cores
    return min(cores, math.ceil(quota / period))


@contextlib.contextmanager
def signals_blocked() -> Iterator[None]:
    """A thread that starts meanwhile inherits the mask, so no signal can ever land there."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:  # Changing the mask runs the handlers of pending signals, which may raise.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def start_worker(
    name: str, work: Callable[[], None], stack_size: int = STACK_SIZE
) -> threading.Thread:
    def main() -> None:
        # A new thread inherits its creator's rounding and flush-to-zero modes.
        native_ids.add(native_id := threading.get_native_id())
        try:
            with default_float_modes():
                work()
        finally:
            native_ids.discard(native_id)

    thread = threading.Thread(target=main, name=name, daemon=True)
    # First, or its failure would leave a worker running that the caller never hears of.
    with _starting:
        companion = _companions.pop() if _companions else None
    if companion:
        try:
            start_worker(*companion, _COMPANION_STACK_SIZE)
        except BaseException:
            _companions.append(companion)
            raise
    with _starting, signals_blocked():
        usual_size = threading.stack_size(stack_size)
        try:
            thread.start()
        finally:
            threading.stack_size(usual_size)
    return thread


def start_with_next_worker(name: str, work: Callable[[], None]) -> None:
    _companions.append((name, work))


class WorkerPool:
    """Workers that start when they are first wanted, and then stay."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._size, self._growing = 0, threading.Lock()
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def grow_to(self, workers: int) -> None:
        with self._growing:
            while self._size < workers:
                start_worker(self._name, self._serve)
                self._size += 1

    def offer(self, job: Callable[[], None], workers: int = 1) -> None:
        """Each of so many workers will call `job`, which must not raise, when it is free."""
        self.grow_to(workers)
        for _ in range(workers):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
