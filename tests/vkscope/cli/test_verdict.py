"""No tool passes a run whose work it did not see, and no finding is lost on the way."""

import json
import signal
import sys
import time
from pathlib import Path

import pytest

from tests import harness

UNIFORMS = "layout(binding = 0) uniform U { uint steps; };"
BROKEN_UNMAP = """
import vkscope
from vkscope.runtime.resources.memory.allocation import Memory

class Breaks(vkscope.Plugin):
    Memory.unmap = lambda self: 1 / 0
"""


@pytest.fixture
def host():
    return harness.build_c(Path(__file__).with_name("verdict_host.c"))


@pytest.fixture
def check(cli, tmp_path):
    def run(*arguments):
        done = cli("check", "--json", "report.json", *arguments, check=False)
        return done, json.loads((tmp_path / "report.json").read_text())

    return run


def kinds(report):
    return [each["kind"] for each in report["findings"]]


@pytest.mark.parametrize("tool", ["check", "profile", "trace", "debug -x /dev/null"])
def test_a_run_without_device_work_fails_unless_that_is_allowed(cli, tool):
    done = cli(*tool.split(), "true", check=False)
    assert done.returncode == 1
    for text in ("no device work was", "another driver", "--allow-no-work"):
        assert text in done.stderr
    assert done.stderr.endswith("0 dispatches, 0 draws and 0 transfers in 0 processes\n")
    assert "no findings" not in done.stderr
    cli(*tool.split(), "--allow-no-work", "true")


def test_work_on_another_driver_is_not_checked(check, host):
    done, report = check("env", "-i", f"VK_DRIVER_FILES={harness.lavapipe_manifest()}", host)
    assert done.returncode == 1
    assert "no process made a device" in report["incomplete"][0]


def test_a_device_alone_is_no_work(check, host):
    done, report = check("--allow-incomplete", host, "idle")
    assert done.returncode == 1
    assert "made a device, but ran no" in report["incomplete"][0]


def test_maps_alone_make_a_trace(cli, host):
    assert "memory_map" in cli("trace", host, "maps").stderr


def test_a_clean_report_ends_with_what_it_covers(check, host, tmp_path):
    # The inner run has a folder of its own, and the last process leaves without closing anything.
    script = f"{sys.executable} -m vkscope run {host}; exec {host} _exit"
    done, report = check("--sarif", "report.sarif", "sh", "-c", script)
    assert done.returncode == 0
    assert done.stderr == (
        "vkscope: no findings\n"
        "vkscope: checked 0 dispatches, 0 draws and 2 transfers in 2 processes\n"
    )
    covered = {"processes": 2, "dispatches": 0, "draws": 0, "transfers": 2}
    assert (report["coverage"], report["incomplete"]) == (covered, [])
    [run] = json.loads((tmp_path / "report.sarif").read_text())["runs"]
    assert run["properties"]["coverage"] == covered
    assert run["invocations"][0]["executionSuccessful"]


def test_a_run_inside_the_program_hides_nothing_from_a_tool(cli, host):
    assert "vkCmdFillBuffer" in cli("trace", sys.executable, "-m", "vkscope", "run", host).stderr


def test_a_subgroup_size_that_the_program_skips_is_named(check, host):
    script = f'[ "$VKSCOPE_SUBGROUP_SIZE" = 4 ] || {host}'
    done, report = check("--subgroup-size", "4,32", "sh", "-c", script)
    assert done.returncode == 1
    assert report["incomplete"] == ["no device work was checked with subgroups of 4"]


def test_invalid_usage_is_a_finding_whatever_else_is_looked_for(check, host):
    done, report = check("--only", "data-race", "--allow-incomplete", host, "invalid")
    assert (done.returncode, kinds(report), report["incomplete"]) == (1, ["invalid-usage"], [])
    assert report["findings"][0]["locations"][0]["text"] == "vkMapMemory"


