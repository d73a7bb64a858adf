"""An output replaces only its own kind, and an earlier one never passes for a later run's."""

import json
import signal
import sys

import pytest

from tests import harness

OPTIONS = ["check --json", "check --sarif", "profile --json", "profile --html", "trace --output"]
OTHER_KINDS = {
    "check --json": '{"version": 1, "name": "settings"}',
    "check --sarif": '{"version": 1, "findings": []}',
    "profile --json": '{"format": "vkscope-trace", "version": 1}',
    "profile --html": "<!doctype html><html><title>Home</title></html>",
    "trace --output": "#!/bin/sh\n",
    "cts --junit": "#!amber\n",
}


@pytest.mark.parametrize("option", OTHER_KINDS)
def test_a_forgotten_file_name_destroys_nothing(cli, tmp_path, option):
    for name in ("app", "second.amber"):
        (tmp_path / name).write_text(OTHER_KINDS[option])
    done = cli(*option.split(), "./app", "second.amber", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "will not overwrite app" in done.stderr
    assert (tmp_path / "app").read_text() == OTHER_KINDS[option]


@pytest.mark.parametrize("option", OPTIONS)
def test_a_killed_run_leaves_no_earlier_report(cli, tmp_path, option):
    (tmp_path / "report").touch()
    cli(*option.split(), "report", "--allow-no-work", "true")
    assert (tmp_path / "report").stat().st_size
    done = cli(*option.split(), "report", "sh", "-c", "kill -KILL $PPID", check=False)
    assert done.returncode == -signal.SIGKILL
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize(
    "arguments",
    ["--sarif missing/log true", "--only races true", "--sarif new --json new true", "cat report"],
)
def test_a_usage_error_comes_before_any_write(cli, tmp_path, arguments):
    (tmp_path / "report").write_text(earlier := '{"version": 1, "findings": []}')
    assert cli("check", "--json", "report", *arguments.split(), check=False).returncode == 2
    assert {x.name: x.read_text() for x in tmp_path.iterdir()} == {"report": earlier}


def test_a_file_that_the_program_wrote_meanwhile_is_spared(cli, tmp_path):
    done = cli("check", "--json", "result", "sh", "-c", "echo 42 > result", check=False)
    assert (done.returncode, (tmp_path / "result").read_text()) == (2, "42\n")


def test_a_log_behind_standard_output_is_added_to(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    script = f"{sys.executable} -m vkscope check --allow-no-work --json /dev/stdout true >> log"
    harness.run("sh", "-c", script, cwd=tmp_path)
    first, report = (tmp_path / "log").read_text().split("\n", 1)
    assert (first, json.loads(report)["findings"]) == ("earlier", [])
