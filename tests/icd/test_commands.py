"""Transfer commands, queries and the life of a command buffer, through the loader."""

import time

import numpy as np

from tests import harness
from tests.icd.refusals import refused, says
from vkscope.cts_subset.harness import Buffer, barrier, ffi, vk

WIDE, WAIT = vk.VK_QUERY_RESULT_64_BIT, vk.VK_QUERY_RESULT_WAIT_BIT
AVAILABILITY = vk.VK_QUERY_RESULT_WITH_AVAILABILITY_BIT
UNTOUCHED = 77


def results(device, pool, count, flags):
    """The VkResult, and a row of result and availability for each query."""
    rows = np.full((count, 2), UNTOUCHED, np.uint64 if flags & WIDE else np.uint32)
    get = device.instance.raw("vkGetQueryPoolResults")
    data = ffi.from_buffer(rows)
    code = get(device.handle, pool, 0, count, rows.nbytes, data, rows.strides[0], flags)
    return code, rows.tolist()


@harness.hosted()
def test_transfers_touch_exactly_their_ranges(device):
    source = Buffer(device, np.arange(16, dtype=np.uint8))
    target = Buffer(device, np.full(27, 0xEE, np.uint8))
    update = bytearray(b"abcd")
    with device.execute() as commands:
        regions = [vk.VkBufferCopy(1, 0, 3), vk.VkBufferCopy(14, 5, 2)]
        vk.vkCmdCopyBuffer(commands, source.handle, target.handle, 2, regions)
        vk.vkCmdUpdateBuffer(commands, target.handle, 8, 4, ffi.from_buffer(update))
        update[:] = b"late"
        vk.vkCmdFillBuffer(commands, target.handle, 16, vk.VK_WHOLE_SIZE, 0x04030201)
    expected = "010203ee ee0e0fee 61626364 eeeeeeee 01020304 01020304 eeeeee"
    assert target.array.tobytes() == bytes.fromhex(expected)


@harness.hosted()
def test_a_bad_command_fails_the_recording_until_it_is_begun_again(device):
    small, large = Buffer(device, 16), Buffer(device, 64)
    with refused("32 bytes at offset 0", "which has 16"), device.record() as commands:
        vk.vkCmdCopyBuffer(commands, large.handle, small.handle, 1, [vk.VkBufferCopy(0, 0, 32)])
    with refused("not of whole words"), device.record() as commands:
        vk.vkCmdFillBuffer(commands, small.handle, 2, 4, 0)
    with refused("no compute pipeline is bound"), device.record() as commands:
        vk.vkCmdDispatch(commands, 1, 1, 1)
    with refused("not executable"):
        device.submit(commands)
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdFillBuffer(commands, small.handle, 0, 16, 0x01010101)
    vk.vkEndCommandBuffer(commands)
    device.wait(device.submit(commands))
    assert small.array.tolist() == [1] * 16


@harness.hosted()
def test_impossible_buffers_are_refused(device):
    usage = vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    with refused(f"{2**60} bytes", result="VkErrorOutOfDeviceMemory"):
        device.create("Buffer", size=2**60, usage=usage)
    with refused("sparse", result="VkErrorFeatureNotPresent"):
        device.create("Buffer", size=4, usage=usage, flags=vk.VK_BUFFER_CREATE_SPARSE_BINDING_BIT)
    memory = device.allocate(32)
    with refused("do not fit"):
        buffer = device.create("Buffer", size=32, usage=usage)
        vk.vkBindBufferMemory(device.handle, buffer, memory, 16)


@harness.hosted()
def test_secondaries_run_in_place_and_a_recording_can_be_replayed(device):
    words = Buffer(device, np.array([1, 0, 0], np.uint32))
    with device.record(vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, secondary=True) as shift:
        for source in (1, 0):
            region = vk.VkBufferCopy(4 * source, 4 * source + 4, 4)
            vk.vkCmdCopyBuffer(shift, words.handle, words.handle, 1, [region])
            barrier(shift)
    with device.record() as primary:
        vk.vkCmdExecuteCommands(primary, 1, [shift])
        vk.vkCmdFillBuffer(primary, words.handle, 0, 4, 9)
        barrier(primary)
    for expected in ([9, 1, 0], [9, 9, 1], [9, 9, 9]):
        device.wait(device.submit(primary))
        assert words.array.tolist() == expected


@harness.hosted()
def test_resetting_a_pool_forgets_what_its_buffers_recorded(device):
    words = Buffer(device, np.zeros(2, np.uint32))
    with device.record() as commands:
        vk.vkCmdFillBuffer(commands, words.handle, 0, 4, 1)
    vk.vkResetCommandPool(device.handle, device.pool, 0)
    vk.vkTrimCommandPool(device.handle, device.pool, 0)
    with refused("initial state"):
        device.submit(commands)
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdFillBuffer(commands, words.handle, 4, 4, 2)
    vk.vkEndCommandBuffer(commands)
    device.wait(device.submit(commands))
    assert words.array.tolist() == [0, 2]


@harness.hosted("hostQueryReset")
def test_timestamps_follow_the_monotonic_clock_and_are_unavailable_until_written(device):
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=3)
    vk.vkResetQueryPool(device.handle, pool, 0, 3)
    with device.record() as commands:
        for query in (0, 1):
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, pool, query)
    before = time.monotonic_ns()
    device.submit(commands)
    code, ((first, _), (second, _)) = results(device, pool, 2, WIDE | WAIT)
    assert code == vk.VK_SUCCESS
    assert before <= first <= second <= time.monotonic_ns()
    narrow = [[first % 2**32, 1], [second % 2**32, 1], [UNTOUCHED, 0]]
    assert results(device, pool, 3, AVAILABILITY) == (vk.VK_NOT_READY, narrow)
    vk.vkDeviceWaitIdle(device.handle)
    vk.vkResetQueryPool(device.handle, pool, 0, 1)
    assert results(device, pool, 1, 0) == (vk.VK_NOT_READY, [[UNTOUCHED, UNTOUCHED]])
    with says("query 3 is outside"):
        assert results(device, pool, 4, 0)[0] == vk.VK_ERROR_UNKNOWN


@harness.hosted()
def test_query_results_are_copied_with_their_stride_and_availability(device):
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_OCCLUSION, queryCount=2)
    target = Buffer(device, np.full((2, 2, 3), UNTOUCHED, np.uint32))
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 2)
        vk.vkCmdBeginQuery(commands, pool, 0, 0)
        vk.vkCmdEndQuery(commands, pool, 0)
        for offset, flags in ((0, AVAILABILITY), (24, vk.VK_QUERY_RESULT_PARTIAL_BIT)):
            vk.vkCmdCopyQueryPoolResults(commands, pool, 0, 2, target.handle, offset, 12, flags)
    assert target.array[0].tolist() == [[0, 1, UNTOUCHED], [UNTOUCHED, 0, UNTOUCHED]]
    assert target.array[1].tolist() == [[0, UNTOUCHED, UNTOUCHED]] * 2
