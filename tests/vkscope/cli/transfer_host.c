/* Stores 1 and 2 through a pointer, has the device copy them, and exits with everything alive.
 * With an argument it aborts instead, once the copy is done. */
#include <assert.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define OK(call) assert((call) == VK_SUCCESS)

int main(int argc, char **argv) {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    OK(vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, NULL, &instance));
    OK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues};
    if (vkCreateDevice(physical, &device_info, NULL, &device) != VK_SUCCESS) return 3;
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = 4096};
    while (!(types.memoryTypes[allocation.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        allocation.memoryTypeIndex++;
    VkBufferCreateInfo buffer_info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 4096,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkDeviceMemory memory;
    VkBuffer buffer;
    uint32_t *words;
    OK(vkAllocateMemory(device, &allocation, NULL, &memory));
    OK(vkCreateBuffer(device, &buffer_info, NULL, &buffer));
    OK(vkBindBufferMemory(device, buffer, memory, 0));
    OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&words));
    words[4] = 1, words[5] = 2;
    vkUnmapMemory(device, memory);

    VkCommandPool pool;
    VkCommandBuffer commands;
    OK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, NULL, &pool));
    VkCommandBufferAllocateInfo commands_info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = pool, .commandBufferCount = 1};
    OK(vkAllocateCommandBuffers(device, &commands_info, &commands));
    OK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    vkCmdCopyBuffer(commands, buffer, buffer, 1, &(VkBufferCopy){16, 256, 8});
    OK(vkEndCommandBuffer(commands));
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    OK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    OK(vkQueueWaitIdle(queue));
    if (argc > 1) abort();

    /* Only the driver's last look, at exit, can see this store. */
    OK(vkMapMemory(device, memory, 1024, 64, 0, (void **)&words));
    for (int i = 0; i < 5; i++) words[i] = 0;
    return 0;
}
