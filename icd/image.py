"""Images, their memory and layout, image views and buffer views."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Memo, Struct, entry_point
from vkscope.icd.buffer import bind_each, buffer_range
from vkscope.icd.format import Record, dimension_limit, format_of, image_limits
from vkscope.icd.sampler import YcbcrConversion, swizzle_of
from vkscope.runtime.base.errors import (
    FormatNotSupportedError,
    InvalidUsageError,
    LimitError,
    OutOfDeviceMemoryError,
)
from vkscope.runtime.capabilities import limits
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.images.formats import Aspect, Feature
from vkscope.runtime.resources.images.image import Image, Subresources, Triple
from vkscope.runtime.resources.images.sampler import Conversion
from vkscope.runtime.resources.images.view import (
    IDENTITY,
    ImageView,
    PlanarView,
    TexelBufferView,
    ViewType,
)
from vkscope.runtime.resources.memory.allocation import Memory

_known_views = Memo[ImageView]("VkImage")


def extent_of(extent: Struct) -> Triple:
    return extent.width, extent.height, extent.depth


def layers_of(info: Struct, total: int) -> range:
    first, count = info.baseArrayLayer, info.layerCount
    return range(first, total if count == constants.VK_REMAINING_ARRAY_LAYERS else first + count)


def subresources_of(info: Struct, image: Image, layers: int | None = None) -> Subresources:
    """From a VkImageSubresourceRange. `layers` is how many there are, if not the image's."""
    first, count = info.baseMipLevel, info.levelCount
    end = image.levels if count == constants.VK_REMAINING_MIP_LEVELS else first + count
    aspects = Aspect(info.aspectMask)
    if image.format.is_planar and Aspect.COLOR in aspects:
        aspects = image.format.aspects
    return Subresources(aspects, range(first, end), layers_of(info, layers or image.layers))


def _describe(info: Struct) -> Image:
    """The image that `info` asks for, whatever its size in bytes."""
    format, extent = format_of(info.format), extent_of(info.extent)
    allowed = image_limits(format, info.imageType, info.tiling, info.usage, info.flags, info)
    if (side := max(extent)) > allowed["maxExtent"][0]:
        raise LimitError(
            f"the image's {('width', 'height', 'depth')[extent.index(side)]} is {side}, "
            f"not from 1 to {allowed['maxExtent'][0]}",
            dimension_limit(info.imageType, info.flags),
            side,
        )
    if info.arrayLayers > allowed["maxArrayLayers"] > 1:
        raise LimitError(
            f"the image's arrayLayers is {info.arrayLayers}, not from 1 to {limits.MAX_LAYERS}",
            "maxImageArrayLayers",
            info.arrayLayers,
        )
    for member, value, limit in (
        *zip(("width", "height", "depth"), extent, allowed["maxExtent"], strict=True),
        ("mipLevels", info.mipLevels, min(max(extent).bit_length(), allowed["maxMipLevels"])),
        ("arrayLayers", info.arrayLayers, allowed["maxArrayLayers"]),
    ):
        if not 1 <= value <= limit:
            raise InvalidUsageError(f"the image's {member} is {value}, not from 1 to {limit}")
    if format.is_planar and (extent[0] % 2 or extent[1] % 2):
        raise InvalidUsageError(
            f"an image of {format} needs even sides, not {extent[0]}x{extent[1]}"
        )
    if info.samples.bit_count() != 1 or not info.samples & allowed["sampleCounts"]:
        raise FormatNotSupportedError(f"this image of {format} cannot have {info.samples} samples")
    return Image(
        format,
        extent,
        dimensions=info.imageType - constants.VK_IMAGE_TYPE_1D + 1,
        levels=info.mipLevels,
        layers=info.arrayLayers,
        samples=info.samples,
        is_concurrent=info.sharingMode == constants.VK_SHARING_MODE_CONCURRENT,
    )


@entry_point
def vkCreateImage(device: Device, info: Struct) -> Image:
    image = _describe(info)
    if image.size > limits.MAX_RESOURCE_SIZE:
        raise OutOfDeviceMemoryError(
            f"the image needs {image.size} bytes, and the limit is {limits.MAX_RESOURCE_SIZE}"
        )
    return image


