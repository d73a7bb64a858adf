"""The command behind scripts/stress."""

import statistics
import sys
from pathlib import Path

import click

from tests import harness
from tests.applications import installation, running
from tests.applications.catalogue import APPLICATIONS
from tests.stress import scenes

COUNT = click.IntRange(0)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option(
    "--exits", type=COUNT, default=0, help="Exits at random moments, with work in flight."
)
@click.option("--seconds", type=COUNT, default=0, help="Of 8 threads that make and run pipelines.")
@click.option("--devices", type=COUNT, default=0, help="Devices made, used and destroyed.")
@click.option("--runs", type=COUNT, default=0, help="Runs in a row of each application.")
@click.option("--application", "names", multiple=True, type=click.Choice(list(APPLICATIONS)))
@click.option("--cache", type=FOLDER, default=installation.CACHE, help="Where to install them.")
@click.option("--seed", type=int, default=0, help="For the exits.")
def main(exits, seconds, devices, runs, names, cache, seed):
    """Be hard on the driver, and fail if a host crashes, hangs or grows."""
    if not (exits or seconds or devices or runs):
        raise click.UsageError("give at least one count")
    failures = _exit(exits, seed) if exits else 0
    for scene, number in (("threads", seconds), ("devices", devices)):
        failures += _endure(scene, number) if number else 0
    for name in (names or APPLICATIONS) if runs else ():
        failures += _compare(APPLICATIONS[name], runs, cache)
    print(f"stress: {failures} failed")
    sys.exit(1 if failures else 0)


def _exit(count, seed):
    times, failures = [], 0
    for how in scenes.exits(count, seed):
        try:
            times.append(scenes.leave(how))
            assert times[-1] <= scenes.LONGEST_EXIT_SECONDS, f"took {times[-1]:.1f} s"
        except AssertionError as error:
            failures += 1
            print(f"{how}: {error}", flush=True)
    spread = (
        f"; median {statistics.median(times):.2f} s, longest {max(times):.2f} s" if times else ""
    )
    print(f"exits: {count - failures} of {count} passed{spread}", flush=True)
    return failures


def _endure(scene, number):
    try:
        result = scenes.endure(scene, number)
        sizes = f"{result.settled / 2**20:.1f} MiB settled, {result.highest / 2**20:.1f} at most"
        print(f"{scene}: {result.rounds} rounds, {result.native} native; {sizes}", flush=True)
        assert result.highest - result.settled <= scenes.LARGEST_GROWTH, "memory grew"
    except AssertionError as error:
        print(f"{scene}: {error}", flush=True)
        return 1
    return 0


def _compare(application, count, cache):
    """An application that fails here counts against the driver unless it fails as often there."""
    program = installation.install(application, cache)
    ours = running.Driver(harness.vkscope_manifest(), "vkscope")
    failures = _repeat(application, program, ours, count)
    if failures and application.runs_on_lavapipe:
        peer = running.Driver(installation.install_lavapipe(cache), "llvmpipe")
        return failures if _repeat(application, program, peer, count) < failures else 0
    return failures


def _repeat(application, program, driver, count):
    failures = 0
    with running.display_for(application) as variables:
        for _ in range(count):
            try:
                running.run(program, (), driver, **variables)
            except running.RunError as error:
                failures += 1
                print(f"{application.name}: {error}", flush=True)
    print(f"{application.name}: {count - failures} of {count} on {driver.device}", flush=True)
    return failures


main(prog_name="scripts/stress")
