"""What the device offers: one flat record of extensions, features, limits and properties.

Keys are the specification's member names, whichever structure holds them, and whatever is absent
is zero or false. Every query, the check in `vkCreateDevice` and the set of legal SPIR-V
capabilities read this record and nothing else.

Only what works is listed.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from vkscope.runtime.base.settings import SUBGROUP_SIZES, DeviceType, Settings
from vkscope.runtime.capabilities import limits
from vkscope.runtime.capabilities.heap import (
    HEAPS,
    MAP_ALIGNMENT,
    MAX_ALLOCATION_SIZE,
    MEMORY_TYPES,
    NON_COHERENT_ATOM_SIZE,
    Heap,
    MemoryType,
)


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


def version(major: int, minor: int, patch: int) -> int:
    return major << 22 | minor << 12 | patch


API_VERSION = version(1, 4, 305)
VENDOR_ID = 0  # Khronos has assigned none
DEVICE_ID = 0
# No claim of conformance: wgpu hides a device whose major version is 0, and this is the least that
# is not. No version of the test suite this old covers the Vulkan version that we report.
CONFORMANCE_VERSION = (1, 0, 0, 0)

INSTANCE_EXTENSIONS = _names("""
    VK_EXT_debug_utils
    VK_EXT_headless_surface
    VK_KHR_device_group_creation
    VK_KHR_external_fence_capabilities
    VK_KHR_external_memory_capabilities
    VK_KHR_external_semaphore_capabilities
    VK_KHR_get_physical_device_properties2
    VK_KHR_get_surface_capabilities2
    VK_KHR_surface
    VK_KHR_xcb_surface
    VK_KHR_xlib_surface
""")

_PROMOTED_TO_1_1 = _names("""
    VK_KHR_16bit_storage VK_KHR_bind_memory2 VK_KHR_dedicated_allocation
    VK_KHR_descriptor_update_template VK_KHR_device_group VK_KHR_external_fence
    VK_KHR_external_memory VK_KHR_external_semaphore VK_KHR_get_memory_requirements2
    VK_KHR_maintenance1 VK_KHR_maintenance2 VK_KHR_maintenance3 VK_KHR_relaxed_block_layout
    VK_KHR_sampler_ycbcr_conversion VK_KHR_storage_buffer_storage_class VK_KHR_variable_pointers
""")
_PROMOTED_TO_1_2 = _names("""
    VK_EXT_descriptor_indexing VK_EXT_host_query_reset VK_EXT_sampler_filter_minmax
    VK_EXT_scalar_block_layout VK_EXT_separate_stencil_usage VK_KHR_8bit_storage
    VK_KHR_buffer_device_address VK_KHR_driver_properties VK_KHR_image_format_list
    VK_KHR_sampler_mirror_clamp_to_edge VK_KHR_shader_atomic_int64 VK_KHR_shader_float16_int8
    VK_KHR_shader_float_controls VK_KHR_shader_subgroup_extended_types VK_KHR_spirv_1_4
    VK_KHR_timeline_semaphore VK_KHR_uniform_buffer_standard_layout VK_KHR_vulkan_memory_model
""")
_PROMOTED_TO_1_3 = _names("""
    VK_EXT_4444_formats VK_EXT_image_robustness VK_EXT_inline_uniform_block
    VK_EXT_pipeline_creation_cache_control VK_EXT_pipeline_creation_feedback VK_EXT_private_data
    VK_EXT_subgroup_size_control VK_EXT_texel_buffer_alignment VK_EXT_tooling_info
    VK_KHR_copy_commands2 VK_KHR_format_feature_flags2 VK_KHR_maintenance4
    VK_KHR_shader_integer_dot_product VK_KHR_shader_non_semantic_info VK_KHR_synchronization2
    VK_KHR_zero_initialize_workgroup_memory
