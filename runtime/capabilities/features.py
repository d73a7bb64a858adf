"""The version, the extensions and the features that the device offers. Only what works is listed.

The check in `vkCreateDevice` and the set of legal SPIR-V capabilities follow from these.
"""


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


def version(major: int, minor: int, patch: int) -> int:
    return major << 22 | minor << 12 | patch


API_VERSION = version(1, 4, 305)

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
