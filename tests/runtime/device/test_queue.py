"""Queues driven from Python alone, without the loader or the shim."""

import ctypes
import platform
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from vkscope.runtime.base.errors import DeviceLostError
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.commands.barriers import SetEvent, WaitEvents
from vkscope.runtime.commands.base import Command
from vkscope.runtime.device.device import Device
from vkscope.runtime.device.queue import Submission
from vkscope.runtime.resources.sync import Event, Fence, Point, TimelineSemaphore, wait_on_host


@dataclass
class Call(Command):
    name = "call"
    function: Callable[[], object]

    def uses(self):
        return iter(())

    def execute(self, context):
        self.function()


@pytest.fixture
def device():
    device = Device(Settings())
    yield device
    device.close()


def test_commands_of_two_queues_never_overlap(device):
    steps = []
    pair = Call(lambda: (steps.append("begin"), time.sleep(0.001), steps.append("end")))
    for _ in range(20):
        for index in (0, 1):
            device.queue(0, index).submit(Submission([pair]))
    device.wait_idle()
    assert steps == ["begin", "end"] * 40


def test_a_command_that_waits_lets_other_queues_run(device):
    event, waiting, steps = Event(device.monitor), threading.Event(), []
    wait = WaitEvents((event,), ((),))
    device.queue(0, 0).submit(Submission([Call(waiting.set), wait, Call(lambda: steps.append(2))]))
    waiting.wait()
    device.queue(0, 1).submit(Submission([Call(lambda: steps.append(1)), SetEvent(event, ())]))
    device.wait_idle()
    assert steps == [1, 2]


def test_the_host_has_observed_only_what_it_waited_for(device):
    semaphore = TimelineSemaphore(device.monitor, 9)
    assert wait_on_host(device.monitor, [Point(semaphore, 4)])
    assert not wait_on_host(device.monitor, [Point(semaphore, 10)], timeout=0)
    assert semaphore.counter.observed == 4
    assert semaphore.query() == semaphore.counter.observed == 9


def test_an_exception_loses_the_device_with_one_line(device, capfd):
    fence, ran = Fence(device.monitor), []
    commands = [Call(lambda: 1 // 0), Call(lambda: ran.append(True))]
    device.queue().submit(Submission(commands, signals=[fence.point]))
    with pytest.raises(DeviceLostError):
        wait_on_host(device.monitor, [fence.point])
    with pytest.raises(DeviceLostError):
        device.queue().submit(Submission())
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"vkscope: {device} is lost: internal error at test_queue.py:")
    assert "ZeroDivisionError" in line
    assert not ran


def test_closing_abandons_the_command_in_flight_without_a_word(device, capfd):
    threads, started = threading.active_count(), threading.Event()

    def forever():
        started.set()
        while True:
            device.monitor.checkpoint()

    device.queue().submit(Submission([Call(forever)]))
    started.wait()
    device.close()
    assert threading.active_count() == threads
    assert capfd.readouterr().err == ""


def test_a_queue_thread_blocks_signals_and_leaves_its_creator_as_it_was(device):
    def blocked():
        return signal.pthread_sigmask(signal.SIG_BLOCK, [])

    before, seen = (blocked(), threading.stack_size()), set()
    device.queue().submit(Submission([Call(lambda: seen.update(blocked()))]))
    device.wait_idle()
    assert {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGCHLD} <= seen
    assert (blocked(), threading.stack_size()) == before


def test_a_queue_thread_rounds_to_nearest_whatever_the_host_does(device):
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    library, tiny, sums = ctypes.CDLL("libm.so.6"), 2.0**-100, []
    library.fesetround(upward)
    try:
        sums.append(1.0 + tiny)
        device.queue().submit(Submission([Call(lambda: sums.append(1.0 + tiny))]))
    finally:
        library.fesetround(0)
    device.wait_idle()
    assert sums == [1 + 2.0**-52, 1.0]
