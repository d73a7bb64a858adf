"""Fences, semaphores and events hold work back, and let it go in order."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import Tally
from vkscope.cts_subset.harness import Device, barrier, vk
from vkscope.cts_subset.verdicts import Skip

ALL = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
MEMORY = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
FOREVER, MOMENT = 2**64 - 1, 10**6


def _timeline(device: Device, value: int) -> Any:
    kind = vk.VkSemaphoreTypeCreateInfo(
        semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE, initialValue=value
    )
    return device.create("Semaphore", pNext=kind)


def _step(device: Device, commands: Any, semaphore: Any, value: int, queue: Any = None) -> Any:
    """Wait for a value, run the commands, and signal the next."""
    return device.submit(
        commands,
        queue=queue,
        pNext=vk.VkTimelineSemaphoreSubmitInfo(
            pWaitSemaphoreValues=[value], pSignalSemaphoreValues=[value + 1]
        ),
        pWaitSemaphores=[semaphore],
        pWaitDstStageMask=[ALL],
        pSignalSemaphores=[semaphore],
    )


def _wait(device: Device, values: list[tuple[Any, int]], timeout: int, flags: int = 0) -> int:
    semaphores, numbers = map(list, zip(*values, strict=True))
    info = vk.VkSemaphoreWaitInfo(flags=flags, pSemaphores=semaphores, pValues=numbers)
    return int(device.instance.raw("vkWaitSemaphores")(device.handle, [info], timeout))


def _signal(device: Device, semaphore: Any, value: int) -> None:
    info = vk.VkSemaphoreSignalInfo(semaphore=semaphore, value=value)
    expect.equal(device.instance.raw("vkSignalSemaphore")(device.handle, [info]), vk.VK_SUCCESS)


@case()
def fence_states(device: Device) -> None:
    idle, done = device.create("Fence"), device.create("Fence", flags=1)
    with expect.result(vk.VkNotReady):
        vk.vkGetFenceStatus(device.handle, idle)
    with expect.result(vk.VkTimeout):
        device.wait(idle, done, timeout=MOMENT)
    vk.vkWaitForFences(device.handle, 2, [idle, done], False, FOREVER)
    vk.vkResetFences(device.handle, 1, [done])
    with expect.result(vk.VkTimeout):
        device.wait(done, timeout=0)
    vk.vkQueueSubmit(device.queue, 0, None, done)
    device.wait(done)


@case()
def binary_semaphore_is_reusable(device: Device) -> None:
    tally, semaphores = Tally(device), [device.create("Semaphore")]
    waits = {"pWaitSemaphores": semaphores, "pWaitDstStageMask": [ALL]}
    device.submit(tally.recorded(1), pSignalSemaphores=semaphores)
    device.submit(tally.recorded(2), pSignalSemaphores=semaphores, **waits)
    device.submit(tally.recorded(3), **waits)
    vk.vkQueueWaitIdle(device.queue)
    expect.equal(tally.number, 123)


@case("timelineSemaphore", "vulkan1.2")
def timeline_waits_before_the_signal(device: Device) -> None:
    tally, start = Tally(device), 2**40
    semaphore = _timeline(device, start)
    fence = _step(device, tally.recorded(1), semaphore, start + 5)
    try:
        _signal(device, semaphore, start + 4)
        with expect.result(vk.VkTimeout):
            device.wait(fence, timeout=20 * MOMENT)
        expect.equal(tally.number, 0, "before the signal")
    finally:
        _signal(device, semaphore, start + 5)
    expect.equal(_wait(device, [(semaphore, start + 6)], FOREVER), vk.VK_SUCCESS)
    expect.equal(tally.number, 1, "after the signal")


@case("timelineSemaphore", "vulkan1.2")
def host_waits_for_all_or_any(device: Device) -> None:
    values = [(_timeline(device, 3), 4), (_timeline(device, 3), 2)]
    expect.equal(_wait(device, values, MOMENT), vk.VK_TIMEOUT)
    expect.equal(_wait(device, values, FOREVER, vk.VK_SEMAPHORE_WAIT_ANY_BIT), vk.VK_SUCCESS)


@case("timelineSemaphore", "vulkan1.2")
def timeline_orders_two_queues(device: Device) -> None:
    if device.instance.queue_families[device.family].queueCount < 2:
        raise Skip("needs two queues in a family")
    tally, semaphore = Tally(device), _timeline(device, 0)
    other = vk.vkGetDeviceQueue(device.handle, device.family, 1)
    for value, queue in (1, other), (3, other), (0, device.queue), (2, device.queue):
        _step(device, tally.recorded(value + 1), semaphore, value, queue)
    vk.vkDeviceWaitIdle(device.handle)
    expect.equal(tally.number, 1234)


@case()
def event_states(device: Device) -> None:
    event, status = device.create("Event"), device.instance.raw("vkGetEventStatus")
    seen = [status(device.handle, event)]
    for on_host, on_device in (
        (vk.vkSetEvent, vk.vkCmdResetEvent),
        (vk.vkResetEvent, vk.vkCmdSetEvent),
    ):
        on_host(device.handle, event)
        seen.append(status(device.handle, event))
        with device.execute() as commands:
            on_device(commands, event, ALL)
        seen.append(status(device.handle, event))
    expect.equal(np.equal(seen, vk.VK_EVENT_SET), [False, True, False, False, True])


@case()
def event_orders_dispatches(device: Device) -> None:
    tally, event = Tally(device), device.create("Event")
    memory = [vk.VkMemoryBarrier(srcAccessMask=MEMORY, dstAccessMask=MEMORY)]
    with device.execute() as commands:
        tally.append(commands, 1)
        vk.vkCmdSetEvent(commands, event, ALL)
        vk.vkCmdWaitEvents(commands, 1, [event], ALL, ALL, 1, memory, 0, None, 0, None)
        tally.append(commands, 2)
    expect.equal(tally.number, 12)


@case("synchronization2", "vulkan1.3")
def second_generation_commands(device: Device) -> None:
    tally, event, raw = Tally(device), device.create("Event"), device.instance.raw
    memory = vk.VkMemoryBarrier2(
        srcStageMask=ALL, srcAccessMask=MEMORY, dstStageMask=ALL, dstAccessMask=MEMORY
    )
    dependency = vk.VkDependencyInfo(pMemoryBarriers=[memory])
    with device.record() as commands:
        tally.append(commands, 1)
        raw("vkCmdPipelineBarrier2")(commands, [dependency])
        tally.append(commands, 2)
        raw("vkCmdSetEvent2")(commands, event, [dependency])
        raw("vkCmdWaitEvents2")(commands, 1, [event], [dependency])
        tally.append(commands, 3)
        barrier(commands)
    buffers = [vk.VkCommandBufferSubmitInfo(commandBuffer=c) for c in (commands, tally.recorded(4))]
    signal = [vk.VkSemaphoreSubmitInfo(semaphore=device.create("Semaphore"), stageMask=ALL)]
    batches = [
        vk.VkSubmitInfo2(pCommandBufferInfos=buffers[:1], pSignalSemaphoreInfos=signal),
        vk.VkSubmitInfo2(pWaitSemaphoreInfos=signal, pCommandBufferInfos=buffers[1:]),
    ]
    fence = device.create("Fence")
    expect.equal(raw("vkQueueSubmit2")(device.queue, 2, batches, fence), vk.VK_SUCCESS)
    device.wait(fence)
    expect.equal(tally.number, 1234)
