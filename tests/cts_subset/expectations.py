"""The checked-in verdicts in expected/, which a run must match name by name.

A line is a name and its verdict: `passed`, or `skipped: REASON`. Where the machine decides, as by
the age of its glslang, ` | ` separates the verdicts that will do.

UPDATE_EXPECTED=1 makes a run rewrite the lines that it disagrees with. Read the difference.
"""

import os
from pathlib import Path

from tests import harness
from vkscope.cts_subset.results import Status
from vkscope.cts_subset.runner import Runner

FOLDER = Path(__file__).with_name("expected")


def read(file):
    rows = (line.split("\t") for line in (FOLDER / file).read_text().splitlines())
    return {name: allowed.split(" | ") for name, allowed in rows}


def run(jobs, driver=None, engine=None):
    with Runner(driver or harness.vkscope_manifest(), 2, harness.TIMEOUT, engine) as runner:
        return list(runner.run(jobs))


def verdicts(results):
    return {each.job.name: _verdict(each) for each in results}


def _verdict(result):
    if result.status is Status.FAILED:
        return f"failed: {result.message}\n{result.output}"
    return "passed" if result.status is Status.PASSED else f"skipped: {result.message}"


def check(file, got, prefix=""):
    """`got` must have a verdict for every listed name with this prefix, and for no other."""
    listed = read(file)
    names = sorted({*got, *(name for name in listed if name.startswith(prefix))})
    differing = [name for name in names if got.get(name) not in listed.get(name, ())]
    if os.environ.get("UPDATE_EXPECTED"):
        for name in differing:
            if name not in got:
                del listed[name]
            elif not got[name].startswith("failed"):
                listed[name] = [got[name]]
        lines = [f"{name}\t{' | '.join(listed[name])}\n" for name in sorted(listed)]
        (FOLDER / file).write_text("".join(lines))
    report = [
        f"{name}: {got.get(name, 'absent')}; listed as {listed.get(name, 'nothing')}"
        for name in names
        if got.get(name) not in listed.get(name, [None])
    ]
    if report:
        raise AssertionError(
            "\n".join([*report, f"If so intended, UPDATE_EXPECTED=1 mends {file}"])
        )
