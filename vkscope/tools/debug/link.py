"""Between a stopped process and the command, which has the terminal: lines of JSON on a socket.

The command accepts one connection at a time, so processes take turns at the prompt. It greets the
process, which sends pairs of "say", "error", "ask" or "quit" and a text, and hangs up to run on.
Only "ask" is answered, with a command line. If the command hangs up, the process ends.
"""

import json
import os
import signal
import socket
from pathlib import Path
from typing import Protocol

NAME = "debug"
SOCKET = "debugger-socket"
INTERRUPT = "debugger-interrupt"  # a file that exists from Ctrl-C to the next stop


class Quit(Exception):
    """Ends the session, and the program with it."""


class Console(Protocol):
    def say(self, text: str) -> None: ...

    def error(self, text: str) -> None: ...

    def ask(self) -> str: ...


class RemoteConsole:
    """Making one waits for this process's turn."""

    def __init__(self, folder: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)  # The host may have set a default.
        self._socket.connect(str(folder / SOCKET))
        self._answers = self._socket.makefile("rb")
        self._receive()

    def say(self, text: str) -> None:
        self._send("say", text)

    def error(self, text: str) -> None:
        self._send("error", text)

    def ask(self) -> str:
        self._send("ask", "")
        return self._receive()

    def quit(self) -> None:
        self._send("quit", "")
        self._receive()

    def close(self) -> None:
        self._answers.close()
        self._socket.close()

    def _send(self, *message: str) -> None:
        self._socket.sendall(f"{json.dumps(message)}\n".encode(), socket.MSG_NOSIGNAL)

    def _receive(self) -> str:
        if not (line := self._answers.readline()):
            os.kill(os.getpid(), signal.SIGKILL)
        return str(json.loads(line))


def serve(connection: socket.socket, console: Console) -> None:
    """Relays one stop."""
    with connection, connection.makefile("rb") as messages:
        connection.sendall(b'""\n')
        for kind, text in map(json.loads, messages):
            if kind == "quit":
                raise Quit
            if kind == "ask":
                connection.sendall(f"{json.dumps(console.ask())}\n".encode())
            else:
                (console.error if kind == "error" else console.say)(text)
