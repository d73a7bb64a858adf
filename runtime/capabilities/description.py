"""What the device reports: one flat record of features, limits and properties, and its queues.

Keys are the specification's member names, whichever structure holds them, and whatever is absent
is zero or false. Every query reads this record and nothing else.
"""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.settings import SUBGROUP_SIZES, DeviceType, Settings
from vkscope.runtime.capabilities import limits
from vkscope.runtime.capabilities.features import API_VERSION, DEVICE_EXTENSIONS, FEATURES, version
from vkscope.runtime.capabilities.heap import (
    HEAPS,
    MAP_ALIGNMENT,
    MAX_ALLOCATION_SIZE,
    MEMORY_TYPES,
    NON_COHERENT_ATOM_SIZE,
    Heap,
    MemoryType,
)

VENDOR_ID = 0  # Khronos has assigned none
DEVICE_ID = 0
# No claim of conformance: wgpu hides a device whose major version is 0, and this is the least that
# is not. No version of the test suite this old covers the Vulkan version that we report.
CONFORMANCE_VERSION = (1, 0, 0, 0)


class QueueFlags(enum.IntFlag):
    GRAPHICS = 1
    COMPUTE = 2
    TRANSFER = 4


@frozen
class QueueFamily:
    flags: QueueFlags
    count: int


QUEUE_FAMILIES = (
    QueueFamily(QueueFlags.GRAPHICS | QueueFlags.COMPUTE | QueueFlags.TRANSFER, count=4),
    QueueFamily(QueueFlags.COMPUTE | QueueFlags.TRANSFER, count=4),
)


class SubgroupOperations(enum.IntFlag):
    BASIC = 0x1
    VOTE = 0x2
    ARITHMETIC = 0x4
    BALLOT = 0x8
    SHUFFLE = 0x10
    SHUFFLE_RELATIVE = 0x20
    CLUSTERED = 0x40
    QUAD = 0x80
    ROTATE = 0x200
    ROTATE_CLUSTERED = 0x400


COMPUTE_STAGE = 0x20
_ALL_STAGES = 0x1 | 0x10 | COMPUTE_STAGE  # vertex and fragment too
_MAX_INLINE_BLOCKS = 32
_MAX_SAMPLERS = 2**20
_RESOLVE_SAMPLE_ZERO = 1

_COMPUTE_LIMITS = {
    "cooperativeMatrixSupportedStages": COMPUTE_STAGE,
    "maxComputeSharedMemorySize": limits.MAX_SHARED_BYTES,
    "maxComputeWorkGroupCount": limits.MAX_WORKGROUP_COUNT,
    "maxComputeWorkGroupInvocations": limits.MAX_WORKGROUP_INVOCATIONS,
    "maxComputeWorkGroupSize": (1024, 1024, 64),
    "maxComputeWorkgroupSubgroups": limits.MAX_WORKGROUP_INVOCATIONS // SUBGROUP_SIZES[0],
    "maxPushConstantsSize": limits.MAX_PUSH_CONSTANTS_SIZE,
    "minSubgroupSize": SUBGROUP_SIZES[0],
    "maxSubgroupSize": SUBGROUP_SIZES[-1],
    "requiredSubgroupSizeStages": COMPUTE_STAGE,
    "subgroupQuadOperationsInAllStages": True,
    "subgroupSupportedStages": _ALL_STAGES,
    "subgroupSupportedOperations": sum(SubgroupOperations),
    # VkPhysicalDeviceSubgroupProperties has its own names for the last three.
    "quadOperationsInAllStages": True,
    "supportedStages": _ALL_STAGES,
    "supportedOperations": sum(SubgroupOperations),
    "denormBehaviorIndependence": 1,  # VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL
    "roundingModeIndependence": 1,
    **{
        f"shader{control}Float{width}": True
        for control in ("DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve")
        for width in (16, 32, 64)
    },
}

_MEMORY_LIMITS = {
    # Disabled: we are always robust, but the checker holds a program to what it asked for.
    **{
        f"defaultRobustness{use}": 1
        for use in ("Images", "StorageBuffers", "UniformBuffers", "VertexInputs")
    },
    "bufferImageGranularity": 1,
    "maxBufferSize": MAX_ALLOCATION_SIZE,
    "maxMemoryAllocationCount": 2**15,
    "maxMemoryAllocationSize": MAX_ALLOCATION_SIZE,
    "maxStorageBufferRange": limits.MAX_BUFFER_RANGE,
    "maxUniformBufferRange": limits.MAX_BUFFER_RANGE,
    "minMemoryMapAlignment": MAP_ALIGNMENT,
    "minStorageBufferOffsetAlignment": limits.BUFFER_ALIGNMENT,
    "minUniformBufferOffsetAlignment": limits.BUFFER_ALIGNMENT,
    "nonCoherentAtomSize": NON_COHERENT_ATOM_SIZE,
    "optimalBufferCopyOffsetAlignment": 1,
    "optimalBufferCopyRowPitchAlignment": 1,
    "robustBufferAccessUpdateAfterBind": True,
    "robustStorageBufferAccessSizeAlignment": 1,
    "robustUniformBufferAccessSizeAlignment": 1,
}

