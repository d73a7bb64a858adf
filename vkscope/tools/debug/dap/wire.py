"""The protocol's messages, each a header and a JSON object."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from vkscope.running.refusal import RefusalError
from vkscope.tools.debug import CommandError
from vkscope.tools.debug.link import Quit

Body = dict[str, Any]
Member = TypeVar("Member")

_LENGTH = re.compile(rb"^content-length: *(\d{1,9})\r?$", re.IGNORECASE | re.MULTILINE)
_MOST_HEADER_BYTES = 1024
_MOST_BYTES = 16 << 20
_JSON_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}


class WireError(RefusalError):
    """No more can be understood."""


@dataclass(frozen=True)
class Arguments:
    """A JSON object from the editor. A member that is null counts as absent."""

    members: Body

    def get(self, name: str, default: Member) -> Member:
        """It must have the type of `default`."""
        return default if self.members.get(name) is None else self.required(name, type(default))

    def required(self, name: str, kind: type[Member]) -> Member:
        if type(value := self.members.get(name)) is not kind:
            raise CommandError(f'"{name}" must be {_JSON_NAMES.get(kind, "an object")}.')
        return value

    def object(self, name: str) -> Arguments:
        return Arguments(self.get(name, {}))

    def strings(self, name: str) -> list[str]:
        return self._list(name, str, "strings")

    def objects(self, name: str) -> list[Arguments]:
        return [Arguments(each) for each in self._list(name, dict, "objects")]

    def _list(self, name: str, kind: type[Member], noun: str) -> list[Member]:
        items: list[Member] = self.get(name, [])
        if not all(isinstance(each, kind) for each in items):
            raise CommandError(f'"{name}" must be a list of {noun}.')
        return items


@dataclass(frozen=True)
class Message:
    """A request from the editor."""

    number: int
    command: str
    members: Arguments


class Wire:
    """On standard input and output."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._sent = 0
        self._events: list[Body] = []

    def fileno(self) -> int:
        return sys.stdin.fileno()

    def receive(self) -> Iterator[Message]:
        """Reads once, and gives the requests that are now whole."""
        if not (data := os.read(self.fileno(), 1 << 16)):
            raise Quit
        self._unread += data
        while (content := self._next_content()) is not None:
            try:
                message = Arguments(dict(json.loads(content)))
                if message.required("type", str) == "request":
                    number, command = message.required("seq", int), message.required("command", str)
                    yield Message(number, command, message)
            except (ValueError, TypeError, RecursionError, CommandError) as error:
                raise WireError(f"the editor's message is malformed: {error}") from None

    def _next_content(self) -> bytes | None:
        end = self._unread.find(b"\r\n\r\n", 0, _MOST_HEADER_BYTES)
        if end < 0 and len(self._unread) < _MOST_HEADER_BYTES:
            return None
        if end < 0 or not (header := _LENGTH.search(bytes(self._unread[:end]))):
            raise WireError("the editor's message has no Content-Length header")
        if (length := int(header[1])) > _MOST_BYTES:
            raise WireError(f"the editor's message is longer than {_MOST_BYTES} bytes")
        start = end + 4
        if len(self._unread) < start + length:
            return None
        content = bytes(self._unread[start : start + length])
        del self._unread[: start + length]
        return content

    def respond(self, request: Message, body: Body | CommandError | None) -> None:
        response: Body = {"request_seq": request.number, "command": request.command}
        if isinstance(body, CommandError):
            response |= {"success": False, "message": str(body), "body": {}}
        else:
            response |= {"success": True, "body": body or {}}
        self._send({"type": "response", **response})
        self.flush()

    def event(self, name: str, **body: object) -> None:
        """It waits for `flush`, so that it follows the response to what caused it."""
        self._events.append({"type": "event", "event": name, "body": body})

    def flush(self) -> None:
        events, self._events = self._events, []
        for each in events:
            self._send(each)

    def _send(self, message: Body) -> None:
        self._sent += 1
        content = json.dumps({"seq": self._sent, **message}).encode()
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(content), content))
        sys.stdout.buffer.flush()
