/* The host that scripts/stress runs: `host SHADER.spv SCENE NUMBER`. It checks every result, to the
 * last, and aborts on a wrong one. */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define CHECK(call) assert((call) == VK_SUCCESS)
#define INFO(Type, TYPE, ...) &(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TYPE, __VA_ARGS__}

enum { THREADS = 8, WORDS = 1 << 14, LEAKED_BYTES = 1 << 20, SAMPLES = 10 };
enum { DISPATCHES_THAT_COMPILE = 6 }; /* under the default engine */

typedef struct {
    VkInstance instance;
    VkDevice device;
    VkQueue queue;
    uint32_t memory_type;
    pthread_mutex_t submitting;
} Gpu;

static uint32_t code[4096];
static size_t code_size;
static Gpu shared;
static long number;
static pthread_t main_thread;
static atomic_uint rounds;
static atomic_bool stopping, abandoning;

static void open_gpu(Gpu *gpu) {
    VkPhysicalDevice physical;
    VkPhysicalDeviceMemoryProperties memory;
    CHECK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO), NULL, &gpu->instance));
    CHECK(vkEnumeratePhysicalDevices(gpu->instance, &(uint32_t){1}, &physical));
    vkGetPhysicalDeviceMemoryProperties(physical, &memory);
    gpu->memory_type = 0;
    while (!(memory.memoryTypes[gpu->memory_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        gpu->memory_type++;
    const VkDeviceQueueCreateInfo *queue = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                                .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(physical, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                        .pQueueCreateInfos = queue), NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
    pthread_mutex_init(&gpu->submitting, NULL);
}

static void *allocate(Gpu *gpu, size_t size, VkDeviceMemory *memory) {
    void *pointer;
    CHECK(vkAllocateMemory(gpu->device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = size,
                                             .memoryTypeIndex = gpu->memory_type), NULL, memory));
    CHECK(vkMapMemory(gpu->device, *memory, 0, size, 0, &pointer));
    return pointer;
}

static VkPipeline create_pipeline(VkDevice device, VkPipelineLayout layout, uint32_t step) {
    VkShaderModule module;
    VkPipeline pipeline;
    CHECK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
                                            .codeSize = code_size, .pCode = code), NULL, &module));
    const VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){0, 0, 4}, 4, &step};
    const VkPipelineShaderStageCreateInfo *stage = INFO(
        PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .module = module, .pName = "main", .pSpecializationInfo = &constants);
    CHECK(vkCreateComputePipelines(device, NULL, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                                         .stage = *stage, .layout = layout), NULL, &pipeline));
    vkDestroyShaderModule(device, module, NULL);
    return pipeline;
}

/* Makes a pipeline and all that it needs, dispatches it, checks the result and destroys the lot.
 * Every other one is used often enough to be compiled. */
