"""What the driver keeps about ordering, for tools: barriers, and what the host has observed.

A Python host shares its interpreter with the driver, so it can look behind its own handles.
"""

from tests import harness
from tests.icd import timelines
from vkscope.cts_subset.harness import Buffer, Image, ffi, vk
from vkscope.icd.boundary import lookup
from vkscope.runtime.resources.barriers import Barrier, BufferBarrier, ImageBarrier, Scope
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.image import Subresources

TRANSFER, COMPUTE = vk.VK_PIPELINE_STAGE_TRANSFER_BIT, vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
WRITE, READ = vk.VK_ACCESS_TRANSFER_WRITE_BIT, vk.VK_ACCESS_SHADER_READ_BIT
REMAINING = 2**32 - 1


def behind(kind, handle):
    return lookup(kind, int(ffi.cast("uintptr_t", handle)))


@harness.hosted("synchronization2")
def test_both_generations_of_barrier_keep_their_stages_accesses_and_ranges(device):
    buffer, image = Buffer(device, 256), Image(device, "R32_UINT", (8, 8), levels=3, layers=4)
    layouts = (vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL)
    accesses = {"srcAccessMask": WRITE, "dstAccessMask": READ}
    stages = {"srcStageMask": TRANSFER, "dstStageMask": COMPUTE}
    on_buffer = {"buffer": buffer.handle, "offset": 64, "size": vk.VK_WHOLE_SIZE, **accesses}
    on_image = {
        "image": image.handle,
        "oldLayout": layouts[0],
        "newLayout": layouts[1],
        "subresourceRange": vk.VkImageSubresourceRange(image.aspects, 1, REMAINING, 2, 1),
        **accesses,
    }
    first = [[vk.VkBufferMemoryBarrier(**on_buffer)], 1, [vk.VkImageMemoryBarrier(**on_image)]]
    second = vk.VkDependencyInfo(
        pBufferMemoryBarriers=[vk.VkBufferMemoryBarrier2(**on_buffer, **stages)],
        pImageMemoryBarriers=[vk.VkImageMemoryBarrier2(**on_image, **stages)],
    )
    with device.record() as commands:
        vk.vkCmdPipelineBarrier(commands, TRANSFER, COMPUTE, 0, 0, None, 1, *first)
        device.instance.raw("vkCmdPipelineBarrier2")(commands, ffi.addressof(second))

    common = (Scope(TRANSFER, WRITE), Scope(COMPUTE, READ), (0, 0))
    part = Subresources(Aspect.COLOR, levels=range(1, 3), layers=range(2, 3))
    expected = (
        BufferBarrier(*common, behind("VkBuffer", buffer.handle), offset=64, size=192),
        ImageBarrier(*common, behind("VkImage", image.handle), layouts, part),
    )
    old, new = behind("VkCommandBuffer", commands).commands
    assert old.dependency == (Barrier(Scope(TRANSFER), Scope(COMPUTE)), *expected)
    assert new.dependency == expected


@harness.hosted("timelineSemaphore")
def test_the_shim_records_the_highest_value_that_the_host_has_observed(device):
    semaphore = timelines.timeline(device, 9)
    counter = behind("VkSemaphore", semaphore).counter
    for value in (4, 2, 10):
        timelines.wait(device, {semaphore: value}, 0)
        assert counter.observed == 4
    assert timelines.value_of(device, semaphore) == counter.observed == 9

    fence = device.submit()
    vk.vkQueueWaitIdle(device.queue)
    counter = behind("VkFence", fence).counter
    assert counter.observed == 0
    vk.vkGetFenceStatus(device.handle, fence)
    assert counter.observed == 1
