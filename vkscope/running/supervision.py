"""Running a program so that whoever started us cannot tell that we stand in between.

It keeps our streams, descriptors and process group. Signals sent to us reach it, and we end as it
ended. Every process that it starts shares one folder, where plugins leave what outlives a crash.
"""

import contextlib
import ctypes
import gc
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from vkscope.running.descendants import kill_with_descendants
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base import messages
from vkscope.runtime.observation.plugins.registry import FAILURE_MARK, RUN_FOLDER_VARIABLE

_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_FORWARDED = _FROM_KEYBOARD | {
    signal.SIGHUP,
    signal.SIGTERM,
    signal.SIGALRM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_SI_KERNEL = 0x80
_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.05


class Streams(NamedTuple):
    """Descriptors for the program to have in place of ours."""

    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None


INHERITED = Streams()


@contextlib.contextmanager
def run_folder() -> Iterator[Path]:
    # A daemon that the program left behind may still be writing there.
    with tempfile.TemporaryDirectory(prefix="vkscope-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    poll: Callable[[], None] = lambda: None,
    interrupt: Callable[[], None] | None = None,
    streams: Streams = INHERITED,
) -> int:
    """Run `command` to its end, calling `poll` meanwhile. A negative status is a signal.

    With `interrupt`, Ctrl-C calls that and the program never sees it. If either of the two
    raises, the program is killed.
    """
    awaited = _FORWARDED | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the status would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    prctl = ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))  # The one we cannot forward.
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if interrupt:  # Shells unblock signals, and some programs handle one that was ignored.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})

    variables = {**environment, RUN_FOLDER_VARIABLE: str(folder)}
    try:
        child = subprocess.Popen(
            command, env=variables, close_fds=False, preexec_fn=prepare, **streams._asdict()
        )
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126  # As in a shell.
        raise RefusalError(f"cannot run {command[0]}: {error.strerror}", status) from None
    try:
        while child.poll() is None:
            received = signal.sigtimedwait(awaited, _POLL_SECONDS)
            if received and interrupt and received.si_signo == signal.SIGINT:
                interrupt()
            elif received and received.si_signo in _FORWARDED:
                # The terminal signals the whole process group, so the program has had that one.
                typed = received.si_signo in _FROM_KEYBOARD and received.si_code == _SI_KERNEL
                if not typed:
                    child.send_signal(received.si_signo)
            poll()
    except BaseException:
        if child.poll() is None:
            kill_with_descendants(child.pid)
        raise
    # What is pending was meant for the program. From here on, a signal is meant for us.
    while signal.sigtimedwait(awaited, 0):
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if child.returncode == 0 and (folder / FAILURE_MARK).exists():
        messages.say("the program succeeded, but a plugin failed")
        return 1
    return child.returncode


def end_as(status: int) -> NoReturn:
    """Exit with a status from `supervise`, dying of the same signal if the program did."""
    if status < 0:
        number = -status
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the program's.
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
        os.kill(os.getpid(), number)
        status = 128 + number  # The first process of a container is not killed by that.
    gc.freeze()  # Collecting as Python ends would be a sixth of a short run's own time.
    sys.exit(status)
