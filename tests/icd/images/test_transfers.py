"""Copies, clears, blits and resolves give what they give on lavapipe."""

import pytest

from tests.icd.images.scenes import Scene, assert_same_as_lavapipe, filled, level_size, noise
from vkscope.cts_subset.harness import Buffer, Image, barrier, ffi, vk

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
COLOR, DEPTH, STENCIL = 1, 2, 4


def layers(first=0, count=1, level=0, aspect=COLOR):
    return vk.VkImageSubresourceLayers(aspect, level, first, count)


def content(image, level=0, aspect=None):
    region = image.region(level)
    region.imageSubresource.aspectMask = aspect or region.imageSubresource.aspectMask
    buffer = Buffer(image.device, level_size(image, level))
    with image.device.execute() as commands:
        vk.vkCmdCopyImageToBuffer(commands, image.handle, GENERAL, buffer.handle, 1, [region])
    data = buffer.read()
    if "D24" in image.format and aspect != STENCIL:
        data[3::4] = 0  # undefined padding
    return data


def transfer(device, generation, command, source, destination, region, extra=(), **members):
    """One region of vkCmd<command>, or of its second form. Buffers have no layout."""
    info = {}
    for side, resource in ("src", source), ("dst", destination):
        if isinstance(resource, Image):
            info |= {f"{side}Image": resource.handle, f"{side}ImageLayout": GENERAL}
        else:
            info[f"{side}Buffer"] = resource.handle
    arguments = list(info.values())
    with device.execute() as commands:
        if generation == 1:
            regions = [getattr(vk, region)(**members)]
            getattr(vk, f"vkCmd{command}")(commands, *arguments, 1, regions, *dict(extra).values())
        else:
            regions = [getattr(vk, f"{region}2")(**members)]
            whole = getattr(vk, f"Vk{command}Info2")(pRegions=regions, **info, **dict(extra))
            device.instance.raw(f"vkCmd{command}2")(commands, [whole])


def buffer_copies(device, random, generation, name, aspect):
    """A padded box goes into a mip level, and a box that reaches the level's edge comes out."""
    image = filled(device, random, name, (28, 22), levels=2, layers=3)
    source, destination = (Buffer(device, noise(random, 1 << 14)) for _ in range(2))
    if aspect == STENCIL:
        everything = {"imageSubresource": layers(0, 3, 1, aspect), "imageExtent": (14, 11, 1)}
        transfer(device, 1, "CopyBufferToImage", source, image, "VkBufferImageCopy", **everything)
    for command, pair, offset, extent in (
        ("CopyBufferToImage", (source, image), (4, 0, 0), (8, 8, 1)),
        ("CopyImageToBuffer", (image, destination), (8, 4, 0), (6, 7, 1)),
    ):
        transfer(
            *(device, generation, command, *pair, "VkBufferImageCopy"),
            bufferOffset=48,
            bufferRowLength=12,
            bufferImageHeight=16,
            imageSubresource=layers(1, 2, 1, aspect),
            imageOffset=offset,
            imageExtent=extent,
        )
    return [destination.read(), content(image), content(image, 1)]


def copy_between_2d_and_3d(device, random, generation):
    flat = filled(device, random, "R8G8B8A8_UNORM", (9, 7), layers=4)
    solid = filled(device, random, "R32_UINT", (12, 10, 8), levels=2)
    for pair, subresources, offsets in (
        ((flat, solid), (layers(1, 3), layers(level=1)), ((2, 1, 0), (1, 0, 1))),
        ((solid, flat), (layers(), layers(0, 3)), ((5, 4, 3), (0, 2, 0))),
    ):
        transfer(
            *(device, generation, "CopyImage", *pair, "VkImageCopy"),
            **dict(zip(("srcSubresource", "dstSubresource"), subresources, strict=True)),
            **dict(zip(("srcOffset", "dstOffset"), offsets, strict=True)),
            extent=(4, 5, 3),
        )
    return [content(flat), content(solid), content(solid, 1)]


def copy_between_formats(device, random, source_name, destination_name, aspects):
    images = [filled(device, random, name, (16, 16)) for name in (source_name, destination_name)]
    transfer(
        *(device, 1, "CopyImage", *images, "VkImageCopy"),
        srcSubresource=layers(aspect=aspects),
        dstSubresource=layers(aspect=aspects),
        srcOffset=(4, 8, 0),
        dstOffset=(0, 0, 0),
        extent=(4, 4, 1),
    )
    return [content(images[1])]


def clear_color(device, random, name):
    image = filled(device, random, name, (6, 5), levels=3, layers=3)
    kind = "uint32" if "UINT" in name else "int32" if "SINT" in name else "float32"
    values = {"uint32": [3, 200, 77, 1], "int32": [-3, 100, -77, 1], "float32": [0.25, 1, 0, 0.75]}
    span = vk.VkImageSubresourceRange(COLOR, 1, 2**32 - 1, 1, 2**32 - 1)
    color = ffi.new("VkClearColorValue*", {kind: values[kind]})
    with device.execute() as commands:
        vk.vkCmdClearColorImage(commands, image.handle, GENERAL, color, 1, [span])
    return [content(image, level) for level in range(3)]


