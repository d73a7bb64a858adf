"""The checker's sets of addresses, its suppression files, and its use from Python."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vkscope
from vkscope.tools.check import suppressions
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Footprint, Stage, Use
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.shadow import Runs

HERE = Path(__file__).parent
spans = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 6)), max_size=6)


def as_runs(pairs):
    starts, sizes = np.array(pairs, np.int64).reshape(-1, 2).T
    return Runs.joining(starts, starts + sizes)


def as_set(runs):
    assert (np.diff(runs.edges) > 0).all()
    return {n for start, end in runs.edges.reshape(-1, 2) for n in range(start, end)}


@given(spans, spans)
def test_runs_behave_as_sets(first, second):
    a, b = ({at + n for at, size in each for n in range(size)} for each in (first, second))
    ours, theirs = as_runs(first), as_runs(second)
    assert [*map(as_set, (ours | theirs, ours & theirs, ours - theirs))] == [a | b, a & b, a - b]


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


@pytest.mark.parametrize(("value", "in_play"), [(1, 1), (2, 0)])
def test_only_a_signal_from_the_host_passes_on_what_it_waited_for(value, in_play):
    """A queue signals 1, and the host 2. The waiter begins late, which no scene can force."""
    hazards, every_stage = Hazards(None), 0x10000
    semaphore, queue, other = map(vkscope.Object, ("semaphore", "queue", "queue"), (1, 1, 2))
    one, awaited = (vkscope.Signal(semaphore, each, every_stage) for each in (1, value))
    done = vkscope.Signal(queue, 2, every_stage)
    waiting = vkscope.Submission(1, other, (awaited,), (), frozenset())
    signalling = vkscope.Submission(2, queue, (), (one,), frozenset())
    writing = vkscope.Submission(3, queue, (), (done,), frozenset())
    write = Footprint(None, None, next(iter(Stage)), Use.TRANSFER_WRITE, Runs.of(0, 4))
    hazards.submit(waiting)
    for submission, footprints in ((signalling, []), (writing, [write])):
        hazards.submit(submission)
        hazards.begin(submission)
        hazards.execute(submission, footprints)
        hazards.complete(submission)
    hazards.wait_complete(done)
    hazards.begin(waiting)
    assert len(hazards.accesses) == in_play
