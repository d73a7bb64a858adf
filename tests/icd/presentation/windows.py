"""An X server of the test's own, windows on it, and swapchains as an application uses them."""

import contextlib
import ctypes
import os
import signal
import subprocess
from ctypes import c_char_p, c_int, c_long, c_ulong, c_void_p

import numpy as np

from vkscope.cts_subset.harness import Buffer, Device, Instance, ffi, vk

EXTENSIONS = (
    *(f"VK_KHR_{name}" for name in ("surface", "xcb_surface", "xlib_surface")),
    "VK_KHR_get_surface_capabilities2",
)
FOREVER = 2**64 - 1


class XImage(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("width", "height", "xoffset", "format")),
        ("data", c_void_p),
        *(
            (name, c_int)
            for name in ("order", "unit", "bit_order", "pad", "depth", "pitch", "bits")
        ),
    )


def xlib(name, result, *arguments, library="libX11.so.6"):
    """Every integer argument is passed in a whole register, which suits any narrower type."""
    types = [c_char_p if isinstance(each, bytes) else c_long for each in arguments]
    return ctypes.CFUNCTYPE(result, *types)((name, ctypes.CDLL(library)))(*arguments)


@contextlib.contextmanager
def server(*screens):
    """Yields the process and its display's name."""
    options = [word for n, screen in enumerate(screens) for word in ("-screen", str(n), screen)]
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process, f":{int(process.stdout.readline())}"
        finally:
            process.terminate()


class Window:
    """Xlib's default error handlers stay, and end the process if they hear of any error."""

    def __init__(self, display_name, extent, screen=0):
        xlib("XInitThreads", c_int)
        self.display = display = xlib("XOpenDisplay", c_void_p, display_name.encode())
        self.connection = xlib("XGetXCBConnection", c_void_p, display, library="libX11-xcb.so.1")
        root = xlib("XRootWindow", c_ulong, display, screen)
        visual = xlib("XDefaultVisual", c_void_p, display, screen)
        self.visual = xlib("XVisualIDFromVisual", c_ulong, visual)
        self.id = xlib("XCreateSimpleWindow", c_ulong, display, root, 0, 0, *extent, 0, 0, 0)
        self.extent = extent
        self.request("XMapWindow")

    def request(self, name, *arguments):
        xlib(name, c_int, self.display, self.id, *arguments)
        xlib("XSync", c_int, self.display, 0)

    def resize(self, extent):
        self.extent = extent
        self.request("XResizeWindow", *extent)

    def pixels(self):
        width, height = self.extent
        address = xlib("XGetImage", c_void_p, self.display, self.id, 0, 0, width, height, -1, 2)
        image = XImage.from_address(address)
        data = ctypes.string_at(image.data, image.pitch * height)
        rows = np.frombuffer(data, f"u{image.bits // 8}").reshape(height, -1)
        return rows[:, :width] & (1 << image.depth) - 1


class Application:
    def __init__(self, instance, device):
        self.instance, self.device = instance, device
        self.surfaces = []

    def surface(self, kind, window=None):
        members = {
            "Headless": dict,
            "Xcb": lambda: {"connection": window.connection, "window": window.id},
            "Xlib": lambda: {"dpy": window.display, "window": window.id},
        }[kind]()
        suffix = "KHR" if window else "EXT"
        info = getattr(vk, f"Vk{kind}SurfaceCreateInfo{suffix}")(**members)
        made = ffi.new("VkSurfaceKHR *")
        create = self.instance.raw(f"vkCreate{kind}Surface{suffix}")
        assert create(self.instance.handle, ffi.addressof(info), ffi.NULL, made) == 0
        self.surfaces.append(made[0])
        return made[0]

    def query(self, name, *arguments):
        function = vk.vkGetInstanceProcAddr(self.instance.handle, f"vkGetPhysicalDevice{name}KHR")
        return function(self.instance.physical, *arguments)

    def call(self, name, *arguments):
        return self.device.command(f"vk{name}KHR")(self.device.handle, *arguments)

    def present(self, *images, **members):
        """Each image is a swapchain and an index."""
        info = vk.VkPresentInfoKHR(
            pSwapchains=[swapchain.handle for swapchain, _ in images],
            pImageIndices=[index for _, index in images],
            **members,
        )
        self.device.command("vkQueuePresentKHR")(self.device.queue, info)


