"""Semaphores, fences, events, queries and command buffers that are used out of turn."""

from tests.icd import timelines
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import Local, copy_out, fill, recorded
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.harness import vk

INVALID = "invalid-usage"
TRANSFER, ALL = vk.VK_PIPELINE_STAGE_TRANSFER_BIT, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
ONE_TIME = vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
SIMULTANEOUS = vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT


def waiting_for(semaphore):
    return {"pWaitSemaphores": [semaphore], "pWaitDstStageMask": [ALL]}


@scene(INVALID, "semaphore .* is signalled again")
def a_binary_semaphore_is_signalled_twice(device, bug):
    semaphore = device.create("Semaphore")
    device.submit(pSignalSemaphores=[semaphore])
    device.submit(pSignalSemaphores=[semaphore], **{} if bug else waiting_for(semaphore))


@scene(INVALID, "no signal of it has been submitted")
def a_binary_semaphore_is_awaited_before_its_signal(device, bug):
    semaphore, other = device.create("Semaphore"), timelines.second_queue(device)
    steps = [waiting_for(semaphore) | {"queue": other}, {"pSignalSemaphores": [semaphore]}]
    for members in steps if bug else reversed(steps):
        device.submit(**members)


@scene(INVALID, "signals semaphore .* with 7, and it is at 7", "timelineSemaphore")
def a_timeline_does_not_rise(device, bug):
    semaphore = timelines.timeline(device, 6)
    for value in (7, 7 if bug else 8):
        device.wait(timelines.submit(device, signals={semaphore: value}))


@scene("host-access", "fence .* is reset while")
def a_fence_is_reset_before_the_wait(device, bug):
    fence = device.submit(recorded(device, fill, Local(device)))
    if not bug:
        vk.vkQueueWaitIdle(device.queue)
    vk.vkResetFences(device.handle, 1, [fence])


def twice(message, right, wrong):
    """Each side is the command buffer's usage, and whether the host waits in between."""

    @scene(INVALID, message)
    def run(device, bug):
        flags, waits = wrong if bug else right
        commands = recorded(device, lambda _: None, flags=flags)
        fence = device.submit(commands)
        if waits:
            device.wait(fence)
        device.submit(commands)

    return run


a_pending_command_buffer = twice("may still be pending", (SIMULTANEOUS, False), (0, False))
a_command_buffer_for_one_time = twice("for one submission", (0, True), (ONE_TIME, True))


def wait_event(commands, event):
    masks = vk.VkMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT
    )
    vk.vkCmdWaitEvents(commands, 1, [event], TRANSFER, TRANSFER, 1, [masks], 0, None, 0, None)


@scene("missing-barrier", "nothing orders")
def an_event_that_is_still_set_orders_nothing_new(device, bug):
    event = device.create("Event")
    for _ in range(2):
        buffer = Local(device)
        with device.execute() as commands:
            fill(commands, buffer)
            vk.vkCmdSetEvent(commands, event, TRANSFER)
            wait_event(commands, event)
            copy_out(commands, buffer)
        if not bug:
            vk.vkResetEvent(device.handle, event)


@scene(INVALID, "event .* is reset, and nothing orders")
def an_event_is_reset_ahead_of_its_wait(device, bug):
    event = device.create("Event")
    with device.execute() as commands:
        vk.vkCmdSetEvent(commands, event, TRANSFER)
        wait_event(commands, event)
        vk.vkCmdResetEvent(
            commands, event, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT if bug else TRANSFER
        )


@scene(INVALID, "the host sets event .* after submission")
def the_host_sets_an_event_too_late(device, bug):
    event, host = device.create("Event"), vk.VK_PIPELINE_STAGE_HOST_BIT
    with device.record() as commands:
        vk.vkCmdWaitEvents(commands, 1, [event], host, ALL, 0, None, 0, None, 0, None)
    steps = [lambda: vk.vkSetEvent(device.handle, event), lambda: device.submit(commands)]
    for step in reversed(steps) if bug else steps:
        step()


def timestamps(device):
    return device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)


@scene(INVALID, "query 1 of .* without having been reset")
def a_query_is_never_reset(device, bug):
    pool = timestamps(device)
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 1 if bug else 2)
        for query in range(2):
            vk.vkCmdWriteTimestamp(commands, ALL, pool, query)


@scene(INVALID, "without having been reset", "hostQueryReset")
def a_query_is_reset_only_for_the_first_frame(device, bug):
    pool = timestamps(device)
    for frame in range(2):
        if not (bug and frame):
            timelines.call(device, "vkResetQueryPool", pool, 0, 2)
        with device.execute() as commands:
            vk.vkCmdWriteTimestamp(commands, ALL, pool, 0)


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())
