"""Feeds damaged and generated input to all that vkscope parses.

    python -m tests.fuzz --count 1000 --seed 0 [TARGET]...

A case depends only on its target and its seed. It passes if it is refused in a clear line, or else
works. Cases run in a child process, so a crash or a hang is reported like any other fault.
"""

import faulthandler
import math
import os
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from multiprocessing import Pipe, get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.fuzz import files, modules, seeds
from tests.fuzz.case import Case
from vkscope.runtime.engines import choice

TARGETS = {
    "mutated": modules.mutated,
    "matrices": modules.matrices,
    "generated": modules.generated,
    "scripts": files.script,
    "suppressions": files.suppression_file,
    "traces": files.trace,
    "cache": files.cache,
}
HANG_SECONDS = 30  # of processor time
ADDRESS_SPACE_BYTES = 8 << 30


def _place(error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def _work(target, numbers, share, folder, results):
    """Sends what became of each case, and the traceback of any fault."""
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if not 0 <= soft <= ADDRESS_SPACE_BYTES:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, hard))
    choice.PATIENCE_SECONDS = math.inf  # or a busy machine would interpret what is to be compiled
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's would reach the application's stderr
    with (folder / "stderr").open("w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    faulthandler.enable()
    for number in numbers:
        signal.alarm(10 * HANG_SECONDS)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            outcome = TARGETS[target](Case.numbered(number, folder, share))
            results.send((outcome, None))
        except Exception as error:
            results.send((_place(error), traceback.format_exc()))


def _outcomes(target, numbers, share):
    while numbers:
        reading, writing = Pipe(duplex=False)
        with TemporaryDirectory() as name, reading:
            arguments = target, numbers, share, Path(name), writing
            child = get_context("fork").Process(target=_work, args=arguments, daemon=True)
            child.start()
            writing.close()
            try:
                while numbers:
                    yield numbers[0], *reading.recv()
                    numbers = numbers[1:]
            except EOFError:
                child.join()
                last_words = Path(name, "stderr").read_text(errors="replace")[-3000:]
                outcome = "hang" if -child.exitcode in (signal.SIGALRM, signal.SIGPROF) else "crash"
                yield numbers[0], outcome, f"exit status {child.exitcode}\n{last_words}"
                numbers = numbers[1:]
            child.join()


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--count", default=100, type=click.IntRange(1), help="Cases for each target.")
@click.option("--seed", default=0, help="Of the first case. The next has the next number.")
@click.option(
    "--share",
    default=1,
    type=click.IntRange(1),
    help="Check only one module in so many, and compile only one in so many of those.",
)
def main(targets, count, seed, share):
    faults = Counter()
    for target in targets or TARGETS:
        if target in ("mutated", "matrices"):
            seeds.modules()  # once, however many children there are
        outcomes = Counter()
        for number, outcome, fault in _outcomes(target, range(seed, seed + count), share):
            outcomes[outcome] += 1
            if fault:
                faults[outcome] += 1
                detail = f"\n{fault}" if faults[outcome] == 1 else ""
                print(f"{target}, seed {number}: {outcome}{detail}", flush=True)
        print(
            f"{target}, {count} cases: "
            + ", ".join(f"{n} {each}" for each, n in outcomes.most_common())
        )
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
