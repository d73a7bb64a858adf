"""Buffers that are NumPy arrays, images that stay in the general layout, and samplers."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkscope.cts_subset.harness.binding import vk
from vkscope.cts_subset.harness.descriptors import Descriptor
from vkscope.cts_subset.harness.device import Device
from vkscope.cts_subset.verdicts import Skip

WHOLE = vk.VK_WHOLE_SIZE
COHERENT = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
BUFFER_USAGE = (
    vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_VERTEX_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDEX_BUFFER_BIT
)


def format_named(name: str) -> int:
    """`R32_UINT` as a `VkFormat`."""
    return int(getattr(vk, f"VK_FORMAT_{name}"))


def require_format(device: Device, format: str, feature: str) -> None:
    """`feature` is the middle of a `VkFormatFeatureFlagBits` name, such as `vertex_buffer`."""
    offered = vk.vkGetPhysicalDeviceFormatProperties(device.physical, format_named(format))
    flags = offered.bufferFeatures | offered.optimalTilingFeatures
    if not flags & getattr(vk, f"VK_FORMAT_FEATURE_{feature.upper()}_BIT"):
        raise Skip(f"needs {feature.replace('_', ' ').removesuffix('s')}s of format {format}")


def _descriptor_type(name: str) -> int:
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{name.upper()}"))


class Buffer:
    """Starts as a copy of `data`, or as that many zero bytes. `array` is its mapped memory."""

    def __init__(self, device: Device, data: NDArray[Any] | int, usage: int = BUFFER_USAGE) -> None:
        data = np.zeros(data, np.uint8) if isinstance(data, int) else data
        self.device, self.size = device, data.nbytes
        chain = None
        if "bufferDeviceAddress" in device.enabled:
            usage |= vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
            chain = vk.VkMemoryAllocateFlagsInfo(flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        self.handle = device.create("Buffer", size=self.size, usage=usage)
        needs = vk.vkGetBufferMemoryRequirements(device.handle, self.handle)
        self.memory = device.allocate(needs.size, COHERENT, needs.memoryTypeBits, chain)
        vk.vkBindBufferMemory(device.handle, self.handle, self.memory, 0)
        mapped = vk.vkMapMemory(device.handle, self.memory, 0, self.size, 0)
        self.array: NDArray[Any] = np.frombuffer(mapped, data.dtype).reshape(data.shape)
        self.array[...] = data

    def read(self) -> NDArray[Any]:
        """A copy, which outlives the device."""
        return self.array.copy()

    @property
    def address(self) -> int:
        info = vk.VkBufferDeviceAddressInfo(buffer=self.handle)
        return int(self.device.instance.raw("vkGetBufferDeviceAddress")(self.device.handle, [info]))

    def descriptor(
        self, kind: str = "storage", offset: int = 0, size: int = WHOLE, dynamic: int | None = None
    ) -> Descriptor:
        """A `storage` or `uniform` buffer, which is dynamic if it has a `dynamic` offset."""
        name = f"{kind}_buffer" if dynamic is None else f"{kind}_buffer_dynamic"
        info = vk.VkDescriptorBufferInfo(self.handle, offset, size)
        return Descriptor(_descriptor_type(name), "pBufferInfo", info, dynamic)

    def texels(
        self, format: str, kind: str = "storage", offset: int = 0, size: int = WHOLE
    ) -> Descriptor:
        """A `storage` or `uniform` texel buffer."""
        code = format_named(format)
        require_format(self.device, format, f"{kind}_texel_buffer")
        view = self.device.create(
            "BufferView", buffer=self.handle, format=code, offset=offset, range=size
        )
        return Descriptor(_descriptor_type(f"{kind}_texel_buffer"), "pTexelBufferView", view)


class Sampler:
    """Takes members of `VkSamplerCreateInfo`; all zero is nearest, repeating, at level 0."""

    def __init__(self, device: Device, **members: Any) -> None:
        self.handle = device.create("Sampler", **members)

    def descriptor(self) -> Descriptor:
        info = vk.VkDescriptorImageInfo(sampler=self.handle)
        return Descriptor(vk.VK_DESCRIPTOR_TYPE_SAMPLER, "pImageInfo", info)


class Image:
    """`extent` is (width[, height[, depth]]), and its length is the image's dimension.

    `usage` is added to the two transfer usages. An unsupported combination raises `Skip`.
    Arrays of texels are indexed [layer][z][y][x][component], without the axes that do not apply.
    """

    def __init__(
        self,
        device: Device,
        format: str,
        extent: tuple[int, ...],
        usage: int = vk.VK_IMAGE_USAGE_STORAGE_BIT,
        *,
        levels: int = 1,
        layers: int = 1,
        samples: int = 1,
        flags: int = 0,
    ) -> None:
        self.device, self.format, self.extent = device, format, extent
        self.levels, self.layers, self.samples = levels, layers, samples
        self.aspects = vk.VK_IMAGE_ASPECT_DEPTH_BIT * format.startswith(("D", "X8_D"))
        self.aspects |= vk.VK_IMAGE_ASPECT_STENCIL_BIT * format.endswith("S8_UINT")
        self.aspects = self.aspects or vk.VK_IMAGE_ASPECT_COLOR_BIT
        usage |= vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        self._require(usage, samples, flags)
        self.handle = device.create(
            "Image",
            flags=flags,
            imageType=len(extent) - 1,
            format=format_named(format),
            extent=vk.VkExtent3D(*(*extent, 1, 1)[:3]),
            mipLevels=levels,
            arrayLayers=layers,
            samples=samples,
            usage=usage,
        )
        needs = vk.vkGetImageMemoryRequirements(device.handle, self.handle)
        self.memory = device.allocate(needs.size, 0, needs.memoryTypeBits)
        vk.vkBindImageMemory(device.handle, self.handle, self.memory, 0)
        self.range = vk.VkImageSubresourceRange(self.aspects, 0, levels, 0, layers)
        transition = vk.VkImageMemoryBarrier(
            newLayout=GENERAL, image=self.handle, subresourceRange=self.range
        )
        stage = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        with device.execute() as commands:
            vk.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, None, 0, None, 1, [transition])

    def _require(self, usage: int, samples: int, flags: int) -> None:
        wanted = f"{len(self.extent)}D images of format {self.format} with usage {usage:#x}"
        try:
            limits = vk.vkGetPhysicalDeviceImageFormatProperties(
                self.device.physical,
                format_named(self.format),
                len(self.extent) - 1,
                vk.VK_IMAGE_TILING_OPTIMAL,
                usage,
                flags,
            )
        except vk.VkErrorFormatNotSupported:
            raise Skip(f"needs {wanted}") from None
        if not limits.sampleCounts & samples:
            raise Skip(f"needs {wanted} and {samples} samples")
        most = limits.maxExtent
        if any(map(int.__gt__, self.extent, (most.width, most.height, most.depth))):
            raise Skip(f"needs {wanted} and extent {self.extent}")

    def level_extent(self, level: int) -> tuple[int, ...]:
        return tuple(max(1, length >> level) for length in self.extent)

    def region(self, level: int = 0, offset: int = 0, aspect: int = 0) -> Any:
        """The `VkBufferImageCopy` of a whole level. The depth comes before the stencil."""
        aspect = aspect or self.aspects & -self.aspects
        return vk.VkBufferImageCopy(
            bufferOffset=offset,
            imageSubresource=vk.VkImageSubresourceLayers(aspect, level, 0, self.layers),
            imageExtent=vk.VkExtent3D(*(*self.level_extent(level), 1, 1)[:3]),
        )

    def write(self, texels: NDArray[Any], level: int = 0) -> None:
        source = Buffer(self.device, texels)
        with self.device.execute() as commands:
            regions = [self.region(level)]
            vk.vkCmdCopyBufferToImage(commands, source.handle, self.handle, GENERAL, 1, regions)

    def read(
        self, dtype: DTypeLike, components: int = 1, level: int = 0, aspect: int = 0
    ) -> NDArray[Any]:
        """A level whose texels are each `components` values of `dtype`."""
        shape = (self.layers,) * (self.layers > 1) + self.level_extent(level)[::-1]
        shape += (components,) * (components > 1)
        target = Buffer(self.device, np.zeros(math.prod(shape), dtype))
        with self.device.execute() as commands:
            regions = [self.region(level, aspect=aspect)]
            vk.vkCmdCopyImageToBuffer(commands, self.handle, GENERAL, target.handle, 1, regions)
        return target.read().reshape(shape)

    def view(self, kind: str | None = None, level: int = 0, **members: Any) -> Any:
        """A view from `level` on. `kind` ends a `VkImageViewType`: `2D_ARRAY`, `CUBE` and so on."""
        kind = kind or f"{len(self.extent)}D{'_ARRAY' * (self.layers > 1)}"
        aspect = self.aspects & -self.aspects
        whole = vk.VkImageSubresourceRange(aspect, level, self.levels - level, 0, self.layers)
        members = {"format": format_named(self.format), "subresourceRange": whole} | members
        view_type = getattr(vk, f"VK_IMAGE_VIEW_TYPE_{kind}")
        return self.device.create("ImageView", image=self.handle, viewType=view_type, **members)

    def descriptor(
        self, kind: str | Sampler = "storage", view: Any = None, *, immutable: bool = False
    ) -> Descriptor:
        """A `storage`, `sampled` or `input` image or, given a sampler, a combined image sampler."""
        info = vk.VkDescriptorImageInfo(imageView=view or self.view(), imageLayout=GENERAL)
        if isinstance(kind, str):
            name = "input_attachment" if kind == "input" else f"{kind}_image"
            return Descriptor(_descriptor_type(name), "pImageInfo", info)
        info.sampler = kind.handle
        fixed = kind.handle if immutable else None
        return Descriptor(
            vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, "pImageInfo", info, None, fixed
        )
