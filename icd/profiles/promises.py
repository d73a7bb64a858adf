"""What every device of a version offers: the specification's required limits and formats.

A profile that is silent on one of these gets this value, since nothing more is promised.
"""

from collections.abc import Mapping
from typing import Any

from vkscope.icd import constants
from vkscope.icd.boundary import registry

_BINDLESS = 500_000
_RANGES = ("lineWidthRange", "pointSizeRange", "viewportBoundsRange")
_LESS_IS_MORE = ("Alignment", "AlignmentBytes", "AtomSize", "bufferImageGranularity")

_LIMITS_1_0: Mapping[str, object] = {
    "bufferImageGranularity": 131072,
    "maxBoundDescriptorSets": 4,
    "maxBufferSize": 2**30,
    "maxColorAttachments": 4,
    "maxComputeSharedMemorySize": 16384,
    "maxComputeWorkGroupCount": (65535, 65535, 65535),
    "maxComputeWorkGroupInvocations": 128,
    "maxComputeWorkGroupSize": (128, 128, 64),
    "maxCustomBorderColorSamplers": 32,
    "maxDescriptorSetInlineUniformBlocks": 4,
    "maxDescriptorSetInputAttachments": 4,
    "maxDescriptorSetSampledImages": 96,
    "maxDescriptorSetSamplers": 96,
    "maxDescriptorSetStorageBuffers": 24,
    "maxDescriptorSetStorageBuffersDynamic": 4,
    "maxDescriptorSetStorageImages": 24,
    "maxDescriptorSetUniformBuffers": 72,
    "maxDescriptorSetUniformBuffersDynamic": 8,
    "maxDescriptorSetUpdateAfterBindInlineUniformBlocks": 4,
    "maxDescriptorSetUpdateAfterBindInputAttachments": 4,
    "maxDescriptorSetUpdateAfterBindSampledImages": _BINDLESS,
    "maxDescriptorSetUpdateAfterBindSamplers": _BINDLESS,
    "maxDescriptorSetUpdateAfterBindStorageBuffers": _BINDLESS,
    "maxDescriptorSetUpdateAfterBindStorageBuffersDynamic": 4,
    "maxDescriptorSetUpdateAfterBindStorageImages": _BINDLESS,
    "maxDescriptorSetUpdateAfterBindUniformBuffers": 72,
    "maxDescriptorSetUpdateAfterBindUniformBuffersDynamic": 8,
    "maxDrawIndirectCount": 2**16 - 1,
    "maxFragmentCombinedOutputResources": 4,
    "maxFragmentInputComponents": 64,
    "maxFragmentOutputAttachments": 4,
    "maxFramebufferHeight": 4096,
    "maxFramebufferLayers": 256,
    "maxFramebufferWidth": 4096,
    "maxImageArrayLayers": 256,
    "maxImageDimension1D": 4096,
    "maxImageDimension2D": 4096,
    "maxImageDimension3D": 256,
    "maxImageDimensionCube": 4096,
    "maxInlineUniformBlockSize": 256,
    "maxInlineUniformTotalSize": 256,
    "maxMemoryAllocationCount": 4096,
    "maxMemoryAllocationSize": 2**30,
    "maxPerSetDescriptors": 1024,
    "maxPerStageDescriptorInlineUniformBlocks": 4,
    "maxPerStageDescriptorInputAttachments": 4,
    "maxPerStageDescriptorSampledImages": 16,
    "maxPerStageDescriptorSamplers": 16,
    "maxPerStageDescriptorStorageBuffers": 4,
    "maxPerStageDescriptorStorageImages": 4,
    "maxPerStageDescriptorUniformBuffers": 12,
    "maxPerStageDescriptorUpdateAfterBindInlineUniformBlocks": 4,
    "maxPerStageDescriptorUpdateAfterBindInputAttachments": 4,
    "maxPerStageDescriptorUpdateAfterBindSampledImages": _BINDLESS,
    "maxPerStageDescriptorUpdateAfterBindSamplers": _BINDLESS,
    "maxPerStageDescriptorUpdateAfterBindStorageBuffers": _BINDLESS,
    "maxPerStageDescriptorUpdateAfterBindStorageImages": _BINDLESS,
    "maxPerStageDescriptorUpdateAfterBindUniformBuffers": 12,
    "maxPerStageResources": 128,
    "maxPerStageUpdateAfterBindResources": _BINDLESS,
    "maxPushConstantsSize": 128,
    "maxSamplerAllocationCount": 4000,
    "maxSamplerLodBias": 2.0,
    "maxStorageBufferRange": 2**27,
    "maxTexelBufferElements": 65536,
    "maxTexelGatherOffset": 7,
    "maxTexelOffset": 7,
    "maxTimelineSemaphoreValueDifference": 2**31 - 1,
    "maxUniformBufferRange": 16384,
    "maxUpdateAfterBindDescriptorsInAllPools": _BINDLESS,
    "maxVertexInputAttributes": 16,
    "maxVertexInputBindings": 16,
    "maxVertexOutputComponents": 64,
    "maxViewportDimensions": (4096, 4096),
    "minMemoryMapAlignment": 64,
    "minStorageBufferOffsetAlignment": 256,
    "minTexelBufferOffsetAlignment": 256,
    "minTexelGatherOffset": -8,
    "minTexelOffset": -8,
    "minUniformBufferOffsetAlignment": 256,
    "mipmapPrecisionBits": 4,
    "nonCoherentAtomSize": 256,
    "robustStorageBufferAccessSizeAlignment": 4,
    "robustUniformBufferAccessSizeAlignment": 256,
    "subPixelPrecisionBits": 4,
    "subTexelPrecisionBits": 4,
    "subgroupSize": 4,  # The specification allows 1, and our least is 4.
    "subgroupSupportedOperations": constants.VK_SUBGROUP_FEATURE_BASIC_BIT,
    "subgroupSupportedStages": constants.VK_SHADER_STAGE_COMPUTE_BIT,
    "viewportBoundsRange": (-8192.0, 8191.0),
    **dict.fromkeys(
        ("framebufferIntegerColorSampleCounts", "sampledImageIntegerSampleCounts"),
        constants.VK_SAMPLE_COUNT_1_BIT,
    ),
    **dict.fromkeys(
        (
            "robustBufferAccessUpdateAfterBind",
            "storageTexelBufferOffsetSingleTexelAlignment",
            "subgroupQuadOperationsInAllStages",
            "uniformTexelBufferOffsetSingleTexelAlignment",
        ),
        False,
    ),
    **{
        f"shader{control}Float{width}": False
        for control in ("DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve")
        for width in (16, 32, 64)
    },
}

