"""What the device can do with each format, and which images it can create."""

import functools
from typing import Any

from vkscope.icd import constants
from vkscope.icd.boundary import Result, Struct, entry_point
from vkscope.icd.instance import PhysicalDevice
from vkscope.runtime.base.errors import FormatNotSupportedError
from vkscope.runtime.capabilities import limits
from vkscope.runtime.capabilities.description import Description
from vkscope.runtime.resources.images.formats import FORMATS, Aspect, Feature, Format

Record = dict[str, Any]

_FIRST_GENERATION = 0x7FFFFFFF  # the features that VkFormatFeatureFlags has too
_ATTACHMENT = Feature.COLOR_ATTACHMENT | Feature.DEPTH_STENCIL_ATTACHMENT
# A usage needs any one of its features.
_USAGES = {
    constants.VK_IMAGE_USAGE_TRANSFER_SRC_BIT: Feature.TRANSFER_SRC,
    constants.VK_IMAGE_USAGE_TRANSFER_DST_BIT: Feature.TRANSFER_DST,
    constants.VK_IMAGE_USAGE_SAMPLED_BIT: Feature.SAMPLED_IMAGE,
    constants.VK_IMAGE_USAGE_STORAGE_BIT: Feature.STORAGE_IMAGE,
    constants.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT: Feature.COLOR_ATTACHMENT,
    constants.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT: Feature.DEPTH_STENCIL_ATTACHMENT,
    constants.VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT: _ATTACHMENT,
    constants.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT: _ATTACHMENT,
}
_UNSUPPORTED_FLAGS = (
    constants.VK_IMAGE_CREATE_SPARSE_BINDING_BIT
    | constants.VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT
    | constants.VK_IMAGE_CREATE_SPARSE_ALIASED_BIT
    | constants.VK_IMAGE_CREATE_PROTECTED_BIT
    | constants.VK_IMAGE_CREATE_DISJOINT_BIT
)
_MAX_EXTENTS = {
    constants.VK_IMAGE_TYPE_1D: (limits.MAX_EXTENT, 1, 1),
    constants.VK_IMAGE_TYPE_2D: (limits.MAX_EXTENT, limits.MAX_EXTENT, 1),
    constants.VK_IMAGE_TYPE_3D: (limits.MAX_EXTENT_3D,) * 3,
}
_REFUSAL = Result(constants.VK_ERROR_FORMAT_NOT_SUPPORTED, {})
_BY_VALUE = {constants.value_of(str(format)): format for format in FORMATS.values()}


def format_of(value: int) -> Format:
    if value not in _BY_VALUE:
        raise FormatNotSupportedError(f"{constants.name_of('VkFormat', value)} is not supported")
    return _BY_VALUE[value]


def reported_features(description: Description, value: int) -> dict[str, int]:
    """VkFormatProperties3."""
    format = _BY_VALUE.get(value)
    image, buffer = (format.image_features, format.buffer_features) if format else (0, 0)
    features = {
        "linearTilingFeatures": int(image),
        "optimalTilingFeatures": int(image),
        "bufferFeatures": int(buffer),
    }
    if description.formats is None:
        return features
    kept = description.formats.get(value, {})
    return {name: bits & kept.get(name, 0) for name, bits in features.items()}


def reported_limits(
    description: Description,
    value: int,
    type: int,
    tiling: int,
    usage: int,
    flags: int,
    info: Struct | None = None,
) -> Record:
    """As `image_limits`, within what a device profile has."""
    format = format_of(value)
    allowed = image_limits(format, type, tiling, usage, flags, info)
    if description.formats is None:
        return allowed
    is_optimal = tiling == constants.VK_IMAGE_TILING_OPTIMAL
    member = "optimalTilingFeatures" if is_optimal else "linearTilingFeatures"
    if not (features := reported_features(description, value)[member]):
        name = constants.name_of("VkImageTiling", tiling)
        raise FormatNotSupportedError(f"{format} has no features with {name}")
    if not flags & constants.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT:
        _require_usage(format, usage, _usages_of(features))
    record = description.record
    side = record[dimension_limit(type, flags)]
    return allowed | {
        "maxExtent": tuple(side if each > 1 else 1 for each in allowed["maxExtent"]),
        "maxMipLevels": side.bit_length() if allowed["maxMipLevels"] > 1 else 1,
        "maxArrayLayers": record["maxImageArrayLayers"] if allowed["maxArrayLayers"] > 1 else 1,
    }


def dimension_limit(type: int, flags: int) -> str:
    if flags & constants.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT:
        return "maxImageDimensionCube"
    return f"maxImageDimension{type - constants.VK_IMAGE_TYPE_1D + 1}D"


def _require_usage(format: Format, usage: int, possible: int) -> None:
    if missing := usage & ~possible:
        name = constants.name_of("VkImageUsageFlagBits", missing & -missing)
        raise FormatNotSupportedError(f"{format} does not support {name}")


