"""`vkscope capture`: saves chosen dispatches of a program."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from vkscope.cli import verdicts
from vkscope.cli.captures import FOLDER, Captures
from vkscope.running import coverage
from vkscope.running.environment import driver_environment
from vkscope.running.refusal import RefusalError
from vkscope.running.supervision import end_as, run_folder
from vkscope.running.verdict import FAILED_STATUS
from vkscope.runtime.base import messages
from vkscope.tools.capture.request import OF_CHOICE

_MOST_PIPELINES_SHOWN = 40


@verdicts.tool_command
@click.option(
    "-o", "--output", "folder", type=FOLDER, metavar="FOLDER", required=True, help="Save them here."
)
@click.option(
    "--pipeline",
    "pipelines",
    metavar="NAME",
    multiple=True,
    help="Only of this pipeline, by name or number. * and ? are wildcards. Repeatable.",
)
@click.option(
    "--dispatch",
    "dispatches",
    metavar="N[-M][,...]",
    multiple=True,
    help="Those with these numbers, as findings give them, and not the first of each pipeline.",
)
def capture(
    command: Sequence[str],
    folder: Path,
    pipelines: tuple[str, ...],
    dispatches: Sequence[str],
    **flags: object,
) -> None:
    """Run a program and save dispatches for `vkscope replay`."""
    numbers = tuple(_numbers(dispatches))
    environment = driver_environment(flags, tools=[OF_CHOICE, coverage.PLUGIN])
    captures = Captures(folder)
    with run_folder() as shared:
        request = captures.request(shared, pipelines, numbers)
        status, covered = coverage.supervise_tool(
            command, environment | request.environment, shared
        )
        captures.collect(request)
    for path, dispatch in captures.files.items():
        messages.say(f"{path}: {dispatch}")
    captures.announce()
    lacks_match = bool(captures.pipelines) and not (captures.files or captures.errors)
    if lacks_match:
        names = list(captures.pipelines)
        more = ", ..." if len(names) > _MOST_PIPELINES_SHOWN else ""
        listed = ", ".join(names[:_MOST_PIPELINES_SHOWN])
        messages.say(f"no dispatch was one of those chosen; the pipelines were {listed}{more}")
    verdict = verdicts.judge(covered, "watched", flags)
    verdicts.announce(verdict)
    is_empty = not (captures.files or flags["allow_no_work"])
    failed = lacks_match or is_empty or captures.errors
    end_as(verdict.status(status) or (FAILED_STATUS if failed else 0))


def _numbers(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    for item in (item.strip() for text in texts for item in text.split(",")):
        found = re.fullmatch(r"([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?", item)
        if not found or not 0 < int(found[1]) <= int(found[2] or found[1]):
            raise RefusalError(f"--dispatch takes numbers from 1, such as 7 or 3-5,9, not {item!r}")
        yield int(found[1]), int(found[2] or found[1])