_DESCRIPTOR_LIMITS = {
    "maxBoundDescriptorSets": limits.MAX_BOUND_SETS,
    "maxInlineUniformBlockSize": limits.MAX_INLINE_BLOCK_SIZE,
    "maxInlineUniformTotalSize": limits.MAX_INLINE_BLOCK_SIZE * _MAX_INLINE_BLOCKS,
    "maxPerSetDescriptors": limits.MAX_DESCRIPTORS,
    "maxPerStageResources": limits.MAX_DESCRIPTORS,
    "maxPerStageUpdateAfterBindResources": limits.MAX_DESCRIPTORS,
    "maxPushDescriptors": limits.MAX_PUSH_DESCRIPTORS,
    "maxUpdateAfterBindDescriptorsInAllPools": 2**32 - 1,
    **{
        f"max{scope}{binding}{resource}": limit
        for scope in ("PerStageDescriptor", "DescriptorSet")
        for binding in ("", "UpdateAfterBind")
        for resource, limit in {
            "InlineUniformBlocks": _MAX_INLINE_BLOCKS,
            "InputAttachments": 8,
            "SampledImages": limits.MAX_DESCRIPTORS,
            "Samplers": limits.MAX_DESCRIPTORS,
            "StorageBuffers": limits.MAX_DESCRIPTORS,
            "StorageImages": limits.MAX_DESCRIPTORS,
            "UniformBuffers": limits.MAX_DESCRIPTORS,
        }.items()
    },
    **{
        f"maxDescriptorSet{binding}{resource}BuffersDynamic": 256
        for binding in ("", "UpdateAfterBind")
        for resource in ("Storage", "Uniform")
    },
}

_IMAGE_LIMITS = {
    "blockTexelViewCompatibleMultipleLayers": True,
    "depthStencilSwizzleOneSupport": True,
    "maxCombinedImageSamplerDescriptorCount": 1,
    "filterMinmaxImageComponentMapping": True,
    "filterMinmaxSingleComponentFormats": True,
    "maxCustomBorderColorSamplers": _MAX_SAMPLERS,
    "maxImageArrayLayers": limits.MAX_LAYERS,
    "maxImageDimension1D": limits.MAX_EXTENT,
    "maxImageDimension2D": limits.MAX_EXTENT,
    "maxImageDimension3D": limits.MAX_EXTENT_3D,
    "maxImageDimensionCube": limits.MAX_EXTENT,
    "maxSamplerAllocationCount": _MAX_SAMPLERS,
    "maxSamplerAnisotropy": limits.MAX_ANISOTROPY,
    "maxSamplerLodBias": limits.MAX_LOD_BIAS,
    "maxTexelBufferElements": limits.MAX_TEXEL_BUFFER_ELEMENTS,
    "minTexelOffset": -32,
    "maxTexelOffset": 31,
    "minTexelGatherOffset": -32,
    "maxTexelGatherOffset": 31,
    "minTexelBufferOffsetAlignment": limits.BUFFER_ALIGNMENT,
    "mipmapPrecisionBits": 8,
    "storageTexelBufferOffsetAlignmentBytes": limits.BUFFER_ALIGNMENT,
    "storageTexelBufferOffsetSingleTexelAlignment": True,
    "subTexelPrecisionBits": 8,
    "uniformTexelBufferOffsetAlignmentBytes": limits.BUFFER_ALIGNMENT,
    "uniformTexelBufferOffsetSingleTexelAlignment": True,
    **{
        f"{use}SampleCounts": limits.SAMPLE_COUNTS
        for use in (
            *map("framebuffer{}".format, ("Color", "Depth", "IntegerColor", "Stencil")),
            "framebufferNoAttachments",
            *map("sampledImage{}".format, ("Color", "Depth", "Integer", "Stencil")),
            "storageImage",
        )
    },
}

