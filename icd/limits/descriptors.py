"""Layouts and descriptors: how many, how large, and at which offsets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from weakref import WeakKeyDictionary

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, handle_at
from vkscope.icd.descriptor_set import descriptor_type
from vkscope.icd.descriptor_update import UpdateTemplate
from vkscope.icd.format import reported_features
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities.features import FEATURES
from vkscope.runtime.resources.descriptors.layouts import (
    BUFFERS,
    INLINE,
    TEXEL_BUFFERS,
    DescriptorType,
    PipelineLayout,
    SetLayout,
)
from vkscope.runtime.resources.descriptors.sets import DescriptorSet
from vkscope.runtime.resources.images.view import ImageView, TexelBufferView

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
# The word for each type in the features for updating after binding.
_KINDS = {
    **{each: each.name.title().replace("_", "") for each in DescriptorType},
    DescriptorType.SAMPLER: "SampledImage",
    DescriptorType.COMBINED_IMAGE_SAMPLER: "SampledImage",
}
_BINDING_FLAGS = {
    f"VK_DESCRIPTOR_BINDING_{name}_BIT": f"descriptorBinding{ending}"
    for name, ending in {
        "PARTIALLY_BOUND": "PartiallyBound",
        "UPDATE_AFTER_BIND": "{}UpdateAfterBind",
        "UPDATE_UNUSED_WHILE_PENDING": "UpdateUnusedWhilePending",
        "VARIABLE_DESCRIPTOR_COUNT": "VariableDescriptorCount",
    }.items()
}
_STAGES = {
    "compute": constants.VK_SHADER_STAGE_COMPUTE_BIT,
    "fragment": constants.VK_SHADER_STAGE_FRAGMENT_BIT,
    "vertex": constants.VK_SHADER_STAGE_VERTEX_BIT,
}
_STORES = (DescriptorType.STORAGE_IMAGE, DescriptorType.STORAGE_TEXEL_BUFFER)
_UNIFORM = (DescriptorType.UNIFORM_BUFFER, DescriptorType.UNIFORM_BUFFER_DYNAMIC)


@frozen
class _Count:
    type: DescriptorType
    descriptors: int
    stages: int
    is_update_after_bind: bool


_counts: WeakKeyDictionary[SetLayout, list[_Count]] = WeakKeyDictionary()


@inspects("vkCreateDescriptorSetLayout")
def _set_layout(call: Inspection, layout: SetLayout, device: object, info: Struct) -> None:
    is_late = info.flags & constants.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT
    chained = info.find("VkDescriptorSetLayoutBindingFlagsCreateInfo")
    _counts[layout] = []
    for entry, flags in zip_longest(info.pBindings, chained.pBindingFlags if chained else ()):
        binding = layout.bindings[entry.binding]
        where = f"binding {entry.binding} of {layout}"
        _counts[layout].append(
            _Count(binding.type, binding.descriptors, entry.stageFlags, bool(is_late))
        )
        if binding.type is INLINE:
            call.needs("inlineUniformBlock", f"{where} is an inline uniform block")
            call.at_most(binding.count, "maxInlineUniformBlockSize", f"{where} has {{}} bytes")
        for name, pattern in _BINDING_FLAGS.items():
            feature = pattern.format(_KINDS.get(binding.type))
            if flags and flags & constants.value_of(name) and feature in FEATURES:
                call.needs(feature, f"{where} has {name}")
    if layout.push:
        call.needs("pushDescriptor", f"{layout} is for pushing")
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

    def at_most(total: int, limit: str, what: str) -> None:
        if total > call.watch.record[limit.format("")]:  # The greater of the two limits holds.
            call.at_most(total, limit.format(binding), what)

    for ending, total in _totals(counts).items():
        at_most(total, f"maxDescriptorSet{{}}{ending}", f"{layout} has {{}} such descriptors")
    seen = []
    for stage, bit in _STAGES.items():
        if (visible := [each for each in counts if each.stages & bit]) in seen:
            continue
        seen.append(visible)
        what = f"{layout} gives the {stage} stage {{}} such descriptors"
        for ending, total in _totals(visible).items():
            if not ending.endswith("Dynamic"):
                at_most(total, f"maxPerStageDescriptor{{}}{ending}", what)
        resources = [x for x in visible if x.type not in (DescriptorType.SAMPLER, INLINE)]
        at_most(sum(each.descriptors for each in resources), "maxPerStage{}Resources", what)


@inspects("vkCreatePipelineLayout")
def _pipeline_layout(
    call: Inspection, layout: PipelineLayout, device: object, info: Struct
) -> None:
    call.at_most(len(layout.sets), "maxBoundDescriptorSets", f"{layout} has {{}} descriptor sets")
    what = f"the push constants of {layout} end at byte {{}}"
    call.at_most(layout.push_size, "maxPushConstantsSize", what)
    if call.watch.minor_version >= 3:
        inline = [
            x.count for each in layout.sets for x in each.bindings.values() if x.type is INLINE
        ]
        what = f"{layout} has {{}} bytes of inline uniform blocks"
        call.at_most(sum(inline), "maxInlineUniformTotalSize", what)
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
            call.needs("nullDescriptor", f"binding {binding} is VK_NULL_HANDLE")
            continue
        if size == constants.VK_WHOLE_SIZE:
            size = buffer.size - offset
        if offset % record[alignment] or size > record[most]:
            call.aligned(offset, alignment, f"binding {binding} has {buffer} from offset {{}}")
            call.at_most(size, most, f"binding {binding} has a range of {buffer} of {{}} bytes")


def _views(
    call: Inspection,
    binding: int,
    type: DescriptorType,
    views: Iterable[ImageView | TexelBufferView | None],
) -> None:
    for view in views:
        if view is None:
            call.needs("nullDescriptor", f"binding {binding} is VK_NULL_HANDLE")
            continue
        if isinstance(view, ImageView) and view.traits.dimensions < view.image.dimensions:
            user = "image" if type is DescriptorType.STORAGE_IMAGE else "sampler"
            call.needs(f"{user}2DViewOf3D", f"binding {binding} is a 2D view of a 3D image")
        if type in _STORES and call.watch.description.formats:
            format = view.declared_format if isinstance(view, ImageView) else view.format
            reported = reported_features(call.watch.description, constants.value_of(str(format)))
            bit = constants.value_of(f"VK_FORMAT_FEATURE_{type.name}_BIT")
            if not any(bit & each for each in reported.values()):
                what = f"binding {binding} is a {type} of {format}"
                call.report("VkFormatProperties", f"{what}, which {call.device_name} cannot have")


def _writes(call: Inspection, writes: Sequence[Struct]) -> None:
    for write in writes:
        if (type := descriptor_type(write.descriptorType)) in BUFFERS:
            _buffers(call, write.dstBinding, type, write.pBufferInfo)
        elif type in TEXEL_BUFFERS:
            _views(call, write.dstBinding, type, write.pTexelBufferView)
        elif type not in (DescriptorType.SAMPLER, INLINE):
            _views(call, write.dstBinding, type, [each.imageView for each in write.pImageInfo])


def _template(call: Inspection, template: UpdateTemplate, data: int) -> None:
    for entry in template.entries:
        binding, type, addresses = entry.target.binding, entry.target.type, entry.addresses(data)
        if type in BUFFERS:
            infos = [Struct.at("VkDescriptorBufferInfo", at) for at in addresses]
            _buffers(call, binding, type, infos)
        elif type in TEXEL_BUFFERS:
            _views(call, binding, type, [handle_at("VkBufferView", at) for at in addresses])
        elif type not in (DescriptorType.SAMPLER, INLINE):
            infos = [Struct.at("VkDescriptorImageInfo", at) for at in addresses]
            _views(call, binding, type, [each.imageView for each in infos])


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
