"""Memory, buffers, images and samplers."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.buffer import vkGetBufferMemoryRequirements
from vkscope.icd.format import dimension_limit, reported_features, reported_limits
from vkscope.icd.image import vkGetImageMemoryRequirements
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.base.errors import FormatNotSupportedError
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.images.view import TexelBufferView
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.memory.buffer import Buffer

_ALLOCATIONS, _SAMPLERS = "maxMemoryAllocationCount", "maxSamplerAllocationCount"
_TEXEL_USES = {
    "storage": constants.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT,
    "uniform": constants.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT,
}
_CUSTOM_BORDERS = (
    constants.VK_BORDER_COLOR_FLOAT_CUSTOM_EXT,
    constants.VK_BORDER_COLOR_INT_CUSTOM_EXT,
)


def _count(call: Inspection, limit: str, noun: str) -> None:
    call.watch.live[limit] += 1
    call.at_most(call.watch.live[limit], limit, f"{{}} {noun} are alive")


@inspects("vkAllocateMemory")
def _allocation(call: Inspection, memory: Memory, device: object, info: Struct) -> None:
    _count(call, _ALLOCATIONS, "allocations")
    call.at_most(memory.size, "maxMemoryAllocationSize", f"{memory} has {{}} bytes")


@inspects("vkFreeMemory", "vkDestroySampler")
def _end(call: Inspection, *_: object) -> None:
    call.watch.live[_ALLOCATIONS if call.command == "vkFreeMemory" else _SAMPLERS] -= 1


@inspects("vkFlushMappedMemoryRanges", "vkInvalidateMappedMemoryRanges")
def _atoms(call: Inspection, _: None, device: object, ranges: Sequence[Struct]) -> None:
    for part in ranges:
        memory, offset, size = part.memory, part.offset, part.size
        if memory.type.host_coherent:
            continue  # No device does anything with such a range.
        call.aligned(offset, "nonCoherentAtomSize", f"a range of {memory} starts at offset {{}}")
        if size != constants.VK_WHOLE_SIZE and offset + size != memory.size:
            call.aligned(size, "nonCoherentAtomSize", f"a range of {memory} has {{}} bytes")


@inspects("vkCreateBuffer")
def _buffer(call: Inspection, buffer: Buffer, device: object, info: Struct) -> None:
    call.at_most(buffer.size, "maxBufferSize", f"{buffer} has {{}} bytes")


@inspects("vkCreateBufferView")
def _buffer_view(call: Inspection, view: TexelBufferView, device: object, info: Struct) -> None:
    buffer, format, record = info.buffer, view.format, call.watch.record
    what = f"a view of {buffer} has {{}} texels"
    call.at_most(view.range.size // format.size, "maxTexelBufferElements", what)
    if not reported_features(call.watch.description, info.format)["bufferFeatures"]:
        call.report("bufferFeatures", f"{call.device_name} reports no texel buffers of {format}")
    what = f"a view of {buffer} starts at offset {{}}"
    if "texelBufferAlignment" not in call.watch.features and call.watch.minor_version < 3:
        call.aligned(info.offset, "minTexelBufferOffsetAlignment", what)
        return
    usage = (info.find("VkBufferUsageFlags2CreateInfo") or buffer).usage
    texel = format.size // 3 if format.size % 3 == 0 else format.size
    for use, bit in _TEXEL_USES.items():
        is_on_a_texel = info.offset % texel == 0
        is_allowed = is_on_a_texel and record[f"{use}TexelBufferOffsetSingleTexelAlignment"]
        if usage & bit and not is_allowed:
            call.aligned(info.offset, f"{use}TexelBufferOffsetAlignmentBytes", what)


@inspects("vkCreateImage")
def _image(call: Inspection, image: Image, device: object, info: Struct) -> None:
    limit = dimension_limit(info.imageType, info.flags)
    call.at_most(max(image.extent), limit, f"{image} is {{}} texels across")
    call.at_most(image.layers, "maxImageArrayLayers", f"{image} has {{}} layers")
    if image.samples > 1 and info.usage & constants.VK_IMAGE_USAGE_STORAGE_BIT:
        call.needs("shaderStorageImageMultisample", f"{image} is for storage and has samples")
    kind = info.format, info.imageType, info.tiling, info.usage, info.flags
    try:
        reported_limits(call.watch.description, *kind, info)
    except FormatNotSupportedError as error:
        call.report("VkFormatProperties", f"{image} cannot exist on {call.device_name}: {error}")


@inspects("vkCreateSampler")
def _sampler(call: Inspection, sampler: object, device: object, info: Struct) -> None:
    _count(call, _SAMPLERS, "samplers")
    call.at_most(abs(info.mipLodBias), "maxSamplerLodBias", f"{sampler} has a bias of {{}}")
    if info.anisotropyEnable:
        what = f"{sampler} has an anisotropy of {{}}"
        call.at_most(info.maxAnisotropy, "maxSamplerAnisotropy", what)
    custom = info.find("VkSamplerCustomBorderColorCreateInfoEXT")
    if custom and info.borderColor in _CUSTOM_BORDERS and not custom.format:
        call.needs("customBorderColorWithoutFormat", f"{sampler} has a border with no format")


def _bound(call: Inspection, device: Device, resource: Buffer | Image, offset: int) -> None:
    if isinstance(resource, Buffer):
        alignment = vkGetBufferMemoryRequirements(device, resource)["alignment"]
    else:
        alignment = vkGetImageMemoryRequirements(device, resource)["alignment"]
    assert isinstance(alignment, int)
    if offset % alignment:
        reported = f"{call.device_name} requires an alignment of {alignment:,}"
        call.report("alignment", f"{resource} is bound at offset {offset:,}, and {reported}")


@inspects("vkBindBufferMemory", "vkBindImageMemory")
def _bind(
    call: Inspection, _: None, device: Device, resource: Buffer | Image, memory: Memory, offset: int
) -> None:
    _bound(call, device, resource, offset)


@inspects("vkBindBufferMemory2", "vkBindImageMemory2")
def _bind2(call: Inspection, _: None, device: Device, infos: Sequence[Struct]) -> None:
    for info in infos:
        is_image = info.type_name == "VkBindImageMemoryInfo"
        if not info.find("VkBindImageMemorySwapchainInfoKHR"):
            _bound(call, device, info.image if is_image else info.buffer, info.memoryOffset)
