"""Barriers and transfers in a line each, for the scenes of the host's side."""

from functools import reduce
from operator import or_

from vkscope import AccessType, PipelineStage
from vkscope.cts_subset.harness import Buffer, ffi, resources, vk

IGNORED = 2**32 - 1
WRITTEN, READ = "TRANSFER:TRANSFER_WRITE", "TRANSFER:TRANSFER_READ"
EVERYTHING = "ALL_COMMANDS:MEMORY_READ|MEMORY_WRITE"


def _mask(prefix, names):
    return reduce(or_, (getattr(vk, f"VK_{prefix}_{x}_BIT") for x in names.split("|") if x), 0)


def _mask_2(flags, names):
    return int(reduce(or_, (flags[each] for each in names.split("|") if each), 0))


def scope(text):
    """From `STAGE|STAGE:ACCESS|ACCESS`."""
    stages, _, accesses = text.partition(":")
    return _mask("PIPELINE_STAGE", stages), _mask("ACCESS", accesses)


def layout(name):
    return getattr(vk, f"VK_IMAGE_LAYOUT_{name}")


def barrier(commands, source, destination, buffer=None, families=(IGNORED, IGNORED), flags=0):
    (earlier, written), (later, accessed) = scope(source), scope(destination)
    masks = {"srcAccessMask": written, "dstAccessMask": accessed}
    barriers = 1, [vk.VkMemoryBarrier(**masks)], 0, None
    if buffer:
        masks |= {"srcQueueFamilyIndex": families[0], "dstQueueFamilyIndex": families[1]}
        part = vk.VkBufferMemoryBarrier(buffer=buffer.handle, size=vk.VK_WHOLE_SIZE, **masks)
        barriers = 0, None, 1, [part]
    vk.vkCmdPipelineBarrier(commands, earlier, later, flags, *barriers, 0, None)


def dependency(source, destination, image=None, layouts=("GENERAL", "GENERAL"), **part):
    """A `VkDependencyInfo`, for all memory or for a `part` of an image's range."""
    masks = {}
    for side, text in (("src", source), ("dst", destination)):
        stages, _, accesses = text.partition(":")
        masks[f"{side}StageMask"] = _mask_2(PipelineStage, stages)
        masks[f"{side}AccessMask"] = _mask_2(AccessType, accesses)
    if image is None:
        return vk.VkDependencyInfo(pMemoryBarriers=[vk.VkMemoryBarrier2(**masks)])
    old, new = map(layout, layouts)
    whole = {"aspectMask": image.aspects, "levelCount": 1, "layerCount": 1}
    part = vk.VkImageSubresourceRange(**whole | part)
    info = vk.VkImageMemoryBarrier2(
        oldLayout=old, newLayout=new, image=image.handle, subresourceRange=part, **masks
    )
    return vk.VkDependencyInfo(pImageMemoryBarriers=[info])


def barrier_2(device, commands, *scopes, **part):
    info = dependency(*scopes, **part)
    device.instance.raw("vkCmdPipelineBarrier2")(commands, ffi.addressof(info))


def recorded(device, record, *arguments, flags=0):
    with device.record(flags) as commands:
        record(commands, *arguments)
    return commands


def transition(
    commands, image, old, new, source=EVERYTHING, destination=EVERYTHING, families=(0, 0)
):
    (earlier, written), (later, accessed) = scope(source), scope(destination)
    whole = vk.VkImageSubresourceRange(getattr(image, "aspects", 1), 0, 1, 0, 1)
    info = vk.VkImageMemoryBarrier(
        srcAccessMask=written,
        dstAccessMask=accessed,
        srcQueueFamilyIndex=families[0],
        dstQueueFamilyIndex=families[1],
        oldLayout=layout(old),
        newLayout=layout(new),
        image=getattr(image, "handle", image),
        subresourceRange=whole,
    )
    vk.vkCmdPipelineBarrier(commands, earlier, later, 0, 0, None, 0, None, 1, [info])


def fill(commands, buffer, offset=0, size=vk.VK_WHOLE_SIZE):
    vk.vkCmdFillBuffer(commands, buffer.handle, offset, size, 1)


def copy_out(commands, buffer, offset=0, size=4):
    target, region = Buffer(buffer.device, size), vk.VkBufferCopy(offset, 0, size)
    vk.vkCmdCopyBuffer(commands, buffer.handle, target.handle, 1, [region])


def clear(commands, image, now="GENERAL"):
    whole, color = vk.VkImageSubresourceRange(1, 0, 1, 0, 1), ffi.new("VkClearColorValue *")
    handle = getattr(image, "handle", image)
    vk.vkCmdClearColorImage(commands, handle, layout(now), color, 1, [whole])


def read_back(commands, image, now="GENERAL"):
    target = Buffer(image.device, 4 * image.extent[0] * image.extent[1])
    vk.vkCmdCopyImageToBuffer(
        commands, image.handle, layout(now), target.handle, 1, [image.region()]
    )


class Local(Buffer):
    """Never mapped, and not written. It may share an allocation."""

    def __init__(self, device, size=256, memory=None, offset=0, **members):
        self.device, usage, chain = device, resources.BUFFER_USAGE, None
        if "bufferDeviceAddress" in device.enabled:
            usage |= vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
            chain = vk.VkMemoryAllocateFlagsInfo(flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        self.handle = device.create("Buffer", size=size, usage=usage, **members)
        self.memory = memory or device.allocate(2 * size, chain=chain)
        vk.vkBindBufferMemory(device.handle, self.handle, self.memory, offset)
