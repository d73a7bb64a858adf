"""Fences, semaphores and events through the loader, from a Python host."""

import ctypes
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests import harness
from tests.icd.timelines import (
    ALL_COMMANDS,
    FOREVER,
    call,
    dispatching,
    endless_dispatch,
    second_queue,
    signal,
    submit,
    timeline,
    value_of,
    wait,
    wait_info,
)
from vkscope.cts_subset.harness import Buffer, Device, Instance, barrier, ffi, vk

MOMENT = 20_000_000  # nanoseconds: time for work that wrongly goes ahead to show itself
HOST = vk.VK_PIPELINE_STAGE_HOST_BIT
COUNT = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint total; };
void main() { atomicAdd(total, 1u); }"""


def words(device, *values):
    return Buffer(device, np.array(values, np.uint32))


def copy_word(commands, buffer, source, destination):
    region = vk.VkBufferCopy(4 * source, 4 * destination, 4)
    vk.vkCmdCopyBuffer(commands, buffer.handle, buffer.handle, 1, [region])
    barrier(commands)


def copying(device, buffer, source, destination):
    with device.record() as commands:
        copy_word(commands, buffer, source, destination)
    return commands


def is_pending(device, fence):
    return call(device, "vkWaitForFences", 1, [fence], True, MOMENT) == vk.VK_TIMEOUT


@harness.hosted()
def test_a_fence_is_signalled_by_a_submission_until_it_is_reset(device):
    fence = device.create("Fence", flags=vk.VK_FENCE_CREATE_SIGNALED_BIT)
    never = device.create("Fence")
    for _ in range(3):
        assert call(device, "vkGetFenceStatus", fence) == vk.VK_SUCCESS
        assert call(device, "vkWaitForFences", 2, [never, fence], False, 0) == vk.VK_SUCCESS
        assert call(device, "vkWaitForFences", 2, [never, fence], True, 0) == vk.VK_TIMEOUT
        for _ in range(2):
            vk.vkResetFences(device.handle, 1, [fence])
        assert call(device, "vkGetFenceStatus", fence) == vk.VK_NOT_READY
        vk.vkQueueSubmit(device.queue, 0, None, fence)
        vk.vkQueueWaitIdle(device.queue)
    # Long enough for the shim to hand the main thread's wait over to Python.
    assert call(device, "vkWaitForFences", 1, [never], True, 5 * MOMENT) == vk.VK_TIMEOUT


@harness.hosted("timelineSemaphore")
def test_the_host_signals_and_waits_over_the_whole_range_of_values(device):
    low, high = timeline(device, 3), timeline(device, 2**63)
    assert wait(device, {low: 3, high: 2**63}, 0) == vk.VK_SUCCESS
    both = {low: 4, high: 2**64 - 1}
    assert wait(device, both, MOMENT, vk.VK_SEMAPHORE_WAIT_ANY_BIT) == vk.VK_TIMEOUT
    with ThreadPoolExecutor() as pool:
        for_any = pool.submit(wait, device, both, flags=vk.VK_SEMAPHORE_WAIT_ANY_BIT)
        for_all = pool.submit(wait, device, both)
        signal(device, high, 2**64 - 1)
        assert for_any.result() == vk.VK_SUCCESS
        assert not for_all.done()
        signal(device, low, 7)
        assert for_all.result() == vk.VK_SUCCESS
    assert (value_of(device, low), value_of(device, high)) == (7, 2**64 - 1)


@harness.hosted("timelineSemaphore")
def test_waits_may_be_submitted_before_their_signals(device):
    buffer, step, other = words(device, 0, 0, 0, 0), timeline(device), second_queue(device)
    link, unused = device.create("Semaphore"), 0
    first, second, third = (copying(device, buffer, at, at + 1) for at in range(3))
    submit(device, second, waits={step: 2}, signals={link: unused})
    submit(device, first, waits={step: 1}, signals={step: 2}, queue=other)
    assert wait(device, {step: 1}, MOMENT) == vk.VK_TIMEOUT
    buffer.array[0] = 42
    signal(device, step, 1)
    submit(device, third, waits={link: unused}, signals={step: 3}, queue=other)
    assert wait(device, {step: 3}) == vk.VK_SUCCESS
    assert list(buffer.array) == [42] * 4


@harness.hosted("timelineSemaphore", "synchronization2")
def test_a_binary_semaphore_is_used_up_by_each_wait(device):
    def submit2(queue, wait, signal, fence=None):
        waits, signals = (
            [vk.VkSemaphoreSubmitInfo(semaphore=each, value=turn, stageMask=ALL_COMMANDS)]
            for each in (wait, signal)
        )
        info = vk.VkSubmitInfo2(pWaitSemaphoreInfos=waits, pSignalSemaphoreInfos=signals)
        submit = device.instance.raw("vkQueueSubmit2")
        assert submit(queue, 1, ffi.addressof(info), fence or ffi.NULL) == vk.VK_SUCCESS

    start, link, end = timeline(device), device.create("Semaphore"), timeline(device)
    for turn in (1, 2, 3):
        fence = device.create("Fence")
        submit2(device.queue, start, link)
        submit2(second_queue(device), link, end, fence)
        assert is_pending(device, fence)
        signal(device, start, turn)
        device.wait(fence)
        assert value_of(device, end) == turn


@harness.hosted("synchronization2")
def test_both_generations_of_event_commands_wait_for_the_host_and_answer_it(device):
    everything = vk.VkMemoryBarrier2(srcStageMask=HOST, dstStageMask=ALL_COMMANDS)
    dependency = vk.VkDependencyInfo(pMemoryBarriers=[everything])
    raw, info = device.instance.raw, ffi.addressof(dependency)
    generations = {
        "": ([HOST, ALL_COMMANDS, *[0, ffi.NULL] * 3], ALL_COMMANDS),
        "2": ([info], info),
    }
    for suffix, (wait_arguments, set_argument) in generations.items():
        go, done, buffer = device.create("Event"), device.create("Event"), words(device, 0, 0)
        with device.record() as commands:
            raw(f"vkCmdWaitEvents{suffix}")(commands, 1, [go], *wait_arguments)
            copy_word(commands, buffer, 0, 1)
            raw("vkCmdPipelineBarrier2")(commands, info)
            raw(f"vkCmdResetEvent{suffix}")(commands, go, ALL_COMMANDS)
            raw(f"vkCmdSetEvent{suffix}")(commands, done, set_argument)
        fence = device.submit(commands)
        assert is_pending(device, fence)
        assert call(device, "vkGetEventStatus", done) == vk.VK_EVENT_RESET
        buffer.array[0] = 7
        vk.vkSetEvent(device.handle, go)
        device.wait(fence)
        assert list(buffer.array) == [7, 7]
        assert call(device, "vkGetEventStatus", go) == vk.VK_EVENT_RESET
        assert call(device, "vkGetEventStatus", done) == vk.VK_EVENT_SET
        vk.vkResetEvent(device.handle, done)
        assert call(device, "vkGetEventStatus", done) == vk.VK_EVENT_RESET


@harness.hosted()
def test_atomics_from_two_queues_lose_nothing(device):
    total = words(device, 0)
    commands = dispatching(device, COUNT, total, groups=300)
    for queue in [device.queue, second_queue(device)] * 20:
        device.submit(commands, queue=queue)
    vk.vkDeviceWaitIdle(device.handle)
    assert total.array[0] == 40 * 300 * 64


def address(value):
    return ctypes.c_void_p(int(ffi.cast("uintptr_t", value)))


@harness.hosted()
def test_a_host_that_keeps_the_gil_can_wait_for_a_fence_or_spin_on_it(device):
    loader = ctypes.PyDLL("libvulkan.so.1")  # calls through this keep the GIL
    total, handle = words(device, 0), address(device.handle)
    commands = dispatching(device, COUNT, total, groups=1000)
    fence = address(device.submit(commands))
    forever = ctypes.c_uint64(FOREVER)
    assert loader.vkWaitForFences(handle, 1, ctypes.byref(fence), 1, forever) == vk.VK_SUCCESS
    assert total.array[0] == 64_000
    fence = address(device.submit(commands))
    # The loop is inside `list`, so Python never gets to switch threads.
    list(iter(functools.partial(loader.vkGetFenceStatus, handle, fence), vk.VK_SUCCESS))
    assert total.array[0] == 128_000


JOINER = """
#include <pthread.h>
#include <unistd.h>
#include <vulkan/vulkan.h>
static VkDevice device;
static void *await(void *info) { return (void *)(long)vkWaitSemaphores(device, info, UINT64_MAX); }
int signal_and_join(VkDevice given, VkSemaphoreWaitInfo *wait) {
    pthread_t thread;
    void *result;
    uint64_t value = 0;
    device = given;
    pthread_create(&thread, NULL, await, wait);
    usleep(100000);
    vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO,
                                                       NULL, *wait->pSemaphores, *wait->pValues});
    pthread_join(thread, &result);
    vkGetSemaphoreCounterValue(device, *wait->pSemaphores, &value);
    return result ? -1 : value;
}"""


@harness.hosted("timelineSemaphore")
def test_a_host_that_keeps_the_gil_can_join_a_thread_that_waits_on_a_timeline(device):
    library = ctypes.PyDLL(harness.build_c(JOINER, "-shared", "-fPIC"))
    info = wait_info({timeline(device): 5})
    assert library.signal_and_join(address(device.handle), address(ffi.addressof(info))) == 5


def lose_the_device():
    with Instance() as instance, Device(instance, "timelineSemaphore") as device:
        start, never, unsignalled = timeline(device), timeline(device), device.create("Fence")
        fence = submit(device, endless_dispatch(device)[1], waits={start: 1})
        other = second_queue(device)
        submit(device, waits={never: 1}, queue=other)
        with ThreadPoolExecutor(4) as pool:
            waiters = [
                pool.submit(wait, device, {never: 1}),
                pool.submit(call, device, "vkWaitForFences", 1, [unsignalled], True, FOREVER),
                pool.submit(instance.raw("vkQueueWaitIdle"), other),
            ]
            signal(device, start, 1)
            results = [call(device, "vkWaitForFences", 1, [fence], True, FOREVER)]
        results += [waiter.result() for waiter in waiters]
        results.append(call(device, "vkGetFenceStatus", fence))
        results.append(instance.raw("vkQueueSubmit")(other, 0, ffi.NULL, unsignalled))
        assert results == [vk.VK_ERROR_DEVICE_LOST] * 6
        with Device(instance) as another:
            another.wait(another.submit())


def test_a_lost_device_wakes_every_waiter_and_says_why_once():
    (line,) = harness.run_python(lose_the_device, VKSCOPE_TIMEOUT=0.2).stderr.splitlines()
    assert line.startswith("vkscope: device 1 is lost: ")


def make_mistakes():
    with Instance() as instance, Device(instance, "timelineSemaphore") as device:
        counter, binary = timeline(device, 5), device.create("Semaphore")
        signalled = device.create("Fence", flags=vk.VK_FENCE_CREATE_SIGNALED_BIT)
        without_values = vk.VkSubmitInfo(pSignalSemaphores=[counter])
        submit = instance.raw("vkQueueSubmit")
        results = [
            signal(device, counter, 4),
            wait(device, {binary: 1}),
            submit(device.queue, 0, ffi.NULL, signalled),
            submit(device.queue, 1, ffi.addressof(without_values), ffi.NULL),
        ]
        assert results == [vk.VK_ERROR_UNKNOWN] * 4
        assert value_of(device, counter) == 5
        device.wait(device.submit())


def test_each_mistake_gets_an_error_and_a_line_and_harms_nothing():
    lines = harness.run_python(make_mistakes).stderr.splitlines()
    causes = ["is at 5: it cannot go to 4", "is binary", "reset it first", "pSignalSemaphoreValues"]
    for line, cause in zip(lines, causes, strict=True):
        assert cause in line
