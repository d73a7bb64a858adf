"""Recording of image copies, clears, blits and resolves.

The two generations' region structures have the same members, so each `2` form calls the older one.
An image has only one layout, so those that commands name are kept only for tools.
"""

import struct
from collections.abc import Iterator, Sequence

from vkscope.icd.boundary import Memo, Struct, entry_point
from vkscope.icd.image import extent_of, layers_of, subresources_of
from vkscope.icd.sampler import filter_of
from vkscope.runtime.commands import images as commands
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.image import Image, Triple
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.images.region import Layers, Region
from vkscope.runtime.resources.images.transfers import Blit, Clear, Copy, Resolve
from vkscope.runtime.resources.memory.buffer import Buffer

Regions = Sequence[Struct]
_Pair = tuple[Region, Region]

_known_pairs = Memo[list[_Pair]]("VkBuffer", "VkImage")


def _read(image: Image, layout: int) -> DeclaredLayout:
    return DeclaredLayout(image, layout, AccessType.TRANSFER_READ)


def _written(image: Image, layout: int) -> DeclaredLayout:
    return DeclaredLayout(image, layout, AccessType.TRANSFER_WRITE)


def _offset(offset: Struct) -> Triple:
    return offset.x, offset.y, offset.z


def _corners(offsets: Sequence[Struct]) -> tuple[Triple, Triple]:
    return _offset(offsets[0]), _offset(offsets[1])


def _planes(image: Image, subresource: Struct) -> list[Layers]:
    layers = layers_of(subresource, image.layers)
    return [Layers(image, a, subresource.mipLevel, layers) for a in Aspect(subresource.aspectMask)]


def _paired(
    source: Image, destination: Image, regions: Regions
) -> Iterator[tuple[Struct, Layers, Layers]]:
    for region in regions:
        planes = _planes(source, region.srcSubresource), _planes(destination, region.dstSubresource)
        yield from ((region, *pair) for pair in zip(*planes, strict=False))


def _image_to_image(source: Image, destination: Image, regions: Regions) -> Iterator[_Pair]:
    for region, read, written in _paired(source, destination, regions):
        shape = read.shape(extent_of(region.extent))
        yield (
            read.region(_offset(region.srcOffset), shape),
            written.region(_offset(region.dstOffset), shape),
        )


def _buffer_and_image(buffer: Buffer, image: Image, regions: Regions) -> Iterator[_Pair]:
    for region in regions:
        key = buffer, image, bytes(region)
        yield from _known_pairs.get(key) or _known_pairs.keep(key, [*_pairs(buffer, image, region)])


def _pairs(buffer: Buffer, image: Image, region: Struct) -> Iterator[_Pair]:
    width, height, depth = extent = extent_of(region.imageExtent)
    padded = region.bufferRowLength or width, region.bufferImageHeight or height, depth
    for plane in _planes(image, region.imageSubresource):
        shape, outer = plane.shape(extent), plane.shape(padded)
        in_image = plane.region(_offset(region.imageOffset), shape)
        row_pitch = outer.columns * plane.format.size
        in_buffer = Region.within(
            buffer,
            region.bufferOffset,
            plane.format,
            shape,
            row_pitch=row_pitch,
            slice_pitch=outer.rows * row_pitch,
        )
        yield in_buffer, in_image


def _cleared(image: Image, ranges: Regions) -> Iterator[Region]:
    for span in (subresources_of(each, image) for each in ranges):
        for aspect in span.aspects:
            yield from (Layers(image, aspect, level, span.layers).whole() for level in span.levels)


@entry_point
def vkCmdCopyBufferToImage(
    recorder: CommandBuffer, buffer: Buffer, image: Image, layout: int, regions: Regions
) -> None:
    steps = (Copy(*pair) for pair in _buffer_and_image(buffer, image, regions))
    recorder.record(commands.CopyBufferToImage(tuple(steps), (_written(image, layout),)))


