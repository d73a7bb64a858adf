"""`vkscope check`: runs the checker, and reports what it found in every process."""

import contextlib
import itertools
import json
import os
import signal
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from vkscope.cli import output, verdicts
from vkscope.cli.captures import FOLDER, Captures
from vkscope.cli.output import FILE, Output
from vkscope.cli.status_line import StatusLine
from vkscope.cli.variations import Variation, run_all
from vkscope.running import coverage
from vkscope.running.coverage import Coverage
from vkscope.running.environment import driver_environment
from vkscope.running.refusal import RefusalError
from vkscope.running.supervision import end_as, run_folder
from vkscope.running.verdict import FAILED_STATUS, Verdict, counted
from vkscope.runtime.base import messages
from vkscope.tools.capture.request import OF_FINDINGS
from vkscope.tools.check import journal, reports, suppressions
from vkscope.tools.check.findings import Finding, Kind, by_cause, collapse

_SAVE_SECONDS = 0.5
_STOPPED = {-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP}


class _Report:
    """The findings of every run so far, and the files that they go to."""

    def __init__(
        self,
        rules: Sequence[suppressions.Rule],
        json_file: Path | None,
        sarif: Path | None,
        flags: Mapping[str, Any],
    ) -> None:
        self.rules, self._flags = rules, flags
        self._json = json_file and Output(json_file, output.FINDINGS)
        self._sarif = sarif and Output(sarif, output.SARIF)
        self.files = [each for each in (self._json, self._sarif) if each]
        self.captures: Captures | None = None
        self.coverage = Coverage()
        self.profiles: tuple[str, ...] = ()  # that of the run in progress, if it has one
        self._found: list[Finding] = []
        self._next_save, self._is_unsaved = 0.0, False

    @property
    def findings(self) -> list[Finding]:
        return by_cause(suppressions.unsuppressed(self._found, self.rules))

    @property
    def suppressed(self) -> int:
        return len(self._found) - len(suppressions.unsuppressed(self._found, self.rules))

    @property
    def verdict(self) -> Verdict:
        return verdicts.judge(self.coverage, "checked", self._flags)

    def add(self, record: journal.Journal) -> None:
        self.extend(record.unread())

    def extend(self, findings: Iterable[Finding]) -> None:
        if new := [replace(each, device_profiles=self.profiles) for each in findings]:
            self._found, self._is_unsaved = collapse([*self._found, *new]), True

    def progress(self, record: journal.Journal, folder: Path) -> str:
        self.add(record)
        so_far = self.coverage + coverage.read(folder, reports_invalid_usage=True)
        work = counted(so_far.dispatches, "dispatch", "dispatches")
        if so_far.draws:
            work += f" and {counted(so_far.draws, 'draw', 'draws')}"
        found = [each for each in self.findings if not each.is_note]
        return f"checked {work}; {counted(len(found), 'finding', 'findings')} so far"

    def save_so_far(self, record: journal.Journal, folder: Path) -> None:
        """So that the findings are on disk even if we are killed."""
        if self.files and time.monotonic() > self._next_save:
            self._next_save = time.monotonic() + _SAVE_SECONDS
            self.add(record)
            if self._is_unsaved and self.findings:
                self._is_unsaved = False
                so_far = self.coverage + coverage.read(folder, reports_invalid_usage=True)
                unfinished = replace(so_far, gaps=("the check did not run to its end",))
                with contextlib.suppress(RefusalError):  # The last write will say why.
                    self.save(replace(self.verdict, coverage=unfinished), is_last=False)

    def save(self, verdict: Verdict, *, is_last: bool = True) -> None:
        for file, document in (
            (self._json, reports.as_json(self.findings, self.suppressed, verdict)),
            (self._sarif, reports.as_sarif(self.findings, verdict)),
        ):
            if file and (is_last or not file.is_stream):
                file.write(json.dumps(document, indent=2) + "\n")