""")
_PROMOTED_TO_1_4 = _names("""
    VK_EXT_global_priority VK_EXT_global_priority_query VK_EXT_line_rasterization
    VK_EXT_load_store_op_none VK_EXT_pipeline_robustness VK_EXT_vertex_attribute_divisor
    VK_KHR_dynamic_rendering_local_read VK_KHR_global_priority VK_KHR_line_rasterization
    VK_KHR_load_store_op_none VK_KHR_maintenance5 VK_KHR_maintenance6 VK_KHR_map_memory2
    VK_KHR_push_descriptor VK_KHR_shader_expect_assume VK_KHR_shader_float_controls2
    VK_KHR_shader_subgroup_rotate VK_KHR_vertex_attribute_divisor
""")
_WITH_THE_HOST = _names("""
    VK_EXT_calibrated_timestamps VK_EXT_memory_budget VK_EXT_memory_priority
    VK_EXT_queue_family_foreign
    VK_KHR_calibrated_timestamps VK_KHR_external_memory_fd VK_KHR_external_semaphore_fd
""")
_BEYOND_CORE = _names("""
    VK_EXT_custom_border_color VK_EXT_image_2d_view_of_3d VK_EXT_robustness2
    VK_EXT_shader_atomic_float VK_EXT_shader_atomic_float2 VK_EXT_shader_image_atomic_int64
    VK_EXT_shader_replicated_composites VK_KHR_robustness2 VK_KHR_shader_maximal_reconvergence
    VK_KHR_pipeline_executable_properties VK_KHR_shader_relaxed_extended_instruction
    VK_KHR_shader_subgroup_uniform_control_flow VK_KHR_workgroup_memory_explicit_layout
""")
_PRESENTATION = _names("""
    VK_KHR_create_renderpass2 VK_KHR_depth_stencil_resolve VK_KHR_dynamic_rendering
    VK_KHR_imageless_framebuffer VK_KHR_multiview VK_KHR_separate_depth_stencil_layouts
    VK_KHR_swapchain VK_KHR_swapchain_mutable_format
""")
_DRAWING = _names("""
    VK_EXT_extended_dynamic_state VK_EXT_extended_dynamic_state2 VK_EXT_index_type_uint8
    VK_EXT_primitive_topology_list_restart VK_EXT_shader_demote_to_helper_invocation
    VK_KHR_draw_indirect_count VK_KHR_index_type_uint8 VK_KHR_shader_draw_parameters
    VK_KHR_shader_terminate_invocation
""")
_FOR_HLSL = _names("VK_GOOGLE_decorate_string VK_GOOGLE_hlsl_functionality1 VK_GOOGLE_user_type")
_MATRICES = _names("VK_KHR_cooperative_matrix VK_KHR_shader_bfloat16")
DEVICE_EXTENSIONS = (
    _PROMOTED_TO_1_1
    | _PROMOTED_TO_1_2
    | _PROMOTED_TO_1_3
    | _PROMOTED_TO_1_4
    | _WITH_THE_HOST
    | _BEYOND_CORE
    | _PRESENTATION
    | _DRAWING
    | _FOR_HLSL
    | _MATRICES
)
# These only describe hardware, so a profile may have them. llama.cpp tells AMD's designs apart so.
DESCRIPTIVE_EXTENSIONS = _names("""
    VK_AMD_shader_core_properties VK_AMD_shader_core_properties2 VK_ARM_shader_core_properties
""")

_API = _names("""
    hostQueryReset maintenance4 pipelineCreationCacheControl privateData synchronization2
    pipelineExecutableInfo timelineSemaphore globalPriorityQuery maintenance5 maintenance6
    memoryPriority pipelineRobustness pushDescriptor
""")
_ARITHMETIC = _names("""
    shaderExpectAssume shaderFloat16 shaderFloat64 shaderInt8 shaderInt16 shaderInt64
    shaderFloatControls2 shaderIntegerDotProduct shaderRelaxedExtendedInstruction
    shaderReplicatedComposites shaderBFloat16DotProduct shaderBFloat16Type
    cooperativeMatrix cooperativeMatrixRobustBufferAccess shaderBFloat16CooperativeMatrix