static void compute(Gpu *gpu, uint32_t step) {
    const VkDevice device = gpu->device;
    const VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkDeviceMemory memory;
    VkBuffer buffer;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool sets;
    VkDescriptorSet set;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    const uint32_t *words = allocate(gpu, 4 * WORDS, &memory);
    CHECK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = 4 * WORDS,
                                      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT), NULL, &buffer));
    CHECK(vkBindBufferMemory(device, buffer, memory, 0));
    const VkDescriptorSetLayoutBinding binding = {0, storage, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    CHECK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                   .bindingCount = 1, .pBindings = &binding), NULL, &set_layout));
    CHECK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                              .setLayoutCount = 1, .pSetLayouts = &set_layout), NULL, &layout));
    const VkDescriptorPoolSize size = {storage, 1};
    CHECK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                              .poolSizeCount = 1, .pPoolSizes = &size), NULL, &sets));
    CHECK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                                .descriptorPool = sets, .descriptorSetCount = 1,
                                                .pSetLayouts = &set_layout), &set));
    const VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
    vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1,
                                           .descriptorType = storage, .pBufferInfo = &whole), 0, NULL);
    const VkPipeline pipeline = create_pipeline(device, layout, step);
    CHECK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    CHECK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = pool, .commandBufferCount = 1), &commands));
    CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    const VkMemoryBarrier *order = INFO(MemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                        .dstAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
    for (int left = step % 2 ? 1 : DISPATCHES_THAT_COMPILE; left; left--) {
        vkCmdDispatch(commands, WORDS / 64, 1, 1);
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                             VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, order, 0, NULL, 0, NULL);
    }
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkCreateFence(device, INFO(FenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
    pthread_mutex_lock(&gpu->submitting);
    CHECK(vkQueueSubmit(gpu->queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1,
                                            .pCommandBuffers = &commands), fence));
    pthread_mutex_unlock(&gpu->submitting);
    if (abandoning) return;
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    for (uint32_t index = 0; index < WORDS; index += 97) {
        uint32_t word = index;
        for (uint32_t i = 0; i < 64 + index % 2; i++) word = word * 5 + step;
        assert(words[index] == word);
    }
    vkDestroyFence(device, fence, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyPipeline(device, pipeline, NULL);
    vkDestroyDescriptorPool(device, sets, NULL);
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyDescriptorSetLayout(device, set_layout, NULL);
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
}

static void *work(void *unused) {
    while (!stopping) compute(&shared, ++rounds);
    return unused;
}

static void print_memory(void) {
    long pages, resident;
    FILE *usage = fopen("/proc/self/statm", "r");
    assert(fscanf(usage, "%ld %ld", &pages, &resident) == 2);
    printf("%u %ld\n", rounds, resident * getpagesize());
    fclose(usage);
}

static void threads(void) {
    pthread_t all[THREADS];
    open_gpu(&shared);
    for (int i = 0; i < THREADS; i++) pthread_create(all + i, NULL, work, NULL);
    for (int i = 0; i < SAMPLES; i++) usleep(number * 1000000 / SAMPLES), print_memory();
    stopping = true;
    for (int i = 0; i < THREADS; i++) pthread_join(all[i], NULL);
}

/* Each is destroyed with memory still allocated. */
static void devices(void) {
    for (rounds = 1; rounds <= number; rounds++) {
        Gpu gpu;
        VkDeviceMemory leaked;
        open_gpu(&gpu);
        compute(&gpu, 2);
        memset(allocate(&gpu, LEAKED_BYTES, &leaked), 1, LEAKED_BYTES);
        vkDestroyDevice(gpu.device, NULL);
        vkDestroyInstance(gpu.instance, NULL);
        if (rounds * SAMPLES % number < SAMPLES) print_memory();
    }
}

/* Sleeps for `number` microseconds, and says when the host begins to leave. */
static void await_moment(void) {
    struct timespec time;
    usleep(number);
    clock_gettime(CLOCK_MONOTONIC, &time);
    dprintf(STDOUT_FILENO, "%ld.%09ld\n", time.tv_sec, time.tv_nsec);
}

static void *exit_soon(void *unused) { return await_moment(), exit(0), unused; }
static void *signal_soon(void *unused) { return await_moment(), pthread_kill(main_thread, SIGUSR1), unused; }
static void exit_at_once(int unused) { exit(0); }

static void leave(const char *way) {
    pthread_t thread;
    int status;
    open_gpu(&shared);
    pthread_create(&thread, NULL, work, NULL);
    if (!strcmp(way, "thread") || !strcmp(way, "signal")) {
        main_thread = pthread_self();
        signal(SIGUSR1, exit_at_once);
        pthread_create(&thread, NULL, strcmp(way, "thread") ? signal_soon : exit_soon, NULL);
        work(NULL);
    }
    await_moment();
    if (!strcmp(way, "exit")) exit(0);
    if (!strcmp(way, "pthread_exit")) abandoning = stopping = true, pthread_exit(NULL);
    if (!strcmp(way, "fork")) {
        if (!fork()) exit(0);
        assert(wait(&status) > 0 && status == 0);
    }
}

int main(int count, char **words) {
    assert(count == 4);
    code_size = fread(code, 1, sizeof code, fopen(words[1], "r"));
    number = atol(words[3]);
    if (!strcmp(words[2], "threads")) threads();
    else if (!strcmp(words[2], "devices")) devices();
    else leave(words[2]);
    return 0;
}
