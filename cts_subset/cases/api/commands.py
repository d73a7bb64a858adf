"""Command buffers through their life cycle, transfers between buffers, and timestamps."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import Tally
from vkscope.cts_subset.cases.operands import noise
from vkscope.cts_subset.harness import Buffer, Device, barrier, ffi, vk

SIMULTANEOUS = vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT


@case()
def submitted_many_times(device: Device) -> None:
    tally = Tally(device)
    first, second = tally.recorded(1, SIMULTANEOUS), tally.recorded(2)
    device.wait(device.submit(first, second, first))
    device.wait(device.submit(second))
    expect.equal(tally.number, 1212)


@case()
def secondaries_run_in_place(device: Device) -> None:
    tally = Tally(device)
    two, three = (tally.recorded(digit, SIMULTANEOUS, secondary=True) for digit in (2, 3))
    with device.execute() as commands:
        tally.append(commands, 1)
        barrier(commands)
        vk.vkCmdExecuteCommands(commands, 3, [two, three, two])
        tally.append(commands, 4)
    expect.equal(tally.number, 12324)


@case(by=("begin", "buffer", "pool"))
def reset_forgets(device: Device, by: str) -> None:
    tally = Tally(device)
    commands = tally.recorded(1)
    if by == "buffer":
        vk.vkResetCommandBuffer(commands, 0)
    if by == "pool":
        vk.vkResetCommandPool(device.handle, device.pool, 0)
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    tally.append(commands, 2)
    barrier(commands)
    vk.vkEndCommandBuffer(commands)
    device.wait(device.submit(commands))
    expect.equal(tally.number, 2)


@case()
def copy_regions(device: Device) -> None:
    data, wanted = noise("u8"), noise("u8", 1)
    source, target = Buffer(device, data), Buffer(device, wanted)
    regions = (0, 511, 1), (3, 7, 101), (500, 200, 12)
    with device.execute() as commands:
        copies = [vk.VkBufferCopy(*region) for region in regions]
        vk.vkCmdCopyBuffer(commands, source.handle, target.handle, len(copies), copies)
    for start, to, size in regions:
        wanted[to : to + size] = data[start : start + size]
    expect.equal(target.array, wanted)


@case()
def fill_stops_at_the_last_whole_word(device: Device) -> None:
    buffer = Buffer(device, 23)
    with device.execute() as commands:
        vk.vkCmdFillBuffer(commands, buffer.handle, 8, vk.VK_WHOLE_SIZE, 0x04030201)
    expect.equal(buffer.array, [0] * 8 + [1, 2, 3, 4] * 3 + [0] * 3)


@case()
def update_takes_its_data_when_recorded(device: Device) -> None:
    buffer, data = Buffer(device, 16), np.arange(8, dtype=np.uint8)
    with device.execute() as commands:
        vk.vkCmdUpdateBuffer(commands, buffer.handle, 4, 8, ffi.from_buffer(data))
        data[:] = 99
    expect.equal(buffer.array, [0] * 4 + [*range(8)] + [0] * 4)


@case("timestampComputeAndGraphics")
def timestamps(device: Device) -> None:
    """The third query is never written, so it stays unavailable."""
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=3)
    copied, fetched = Buffer(device, np.ones((2, 2), np.uint64)), np.ones((3, 2), np.uint64)
    flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WITH_AVAILABILITY_BIT
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 3)
        for query in range(2):
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query)
        waiting = flags | vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkCmdCopyQueryPoolResults(commands, pool, 0, 2, copied.handle, 0, 16, waiting)
    with expect.result(vk.VkNotReady):
        vk.vkGetQueryPoolResults(device.handle, pool, 0, 3, 48, ffi.from_buffer(fetched), 16, flags)
    expect.equal(fetched[:, 1] != 0, [True, True, False], "availability")
    expect.equal(copied.array[:, 0], fetched[:2, 0], "copied times")
    expect.that(fetched[0, 0] <= fetched[1, 0], "time went backwards")
