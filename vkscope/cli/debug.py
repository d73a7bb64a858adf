"""`vkscope debug`: the prompt, on a terminal or from scripts."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from vkscope.cli import verdicts
from vkscope.cli.console import Console
from vkscope.running import coverage
from vkscope.running.supervision import end_as, run_folder
from vkscope.running.verdict import FAILED_STATUS
from vkscope.tools.debug import launching
from vkscope.tools.debug.answers import SavedAnswers
from vkscope.tools.debug.link import Listener, Quit
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.requests import Notice


def _run(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    console: Console,
    listener: Listener,
) -> tuple[int, coverage.Coverage]:
    prompt = Prompt(console.say, SavedAnswers.begin(folder))
    prompt.converse(console)

    def relay() -> None:
        if not (process := listener.accept()):
            return
        with contextlib.closing(process), contextlib.suppress(ConnectionError):  # It has died.
            if isinstance(process.event, Notice):
                for line in process.event.lines:
                    console.say(line)
            else:
                prompt.enter(process.event, process)
                prompt.announce()
                prompt.converse(console)

    def interrupt() -> None:
        if listener.is_interrupting:
            raise Quit
        listener.interrupt()
        console.say("")
        console.say("[Stopping at the next shader instruction. Ctrl-C again quits.]")

    return coverage.supervise_tool(
        command, environment, folder, relay, interrupt if console.is_interactive else None
    )


@verdicts.tool_command
@click.option(
    "-x",
    "scripts",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    metavar="FILE",
    help="Run the debugger commands in FILE. Repeatable.",
)
@click.option("--batch", is_flag=True, help="After the scripts, detach instead of prompting.")
@click.option("--check", is_flag=True, help="Also run the checker, and stop at each finding.")
def debug(
    command: Sequence[str], scripts: Sequence[Path], batch: bool, check: bool, **flags: object
) -> None:
    """Run a program and stop inside its shaders, as in gdb."""
    with run_folder() as folder, contextlib.closing(Listener(folder)) as listener:
        environment = launching.environment(flags, folder, checks=check)
        console = Console(scripts, batch)
        try:
            status, covered = _run(command, environment, folder, console, listener)
        except Quit:
            end_as(FAILED_STATUS if console.has_failed or listener.findings else 0)
    ending = launching.Ending(status, listener.findings, verdicts.judge(covered, "debugged", flags))
    if unread := console.unread():
        console.say(f"{unread}: not run, since the program has ended")
    for line in ending.lines():
        console.say(line)
    end_as(ending.status)