_GRAPHICS_LIMITS = {
    "dynamicRenderingLocalReadDepthStencilAttachments": True,
    "dynamicRenderingLocalReadMultisampledAttachments": True,
    "earlyFragmentMultisampleCoverageAfterSampleCounting": True,
    "earlyFragmentSampleMaskTestBeforeSampleCounting": True,
    "lineSubPixelPrecisionBits": limits.SUBPIXEL_BITS,
    "maxVertexAttribDivisor": 2**32 - 1,
    "polygonModePointSize": True,
    "supportsNonZeroFirstInstance": True,
    "independentResolve": True,
    "independentResolveNone": True,
    "lineWidthGranularity": 2 / limits.PIXEL,
    "lineWidthRange": (1.0, limits.MAX_LINE_WIDTH),
    "maxClipDistances": limits.MAX_DISTANCES,
    "maxCombinedClipAndCullDistances": limits.MAX_DISTANCES,
    "maxCullDistances": limits.MAX_DISTANCES,
    "maxFragmentDualSrcAttachments": 1,
    "maxInterpolationOffset": 0.5,
    "minInterpolationOffset": -0.5,
    "maxColorAttachments": 8,
    "maxDrawIndexedIndexValue": 2**32 - 1,
    "maxDrawIndirectCount": 2**32 - 1,
    "maxFragmentCombinedOutputResources": limits.MAX_DESCRIPTORS,
    "maxFragmentInputComponents": 4 * limits.MAX_LOCATIONS,
    "maxFragmentOutputAttachments": 8,
    "maxFramebufferHeight": limits.MAX_EXTENT,
    "maxFramebufferLayers": limits.MAX_LAYERS,
    "maxFramebufferWidth": limits.MAX_EXTENT,
    "maxMultiviewInstanceIndex": 2**27 - 1,
    "maxMultiviewViewCount": 6,
    "maxSampleMaskWords": 1,
    "maxVertexInputAttributeOffset": 2047,
    "maxVertexInputAttributes": limits.MAX_LOCATIONS,
    "maxVertexInputBindings": 32,
    "maxVertexInputBindingStride": 2048,
    "maxVertexOutputComponents": 4 * limits.MAX_LOCATIONS,
    "maxViewportDimensions": (limits.MAX_EXTENT, limits.MAX_EXTENT),
    "maxViewports": 1,
    "pointSizeGranularity": 2 / limits.PIXEL,
    "pointSizeRange": (1.0, limits.MAX_POINT_SIZE),
    "standardSampleLocations": True,
    "subPixelInterpolationOffsetBits": limits.SUBPIXEL_BITS,
    "subPixelPrecisionBits": limits.SUBPIXEL_BITS,
    "supportedDepthResolveModes": _RESOLVE_SAMPLE_ZERO,
    "supportedStencilResolveModes": _RESOLVE_SAMPLE_ZERO,
    "viewportBoundsRange": (-2.0 * limits.MAX_EXTENT, 2.0 * limits.MAX_EXTENT - 1),
}

_QUEUE_LIMITS = {
    "discreteQueuePriorities": 2,
    "maxTimelineSemaphoreValueDifference": 2**64 - 1,
    "timestampComputeAndGraphics": True,
    "timestampPeriod": 1.0,
}


def _uuid(name: str) -> bytes:
    return f"vkscope {name}".encode().ljust(16, b"\0")


PIPELINE_CACHE_UUID = _uuid("cache 1")


class Description(NamedTuple):
    """All that the device reports: our own, or a device profile's."""

    record: Mapping[str, Any]
    extensions: frozenset[str] = DEVICE_EXTENSIONS
    queue_families: tuple[QueueFamily, ...] = QUEUE_FAMILIES
    memory_types: tuple[MemoryType, ...] = MEMORY_TYPES
    heaps: tuple[Heap, ...] = HEAPS
    # The features that each VkFormat keeps, by VkFormatProperties' members. None keeps them all.
    formats: Mapping[int, Mapping[str, int]] | None = None
    matrix_shapes: tuple[Mapping[str, int], ...] | None = None  # None until `matrices` settles them
    profile: str | None = None

    @property
    def memory_type_bits(self) -> int:
        return (1 << len(self.memory_types)) - 1


def describe(settings: Settings) -> Mapping[str, object]:
    """The whole record, for a device with these settings."""
    return {
        "apiVersion": API_VERSION,
        "conformanceVersion": CONFORMANCE_VERSION,
        "deviceID": DEVICE_ID,
        "deviceName": "vkscope",
        "deviceType": list(DeviceType).index(settings.device_type),  # in the order of Vulkan's enum
        "deviceUUID": _uuid("device"),
        "driverInfo": "A Vulkan driver that you can see into",
        "driverName": "vkscope",
        "driverUUID": _uuid("driver"),
        "driverVersion": version(0, 1, 0),
        "pipelineCacheUUID": PIPELINE_CACHE_UUID,
        "subgroupSize": settings.subgroup_size,
        "vendorID": VENDOR_ID,
        **dict.fromkeys(FEATURES, True),
        **_COMPUTE_LIMITS,
        **_MEMORY_LIMITS,
        **_DESCRIPTOR_LIMITS,
        **_IMAGE_LIMITS,
        **_GRAPHICS_LIMITS,
        **_QUEUE_LIMITS,
    }
