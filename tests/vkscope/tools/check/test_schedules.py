"""Loops that never end, and other orders of workgroups and subgroups."""

import numpy as np
import pytest

import vkscope
from tests.vkscope.tools.check.mistakes.writing import PRELUDE, compiled
from vkscope.runtime.engines.interpreter import repetition
from vkscope.runtime.observation.detection import detected

WAIT = "while (atomicAdd(data[{}], 0) == 0) {{}}"
CHAIN = f"""if (LID != 0) return;
uint tile = BUG ? GROUP : atomicAdd(data[100], 1);
if (tile > 0) {WAIT.format("tile - 1")}
atomicExchange(data[tile], 1);"""
ENDLESS = {
    "a step that misses its end": "uint n = data[ME]; while (n != 5) n = (n + (BUG ? 2 : 1)) % 8;",
    "whatever else it counts": """uint turns = 0;
        for (uint n = 1; n < 9; n += BUG ? data[0] : 1) turns++;
        data[ME + 1] = turns;""",
    "around a barrier": """for (uint n = 1; n != 0; n >>= BUG ? data[0] : 1) {
        tile[LID] = n; barrier(); n = tile[63 - LID]; barrier(); }""",
    "for a later workgroup": f"""if (GROUP == (BUG ? 0 : 1)) {WAIT.format(0)}
        else atomicExchange(data[0], 1);""",
}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(repetition, "GRACE_SECONDS", 0)
    monkeypatch.setattr(detected, "STALL_SECONDS", 0.05)
    monkeypatch.setattr(detected, "PROOF_SECONDS", 60)


@pytest.fixture(params=["interpreter", "native"])
def engine(request, monkeypatch):
    monkeypatch.setenv("VKSCOPE_ENGINE", request.param)


def check(body, *, bug=False, groups=2, schedule=None):
    """The findings, and the buffer unless the device was lost."""
    prelude = PRELUDE.replace("BUG = false", f"BUG = {str(bug).lower()}")
    code = compiled(f"{prelude}shared uint tile[64];\nvoid main() {{\n{body}\n}}")
    checker, data = vkscope.Checker(schedule=schedule), np.zeros(256, np.uint32)
    try:
        vkscope.Kernel(code, plugins=[checker]).dispatch(data, groups=groups)
    except vkscope.DeviceLostError:
        return checker.findings, None
    return checker.findings, data


@pytest.mark.parametrize("name", ENDLESS)
def test_a_loop_whose_state_repeats_is_a_finding(engine, name):
    assert check(ENDLESS[name])[0] == []
    findings, data = check(ENDLESS[name], bug=True)
    assert data is None
    assert [each.kind for each in findings] == ["endless-loop"]


@pytest.mark.parametrize("counter", ["data[GROUP]", "tile[0]"])
def test_a_long_loop_that_counts_in_memory_ends(monkeypatch, counter):
    monkeypatch.setenv("VKSCOPE_ENGINE", "interpreter")
    body = f"if (LID == 0) {{ for ({counter} = 0; {counter} < 1200; {counter}++) {{}} }}"
    findings, data = check(body, groups=1)
    assert findings == []
    assert data is not None


def test_a_slow_dispatch_is_undone_and_finished_when_nothing_is_proved(monkeypatch):
    monkeypatch.setenv("VKSCOPE_ENGINE", "native")
    monkeypatch.setattr(detected, "STALL_SECONDS", 0)
    monkeypatch.setattr(detected, "PROOF_SECONDS", 0.05)
    turns = 1 << 24
    findings, data = check(f"if (LID == 0) for (int n = 0; n < {turns}; n++) data[GROUP]++;")
    assert findings == []
    assert data[:3].tolist() == [turns, turns, 0]


def test_a_wait_for_a_lower_workgroup_fails_in_another_order():
    assert check(CHAIN, bug=True, groups=5, schedule=0)[0] == []
    (finding,), _ = check(CHAIN, bug=True, groups=5, schedule=1)
    assert "need not have started" in finding.message
    for schedule in (1, 2):
        findings, data = check(CHAIN, groups=5, schedule=schedule)
        assert (findings, data[:6].tolist()) == ([], [1] * 5 + [0])


def test_a_schedule_reorders_subgroups_and_keeps_barriers():
    body = """if (LID == 0) tile[0] = 0;
    barrier();
    uint ticket = atomicAdd(tile[0], 1);
    barrier();
    data[ME] = ticket + 100 * tile[0];"""
    findings, data = check(body, schedule=1)
    assert findings == []
    assert (data[:128] - 6400).tolist() == [*range(32, 64), *range(32)] * 2


def test_a_subgroup_that_waits_lets_the_others_run():
    body = f"if (LID == 63) {WAIT.format(0)} else if (LID == 0 && !BUG) atomicExchange(data[0], 1);"
    assert check(body, groups=1, schedule=1)[0] == []
    (finding,), _ = check(body, bug=True, groups=1, schedule=1)
    assert finding.kind == "endless-loop"


def test_a_race_that_only_another_order_shows():
    body = """if (LID != 0) return;
    if (GROUP == 0) atomicExchange(data[0], 1);
    if (GROUP == 0 || atomicAdd(data[0], 0) == 0) data[1] = GROUP + 1;"""
    assert check(body, schedule=0)[0] == []
    assert [each.kind for each in check(body, schedule=1)[0]] == ["data-race"]
