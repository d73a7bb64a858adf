"""What maintenance5 and maintenance6 add, and the other small parts of Vulkan 1.4."""

import time
from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.harness import Buffer, Device, Pipeline, Stage, ffi, run, vk
from vkscope.cts_subset.harness.shaders import spirv

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
ADD = """#version 460
    layout(binding = 0) buffer B { uint b[]; };
    layout(push_constant) uniform P { uint first, second; };
    void main() { b[0] += first * 10u + second; }"""
PUSHED = np.array([4, 2], np.uint32)


@case("maintenance5")
def inline_module_and_wide_flags(device: Device) -> None:
    buffer = Buffer(device, np.zeros(1, np.uint32))
    pipeline = Pipeline(device, ADD, {0: buffer.descriptor()}, push_size=8)
    code = spirv(ADD, "vulkan1.1", "compute")
    inline = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    stage = vk.VkPipelineShaderStageCreateInfo(pNext=inline, stage=COMPUTE, pName="main")
    info = vk.VkComputePipelineCreateInfo(
        pNext=vk.VkPipelineCreateFlags2CreateInfoKHR(flags=vk.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT),
        flags=vk.VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT,  # and so ignored
        stage=stage,
        layout=pipeline.layout,
    )
    pipeline.handle = device.create_pipeline("ComputePipeline", info)
    with device.execute() as commands:
        pipeline.dispatch(commands, push=PUSHED)
    expect.equal(buffer.read(), [42])


@case("maintenance5")
def layout_without_an_image(device: Device) -> None:
    members = {
        "imageType": vk.VK_IMAGE_TYPE_2D,
        "format": vk.VK_FORMAT_R8G8B8A8_UNORM,
        "extent": vk.VkExtent3D(9, 5, 1),
        "tiling": vk.VK_IMAGE_TILING_LINEAR,
        "usage": vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
        **dict.fromkeys(("mipLevels", "arrayLayers", "samples"), 1),
    }
    image, part = device.create("Image", **members), vk.VkImageSubresource(aspectMask=1)
    first = vk.vkGetImageSubresourceLayout(device.handle, image, part)
    second, third = vk.VkSubresourceLayout2KHR(), vk.VkSubresourceLayout2KHR()
    wrapped = vk.VkImageSubresource2KHR(imageSubresource=part)
    device.call("vkGetImageSubresourceLayout2KHR", device.handle, image, wrapped, second)
    info = vk.VkDeviceImageSubresourceInfoKHR(
        pCreateInfo=vk.VkImageCreateInfo(**members), pSubresource=wrapped
    )
    device.call("vkGetDeviceImageSubresourceLayoutKHR", device.handle, info, third)
    expect.equal(first.rowPitch >= 36, True)
    for other in (second.subresourceLayout, third.subresourceLayout):
        expect.equal([other.rowPitch, other.size], [first.rowPitch, first.size])


@case("maintenance5", "maintenance6")
def wide_usage_and_bind_status(device: Device) -> None:
    usage = vk.VkBufferUsageFlags2CreateInfoKHR(usage=vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT)
    buffer = device.create("Buffer", pNext=usage, size=64)
    needs = vk.vkGetBufferMemoryRequirements(device.handle, buffer)
    result = ffi.new("VkResult *", vk.VK_INCOMPLETE)
    info = vk.VkBindBufferMemoryInfo(
        pNext=vk.VkBindMemoryStatusKHR(pResult=result),
        buffer=buffer,
        memory=device.allocate(needs.size, 0, needs.memoryTypeBits),
    )
    device.call("vkBindBufferMemory2", device.handle, 1, info)
    expect.equal(result[0], vk.VK_SUCCESS)


