"""The checker's suppression files and its use from Python."""

import re
from pathlib import Path

import numpy as np
import pytest

import vkscope
from vkscope.tools.check import suppressions
from vkscope.tools.check.findings import Finding, Kind, Site

HERE = Path(__file__).parent


def finding(kind, file, line, text="", message=""):
    return Finding(Kind(kind), message, (Site("use", "other"), Site("at", text, file, line)), "")


@pytest.mark.parametrize("newline, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_a_version_1_suppression_file_drops_only_what_it_names(tmp_path, newline, encoding):
    path = tmp_path / "rules"
    path.write_text((HERE / "version-1.suppressions").read_text(), encoding, newline=newline)
    dropped = [
        finding("data-race", "/home/me/bugs/loop_a.comp", 17),
        finding("out-of-bounds", None, None, "dst[i] = src[i / 2u] + 1u;"),
        finding("barrier-divergence", "early_return.bug.comp", 3, message="only 40 of 64"),
    ]
    kept = [
        finding("data-race", "bugs/loop_a.comp", 18),
        finding("data-race", "debugs/loop_a.comp", 17),
        finding("uninitialized", "bugs/loop_a.comp", 17),
        finding("out-of-bounds", None, None, "dsti = srci"),
        finding("barrier-divergence", "early_return.bug.comp", 3, message="only 4 of 64"),
    ]
    assert suppressions.unsuppressed(dropped + kept, suppressions.read(path)) == kept


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("data-race", ":1: the file must start with"),
        ("vkscope-suppressions 2", ":1: the file must start with"),
        ("vkscope-suppressions 1\nrace", ":2: 'race' is not a kind"),
        ("vkscope-suppressions 1\n\n* matching two words", ":3: expected KIND"),
        ("vkscope-suppressions 1\n* at a at b", ":2: expected KIND"),
        ("vkscope-suppressions 1\n* matching 'open", ":2: No closing quotation"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, text, complaint):
    (tmp_path / "rules").write_text(text)
    with pytest.raises(suppressions.SuppressionError, match=complaint):
        suppressions.read(tmp_path / "rules")


def test_a_report_cannot_steer_the_terminal():
    text = str(finding("data-race", "a\x1b.comp", 1, "\x1b[2J", "two\nlines"))
    assert "\x1b" not in text
    assert text.startswith("two\\nlines\n")


def test_a_kernel_is_checked_from_python_and_stops_at_the_guilty_lane():
    class Watching(vkscope.Checker):
        def found(self, finding, lanes, row):
            stops.append((finding.kind, lanes.global_id[row].tolist()))

    stops, checker = [], Watching()
    kernel = vkscope.Kernel(HERE / "bugs" / "tail_workgroup.bug.comp", plugins=[checker])
    for _ in range(3):
        kernel.dispatch(*np.zeros((2, 1000), np.uint32), groups=16)
    [found] = checker.findings
    assert stops == [("out-of-bounds", [1000, 0, 0])]
    assert (found.count, found.locations[0].line) == (3, 12)


def test_a_race_reads_as_a_report():
    checker = vkscope.Checker(only=["data-race"])
    kernel = vkscope.Kernel(HERE / "bugs" / "loop_second_barrier.bug.comp", plugins=[checker])
    kernel.dispatch(*np.zeros((2, 1000), np.uint32), groups=2)
    assert re.sub(r"dispatch \d+", "dispatch N", str(*checker.findings)).splitlines() == [
        "data race on shared tile[0]: nothing orders this write after the read",
        "  write  loop_second_barrier.bug.comp:15  tile[lid] = src[pass * 128u + i]; // <- here"
        "  invocation (0,0,0)",
        "  read   loop_second_barrier.bug.comp:17  sum += tile[63u - lid]; // <- here          "
        "  invocation (63,0,0)",
        '  workgroup (0,0,0), dispatch N of pipeline "loop_second_barrier.bug.comp";'
        " 383 more like it",  # 64 invocations of 2 workgroups, on 3 passes
        "  a barrier() between line 17 and line 15 on the next pass would order them",
    ]
