/* Fills a buffer on the device, and misbehaves as its first argument says. It ignores refusals.
 * With "dispatch FILE" it runs that shader instead, on a mapped buffer that it never fills. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define OK(call) assert((call) == VK_SUCCESS)
#define S(name) VK_STRUCTURE_TYPE_##name
#define MODE(name) (argc > 1 && !strcmp(argv[1], name))

static VkDevice device;

static void bind_shader(VkCommandBuffer commands, const char *path, VkBuffer buffer) {
    static uint32_t code[4096];
    size_t size = fread(code, 1, sizeof code, fopen(path, "rb"));
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    VkShaderModule module;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    OK(vkCreateShaderModule(device, &(VkShaderModuleCreateInfo){S(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code}, NULL, &module));
    OK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 1, .pBindings = &binding}, NULL, &set_layout));
    OK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){S(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set_layout}, NULL, &layout));
    VkComputePipelineCreateInfo info = {S(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
        .stage = {S(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main"}};
    OK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    OK(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){S(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &(VkDescriptorPoolSize){type, 1}}, NULL, &pool));
    VkDescriptorSetAllocateInfo wanted = {S(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout};
    OK(vkAllocateDescriptorSets(device, &wanted, &set));
    /* A full pool is an answer that any driver may give, and no fault. */
    assert(vkAllocateDescriptorSets(device, &wanted, &(VkDescriptorSet){0}) == VK_ERROR_OUT_OF_POOL_MEMORY);
    VkWriteDescriptorSet write = {S(WRITE_DESCRIPTOR_SET), .dstSet = set, .descriptorCount = 1, .descriptorType = type,
        .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, VK_WHOLE_SIZE}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
}

int main(int argc, char **argv) {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkQueue queue;
    OK(vkCreateInstance(&(VkInstanceCreateInfo){S(INSTANCE_CREATE_INFO)}, NULL, &instance));
    OK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    VkDeviceQueueCreateInfo queues = {S(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {S(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.sparseBinding = MODE("unsupported")}};
    if (vkCreateDevice(physical, &device_info, NULL, &device) != VK_SUCCESS) {
        device_info.pEnabledFeatures = NULL;
        OK(vkCreateDevice(physical, &device_info, NULL, &device));
    }
    if (MODE("idle")) return 0;
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    VkMemoryAllocateInfo allocation = {S(MEMORY_ALLOCATE_INFO), .allocationSize = 4096};
    while (!(types.memoryTypes[allocation.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        allocation.memoryTypeIndex++;
    VkBufferCreateInfo buffer_info = {S(BUFFER_CREATE_INFO), .size = 4096, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT |
        VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
    VkDeviceMemory memory;
    VkBuffer buffer;
    uint32_t *words;
    OK(vkAllocateMemory(device, &allocation, NULL, &memory));
    OK(vkCreateBuffer(device, &buffer_info, NULL, &buffer));
    OK(vkBindBufferMemory(device, buffer, memory, 0));
    OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&words));
    if (MODE("maps")) return 0;
    if (MODE("invalid")) vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&words);
    if (MODE("internal")) vkUnmapMemory(device, memory); /* which the test has broken */

    VkCommandPool pool;
    VkCommandBuffer commands;
    OK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){S(COMMAND_POOL_CREATE_INFO)}, NULL, &pool));
    OK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){S(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .commandBufferCount = 1}, &commands));
    OK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){S(COMMAND_BUFFER_BEGIN_INFO)}));
    if (argc > 2) bind_shader(commands, argv[2], buffer);
    if (MODE("unwaited")) {
        VkEvent never;
        OK(vkCreateEvent(device, &(VkEventCreateInfo){S(EVENT_CREATE_INFO)}, NULL, &never));
        vkCmdWaitEvents(commands, 1, &never, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, NULL, 0, NULL, 0, NULL);
    }
    if (MODE("dispatch")) {
        vkCmdDispatch(commands, 1, 1, 1);
    } else if (MODE("lost")) { /* more workgroups than the limit */
        words[0] = words[1] = words[2] = UINT32_MAX;
        vkCmdDispatchIndirect(commands, buffer, 0);
    } else {
        vkCmdFillBuffer(commands, buffer, 0, 16, 7);
    }
    OK(vkEndCommandBuffer(commands));
    OK(vkQueueSubmit(queue, 1, &(VkSubmitInfo){S(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands}, VK_NULL_HANDLE));
    if (!MODE("unwaited")) vkQueueWaitIdle(queue);
    if (MODE("abort")) abort();
    if (MODE("_exit")) _exit(0);
    return 0;
}
