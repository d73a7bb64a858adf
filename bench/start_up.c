/* Prints the time of a cold vkCreateInstance, and of one trivial call through the driver. */
#include <stdio.h>
#include <time.h>
#include <vulkan/vulkan.h>

enum { CALLS = 100000 };

static double seconds(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
    VkInstance instance;
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    double start = seconds();
    if (vkCreateInstance(&info, NULL, &instance)) return 1;
    printf("vkCreateInstance %.3f s\n", seconds() - start);

    VkPhysicalDevice physical;
    if (vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) < 0) return 1;
    uint32_t count;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, NULL);
    start = seconds();
    for (int i = 0; i < CALLS; i++)
        vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, NULL);
    printf("counting queue families %.1f us\n", (seconds() - start) / CALLS * 1e6);
    vkDestroyInstance(instance, NULL);
}
