"""Runs jobs in long-lived worker processes, and outlives whatever the driver does to them.

The runner itself never loads a driver. Every job yields exactly one result: a worker that dies or
overruns is charged to the job that it held, and replaced.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe, connection
from pathlib import Path
from typing import Self

from vkscope.cts_subset.results import IDENTIFY, Job, Result, Status

START_SECONDS = 60.0
EXIT_SECONDS = 5.0
OUTPUT_BYTES = 1 << 20


class Worker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.socket, theirs = Pipe()
        self._ready = False
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-Pum", "vkscope.cts_subset.worker", str(theirs.fileno())],
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
            )

    def start(self, job: Job, limit: float) -> None:
        if not self._ready:  # Starting up is not charged to the first job.
            with suppress(EOFError, ConnectionError):
                self._ready = self.socket.poll(START_SECONDS) and self.socket.recv()
        self.job, self.limit, self.started = job, limit, time.monotonic()
        with suppress(ConnectionError):  # `finish` reports the death.
            self.socket.send(job)

    @property
    def remaining(self) -> float:
        return max(0.0, self.started + self.limit - time.monotonic())

    def finish(self) -> Result:
        """Wait out the job."""
        result = Result(self.job, Status.FAILED, f"no result after {self.limit:g} s")
        try:
            if self.socket.poll(self.remaining):
                result = self.socket.recv()
        except (EOFError, ConnectionError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            result = replace(result, message=f"crashed: {cause}")
        self._output.seek(0)
        output = self._output.read(OUTPUT_BYTES).decode(errors="replace")
        self._output.truncate(0)
        self._output.seek(0)  # The worker shares this position.
        return replace(result, output=output.rstrip(), seconds=time.monotonic() - self.started)

    def stop(self, patience: float = 0) -> None:
        self.socket.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self._process.kill()
        self._process.wait()
        self._output.close()


class Runner:
    def __init__(
        self, driver: Path, workers: int, timeout: float, engine: str | None = None
    ) -> None:
        self._workers, self._timeout = workers, timeout
        manifest = str(driver.absolute())
        self._variables = {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}
        if engine:
            self._variables["VKSCOPE_ENGINE"] = engine
        self._idle: list[Worker] = []
        self._busy: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._busy:
            worker.stop()
        for worker in self._idle:
            worker.stop(EXIT_SECONDS)

    def run(self, jobs: Iterable[Job]) -> Iterator[Result]:
        """Results in the order in which they finish."""
        waiting = deque(jobs)
        while waiting or self._busy:
            while waiting and len(self._busy) < self._workers:
                self._start(waiting.popleft())
            soonest = min(worker.remaining for worker in self._busy)
            ready = connection.wait([worker.socket for worker in self._busy], soonest)
            for worker in [w for w in self._busy if w.socket in ready or not w.remaining]:
                result = worker.finish()
                if result.status is Status.FAILED:
                    worker.stop()
                else:
                    self._idle.append(worker)
                self._busy.remove(worker)
                yield result

    def _start(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else Worker(self._variables)
        self._busy.append(worker)
        worker.start(job, START_SECONDS if job == IDENTIFY else self._timeout)
