"""The `vulkan` binding: a polynomial with push constants, by hand.  Needs glslangValidator.

--alt: Collatz step counts (a divergent loop) through an indirect dispatch.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import vulkan as vk
from appcheck import ALT, error, finish

N = 1024
BODY = (
    "uint s = 0; for (; x != 1; s++) x = x % 2 == 0 ? x / 2 : k * x + 1; x = s;"
    if ALT
    else "x = (x + k) * x + 7;"
)
SOURCE = f"""#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data {{ uvec4 groups; uint values[]; }};
layout(push_constant) uniform Constants {{ uint k; }};
void main() {{
    uint x = values[gl_GlobalInvocationID.x];
    {BODY}
    values[gl_GlobalInvocationID.x] = x;
}}
"""


def reference(x):
    if not ALT:
        return (x + 3) * x + 7
    return 0 if x == 1 else 1 + reference(3 * x + 1 if x % 2 else x // 2)


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "k.comp").write_text(SOURCE)
    subprocess.run(
        ["glslangValidator", "--quiet", "-V", "k.comp", "-o", "k.spv"], cwd=folder, check=True
    )
    code = Path(folder, "k.spv").read_bytes()

instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(), None)
physical = vk.vkEnumeratePhysicalDevices(instance)[0]
name = vk.vkGetPhysicalDeviceProperties(physical).deviceName
families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
family = next(i for i, f in enumerate(families) if f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])]
device = vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)
created = []


def create(kind, **fields):
    handle = getattr(vk, f"vkCreate{kind}")(
        device, getattr(vk, f"Vk{kind}CreateInfo")(**fields), None
    )
    created.append((kind, handle))
    return handle


size = 16 + 4 * N
buffer = create(
    "Buffer",
    size=size,
    usage=vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT,
)
needs = vk.vkGetBufferMemoryRequirements(device, buffer)
memories = vk.vkGetPhysicalDeviceMemoryProperties(physical)
mappable = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
index = next(
    i
    for i in range(memories.memoryTypeCount)
    if needs.memoryTypeBits >> i & 1
    and memories.memoryTypes[i].propertyFlags & mappable == mappable
)
memory = vk.vkAllocateMemory(
    device, vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index), None
)
vk.vkBindBufferMemory(device, buffer, memory, 0)
data = np.frombuffer(vk.vkMapMemory(device, memory, 0, size, 0), np.uint32)
data[:] = [N // 64, 1, 1, 0, *range(1, N + 1)]

STAGE, STORAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
binding = vk.VkDescriptorSetLayoutBinding(
    descriptorType=STORAGE, descriptorCount=1, stageFlags=STAGE
)
set_layout = create("DescriptorSetLayout", pBindings=[binding])
layout = create(
    "PipelineLayout",
    pSetLayouts=[set_layout],
    pPushConstantRanges=[vk.VkPushConstantRange(STAGE, 0, 4)],
)
module = create("ShaderModule", codeSize=len(code), pCode=code)
stage = vk.VkPipelineShaderStageCreateInfo(stage=STAGE, module=module, pName="main")
pipeline = vk.vkCreateComputePipelines(
    device, None, 1, [vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)], None
)[0]
created.append(("Pipeline", pipeline))
pool = create("DescriptorPool", maxSets=1, pPoolSizes=[vk.VkDescriptorPoolSize(STORAGE, 1)])
sets = vk.vkAllocateDescriptorSets(
    device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
)
whole = [vk.VkDescriptorBufferInfo(buffer, 0, size)]
write = vk.VkWriteDescriptorSet(
    dstSet=sets[0], descriptorCount=1, descriptorType=STORAGE, pBufferInfo=whole
)
vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)

command_pool = create("CommandPool", queueFamilyIndex=family)
commands = vk.vkAllocateCommandBuffers(
    device, vk.VkCommandBufferAllocateInfo(commandPool=command_pool, commandBufferCount=1)
)[0]
vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
vk.vkCmdBindDescriptorSets(
    commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, [sets[0]], 0, None
)
vk.vkCmdPushConstants(commands, layout, STAGE, 0, 4, vk.ffi.new("uint32_t[]", [3]))
if ALT:
    vk.vkCmdDispatchIndirect(commands, buffer, 0)
else:
    vk.vkCmdDispatch(commands, N // 64, 1, 1)
to_host = vk.VkMemoryBarrier(
    srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
)
vk.vkCmdPipelineBarrier(
    commands,
    vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    vk.VK_PIPELINE_STAGE_HOST_BIT,
    0,
    1,
    [to_host],
    0,
    None,
    0,
    None,
)
vk.vkEndCommandBuffer(commands)
queue = vk.vkGetDeviceQueue(device, family, 0)
vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
vk.vkQueueWaitIdle(queue)
errors = {"values": error(data[4:], [reference(x) for x in range(1, N + 1)])}

for kind, handle in reversed(created):
    getattr(vk, f"vkDestroy{kind}")(device, handle, None)
vk.vkFreeMemory(device, memory, None)
vk.vkDestroyDevice(device, None)
vk.vkDestroyInstance(instance, None)
finish("vulkan " + ("collatz" if ALT else "polynomial"), name, errors, 0)
