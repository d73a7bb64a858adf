// VkFFT: batched 1D FFT (256) and a 2D FFT (32x16) against a direct DFT.
// --alt: odd radices, 2D (22x13) and 1D (3*5*7).
#define VKFFT_BACKEND 0
#include <vkFFT.h>

#include <complex>
#include <random>
#include <string>
#include <vector>

#define CHECK(call) \
    if (int status = (call)) { fprintf(stderr, "%s failed: %d\n", #call, status); exit(1); }

static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;
static VkFence fence;

// Transforms `batches` arrays of width x height; returns the relative error.
static double transform(uint64_t width, uint64_t height, uint64_t batches) {
    uint64_t plane = width * height, bytes = plane * batches * sizeof(std::complex<float>);
    VkBuffer buffer;
    VkBufferCreateInfo bufferInfo{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes,
                                  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    CHECK(vkCreateBuffer(device, &bufferInfo, nullptr, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    uint32_t type = 0, mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    while (!(needs.memoryTypeBits >> type & 1) || (types.memoryTypes[type].propertyFlags & mappable) != mappable)
        CHECK(++type == types.memoryTypeCount);
    VkDeviceMemory memory;
    VkMemoryAllocateInfo memoryInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
    CHECK(vkAllocateMemory(device, &memoryInfo, nullptr, &memory));
    CHECK(vkBindBufferMemory(device, buffer, memory, 0));
    std::complex<float> *data;
    CHECK(vkMapMemory(device, memory, 0, bytes, 0, (void **)&data));
    std::mt19937 rng(7);
    std::normal_distribution<float> normal;
    std::vector<std::complex<double>> input(plane * batches);
    for (size_t i = 0; i < input.size(); i++) input[i] = data[i] = {normal(rng), normal(rng)};

    VkFFTConfiguration config{};
    config.FFTdim = height > 1 ? 2 : 1;
    config.size[0] = width;
    config.size[1] = height;
    config.numberBatches = batches;
    config.physicalDevice = &physical;
    config.device = &device;
    config.queue = &queue;
    config.commandPool = &pool;
    config.fence = &fence;
    config.buffer = &buffer;
    config.bufferSize = &bytes;
    VkFFTApplication app{};
    CHECK(initializeVkFFT(&app, config));

    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo commandsInfo{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    CHECK(vkAllocateCommandBuffers(device, &commandsInfo, &commands));
    VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    CHECK(vkBeginCommandBuffer(commands, &begin));
    VkFFTLaunchParams launch{};
    launch.commandBuffer = &commands;
    CHECK(VkFFTAppend(&app, -1, &launch));
    VkMemoryBarrier toHost{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                           VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &toHost,
                         0, nullptr, 0, nullptr);
    CHECK(vkEndCommandBuffer(commands));
    VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    CHECK(vkQueueSubmit(queue, 1, &submit, fence));
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    CHECK(vkResetFences(device, 1, &fence));

    double residual = 0, power = 0;
    for (size_t k = 0; k < input.size(); k++) {
        std::complex<double> want;
        for (size_t j = 0; j < plane; j++) {
            double turns = double(k % width * (j % width)) / width + double(k % plane / width * (j / width)) / height;
            want += input[k - k % plane + j] * std::polar(1.0, -2 * M_PI * turns);
        }
        residual += std::norm(want - std::complex<double>(data[k]));
        power += std::norm(want);
    }
    deleteVkFFT(&app);
    vkDestroyBuffer(device, buffer, nullptr);
    vkFreeMemory(device, memory, nullptr);
    return std::sqrt(residual / power);
}

int main(int argc, char **argv) {
    bool alt = argc > 1 && std::string(argv[1]) == "--alt";
    VkInstance instance;
    VkApplicationInfo appInfo{VK_STRUCTURE_TYPE_APPLICATION_INFO, nullptr, "vkfft_app", 0, nullptr, 0,
                              VK_API_VERSION_1_0};
    VkInstanceCreateInfo instanceInfo{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &appInfo};
    CHECK(vkCreateInstance(&instanceInfo, nullptr, &instance));
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || count == 0);
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    VkQueueFamilyProperties families[16];
    uint32_t familyCount = 16, family = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &familyCount, families);
    while (!(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) CHECK(++family == familyCount);
    float priority = 1;
    VkDeviceQueueCreateInfo queueInfo{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    VkDeviceCreateInfo deviceInfo{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queueInfo};
    CHECK(vkCreateDevice(physical, &deviceInfo, nullptr, &device));
    vkGetDeviceQueue(device, family, 0, &queue);
    VkCommandPoolCreateInfo poolInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family};
    CHECK(vkCreateCommandPool(device, &poolInfo, nullptr, &pool));
    VkFenceCreateInfo fenceInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    CHECK(vkCreateFence(device, &fenceInfo, nullptr, &fence));

    double first = alt ? transform(22, 13, 1) : transform(256, 1, 4);
    double second = alt ? transform(105, 1, 4) : transform(32, 16, 1);

    vkDestroyFence(device, fence, nullptr);
    vkDestroyCommandPool(device, pool, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
    bool ok = first < 1e-4 && second < 1e-4;
    printf("device: %s\n%s vkfft: %s=%.1e %s=%.1e (limit 1e-04)\n", properties.deviceName, ok ? "PASS" : "FAIL",
           alt ? "2d" : "1d", first, alt ? "1d" : "2d", second);
    return !ok;
}
