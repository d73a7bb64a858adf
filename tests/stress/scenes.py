"""Runs host.c's scenes in each kind of host, and judges them. A failure is an AssertionError."""

import itertools
import random
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests import harness

SOURCE = Path(__file__).with_name("host.c")
LONGEST_EXIT_SECONDS = 3
LATEST_MOMENT_SECONDS = 0.8  # after the device is made: LLVM is loaded, and then compiles
LARGEST_GROWTH = 4 << 20  # bytes, from a fifth of the way through a run to the highest after

_CALL = "({0}(sys.argv[1]).main(4, (ctypes.c_char_p * 4)(*map(os.fsencode, sys.argv[1:]))))"
HOSTS = {
    "C": None,
    "Python": "import ctypes, os, sys; " + _CALL.format("ctypes.PyDLL"),
    "shared Python": "import ctypes, os, sys, vkscope; " + _CALL.format("ctypes.CDLL"),
}
WAYS = ("return", "exit", "thread", "signal", "pthread_exit", "fork")


@dataclass(frozen=True)
class Endurance:
    rounds: int
    native: int  # pipelines that ran as compiled code
    settled: int  # resident bytes
    highest: int


@dataclass(frozen=True)
class Exit:
    host: str
    way: str
    microseconds: int


def exits(count, seed):
    """Every way from every host in turn, at random moments."""
    generator = random.Random(seed)
    kinds = list(itertools.product(HOSTS, WAYS))
    generator.shuffle(kinds)
    return [
        Exit(host, way, generator.randrange(int(LATEST_MOMENT_SECONDS * 1e6)))
        for host, way in itertools.islice(itertools.cycle(kinds), count)
    ]


def _run(host, scene, number, timeout, **variables):
    """What it printed, when it ended, and how many pipelines it said ran natively."""
    if program := HOSTS[host]:
        library = harness.build_c(SOURCE, "-shared", "-fPIC", "-Wl,-Bsymbolic")
        command = [sys.executable, "-c", program, library]
    else:
        command = [harness.build_c(SOURCE)]
    command += [harness.compile_glsl(SOURCE.with_name("work.comp"), target="vulkan1.0")]
    with tempfile.TemporaryDirectory() as cache:
        environment = harness.environment(VKSCOPE_CACHE=cache, **variables)
        try:
            done = subprocess.run(
                [*command, scene, str(number)],
                env=environment,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s") from None
        ended = time.monotonic()
    said, native = re.subn(r"vkscope: pipeline \d+ runs natively\n", "", done.stderr)
    assert (done.returncode, said) == (0, ""), f"status {done.returncode}\n{said}"
    return done.stdout, ended, native


def leave(how):
    """The seconds from the moment of leaving to the process's end."""
    began, ended, _ = _run(how.host, how.way, how.microseconds, 20, VKSCOPE_ENGINE="native")
    return ended - float(began)


def endure(scene, number):
    output, _, native = _run("C", scene, number, harness.TIMEOUT + 2 * number, VKSCOPE_VERBOSE=1)
    rounds, sizes = zip(*(map(int, line.split()) for line in output.splitlines()), strict=True)
    assert native >= rounds[-1] // 2, f"only {native} of {rounds[-1]} pipelines were compiled"
    settled, *later = sizes[len(sizes) // 5 - 1 :]
    return Endurance(rounds[-1], native, settled, max(later))