@contextlib.contextmanager
def application(extensions=(), layers=()):
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in a C host
    os.environ.pop("DISPLAY", None)
    with Instance([*EXTENSIONS, *extensions], layers) as instance:
        with Device(instance, "VK_KHR_swapchain", "timelineSemaphore") as device:
            yield (app := Application(instance, device))
        for surface in app.surfaces:
            instance.raw("vkDestroySurfaceKHR")(instance.handle, surface, ffi.NULL)


class Swapchain:
    def __init__(self, app, surface, extent, format="B8G8R8A8_UNORM", count=3, old=None):
        self.app, self.device, self.extent, self.format = app, app.device, extent, format
        info = vk.VkSwapchainCreateInfoKHR(
            surface=surface,
            minImageCount=count,
            imageFormat=getattr(vk, f"VK_FORMAT_{format}"),
            imageExtent=vk.VkExtent2D(*extent),
            imageArrayLayers=1,
            imageUsage=vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
            preTransform=vk.VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
            compositeAlpha=vk.VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
            presentMode=vk.VK_PRESENT_MODE_FIFO_KHR,
            oldSwapchain=old and old.handle,
        )
        self.handle = app.call("CreateSwapchain", info, None)
        self.device.own(self.handle, self.device.command("vkDestroySwapchainKHR"))
        self.images = list(app.call("GetSwapchainImages", self.handle))

    def acquire(self, timeout=FOREVER):
        fence = self.device.create("Fence")
        index = self.app.call("AcquireNextImage", self.handle, timeout, None, fence)
        self.device.wait(fence)
        return index

    def painting(self, image, rgba):
        """Commands that leave these pixels ready to present."""
        texels = rgba[..., [2, 1, 0, 3]] if self.format.startswith("B") else rgba
        source, general = Buffer(self.device, texels), vk.VK_IMAGE_LAYOUT_GENERAL
        region = vk.VkBufferImageCopy(
            imageSubresource=vk.VkImageSubresourceLayers(1, 0, 0, 1),
            imageExtent=vk.VkExtent3D(*self.extent, 1),
        )
        with self.device.record() as commands:
            _transition(commands, image, vk.VK_IMAGE_LAYOUT_UNDEFINED, general)
            vk.vkCmdCopyBufferToImage(commands, source.handle, image, general, 1, [region])
            _transition(commands, image, general, vk.VK_IMAGE_LAYOUT_PRESENT_SRC_KHR)
        return commands

    def frame(self, rgba):
        """Acquire, paint and present, ordered by semaphores alone."""
        acquired, painted = (self.device.create("Semaphore") for _ in range(2))
        info = vk.VkAcquireNextImageInfoKHR(
            swapchain=self.handle, timeout=FOREVER, semaphore=acquired, deviceMask=1
        )
        info.sType = 1000060010  # the binding's is wrong
        output, acquire = ffi.new("uint32_t *"), self.app.instance.raw("vkAcquireNextImage2KHR")
        assert acquire(self.device.handle, ffi.addressof(info), output) == vk.VK_SUCCESS
        index = output[0]
        self.device.submit(
            self.painting(self.images[index], rgba),
            pWaitSemaphores=[acquired],
            pWaitDstStageMask=[vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT],
            pSignalSemaphores=[painted],
        )
        self.app.present((self, index), pWaitSemaphores=[painted])


def _transition(commands, image, old, new):
    stage, access = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, vk.VK_ACCESS_MEMORY_WRITE_BIT
    barrier = vk.VkImageMemoryBarrier(
        srcAccessMask=access,
        dstAccessMask=access,
        oldLayout=old,
        newLayout=new,
        image=image,
        subresourceRange=vk.VkImageSubresourceRange(1, 0, 1, 0, 1),
    )
    vk.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, None, 0, None, 1, [barrier])


def noise(extent, seed=0):
    return np.random.default_rng(seed).integers(256, size=(*extent[::-1], 4), dtype=np.uint8)


def packed(rgba, widths=(8, 8, 8)):
    """As a true-colour window holds them, with red in the highest bits."""
    pixels = np.zeros(rgba.shape[:2], np.uint32)
    for channel, bits in enumerate(widths):
        scaled = np.rint(rgba[..., channel] / 255 * (2**bits - 1))
        pixels = pixels << bits | scaled.astype(np.uint32)
    return pixels
