"""Writing descriptors: directly or from a template, into a set or pushed into a command buffer.

Members that a descriptor's type ignores may hold garbage, so each type reads only its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from vkscope.icd.boundary import Memo, Struct, bytes_at, entry_point, handle_at
from vkscope.icd.descriptor_set import bind_points_of, descriptor_type, layout_of
from vkscope.icd.memory import size_or_rest
from vkscope.runtime.base.errors import InvalidUsageError, LimitError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_BUFFER_RANGE
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.descriptors.layouts import (
    BUFFERS,
    DYNAMIC,
    INLINE,
    SAMPLERS,
    TEXEL_BUFFERS,
    DescriptorType,
    PipelineLayout,
)
from vkscope.runtime.resources.descriptors.sets import DescriptorSet, DynamicRange, Elements
from vkscope.runtime.resources.memory.allocation import MemoryRange

_PLAIN_BUFFERS = BUFFERS - DYNAMIC
_MOST_REMEMBERED_RANGES = 32
_known_ranges = Memo[Elements]("VkBuffer")


@dataclass(slots=True)
class Target:
    """Where an update begins."""

    binding: int
    element: int
    type: DescriptorType

    @classmethod
    def of(cls, info: Struct) -> "Target":
        return cls(info.dstBinding, info.dstArrayElement, descriptor_type(info.descriptorType))

    def write(self, descriptor_set: DescriptorSet, values: Elements) -> None:
        descriptor_set.write(self.binding, self.element, self.type, values)

    def buffers(self, infos: Sequence[Struct]) -> Elements:
        return [*map(_dynamic_range if self.type in DYNAMIC else _range, infos)]

    def images(self, descriptor_set: DescriptorSet, infos: Sequence[Struct]) -> Elements:
        has_view = self.type is not DescriptorType.SAMPLER
        immutable = descriptor_set.binding(self.binding).immutable_samplers
        has_sampler = self.type in SAMPLERS and not immutable
        return [
            ImageDescriptor(
                info.imageView if has_view else None,
                info.sampler if has_sampler else None,
                layout=info.imageLayout,
            )
            for info in infos
        ]


def _range(info: Struct) -> MemoryRange | None:
    buffer = info.buffer
    if buffer is None:
        return None
    window: MemoryRange = buffer.range(info.offset, size_or_rest(info.range))
    if window.size > MAX_BUFFER_RANGE:
        raise LimitError(
            f"a descriptor of {window.size} bytes of {buffer}, and the limit is {MAX_BUFFER_RANGE}",
            "maxStorageBufferRange",
            window.size,
        )
    return window


def _dynamic_range(info: Struct) -> DynamicRange | None:
    window = _range(info)
    return DynamicRange(info.buffer, info.offset, window.size) if window else None


def _write(descriptor_set: DescriptorSet, write: Struct) -> None:
    type, count = descriptor_type(write.descriptorType), write.descriptorCount
    if type not in _PLAIN_BUFFERS or count > _MOST_REMEMBERED_RANGES:
        values = _values(descriptor_set, write)
    else:
        content = write.array_bytes("pBufferInfo", count)
        if not (values := _known_ranges.get(content, ())):
            values = _known_ranges.keep(content, _values(descriptor_set, write))
    descriptor_set.write(write.dstBinding, write.dstArrayElement, type, values)


def _values(descriptor_set: DescriptorSet, write: Struct) -> Elements:
    target = Target.of(write)
    if target.type in BUFFERS:
        values = target.buffers(write.pBufferInfo)
    elif target.type in TEXEL_BUFFERS:
        values = [ImageDescriptor(view) for view in write.pTexelBufferView]
    elif target.type is INLINE:
        block = write.find("VkWriteDescriptorSetInlineUniformBlock")
        values = block.pData if block else b""
    else:
        values = target.images(descriptor_set, write.pImageInfo)
    if len(values) != write.descriptorCount:
        raise InvalidUsageError(
            f"a write of {write.descriptorCount} {target.type} elements supplies {len(values)}"
        )
    return values


@entry_point
def vkUpdateDescriptorSets(
    device: Device, writes: Sequence[Struct], copies: Sequence[Struct]
) -> None:
    for write in writes:
        _write(write.dstSet, write)
    for copy in copies:
        source: DescriptorSet = copy.srcSet
        values = source.read(copy.srcBinding, copy.srcArrayElement, copy.descriptorCount)
        type = source.binding(copy.srcBinding).type
        copy.dstSet.write(copy.dstBinding, copy.dstArrayElement, type, values)


@entry_point
def vkCmdPushDescriptorSet(
    command_buffer: CommandBuffer,
    bind_point: int,
    layout: PipelineLayout,
    index: int,
    writes: Sequence[Struct],
) -> None:
    descriptor_set = command_buffer.push_set(bind_point, index, layout.set_layout(index))
    for write in writes:
        _write(descriptor_set, write)


@frozen
class TemplateEntry:
    target: Target
    count: int
    offset: int
    stride: int

    def addresses(self, data: int) -> list[int]:
        return [data + self.offset + index * self.stride for index in range(self.count)]

    def read(self, descriptor_set: DescriptorSet, data: int) -> Elements:
        target, start = self.target, data + self.offset
        if target.type is INLINE:
            return bytes_at(start, self.count)
        addresses = self.addresses(data)
        if target.type in BUFFERS:
            return target.buffers([Struct.at("VkDescriptorBufferInfo", at) for at in addresses])
        if target.type in TEXEL_BUFFERS:
            return [ImageDescriptor(handle_at("VkBufferView", at)) for at in addresses]
        infos = [Struct.at("VkDescriptorImageInfo", at) for at in addresses]
        return target.images(descriptor_set, infos)


class UpdateTemplate(Named):
    kind = "descriptor update template"

    def __init__(self, entries: Sequence[TemplateEntry], bind_point: int) -> None:
        super().__init__()
        self.entries = entries
        self.bind_point = bind_point  # meaningful only for pushes

    def apply(self, descriptor_set: DescriptorSet, data: int) -> None:
        if self.entries and not data:
            raise InvalidUsageError(f"the data for {self} is NULL")
        for entry in self.entries:
            entry.target.write(descriptor_set, entry.read(descriptor_set, data))


@entry_point
def vkCreateDescriptorUpdateTemplate(device: Device, info: Struct) -> UpdateTemplate:
    entries = [
        TemplateEntry(Target.of(entry), entry.descriptorCount, entry.offset, entry.stride)
        for entry in info.pDescriptorUpdateEntries
        if entry.descriptorCount
    ]
    return UpdateTemplate(entries, info.pipelineBindPoint)


@entry_point
def vkUpdateDescriptorSetWithTemplate(
    device: Device, descriptor_set: DescriptorSet, template: UpdateTemplate, data: int
) -> None:
    template.apply(descriptor_set, data)


@entry_point
def vkCmdPushDescriptorSetWithTemplate(
    command_buffer: CommandBuffer,
    template: UpdateTemplate,
    layout: PipelineLayout,
    index: int,
    data: int,
) -> None:
    pushed = command_buffer.push_set(template.bind_point, index, layout.set_layout(index))
    template.apply(pushed, data)


@entry_point
def vkCmdPushDescriptorSet2(command_buffer: CommandBuffer, info: Struct) -> None:
    for point in bind_points_of(info):
        vkCmdPushDescriptorSet(
            command_buffer, point, layout_of(info), info.set, info.pDescriptorWrites
        )


@entry_point
def vkCmdPushDescriptorSetWithTemplate2(command_buffer: CommandBuffer, info: Struct) -> None:
    vkCmdPushDescriptorSetWithTemplate(
        command_buffer, info.descriptorUpdateTemplate, layout_of(info), info.set, info.pData
    )
