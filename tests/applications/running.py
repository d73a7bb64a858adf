"""One run of one program: its verdict and its times."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests import harness
from tests.icd.presentation.windows import server


@dataclass(frozen=True)
class Driver:
    manifest: Path
    device: str  # how the device's name starts


@dataclass(frozen=True)
class Times:
    """In seconds, for the process and all that it started."""

    wall: float
    processor: float


class RunError(Exception):
    """Why a run does not count, and what it printed."""


@contextlib.contextmanager
def display_for(application):
    """The variables for `run`. The server is started apart, to be no part of a program's time."""
    if application.needs_display:
        with server() as (_, display):
            yield {"DISPLAY": display}
    else:
        yield {}


def run(program, flags, driver, *, timeout=harness.TIMEOUT, **variables):
    path = os.pathsep.join(map(str, (*program.folders, os.environ["PATH"])))
    settings = {name: text for name, text in os.environ.items() if name.startswith("VKSCOPE_")}
    # ggml hides devices of type CPU, such as lavapipe, unless it is told which one to use.
    variables |= {"MESA_SHADER_CACHE_DISABLE": "true", "VKSCOPE_CACHE": "off"}
    variables |= {"GGML_VK_VISIBLE_DEVICES": 0, **settings}
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # An installed vkscope has its bytecode.
    environment = harness.environment(driver.manifest, PATH=path, **variables)
    started = _now()
    status, output = _complete([*program.command, *flags], environment, timeout)
    ended = _now()
    if problem := _problem(status, output, driver):
        raise RunError(f"{problem} on {driver.device}\n{output[-4000:]}")
    return Times(ended.wall - started.wall, ended.processor - started.processor)


def _now():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Times(time.perf_counter(), usage.ru_utime + usage.ru_stime)


def _complete(command, environment, timeout):
    """The status is None if time ran out. Nothing that the program started outlives it."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        command, env=environment, text=True, errors="replace", process_group=0, **streams
    ) as child:
        try:
            output, _ = child.communicate(timeout=timeout)
            return child.returncode, output
        except subprocess.TimeoutExpired as expired:
            return None, (expired.output or b"").decode(errors="replace")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def _problem(status, output, driver):
    if status is None:
        return "timed out"
    if status:
        return f"exit status {status}" if status > 0 else signal.strsignal(-status)
    if not re.search(r"^PASS ", output, re.MULTILINE):
        return "printed no verdict"
    if not re.search(rf"^device: {re.escape(driver.device)}", output, re.MULTILINE):
        return "did not run"
    if re.search(r"^vkscope: (?!imitating )", output, re.MULTILINE):
        return "a complaint from the driver"
    return None
