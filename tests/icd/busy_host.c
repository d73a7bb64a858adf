/* A C host that is hard on its driver: `busy_host SCENE`, where main() lists the scenes. */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define CHECK(call) assert((call) == VK_SUCCESS)
#define INFO(Type, TYPE, ...) &(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TYPE, __VA_ARGS__}

enum { THREADS = 8, ROUNDS = 40, CYCLES = 1000, BYTES = 1 << 16 };

typedef struct {
    VkInstance instance;
    VkDevice device;
    VkQueue queue;
    pthread_mutex_t submitting;
} Gpu;

static Gpu shared;
static VkFence stuck;

static void open_gpu(Gpu *gpu) {
    const VkApplicationInfo *application =
        INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
    CHECK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application),
                           NULL, &gpu->instance));
    VkPhysicalDevice physical;
    CHECK(vkEnumeratePhysicalDevices(gpu->instance, &(uint32_t){1}, &physical));
    const VkDeviceQueueCreateInfo *queue = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                                .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(physical, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                        .pQueueCreateInfos = queue), NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
    pthread_mutex_init(&gpu->submitting, NULL);
}

static void close_gpu(Gpu *gpu) {
    vkDestroyDevice(gpu->device, NULL);
    vkDestroyInstance(gpu->instance, NULL);
}

static VkCommandBuffer begin(Gpu *gpu, VkCommandPool *pool) {
    VkCommandBuffer commands;
    CHECK(vkCreateCommandPool(gpu->device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, pool));
    CHECK(vkAllocateCommandBuffers(gpu->device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                                     .commandPool = *pool, .commandBufferCount = 1), &commands));
    CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    return commands;
}

static VkFence submit(Gpu *gpu, VkCommandBuffer commands) {
    VkFence fence;
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkCreateFence(gpu->device, INFO(FenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
    pthread_mutex_lock(&gpu->submitting);
    CHECK(vkQueueSubmit(gpu->queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1,
                                            .pCommandBuffers = &commands), fence));
    pthread_mutex_unlock(&gpu->submitting);
    return fence;
}

/* Makes a buffer, has the device fill it, checks it and destroys all that this took. */
static void fill(Gpu *gpu, uint32_t word) {
    const VkDevice device = gpu->device;
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkCommandPool pool;
    uint32_t *words;
    CHECK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = BYTES,
                                      .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT), NULL, &buffer));
    CHECK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = BYTES,
                                        .memoryTypeIndex = COHERENT_TYPE), NULL, &memory));
    CHECK(vkBindBufferMemory(device, buffer, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, BYTES, 0, (void **)&words));
    const VkCommandBuffer commands = begin(gpu, &pool);
    vkCmdFillBuffer(commands, buffer, 0, BYTES, word);
    const VkFence fence = submit(gpu, commands);
    if (word % 2) CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    while (vkGetFenceStatus(device, fence) == VK_NOT_READY) {}
    for (int i = 0; i < BYTES / 4; i++) assert(words[i] == word);
    vkDestroyFence(device, fence, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
}

static void *work(void *number) {
    Gpu own;
    open_gpu(&own);
    for (int round = 1; round <= ROUNDS; round++) fill(round % 3 ? &shared : &own, (long)number << 16 | round);
    close_gpu(&own);
    return NULL;
}

static void threads(void) {
    pthread_t all[THREADS];
    for (long i = 0; i < THREADS; i++) pthread_create(&all[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(all[i], NULL);
}

static void print_usage(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strstr(line, "VmRSS:") || strstr(line, "Threads:")) fputs(line, stdout);
    fclose(status);
}

static void cycles(void) {
    for (int cycle = -100; cycle <= CYCLES; cycle++) {
        Gpu gpu;
        open_gpu(&gpu);
        fill(&gpu, cycle);
        close_gpu(&gpu);
        if (cycle % CYCLES == 0) print_usage();
    }
}

/* Leaves the queue waiting for an event that nobody sets. */
static void jam(void) {
    VkEvent event;
    VkCommandPool pool;
    CHECK(vkCreateEvent(shared.device, INFO(EventCreateInfo, EVENT_CREATE_INFO), NULL, &event));
    const VkCommandBuffer commands = begin(&shared, &pool);
    vkCmdWaitEvents(commands, 1, &event, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                    0, NULL, 0, NULL, 0, NULL);
    stuck = submit(&shared, commands);
    puts("waiting");
    fflush(stdout);
}

static void *await_fence(void *unused) { return vkWaitForFences(shared.device, 1, &stuck, VK_TRUE, UINT64_MAX), unused; }
static void *await_queue(void *unused) { return vkQueueWaitIdle(shared.queue), unused; }

static void abandon(void) {
    pthread_t thread;
    jam();
    pthread_create(&thread, NULL, await_fence, NULL);
    pthread_create(&thread, NULL, await_queue, NULL);
    usleep(50000);
}

/* The signal would end the process if a thread of the driver's took it. */
static void collect_signal(void) {
    sigset_t wanted;
    int got;
    jam();
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    usleep(50000);
    assert(sigwait(&wanted, &got) == 0 && got == SIGUSR1);
}

int main(int count, char **arguments) {
    assert(count == 2);
    const char *scene = arguments[1];
    signal(SIGINT, SIG_DFL); /* A shell's background jobs start with it ignored. */
    open_gpu(&shared);
    if (!strcmp(scene, "threads")) threads();
    else if (!strcmp(scene, "cycles")) cycles();
    else if (!strcmp(scene, "abandon")) abandon();
    else if (!strcmp(scene, "collect-signal")) collect_signal();
    else if (!strcmp(scene, "await-fence")) jam(), await_fence(NULL);
    else if (!strcmp(scene, "await-queue")) jam(), await_queue(NULL);
    else return 2;
    puts("done");
}
