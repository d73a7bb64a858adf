"""Between a stopped process and the command, on a socket in the run's private folder.

The command accepts one connection at a time, so processes take turns. It greets the process, which
sends a `Notice` and hangs up, or sends `Stopped` and answers requests until one resumes it. If the
command hangs up, the process ends.
"""

import contextlib
import os
import pickle
import signal
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from vkscope.tools.debug import CommandError
from vkscope.tools.debug.requests import Notice, Reply, Request, Resume, Stopped, Target

NAME = "debug"
_SOCKET = "debugger-socket"
INTERRUPT = "debugger-interrupt"  # a file that exists from Ctrl-C to the next stop


class Quit(Exception):
    """Ends the session, and the program with it."""


@contextlib.contextmanager
def _address_in(folder: Path) -> Iterator[str]:
    """An address has room for 107 bytes, and a build system's TMPDIR can be longer."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{_SOCKET}"
    finally:
        os.close(descriptor)


class _End:
    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._incoming = connection, connection.makefile("rb")

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def _send(self, message: object) -> None:
        self._socket.sendall(pickle.dumps(message), socket.MSG_NOSIGNAL)

    def _receive(self) -> Any:
        try:
            return pickle.load(self._incoming)
        except (EOFError, pickle.UnpicklingError):
            raise ConnectionError("the other end has gone") from None


class Turn(_End):
    """The process's end. Making one waits for its turn."""

    def __init__(self, folder: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(None)  # The host may have set a default.
        with _address_in(folder) as address:
            connection.connect(address)
        super().__init__(connection)
        with _ending_on_hang_up():
            self._receive()

    def tell(self, notice: Notice) -> None:
        with _ending_on_hang_up():
            self._send(notice)

    def serve(self, stopped: Stopped, target: Target) -> None:
        with _ending_on_hang_up():
            self._send(stopped)
            while True:
                request = self._receive()
                try:
                    reply = target.ask(request)
                except CommandError as error:
                    self._send(error)
                    continue
                self._send(reply)
                if isinstance(request, Resume):
                    return


@contextlib.contextmanager
def _ending_on_hang_up() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        os.kill(os.getpid(), signal.SIGKILL)


class Process(_End):
    """The command's end, and a `Target`. Raises ConnectionError once the process has died."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self._send(None)
        self.event: Stopped | Notice = self._receive()

    def ask(self, request: Request[Reply]) -> Reply:
        self._send(request)
        if isinstance(reply := self._receive(), CommandError):
            raise reply
        if isinstance(request, Resume):
            self._incoming.read()  # It hangs up once it has saved the session.
        return cast(Reply, reply)


class Listener:
    def __init__(self, folder: Path) -> None:
        self._interruption = folder / INTERRUPT
        self._socket = socket.socket(socket.AF_UNIX)
        with _address_in(folder) as address:
            self._socket.bind(address)
        self._socket.listen()
        self._socket.setblocking(False)
        self.fileno: Callable[[], int] = self._socket.fileno
        self.close = self._socket.close
        self.findings = 0  # that any process has told of, or stopped for

    @property
    def is_interrupting(self) -> bool:
        return self._interruption.exists()

    def interrupt(self) -> None:
        self._interruption.touch()

    def accept(self) -> Process | None:
        """The process that has waited longest, if any."""
        try:
            process = Process(self._socket.accept()[0])
        except (BlockingIOError, ConnectionError):
            return None
        if isinstance(process.event, Stopped):
            self._interruption.unlink(missing_ok=True)
        if process.event.is_finding:
            self.findings += 1
        return process
