"""Descriptor set layouts, pipeline layouts, pools, and the allocation and binding of sets."""

import functools
from collections.abc import Mapping, Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.descriptors.layouts import (
    SAMPLERS,
    Binding,
    DescriptorType,
    PipelineLayout,
    SetLayout,
    check_push_range,
)
from vkscope.runtime.resources.descriptors.pools import DescriptorPool
from vkscope.runtime.resources.descriptors.sets import DescriptorSet

_UPDATABLE = (
    constants.VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT
    | constants.VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT
)

_BIND_POINTS = {
    constants.VK_PIPELINE_BIND_POINT_GRAPHICS: constants.VK_SHADER_STAGE_ALL_GRAPHICS,
    constants.VK_PIPELINE_BIND_POINT_COMPUTE: constants.VK_SHADER_STAGE_COMPUTE_BIT,
}


def bind_points_of(info: Struct) -> list[int]:
    """The second generation's commands name stages in place of a bind point."""
    return [point for point, stages in _BIND_POINTS.items() if info.stageFlags & stages]


def layout_of(info: Struct) -> PipelineLayout:
    if not isinstance(layout := info.layout, PipelineLayout):
        raise InvalidUsageError(f"{info.type_name}.layout is VK_NULL_HANDLE")
    return layout


@functools.cache
def descriptor_type(value: int) -> DescriptorType:
    try:
        return DescriptorType(value)
    except ValueError:
        name = constants.name_of("VkDescriptorType", value)
        raise UnsupportedError(f"unsupported descriptor type: {name}") from None


def _set_layout(info: Struct) -> SetLayout:
    chained = info.find("VkDescriptorSetLayoutBindingFlagsCreateInfo")
    all_flags = chained.pBindingFlags if chained else []
    bindings: dict[int, Binding] = {}
    for index, entry in enumerate(info.pBindings):
        if entry.binding in bindings:
            raise InvalidUsageError(f"binding {entry.binding} comes twice in a set layout")
        type = descriptor_type(entry.descriptorType)
        flags = all_flags[index] if all_flags else 0
        bindings[entry.binding] = Binding(
            type,
            entry.descriptorCount,
            variable=bool(flags & constants.VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT),
            immutable_samplers=tuple(entry.pImmutableSamplers) if type in SAMPLERS else (),
            is_partial=bool(flags & constants.VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT),
            is_updatable=bool(flags & _UPDATABLE),
        )
    push = info.flags & constants.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT
    return SetLayout(bindings, push=bool(push))


@entry_point
def vkCreateDescriptorSetLayout(device: Device, info: Struct) -> SetLayout:
    layout = _set_layout(info)
    if excess := layout.excess():
        raise excess
    return layout


@entry_point
def vkGetDescriptorSetLayoutSupport(device: Device, info: Struct) -> Mapping[str, object]:
    try:
        layout = _set_layout(info)
    except UnsupportedError:
        return {"supported": False}
    return {
        "supported": layout.excess() is None,
        "maxVariableDescriptorCount": layout.max_variable_count(),
    }


@entry_point
def vkCreatePipelineLayout(device: Device, info: Struct) -> PipelineLayout:
    sets = info.pSetLayouts
    if None in sets:
        raise InvalidUsageError(f"set {sets.index(None)} of a pipeline layout is VK_NULL_HANDLE")
    for pushed in info.pPushConstantRanges:
        check_push_range(pushed.offset, pushed.size)
    ends = [each.offset + each.size for each in info.pPushConstantRanges]
    return PipelineLayout(sets, max(ends, default=0))


@entry_point
def vkCreateDescriptorPool(device: Device, info: Struct) -> DescriptorPool:
    inline = info.find("VkDescriptorPoolInlineUniformBlockCreateInfo")
    return DescriptorPool(
        info.maxSets,
        [(size.type, size.descriptorCount) for size in info.pPoolSizes],
        inline.maxInlineUniformBlockBindings if inline else 0,
        device.events.change_listener,
    )


@entry_point
def vkResetDescriptorPool(device: Device, pool: DescriptorPool, flags: int) -> None:
    pool.reset()


@entry_point
def vkAllocateDescriptorSets(device: Device, info: Struct) -> list[DescriptorSet]:
    pool: DescriptorPool = info.descriptorPool
    variable = info.find("VkDescriptorSetVariableDescriptorCountAllocateInfo")
    layouts = info.pSetLayouts
    counts = (variable and variable.pDescriptorCounts) or [0] * len(layouts)
    return pool.allocate(zip(layouts, counts, strict=True))


@entry_point
def vkFreeDescriptorSets(
    device: Device, pool: DescriptorPool, sets: Sequence[DescriptorSet | None]
) -> None:
    for descriptor_set in filter(None, sets):
        pool.free(descriptor_set)


@entry_point
def vkCmdBindDescriptorSets(
    command_buffer: CommandBuffer,
    bind_point: int,
    layout: PipelineLayout,
    first: int,
    sets: Sequence[DescriptorSet | None],
    dynamic_offsets: Sequence[int],
) -> None:
    layout.set_layout(first + len(sets) - 1)
    command_buffer.bind_sets(bind_point, first, sets, dynamic_offsets)


@entry_point
def vkCmdPushConstants(
    command_buffer: CommandBuffer, layout: PipelineLayout, stages: int, offset: int, values: bytes
) -> None:
    command_buffer.push(offset, values)


@entry_point
def vkCmdBindDescriptorSets2(command_buffer: CommandBuffer, info: Struct) -> None:
    sets, offsets = info.pDescriptorSets, info.pDynamicOffsets
    for point in bind_points_of(info):
        vkCmdBindDescriptorSets(
            command_buffer, point, layout_of(info), info.firstSet, sets, offsets
        )


@entry_point
def vkCmdPushConstants2(command_buffer: CommandBuffer, info: Struct) -> None:
    command_buffer.push(info.offset, info.pValues)
