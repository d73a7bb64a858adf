"""One cause gives one finding, which names all of its lines, and two causes stay two."""

import numpy as np
import pytest

import vkscope
from tests.vkscope.tools.check.mistakes.writing import compiled
from vkscope.tools.check.findings import Finding, Kind, Site, by_cause

HEAD = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) buffer A { uint a[]; }; layout(binding = 1) buffer B { uint b[]; };
shared uint tile[64], other[64];
void main() { uint me = gl_LocalInvocationID.x, x = 0, unset, unset_too;"""
FIRST_LINE = HEAD.count("\n") + 2

# Each statement has a line. The groups are of those that each finding names.
CASES = {
    "a barrier before several reads": (
        ["tile[me] = me", "x += tile[me ^ 1]", "x += tile[me ^ 2]", "a[me] = x + tile[me ^ 4]"],
        [{0, 1, 2, 3}],
    ),
    "a barrier after two tiles": (
        ["tile[me] = me", "other[me] = me", "a[me] = tile[me ^ 1] * other[me ^ 1]"],
        [{0, 1, 2}],
    ),
    "two barriers": (
        [
            "tile[me] = me",
            "other[me] = tile[me ^ 1]",
            "barrier()",
            "x = other[me ^ 1]",
            "other[me] = x",
        ],
        [{0, 1}, {3, 4}],
    ),
    "stores that one invocation should make": (["a[0] = 1", "a[1] = 2"], [{0, 1}]),
    "a table that all copy and read": (
        ["tile[0] = 1", "other[0] = 2", "a[me] = other[0]"],
        [{0, 1, 2}],
    ),
    "a sum without an atomic": (["a[0] += me"], [{0}]),
    "one test of the index": (["x = a[me + 8]", "b[me + 8] = x"], [{0, 1}]),
    "a window past both ends": (["x = a[me - 1]", "b[me] = x + a[me + 1]"], [{0, 1}]),
    "two overruns": (["x = a[me + 8]", "b[me + 9] = x"], [{0}, {1}]),
    "two that begin at once": (["x = a[me + 64]", "b[me + 64] = x"], [{0}, {1}]),
    "one variable": (["a[me] = unset + 1", "if (unset > 1) b[me] = 1"], [{0, 1}]),
    "two variables": (["a[me] = unset + 1", "b[me] = unset_too + 1"], [{0}, {1}]),
    "one early return": (["if (me > 9) return", "barrier()", "a[me] = 1", "barrier()"], [{1, 3}]),
}


@pytest.mark.parametrize("name", CASES)
def test_findings_are_merged_by_cause(name):
    statements, groups = CASES[name]
    checker, source = vkscope.Checker(), "\n".join([HEAD, *(f"{x};" for x in statements), "}"])
    vkscope.Kernel(compiled(source), plugins=[checker]).dispatch(*np.zeros((2, 64), np.uint32))
    lines = [{site.line or 0 for site in each.locations} for each in checker.findings]
    assert [{x - FIRST_LINE for x in each if x >= FIRST_LINE} for each in lines] == groups


def test_a_chain_of_causes_is_one_finding_with_a_short_report():
    def at(line, *causes):
        site = Site("read", "x", "a.comp", line)
        return Finding(Kind.OUT_OF_BOUNDS, "message", (site,), "advice", causes=causes)

    apart = [at(line, str(line)) for line in range(1, 9)]
    [merged] = by_cause([*apart, at(9, *map(str, range(1, 9)))])
    assert [each.line for each in merged.locations] == list(range(1, 10))
    assert merged.lines()[-3:] == ["  and at a.comp:7, 8, 9", "  8 more like it", "  advice"]
    assert Finding.from_json(merged.to_json()) == merged
