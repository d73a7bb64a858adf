"""Khronos's own scripts on vkscope. They are not ours to ship, so they may be absent."""

import csv
from collections import Counter
from pathlib import Path

import pytest

from tests import harness
from vkscope.cts_subset.results import Job, Status
from vkscope.cts_subset.runner import Runner

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "khronos"


@pytest.mark.skipif(not FOLDER.is_dir(), reason=f"Khronos's files are not in {FOLDER}")
@pytest.mark.parametrize(
    ("kind", "share", "engine"),
    [("compute", 0.95, "interpreter"), ("compute", 0.95, "native"), ("graphics", 0.8, "auto")],
)
def test_khronos_scripts_pass(kind, share, engine, monkeypatch):
    monkeypatch.setenv("VKSCOPE_ENGINE", engine)
    with (FOLDER / "index.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["kind"] == kind]
    jobs = [Job(row["path"], FOLDER / row["path"], row["target_env"]) for row in rows]
    with Runner(harness.vkscope_manifest(), workers=2, timeout=120) as runner:
        results = list(runner.run(jobs))
    assert not [f"{r.message}\n{r.output}" for r in results if r.status is Status.FAILED]
    assert Counter(result.status for result in results)[Status.PASSED] >= share * len(jobs) > 0
