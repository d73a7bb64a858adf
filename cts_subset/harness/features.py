"""Where each feature and property lives, so that a requirement can be a bare name.

Rows are in order of preference: a name belongs to the first structure that the device knows, so a
chain never holds both a core structure and the extension's that it replaced.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.harness.binding import ffi, version, vk

V1_1, V1_2, V1_3 = version(1, 1), version(1, 2), version(1, 3)
HEADER_WORDS = ffi.sizeof("VkBaseOutStructure") // 4


@dataclass(frozen=True)
class FeatureStructure:
    """A header and a run of `VkBool32`, which also describes those newer than the binding."""

    type: int
    members: tuple[str, ...]
    core: int | None = None
    extension: str | None = None

    def new(self, enabled: Container[str] = ()) -> Any:
        words = ffi.new("uint32_t[]", HEADER_WORDS + len(self.members) + 1)
        words[0] = self.type
        for index, member in enumerate(self.members, HEADER_WORDS):
            words[index] = member in enabled
        return words

    def read(self, words: Any) -> dict[str, bool]:
        return {name: bool(words[at]) for at, name in enumerate(self.members, HEADER_WORDS)}


def header(words: Any) -> Any:
    return ffi.cast("VkBaseOutStructure*", words)


def _known(name: str, extension: str | None = None, core: int | None = None) -> FeatureStructure:
    name = f"VkPhysicalDevice{name}"
    members = tuple(member for member, _ in ffi.typeof(name).fields[2:])
    return FeatureStructure(getattr(vk, name)().sType, members, core, extension)


def _newer(extension: str, structure_type: int, *members: str) -> FeatureStructure:
    return FeatureStructure(structure_type, members, extension=extension)


BASE_FEATURES = FeatureStructure(
    vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
    tuple(member for member, _ in ffi.typeof("VkPhysicalDeviceFeatures").fields),
)

FEATURE_STRUCTURES = (
    _known("Vulkan11Features", core=V1_2),
    _known("Vulkan12Features", core=V1_2),
    _known("Vulkan13Features", core=V1_3),
    _known("16BitStorageFeatures", core=V1_1),
    _known("VariablePointersFeatures", core=V1_1),
    _known("8BitStorageFeatures", "VK_KHR_8bit_storage"),
    _known("BufferDeviceAddressFeatures", "VK_KHR_buffer_device_address"),
    _known("DescriptorIndexingFeatures", "VK_EXT_descriptor_indexing"),
    _known("ScalarBlockLayoutFeatures", "VK_EXT_scalar_block_layout"),
    _known("ShaderAtomicInt64Features", "VK_KHR_shader_atomic_int64"),
    _known("ShaderFloat16Int8Features", "VK_KHR_shader_float16_int8"),
    _known("ShaderIntegerDotProductFeatures", "VK_KHR_shader_integer_dot_product"),
    _known("ShaderSubgroupExtendedTypesFeatures", "VK_KHR_shader_subgroup_extended_types"),
    _known("SubgroupSizeControlFeatures", "VK_EXT_subgroup_size_control"),
    _known("Synchronization2Features", "VK_KHR_synchronization2"),
    _known("TimelineSemaphoreFeatures", "VK_KHR_timeline_semaphore"),
    _known("VulkanMemoryModelFeatures", "VK_KHR_vulkan_memory_model"),
    _known("ZeroInitializeWorkgroupMemoryFeatures", "VK_KHR_zero_initialize_workgroup_memory"),
    _known("CooperativeMatrixFeaturesKHR", "VK_KHR_cooperative_matrix"),
    _known("CustomBorderColorFeaturesEXT", "VK_EXT_custom_border_color"),
    _known("DepthClampZeroOneFeaturesEXT", "VK_EXT_depth_clamp_zero_one"),
    _known("IndexTypeUint8FeaturesEXT", "VK_EXT_index_type_uint8"),
    _known("LineRasterizationFeaturesEXT", "VK_EXT_line_rasterization"),
    _known("MemoryPriorityFeaturesEXT", "VK_EXT_memory_priority"),
    _known("PipelineRobustnessFeaturesEXT", "VK_EXT_pipeline_robustness"),
    _known("Maintenance6FeaturesKHR", "VK_KHR_maintenance6"),
    _known("Maintenance5FeaturesKHR", "VK_KHR_maintenance5"),
    _known("PipelineExecutablePropertiesFeaturesKHR", "VK_KHR_pipeline_executable_properties"),
    _known("PrimitiveTopologyListRestartFeaturesEXT", "VK_EXT_primitive_topology_list_restart"),
    _known("Robustness2FeaturesEXT", "VK_EXT_robustness2"),
    _known("ShaderAtomicFloatFeaturesEXT", "VK_EXT_shader_atomic_float"),
    _known("ShaderAtomicFloat2FeaturesEXT", "VK_EXT_shader_atomic_float2"),
    _known("ShaderClockFeaturesKHR", "VK_KHR_shader_clock"),
    _known("ShaderImageAtomicInt64FeaturesEXT", "VK_EXT_shader_image_atomic_int64"),
    _known(
        "ShaderSubgroupUniformControlFlowFeaturesKHR", "VK_KHR_shader_subgroup_uniform_control_flow"
    ),
    _known("WorkgroupMemoryExplicitLayoutFeaturesKHR", "VK_KHR_workgroup_memory_explicit_layout"),
    # The binding has the next two, but with wrong structure types.
    _newer("VK_KHR_global_priority", 1000388000, "globalPriorityQuery"),
    _newer(
        "VK_KHR_vertex_attribute_divisor",
        1000190002,
        "vertexAttributeInstanceRateDivisor",
        "vertexAttributeInstanceRateZeroDivisor",
    ),
    _newer("VK_KHR_dynamic_rendering_local_read", 1000232000, "dynamicRenderingLocalRead"),
    _newer(
        "VK_KHR_shader_bfloat16",
        1000141000,
        *(f"shaderBFloat16{each}" for each in ("Type", "DotProduct", "CooperativeMatrix")),
    ),
    _newer("VK_EXT_shader_replicated_composites", 1000564000, "shaderReplicatedComposites"),
    _newer(
        "VK_KHR_shader_relaxed_extended_instruction", 1000558000, "shaderRelaxedExtendedInstruction"
    ),
    _newer("VK_KHR_shader_expect_assume", 1000544000, "shaderExpectAssume"),
    _newer("VK_KHR_shader_float_controls2", 1000528000, "shaderFloatControls2"),
    _newer("VK_KHR_shader_maximal_reconvergence", 1000434000, "shaderMaximalReconvergence"),
    _newer(
        "VK_KHR_shader_subgroup_rotate",
        1000416000,
        "shaderSubgroupRotate",
        "shaderSubgroupRotateClustered",
    ),
)

# Structure, the version that has it, the extension that has it.
PROPERTY_STRUCTURES = (
    ("VkPhysicalDeviceVulkan11Properties", V1_2, None),
    ("VkPhysicalDeviceVulkan12Properties", V1_2, None),
    ("VkPhysicalDeviceVulkan13Properties", V1_3, None),
    ("VkPhysicalDeviceSubgroupProperties", V1_1, None),
    ("VkPhysicalDeviceFloatControlsProperties", V1_2, "VK_KHR_shader_float_controls"),
    ("VkPhysicalDeviceSubgroupSizeControlProperties", V1_3, "VK_EXT_subgroup_size_control"),
    ("VkPhysicalDevicePushDescriptorPropertiesKHR", None, "VK_KHR_push_descriptor"),
    ("VkPhysicalDeviceRobustness2PropertiesEXT", None, "VK_EXT_robustness2"),
)

# Extensions that a device need not list from this version on.
PROMOTED = {
    f"VK_{name}": core
    for core, names in {
        V1_1: """KHR_16bit_storage KHR_bind_memory2 KHR_dedicated_allocation KHR_device_group
            KHR_descriptor_update_template KHR_get_memory_requirements2 KHR_maintenance1
            KHR_maintenance2 KHR_maintenance3 KHR_relaxed_block_layout KHR_variable_pointers
            KHR_storage_buffer_storage_class KHR_get_physical_device_properties2""",
        V1_2: """KHR_8bit_storage KHR_buffer_device_address KHR_driver_properties KHR_spirv_1_4
            KHR_shader_atomic_int64 KHR_shader_float16_int8 KHR_shader_float_controls
            KHR_shader_subgroup_extended_types KHR_timeline_semaphore KHR_vulkan_memory_model
            KHR_uniform_buffer_standard_layout EXT_host_query_reset EXT_scalar_block_layout""",
        V1_3: """KHR_copy_commands2 KHR_format_feature_flags2 KHR_maintenance4 KHR_synchronization2
            KHR_shader_integer_dot_product KHR_shader_non_semantic_info EXT_private_data
            KHR_shader_terminate_invocation KHR_zero_initialize_workgroup_memory
            EXT_image_robustness EXT_inline_uniform_block EXT_subgroup_size_control
            EXT_shader_demote_to_helper_invocation KHR_dynamic_rendering""",
    }.items()
    for name in names.split()
}

# What must be enabled along with a feature or an extension.
IMPLIED = {
    "VK_EXT_shader_atomic_float2": "VK_EXT_shader_atomic_float",
    "robustBufferAccess2": "robustBufferAccess",
    "variablePointers": "variablePointersStorageBuffer",
}

# In the order of their bits in `VkSubgroupFeatureFlags`.
SUBGROUP_OPERATIONS = (
    *("basic", "vote", "arithmetic", "ballot", "shuffle", "shuffle_relative", "clustered", "quad"),
    *("partitioned", "rotate", "rotate_clustered"),
)
