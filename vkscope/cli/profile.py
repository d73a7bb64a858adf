"""`vkscope profile`: runs the profiler, and reports what it counted in every process."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from vkscope.cli import output, verdicts
from vkscope.cli.output import FILE, Output
from vkscope.running import coverage, records
from vkscope.running.environment import driver_environment
from vkscope.running.supervision import end_as, run_folder
from vkscope.runtime.base import messages
from vkscope.tools.profile import merging, page, plugin, terminal


@verdicts.tool_command
@click.option("--json", "json_file", type=FILE, metavar="FILE", help="Write every count to FILE.")
@click.option("--html", "html_file", type=FILE, metavar="FILE", help="Write a heat map to FILE.")
def profile(
    command: Sequence[str], json_file: Path | None, html_file: Path | None, **flags: object
) -> None:
    """Run a program and count what its shaders do."""
    environment = driver_environment(flags, tools=[plugin.__name__, coverage.PLUGIN])
    formats = (
        (json_file, output.PROFILE, lambda x: f"{json.dumps(x)}\n"),
        (html_file, output.PROFILE_PAGE, page.render),
    )
    files = {Output(path, format): render for path, format, render in formats if path}
    output.keep_apart(list(files), command)
    if shutil.which(command[0]):  # A mistyped name should not cost the last profile.
        for file in files:
            file.discard()
    with run_folder() as folder:
        environment |= records.environment_for(plugin.NAME, folder)
        status, covered = coverage.supervise_tool(command, environment, folder)
        verdict = verdicts.judge(covered, "profiled", flags)
        counted = merging.merge(folder, command, status) | verdict.to_json()
    if counted["kernels"]:
        messages.say(f"shaders executed {counted['counts'].get('executed', 0):,} instructions")
        messages.write("".join(f"{messages.printable(x)}\n" for x in terminal.summary(counted)))
    else:
        messages.say("nothing to profile: the program ran no shader")
    for file, render in files.items():
        file.write(render(counted))
        messages.say(f"wrote {file.path}")
    verdicts.announce(verdict)
    end_as(verdict.status(status))
