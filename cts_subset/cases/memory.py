"""Allocating, binding and mapping device memory, of every type that the device has."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import Array, noise
from vkscope.cts_subset.harness import Buffer, Device, barrier, ffi, vk

TRANSFER = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
SIZE = 512


def _buffer(device: Device, size: int = SIZE) -> tuple[Any, Any]:
    """Unbound, and its requirements."""
    handle = device.create("Buffer", size=size, usage=TRANSFER)
    return handle, vk.vkGetBufferMemoryRequirements(device.handle, handle)


def _allocations(device: Device, size: int, flags: int = 0) -> list[Any]:
    """One of each type that has these flags and can hold a buffer."""
    allowed = _buffer(device)[1].memoryTypeBits
    return [
        device.allocate(size, flags, 1 << index)
        for index, offered in enumerate(device.instance.memory_types)
        if allowed >> index & 1 and offered & flags == flags
    ]


def _bound(device: Device, memory: Any, offset: int) -> Any:
    handle, _ = _buffer(device)
    vk.vkBindBufferMemory(device.handle, handle, memory, offset)
    return handle


def _copy(device: Device, *route: Any) -> None:
    """Between each pair of buffers in turn."""
    with device.execute() as commands:
        for source, target in zip(route[::2], route[1::2], strict=True):
            vk.vkCmdCopyBuffer(commands, source, target, 1, [vk.VkBufferCopy(0, 0, SIZE)])
            barrier(commands)


def _mapped(device: Device, memory: Any, offset: int, size: int) -> Array:
    return np.frombuffer(vk.vkMapMemory(device.handle, memory, offset, size, 0), np.uint8)


@case()
def requirements_are_consistent(device: Device) -> None:
    sizes = 1, 255, 4097, 2**20
    needs = [_buffer(device, size)[1] for size in sizes]
    expect.that(all(n.size >= size for n, size in zip(needs, sizes, strict=True)), "too small")
    expect.equal([n.alignment.bit_count() for n in needs], 1, "bits in the alignment")
    expect.equal([n.alignment for n in needs], needs[0].alignment, "alignment")
    expect.equal([n.memoryTypeBits for n in needs], needs[0].memoryTypeBits, "types")


@case()
def buffers_at_one_offset_alias(device: Device) -> None:
    source, target = Buffer(device, noise("u8")), Buffer(device, SIZE)
    other, step = Buffer(device, noise("u8", 1)), max(SIZE, _buffer(device)[1].alignment)
    for memory in _allocations(device, 3 * step):
        first, second, neighbour = (_bound(device, memory, n * step) for n in (1, 1, 2))
        target.array[:] = 0
        _copy(device, source.handle, first, other.handle, neighbour, second, target.handle)
        expect.equal(target.array, source.array)


@case()
def flush_and_invalidate(device: Device) -> None:
    """Through a mapping that starts inside the allocation, coherent or not."""
    step = max(SIZE, _buffer(device)[1].alignment)
    for memory in _allocations(device, 3 * step, VISIBLE):
        mapped = _mapped(device, memory, step, 2 * step)
        ranges = [vk.VkMappedMemoryRange(memory=memory, offset=n * step, size=SIZE) for n in (1, 2)]
        mapped[:SIZE] = noise("u8")
        vk.vkFlushMappedMemoryRanges(device.handle, 1, ranges[:1])
        _copy(device, _bound(device, memory, step), _bound(device, memory, 2 * step))
        vk.vkInvalidateMappedMemoryRanges(device.handle, 1, ranges[1:])
        expect.equal(mapped[step : step + SIZE], noise("u8"))


@case()
def contents_outlive_a_mapping(device: Device) -> None:
    coherent = VISIBLE | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
    for memory in _allocations(device, SIZE, coherent):
        _mapped(device, memory, 0, SIZE)[:] = noise("u8")
        vk.vkUnmapMemory(device.handle, memory)
        again = _mapped(device, memory, 13, 100)
        expect.equal(again, noise("u8")[13:113])
        start = int(ffi.cast("uintptr_t", ffi.from_buffer(again))) - 13
        expect.equal(start % device.properties["minMemoryMapAlignment"], 0, "misalignment")


@case("VK_KHR_map_memory2")
def second_generation_mapping(device: Device) -> None:
    buffer = Buffer(device, noise("u8"))
    unmapping = vk.VkMemoryUnmapInfoKHR(memory=buffer.memory)
    expect.equal(device.call("vkUnmapMemory2KHR", device.handle, unmapping), vk.VK_SUCCESS)
    mapping = vk.VkMemoryMapInfoKHR(memory=buffer.memory, offset=13, size=100)
    start = ffi.new("void **")
    expect.equal(device.call("vkMapMemory2KHR", device.handle, mapping, start), vk.VK_SUCCESS)
    expect.equal(np.frombuffer(ffi.buffer(start[0], 100), np.uint8), noise("u8")[13:113])


@case("bufferDeviceAddress")
def addresses_do_not_overlap(device: Device) -> None:
    addresses = np.sort([Buffer(device, SIZE).address for _ in range(20)])
    expect.that(addresses[0] and (np.diff(addresses) >= SIZE).all(), f"addresses are {addresses}")
