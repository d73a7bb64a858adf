"""What a device reports agrees with itself, and with what the specification demands."""

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.harness import Device, ffi, vk

REQUIRED_FEATURES = {
    "vulkan1.1": "robustBufferAccess multiview",
    "vulkan1.2": """hostQueryReset imagelessFramebuffer separateDepthStencilLayouts
        shaderSubgroupExtendedTypes subgroupBroadcastDynamicId timelineSemaphore
        uniformBufferStandardLayout""",
    "vulkan1.3": """bufferDeviceAddress computeFullSubgroups dynamicRendering inlineUniformBlock
        maintenance4 pipelineCreationCacheControl privateData robustImageAccess synchronization2
        shaderDemoteToHelperInvocation shaderIntegerDotProduct shaderTerminateInvocation
        shaderZeroInitializeWorkgroupMemory subgroupSizeControl vulkanMemoryModel
        vulkanMemoryModelDeviceScope""",
}
AT_LEAST = {
    "maxBoundDescriptorSets": 4,
    "maxComputeSharedMemorySize": 16384,
    "maxComputeWorkGroupInvocations": 128,
    "maxImageArrayLayers": 256,
    "maxImageDimension2D": 4096,
    "maxImageDimension3D": 256,
    "maxMemoryAllocationCount": 4096,
    "maxPerStageDescriptorStorageBuffers": 4,
    "maxPushConstantsSize": 128,
    "maxStorageBufferRange": 2**27,
    "maxTexelBufferElements": 65536,
    "maxUniformBufferRange": 16384,
    "minMemoryMapAlignment": 64,
}
POWERS_OF_TWO = {
    "minStorageBufferOffsetAlignment": 256,
    "minTexelBufferOffsetAlignment": 256,
    "minUniformBufferOffsetAlignment": 256,
    "nonCoherentAtomSize": 256,
    "subgroupSize": 128,
}
REQUIRED_FORMATS = {
    "STORAGE_IMAGE": """R8G8B8A8_UNORM R8G8B8A8_SNORM R8G8B8A8_UINT R8G8B8A8_SINT R32_SFLOAT
        R16G16B16A16_UINT R16G16B16A16_SFLOAT R32G32_SINT R32G32B32A32_SFLOAT""",
    "STORAGE_IMAGE_ATOMIC": "R32_UINT R32_SINT",
    "SAMPLED_IMAGE_FILTER_LINEAR": """R8_UNORM R8G8_SNORM B8G8R8A8_SRGB R5G6B5_UNORM_PACK16
        A2B10G10R10_UNORM_PACK32 R16_SFLOAT B10G11R11_UFLOAT_PACK32 E5B9G9R9_UFLOAT_PACK32""",
    "SAMPLED_IMAGE": "D16_UNORM D32_SFLOAT R16_UINT R32G32B32A32_SINT",
}


@case(
    lambda version: [version],
    version={name[6:].replace(".", "_"): name for name in REQUIRED_FEATURES},
)
def required_features(device: Device, version: str) -> None:
    missing = set(REQUIRED_FEATURES[version].split()) - device.instance.features
    expect.that(not missing, f"{version} requires {', '.join(sorted(missing))}")


@case()
def required_limits(device: Device) -> None:
    limits = device.properties
    for name, least in AT_LEAST.items():
        expect.that(limits[name] >= least, f"{name} is {limits[name]}, below {least}")
    for name, most in POWERS_OF_TWO.items():
        valid = limits[name].bit_count() == 1 and limits[name] <= most
        expect.that(valid, f"{name} is {limits[name]}, not a power of two up to {most}")
    expect.that(min(limits["maxComputeWorkGroupCount"]) >= 65535, "too few workgroups")
    expect.that(device.instance.supports("subgroup.basic"), "no basic subgroup operations")


@case(feature=REQUIRED_FORMATS.keys())
def required_formats(device: Device, feature: str) -> None:
    for name in REQUIRED_FORMATS[feature].split():
        code = getattr(vk, f"VK_FORMAT_{name}")
        offered = vk.vkGetPhysicalDeviceFormatProperties(
            device.physical, code
        ).optimalTilingFeatures
        expect.that(offered & getattr(vk, f"VK_FORMAT_FEATURE_{feature}_BIT"), f"{name} lacks it")


@case(
    "vulkan1.3",
    structure=(
        "Driver",
        "FloatControls",
        "ID",
        "InlineUniformBlock",
        "Maintenance3",
        "Maintenance4",
    ),
)
def promoted_properties_agree(device: Device, structure: str) -> None:
    core: dict[str, object] = {}
    for version in 11, 12, 13:
        core |= device.instance.query(f"VkPhysicalDeviceVulkan{version}Properties")
    for name, value in device.instance.query(f"VkPhysicalDevice{structure}Properties").items():
        expect.that(value == core[name], f"{name} is both {value} and {core[name]}")


@case()
def short_array_is_incomplete(device: Device) -> None:
    enumerate_extensions = device.instance.raw("vkEnumerateDeviceExtensionProperties")
    count, found = ffi.new("uint32_t*", 1), ffi.new("VkExtensionProperties[2]")
    expect.equal(enumerate_extensions(device.physical, ffi.NULL, count, found), vk.VK_INCOMPLETE)
    expect.equal([count[0], found[0].specVersion > 0, found[1].specVersion], [1, True, 0])


@case()
def memory_types_are_in_order(device: Device) -> None:
    """A type comes before any whose flags are a strict superset of its own."""
    types = device.instance.memory_types
    for index, flags in enumerate(types):
        hidden = [earlier for earlier in types[:index] if earlier != flags == earlier & flags]
        expect.that(not hidden, f"type {index} follows a type that has all of its flags")
    coherent = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    for needed in coherent, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT:
        expect.that(any(flags & needed == needed for flags in types), f"no type has {needed:#x}")
