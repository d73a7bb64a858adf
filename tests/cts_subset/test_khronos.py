"""Khronos's own scripts on vkscope. They are not ours to ship, so they may be absent.

KHRONOS_FILES names their folder, whose index.tsv has each one's `path`, `kind` and `target_env`.
"""

import csv
import os
from pathlib import Path

import pytest

from tests import harness
from tests.cts_subset import checking, expectations
from vkscope.cts_subset.results import Job

NAMED = os.environ.get("KHRONOS_FILES")
FOLDER = Path(NAMED or harness.ROOT.parent / "shared" / "khronos")

pytestmark = [
    pytest.mark.needs_khronos_files,
    pytest.mark.skipif(not (NAMED or FOLDER.is_dir()), reason="KHRONOS_FILES is not set"),
]


def jobs_of(kind):
    with (FOLDER / "index.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == kind]
    return [Job(row["path"], FOLDER / row["path"], row["target_env"]) for row in rows]


@pytest.mark.parametrize("kind", ["compute", "graphics"])
def test_each_file_gets_its_listed_verdict_and_findings_on_the_interpreter(kind):
    results = checking.check(jobs_of(kind), "interpreter")
    expectations.check(f"khronos-{kind}.txt", expectations.verdicts(results))


def test_each_compute_file_gets_its_listed_verdict_natively():
    results = expectations.run(jobs_of("compute"), engine="native")
    expectations.check("khronos-compute.txt", expectations.verdicts(results))


def test_the_native_engine_has_the_same_findings():
    jobs = checking.share([*jobs_of("compute"), *jobs_of("graphics")], 10)
    got = expectations.verdicts(checking.check(jobs, "native"))
    listed = expectations.read("khronos-compute.txt") | expectations.read("khronos-graphics.txt")
    assert {name: verdict for name, verdict in got.items() if verdict not in listed[name]} == {}
