"""LLVM in processes of its own, which can be stopped, and whose end is not the host's.

Each runs `llvm_server` for one compilation at a time. None is the host's child, and all that the
host holds of one is a socket: closing that ends it.
"""

from __future__ import annotations

import atexit
import ctypes
import fcntl
import importlib.util
import marshal
import os
import select
import socket
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic

from vkscope.runtime.base import watchdog
from vkscope.runtime.base.errors import CompilerError, NoProcessError, UnsupportedError
from vkscope.runtime.capabilities import limits
from vkscope.runtime.engines.native import llvm_server
from vkscope.runtime.engines.native.llvm_server import Outcome

_PACKAGES = ("vkscope", "llvmlite", "_cffi_backend")
_PROGRAM = f"import sys; sys.path += sys.argv[1:]; import {llvm_server.__name__} as s; s.serve()"
_AFTER_STANDARD_STREAMS = 3
_LOOK_MILLISECONDS = 20

_open: set[_Server] = set()
_idle: list[_Server] = []


def _folder_with(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if not (spec and spec.origin):
        raise NoProcessError(f"LLVM's process cannot start without {package}")
    folder = Path(spec.origin).parent
    return folder.parent if spec.submodule_search_locations else folder


def _command() -> list[str | Path]:
    # Not `sys.executable`, which in a program that embeds Python may be that program.
    name = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
    options = "-ISB" if sys.dont_write_bytecode else "-IS"
    python = Path(sys.base_exec_prefix, "bin", name)
    return [python, options, "-c", _PROGRAM, *map(_folder_with, _PACKAGES)]


def _strings(strings: list[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(strings) + 1))(*strings, None)


def _detach(far_end: socket.socket) -> None:
    library = _folder_with("vkscope") / "vkscope" / "icd" / "generated" / "libvkscope_detach.so"
    command = list(map(os.fsencode, _command()))
    variables = [b"=".join(each) for each in os.environb.items() if each[0] != b"LD_PRELOAD"]
    detach = ctypes.CDLL(str(library)).vkscope_detach
    if error := detach(_strings(command), _strings(variables), far_end.fileno()):
        raise OSError(error, os.strerror(error), os.fsdecode(command[0]))


class _Server:
    def __init__(self) -> None:
        try:
            near_end, far_end = socket.socketpair()
            with near_end, far_end:
                far_end.setblocking(True)  # whatever the host's default
                _detach(far_end)
                number = fcntl.fcntl(near_end, fcntl.F_DUPFD_CLOEXEC, _AFTER_STANDARD_STREAMS)
        except OSError as error:
            raise NoProcessError(f"LLVM's process cannot start: {error}") from None
        self._socket, self._identity = socket.socket(fileno=number), os.fstat(number)
        self._socket.setblocking(True)
        _open.add(self)

    def _is_ours(self) -> bool:
        """A host may close every descriptor, and then use the number for a file of its own."""
        try:
            return os.path.samestat(os.fstat(self._socket.fileno()), self._identity)
        except OSError:
            return False

    def close(self) -> None:
        _open.discard(self)
        if self._is_ours():
            self._socket.close()
        else:
            self._socket.detach()

    def ask(self, request: bytes) -> tuple[int, bytes | str] | None:
        """None if the process has ended. It is kept for the next only if it answers."""
        answer = None
        try:
            with suppress(EOFError, ConnectionError):
                answer = self._exchange(request) if self._is_ours() else None
        finally:
            if answer:
                _idle.append(self)
            else:
                self.close()
        return answer

    def _exchange(self, request: bytes) -> tuple[int, bytes | str]:
        self._socket.sendall(request, socket.MSG_NOSIGNAL)
        arrival = select.poll()
        arrival.register(self._socket, select.POLLIN)
        with watchdog.preparing():
            while not arrival.poll(_LOOK_MILLISECONDS):
                watchdog.poll_preparation()
        with self._socket.makefile("rb") as answers:
            outcome, content = marshal.load(answers)
        return outcome, content


def _close_idle() -> None:
    while server := _take_idle():
        server.close()


def _disown_all() -> None:
    _idle.clear()
    for server in list(_open):
        server.close()


atexit.register(_close_idle)
os.register_at_fork(after_in_child=_disown_all)


def _take_idle() -> _Server | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def start_ahead() -> None:
    if not _idle:
        _idle.append(_Server())


def object_file(text: str) -> bytes:
    lines = text.count("\n")
    seconds = limits.LLVM_SECONDS + limits.LLVM_SECONDS_PER_LINE * lines
    room = limits.LLVM_BYTES + limits.LLVM_BYTES_PER_LINE * lines
    request = marshal.dumps((text, seconds, room))
    # One that was idle may have ended of its own accord.
    for find in (_take_idle, _Server):
        started = monotonic()
        if (server := find()) and (answer := server.ask(request)):
            return _unpack(*answer)
        if server and monotonic() - started >= seconds:
            raise UnsupportedError(f"LLVM was stopped at its limit of {seconds:.0f} s")
    raise CompilerError(f"LLVM's process crashed, or needed over {room >> 20} MiB")


def _unpack(outcome: int, content: bytes | str) -> bytes:
    if isinstance(content, bytes):
        return content
    if outcome == Outcome.UNSUPPORTED:
        raise UnsupportedError(content)
    raise MemoryError if outcome == Outcome.NO_MEMORY else RuntimeError(content)