_RAISED_IN_1_4: Mapping[str, object] = {
    "bufferImageGranularity": 4096,
    "maxBoundDescriptorSets": 7,
    "maxColorAttachments": 8,
    "maxComputeWorkGroupInvocations": 256,
    "maxComputeWorkGroupSize": (256, 256, 64),
    "maxDescriptorSetStorageBuffers": 96,
    "maxDescriptorSetStorageImages": 144,
    "maxDescriptorSetUniformBuffers": 90,
    "maxFragmentCombinedOutputResources": 16,
    "maxFramebufferHeight": 7680,
    "maxFramebufferWidth": 7680,
    "maxImageArrayLayers": 2048,
    "maxImageDimension1D": 8192,
    "maxImageDimension2D": 8192,
    "maxImageDimension3D": 512,
    "maxImageDimensionCube": 8192,
    "maxPerStageDescriptorUniformBuffers": 15,
    "maxPerStageResources": 200,
    "maxPushConstantsSize": 256,
    "maxSamplerLodBias": 14.0,
    "maxUniformBufferRange": 65536,
    "maxViewportDimensions": (7680, 7680),
    "mipmapPrecisionBits": 6,
    "shaderSignedZeroInfNanPreserveFloat16": True,
    "shaderSignedZeroInfNanPreserveFloat32": True,
    "subTexelPrecisionBits": 8,
    "viewportBoundsRange": (-15360.0, 15359.0),
}


