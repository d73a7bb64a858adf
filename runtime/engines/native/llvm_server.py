"""The program in LLVM's own process. `llvm_process` starts it, with a socket for standard input.

A request is a text, with the processor seconds and the bytes of address space that it may take. An
answer is an `Outcome` and its content. Going past either limit kills the process. It also ends when
it is idle or has served its number, and at once when the socket is closed, as by the host's end.
"""

import ctypes
import enum
import marshal
import os
import resource
import select
import signal
import threading
from contextlib import suppress

from vkscope.runtime.base.errors import UnsupportedError, is_out_of_memory
from vkscope.runtime.engines.native import llvm_here

IDLE_SECONDS = 10
MOST_REQUESTS = 1000
_SOCKET, _FIRST_INHERITED = 0, 3
_STACK_BYTES = 120 << 20  # LLVM recurses. Linux leaves at least 128 MiB for the stack to grow in.
_PR_SET_DUMPABLE = 4


class Outcome(enum.IntEnum):
    OBJECT_FILE = enum.auto()
    UNSUPPORTED = enum.auto()
    NO_MEMORY = enum.auto()
    FAULT = enum.auto()


def serve() -> None:
    os.closerange(_FIRST_INHERITED, os.sysconf("SC_OPEN_MAX"))
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))
    _set_limit(resource.RLIMIT_STACK, _STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1])
    inherited_room, _ = resource.getrlimit(resource.RLIMIT_AS)
    threading.Thread(target=_end_with_the_socket, daemon=True).start()
    with suppress(Exception):  # The first request will meet it again, and report it.
        llvm_here.load()
    with os.fdopen(_SOCKET, "rb") as requests, os.fdopen(_SOCKET, "wb", closefd=False) as answers:
        for _ in range(MOST_REQUESTS):
            if not select.select([_SOCKET], [], [], IDLE_SECONDS)[0]:
                break
            text, seconds, room = marshal.load(requests)
            _set_limit(resource.RLIMIT_AS, room, inherited_room)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            outcome, content = _compile(text)
            signal.setitimer(signal.ITIMER_PROF, 0)
            marshal.dump((outcome.value, content), answers)
            answers.flush()


def _set_limit(kind: int, wanted: int, ceiling: int) -> None:
    soft = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
    resource.setrlimit(kind, (soft, resource.getrlimit(kind)[1]))


def _end_with_the_socket() -> None:
    closing = select.poll()
    closing.register(_SOCKET, select.POLLRDHUP)
    closing.poll()
    os._exit(0)


def _compile(text: str) -> tuple[Outcome, bytes | str]:
    try:
        return Outcome.OBJECT_FILE, llvm_here.object_file(text)
    except UnsupportedError as error:
        return Outcome.UNSUPPORTED, str(error)
    except Exception as error:
        return Outcome.NO_MEMORY if is_out_of_memory(error) else Outcome.FAULT, repr(error)
