"""`vkscope profile`: runs the profiler, and reports what it counted in every process."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from vkscope.cli.output import check_writable
from vkscope.running.environment import driver_environment, running_command
from vkscope.running.supervision import end_as, run_folder, supervise
from vkscope.runtime.base import messages
from vkscope.tools.profile import merging, page, plugin, terminal

_FILE = click.Path(path_type=Path, readable=False)


@running_command
@click.option("--json", "json_file", type=_FILE, metavar="FILE", help="Write every count to FILE.")
@click.option("--html", "html_file", type=_FILE, metavar="FILE", help="Write a heat map to FILE.")
def profile(
    command: Sequence[str], json_file: Path | None, html_file: Path | None, **flags: object
) -> None:
    """Run a program and count what its shaders do."""
    environment = driver_environment(flags, tools=[plugin.__name__])
    formats = ((json_file, lambda x: f"{json.dumps(x)}\n"), (html_file, page.render))
    outputs = [(path, render) for path, render in formats if path]
    for path, _ in outputs:
        check_writable(path)
    with run_folder() as folder:
        status = supervise(command, environment, folder)
        counted = merging.merge(folder, command, status)
    if counted["kernels"]:
        messages.say(f"shaders executed {counted['counts'].get('executed', 0):,} instructions")
        messages.write("".join(f"{messages.printable(x)}\n" for x in terminal.summary(counted)))
    else:
        messages.say("nothing to profile: the program ran no shader")
    for path, render in outputs:
        path.write_text(render(counted), "utf-8", "backslashreplace")
        messages.say(f"wrote {path}")
    end_as(status)
