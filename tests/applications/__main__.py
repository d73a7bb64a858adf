"""The command behind scripts/applications."""

import platform
import statistics
import sys
import textwrap
from pathlib import Path

import click

from tests import harness
from tests.applications.catalogue import APPLICATIONS
from tests.applications.installation import CACHE, InstallationError, install, install_lavapipe
from tests.applications.running import Driver, RunError, display_for, run
from vkscope.icd.instance import describe
from vkscope.runtime.base.settings import Settings

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(epilog=f"The names are {', '.join(APPLICATIONS)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(APPLICATIONS)), metavar="[NAME]...")
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Runs of each.")
@click.option("--compare", is_flag=True, help="Time each beside conda-forge's lavapipe.")
@click.option("--peer", type=FILE, metavar="MANIFEST", help="Compare with this lavapipe instead.")
@click.option("--cache", type=FOLDER, default=CACHE, help="Where to install.")
def main(names, repeat, compare, peer, cache):
    """Install real applications and run them on vkscope: those named, or all."""
    device = describe(Settings.from_environment())  # which may be a profile's
    drivers = [Driver(harness.vkscope_manifest(), device.record["deviceName"])]
    if compare or peer:
        try:
            drivers.append(Driver(peer or install_lavapipe(cache), "llvmpipe"))
        except InstallationError as error:
            raise click.ClickException(str(error)) from None
        print(f"{'median seconds':20}{'vkscope':>9}{'lavapipe':>9}{'ratio':>7}", end="")
        print(f"{'user+sys':>13}{'lavapipe':>9}{'ratio':>7}")
    verdicts = []
    for application in map(APPLICATIONS.get, names or APPLICATIONS):
        if platform.machine() in application.machines:
            chosen = drivers if application.runs_on_lavapipe else drivers[:1]
            verdicts += _check(application, chosen, repeat, cache, bool(device.matrix_shapes))
        else:
            _row(application.name, f"not run: it is not published for {platform.machine()}")
    print(f"applications: {verdicts.count(True)} passed, {verdicts.count(False)} failed")
    sys.exit(0 if all(verdicts) else 1)


def _check(application, drivers, repeat, cache, has_matrices):
    try:
        program = install(application, cache)
    except InstallationError as error:
        yield _failed(application.name, error)
        return
    with display_for(application) as variables:
        for flags in application.flags:
            label = " ".join((application.name, *flags))
            if flags in application.beyond_lavapipe and not has_matrices:
                _row(label, "not run: the device has no cooperative matrices")
                continue
            able = drivers[:1] if flags in application.beyond_lavapipe else drivers
            try:
                # The drivers take turns, so that a change in the machine's load touches both.
                rounds = [
                    [run(program, flags, driver, **variables) for driver in able]
                    for _ in range(repeat)
                ]
            except RunError as error:
                yield _failed(label, error)
            else:
                _row(label, _figures(list(zip(*rounds, strict=True))))
                yield True


def _figures(runs_by_driver):
    wall = [statistics.median(each.wall for each in runs) for runs in runs_by_driver]
    if len(wall) == 1:
        return f"{wall[0]:9.2f} s"
    processor = [statistics.median(each.processor for each in runs) for runs in runs_by_driver]
    return "    ".join(f"{a:9.2f}{b:9.2f}{a / b:7.1f}" for a, b in (wall, processor))


def _failed(label, error):
    reason, _, output = str(error).partition("\n")
    _row(label, f"FAILED: {reason}\n{textwrap.indent(output, '    ')}".rstrip())
    return False


def _row(label, text):
    print(f"{label:20}{text}", flush=True)


main(prog_name="scripts/applications")
