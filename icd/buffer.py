"""Buffers, and the commands that copy, fill and update them."""

from collections.abc import Callable, Mapping, Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.memory import size_or_rest
from vkscope.runtime.base.errors import (
    DriverError,
    InvalidUsageError,
    OutOfDeviceMemoryError,
    UnsupportedError,
)
from vkscope.runtime.capabilities.heap import MAX_ALLOCATION_SIZE
from vkscope.runtime.capabilities.limits import BUFFER_ALIGNMENT
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.commands.transfer import (
    FILL_WORD_SIZE,
    CopyBuffer,
    CopyRegion,
    FillBuffer,
    UpdateBuffer,
)
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange
from vkscope.runtime.resources.memory.buffer import Buffer

_OFFSET_ALIGNMENTS = [f"min{use}BufferOffsetAlignment" for use in ("Storage", "Texel", "Uniform")]


def buffer_range(buffer: Buffer, offset: int, size: int) -> MemoryRange:
    return buffer.range(offset, size_or_rest(size))


def _requirements(device: Device, size: int) -> Mapping[str, object]:
    description = device.description
    alignment = max(BUFFER_ALIGNMENT, *(description.record[name] for name in _OFFSET_ALIGNMENTS))
    return {"size": size, "alignment": alignment, "memoryTypeBits": description.memory_type_bits}


@entry_point
def vkCreateBuffer(device: Device, info: Struct) -> Buffer:
    if info.flags & ~constants.VK_BUFFER_CREATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT:
        raise UnsupportedError(
            f"buffer flags {info.flags:#x}: no buffer can be sparse or protected"
        )
    if info.size == 0:
        raise InvalidUsageError("cannot create a buffer of 0 bytes")
    if info.size > MAX_ALLOCATION_SIZE:
        raise OutOfDeviceMemoryError(
            f"a buffer of {info.size} bytes, and the limit is {MAX_ALLOCATION_SIZE}"
        )
    is_concurrent = info.sharingMode == constants.VK_SHARING_MODE_CONCURRENT
    wider = info.find("VkBufferUsageFlags2CreateInfo")
    return Buffer(info.size, (wider or info).usage, is_concurrent=is_concurrent)


@entry_point
def vkGetBufferMemoryRequirements(device: Device, buffer: Buffer) -> Mapping[str, object]:
    return _requirements(device, buffer.size)


@entry_point
def vkGetBufferMemoryRequirements2(device: Device, info: Struct) -> Mapping[str, object]:
    return _requirements(device, info.buffer.size)


@entry_point
def vkGetDeviceBufferMemoryRequirements(device: Device, info: Struct) -> Mapping[str, object]:
    return _requirements(device, info.pCreateInfo.size)


@entry_point
def vkBindBufferMemory(device: Device, buffer: Buffer, memory: Memory, offset: int) -> None:
    buffer.bind(memory, offset)


@entry_point
def vkBindBufferMemory2(device: Device, infos: Sequence[Struct]) -> None:
    bind_each(infos, lambda info: info.buffer.bind(info.memory, info.memoryOffset))


def bind_each(infos: Sequence[Struct], bind: Callable[[Struct], None]) -> None:
    """Every one is tried, since each may ask for a status of its own."""
    errors = []
    for info in infos:
        result = "VK_SUCCESS"
        try:
            bind(info)
        except DriverError as error:
            errors.append(error)
            result = error.result
        if status := info.find("VkBindMemoryStatus"):
            status.write("pResult", [constants.value_of(result)])
    if errors:
        raise errors[0]


@entry_point
def vkGetBufferDeviceAddress(device: Device, info: Struct) -> int:
    buffer: Buffer = info.buffer
    return buffer.device_address


@entry_point
def vkGetBufferOpaqueCaptureAddress(device: Device, info: Struct) -> int:
    """A buffer's address follows from its memory's."""
    return 0


@entry_point
def vkCmdCopyBuffer(
    command_buffer: CommandBuffer, source: Buffer, destination: Buffer, regions: Sequence[Struct]
) -> None:
    copies = tuple(
        CopyRegion(
            source.range(region.srcOffset, region.size),
            destination.range(region.dstOffset, region.size),
        )
        for region in regions
    )
    command_buffer.record(CopyBuffer(copies))


@entry_point
def vkCmdCopyBuffer2(command_buffer: CommandBuffer, info: Struct) -> None:
    vkCmdCopyBuffer(command_buffer, info.srcBuffer, info.dstBuffer, info.pRegions)


@entry_point
def vkCmdFillBuffer(
    command_buffer: CommandBuffer, buffer: Buffer, offset: int, size: int, value: int
) -> None:
    if size == constants.VK_WHOLE_SIZE:
        size = buffer.range(offset).size // FILL_WORD_SIZE * FILL_WORD_SIZE
    if offset % FILL_WORD_SIZE or size % FILL_WORD_SIZE:
        raise InvalidUsageError(f"a fill of {size} bytes at offset {offset} is not of whole words")
    command_buffer.record(FillBuffer(buffer.range(offset, size), value))


@entry_point
def vkCmdUpdateBuffer(
    command_buffer: CommandBuffer, buffer: Buffer, offset: int, data: bytes
) -> None:
    command_buffer.record(UpdateBuffer(buffer.range(offset, len(data)), data))
