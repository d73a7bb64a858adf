"""What needs no window system, on headless surfaces."""

from pathlib import Path

import pytest

from tests import harness
from tests.icd.presentation.windows import Swapchain, application, noise
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import ffi, vk

SIZE = 16, 9
TESTS = {}


def headless(test):
    def in_parent():
        # Mesa's implicit layer, which this variable disables, loads libxcb itself.
        assert harness.run_python(host, test.__name__, NODEVICE_SELECT=1).stderr == ""

    TESTS[test.__name__] = test
    return in_parent


def host(name):
    with application(["VK_EXT_headless_surface"]) as app:
        TESTS[name](app, app.surface("Headless"))


@headless
def test_the_swapchain_chooses_the_size_and_no_x_library_is_loaded(app, surface):
    info = vk.VkPhysicalDeviceSurfaceInfo2KHR(surface=surface)
    answer = app.query("SurfaceCapabilities2", info)
    limits = answer.surfaceCapabilities
    assert (limits.currentExtent.width, limits.currentExtent.height) == (2**32 - 1,) * 2
    assert limits.supportedUsageFlags & vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    assert vk.VK_PRESENT_MODE_FIFO_KHR in app.query("SurfacePresentModes", surface)
    formats = ffi.new("VkSurfaceFormat2KHR[1]")
    ask = app.instance.raw("vkGetPhysicalDeviceSurfaceFormats2KHR")
    result = ask(app.instance.physical, ffi.addressof(info), ffi.new("uint32_t *", 1), formats)
    assert result == vk.VK_INCOMPLETE
    assert formats[0].surfaceFormat.format == app.query("SurfaceFormats", surface)[0].format
    swapchain = Swapchain(app, surface, SIZE, count=limits.minImageCount)
    for _ in range(10):
        swapchain.frame(noise(SIZE))
    vk.vkDeviceWaitIdle(app.device.handle)
    libraries = Path("/proc/self/maps").read_text()
    assert "libxcb.so" not in libraries
    assert "libX11" not in libraries


@headless
def test_the_device_group_of_one_presents_locally(app, surface):
    local = vk.VK_DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR
    capabilities = app.call("GetDeviceGroupPresentCapabilities")
    assert (list(capabilities.presentMask), capabilities.modes) == ([1] + [0] * 31, local)
    assert app.call("GetDeviceGroupSurfacePresentModes", surface) == local
    count, rectangles = ffi.new("uint32_t *", 2), ffi.new("VkRect2D[2]")
    ask = app.instance.raw("vkGetPhysicalDevicePresentRectanglesKHR")
    assert ask(app.instance.physical, surface, count, rectangles) == vk.VK_SUCCESS
    assert count[0] == 1
    assert rectangles[0].extent.width >= SIZE[0]


@headless
def test_acquiring_from_an_exhausted_swapchain_ends_without_signalling(app, surface):
    swapchain, fence = Swapchain(app, surface, SIZE), app.device.create("Fence")
    assert sorted(swapchain.acquire(0) for _ in swapchain.images) == [0, 1, 2]
    for timeout, outcome in ((0, vk.VkNotReady), (1000, vk.VkTimeout)):
        with pytest.raises(outcome):
            app.call("AcquireNextImage", swapchain.handle, timeout, None, fence)
    with pytest.raises(vk.VkNotReady):
        vk.vkGetFenceStatus(app.device.handle, fence)
    with refused("the wait would never end"):
        swapchain.acquire()
    app.present((swapchain, 1))
    with refused("image 1", "is not acquired"):
        app.present((swapchain, 1))
    assert swapchain.acquire() == 1


@headless
def test_a_surface_has_one_swapchain_and_a_retired_one_only_presents(app, surface):
    old = Swapchain(app, surface, SIZE)
    index = old.acquire()
    with refused("oldSwapchain", result="VkErrorNativeWindowInUseKhr"):
        Swapchain(app, surface, SIZE)
    with refused("VK_FORMAT_R8_UNORM", result="VkErrorInitializationFailed"):
        Swapchain(app, surface, SIZE, "R8_UNORM", old=old)
    with pytest.raises(vk.VkErrorOutOfDateKhr):
        old.acquire()
    app.present((old, index))
    new = Swapchain(app, surface, SIZE)
    app.device.destroy(old.handle)
    new.frame(noise(SIZE))
    with refused("width is 0", result="VkErrorInitializationFailed"):
        Swapchain(app, surface, (0, 1), old=new)
