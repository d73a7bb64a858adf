"""Timeline semaphores and shaders for the synchronisation tests' Python hosts."""

import numpy as np

from vkscope.cts_subset.harness import Buffer, Pipeline, ffi, vk

FOREVER = 2**64 - 1
ALL_COMMANDS = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT

# Counts in its second word until the host, or nobody, sets the first.
SPIN = """#version 450
layout(binding = 0) coherent volatile buffer Words { uint stop, turns; };
void main() { while (stop == 0u) turns++; }"""


def timeline(device, value=0):
    kind = vk.VkSemaphoreTypeCreateInfo(
        semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE, initialValue=value
    )
    return device.create("Semaphore", pNext=kind)


def call(device, command, *arguments):
    """The command's VkResult, whatever it is."""
    return device.instance.raw(command)(device.handle, *arguments)


def signal(device, semaphore, value):
    info = vk.VkSemaphoreSignalInfo(semaphore=semaphore, value=value)
    return call(device, "vkSignalSemaphore", ffi.addressof(info))


def wait_info(values, flags=0):
    return vk.VkSemaphoreWaitInfo(flags=flags, pSemaphores=[*values], pValues=[*values.values()])


def wait(device, values, timeout=FOREVER, flags=0):
    info = wait_info(values, flags)
    return call(device, "vkWaitSemaphores", ffi.addressof(info), timeout)


def value_of(device, semaphore):
    value = ffi.new("uint64_t *")
    assert call(device, "vkGetSemaphoreCounterValue", semaphore, value) == vk.VK_SUCCESS
    return value[0]


def submit(device, *commands, waits=None, signals=None, queue=None):
    """Both mappings go from a semaphore to a value. Returns a fence."""
    waits, signals = waits or {}, signals or {}
    values = vk.VkTimelineSemaphoreSubmitInfo(
        pWaitSemaphoreValues=[*waits.values()], pSignalSemaphoreValues=[*signals.values()]
    )
    return device.submit(
        *commands,
        queue=queue,
        pNext=values,
        pWaitSemaphores=[*waits],
        pWaitDstStageMask=[ALL_COMMANDS] * len(waits),
        pSignalSemaphores=[*signals],
    )


def second_queue(device):
    return vk.vkGetDeviceQueue(device.handle, device.family, 1)


def dispatching(device, shader, buffer, groups=1):
    pipeline = Pipeline(device, shader, {0: buffer.descriptor()})
    with device.record(vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) as commands:
        pipeline.dispatch(commands, groups)
    return commands


def endless_dispatch(device):
    """A buffer for `SPIN`, and the commands that run it."""
    words = Buffer(device, np.zeros(2, np.uint32))
    return words, dispatching(device, SPIN, words)
