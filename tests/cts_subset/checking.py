"""Runs jobs under the checker, and holds each to its line of expected/findings.txt.

A line is a name and how many distinct findings of each kind it has. Any other job must have none.
Each listed one is a fault of that test, whose cause docs/conformance.md gives, so no variable
rewrites this list.
"""

import os
import random
from collections import Counter
from unittest import mock

from tests import harness
from tests.cts_subset import expectations
from vkscope.cts_subset.results import Status
from vkscope.cts_subset.runner import Runner
from vkscope.running import coverage
from vkscope.running.environment import driver_environment
from vkscope.running.supervision import run_folder
from vkscope.runtime.observation.plugins.registry import FAILURE_MARK, RUN_FOLDER_VARIABLE
from vkscope.tools.check import journal

LIST = "findings.txt"


def share(jobs, count):
    """So many at random, and two with findings. With CHECK_EVERYTHING=1, all of them."""
    if os.environ.get("CHECK_EVERYTHING"):
        return jobs
    listed, choose = expectations.read(LIST), random.Random(1).sample
    faulty = [job for job in jobs if job.name in listed]
    return list(dict.fromkeys([*choose(jobs, count), *choose(faulty, 2)]))


def check(jobs, engine):
    """Returns the results."""
    results, report, listed = [], [], expectations.read(LIST)
    with run_folder() as folder:
        record = journal.Journal(folder, {})
        variables = driver_environment({}, [journal.PLUGIN, coverage.PLUGIN]) | record.environment
        variables |= coverage.environment_for(folder) | {RUN_FOLDER_VARIABLE: str(folder)}
        # With one worker, what the journal gains during a job is that job's.
        runner = Runner(harness.vkscope_manifest(), 1, harness.TIMEOUT, engine)
        with mock.patch.dict(os.environ, variables), runner:
            for result in runner.run(jobs):
                results.append(result)
                name, found = result.job.name, record.read()
                if result.status is Status.FAILED:
                    report.append(f"{name} failed: {result.message}\n{result.output}")
                if (got := _summary(found)) not in listed.get(name, ["none"]):
                    report += [f"{name} has {got}, which {LIST} does not say", *map(str, found)]
        assert not (folder / FAILURE_MARK).exists(), "the checker failed"
        gaps = coverage.read(folder, reports_invalid_usage=True).gaps
    report += [gap for gap in gaps if "exported or imported" not in gap]
    assert not report, "\n".join(report)
    assert any(each.native_pipelines for each in results) == (engine == "native")
    return results


def _summary(findings):
    counts = Counter(each.kind for each in findings)
    return ", ".join(f"{counts[kind]} {kind}" for kind in sorted(counts)) or "none"