@verdicts.tool_command
@click.option("--json", "json_file", type=FILE, metavar="FILE", help="Write the findings as JSON.")
@click.option("--sarif", type=FILE, metavar="FILE", help="Write the findings as SARIF 2.1.0.")
@click.option(
    "--capture",
    type=FOLDER,
    metavar="FOLDER",
    help="Save the dispatch behind each finding there, for vkscope replay.",
)
@click.option("--only", metavar="KINDS", help=f"Look only for these, of: {', '.join(Kind)}.")
@click.option(
    "--suppress",
    type=FILE,
    metavar="FILE",
    multiple=True,
    help="Drop the findings that FILE's rules match. Repeatable.",
)
@click.option(
    "--notes", is_flag=True, help="Also show notes: what is defined, or harms no known device."
)
@click.option(
    "--not-finite",
    is_flag=True,
    help="Also report the operation that made a NaN or an infinity which reaches memory.",
)
@click.option(
    "--schedules",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Also run the program in N other orders of workgroups and subgroups, and compare results.",
)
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
    switches = "notes", "not_finite", "ignore_robust_loads", "ignore_same_value_writes"
    options = {x: flags[x] for x in switches}
    try:
        if flags["only"] is not None:
            options["only"] = [Kind.named(each.strip()) for each in flags["only"].split(",")]
        rules = [rule for path in suppress for rule in suppressions.read(path)]
    except (ValueError, suppressions.SuppressionError) as error:
        raise RefusalError(str(error)) from None
    sizes = (
        [None]
        if flags["subgroup_size"] is None
        else list(dict.fromkeys(flags["subgroup_size"].split(",")))
    )
    tools = [OF_FINDINGS if flags["capture"] else journal.PLUGIN, coverage.PLUGIN]
    profiles: list[str | None] = [
        each for text in flags["device_profile"] for each in _split_profiles(text)
    ]
    environments = {
        (profile, size): driver_environment(
            flags | {"device_profile": profile, "subgroup_size": size}, tools
        )
        for profile, size in itertools.product(profiles or [None], sizes)
    }
    report = _Report(rules, json_file, sarif, flags)
    output.keep_apart(report.files, command)
    report.captures = flags["capture"] and Captures(flags["capture"])
    for file in report.files:
        file.discard()
    statuses: list[int] = []
    idle: dict[str, None] = {}

    def run(profile: str | None, variation: Variation) -> int | None:
        size, task = variation.size, variation.comparing
        own = options | {"schedule": variation.schedule, "comparing": task and asdict(task)}
        unseen = _Report(rules, None, None, flags)
        try:
            status, covered = _run(
                command, environments[profile, size], own, unseen if variation.is_repeat else report
            )
        except RefusalError as refusal:
            report.coverage = report.coverage.with_gap(str(refusal))
            report.save(report.verdict)
            raise
        if not variation.is_repeat or status in _STOPPED:
            statuses.append(status)
            report.coverage += covered
        if not covered.processes:
            idle[" and ".join(filter(None, (profile, size and f"subgroups of {size}")))] = None
        return None if status in _STOPPED else covered.dispatches

    compares = Kind.DIFFERING_RESULT in options.get("only", list(Kind))
    for profile in profiles or [None]:
        report.profiles = (profile,) if profile else ()
        with run_folder() as folder:
            report.extend(
                run_all(
                    partial(run, profile), sizes, flags["schedules"], folder if compares else None
                )
            )
        if not _STOPPED.isdisjoint(statuses):
            break
    if report.coverage.processes and not flags["allow_no_work"]:
        for each in filter(None, idle):
            report.coverage = report.coverage.with_gap(f"no device work was checked with {each}")
    _show(report, several_sizes=len(sizes) > 1, several_profiles=len(profiles) > 1)
    report.save(report.verdict)
    failed = report.verdict.fails or any(not each.is_note for each in report.findings)
    end_as(next(filter(None, statuses), FAILED_STATUS if failed else 0))


for _parameter in check.params:
    if _parameter.name == "subgroup_size" and isinstance(_parameter, click.Option):
        _parameter.metavar = "N[,N...]"
        _parameter.help = f"{_parameter.help} Several run the program once for each."
    if _parameter.name == "device_profile" and isinstance(_parameter, click.Option):
        _parameter.metavar, _parameter.multiple = "FILE[,FILE...]", True
        _parameter.help = f"{_parameter.help} Several run the program once for each. Repeatable."


def _split_profiles(text: str) -> Iterator[str]:
    """At commas, but for those inside a file's name: vulkaninfo puts them there."""
    pieces = text.split(",")
    while pieces:
        ends = range(len(pieces), 0, -1)
        end = next((n for n in ends if os.path.exists(",".join(pieces[:n]))), 1)  # noqa: PTH110
        yield ",".join(pieces[:end])
        del pieces[:end]


def _run(
    command: Sequence[str],
    environment: Mapping[str, str],
    options: Mapping[str, Any],
    report: _Report,
) -> tuple[int, Coverage]:
    with run_folder() as folder, contextlib.closing(StatusLine()) as status:
        record = journal.Journal(folder, options)
        record.share_rules(report.rules)
        if request := report.captures and report.captures.request(folder):
            environment = {**environment, **request.environment}

        def poll() -> None:
            report.save_so_far(record, folder)
            status.update(lambda: report.progress(record, folder))

        outcome = coverage.supervise_tool(
            command,
            {**environment, **record.environment},
            folder,
            poll,
            reports_invalid_usage=True,
        )
        report.add(record)
        if report.captures and request:
            report.captures.collect(request)
    return outcome


def _show(report: _Report, *, several_sizes: bool, several_profiles: bool) -> None:
    for finding in report.findings:
        title, *body = finding.lines()
        if several_sizes and finding.subgroup_sizes:
            body.append(f"  with subgroups of {', '.join(map(str, finding.subgroup_sizes))}")
        if several_profiles:
            body.append(messages.printable(f"  on {', '.join(finding.device_profiles)}"))
        if report.captures:
            body.append(report.captures.line_for(finding))
        title = click.style(title, "yellow" if finding.is_note else "red", bold=True)
        click.echo("\n".join([title, *body, ""]), err=True)
    if count := sum(not each.is_note for each in report.findings):
        summary = counted(count, "finding", "findings")
    elif report.verdict.reasons:
        summary = "no verdict: nothing was found, but the check is incomplete"
    else:
        summary = "no findings"
    messages.say(f"{summary}, and {report.suppressed} suppressed" if report.suppressed else summary)
    if report.captures:
        report.captures.announce()
    verdicts.announce(report.verdict)
