"""A capture's buffers and images on a device.

They are never mapped. On vkscope only the bytes that had a value are copied in, so that the checker
finds the rest unwritten, as it did before. Elsewhere the rest is zero, as it is on vkscope.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vkscope import ImageLevel, Spans
from vkscope.cts_subset.harness import Buffer, Device, Image, ffi, vk
from vkscope.cts_subset.harness.resources import BUFFER_USAGE, GENERAL, WHOLE
from vkscope.tools.capture.model import Bytes, CaptureError, Saved, Sparse, blocks_of, size_of

FIXED_ADDRESSES = "bufferDeviceAddressCaptureReplay"
_WORD = 4
_VIEW_2D_OF_3D = 0x20000  # VK_IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT
IMAGE_USAGES = {
    "STORAGE_IMAGE": vk.VK_IMAGE_USAGE_STORAGE_BIT,
    "SAMPLED_IMAGE": vk.VK_IMAGE_USAGE_SAMPLED_BIT,
    "COMBINED_IMAGE_SAMPLER": vk.VK_IMAGE_USAGE_SAMPLED_BIT,
}


def enumerant(prefix: str, name: str) -> int:
    try:
        return int(getattr(vk, f"VK_{prefix}_{name}"))
    except (AttributeError, UnicodeError):
        raise CaptureError(f"VK_{prefix}_{name} is not known to this vkscope") from None


def _staged(device: Device, data: Bytes) -> Buffer:
    """The checker cannot see a store that changes nothing, so the device writes it all first."""
    staging = Buffer(device, len(data) + -len(data) % _WORD)
    with device.execute() as commands:
        vk.vkCmdFillBuffer(commands, staging.handle, 0, WHOLE, 0)
    staging.array[: len(data)] = data
    return staging


def _release(device: Device, staging: Buffer) -> None:
    device.destroy(staging.handle)
    device.destroy(staging.memory)


class DeviceBuffer:
    def __init__(self, device: Device, saved: Saved, index: int, *, is_vkscope: bool) -> None:
        self._device, self._saved, self._index = device, saved, index
        self._is_vkscope = is_vkscope
        # What other drivers' opaque addresses mean is their own affair.
        self.keeps_address = is_vkscope and FIXED_ADDRESSES in device.enabled
        resource = saved.description.resources[index]
        size, usage, flags, chain = resource.size, BUFFER_USAGE, 0, None
        if resource.address is not None:
            usage |= vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
            allocation = vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
            if self.keeps_address:
                flags = vk.VK_BUFFER_CREATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT
                allocation |= vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT
                chain = vk.VkMemoryOpaqueCaptureAddressAllocateInfo(
                    opaqueCaptureAddress=resource.address
                )
            chain = vk.VkMemoryAllocateFlagsInfo(pNext=chain, flags=allocation)
        if not is_vkscope:
            size += -size % _WORD
        self.handle = device.create("Buffer", flags=flags, size=size, usage=usage)
        needs = vk.vkGetBufferMemoryRequirements(device.handle, self.handle)
        local = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        try:
            memory = device.allocate(needs.size, local, needs.memoryTypeBits, chain)
        except KeyError:  # The binding has no exception for that result.
            raise CaptureError(f"the driver refused the address of resource {index}") from None
        vk.vkBindBufferMemory(device.handle, self.handle, memory, 0)

    @property
    def address(self) -> int:
        info = vk.VkBufferDeviceAddressInfo(buffer=self.handle)
        device = self._device
        return int(device.instance.raw("vkGetBufferDeviceAddress")(device.handle, [info]))

    def upload(self) -> None:
        device, given = self._device, self._saved.inputs[self._index]
        if not self._is_vkscope:
            with device.execute() as commands:
                vk.vkCmdFillBuffer(commands, self.handle, 0, WHOLE, 0)
        if given.spans:
            staging = _staged(device, given.data)
            starts, sizes = given.spans.edges[::2], np.diff(given.spans.edges)[::2]
            table = np.stack([sizes.cumsum() - sizes, starts, sizes], axis=1)
            regions = ffi.from_buffer("VkBufferCopy[]", table)
            with device.execute() as commands:
                vk.lib.vkCmdCopyBuffer(commands, staging.handle, self.handle, len(table), regions)
            _release(device, staging)

    def download(self) -> Sparse:
        """Of an allocation, which may be huge, only the part that the capture has anything in."""
        saved, index = self._saved, self._index
        start, end = 0, saved.description.resources[index].size
        known = saved.inputs[index].spans | saved.results[index].spans
        if known and saved.description.resources[index].address is not None:
            start, end = known.start, known.end
        staging = Buffer(self._device, end - start)
        with self._device.execute() as commands:
            region = vk.VkBufferCopy(start, 0, end - start)
            vk.vkCmdCopyBuffer(commands, self.handle, staging.handle, 1, [region])
        data = staging.read()
        _release(self._device, staging)
        return Sparse(Spans.of(start, end - start), data)


class DeviceImage:
    def __init__(self, device: Device, saved: Saved, index: int, *, is_vkscope: bool) -> None:
        self._device, self._saved, self._index = device, saved, index
        self._is_vkscope = is_vkscope
        shape = saved.description.resources[index].image
        assert shape
        self._shape = shape
        if shape.samples > 1:
            raise CaptureError("it has a multisampled image, which no copy can fill")
        usage = flags = 0
        for binding, element in saved.elements():
            if element.resource == index and element.view and element.format:
                usage |= IMAGE_USAGES[binding.type]
                flags |= self._flags_for(element.view.type, element.format)
        enumerant("FORMAT", shape.format)
        self.image = Image(
            device,
            shape.format,
            shape.extent[: shape.dimensions],
            usage,
            levels=max(each.level for each in shape.levels) + 1,
            layers=shape.layers,
            flags=flags,
        )
        self.handle = self.image.handle

    def _flags_for(self, view_type: str, format: str) -> int:
        flags, own = 0, self._shape.format
        if format != own:
            flags |= vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | vk.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT
        if own.endswith("_BLOCK") and not format.endswith("_BLOCK"):
            flags |= vk.VK_IMAGE_CREATE_BLOCK_TEXEL_VIEW_COMPATIBLE_BIT
        if view_type.startswith("CUBE"):
            flags |= vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT
        if self._shape.dimensions == 3 and view_type != "3D":
            flags |= _VIEW_2D_OF_3D
        return flags

    def upload(self) -> None:
        device, contents = self._device, self._saved.contents(self._index)
        for level in self._shape.levels:
            size = size_of(self._shape, level)
            spans = whole = Spans.of(0, size)
            if self._is_vkscope:
                spans &= self._saved.inputs[self._index].spans.shifted(-level.offset)
            if spans:
                staging = _staged(device, contents[level.offset :][:size])
                regions = [self._whole(level)] if spans == whole else [*self._rows(level, spans)]
                with device.execute() as commands:
                    vk.vkCmdCopyBufferToImage(
                        commands, staging.handle, self.handle, GENERAL, len(regions), regions
                    )
                _release(device, staging)

    def download(self) -> Sparse:
        parts = []
        for level in self._shape.levels:
            staging = Buffer(self._device, size_of(self._shape, level))
            with self._device.execute() as commands:
                regions = [self._whole(level)]
                vk.vkCmdCopyImageToBuffer(
                    commands, self.handle, GENERAL, staging.handle, 1, regions
                )
            parts.append(staging.read())
            _release(self._device, staging)
        data = np.concatenate(parts)
        return Sparse(Spans.of(0, len(data)), data)

    def _whole(self, level: ImageLevel) -> Any:
        return self.image.region(level.level, aspect=aspect_bit(level.aspect))

    def _rows(self, level: ImageLevel, spans: Spans) -> Iterator[Any]:
        _, rows, columns = blocks_of(self._shape, level)
        side, size = level.block_side, level.block_size
        for start, end in spans.rounded_out(size).pieces(columns * size):
            line, column = divmod(start // size, columns)
            slice, row = divmod(line, rows)
            z, layer = (slice, 0) if self._shape.dimensions == 3 else (0, slice)
            x, y = column * side, row * side
            width = min((end - start) // size * side, level.extent[0] - x)
            yield vk.VkBufferImageCopy(
                bufferOffset=start,
                imageSubresource=vk.VkImageSubresourceLayers(
                    aspect_bit(level.aspect), level.level, layer, 1
                ),
                imageOffset=vk.VkOffset3D(x, y, z),
                imageExtent=vk.VkExtent3D(width, min(side, level.extent[1] - y), 1),
            )


def aspect_bit(aspect: str) -> int:
    return enumerant("IMAGE_ASPECT", f"{aspect}_BIT")