def image_limits(
    format: Format, type: int, tiling: int, usage: int, flags: int, info: Struct | None = None
) -> Record:
    """VkImageFormatProperties, or the reason why no such image can exist."""
    if info and (stencil := info.find("VkImageStencilUsageCreateInfo")):
        usage |= stencil.stencilUsage
    _require_usage(format, usage, _usages(format, flags))
    if refused := flags & _UNSUPPORTED_FLAGS:
        name = constants.name_of("VkImageCreateFlagBits", refused & -refused)
        raise FormatNotSupportedError(f"{name} is not supported")
    is_optimal = tiling == constants.VK_IMAGE_TILING_OPTIMAL
    if not is_optimal and tiling != constants.VK_IMAGE_TILING_LINEAR:
        raise FormatNotSupportedError(
            f"{constants.name_of('VkImageTiling', tiling)} is not supported"
        )
    is_2d = type == constants.VK_IMAGE_TYPE_2D
    is_cube = flags & constants.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT
    if type not in _MAX_EXTENTS or (is_cube and not is_2d):
        kind = "a cube" if is_cube else "an image"
        raise FormatNotSupportedError(f"{kind} cannot be {constants.name_of('VkImageType', type)}")
    if format.is_planar and (is_cube or not is_2d):
        raise FormatNotSupportedError(f"an image of {format} must be 2D, and no cube")
    is_single = format.is_planar
    has_samples = is_optimal and is_2d and not is_cube and format.image_features & _ATTACHMENT
    return {
        "maxExtent": _MAX_EXTENTS[type],
        "maxMipLevels": 1 if is_single else _MAX_EXTENTS[type][0].bit_length(),
        "maxArrayLayers": 1
        if is_single or type == constants.VK_IMAGE_TYPE_3D
        else limits.MAX_LAYERS,
        "sampleCounts": limits.SAMPLE_COUNTS if has_samples else 1,
        "maxResourceSize": limits.MAX_RESOURCE_SIZE,
        "combinedImageSamplerDescriptorCount": 1,
    }


@functools.lru_cache
def _usages(format: Format, flags: int) -> int:
    """With extended usage, an image may have any usage that one of its views could."""
    features = format.image_features
    is_extended = flags & constants.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT
    if is_extended and format.is_planar:
        return _usages(format.parts[0], flags)
    if is_extended and format.aspects is Aspect.COLOR:
        by_block = flags & constants.VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT
        for other in FORMATS.values():
            is_alike = (other.aspects, other.size) == (format.aspects, format.size)
            if is_alike and (by_block or other.block == format.block):
                features |= other.image_features
    return _usages_of(features)


def _usages_of(features: int) -> int:
    return sum(bit for bit, needed in _USAGES.items() if features & needed)


def _query(physical_device: PhysicalDevice, *parameters: Any) -> Record | Result:
    """A refusal is an answer here, so it is silent, and it fills the structure with zeros."""
    try:
        return reported_limits(physical_device.description, *parameters)
    except FormatNotSupportedError:
        return _REFUSAL


@entry_point
def vkGetPhysicalDeviceFormatProperties(physical_device: PhysicalDevice, value: int) -> Record:
    features = reported_features(physical_device.description, value)
    first_generation = {name: bits & _FIRST_GENERATION for name, bits in features.items()}
    return {**first_generation, "VkFormatProperties3": features}


@entry_point
def vkGetPhysicalDeviceFormatProperties2(physical_device: PhysicalDevice, value: int) -> Record:
    return vkGetPhysicalDeviceFormatProperties(physical_device, value)


@entry_point
def vkGetPhysicalDeviceImageFormatProperties(
    physical_device: PhysicalDevice, format: int, type: int, tiling: int, usage: int, flags: int
) -> Record | Result:
    return _query(physical_device, format, type, tiling, usage, flags)


@entry_point
def vkGetPhysicalDeviceImageFormatProperties2(
    physical_device: PhysicalDevice, info: Struct
) -> Record | Result:
    external = info.find("VkPhysicalDeviceExternalImageFormatInfo")
    handle_type = external.handleType if external else 0
    sharing = physical_device.external_memory(handle_type) if handle_type else {}
    if handle_type and not sharing["externalMemoryFeatures"]:
        return _REFUSAL
    answer = _query(
        physical_device, info.format, info.type, info.tiling, info.usage, info.flags, info
    )
    return answer if isinstance(answer, Result) else {**answer, **sharing}


@entry_point
def vkGetPhysicalDeviceSparseImageFormatProperties(
    physical_device: PhysicalDevice, format: int, type: int, samples: int, usage: int, tiling: int
) -> list[Record]:
    return []


@entry_point
def vkGetPhysicalDeviceSparseImageFormatProperties2(
    physical_device: PhysicalDevice, info: Struct
) -> list[Record]:
    return []
