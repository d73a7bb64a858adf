"""The plugin that runs beside every tool, and records for `coverage` what the tool was shown."""

import os
import sys
from pathlib import Path

from vkscope.public import Cause, Command, Failure, Plugin
from vkscope.running import coverage, records
from vkscope.running.coverage import Counter

_WORK = {
    "vkCmdDispatch": Counter.DISPATCHES,
    "vkCmdDraw": Counter.DRAWS,
    **dict.fromkeys(
        ("vkCmdCopy", "vkCmdFill", "vkCmdUpdate", "vkCmdClear", "vkCmdBlit", "vkCmdResolve"),
        Counter.TRANSFERS,
    ),
}
_MOST_GAPS = 100  # of each sort in one process: a loop may be refused for ever


class Census(Plugin):
    def __init__(self) -> None:
        self._files: list[records.RecordWriter] = []
        self._counters: list[memoryview] = []
        self._work: dict[str, list[Counter]] = {}
        self._gaps: dict[bool, set[str]] = {False: set(), True: set()}
        process = {
            "process": os.getpid(),
            "parent": os.getppid(),
            "name": Path("/proc/self/comm").read_text(errors="replace").strip(),
        }
        for folder in map(Path, filter(records.is_open, coverage.inherited_folders())):
            name, counters = records.map_counters(folder, len(Counter))
            self._counters.append(counters)
            self._files.append(records.RecordWriter(folder, coverage.SUFFIX))
            self._files[-1].append(process | {"counters": name})
        if util := sys.modules.get("multiprocessing.util"):
            # Its workers leave through `_exit`, which would look like a crash.
            util.Finalize(None, self.close, exitpriority=0)

    def device_create(self) -> None:
        self._count(Counter.DEVICES_CREATED)

    def device_destroy(self, abandons_work: bool) -> None:
        self._count(Counter.DEVICES_DESTROYED)
        if abandons_work:
            self._gap("submitted work never completed, since the program did not wait for it")

    def device_lost(self, failure: Failure) -> None:
        self._gap(f"{failure.subject} was lost: {failure.message}")

    def call_failed(self, failure: Failure) -> None:
        if failure.cause is not Cause.CIRCUMSTANCE:
            text = f"{failure.subject} failed: {failure.message}"
            self._gap(text, is_invalid_usage=failure.cause is Cause.INVALID)

    def command_begin(self, command: Command) -> None:
        name = command.name
        if name not in self._work:
            self._work[name] = [kind for start, kind in _WORK.items() if name.startswith(start)]
        for counter in (Counter.COMMANDS_BEGUN, *self._work[name]):
            self._count(counter)

    def command_complete(self, command: Command) -> None:
        self._count(Counter.COMMANDS_COMPLETED)

    def close(self) -> None:
        self._count(Counter.CLOSED)

    def _count(self, counter: Counter) -> None:
        for counters in self._counters:
            counters[counter] += 1

    def _gap(self, text: str, *, is_invalid_usage: bool = False) -> None:
        known = self._gaps[is_invalid_usage]
        if text not in known and len(known) < _MOST_GAPS:
            known.add(text)
            for file in self._files:
                file.append({"gap": text, "is_invalid_usage": is_invalid_usage})
