"""`vkscope cts`: choose the jobs, run them, and report.

Results go to stdout, which ends with the totals; progress goes to stderr. The Vulkan binding opens
the loader when imported, so it is imported only once the command runs.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from textwrap import indent

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from vkscope import manifest
from vkscope.cli.output import JUNIT, Output
from vkscope.cts_subset import junit
from vkscope.cts_subset.results import IDENTIFY, Job, Result, Status, readable
from vkscope.cts_subset.runner import Runner
from vkscope.cts_subset.targets import TARGETS
from vkscope.runtime.base.settings import Engine

SUFFIXES = (".amber", ".vkscript", ".vk_shader_test", ".shader_test")
LABELS = {Status.PASSED: "PASS", Status.FAILED: "FAIL", Status.SKIPPED: "SKIP"}
MOST_DEFAULT_WORKERS = 8
PROGRESS_EVERY = 200


def _shard(context: click.Context, option: click.Parameter, text: str) -> slice:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 1/4")
    return slice(int(found[1]) - 1, None, int(found[2]))


def _scripts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("*") if file.suffix in SUFFIXES and file.is_file())
    if not found:
        raise click.ClickException(readable(f"{path} has no file named *{', *'.join(SUFFIXES)}"))
    return found


def _select(paths: Sequence[Path], patterns: Sequence[str], target: str) -> list[Job]:
    if paths:
        files = dict.fromkeys(file for path in paths for file in _scripts(path))
        jobs = [Job(str(file), file, target) for file in files]
    else:
        try:
            from vkscope.cts_subset.case import discover
        except OSError as error:
            raise click.ClickException("no Vulkan loader: see `vkscope doctor`") from error
        jobs = list(map(Job, discover()))
    globs = [f"*{pattern}*" for pattern in patterns or [""]]
    chosen = [job for job in jobs if any(fnmatchcase(job.name, glob) for glob in globs)]
    if not chosen:
        wanted = " or ".join(map(repr, patterns))
        raise click.ClickException(f"none of the {len(jobs)} cases matches {wanted}")
    return chosen


def _describe(result: Result) -> str:
    head = f"{LABELS[result.status]} {result.job.name}"
    details = "\n".join(filter(None, (result.message, result.output)))
    return readable(f"{head}\n{indent(details, '    ')}".rstrip())


def _collect(results: Iterable[Result], total: int, verbose: bool) -> list[Result]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = progress.add_task("0 failed", total=total)
    done: list[Result] = []
    failed = 0
    with progress:
        for result in results:
            done.append(result)
            if result.status is Status.FAILED:
                failed += 1
            # A script's output is what its author printed; a case's is refusals that it provoked.
            if verbose or result.status is Status.FAILED or (result.job.script and result.output):
                progress.live.stop()
                click.echo(_describe(result))
                progress.start()
            progress.update(task, advance=1, description=f"{failed} failed")
            if progress.disable and len(done) % PROGRESS_EVERY == 0:
                click.echo(f"{len(done)}/{total}, {failed} failed", err=True)
    return done


def _summarize(results: Sequence[Result]) -> None:
    skipped: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if result.status is Status.SKIPPED:
            skipped[result.message].append(result.job.name)
    for reason, names in sorted(skipped.items()):
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        click.echo(readable(f"SKIP {min(names)}{others}: {reason}"))
    if native := sum(result.native_pipelines for result in results):
        click.echo(f"{native} of {sum(each.pipelines for each in results)} pipelines ran natively")
    counts = Counter(result.status for result in results)
    click.echo(", ".join(f"{counts[status]} {status.value}" for status in Status))


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only names that contain this; * and ? are wildcards. Repeatable.",
)
@click.option(
    "--driver",
    metavar="MANIFEST",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The JSON manifest of the driver to test.  [default: vkscope's]",
)
@click.option(
    "--target-env",
    "target",
    metavar="ENV",
    type=click.Choice(list(TARGETS)),
    default="spv1.0",
    show_default=True,
    help=f"For scripts' shaders without a TARGET_ENV: {', '.join(TARGETS)}.",
)
@click.option(
    "--engine",
    type=click.Choice([engine.value for engine in Engine], case_sensitive=False),
    envvar="VKSCOPE_ENGINE",
    help="vkscope's engine.  [default: interpreter for the built-in cases, auto for scripts]",
)
@click.option("--shard", metavar="I/N", default="1/1", callback=_shard, help="Part I of N, from 1.")
@click.option(
    "--jobs",
    "workers",
    metavar="N",
    type=click.IntRange(1),
    default=min(len(os.sched_getaffinity(0)), MOST_DEFAULT_WORKERS),
    help=f"Worker processes.  [default: one a CPU, up to {MOST_DEFAULT_WORKERS}]",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 10**6, min_open=True),
    default=120,
    show_default=True,
    help="Fail a case that takes longer.",
)
@click.option(
    "--junit",
    "report",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Also write the results as JUnit XML.",
)
@click.option("--list", "list_only", is_flag=True, help="Print the names and run nothing.")
@click.option("-v", "--verbose", is_flag=True, help="Print every result.")
def cts(
    paths: Sequence[Path],
    patterns: Sequence[str],
    driver: Path | None,
    target: str,
    engine: str | None,
    shard: slice,
    workers: int,
    timeout: float,
    report: Path | None,
    list_only: bool,
    verbose: bool,
) -> None:
    """Run conformance cases, or Amber scripts, on a Vulkan driver.

    PATHS are AmberScript or VkScript files, or folders of them. With none, the built-in cases run.
    """
    jobs = _select(paths, patterns, target)[shard]
    if list_only:
        for job in jobs:
            click.echo(readable(job.name))
        return
    output = report and Output(report, JUNIT)
    driver = driver or manifest.find()
    if output:
        output.discard()
    # Under `auto`, timing would choose what the cases test.
    engine = engine or (Engine.AUTO if paths else Engine.INTERPRETER).value
    with Runner(driver, workers, timeout, engine) as runner:
        (device,) = runner.run([IDENTIFY])
        if device.status is not Status.PASSED:
            problem = f"cannot load the driver {driver}: {device.message}\n{device.output}"
            raise click.ClickException(readable(problem.rstrip()))
        tested = f"vkscope, engine {engine}" if device.message == "vkscope" else device.message
        click.echo(readable(f"{len(jobs)} to run on {tested}"), err=True)
        results = _collect(runner.run(jobs), len(jobs), verbose)
    _summarize(results)
    if report:
        junit.write(report, tested, results)
    if any(result.status is Status.FAILED for result in results):
        raise SystemExit(1)
    if results and all(result.status is Status.SKIPPED for result in results):
        raise click.ClickException("every case was skipped, so nothing was tested")
