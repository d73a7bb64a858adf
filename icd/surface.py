"""Surfaces, and what they support. Every queue can present."""

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.instance import Instance, PhysicalDevice, Record
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.capabilities.limits import MAX_EXTENT
from vkscope.runtime.device.device import Device
from vkscope.runtime.presentation.surface import Surface
from vkscope.runtime.presentation.swapchain import CHANNELS, MAX_IMAGES, MIN_IMAGES
from vkscope.runtime.presentation.x11 import X11Surface
from vkscope.runtime.presentation.xcb import Connection, XlibConnection

# There is no vertical blank to wait for, so they are all the same.
PRESENT_MODES = (
    constants.VK_PRESENT_MODE_IMMEDIATE_KHR,
    constants.VK_PRESENT_MODE_MAILBOX_KHR,
    constants.VK_PRESENT_MODE_FIFO_KHR,
    constants.VK_PRESENT_MODE_FIFO_RELAXED_KHR,
)
_USAGE = (
    constants.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | constants.VK_IMAGE_USAGE_TRANSFER_DST_BIT
    | constants.VK_IMAGE_USAGE_SAMPLED_BIT
    | constants.VK_IMAGE_USAGE_STORAGE_BIT
    | constants.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    | constants.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
)
_CHOSEN_BY_SWAPCHAIN = (0xFFFFFFFF, 0xFFFFFFFF)
_LARGEST = (MAX_EXTENT, MAX_EXTENT)


def _required(surface: Surface | None) -> Surface:
    """The registry lets some queries omit it, for an extension that we do not offer."""
    if surface is None:
        raise InvalidUsageError("surface must be a VkSurfaceKHR, but is VK_NULL_HANDLE")
    return surface


@entry_point
def vkCreateHeadlessSurfaceEXT(instance: Instance, info: Struct) -> Surface:
    return Surface()


@entry_point
def vkCreateXcbSurfaceKHR(instance: Instance, info: Struct) -> Surface:
    return X11Surface(Connection(info.connection), info.window)


@entry_point
def vkCreateXlibSurfaceKHR(instance: Instance, info: Struct) -> Surface:
    return X11Surface(XlibConnection(info.dpy), info.window)


@entry_point
def vkGetPhysicalDeviceXcbPresentationSupportKHR(
    physical_device: PhysicalDevice, family: int, connection: int, visual: int
) -> bool:
    return visual in Connection(connection).visuals()


@entry_point
def vkGetPhysicalDeviceXlibPresentationSupportKHR(
    physical_device: PhysicalDevice, family: int, display: int, visual: int
) -> bool:
    return visual in XlibConnection(display).visuals()


@entry_point
def vkGetPhysicalDeviceSurfaceSupportKHR(
    physical_device: PhysicalDevice, family: int, surface: Surface
) -> bool:
    return surface.is_supported()


@entry_point
def vkGetPhysicalDeviceSurfaceCapabilitiesKHR(
    physical_device: PhysicalDevice, surface: Surface
) -> Record:
    extent = surface.extent()
    return {
        "minImageCount": MIN_IMAGES,
        "maxImageCount": MAX_IMAGES,
        "currentExtent": extent or _CHOSEN_BY_SWAPCHAIN,
        "minImageExtent": extent or (1, 1),
        "maxImageExtent": extent or _LARGEST,
        "maxImageArrayLayers": 1,
        "supportedTransforms": constants.VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        "currentTransform": constants.VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        "supportedCompositeAlpha": constants.VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
        "supportedUsageFlags": _USAGE,
    }


@entry_point
def vkGetPhysicalDeviceSurfaceCapabilities2KHR(
    physical_device: PhysicalDevice, info: Struct
) -> Record:
    return vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical_device, _required(info.surface))


@entry_point
def vkGetPhysicalDeviceSurfaceFormatsKHR(
    physical_device: PhysicalDevice, surface: Surface | None
) -> list[Record]:
    space = constants.VK_COLOR_SPACE_SRGB_NONLINEAR_KHR
    return [{"format": constants.value_of(str(each)), "colorSpace": space} for each in CHANNELS]


@entry_point
def vkGetPhysicalDeviceSurfaceFormats2KHR(
    physical_device: PhysicalDevice, info: Struct
) -> list[Record]:
    return vkGetPhysicalDeviceSurfaceFormatsKHR(physical_device, info.surface)


@entry_point
def vkGetPhysicalDeviceSurfacePresentModesKHR(
    physical_device: PhysicalDevice, surface: Surface | None
) -> list[int]:
    return list(PRESENT_MODES)


@entry_point
def vkGetPhysicalDevicePresentRectanglesKHR(
    physical_device: PhysicalDevice, surface: Surface
) -> list[Record]:
    return [{"offset": (0, 0), "extent": surface.extent() or _LARGEST}]


@entry_point
def vkGetDeviceGroupPresentCapabilitiesKHR(device: Device) -> Record:
    return {"presentMask": [1], "modes": constants.VK_DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR}


@entry_point
def vkGetDeviceGroupSurfacePresentModesKHR(device: Device, surface: Surface) -> int:
    return constants.VK_DEVICE_GROUP_PRESENT_MODE_LOCAL_BIT_KHR
