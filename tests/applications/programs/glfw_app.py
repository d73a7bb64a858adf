"""GLFW: make a window surface, clear a swapchain image, present it, read the X window back.

Run under `xvfb-run`.  Uses transfer commands only, so no graphics pipeline is needed.
"""

import ctypes
import sys
import time

import glfw
import vulkan as vk
from appcheck import error, finish

SIZE, COLOUR = 64, (255, 0, 255)  # the same in RGB and BGR, linear and sRGB
glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11)
if not glfw.init() or not glfw.vulkan_supported():
    sys.exit("GLFW found no display or no Vulkan")
glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
window = glfw.create_window(SIZE, SIZE, "glfw_app", None, None)
instance = vk.vkCreateInstance(
    vk.VkInstanceCreateInfo(ppEnabledExtensionNames=glfw.get_required_instance_extensions()), None
)
out = vk.ffi.new("VkSurfaceKHR *")
if glfw.create_window_surface(instance, window, None, out):
    sys.exit("no surface")
surface = out[0]
physical = vk.vkEnumeratePhysicalDevices(instance)[0]
name = vk.vkGetPhysicalDeviceProperties(physical).deviceName
if not glfw.get_physical_device_presentation_support(instance, physical, 0):
    sys.exit("queue family 0 cannot present")
queues = [vk.VkDeviceQueueCreateInfo(pQueuePriorities=[1.0])]
device_info = vk.VkDeviceCreateInfo(
    pQueueCreateInfos=queues, ppEnabledExtensionNames=["VK_KHR_swapchain"]
)
device = vk.vkCreateDevice(physical, device_info, None)
queue = vk.vkGetDeviceQueue(device, 0, 0)


def khr(function):
    if "Surface" in function:
        return vk.vkGetInstanceProcAddr(instance, f"vk{function}KHR")
    return vk.vkGetDeviceProcAddr(device, f"vk{function}KHR")


limits = khr("GetPhysicalDeviceSurfaceCapabilities")(physical, surface)
formats = khr("GetPhysicalDeviceSurfaceFormats")(physical, surface)
swapchain_info = vk.VkSwapchainCreateInfoKHR(
    surface=surface,
    minImageCount=limits.minImageCount,
    imageFormat=formats[0].format,
    imageExtent=vk.VkExtent2D(SIZE, SIZE),
    imageArrayLayers=1,
    imageUsage=vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    preTransform=limits.currentTransform,
    compositeAlpha=vk.VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
    presentMode=vk.VK_PRESENT_MODE_FIFO_KHR,
)
swapchain = khr("CreateSwapchain")(device, swapchain_info, None)
images = khr("GetSwapchainImages")(device, swapchain)
acquired = vk.vkCreateFence(device, vk.VkFenceCreateInfo(), None)
index = khr("AcquireNextImage")(device, swapchain, vk.UINT64_MAX, None, acquired)
vk.vkWaitForFences(device, 1, [acquired], True, vk.UINT64_MAX)

pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
commands = vk.vkAllocateCommandBuffers(
    device, vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
)[0]
whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)


def transition(old, new):
    write, stage, ignored = (
        vk.VK_ACCESS_MEMORY_WRITE_BIT,
        vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
        vk.VK_QUEUE_FAMILY_IGNORED,
    )
    barrier = vk.VkImageMemoryBarrier(
        srcAccessMask=write,
        dstAccessMask=write,
        oldLayout=old,
        newLayout=new,
        srcQueueFamilyIndex=ignored,
        dstQueueFamilyIndex=ignored,
        image=images[index],
        subresourceRange=whole,
    )
    vk.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, None, 0, None, 1, [barrier])


vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
transition(vk.VK_IMAGE_LAYOUT_UNDEFINED, vk.VK_IMAGE_LAYOUT_GENERAL)
colour = vk.VkClearColorValue(float32=[c / 255 for c in COLOUR] + [1.0])
vk.vkCmdClearColorImage(commands, images[index], vk.VK_IMAGE_LAYOUT_GENERAL, colour, 1, [whole])
transition(vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_IMAGE_LAYOUT_PRESENT_SRC_KHR)
vk.vkEndCommandBuffer(commands)
vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
vk.vkQueueWaitIdle(queue)
khr("QueuePresent")(queue, vk.VkPresentInfoKHR(pSwapchains=[swapchain], pImageIndices=[index]))

x11 = ctypes.CDLL("libX11.so.6")
x11.XGetImage.restype = ctypes.c_void_p
x11.XGetImage.argtypes = [
    ctypes.c_void_p,
    ctypes.c_ulong,
    *[ctypes.c_int] * 4,
    ctypes.c_ulong,
    ctypes.c_int,
]
x11.XGetPixel.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_int]
for _ in range(40):  # presentation is asynchronous
    shot = x11.XGetImage(
        glfw.get_x11_display(), glfw.get_x11_window(window), SIZE // 2, SIZE // 2, 1, 1, 0xFFFFFF, 2
    )
    seen = tuple((x11.XGetPixel(shot, 0, 0) & 0xFFFFFF).to_bytes(3, "big"))
    if seen == COLOUR:
        break
    time.sleep(0.05)

vk.vkDestroyCommandPool(device, pool, None)
vk.vkDestroyFence(device, acquired, None)
khr("DestroySwapchain")(device, swapchain, None)
vk.vkDestroyDevice(device, None)
khr("DestroySurface")(instance, surface, None)
vk.vkDestroyInstance(instance, None)
glfw.terminate()
finish("glfw present", name, {"pixel": error(seen, COLOUR)}, 0)
