"""A short, seeded share of scripts/stress."""

from dataclasses import replace

import pytest

from tests.stress import scenes

_MOMENTS = {how.way: how for how in scenes.exits(len(scenes.HOSTS) * len(scenes.WAYS), seed=1)}
EXITS = [
    *(replace(_MOMENTS[way], host="C") for way in scenes.WAYS),
    replace(_MOMENTS["thread"], host="Python"),
    replace(_MOMENTS["return"], host="shared Python"),
]


@pytest.mark.parametrize("how", EXITS, ids=lambda how: f"{how.host}-{how.way}")
def test_a_host_leaves_with_work_in_flight_and_sees_no_wrong_result(how):
    assert scenes.leave(how) > 0


SLOW_TO_END = """import time
class Slow:
    def __del__(self, now=time.monotonic):
        end = now() + 1.2
        while now() < end: pass
slow = Slow()
"""


def test_other_threads_are_held_while_a_python_takes_long_to_finalise(monkeypatch):
    monkeypatch.setitem(scenes.HOSTS, "slow", SLOW_TO_END + scenes.HOSTS["shared Python"])
    assert scenes.leave(scenes.Exit("slow", "return", 100_000)) > 1


def test_memory_that_a_device_is_destroyed_with_is_freed():
    result = scenes.endure("devices", 40)  # which leave 1 MiB each
    assert result.highest - result.settled <= scenes.LARGEST_GROWTH