def clear_depth_stencil(device, random, name):
    image = filled(device, random, name, (6, 5), layers=3)
    with device.execute() as commands:
        for aspects, count, value in (
            (DEPTH | STENCIL, 3, (1, 0x1A5)),
            (DEPTH, 2, (0.25, 1)),
            (STENCIL, 1, (0, 7)),
        ):
            span = vk.VkImageSubresourceRange(aspects, 0, 1, 0, count)
            value = vk.VkClearDepthStencilValue(*value)
            vk.vkCmdClearDepthStencilImage(commands, image.handle, GENERAL, value, 1, [span])
            barrier(commands)
    return [content(image), content(image, aspect=STENCIL)]


def blit(device, random, generation, source_name, destination_name, filter, depth=1):
    """Shrinks x, stretches and mirrors y, and stretches z or copies two layers."""
    extent, count = ((16, 12, depth), 1) if depth > 1 else ((16, 12), 2)
    source = filled(device, random, source_name, extent, layers=count)
    destination = filled(device, random, destination_name, extent, layers=count)
    subresource = layers(0, count, aspect=source.aspects)
    transfer(
        *(device, generation, "BlitImage", source, destination, "VkImageBlit", {"filter": filter}),
        srcSubresource=subresource,
        dstSubresource=subresource,
        srcOffsets=[(1, 0, 0), (16, 5, (depth + 1) // 2)],
        dstOffsets=[(2, 12, 0), (9, 1, depth)],
    )
    return [content(destination).astype(int)]


def resolve(device, random, generation):
    usage = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    source = Image(device, "R8G8B8A8_UNORM", (8, 8), usage, samples=4)
    destination = filled(device, random, "R8G8B8A8_UNORM", (8, 8), usage)
    color = ffi.new("VkClearColorValue*", {"float32": [0.2, 0.4, 0.6, 1]})
    with device.execute() as commands:
        vk.vkCmdClearColorImage(commands, source.handle, GENERAL, color, 1, [source.range])
    transfer(
        *(device, generation, "ResolveImage", source, destination, "VkImageResolve"),
        srcSubresource=layers(),
        dstSubresource=layers(),
        srcOffset=(1, 2, 0),
        dstOffset=(3, 0, 0),
        extent=(4, 5, 1),
    )
    return [content(destination)]


CLEARED = """R5G6B5_UNORM_PACK16 B8G8R8A8_SRGB R8G8_SINT A2B10G10R10_UINT_PACK32 R16G16B16A16_SFLOAT
    B10G11R11_UFLOAT_PACK32 R32G32B32A32_UINT"""
SCENES = [
    Scene(buffer_copies, (1, "R8_UNORM", COLOR)),
    Scene(buffer_copies, (2, "R32G32B32_UINT", COLOR)),
    Scene(buffer_copies, (1, "BC1_RGB_UNORM_BLOCK", COLOR)),
    Scene(buffer_copies, (2, "BC7_UNORM_BLOCK", COLOR)),
    Scene(buffer_copies, (1, "D16_UNORM", DEPTH)),
    Scene(buffer_copies, (2, "D24_UNORM_S8_UINT", STENCIL)),
    *(Scene(play, (n,)) for play in (copy_between_2d_and_3d, resolve) for n in (1, 2)),
    Scene(copy_between_formats, ("BC3_UNORM_BLOCK", "R32G32B32A32_UINT", COLOR)),
    Scene(copy_between_formats, ("R32G32_UINT", "BC4_UNORM_BLOCK", COLOR)),
    Scene(copy_between_formats, ("D32_SFLOAT_S8_UINT", "D32_SFLOAT_S8_UINT", DEPTH | STENCIL)),
    *(Scene(clear_color, (name,)) for name in CLEARED.split()),
    *(Scene(clear_depth_stencil, (f"{depth}_S8_UINT",)) for depth in ("D24_UNORM", "D32_SFLOAT")),
    Scene(blit, (1, "R8G8B8A8_UNORM", "B8G8R8A8_UNORM", 0)),
    Scene(blit, (2, "R8G8B8A8_UINT", "R16G16_UINT", 0)),
    Scene(blit, (1, "D16_UNORM", "D16_UNORM", 0)),
    # The tolerances are in steps of a byte: lavapipe filters in eight bits.
    Scene(blit, (2, "R8G8B8A8_SRGB", "R8G8B8A8_SRGB", 1), 2),
    Scene(blit, (1, "BC7_UNORM_BLOCK", "R8G8B8A8_UNORM", 1), 2),
    Scene(blit, (1, "R32G32_SFLOAT", "R8G8_UNORM", 1, 5), 2),
]


@pytest.mark.parametrize("scene", SCENES, ids=str)
def test_transfers_agree_with_lavapipe(scene):
    assert_same_as_lavapipe("tests.icd.images.test_transfers", scene)
