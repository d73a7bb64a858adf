"""Khronos's own scripts on vkscope. They are not ours to ship, so they may be absent.

KHRONOS_FILES names their folder, whose index.tsv has each one's `path`, `kind` and `target_env`.
"""

import csv
import os
from pathlib import Path

import pytest

from tests import harness
from tests.cts_subset import expectations
from vkscope.cts_subset.results import Job

NAMED = os.environ.get("KHRONOS_FILES")
FOLDER = Path(NAMED or harness.ROOT.parent / "shared" / "khronos")


@pytest.mark.needs_khronos_files
@pytest.mark.skipif(not (NAMED or FOLDER.is_dir()), reason="KHRONOS_FILES is not set")
@pytest.mark.parametrize(
    ("kind", "engine"),
    [("compute", "interpreter"), ("compute", "native"), ("graphics", "interpreter")],
)
def test_each_file_gets_its_listed_verdict(kind, engine):
    with (FOLDER / "index.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == kind]
    jobs = [Job(row["path"], FOLDER / row["path"], row["target_env"]) for row in rows]
    results = expectations.run(jobs, engine=engine)
    expectations.check(f"khronos-{kind}.txt", expectations.verdicts(results))