@entry_point
def vkGetImageMemoryRequirements(device: Device, image: Image) -> Record:
    return {
        "size": image.size,
        "alignment": limits.IMAGE_ALIGNMENT,
        "memoryTypeBits": device.description.memory_type_bits,
    }


@entry_point
def vkGetImageMemoryRequirements2(device: Device, info: Struct) -> Record:
    return vkGetImageMemoryRequirements(device, info.image)


@entry_point
def vkGetDeviceImageMemoryRequirements(device: Device, info: Struct) -> Record:
    return vkGetImageMemoryRequirements(device, _describe(info.pCreateInfo))


@entry_point
def vkGetImageSparseMemoryRequirements(device: Device, image: Image) -> list[Record]:
    return []


@entry_point
def vkGetImageSparseMemoryRequirements2(device: Device, info: Struct) -> list[Record]:
    return []


@entry_point
def vkGetDeviceImageSparseMemoryRequirements(device: Device, info: Struct) -> list[Record]:
    return []


@entry_point
def vkBindImageMemory(device: Device, image: Image, memory: Memory, offset: int) -> None:
    image.bind(memory, offset)


@entry_point
def vkBindImageMemory2(device: Device, infos: Sequence[Struct]) -> None:
    bind_each(infos, _bind)


def _bind(info: Struct) -> None:
    presentable = info.find("VkBindImageMemorySwapchainInfoKHR")
    if presentable and presentable.swapchain:
        presentable.swapchain.alias(info.image, presentable.imageIndex)
    elif info.memory is None:
        raise InvalidUsageError(f"{info.image} cannot be bound to VK_NULL_HANDLE")
    else:
        info.image.bind(info.memory, info.memoryOffset)


@entry_point
def vkGetImageSubresourceLayout(device: Device, image: Image, subresource: Struct) -> Record:
    level = image.level(Aspect(subresource.aspectMask), subresource.mipLevel)
    layer_size = level.slice_pitch * level.extent[2]
    return {
        "offset": level.offset + subresource.arrayLayer * layer_size,
        "size": layer_size,
        "rowPitch": level.row_pitch,
        "arrayPitch": layer_size,
        "depthPitch": level.slice_pitch,
    }


@entry_point
def vkGetImageSubresourceLayout2(device: Device, image: Image, subresource: Struct) -> Record:
    return vkGetImageSubresourceLayout(device, image, subresource.imageSubresource)


@entry_point
def vkGetDeviceImageSubresourceLayout(device: Device, info: Struct) -> Record:
    return vkGetImageSubresourceLayout2(device, _describe(info.pCreateInfo), info.pSubresource)


@entry_point
def vkCreateImageView(device: Device, info: Struct) -> ImageView:
    image, span, components = info.image, info.subresourceRange, info.components
    if image.format.is_planar and span.aspectMask == Aspect.COLOR:
        chained = info.find("VkSamplerYcbcrConversionInfo")
        ycbcr = chained.conversion if chained else YcbcrConversion(Conversion(), IDENTITY)
        return PlanarView(image, ViewType(info.viewType), ycbcr.swizzle, ycbcr.state)
    key = image, info.viewType, info.format, bytes(span), bytes(components)
    if known := _known_views.get(key):
        return known.twin()
    # In a 2D view of a 3D image, the layers are the depth slices of its one level.
    slices = max(image.extent[2] >> span.baseMipLevel, image.layers)
    view = ImageView(
        image,
        ViewType(info.viewType),
        format_of(info.format),
        subresources_of(span, image, slices),
        swizzle_of(components),
    )
    return _known_views.keep(key, view)


@entry_point
def vkCreateBufferView(device: Device, info: Struct) -> TexelBufferView:
    format = format_of(info.format)
    if Feature.UNIFORM_TEXEL_BUFFER not in format.buffer_features:
        raise FormatNotSupportedError(f"a texel buffer cannot be {format}")
    return TexelBufferView(buffer_range(info.buffer, info.offset, info.range), format)
