"""Copies, clears and blits change the texels that they name, and no others."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.image.texels import random_texels
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Buffer, Device, Image, vk
from vkscope.cts_subset.verdicts import Skip

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
COLOR = vk.VK_IMAGE_ASPECT_COLOR_BIT


def _filled(device: Device, format: str, seed: int = 0) -> tuple[Image, Array]:
    """An image of three layers, and the bytes of its level 1, which is 10 by 6."""
    image = Image(device, format, (20, 13), 0, levels=2, layers=3)
    data = random_texels(format, (3, 6, 10), seed).data
    image.write(data, 1)
    return image, data


def _layers(first: int, count: int = 1) -> object:
    return vk.VkImageSubresourceLayers(COLOR, 1, first, count)


def _need_graphics(device: Device) -> None:
    if not device.instance.queue_families[device.family].queueFlags & vk.VK_QUEUE_GRAPHICS_BIT:
        raise Skip("needs a graphics queue")


@case(format=("R8G8_UNORM", "R32G32B32A32_UINT"))
def padded_buffer_rows(device: Device, format: str) -> None:
    image, data = _filled(device, format)
    padded = random_texels(format, (3, 5, 8), 1).data
    source, target = Buffer(device, padded), Buffer(device, padded * 0)
    box = _layers(1, 2), vk.VkOffset3D(3, 2, 0), vk.VkExtent3D(7, 4, 1)
    regions = [vk.VkBufferImageCopy(padded[0].nbytes, 8, 5, *box)]
    with device.execute() as commands:
        vk.vkCmdCopyBufferToImage(commands, source.handle, image.handle, GENERAL, 1, regions)
    with device.execute() as commands:
        vk.vkCmdCopyImageToBuffer(commands, image.handle, GENERAL, target.handle, 1, regions)
    copied = padded * 0
    data[1:, 2:, 3:] = copied[1:, :4, :7] = padded[1:, :4, :7]
    expect.equal(image.read(np.uint8, data.shape[-1], 1), data, "image")
    expect.equal(target.array, copied, "buffer")


@case()
def copy_keeps_bits_across_formats(device: Device) -> None:
    (source, data), (target, wanted) = (
        _filled(device, "R32_UINT"),
        _filled(device, "R16G16_SFLOAT", 1),
    )
    corners = _layers(0, 2), vk.VkOffset3D(1, 2, 0), _layers(1, 2), vk.VkOffset3D(4, 0, 0)
    regions = [vk.VkImageCopy(*corners, vk.VkExtent3D(5, 3, 1))]
    with device.execute() as commands:
        vk.vkCmdCopyImage(commands, source.handle, GENERAL, target.handle, GENERAL, 1, regions)
    wanted[1:, :3, 4:9] = data[:2, 2:5, 1:6]
    expect.equal(target.read(np.uint8, 4, 1), wanted)


@case(format=("B8G8R8A8_UNORM", "R16G16_SFLOAT", "R16G16B16A16_SINT", "A2B10G10R10_UINT_PACK32"))
def clear_colour(device: Device, format: str) -> None:
    (image, data), colours = _filled(device, format), random_texels(format, (9,), 1)
    value = vk.VkClearColorValue(uint32=colours.values[5].view(np.uint32).tolist())
    ranges = [vk.VkImageSubresourceRange(COLOR, 1, 1, 1, 2**32 - 1)]
    with device.execute() as commands:
        vk.vkCmdClearColorImage(commands, image.handle, GENERAL, value, 1, ranges)
    data[1:] = colours.data[5]
    expect.equal(image.read(np.uint8, data.shape[-1], 1), data)


@case()
def clear_depth(device: Device) -> None:
    _need_graphics(device)
    image, value = Image(device, "D16_UNORM", (5, 3), 0), vk.VkClearDepthStencilValue(0.2, 0)
    with device.execute() as commands:
        vk.vkCmdClearDepthStencilImage(commands, image.handle, GENERAL, value, 1, [image.range])
    expect.close(image.read(np.uint16), 0.2 * 65535, absolute=1)


@case(filter={"nearest": vk.VK_FILTER_NEAREST, "linear": vk.VK_FILTER_LINEAR})
def blit_mirrors_scales_and_converts(device: Device, filter: int) -> None:
    """Nearest takes the middle of each three rows, and linear averages each two."""
    _need_graphics(device)
    source, data = _filled(device, "R8G8B8A8_UNORM")
    target, before = _filled(device, "B8G8R8A8_UNORM", 1)
    rows = (data[2, ::2] / 2 + data[2, 1::2] / 2) if filter else data[2, 1::3]
    whole = [vk.VkOffset3D(0, 0, 0), vk.VkOffset3D(10, 6, 1)]
    mirrored = [vk.VkOffset3D(10, 1, 0), vk.VkOffset3D(0, 1 + len(rows), 1)]
    regions = [vk.VkImageBlit(_layers(2), whole, _layers(0), mirrored)]
    with device.execute() as commands:
        vk.vkCmdBlitImage(
            commands, source.handle, GENERAL, target.handle, GENERAL, 1, regions, filter
        )
    wanted = before.astype(float)
    wanted[0, 1 : 1 + len(rows)] = rows[:, ::-1][..., [2, 1, 0, 3]]
    expect.close(target.read(np.uint8, 4, 1), wanted, absolute=1.5 * filter)
