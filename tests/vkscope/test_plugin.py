"""Plugins as users meet them: in C and Python applications, through the loader."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import harness

EVENTS_PLUGIN = Path(__file__).with_name("events_plugin.py")
WORDS = 16384
DOUBLE = """
layout(local_size_x = 64) in;
layout(binding = 0) buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };
void main() { result[gl_GlobalInvocationID.x] = 2 * source[gl_GlobalInvocationID.x]; }
"""


def test_the_package_is_cheap_to_import():
    assert harness.run_python("import vkscope; print('numpy' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("tracking", [True, False])
def test_a_c_applications_maps_stores_and_loads_are_counted(tmp_path, tracking):
    shader, output = harness.compile_glsl(DOUBLE, target="vulkan1.1"), tmp_path / "result"
    command = harness.dispatch_command(shader, output, words=WORDS)
    flags = ("--plugin", EVENTS_PLUGIN, "--page-tracking" if tracking else "--no-page-tracking")
    lines = harness.run(
        sys.executable, "-m", "vkscope", "run", *flags, *command
    ).stderr.splitlines()
    assert np.array_equal(np.fromfile(output, np.uint32)[:64], 2 * np.arange(64))
    seen = json.loads(lines[-1].removeprefix("events "))
    assert seen.pop("host_bytes_loaded", 0) == (4 * WORDS if tracking else 0)
    assert (seen["load_device"], seen["store_device"]) == (64, 64)
    expected = {
        "memory_map": 2,
        "memory_unmap": 2,
        "host_bytes_stored": 2 * 4 * WORDS,
        "command_begin": 2,  # The dispatch and the barrier.
        "command_complete": 2,
    }
    assert {name: seen[name] for name in expected} == expected
    assert sum("no page tracking" in line for line in lines) == (not tracking)


def store_while_the_queue_waits():
    from vkscope.cts_subset.harness import Buffer, Device, Instance, vk

    with Instance() as instance, Device(instance) as device:
        buffer, event = Buffer(device, np.zeros(4, np.uint32)), device.create("Event")
        host, transfer = vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
        with device.record() as commands:
            vk.vkCmdWaitEvents(commands, 1, [event], host, transfer, 0, None, 0, None, 0, None)
            vk.vkCmdCopyBuffer(
                commands, buffer.handle, buffer.handle, 1, [vk.VkBufferCopy(0, 8, 4)]
            )
        fence = device.submit(commands)
        buffer.array[0] = 7
        vk.vkSetEvent(device.handle, event)
        device.wait(fence)


def test_a_python_applications_store_after_submit_comes_before_the_copy_that_reads_it():
    plugin = harness.EXAMPLES / "memory_traffic.py"
    lines = harness.run_python(store_while_the_queue_waits, VKSCOPE_PLUGINS=plugin).stdout
    assert [line for line in lines.splitlines() if line.startswith(("load", "store"))] == [
        "store  memory 1: 16 bytes at offset 0 by the application, starting" + " 00000000" * 3,
        "store  memory 1: 4 bytes at offset 0 by the application, starting 07000000",
        "load   memory 1: 4 bytes at offset 0 by vkCmdCopyBuffer",
        "store  memory 1: 4 bytes at offset 8 by vkCmdCopyBuffer, starting 07000000",
    ]


def use_two_devices_and_fork():
    import os

    from vkscope.cts_subset.harness import Buffer, Device, Instance

    for _ in range(2):
        with Instance() as instance, Device(instance) as device:
            Buffer(device, 64)
    if os.fork():
        os.wait()


def test_plugins_span_devices_and_close_once_in_the_process_that_loaded_them():
    stderr = harness.run_python(use_two_devices_and_fork, VKSCOPE_PLUGINS=EVENTS_PLUGIN).stderr
    [totals] = [line for line in stderr.splitlines() if line.startswith("events ")]
    assert json.loads(totals[7:]) == {"memory_map": 2, "memory_unmap": 2, "host_bytes_stored": 128}
