"""`vkscope check`: runs the checker, and reports what it found in every process."""

import json
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from vkscope.cli.output import check_writable
from vkscope.running.environment import driver_environment, running_command
from vkscope.running.refusal import RefusalError
from vkscope.running.supervision import end_as, run_folder, supervise
from vkscope.runtime.base import messages
from vkscope.tools.check import journal, reports, suppressions
from vkscope.tools.check.findings import Finding, Kind, collapse

FOUND_STATUS = 1
_FILE = click.Path(path_type=Path, readable=False)
_STOPPED = {-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP}


@running_command
@click.option("--json", "json_file", type=_FILE, metavar="FILE", help="Write the findings as JSON.")
@click.option("--sarif", type=_FILE, metavar="FILE", help="Write the findings as SARIF 2.1.0.")
@click.option("--only", metavar="KINDS", help=f"Look only for these, of: {', '.join(Kind)}.")
@click.option(
    "--suppress",
    type=_FILE,
    metavar="FILE",
    multiple=True,
    help="Drop the findings that FILE's rules match. Repeatable.",
)
@click.option("--notes", is_flag=True, help="Also show stray accesses whose result is defined.")
@click.option(
    "--ignore-robust-loads",
    is_flag=True,
    help="Allow loads past a buffer's range under robustBufferAccess.",
)
@click.option(
    "--ignore-same-value-writes",
    is_flag=True,
    help="Allow a race between writes of the same value.",
)
def check(
    command: Sequence[str],
    json_file: Path | None,
    sarif: Path | None,
    suppress: Sequence[Path],
    **flags: Any,
) -> None:
    """Run a program and report the bugs in its shaders and its synchronisation."""
    options = {x: flags[x] for x in ("notes", "ignore_robust_loads", "ignore_same_value_writes")}
    try:
        if flags["only"] is not None:
            options["only"] = [Kind.named(each.strip()) for each in flags["only"].split(",")]
        rules = [rule for path in suppress for rule in suppressions.read(path)]
    except (ValueError, suppressions.SuppressionError) as error:
        raise RefusalError(str(error)) from None
    sizes = [None] if flags["subgroup_size"] is None else flags["subgroup_size"].split(",")
    environments = [
        driver_environment(flags | {"subgroup_size": size}, tools=[journal.PLUGIN])
        for size in dict.fromkeys(sizes)
    ]
    for path in filter(None, (json_file, sarif)):
        check_writable(path)
    found: list[Finding] = []
    statuses: list[int] = []
    try:
        for environment in environments:
            if _STOPPED.isdisjoint(statuses):
                statuses.append(_run(command, environment, options, found))
    finally:
        found = collapse(found)
        kept = suppressions.unsuppressed(found, rules)
        suppressed = len(found) - len(kept)
        if statuses:
            _show(kept, suppressed, several_sizes=len(environments) > 1)
        if json_file:
            _write(json_file, reports.as_json(kept, suppressed))
        if sarif:
            _write(sarif, reports.as_sarif(kept))
    failed = any(not each.is_note for each in kept)
    end_as(next(filter(None, statuses), FOUND_STATUS if failed else 0))


for _parameter in check.params:
    if _parameter.name == "subgroup_size" and isinstance(_parameter, click.Option):
        _parameter.metavar = "N[,N...]"
        _parameter.help = f"{_parameter.help} Several run the program once for each."


def _run(
    command: Sequence[str],
    environment: Mapping[str, str],
    options: Mapping[str, Any],
    found: list[Finding],
) -> int:
    with run_folder() as folder:
        record = journal.Journal(folder, options)
        status = supervise(command, {**environment, **record.environment}, folder)
        if record.is_empty:
            messages.say("nothing was checked: the program made no Vulkan device")
        found += record.read()
    return status


def _show(findings: Sequence[Finding], suppressed: int, *, several_sizes: bool) -> None:
    for finding in findings:
        title, *body = finding.lines()
        if several_sizes and finding.subgroup_sizes:
            body.append(f"  with subgroups of {', '.join(map(str, finding.subgroup_sizes))}")
        title = click.style(title, "yellow" if finding.is_note else "red", bold=True)
        click.echo("\n".join([title, *body, ""]), err=True)
    count = sum(not each.is_note for each in findings)
    summary = f"{count or 'no'} finding{'s' * (count != 1)}"
    messages.say(f"{summary}, and {suppressed} suppressed" if suppressed else summary)


def _write(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
