"""A capture's descriptors, with their views and samplers, on a device."""

from collections.abc import Sequence
from typing import Any

import vkscope
from vkscope.cts_subset.harness import Descriptor, Device, ffi, vk
from vkscope.cts_subset.harness.resources import GENERAL, WHOLE, require_format
from vkscope.cts_subset.verdicts import Skip
from vkscope.replaying.resources import (
    IMAGE_USAGES,
    DeviceBuffer,
    DeviceImage,
    aspect_bit,
    enumerant,
)
from vkscope.tools.capture.model import BORDERS, Binding, Element, Saved


class Descriptors:
    def __init__(
        self, device: Device, saved: Saved, resources: Sequence[DeviceBuffer | DeviceImage]
    ) -> None:
        self._device, self._saved, self._resources = device, saved, resources
        self._samplers: dict[tuple[vkscope.Sampler, str], Any] = {}

    def table(self) -> dict[tuple[int, int], list[Descriptor]]:
        return {
            (x.set, x.binding): [
                self._descriptor(x, each) for each in x.elements or [Element(False)]
            ]
            for x in self._saved.description.bindings
        }

    def _descriptor(self, binding: Binding, element: Element) -> Descriptor:
        if "TEXEL" in binding.type:
            member, make = "pTexelBufferView", self._texels
        elif "BUFFER" in binding.type:
            member, make = "pBufferInfo", self._buffer
        else:
            member, make = "pImageInfo", self._image
        info = make(binding, element) if element.is_written else None
        return Descriptor(enumerant("DESCRIPTOR_TYPE", binding.type), member, info)

    def _buffer(self, binding: Binding, element: Element) -> Any:
        if element.resource is None:
            return vk.VkDescriptorBufferInfo(range=WHOLE)
        kind = binding.type.partition("_")[0].capitalize()
        self._require_aligned(binding, element, kind)
        self._device.instance.require(f"max{kind}BufferRange>={element.size}")
        handle = self._resources[element.resource].handle
        return vk.VkDescriptorBufferInfo(handle, element.offset, element.size)

    def _texels(self, binding: Binding, element: Element) -> Any:
        if element.resource is None or element.format is None:
            return ffi.cast("VkBufferView", 0)
        format = enumerant("FORMAT", element.format)
        self._require_aligned(binding, element, "Texel")
        require_format(self._device, element.format, binding.type.lower())
        handle = self._resources[element.resource].handle
        return self._device.create(
            "BufferView", buffer=handle, format=format, offset=element.offset, range=element.size
        )

    def _require_aligned(self, binding: Binding, element: Element, kind: str) -> None:
        limit = f"min{kind}BufferOffsetAlignment"
        if element.offset % self._device.properties[limit]:
            raise Skip(f"needs a {limit} that divides {element.offset}, for {binding.name}")

    def _image(self, binding: Binding, element: Element) -> Any:
        info = vk.VkDescriptorImageInfo(imageLayout=GENERAL)
        if state := element.sampler:
            key = state, self._saved.border_kind(element)
            if key not in self._samplers:
                self._samplers[key] = self._sampler(*key)
            info.sampler = self._samplers[key]
        if element.resource is not None and element.format and (view := element.view):
            swizzle = ["IDENTITY"] * 4 if binding.type == "STORAGE_IMAGE" else view.swizzle
            info.imageView = self._device.create(
                "ImageView",
                pNext=vk.VkImageViewUsageCreateInfo(usage=IMAGE_USAGES[binding.type]),
                image=self._resources[element.resource].handle,
                viewType=enumerant("IMAGE_VIEW_TYPE", view.type),
                format=enumerant("FORMAT", element.format),
                components=vk.VkComponentMapping(
                    *(enumerant("COMPONENT_SWIZZLE", each) for each in swizzle)
                ),
                subresourceRange=vk.VkImageSubresourceRange(
                    aspect_bit(view.aspect),
                    view.first_level,
                    view.level_count,
                    view.first_layer,
                    view.layer_count,
                ),
            )
        return info

    def _sampler(self, state: vkscope.Sampler, kind: str) -> Any:
        chain, require = None, self._device.instance.require
        if state.reduction != "WEIGHTED_AVERAGE":
            require("samplerFilterMinmax")
            mode = enumerant("SAMPLER_REDUCTION_MODE", state.reduction)
            chain = vk.VkSamplerReductionModeCreateInfo(reductionMode=mode)
        if state.border not in BORDERS:
            require("customBorderColorWithoutFormat")
            color = ffi.new("VkClearColorValue*")
            if kind == "INT":
                color.int32 = [int(each) for each in state.border]
            else:
                color.float32 = state.border
            chain = vk.VkSamplerCustomBorderColorCreateInfoEXT(pNext=chain)
            chain.customBorderColor = color[0]
        u, v, w = (enumerant("SAMPLER_ADDRESS_MODE", each) for each in state.address_modes)
        return self._device.create(
            "Sampler",
            pNext=chain,
            magFilter=enumerant("FILTER", state.mag_filter),
            minFilter=enumerant("FILTER", state.min_filter),
            mipmapMode=enumerant("SAMPLER_MIPMAP_MODE", state.mipmap_mode),
            addressModeU=u,
            addressModeV=v,
            addressModeW=w,
            mipLodBias=state.lod_bias,
            anisotropyEnable=state.max_anisotropy > 1,
            maxAnisotropy=state.max_anisotropy,
            compareEnable=state.compare != "ALWAYS",
            compareOp=enumerant("COMPARE_OP", state.compare),
            minLod=state.min_lod,
            maxLod=state.max_lod,
            borderColor=enumerant(
                "BORDER_COLOR", f"{kind}_{BORDERS.get(state.border, 'CUSTOM_EXT')}"
            ),
            unnormalizedCoordinates=state.unnormalized,
        )
