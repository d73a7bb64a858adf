"""What a run's tool was shown, and what it missed, from the `census` of each process.

A tool that was shown nothing finds nothing, so a report is believed only together with this.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from vkscope.running import records
from vkscope.running.supervision import INHERITED, Streams, supervise
from vkscope.runtime.observation.plugins.registry import FAILURE_MARK

PLUGIN = f"{__package__}.census"
SUFFIX = ".census"
_OMISSIONS = ".omissions"
_VARIABLE = "VKSCOPE_CENSUS_FOLDERS"  # private: one for each run that the process is inside
# Rust programs read it. Not "1", for which wgpu's Python package looks for another library.
_FOR_SOURCE_LINES = {"WGPU_DEBUG": "true"}


class Counter(IntEnum):
    DISPATCHES = 0
    DRAWS = 1
    TRANSFERS = 2
    COMMANDS_BEGUN = 3
    COMMANDS_COMPLETED = 4
    DEVICES_CREATED = 5
    DEVICES_DESTROYED = 6
    CLOSED = 7


@dataclass(frozen=True)
class Coverage:
    processes: int = 0  # that did any of this work
    dispatches: int = 0
    draws: int = 0
    transfers: int = 0
    devices: int = 0
    gaps: tuple[str, ...] = ()  # why work may be missing

    def __add__(self, other: Coverage) -> Coverage:
        return Coverage(
            self.processes + other.processes,
            self.dispatches + other.dispatches,
            self.draws + other.draws,
            self.transfers + other.transfers,
            self.devices + other.devices,
            tuple(dict.fromkeys((*self.gaps, *other.gaps))),
        )

    def with_gap(self, text: str) -> Coverage:
        return self + Coverage(gaps=(text,))


def inherited_folders() -> list[str]:
    return list(filter(None, os.environ.get(_VARIABLE, "").split(os.pathsep)))


def environment_for(folder: Path) -> dict[str, str]:
    return {_VARIABLE: os.pathsep.join([*inherited_folders(), str(folder)])}


def record_gap(text: str) -> None:
    """For a tool that was shown some work, and could not do all that it should with it."""
    for folder in filter(records.is_open, inherited_folders()):
        with closing(records.RecordWriter(Path(folder), _OMISSIONS)) as file:
            file.append({"gap": text})


def supervise_tool(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    poll: Callable[[], None] = lambda: None,
    interrupt: Callable[[], None] | None = None,
    *,
    reports_invalid_usage: bool = False,
    streams: Streams = INHERITED,
) -> tuple[int, Coverage]:
    """As `supervise`, for an environment that loads `PLUGIN`."""
    variables = {**_FOR_SOURCE_LINES, **environment, **environment_for(folder)}
    status = supervise(command, variables, folder, poll, interrupt, streams)
    covered = read(folder, reports_invalid_usage=reports_invalid_usage, supervised=True)
    if status < 0:
        covered = covered.with_gap(
            f"the program was ended by signal {-status} ({signal.strsignal(-status)})"
        )
    if (folder / FAILURE_MARK).exists():
        covered = covered.with_gap("a plugin failed")
    return status, covered


def read(folder: Path, *, reports_invalid_usage: bool, supervised: bool = False) -> Coverage:
    """If `supervised`, the caller has seen how its own child ended."""
    omissions = records.RecordReader(folder, _OMISSIONS).unread().values()
    total = Coverage() + Coverage(gaps=tuple(x["gap"] for file in omissions for x in file))
    for path, unread in records.RecordReader(folder, SUFFIX).unread().items():
        if (process := next(unread, None)) is None:
            continue
        counts = records.read_counters(process["counters"])
        work = counts[Counter.DISPATCHES], counts[Counter.DRAWS], counts[Counter.TRANSFERS]
        gaps = [x["gap"] for x in unread if not (reports_invalid_usage and x["is_invalid_usage"])]
        if process["process"] == os.getpid():
            if _is_in_a_command(counts):
                gaps.append("a command had not completed at the end")
        elif not counts[Counter.CLOSED]:
            is_our_child = supervised and process["parent"] == os.getpid()
            who = f"process {process['process']} ({process['name']})"
            gaps += (f"{who} {x}" for x in _cut_short(path, counts, is_our_child))
        total += Coverage(int(any(work)), *work, counts[Counter.DEVICES_CREATED], tuple(gaps))
    return total


def _is_in_a_command(counts: memoryview) -> bool:
    return counts[Counter.COMMANDS_BEGUN] > counts[Counter.COMMANDS_COMPLETED]


def _cut_short(path: Path, counts: memoryview, is_our_child: bool) -> Iterator[str]:
    """Of a process that has not closed its plugins. Only its parent can tell `_exit` from death."""
    if counts[Counter.DEVICES_CREATED] == counts[Counter.DEVICES_DESTROYED] > 0:
        return
    if records.has_writer(path):
        yield "was still running at the end"
    elif _is_in_a_command(counts):
        yield "died in the middle of a command"
    elif not is_our_child:
        yield "died, or called _exit, before it had finished with the driver"
