"""`vkscope cts` as its users see it."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests import harness

SCRIPTS = Path(__file__).with_name("scripts")
COUNT = len(list(SCRIPTS.iterdir()))
DATA = "BUFFER b DATA_TYPE int32 DATA 1 END\n"
PASSING = f"{DATA}EXPECT b IDX 0 EQ 1"


def cts(*arguments, **options):
    return harness.run(sys.executable, "-m", "vkscope", "cts", *arguments, check=False, **options)


def on_lavapipe(folder, *arguments, **options):
    return cts("--driver", harness.lavapipe_manifest(), "--jobs", 1, folder, *arguments, **options)


def test_samples_pass_on_the_default_driver():
    done = cts(SCRIPTS, "--jobs", 2, driver=harness.lavapipe_manifest())
    assert "vkscope" in done.stderr
    assert (done.returncode, done.stdout) == (0, f"{COUNT} passed, 0 failed, 0 skipped\n")


def test_report_has_failures_skips_and_totals(tmp_path):
    (tmp_path / "good.amber").write_text(PASSING)
    (tmp_path / "bad\x1b[31m.amber").write_text(f"{DATA}EXPECT b IDX 0 EQ 2")
    (tmp_path / "other.amber").write_text(f"DEVICE_EXTENSION VK_EXT_absent\n{PASSING}")
    done = on_lavapipe(".", "--junit", "report.xml", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        r"FAIL bad\x1b[31m.amber",
        r"    bad\x1b[31m.amber:2: b: 1 of 1 values are wrong",
        "      index 0 (byte 0): got 1, expected 2",
        "SKIP other.amber: needs VK_EXT_absent",
        "1 passed, 1 failed, 1 skipped",
    ]
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert [[child.tag for child in case] for case in cases] == [["failure"], [], ["skipped"]]


def test_a_run_that_skips_everything_fails(tmp_path):
    (tmp_path / "other.amber").write_text(f"DEVICE_EXTENSION VK_EXT_absent\n{PASSING}")
    done = on_lavapipe(tmp_path)
    assert done.returncode == 1
    assert "nothing was tested" in done.stderr


def test_run_survives_a_crash(tmp_path):
    assembler = tmp_path / "spirv-as"
    assembler.write_text("#!/bin/sh\nkill -SEGV $PPID\n")
    assembler.chmod(0o755)
    (tmp_path / "a.vkscript").write_text("[compute shader spirv]\n")
    (tmp_path / "b.amber").write_text(PASSING)
    done = on_lavapipe(tmp_path, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "a.vkscript\n    crashed: Segmentation fault" in done.stdout
    assert done.stdout.endswith("\n1 passed, 1 failed, 0 skipped\n")


def test_run_survives_a_hang(tmp_path):
    (tmp_path / "a.amber").write_text(f"{DATA}REPEAT 4000000000\nEXPECT b IDX 0 EQ 1\nEND")
    (tmp_path / "b.amber").write_text(PASSING)
    done = on_lavapipe(tmp_path, "--timeout", 2)
    assert "a.amber\n    no result after 2 s" in done.stdout
    assert done.stdout.endswith("\n1 passed, 1 failed, 0 skipped\n")


def test_shards_divide_the_chosen_cases():
    whole, *parts = (
        cts("--list", "-k", "subgroups.*", "--shard", shard).stdout.split()
        for shard in ("1/1", "1/2", "2/2")
    )
    assert all(parts)
    assert all("subgroups." in name for name in whole)
    assert sorted(parts[0] + parts[1]) == sorted(whole)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SCRIPTS, "-k", "absent"), f"none of the {COUNT} cases matches 'absent'"),
        ((".",), "has no file named *.amber"),
        (("--shard", "0/2"), "I from 1 to N"),
        ((SCRIPTS, "--driver", __file__), "cannot load the driver"),
        ((SCRIPTS, "--junit", "absent/report.xml"), "absent/report.xml"),
    ],
)
def test_nothing_runs_without_a_clear_error(tmp_path, arguments, message):
    done = cts(*arguments, cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not done.stdout


def test_a_refused_run_leaves_an_earlier_report_alone(tmp_path):
    (tmp_path / "report.xml").write_text("earlier")
    assert cts(SCRIPTS, "-k", "no such case", "--junit", "report.xml", cwd=tmp_path).returncode
    assert (tmp_path / "report.xml").read_text() == "earlier"