@case("maintenance6", "VK_KHR_push_descriptor", how=("bound", "pushed", "template"))
def second_generation_binding(device: Device, how: str) -> None:
    buffer = Buffer(device, np.zeros(1, np.uint32))
    descriptor, layout = buffer.descriptor(), None
    if how != "bound":
        pushed = device.create(
            "DescriptorSetLayout",
            flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
            pBindings=[vk.VkDescriptorSetLayoutBinding(0, descriptor.type, 1, COMPUTE)],
        )
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, 8)]
        layout = device.create("PipelineLayout", pSetLayouts=[pushed], pPushConstantRanges=ranges)
    pipeline = Pipeline(device, ADD, {0: descriptor}, push_size=8, layout=layout)
    where = {"stageFlags": COMPUTE, "layout": pipeline.layout}
    with device.execute() as commands:
        vk.vkCmdBindPipeline(commands, BIND_POINT, pipeline.handle)
        if how == "bound":
            info = vk.VkBindDescriptorSetsInfoKHR(pDescriptorSets=pipeline.sets.handles, **where)
            device.call("vkCmdBindDescriptorSets2KHR", commands, info)
        elif how == "pushed":
            write = vk.VkWriteDescriptorSet(
                descriptorType=descriptor.type, pBufferInfo=[descriptor.info]
            )
            info = vk.VkPushDescriptorSetInfoKHR(pDescriptorWrites=[write], **where)
            device.call("vkCmdPushDescriptorSet2KHR", commands, info)
        else:
            info = vk.VkPushDescriptorSetWithTemplateInfoKHR(
                descriptorUpdateTemplate=_template(device, descriptor.type, layout), layout=layout
            )
            info.pData = ffi.addressof(descriptor.info)
            device.call("vkCmdPushDescriptorSetWithTemplate2KHR", commands, info)
        for offset in (4, 0):
            value = ffi.from_buffer(PUSHED[offset // 4 :])
            info = vk.VkPushConstantsInfoKHR(offset=offset, size=4, pValues=value, **where)
            device.call("vkCmdPushConstants2KHR", commands, info)
        vk.vkCmdDispatch(commands, 1, 1, 1)
    expect.equal(buffer.read(), [42])


def _template(device: Device, descriptor_type: int, layout: Any) -> Any:
    entry = vk.VkDescriptorUpdateTemplateEntry(descriptorCount=1, descriptorType=descriptor_type)
    info = vk.VkDescriptorUpdateTemplateCreateInfo(
        pDescriptorUpdateEntries=[entry],
        templateType=vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR,
        pipelineBindPoint=BIND_POINT,
        pipelineLayout=layout,
    )
    made = ffi.new("VkDescriptorUpdateTemplate *")
    device.call("vkCreateDescriptorUpdateTemplate", device.handle, info, ffi.NULL, made)
    return device.own(made[0], vk.vkDestroyDescriptorUpdateTemplate)


def read_past_the_end(device: Device, behavior: int) -> list[int]:
    """With this VkPipelineRobustnessBufferBehavior."""
    shader = """#version 460
        layout(binding = 0) buffer B { uint b[]; };
        void main() { b[0] = b[b[1]]; }"""
    buffer = Buffer(device, np.array([7, 64] + [9] * 126, np.uint32))
    pipeline = Pipeline(device, shader, {0: buffer.descriptor(size=256)})
    robustness = vk.VkPipelineRobustnessCreateInfoEXT(
        storageBuffers=behavior, uniformBuffers=behavior
    )
    stage = Stage(shader).create_info(device, "compute")
    info = vk.VkComputePipelineCreateInfo(pNext=robustness, stage=stage, layout=pipeline.layout)
    pipeline.handle = device.create_pipeline("ComputePipeline", info)
    with device.execute() as commands:
        pipeline.dispatch(commands)
    return list(buffer.read()[:2])


@case("pipelineRobustness", "VK_EXT_robustness2")
def pipeline_robustness(device: Device) -> None:
    second = vk.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2_EXT
    expect.equal(read_past_the_end(device, second), [0, 64])


@case("shaderFloatControls2")
def fast_math_default_keeps_what_it_does_not_allow(device: Device) -> None:
    """With no flag set, x - x is NaN for an infinite x, and -0 + -0 keeps its sign."""
    # The assemblers that we support predate the extension, so its enumerants are given as numbers.
    shader = """
        OpCapability Shader
        OpCapability !6029
        OpExtension "SPV_KHR_float_controls2"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpExecutionModeId %main !6028 %float %none
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %float = OpTypeFloat 32
        %uint = OpTypeInt 32 0
        %none = OpConstant %uint 0
        %pair = OpTypeVector %float 2
        %block = OpTypeStruct %pair
        %to_block = OpTypePointer StorageBuffer %block
        %to_pair = OpTypePointer StorageBuffer %pair
        %buffer = OpVariable %to_block StorageBuffer
        %main = OpFunction %void None %function
        %entry = OpLabel
        %place = OpAccessChain %to_pair %buffer %none
        %given = OpLoad %pair %place
        %difference = OpFSub %pair %given %given
        %sum = OpFAdd %pair %given %given
        %result = OpVectorShuffle %pair %difference %sum 0 3
        OpStore %place %result
        OpReturn
        OpFunctionEnd"""
    (got,) = run(device, shader, np.array([np.inf, -0.0], np.float32))
    expect.equal([np.isnan(got[0]), np.signbit(got[1])], [True, True])


@case("globalPriorityQuery")
def queue_priorities_ascend(device: Device) -> None:
    priorities = vk.VkQueueFamilyGlobalPriorityPropertiesKHR(sType=1000388001)  # The binding errs.
    family, count = vk.VkQueueFamilyProperties2(pNext=priorities), ffi.new("uint32_t *", 1)
    device.call("vkGetPhysicalDeviceQueueFamilyProperties2", device.physical, count, family)
    listed = list(priorities.priorities)[: priorities.priorityCount]
    expect.equal(vk.VK_QUEUE_GLOBAL_PRIORITY_MEDIUM_KHR in listed, True)
    expect.equal(listed, sorted(listed))


@case("VK_EXT_memory_budget", "memoryPriority")
def budget_covers_what_is_allocated(device: Device) -> None:
    size = 1 << 24
    device.allocate(size, chain=vk.VkMemoryPriorityAllocateInfoEXT(priority=1.0))
    budget = vk.VkPhysicalDeviceMemoryBudgetPropertiesEXT()
    root = vk.VkPhysicalDeviceMemoryProperties2(pNext=budget)
    device.call("vkGetPhysicalDeviceMemoryProperties2", device.physical, root)
    index = root.memoryProperties.memoryTypes[0].heapIndex
    expect.equal(budget.heapUsage[index] >= size, True)
    expect.equal(
        0 < budget.heapBudget[index] <= root.memoryProperties.memoryHeaps[index].size, True
    )


@case("VK_EXT_calibrated_timestamps")
def calibrated_host_time_is_the_hosts(device: Device) -> None:
    count, domains = ffi.new("uint32_t *", 8), ffi.new("VkTimeDomainKHR[8]")
    device.call("vkGetPhysicalDeviceCalibrateableTimeDomainsEXT", device.physical, count, domains)
    wanted = [vk.VK_TIME_DOMAIN_DEVICE_KHR, vk.VK_TIME_DOMAIN_CLOCK_MONOTONIC_KHR]
    expect.equal([each in list(domains)[: count[0]] for each in wanted], [True, True])
    infos = [vk.VkCalibratedTimestampInfoKHR(timeDomain=each) for each in wanted]
    stamps, deviation = ffi.new("uint64_t[2]"), ffi.new("uint64_t *")
    before = time.monotonic_ns()
    device.call("vkGetCalibratedTimestampsEXT", device.handle, 2, infos, stamps, deviation)
    expect.equal(before <= stamps[1] <= time.monotonic_ns(), True)
    expect.equal(deviation[0] > 0, True)