def limits(minor_version: int) -> Mapping[str, object]:
    return {**_LIMITS_1_0, **_RAISED_IN_1_4} if minor_version >= 4 else _LIMITS_1_0


def stronger(name: str, first: Any, second: Any) -> Any:
    """What a device that meets both values of a property has. Of one that is no limit, the last."""
    if name in _RANGES:
        return min(first[0], second[0]), max(first[1], second[1])
    if isinstance(second, bool):
        return first or second
    if name.startswith("max") or name.endswith(("PrecisionBits", "MapAlignment")):
        return tuple(map(max, first, second)) if isinstance(second, tuple) else max(first, second)
    if name.startswith("min") or name.endswith(_LESS_IS_MORE):
        return min(first, second)
    return second


def _bits(*names: str) -> int:
    return sum(constants.value_of(f"VK_FORMAT_FEATURE_2_{name}_BIT") for name in names)


_SAMPLED = _bits("SAMPLED_IMAGE", "BLIT_SRC", "TRANSFER_SRC", "TRANSFER_DST")
_FILTERED = _SAMPLED | _bits("SAMPLED_IMAGE_FILTER_LINEAR")
_DRAWN = _bits("COLOR_ATTACHMENT", "BLIT_DST")
_BLENDED = _DRAWN | _bits("COLOR_ATTACHMENT_BLEND")
_DEPTH = _bits("DEPTH_STENCIL_ATTACHMENT")
_VERTEX, _UNIFORM = _bits("VERTEX_BUFFER"), _bits("UNIFORM_TEXEL_BUFFER")
_READ_BUFFER = _VERTEX | _UNIFORM
_ANY_BUFFER = _READ_BUFFER | _bits("STORAGE_TEXEL_BUFFER")
_STORAGE = _bits("STORAGE_IMAGE")
_ATOMIC = _STORAGE | _bits("STORAGE_IMAGE_ATOMIC", "STORAGE_TEXEL_BUFFER_ATOMIC")
_YCBCR = _bits("SAMPLED_IMAGE", "TRANSFER_SRC", "TRANSFER_DST", "MIDPOINT_CHROMA_SAMPLES")
BUFFER_FEATURES = _ANY_BUFFER | _bits("STORAGE_TEXEL_BUFFER_ATOMIC")

