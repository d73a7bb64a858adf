"""Layouts and descriptors: how many, how large, and at which offsets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.descriptor_set import descriptor_type
from vkscope.icd.descriptor_update import UpdateTemplate
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.resources.descriptors.layouts import (
    BUFFERS,
    INLINE,
    DescriptorType,
    PipelineLayout,
    SetLayout,
)
from vkscope.runtime.resources.descriptors.sets import DescriptorSet

# The endings of the limits against which each type counts.
_COUNTS_AS = {
    DescriptorType.SAMPLER: ("Samplers",),
    DescriptorType.COMBINED_IMAGE_SAMPLER: ("Samplers", "SampledImages"),
    DescriptorType.SAMPLED_IMAGE: ("SampledImages",),
    DescriptorType.STORAGE_IMAGE: ("StorageImages",),
    DescriptorType.UNIFORM_TEXEL_BUFFER: ("SampledImages",),
    DescriptorType.STORAGE_TEXEL_BUFFER: ("StorageImages",),
    DescriptorType.UNIFORM_BUFFER: ("UniformBuffers",),
    DescriptorType.STORAGE_BUFFER: ("StorageBuffers",),
    DescriptorType.UNIFORM_BUFFER_DYNAMIC: ("UniformBuffers", "UniformBuffersDynamic"),
    DescriptorType.STORAGE_BUFFER_DYNAMIC: ("StorageBuffers", "StorageBuffersDynamic"),
    DescriptorType.INPUT_ATTACHMENT: ("InputAttachments",),
    INLINE: ("InlineUniformBlocks",),
}
_STAGES = {
    "compute": constants.VK_SHADER_STAGE_COMPUTE_BIT,
    "fragment": constants.VK_SHADER_STAGE_FRAGMENT_BIT,
    "vertex": constants.VK_SHADER_STAGE_VERTEX_BIT,
}
_UNIFORM = (DescriptorType.UNIFORM_BUFFER, DescriptorType.UNIFORM_BUFFER_DYNAMIC)


@dataclass(frozen=True)
class _Count:
    type: DescriptorType
    descriptors: int
    stages: int
    is_update_after_bind: bool


_counts: WeakKeyDictionary[SetLayout, list[_Count]] = WeakKeyDictionary()


@inspects("vkCreateDescriptorSetLayout")
def _set_layout(call: Inspection, layout: SetLayout, device: object, info: Struct) -> None:
    is_late = info.flags & constants.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT
    _counts[layout] = []
    for entry in info.pBindings:
        binding, where = layout.bindings[entry.binding], f"binding {entry.binding} of {layout}"
        _counts[layout].append(
            _Count(binding.type, binding.descriptors, entry.stageFlags, bool(is_late))
        )
        if binding.type is INLINE:
            call.needs("inlineUniformBlock", where)
            call.at_most(binding.count, "maxInlineUniformBlockSize", f"{where} has {{}} bytes")
        if binding.variable:
            call.needs("descriptorBindingVariableDescriptorCount", where)
        if binding.is_partial:
            call.needs("descriptorBindingPartiallyBound", where)
    if layout.push:
        call.needs("pushDescriptor", str(layout))
        total = sum(each.descriptors for each in _counts[layout])
        call.at_most(total, "maxPushDescriptors", f"{layout} pushes {{}} descriptors")


def _totals(counts: Iterable[_Count]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for each in counts:
        totals.update(dict.fromkeys(_COUNTS_AS[each.type], each.descriptors))
    return totals


def _descriptor_counts(
    call: Inspection, layout: PipelineLayout, counts: Sequence[_Count], binding: str
) -> None:
    """`binding` is the word that the limits have for sets that are updated after they are bound."""
    for ending, total in _totals(counts).items():
        what = f"{layout} has {{}} such descriptors"
        call.at_most(total, f"maxDescriptorSet{binding}{ending}", what)
    seen = []
    for stage, bit in _STAGES.items():
        if (visible := [each for each in counts if each.stages & bit]) in seen:
            continue
        seen.append(visible)
        what = f"{layout} gives the {stage} stage {{}} such descriptors"
        for ending, total in _totals(visible).items():
            if not ending.endswith("Dynamic"):
                call.at_most(total, f"maxPerStageDescriptor{binding}{ending}", what)
        resources = [x for x in visible if x.type not in (DescriptorType.SAMPLER, INLINE)]
        call.at_most(sum(x.descriptors for x in resources), f"maxPerStage{binding}Resources", what)


@inspects("vkCreatePipelineLayout")
def _pipeline_layout(
    call: Inspection, layout: PipelineLayout, device: object, info: Struct
) -> None:
    call.at_most(len(layout.sets), "maxBoundDescriptorSets", f"{layout} has {{}} descriptor sets")
    what = f"the push constants of {layout} end at byte {{}}"
    call.at_most(layout.push_size, "maxPushConstantsSize", what)
    counts = [count for each in layout.sets for count in _counts.get(each, ())]
    _descriptor_counts(call, layout, [x for x in counts if not x.is_update_after_bind], "")
    if any(each.is_update_after_bind for each in counts):
        _descriptor_counts(call, layout, counts, "UpdateAfterBind")


def _buffers(call: Inspection, binding: int, type: DescriptorType, infos: Iterable[Struct]) -> None:
    use, record = "Uniform" if type in _UNIFORM else "Storage", call.watch.record
    alignment, most = f"min{use}BufferOffsetAlignment", f"max{use}BufferRange"
    for info in infos:
        buffer, offset, size = info.buffer, info.offset, info.range
        if buffer is None:
            call.needs("nullDescriptor", f"VK_NULL_HANDLE for binding {binding}")
            continue
        if size == constants.VK_WHOLE_SIZE:
            size = buffer.size - offset
        if offset % record[alignment] or size > record[most]:
            call.aligned(offset, alignment, f"binding {binding} has {buffer} from offset {{}}")
            call.at_most(size, most, f"binding {binding} has a range of {buffer} of {{}} bytes")


def _writes(call: Inspection, writes: Sequence[Struct]) -> None:
    for write in writes:
        if (type := descriptor_type(write.descriptorType)) in BUFFERS:
            _buffers(call, write.dstBinding, type, write.pBufferInfo)


def _template(call: Inspection, template: UpdateTemplate, data: int) -> None:
    for entry in template.entries:
        if entry.target.type in BUFFERS:
            infos = [Struct.at("VkDescriptorBufferInfo", at) for at in entry.addresses(data)]
            _buffers(call, entry.target.binding, entry.target.type, infos)


@inspects("vkUpdateDescriptorSets")
def _update(
    call: Inspection, _: None, device: object, writes: list[Struct], copies: object
) -> None:
    _writes(call, writes)


@inspects("vkCmdPushDescriptorSet")
def _push(call: Inspection, _: None, *arguments: Sequence[Struct]) -> None:
    _writes(call, arguments[-1])


@inspects("vkUpdateDescriptorSetWithTemplate")
def _update_from_template(
    call: Inspection, _: None, device: object, target: object, template: UpdateTemplate, data: int
) -> None:
    _template(call, template, data)


@inspects("vkCmdPushDescriptorSetWithTemplate")
def _push_from_template(
    call: Inspection, _: None, recorder: object, template: UpdateTemplate, *others: int
) -> None:
    _template(call, template, others[-1])


def _dynamic_offsets(
    call: Inspection, sets: Sequence[DescriptorSet | None], offsets: Sequence[int]
) -> None:
    bindings = [
        each.layout.bindings[number] for each in sets if each for number in each.layout.dynamic
    ]
    types = [binding.type for binding in bindings for _ in range(binding.count)]
    for type, offset in zip(types, offsets, strict=True):
        use = "Uniform" if type in _UNIFORM else "Storage"
        call.aligned(offset, f"min{use}BufferOffsetAlignment", "a dynamic offset is {}")


@inspects("vkCmdBindDescriptorSets")
def _bind(
    call: Inspection,
    _: None,
    recorder: object,
    bind_point: int,
    layout: object,
    first: int,
    sets: Sequence[DescriptorSet | None],
    offsets: Sequence[int],
) -> None:
    if offsets:
        _dynamic_offsets(call, sets, offsets)


@inspects("vkCmdBindDescriptorSets2")
def _bind2(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    _dynamic_offsets(call, info.pDescriptorSets, info.pDynamicOffsets)


@inspects("vkCmdPushDescriptorSet2")
def _push2(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    _writes(call, info.pDescriptorWrites)


@inspects("vkCmdPushDescriptorSetWithTemplate2")
def _push_from_template2(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    _template(call, info.descriptorUpdateTemplate, info.pData)
