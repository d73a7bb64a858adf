"""The suite must not call a bad run good. The applications themselves run from scripts/test."""

import sys

import pytest

from tests import harness
from tests.applications.installation import Program
from tests.applications.running import Driver, RunError, run

GOOD = "echo device: vkscope; echo PASS all"


def run_shell(script, **options):
    driver = Driver(harness.vkscope_manifest(), "vkscope")
    return run(Program(("sh", "-c", script)), (), driver, **options)


def suite(*arguments, **variables):
    command = [sys.executable, "-m", "tests.applications", *arguments]
    return harness.run(*command, cwd=harness.ROOT, check=False, **variables)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"{GOOD}; exit 3", "exit status 3"),
        (f"{GOOD}; kill -TERM $$", "Terminated"),
        (f"{GOOD}; echo vkscope: trouble >&2", "a complaint from the driver"),
        ("echo device: llvmpipe; echo PASS all", "did not run on vkscope"),
        ("echo device: vkscope", "printed no verdict"),
    ],
)
def test_a_bad_run_says_why_and_what_it_printed(script, reason):
    with pytest.raises(RunError, match=f"{reason}.*\ndevice: "):
        run_shell(script)


def test_a_program_that_hangs_and_ignores_signals_is_ended():
    with pytest.raises(RunError, match="timed out"):
        run_shell(f"{GOOD}; trap '' TERM; sleep 1000", timeout=0.2)


def test_a_comparison_has_a_row_of_figures_for_each_workload(tmp_path):
    done = suite("vulkan", "--peer", harness.lavapipe_manifest(), "--cache", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    _, plain, alternative, summary = done.stdout.splitlines()
    assert plain.startswith("vulkan  ") and alternative.startswith("vulkan --alt  ")
    ours, theirs, ratio, *_ = map(float, plain.split()[1:])
    assert ratio == pytest.approx(ours / theirs, rel=0.1, abs=0.1)
    assert summary == "applications: 2 passed, 0 failed"


def test_a_missing_micromamba_is_named(tmp_path):
    done = suite("ffmpeg", "--cache", tmp_path, PATH=tmp_path)
    assert done.returncode == 1
    assert "FAILED: micromamba is not on PATH" in done.stdout
