"""Device memory: allocating, mapping, flushing and invalidating."""

import os
from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError, LimitError, OutOfDeviceMemoryError
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.memory.allocation import Memory


class HeapLimitError(LimitError):
    """A heap that is merely full is no mistake of the application's, but this is."""

    result = OutOfDeviceMemoryError.result


def size_or_rest(size: int) -> int | None:
    """The runtime's spelling of VK_WHOLE_SIZE is None."""
    return None if size == constants.VK_WHOLE_SIZE else size


@entry_point
def vkAllocateMemory(device: Device, info: Struct) -> Memory:
    types = device.description.memory_types
    if info.memoryTypeIndex >= len(types):
        raise InvalidUsageError(
            f"memory type {info.memoryTypeIndex} does not exist: there are {len(types)}"
        )
    if info.allocationSize > (heap := types[info.memoryTypeIndex].heap).size:
        raise HeapLimitError(
            f"cannot allocate {info.allocationSize} bytes: heap {heap.number} has {heap.size}",
            "memoryHeaps",
        )
    flags_info = info.find("VkMemoryAllocateFlagsInfo")
    flags = flags_info.flags if flags_info else 0
    replayed = info.find("VkMemoryOpaqueCaptureAddressAllocateInfo")
    file, imported = None, info.find("VkImportMemoryFdInfoKHR")
    is_imported = bool(imported and imported.handleType)
    # Some frameworks ask to export every allocation, without asking what is supported.
    if is_imported or "VK_KHR_external_memory_fd" in device.extensions:
        from vkscope.icd import external

        file = external.file_for(info)
    memory = Memory(
        device,
        info.allocationSize,
        types[info.memoryTypeIndex],
        addressable=bool(flags & constants.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
        address=replayed.opaqueCaptureAddress if replayed else 0,
        file=file,
        is_shared=is_imported,
    )
    if imported and is_imported:
        os.close(imported.fd)
    return memory


@entry_point
def vkFreeMemory(device: Device, memory: Memory) -> None:
    memory.free()


@entry_point
def vkMapMemory(device: Device, memory: Memory, offset: int, size: int, flags: int) -> int:
    return memory.map(offset, size_or_rest(size))


@entry_point
def vkMapMemory2(device: Device, info: Struct) -> int:
    memory: Memory = info.memory
    return memory.map(info.offset, size_or_rest(info.size))


@entry_point
def vkUnmapMemory(device: Device, memory: Memory) -> None:
    memory.unmap()


@entry_point
def vkUnmapMemory2(device: Device, info: Struct) -> None:
    info.memory.unmap()


@entry_point
def vkFlushMappedMemoryRanges(device: Device, ranges: Sequence[Struct]) -> None:
    for part in ranges:
        part.memory.flush(part.offset, size_or_rest(part.size))


@entry_point
def vkInvalidateMappedMemoryRanges(device: Device, ranges: Sequence[Struct]) -> None:
    for part in ranges:
        part.memory.invalidate(part.offset, size_or_rest(part.size))


@entry_point
def vkGetDeviceMemoryCommitment(device: Device, memory: Memory) -> int:
    """No type is lazily allocated, so all of an allocation counts as committed."""
    return memory.size


@entry_point
def vkGetDeviceMemoryOpaqueCaptureAddress(device: Device, info: Struct) -> int:
    """It is the device address itself, which `vkscope replay` counts on."""
    memory: Memory = info.memory
    return memory.base
