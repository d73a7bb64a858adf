"""The driver holds up: under threads, over many lives, at exit, at Ctrl-C and beside lavapipe."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests import harness
from tests.icd import timelines
from vkscope.cts_subset.harness import Device, Instance, run, vk
from vkscope.runtime.capabilities.heap import MEMORY_TYPES

SQUARE = """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Words { uint words[]; };
void main() { words[gl_LocalInvocationIndex] *= words[gl_LocalInvocationIndex]; }"""


@pytest.fixture(scope="module")
def busy_host():
    coherent = next(index for index, kind in enumerate(MEMORY_TYPES) if kind.host_coherent)
    return harness.build_c(Path(__file__).with_name("busy_host.c"), f"-DCOHERENT_TYPE={coherent}")


def quiet_output(done):
    assert done.stderr == ""
    return done.stdout


def test_many_threads_create_record_and_submit_on_shared_and_own_devices(busy_host):
    assert quiet_output(harness.run(busy_host, "threads")) == "done\n"


def test_a_thousand_lives_leave_no_memory_or_threads_behind(busy_host):
    output = quiet_output(harness.run(busy_host, "cycles"))
    kilobytes, threads, kilobytes_after, threads_after = map(int, re.findall(r"\d+", output))
    assert kilobytes_after - kilobytes < 1000
    assert threads_after <= threads + 1  # the last queue's may still be on its way out


@pytest.mark.parametrize("scene", ["abandon", "collect-signal"])
def test_a_c_host_exits_cleanly_with_its_queue_stuck(busy_host, scene):
    assert quiet_output(harness.run(busy_host, scene)) == "waiting\ndone\n"


def leave_a_shader_running():
    device = Device(Instance(), "timelineSemaphore")
    _, commands = timelines.endless_dispatch(device)
    device.submit(commands)
    timelines.submit(
        device, waits={timelines.timeline(device): 1}, queue=timelines.second_queue(device)
    )
    time.sleep(0.2)
    raise SystemExit(3)


def test_a_python_host_exits_cleanly_while_a_shader_runs():
    done = harness.run_python(leave_a_shader_running, check=False)
    assert (done.returncode, done.stderr) == (3, "")


def interrupt(child):
    assert child.stdout.readline() == "waiting\n", harness.finish(child)
    time.sleep(0.1)  # for it to get into the wait
    child.send_signal(signal.SIGINT)


@pytest.mark.parametrize("scene", ["await-fence", "await-queue"])
def test_ctrl_c_ends_a_waiting_c_host(busy_host, scene):
    child = harness.start(busy_host, scene)
    interrupt(child)
    assert harness.finish(child, check=False).returncode == -signal.SIGINT


def wait_in_every_way():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Instance() as instance, Device(instance, "timelineSemaphore") as device:
        late = timelines.timeline(device)
        fence = timelines.submit(device, waits={late: 1})
        waits = (
            lambda: device.wait(fence),
            lambda: timelines.wait(device, {late: 1}),
            lambda: vk.vkQueueWaitIdle(device.queue),
            lambda: vk.vkDeviceWaitIdle(device.handle),
        )
        for wait in waits:
            with pytest.raises(KeyboardInterrupt):
                print("waiting", flush=True)
                wait()
        timelines.signal(device, late, 1)
        device.wait(fence)


def test_ctrl_c_interrupts_every_wait_of_a_python_host_and_the_device_lives_on():
    child = harness.start(*harness.python_command(wait_in_every_way))
    for _ in range(4):
        interrupt(child)
    assert quiet_output(harness.finish(child)) == ""


def square_on_every_driver():
    with Instance() as instance, Instance() as twin:
        twin.physical = vk.vkEnumeratePhysicalDevices(twin.handle)[1]
        with Device(instance) as first, Device(twin) as second:
            for device in (first, second, first):
                (squares,) = run(device, SQUARE, np.arange(8, dtype=np.uint32))
                assert list(squares) == [number**2 for number in range(8)]
                print(device.properties["deviceName"])


def test_vkscope_and_lavapipe_work_side_by_side_in_one_process():
    both = os.pathsep.join(map(str, (harness.vkscope_manifest(), harness.lavapipe_manifest())))
    names = harness.run_python(square_on_every_driver, driver=both).stdout
    assert "vkscope" in names
    assert "llvmpipe" in names
