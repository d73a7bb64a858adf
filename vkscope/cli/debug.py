"""`vkscope debug`: holds the first prompt itself, and relays the rest from the program."""

import contextlib
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from vkscope.cli import verdicts
from vkscope.cli.console import Console
from vkscope.running import coverage, records
from vkscope.running.environment import driver_environment
from vkscope.running.supervision import end_as, run_folder
from vkscope.tools.debug import link
from vkscope.tools.debug.link import Quit
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.session import Session

_PLUGIN = "vkscope.tools.debug.plugin"
_CHECKER = "vkscope.tools.debug.findings"


def _run(
    command: Sequence[str], environment: Mapping[str, str], console: Console
) -> tuple[int, coverage.Coverage]:
    session = Session()
    Prompt(console, session).converse()
    with run_folder() as folder, socket.socket(socket.AF_UNIX) as listener:
        environment = {**environment, **records.environment_for(link.NAME, folder)}
        session.save(folder)
        listener.bind(str(folder / link.SOCKET))
        listener.listen()
        listener.setblocking(False)
        interruption = folder / link.INTERRUPT

        def relay() -> None:
            with contextlib.suppress(BlockingIOError, ConnectionError):  # The process has died.
                connection, _ = listener.accept()
                interruption.unlink(missing_ok=True)
                link.serve(connection, console)

        def interrupt() -> None:
            if interruption.exists():
                raise Quit
            interruption.touch()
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
    tools = [_PLUGIN, _CHECKER] if check else [_PLUGIN]
    environment = driver_environment(flags, [*tools, coverage.PLUGIN])
    console = Console(scripts, batch)
    try:
        status, covered = _run(command, environment, console)
    except Quit:
        end_as(int(console.has_failed))
    ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    console.say(f"[The program {ending}]")
    if unread := console.unread():
        console.say(f"{unread}: not run, since the program has ended")
    verdict = verdicts.judge(covered, "debugged", flags)
    for line in verdict.lines():
        console.say(f"vkscope: {line}")
    end_as(verdict.status(status))
