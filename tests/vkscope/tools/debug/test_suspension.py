import numpy as np
import pytest

import vkscope
from vkscope.runtime.base import watchdog
from vkscope.runtime.base.errors import DeviceLostError

LOOP = """#version 460
    layout(binding = 0) buffer Data { uint data[]; };
    void main() { while (data[0] < 5) data[0]++; }"""


class Dawdler(vkscope.Plugin):
    """Lets an hour pass on a clock of its own."""

    now = 0.0

    def __init__(self, suspends):
        self.suspends = suspends

    def batch_begin(self, batch):
        with batch.suspended():
            self.now += 3600 * self.suspends
        self.now += 1 if self.suspends else 3600


def dispatch(monkeypatch, plugin):
    monkeypatch.setattr(watchdog, "monotonic", lambda: plugin.now)
    data = np.zeros(1, np.uint32)
    vkscope.Kernel(LOOP, plugins=[plugin], timeout=60).dispatch(data)
    return data[0]


def test_only_time_that_is_not_suspended_counts_against_the_timeout(monkeypatch):
    assert dispatch(monkeypatch, Dawdler(suspends=True)) == 5
    with pytest.raises(DeviceLostError):
        dispatch(monkeypatch, Dawdler(suspends=False))
