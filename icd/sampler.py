"""Samplers, and their Y'CbCr conversions."""

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.format import format_of
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_ANISOTROPY
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.images.sampler import (
    AddressMode,
    ColorModel,
    Compare,
    Conversion,
    Filter,
    Reduction,
    Sampler,
    SamplerState,
)
from vkscope.runtime.resources.images.view import Swizzle

_BORDERS = {
    constants.value_of(f"VK_BORDER_COLOR_{kind}_{name}"): color
    for kind in ("FLOAT", "INT")
    for name, color in (
        ("TRANSPARENT_BLACK", (0, 0, 0, 0)),
        ("OPAQUE_BLACK", (0, 0, 0, 1)),
        ("OPAQUE_WHITE", (1, 1, 1, 1)),
    )
}


def filter_of(value: int) -> Filter:
    if value not in (constants.VK_FILTER_NEAREST, constants.VK_FILTER_LINEAR):
        raise UnsupportedError(f"{constants.name_of('VkFilter', value)} is not supported")
    return Filter(value)


def _border(info: Struct) -> tuple[float, ...]:
    if info.borderColor in _BORDERS:
        return _BORDERS[info.borderColor]
    custom = info.find("VkSamplerCustomBorderColorCreateInfoEXT")
    if custom is None:
        name = constants.name_of("VkBorderColor", info.borderColor)
        raise InvalidUsageError(f"{name} needs a VkSamplerCustomBorderColorCreateInfoEXT")
    is_float = info.borderColor == constants.VK_BORDER_COLOR_FLOAT_CUSTOM_EXT
    return tuple(custom.customBorderColor.float32 if is_float else custom.customBorderColor.int32)


@entry_point
def vkCreateSampler(device: Device, info: Struct) -> Sampler:
    modes = tuple(map(AddressMode, (info.addressModeU, info.addressModeV, info.addressModeW)))
    reduction = info.find("VkSamplerReductionModeCreateInfo")
    state = SamplerState(
        mag_filter=filter_of(info.magFilter),
        min_filter=filter_of(info.minFilter),
        mipmap_mode=Filter(info.mipmapMode),
        address_modes=modes,
        lod_bias=info.mipLodBias,
        min_lod=info.minLod,
        max_lod=info.maxLod,
        max_anisotropy=min(info.maxAnisotropy, MAX_ANISOTROPY) if info.anisotropyEnable else 1,
        compare=Compare(info.compareOp) if info.compareEnable else Compare.ALWAYS,
        border=_border(info) if AddressMode.CLAMP_TO_BORDER in modes else (0, 0, 0, 0),
        unnormalized=bool(info.unnormalizedCoordinates),
        reduction=Reduction(reduction.reductionMode) if reduction else Reduction.WEIGHTED_AVERAGE,
    )
    return Sampler(state)


class YcbcrConversion(Named):
    kind = "sampler conversion"

    def __init__(self, state: Conversion, swizzle: tuple[Swizzle, ...]) -> None:
        super().__init__()
        self.state, self.swizzle = state, swizzle


def swizzle_of(components: Struct) -> tuple[Swizzle, ...]:
    return tuple(Swizzle(getattr(components, name)) for name in "rgba")


@entry_point
def vkCreateSamplerYcbcrConversion(device: Device, info: Struct) -> YcbcrConversion:
    if not (format := format_of(info.format)).is_planar:
        raise InvalidUsageError(f"{format} has no chroma samples, and so can have no conversion")
    midpoint = constants.VK_CHROMA_LOCATION_MIDPOINT
    state = Conversion(
        ColorModel(info.ycbcrModel),
        is_narrow=info.ycbcrRange == constants.VK_SAMPLER_YCBCR_RANGE_ITU_NARROW,
        is_midpoint=(info.xChromaOffset == midpoint, info.yChromaOffset == midpoint),
        chroma_filter=filter_of(info.chromaFilter),
    )
    return YcbcrConversion(state, swizzle_of(info.components))
