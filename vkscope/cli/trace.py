"""`vkscope trace`: runs the trace tool, and merges what it recorded in each process."""

import heapq
import itertools
import json
import time
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import click

from vkscope.cli.output import check_writable
from vkscope.running.environment import driver_environment, running_command
from vkscope.running.supervision import end_as, run_folder, supervise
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
        self._folder = folder
        self._start = time.monotonic()
        self._positions: dict[Path, int] = {}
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
        files = map(self._read, self._folder.glob(f"*{tool.SUFFIX}"))
        for event in heapq.merge(*files, key=itemgetter("time")):
            self.count += 1
            yield event | {"time": round(event["time"] - self._start, 6)}

    def _read(self, path: Path) -> Iterator[tool.Event]:
        # Stop at the present end, or one busy process would hide the others.
        position, end = self._positions.get(path, 0), path.stat().st_size
        if position < end:
            with path.open("rb") as file:
                file.seek(position)
                while position < end and (line := file.readline()).endswith(b"\n"):
                    position = self._positions[path] = position + len(line)
                    yield json.loads(line)


def _show(recording: Recording, limit: int | None = None) -> None:
    for event in recording.new_events(limit):
        when = click.style(f"{event['time']:8.3f} [{event['process']}]", dim=True)
        name = click.style(f"{event['event']:<17}", _COLOURS.get(event["event"], "magenta"))
        click.echo(f"{when} {name} {tool.describe(event)}", err=True)


@running_command
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write the events to FILE as JSON Lines, instead of showing them.",
)
def trace(command: Sequence[str], output: Path | None, **flags: object) -> None:
    """Run a program and show its commands and memory traffic."""
    environment = driver_environment(flags, tools=[tool.__name__])
    with run_folder() as folder:
        recording = Recording(folder)
        if output is None:
            status = supervise(command, environment, folder, lambda: _show(recording, _BATCH))
            _show(recording)
            if not recording.count:
                messages.say("no events: the program mapped no memory and ran no commands")
        else:
            check_writable(output)
            status = supervise(command, environment, folder)
            with output.open("w", encoding="utf-8") as file:
                print(json.dumps(tool.FORMAT | {"command": command}), file=file)
                file.writelines(f"{json.dumps(event)}\n" for event in recording.new_events())
            messages.say(f"wrote {recording.count} events to {output}")
    end_as(status)