""")
_MEMORY = _names("""
    bufferDeviceAddress bufferDeviceAddressCaptureReplay
    robustBufferAccess robustBufferAccess2 scalarBlockLayout
    shaderZeroInitializeWorkgroupMemory storageBuffer8BitAccess storageBuffer16BitAccess
    storagePushConstant8 storagePushConstant16 uniformAndStorageBuffer8BitAccess
    uniformAndStorageBuffer16BitAccess uniformBufferStandardLayout variablePointers
    variablePointersStorageBuffer vulkanMemoryModel vulkanMemoryModelAvailabilityVisibilityChains
    vulkanMemoryModelDeviceScope workgroupMemoryExplicitLayout
    workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess
    workgroupMemoryExplicitLayoutScalarBlockLayout
""")
_ATOMICS = _names("""
    shaderBufferInt64Atomics shaderSharedInt64Atomics shaderImageInt64Atomics
    shaderImageFloat32Atomics shaderImageFloat32AtomicAdd shaderImageFloat32AtomicMinMax
""") | {
    f"shader{memory}Float{width}{operations}"
    for memory in ("Buffer", "Shared")
    for width in (16, 32, 64)
    for operations in ("Atomics", "AtomicAdd", "AtomicMinMax")
}
_SUBGROUPS = _names("""
    computeFullSubgroups shaderMaximalReconvergence shaderSubgroupExtendedTypes
    shaderSubgroupRotate shaderSubgroupRotateClustered shaderSubgroupUniformControlFlow
    subgroupBroadcastDynamicId subgroupSizeControl
""")
_DESCRIPTORS = _names("""
    descriptorBindingInlineUniformBlockUpdateAfterBind descriptorBindingPartiallyBound
    descriptorBindingUpdateUnusedWhilePending descriptorBindingVariableDescriptorCount
    descriptorIndexing inlineUniformBlock nullDescriptor runtimeDescriptorArray
""") | {
    feature.format(resource)
    for resource in _names("""
        SampledImage StorageBuffer StorageImage StorageTexelBuffer UniformBuffer UniformTexelBuffer
    """)
    for feature in _names("""
        descriptorBinding{}UpdateAfterBind shader{}ArrayDynamicIndexing
        shader{}ArrayNonUniformIndexing
    """)
}
_IMAGES = _names("""
    customBorderColors customBorderColorWithoutFormat formatA4B4G4R4 formatA4R4G4B4
    image2DViewOf3D imageCubeArray robustImageAccess robustImageAccess2 sampler2DViewOf3D
    samplerAnisotropy samplerFilterMinmax samplerMirrorClampToEdge shaderImageGatherExtended
    shaderResourceMinLod shaderStorageImageExtendedFormats shaderStorageImageMultisample
    shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat texelBufferAlignment
    samplerYcbcrConversion textureCompressionBC
""")
_GRAPHICS = _names("""
    alphaToOne depthBiasClamp depthBounds depthClamp drawIndirectCount drawIndirectFirstInstance
    dualSrcBlend dynamicRendering extendedDynamicState extendedDynamicState2 fillModeNonSolid
    fragmentStoresAndAtomics fullDrawIndexUint32 imagelessFramebuffer independentBlend
    indexTypeUint8 inheritedQueries largePoints logicOp multiDrawIndirect multiview
    occlusionQueryPrecise primitiveTopologyListRestart sampleRateShading
    separateDepthStencilLayouts shaderClipDistance shaderCullDistance
    shaderDemoteToHelperInvocation shaderDrawParameters shaderTerminateInvocation
    shaderInputAttachmentArrayDynamicIndexing shaderInputAttachmentArrayNonUniformIndexing
    vertexPipelineStoresAndAtomics wideLines bresenhamLines dynamicRenderingLocalRead
    vertexAttributeInstanceRateDivisor vertexAttributeInstanceRateZeroDivisor
""")
FEATURES = _API | _ARITHMETIC | _MEMORY | _ATOMICS | _SUBGROUPS | _DESCRIPTORS | _IMAGES | _GRAPHICS


class QueueFlags(enum.IntFlag):
    GRAPHICS = 1
    COMPUTE = 2
    TRANSFER = 4


@dataclass(frozen=True)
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
        for use in _names("""
            framebufferColor framebufferDepth framebufferIntegerColor framebufferNoAttachments
            framebufferStencil sampledImageColor sampledImageDepth sampledImageInteger
            sampledImageStencil storageImage
        """)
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
