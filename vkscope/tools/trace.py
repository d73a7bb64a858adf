"""Records every event.

In a run, each process has a file of records. Outside one, events go to stderr in readable form.
"""

import os
import time
from typing import Any

import vkscope
from vkscope.running import records

FORMAT = {"format": "vkscope-trace", "version": 1}
NAME = "trace"
SUFFIX = ".trace"
DATA_LIMIT = 16  # Bytes kept of each store.

Event = dict[str, Any]


def describe(event: Event) -> str:
    """What follows the event's name on a line for people."""
    if "memory" not in event:
        return f"#{event['command']} {event['command_name']}"
    name = event["memory_name"]
    text = f"memory {name!r}" if name else f"memory {event['memory']}"
    if "size" in event:
        text += f", {event['size']:,} bytes at offset {event['offset']:,}"
    if "command" in event:
        text += f", by #{event['command']} {event['command_name']}"
    elif "origin" in event:
        text += ", by pointer"
        if event["granularity"] >= 1024:
            text += f" (to {event['granularity'] // 1024} KiB)"
    if "data" in event:
        data = bytes.fromhex(event["data"])
        text += f": {data.hex(' ', -4)}{' ...' if len(data) < event['size'] else ''}"
    return text


def _command(command: vkscope.Command | None) -> Event:
    return {"command": command.id, "command_name": command.name} if command else {}


def _memory(memory: vkscope.Memory) -> Event:
    return {"memory": memory.id, "memory_name": memory.name, "base": memory.base}


class Trace(vkscope.Plugin):
    def __init__(self) -> None:
        folder = records.inherited_folder(NAME)
        self._file = records.RecordWriter(folder, SUFFIX) if folder else None

    def command_begin(self, command: vkscope.Command) -> None:
        self._record("command_begin", _command(command))

    def command_complete(self, command: vkscope.Command) -> None:
        self._record("command_complete", _command(command))

    def memory_map(self, memory: vkscope.Memory, base: int, offset: int, size: int) -> None:
        self._record("memory_map", _memory(memory) | {"offset": offset, "size": size})

    def memory_unmap(self, memory: vkscope.Memory, base: int) -> None:
        self._record("memory_unmap", _memory(memory))

    def host_memory_load(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._record("host_memory_load", self._access(memory, address, size))

    def host_memory_store(
        self, memory: vkscope.Memory, address: int, size: int, data: bytes
    ) -> None:
        members = self._access(memory, address, size) | {"data": data[:DATA_LIMIT].hex()}
        self._record("host_memory_store", members)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _access(self, memory: vkscope.Memory, address: int, size: int) -> Event:
        access = self.host_access()
        return {
            **_memory(memory),
            "offset": address - memory.base,
            "size": size,
            "origin": access.origin.value,
            "granularity": access.granularity,
            **_command(access.command),
        }

    def _record(self, name: str, members: Event) -> None:
        # Every process reads the same monotonic clock, so their files can be merged by it.
        event = {"time": time.monotonic(), "process": os.getpid(), "event": name, **members}
        if self._file is None:
            os.write(2, f"{name:<17} {describe(event)}\n".encode())
        else:
            self._file.append(event)
