import json
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests import harness

CHECK = Path(__file__).parent.parent / "tools" / "check"
WIDE_SUBGROUPS_ONLY = """
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 16) in;
layout(binding = 1) buffer Dst { uint dst[]; };
shared uint tile[16];
void main() {
    tile[gl_LocalInvocationID.x] = 1;
    subgroupBarrier();
    dst[gl_LocalInvocationID.x] = tile[15 - gl_LocalInvocationID.x];
}"""


def program(name="tail_workgroup.bug"):
    shader = harness.compile_glsl(CHECK / "bugs" / f"{name}.comp", "-g", target="vulkan1.1")
    return harness.dispatch_command(shader, "/dev/null", groups=(16, 1), words=1000)


def report(folder):
    return json.loads((folder / "report.json").read_text().replace(f"{CHECK}/bugs/", ""))


def test_findings_come_from_every_process_and_outlive_a_crash(cli, tmp_path):
    once = shlex.join(map(str, program()))
    options = "--json", "report.json", "--sarif", "report.sarif"
    done = cli("check", *options, "--", "sh", "-c", f"{once}; {once}; kill -SEGV $$", check=False)
    assert done.returncode == -signal.SIGSEGV
    assert "tail_workgroup.bug.comp:12  dst[i] = src[i / 2u] + 1u;" in done.stderr
    assert "vkscope: 1 finding\n" in done.stderr
    stored = Path(__file__).with_name("check-version-1.json")
    assert report(tmp_path) == json.loads(stored.read_text()) | {
        "coverage": {"processes": 2, "dispatches": 2, "draws": 0, "transfers": 0},
        "incomplete": ["the program was ended by signal 11 (Segmentation fault)"],
    }
    [run] = json.loads((tmp_path / "report.sarif").read_text())["runs"]
    [result] = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == (CHECK / "bugs/tail_workgroup.bug.comp").as_uri()
    assert (place["region"]["startLine"], result["level"]) == (12, "error")


def test_a_finding_outlives_the_dispatch_that_never_ends(cli, tmp_path):
    source = "layout(binding = 1) volatile buffer D { uint d[]; };"
    shader = harness.compile_glsl(source + "void main() { while (d[0] == 0) d[5000] = 1; }")
    command = harness.dispatch_command(shader, "/dev/null")
    cli("check", "--json", "report.json", "--timeout", "0.2", "--", *command, check=False)
    finding, timeout = report(tmp_path)["findings"]
    assert timeout["kind"] == "timeout"
    assert finding["locations"][0]["line"] is None
    assert finding["locations"][0]["text"].startswith("OpStore")


@pytest.mark.parametrize(
    "options, suppressed",
    [(("--suppress", CHECK / "version-1.suppressions"), 1), (("--only", "data-race"), 0)],
)
def test_what_is_filtered_out_fails_no_run(cli, tmp_path, options, suppressed):
    cli("check", "--json", "report.json", *options, "--", *program())
    assert (report(tmp_path)["findings"], report(tmp_path)["suppressed"]) == ([], suppressed)


def test_each_subgroup_size_gets_a_run(cli, tmp_path):
    command = harness.dispatch_command(harness.compile_glsl(WIDE_SUBGROUPS_ONLY), "/dev/null")
    options = "--json", "report.json", "--subgroup-size", "8,16"
    done = cli("check", *options, "--", *command, check=False)
    assert (done.returncode, done.stdout.count("device vkscope")) == (1, 2)
    assert [each["subgroup_sizes"] for each in report(tmp_path)["findings"]] == [[8]]


@pytest.mark.parametrize("command, status", [(("sh", "-c", "exit 7"), 7), (("./missing",), 127)])
def test_without_findings_the_status_is_the_programs(cli, tmp_path, command, status):
    assert cli("check", "--json", "report.json", "--", *command, check=False).returncode == status
    assert report(tmp_path)["findings"] == []


@pytest.mark.parametrize(
    "option, value, complaint",
    [
        ("--only", "races", "'races' is not a kind"),
        ("--subgroup-size", "8,7", "not '7'"),
        ("--suppress", "missing", "cannot read missing"),
        ("--json", "missing/report.json", "cannot write"),
    ],
)
def test_a_bad_option_is_refused_before_the_program_runs(cli, option, value, complaint):
    done = cli("check", option, value, "--", "echo", "ran", check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr


def test_pytest_fails_only_the_test_that_caused_a_finding(tmp_path):
    (tmp_path / "test_it.py").write_text(f"""
import numpy, vkscope
def run(name, groups=2):
    kernel = vkscope.Kernel({str(CHECK)!r} + f"/bugs/{{name}}.comp")
    kernel.dispatch(*numpy.zeros((2, 1000), "u4"), groups=groups)
def test_first(): run("same_value_store.bug")
def test_clean(): run("same_value_store.ok")
def test_again(): run("same_value_store.bug")
def test_suppressed(): run("tail_workgroup.bug", 16)
""")
    options = "--vkscope-check", f"--vkscope-suppress={CHECK}/version-1.suppressions"
    done = harness.run(sys.executable, "-m", "pytest", *options, cwd=tmp_path, check=False)
    assert "test_it.py F.F." in done.stdout
    assert "data race on shared scale" in done.stdout