# The feature that brings the promise, if any; what is promised; and of which formats.
_FORMATS = (
    ("", _FILTERED, "B4G4R4A4_UNORM_PACK16 E5B9G9R9_UFLOAT_PACK32"),
    ("", _FILTERED | _BLENDED, "R5G6B5_UNORM_PACK16 A1R5G5B5_UNORM_PACK16"),
    ("", _FILTERED | _BLENDED, "R8G8B8A8_SRGB B8G8R8A8_SRGB A8B8G8R8_SRGB_PACK32"),
    ("", _FILTERED | _BLENDED | _READ_BUFFER, "R8_UNORM R8G8_UNORM B8G8R8A8_UNORM"),
    ("", _FILTERED | _BLENDED | _READ_BUFFER, "A2B10G10R10_UNORM_PACK32 R16_SFLOAT R16G16_SFLOAT"),
    ("", _FILTERED | _READ_BUFFER, "R8_SNORM R8G8_SNORM"),
    ("", _SAMPLED | _DRAWN | _READ_BUFFER, "R8_UINT R8_SINT R8G8_UINT R8G8_SINT"),
    ("", _SAMPLED | _DRAWN | _READ_BUFFER, "R16_UINT R16_SINT R16G16_UINT R16G16_SINT"),
    ("", _FILTERED | _BLENDED | _STORAGE | _ANY_BUFFER, "R8G8B8A8_UNORM R16G16B16A16_SFLOAT"),
    ("", _FILTERED | _STORAGE | _ANY_BUFFER, "R8G8B8A8_SNORM"),
    (
        "",
        _SAMPLED | _DRAWN | _STORAGE | _ANY_BUFFER,
        """R8G8B8A8_UINT R8G8B8A8_SINT R16G16B16A16_UINT R16G16B16A16_SINT R32_SFLOAT R32G32_UINT
        R32G32_SINT R32G32_SFLOAT R32G32B32A32_UINT R32G32B32A32_SINT R32G32B32A32_SFLOAT""",
    ),
    ("", _FILTERED | _BLENDED | _ANY_BUFFER, "A8B8G8R8_UNORM_PACK32"),
    ("", _FILTERED | _ANY_BUFFER, "A8B8G8R8_SNORM_PACK32"),
    ("", _SAMPLED | _DRAWN | _ANY_BUFFER, "A8B8G8R8_UINT_PACK32 A8B8G8R8_SINT_PACK32"),
    ("", _SAMPLED | _DRAWN | _UNIFORM, "A2B10G10R10_UINT_PACK32"),
    ("", _SAMPLED | _DRAWN | _ATOMIC | _ANY_BUFFER, "R32_UINT R32_SINT"),
    ("", _VERTEX, "R16_UNORM R16_SNORM R16G16_UNORM R16G16_SNORM R16G16B16A16_UNORM"),
    ("", _VERTEX, "R16G16B16A16_SNORM R32G32B32_UINT R32G32B32_SINT R32G32B32_SFLOAT"),
    ("", _FILTERED | _UNIFORM, "B10G11R11_UFLOAT_PACK32"),
    ("", _SAMPLED | _DEPTH, "D16_UNORM"),
    ("", _SAMPLED, "D32_SFLOAT"),
    (
        "shaderStorageImageExtendedFormats",
        _STORAGE,
        """R8_UNORM R8_SNORM R8_UINT R8_SINT R8G8_UNORM R8G8_SNORM R8G8_UINT R8G8_SINT R16_UNORM
        R16_SNORM R16_UINT R16_SINT R16_SFLOAT R16G16_UNORM R16G16_SNORM R16G16_UINT R16G16_SINT
        R16G16_SFLOAT R16G16B16A16_UNORM R16G16B16A16_SNORM A2B10G10R10_UNORM_PACK32
        A2B10G10R10_UINT_PACK32 B10G11R11_UFLOAT_PACK32""",
    ),
    (
        "shaderImageInt64Atomics",
        _bits("STORAGE_IMAGE", "STORAGE_IMAGE_ATOMIC"),
        "R64_UINT R64_SINT",
    ),
    ("shaderImageFloat32Atomics", _ATOMIC, "R32_SFLOAT"),
    ("formatA4R4G4B4", _FILTERED, "A4R4G4B4_UNORM_PACK16"),
    ("formatA4B4G4R4", _FILTERED, "A4B4G4R4_UNORM_PACK16"),
    ("samplerYcbcrConversion", _YCBCR, "G8_B8_R8_3PLANE_420_UNORM G8_B8R8_2PLANE_420_UNORM"),
    (
        "textureCompressionBC",
        _FILTERED,
        " ".join(name[10:] for name in registry.enumerants("VkFormat") if name[10:12] == "BC"),
    ),
)
# Of each pair a device must be able to attach one. Without a word from the profile, the first.
DEPTH_CHOICES = (
    ("VK_FORMAT_D32_SFLOAT", "VK_FORMAT_X8_D24_UNORM_PACK32"),
    ("VK_FORMAT_D24_UNORM_S8_UINT", "VK_FORMAT_D32_SFLOAT_S8_UINT"),
)


def formats(features: frozenset[str]) -> dict[str, int]:
    """Each format's features, of optimal tiling and of buffers together."""
    promised: dict[str, int] = {}
    for feature, bits, names in _FORMATS:
        if not feature or feature in features:
            for name in map("VK_FORMAT_{}".format, names.split()):
                promised[name] = bits | promised.get(name, 0)
    return promised
