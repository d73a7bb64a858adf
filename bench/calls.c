/* Prints the microseconds that small pieces of Vulkan work take: the least of several rounds.
 *
 * Its argument is the SPIR-V of a shader that adds 1 to each of the first 64 words of binding 0. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define CHECK(call) \
    if ((call) < 0) fprintf(stderr, "%.40s failed\n", #call), exit(1)

enum { ROUNDS = 8, MANY = 1000, BYTES = 4096, MOST_SHADER_WORDS = 4096 };
static const VkDescriptorType STORAGE = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
static const VkPipelineBindPoint COMPUTE = VK_PIPELINE_BIND_POINT_COMPUTE;

static VkDevice device;
static VkQueue queue;
static VkBuffer buffer;
static VkDescriptorSet set;
static VkPipelineLayout layout;
static VkPipeline pipeline;
static VkCommandBuffer commands;
static VkFence fence;
static uint32_t *words, recorded, executed;

static void open_device(void) {
    VkInstance instance;
    VkPhysicalDevice physical;
    CHECK(vkCreateInstance(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO)}, NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1, &queues};
    CHECK(vkCreateDevice(physical, &info, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkPhysicalDeviceMemoryProperties properties;
    vkGetPhysicalDeviceMemoryProperties(physical, &properties);
    uint32_t type = 0;
    while (!(properties.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkBufferCreateInfo storage = {TYPE(BUFFER_CREATE_INFO), .size = BYTES,
                                  .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VkMemoryAllocateInfo allocation = {TYPE(MEMORY_ALLOCATE_INFO), NULL, BYTES, type};
    VkDeviceMemory memory;
    CHECK(vkCreateBuffer(device, &storage, NULL, &buffer));
    CHECK(vkAllocateMemory(device, &allocation, NULL, &memory));
    CHECK(vkBindBufferMemory(device, buffer, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, BYTES, 0, (void **)&words));
    words[0] = 0;

    VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO),
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandBufferCount = 1};
    CHECK(vkCreateCommandPool(device, &pool, NULL, &one.commandPool));
    CHECK(vkAllocateCommandBuffers(device, &one, &commands));
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
}

static void create_pipeline(const char *path) {
    VkDescriptorSetLayout set_layout;
    VkDescriptorSetLayoutBinding binding = {0, STORAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo bindings = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                                .bindingCount = 1, &binding};
    CHECK(vkCreateDescriptorSetLayout(device, &bindings, NULL, &set_layout));
    VkDescriptorPoolCreateInfo pool = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, 1,
                                       &(VkDescriptorPoolSize){STORAGE, 1}};
    VkDescriptorSetAllocateInfo one = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorSetCount = 1,
                                       &set_layout};
    CHECK(vkCreateDescriptorPool(device, &pool, NULL, &one.descriptorPool));
    CHECK(vkAllocateDescriptorSets(device, &one, &set));
    VkPipelineLayoutCreateInfo sets = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                       &set_layout};
    CHECK(vkCreatePipelineLayout(device, &sets, NULL, &layout));

    static uint32_t code[MOST_SHADER_WORDS];
    FILE *file = fopen(path, "rb");
    if (!file) perror(path), exit(1);
    VkShaderModuleCreateInfo shader = {TYPE(SHADER_MODULE_CREATE_INFO),
                                       .codeSize = fread(code, 1, sizeof code, file), code};
    fclose(file);
    VkComputePipelineCreateInfo info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"}};
    CHECK(vkCreateShaderModule(device, &shader, NULL, &info.stage.module));
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
}

static void write_descriptor(void) {
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), .dstSet = set, .descriptorCount = 1,
                                  STORAGE, NULL, &(VkDescriptorBufferInfo){buffer, 0, BYTES}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static void record(uint32_t dispatches) {
    const VkPipelineStageFlags shader = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    const VkMemoryBarrier barrier = {
        TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_SHADER_WRITE_BIT,
        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO)};
    CHECK(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, COMPUTE, layout, 0, 1, &set, 0, NULL);
    for (recorded = 0; recorded < dispatches; recorded++) {
        vkCmdDispatch(commands, 1, 1, 1);
        vkCmdPipelineBarrier(commands, shader, shader | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                             0, NULL, 0, NULL);
    }
    CHECK(vkEndCommandBuffer(commands));
}

static void execute(void) {
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, &commands};
    CHECK(vkQueueSubmit(queue, 1, &info, fence));
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    CHECK(vkResetFences(device, 1, &fence));
    executed += recorded;
}

static void record_many(void) { record(MANY); }
static void record_and_execute(void) { record(1), execute(); }

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Each round calls `work` until it has done MANY of what is measured. */
static void measure(const char *name, void (*work)(void), int each_call) {
    double least = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = seconds();
        for (int done = 0; done < MANY; done += each_call) work();
        const double spent = seconds() - start;
        if (spent < least) least = spent;
    }
    printf("%s\t%f\n", name, least * 1e6 / MANY);
}

int main(int count, char **arguments) {
    if (count != 2) return fputs("usage: calls SHADER.spv\n", stderr), 2;
    open_device();
    create_pipeline(arguments[1]);
    measure("Writing a descriptor", write_descriptor, 1);
    measure("Recording a dispatch and its barrier", record_many, MANY);
    measure("Executing them, a thousand at a time", execute, MANY);
    measure("Recording, submitting and waiting for one", record_and_execute, 1);
    if (words[0] != executed) return fputs("wrong result\n", stderr), 1;
}
