"""`vkscope trace`: runs the trace tool, and merges what it recorded in each process."""

import heapq
import itertools
import json
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import click

from vkscope.cli import verdicts
from vkscope.cli.output import FILE, TRACE, Output, keep_apart
from vkscope.running import coverage, records
from vkscope.running.environment import driver_environment
from vkscope.running.supervision import end_as, run_folder
from vkscope.runtime.base import messages
from vkscope.tools import trace as tool

_BATCH = 2000  # Events shown between two chances to forward a signal.
_COLOURS = {
    "memory_map": "cyan",
    "memory_unmap": "cyan",
    "host_memory_load": "green",
    "host_memory_store": "yellow",
}


class Recording:
    """The files in a run's folder, which may still be growing."""

    def __init__(self, folder: Path) -> None:
        self.count = 0
        self._reader = records.RecordReader(folder, tool.SUFFIX)
        self._start = time.monotonic()
        self._backlog: Iterator[tool.Event] = iter(())

    def new_events(self, limit: int | None = None) -> Iterator[tool.Event]:
        """Those that no earlier call gave, in order of time."""
        return itertools.islice(self._unread(), limit)

    def _unread(self) -> Iterator[tool.Event]:
        # `chain` keeps the backlog from being closed when a caller stops at its limit.
        yield from itertools.chain(self._backlog)
        self._backlog = self._merge()
        yield from itertools.chain(self._backlog)

    def _merge(self) -> Iterator[tool.Event]:
        files = self._reader.unread().values()
        for event in heapq.merge(*files, key=itemgetter("time")):
            self.count += 1
            yield event | {"time": round(event["time"] - self._start, 6)}


def _show(events: Iterator[tool.Event]) -> None:
    for event in events:
        when = click.style(f"{event['time']:8.3f} [{event['process']}]", dim=True)
        name = click.style(f"{event['event']:<17}", _COLOURS.get(event["event"], "magenta"))
        click.echo(f"{when} {name} {tool.describe(event)}", err=True)


@verdicts.tool_command
@click.option(
    "--output",
    "-o",
    type=FILE,
    metavar="FILE",
    help="Write the events to FILE as JSON Lines, instead of showing them.",
)
def trace(command: Sequence[str], output: Path | None, **flags: object) -> None:
    """Run a program and show its commands and memory traffic."""
    environment = driver_environment(flags, tools=[tool.__name__, coverage.PLUGIN])
    file = output and Output(output, TRACE)
    if file:
        keep_apart([file], command)
        if shutil.which(command[0]):  # A mistyped name should not cost the last trace.
            file.discard()
    with run_folder() as folder:
        environment |= records.environment_for(tool.NAME, folder)
        recording = Recording(folder)
        poll = (lambda: None) if file else (lambda: _show(recording.new_events(_BATCH)))
        status, covered = coverage.supervise_tool(command, environment, folder, poll)
        verdict = verdicts.judge(covered, "traced", flags)
        events = recording.new_events()
        first = list(itertools.islice(events, 1))
        if recording.count:  # Maps and the host's accesses are worth tracing by themselves.
            verdict = replace(verdict, allows_no_work=True)
        if file:
            with file.open() as stream:
                header = tool.FORMAT | {"command": command} | verdict.to_json()
                lines = itertools.chain([header], first, events)
                stream.writelines(f"{json.dumps(each)}\n" for each in lines)
            messages.say(f"wrote {recording.count} events to {output}")
        else:
            _show(itertools.chain(first, events))
    verdicts.announce(verdict)
    end_as(verdict.status(status))