def test_a_lost_device_is_a_finding(check, host):
    done, report = check(host, "lost", harness.compile_glsl("void main() {}"))
    assert (done.returncode, kinds(report)) == (1, ["device-lost"])
    assert report["findings"][0]["locations"][0]["text"] == "vkCmdDispatchIndirect"


@pytest.mark.parametrize(
    "mode, reason",
    [
        ("unsupported", "vkCreateDevice failed: unsupported feature: sparseBinding"),
        ("internal", "vkUnmapMemory failed: internal error"),
        ("abort", "died"),
        ("unwaited", "submitted work never completed"),
    ],
)
def test_work_that_went_unseen_makes_the_report_incomplete(check, host, tmp_path, mode, reason):
    (tmp_path / "broken.py").write_text(BROKEN_UNMAP)
    options = "--plugin", "broken.py", "--sarif", "report.sarif"
    done, report = check(*options, "sh", "-c", f"ulimit -c 0; {host} {mode}; true")
    assert (done.returncode, kinds(report)) == (1, [])
    assert reason in report["incomplete"][-1]
    assert "no findings" not in done.stderr
    [run] = json.loads((tmp_path / "report.sarif").read_text())["runs"]
    assert not run["invocations"][0]["executionSuccessful"]


def test_an_incomplete_run_can_be_allowed_and_still_says_so(check, host):
    done, report = check("--allow-incomplete", host, "unsupported")
    assert (done.returncode, len(report["incomplete"])) == (0, 1)


@pytest.mark.parametrize("tool", ["profile", "trace", "debug -x /dev/null"])
def test_the_other_tools_fail_on_refused_work_too(cli, host, tool):
    done = cli(*tool.split(), host, "invalid", check=False)
    assert done.returncode == 1
    assert "incomplete: vkMapMemory failed" in done.stderr


def dispatch_in_a_worker(shader):
    import multiprocessing

    import vkscope

    fork = multiprocessing.get_context("fork")
    worker = fork.Process(target=lambda: vkscope.Kernel(shader).dispatch())
    worker.start()
    worker.join()


def test_a_worker_of_multiprocessing_has_not_died(check):
    shader = str(harness.compile_glsl("void main() {}"))
    done, report = check(*harness.python_command(dispatch_in_a_worker, shader))
    assert (done.returncode, report["coverage"]["dispatches"]) == (0, 1)


@pytest.mark.parametrize(
    "loop",
    [
        "for (uint k = 0; k < steps; k++) for (uint j = 0; j < steps; j++) s++;",
        "for (;;) { if (++s == steps) break; }",
        "bool more = steps > 0; do s++; while (more);",
    ],
)
def test_a_loop_with_an_unfilled_bound_is_reported_and_ends(check, host, loop):
    shader = harness.compile_glsl(f"{UNIFORMS} void main() {{ uint s = 0; {loop} }}")
    done, report = check(host, "dispatch", shader)
    assert (done.returncode, set(kinds(report)), report["incomplete"]) == (1, {"uninitialized"}, [])
    assert "kept this loop running" in report["notes"][0]["message"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_finding_survives_a_kill_in_the_middle_of_its_dispatch(cli, host, tmp_path, number):
    source = """shared uint s; void main() {
        s = 0; if (steps > 0) s = 1;
        for (uint low = 0; s < ~0u;) if (++low == 0) s++;  // It takes years, and never repeats.
    }"""
    command = host, "dispatch", harness.compile_glsl(UNIFORMS + source)
    child = cli("check", "--json", "report.json", *command, launch=harness.start)
    path, deadline = tmp_path / "report.json", time.monotonic() + harness.TIMEOUT
    while time.monotonic() < deadline and not (path.exists() and path.read_text()[-2:] == "}\n"):
        time.sleep(0.05)
    child.send_signal(number)
    assert harness.finish(child, check=False).returncode == -number
    report = json.loads(path.read_text())
    assert kinds(report) == ["uninitialized"] and report["incomplete"]