@entry_point
def vkCmdCopyBufferToImage2(recorder: CommandBuffer, info: Struct) -> None:
    vkCmdCopyBufferToImage(
        recorder, info.srcBuffer, info.dstImage, info.dstImageLayout, info.pRegions
    )


@entry_point
def vkCmdCopyImageToBuffer(
    recorder: CommandBuffer, image: Image, layout: int, buffer: Buffer, regions: Regions
) -> None:
    steps = (Copy(*reversed(pair)) for pair in _buffer_and_image(buffer, image, regions))
    recorder.record(commands.CopyImageToBuffer(tuple(steps), (_read(image, layout),)))


@entry_point
def vkCmdCopyImageToBuffer2(recorder: CommandBuffer, info: Struct) -> None:
    vkCmdCopyImageToBuffer(
        recorder, info.srcImage, info.srcImageLayout, info.dstBuffer, info.pRegions
    )


def _between_images(info: Struct) -> tuple[Image, int, Image, int, Regions]:
    return info.srcImage, info.srcImageLayout, info.dstImage, info.dstImageLayout, info.pRegions


@entry_point
def vkCmdCopyImage(
    recorder: CommandBuffer,
    source: Image,
    source_layout: int,
    destination: Image,
    destination_layout: int,
    regions: Regions,
) -> None:
    steps = (Copy(*pair) for pair in _image_to_image(source, destination, regions))
    layouts = _read(source, source_layout), _written(destination, destination_layout)
    recorder.record(commands.CopyImage(tuple(steps), layouts))


@entry_point
def vkCmdCopyImage2(recorder: CommandBuffer, info: Struct) -> None:
    vkCmdCopyImage(recorder, *_between_images(info))


@entry_point
def vkCmdResolveImage(
    recorder: CommandBuffer,
    source: Image,
    source_layout: int,
    destination: Image,
    destination_layout: int,
    regions: Regions,
) -> None:
    steps = (Resolve(*pair) for pair in _image_to_image(source, destination, regions))
    layouts = _read(source, source_layout), _written(destination, destination_layout)
    recorder.record(commands.ResolveImage(tuple(steps), layouts))


@entry_point
def vkCmdResolveImage2(recorder: CommandBuffer, info: Struct) -> None:
    vkCmdResolveImage(recorder, *_between_images(info))


@entry_point
def vkCmdBlitImage(
    recorder: CommandBuffer,
    source: Image,
    source_layout: int,
    destination: Image,
    destination_layout: int,
    regions: Regions,
    filter: int,
) -> None:
    steps = []
    for region, read, written in _paired(source, destination, regions):
        corners = _corners(region.dstOffsets)
        if all(first != second for first, second in zip(*corners, strict=True)):  # not empty
            steps.append(
                Blit(read, _corners(region.srcOffsets), written, corners, filter_of(filter))
            )
    layouts = _read(source, source_layout), _written(destination, destination_layout)
    recorder.record(commands.BlitImage(tuple(steps), layouts))


@entry_point
def vkCmdBlitImage2(recorder: CommandBuffer, info: Struct) -> None:
    vkCmdBlitImage(recorder, *_between_images(info), info.filter)


@entry_point
def vkCmdClearColorImage(
    recorder: CommandBuffer, image: Image, layout: int, color: Struct, ranges: Regions
) -> None:
    value = struct.pack("4I", *color.uint32)
    steps = (Clear.to_color(region, value) for region in _cleared(image, ranges))
    recorder.record(commands.ClearColorImage(tuple(steps), (_written(image, layout),)))


@entry_point
def vkCmdClearDepthStencilImage(
    recorder: CommandBuffer, image: Image, layout: int, value: Struct, ranges: Regions
) -> None:
    steps = (
        Clear.to_depth_stencil(region, value.depth, value.stencil)
        for region in _cleared(image, ranges)
    )
    recorder.record(commands.ClearDepthStencilImage(tuple(steps), (_written(image, layout),)))
