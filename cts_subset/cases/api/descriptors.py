"""Every way to give a shader its descriptors. Each hands it 64 words, which it copies."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.cases.operands import noise
from vkscope.cts_subset.harness import Buffer, DescriptorSets, Device, Pipeline, ffi, vk

COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
UNIFORM = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
INLINE = vk.VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK
WORDS = noise("u32").reshape(8, 64)
COPY = glsl(
    "results[i] = words[i / 4][i % 4];",
    "layout(set = 1, binding = 3) uniform Source { uvec4 words[16]; };",
)


class Copier:
    """Its own set 0 holds the results, and set 1 has the one binding that is under test."""

    def __init__(self, device: Device, kind: int = UNIFORM, count: int = 1, **layout: Any) -> None:
        self.device, self.kind, self.count = device, kind, count
        self.source, self.results = Buffer(device, WORDS), Buffer(device, WORDS[0] * 0)
        self.first = DescriptorSets(device, {0: self.results.descriptor()})
        binding = vk.VkDescriptorSetLayoutBinding(3, kind, count, vk.VK_SHADER_STAGE_COMPUTE_BIT)
        self.set_layout = device.create("DescriptorSetLayout", pBindings=[binding], **layout)
        layouts = [*self.first.layouts, self.set_layout]
        self.layout = device.create("PipelineLayout", pSetLayouts=layouts)
        self.pipeline = Pipeline(device, COPY, layout=self.layout)

    def allocate(self, **members: Any) -> Any:
        sizes = [vk.VkDescriptorPoolSize(self.kind, self.count)]
        pool = self.device.create("DescriptorPool", maxSets=1, pPoolSizes=sizes, **members)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[self.set_layout])
        return vk.vkAllocateDescriptorSets(self.device.handle, info)[0]

    def row(self, row: int) -> Any:
        return vk.VkDescriptorBufferInfo(self.source.handle, row * 256, 256)

    def write(self, target: Any, row: int) -> Any:
        return vk.VkWriteDescriptorSet(
            dstSet=target, dstBinding=3, descriptorType=self.kind, pBufferInfo=[self.row(row)]
        )

    def update(self, write: Any) -> None:
        vk.vkUpdateDescriptorSets(self.device.handle, 1, [write], 0, None)

    def dispatch(self, commands: Any, target: Any = None, offset: int | None = None) -> None:
        if target:
            offsets = (0, None) if offset is None else (1, [offset])
            vk.vkCmdBindDescriptorSets(commands, COMPUTE, self.layout, 1, 1, [target], *offsets)
        self.first.bind(commands, COMPUTE, self.layout)
        self.pipeline.dispatch(commands)

    def expect(self, row: int, target: Any, offset: int | None = None) -> None:
        with self.device.execute() as commands:
            self.dispatch(commands, target, offset)
        expect.equal(self.results.array, WORDS[row])


@case()
def dynamic_offset_adds(device: Device) -> None:
    copier = Copier(device, vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC)
    copier.update(copier.write(target := copier.allocate(), 2))
    copier.expect(5, target, 3 * 256)


@case()
def copy_is_independent(device: Device) -> None:
    copier = Copier(device)
    original, target = copier.allocate(), copier.allocate()
    copy = vk.VkCopyDescriptorSet(
        srcSet=original, srcBinding=3, dstSet=target, dstBinding=3, descriptorCount=1
    )
    vk.vkUpdateDescriptorSets(device.handle, 1, [copier.write(original, 1)], 1, [copy])
    copier.update(copier.write(original, 2))
    copier.expect(1, target)


@case(way=("free", "reset"))
def pool_is_filled_again_and_again(device: Device, way: str) -> None:
    copier, count = Copier(device), 256
    pool = device.create(
        "DescriptorPool",
        flags=vk.VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT * (way == "free"),
        maxSets=count,
        pPoolSizes=[vk.VkDescriptorPoolSize(UNIFORM, count)],
    )
    layouts = [copier.set_layout] * count
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
    for row in range(len(WORDS)):
        sets = vk.vkAllocateDescriptorSets(device.handle, info)
        copier.update(copier.write(sets[count - 1], row))
        copier.expect(row, sets[count - 1])
        if way == "free":
            vk.vkFreeDescriptorSets(device.handle, pool, count, sets)
        else:
            vk.vkResetDescriptorPool(device.handle, pool, 0)


@case()
def template(device: Device) -> None:
    copier, size = Copier(device), ffi.sizeof("VkDescriptorBufferInfo")
    made = device.create(
        "DescriptorUpdateTemplate",
        pDescriptorUpdateEntries=[vk.VkDescriptorUpdateTemplateEntry(3, 0, 1, UNIFORM, size, 0)],
        descriptorSetLayout=copier.set_layout,
    )
    target, data = (
        copier.allocate(),
        ffi.new("VkDescriptorBufferInfo[]", [*map(copier.row, (1, 6))]),
    )
    device.instance.raw("vkUpdateDescriptorSetWithTemplate")(device.handle, target, made, data)
    copier.expect(6, target)


@case("inlineUniformBlock")
def inline_block_written_in_parts(device: Device) -> None:
    copier = Copier(device, INLINE, 256)
    blocks = vk.VkDescriptorPoolInlineUniformBlockCreateInfo(maxInlineUniformBlockBindings=1)
    target = copier.allocate(pNext=blocks)
    for start, part in zip((0, 20), np.split(WORDS[4].view(np.uint8), [20]), strict=True):
        data = vk.VkWriteDescriptorSetInlineUniformBlock(
            dataSize=len(part), pData=ffi.from_buffer(part)
        )
        place = {"dstSet": target, "dstBinding": 3, "dstArrayElement": start}
        copier.update(
            vk.VkWriteDescriptorSet(
                pNext=data, descriptorCount=len(part), descriptorType=INLINE, **place
            )
        )
    copier.expect(4, target)


@case("VK_KHR_push_descriptor")
def pushed(device: Device) -> None:
    copier = Copier(device, flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR)
    push = device.command("vkCmdPushDescriptorSetKHR")
    with device.execute() as commands:
        push(commands, COMPUTE, copier.layout, 1, 1, [copier.write(None, 7)])
        copier.dispatch(commands)
        push(commands, COMPUTE, copier.layout, 1, 1, [copier.write(None, 1)])
    expect.equal(copier.results.array, WORDS[7])


@case("VK_KHR_push_descriptor")
def pushed_with_a_template(device: Device) -> None:
    copier = Copier(device, flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR)
    made = device.create(
        "DescriptorUpdateTemplate",
        pDescriptorUpdateEntries=[vk.VkDescriptorUpdateTemplateEntry(3, 0, 1, UNIFORM, 0, 0)],
        templateType=vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR,
        pipelineBindPoint=COMPUTE,
        pipelineLayout=copier.layout,
        set=1,
    )
    push = device.instance.raw("vkCmdPushDescriptorSetWithTemplateKHR")
    data = ffi.new("VkDescriptorBufferInfo[]", [copier.row(5)])
    with device.execute() as commands:
        push(commands, made, copier.layout, 1, data)
        data[0] = copier.row(2)  # The command has read it already.
        copier.dispatch(commands)
    expect.equal(copier.results.array, WORDS[5])


@case("descriptorBindingUniformBufferUpdateAfterBind")
def updated_after_binding(device: Device) -> None:
    late = [vk.VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT]
    copier = Copier(
        device,
        flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
        pNext=vk.VkDescriptorSetLayoutBindingFlagsCreateInfo(pBindingFlags=late),
    )
    target = copier.allocate(flags=vk.VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT)
    with device.execute() as commands:
        copier.dispatch(commands, target)
        copier.update(copier.write(target, 3))
    expect.equal(copier.results.array, WORDS[3])
