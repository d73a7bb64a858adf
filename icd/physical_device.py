"""Queries of the physical device. The boundary picks each structure's members from the record."""

from vkscope.icd import constants, heap_usage
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.instance import PhysicalDevice, Record, extension_properties
from vkscope.runtime.capabilities.heap import HEAP_SIZE, MemoryType

# Any is granted, and changes nothing.
_PRIORITIES = [
    constants.value_of(f"VK_QUEUE_GLOBAL_PRIORITY_{name}")
    for name in ("LOW", "MEDIUM", "HIGH", "REALTIME")
]


@entry_point
def vkGetPhysicalDeviceFeatures2(physical_device: PhysicalDevice) -> Record:
    return physical_device.record


@entry_point
def vkGetPhysicalDeviceFeatures(physical_device: PhysicalDevice) -> Record:
    return vkGetPhysicalDeviceFeatures2(physical_device)


@entry_point
def vkGetPhysicalDeviceProperties2(physical_device: PhysicalDevice) -> Record:
    return physical_device.record


@entry_point
def vkGetPhysicalDeviceProperties(physical_device: PhysicalDevice) -> Record:
    return vkGetPhysicalDeviceProperties2(physical_device)


def _property_flags(memory_type: MemoryType) -> int:
    return (
        constants.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT * memory_type.device_local
        | constants.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT * memory_type.host_visible
        | constants.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT * memory_type.host_coherent
        | constants.VK_MEMORY_PROPERTY_HOST_CACHED_BIT * memory_type.host_cached
    )


@entry_point
def vkGetPhysicalDeviceMemoryProperties2(physical_device: PhysicalDevice) -> Record:
    description, local = physical_device.description, constants.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT
    return {
        "heapUsage": [heap_usage.of(heap) for heap in description.heaps],
        "heapBudget": [min(heap.size, HEAP_SIZE) for heap in description.heaps],
        "memoryTypes": [
            {"propertyFlags": _property_flags(each), "heapIndex": each.heap.number}
            for each in description.memory_types
        ],
        "memoryHeaps": [
            {"size": heap.size, "flags": local if heap.device_local else 0}
            for heap in description.heaps
        ],
    }


@entry_point
def vkGetPhysicalDeviceMemoryProperties(physical_device: PhysicalDevice) -> Record:
    return vkGetPhysicalDeviceMemoryProperties2(physical_device)


@entry_point
def vkGetPhysicalDeviceQueueFamilyProperties2(physical_device: PhysicalDevice) -> list[Record]:
    return [
        {
            "queueFlags": family.flags,
            "queueCount": family.count,
            "timestampValidBits": 64,
            "minImageTransferGranularity": (1, 1, 1),
            "priorities": _PRIORITIES,
        }
        for family in physical_device.description.queue_families
    ]


@entry_point
def vkGetPhysicalDeviceQueueFamilyProperties(physical_device: PhysicalDevice) -> list[Record]:
    return vkGetPhysicalDeviceQueueFamilyProperties2(physical_device)


@entry_point
def vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(
    physical_device: PhysicalDevice,
) -> list[Record]:
    return list(physical_device.description.matrix_shapes or ())


@entry_point
def vkEnumerateDeviceExtensionProperties(
    physical_device: PhysicalDevice, layer: str | None
) -> list[Record]:
    return extension_properties(physical_device.description.extensions)


@entry_point
def vkEnumerateDeviceLayerProperties(physical_device: PhysicalDevice) -> list[Record]:
    return []


@entry_point
def vkGetPhysicalDeviceToolProperties(physical_device: PhysicalDevice) -> list[Record]:
    """Tools are layers, which add themselves to this list."""
    return []


@entry_point
def vkGetPhysicalDeviceExternalBufferProperties(
    physical_device: PhysicalDevice, info: Struct
) -> Record:
    return physical_device.external_memory(info.handleType)
