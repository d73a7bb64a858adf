"""Swapchains: creating them, acquiring their images and presenting those."""

from vkscope.icd import constants
from vkscope.icd.boundary import Result, Struct, entry_point, results
from vkscope.icd.format import format_of, image_limits
from vkscope.icd.surface import PRESENT_MODES
from vkscope.icd.sync import Semaphore
from vkscope.runtime.base.errors import (
    DriverError,
    InitializationError,
    InvalidInitializationError,
    InvalidUsageError,
)
from vkscope.runtime.capabilities.limits import MAX_EXTENT
from vkscope.runtime.device.device import Device
from vkscope.runtime.device.queue import Queue, Submission
from vkscope.runtime.presentation.surface import SurfaceLostError
from vkscope.runtime.presentation.swapchain import (
    CHANNELS,
    MAX_IMAGES,
    MIN_IMAGES,
    Present,
    Swapchain,
)
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.sync import BinarySemaphore, Fence

_FOREVER = 2**64 - 1


def _check(info: Struct) -> None:
    width, height = info.imageExtent.width, info.imageExtent.height
    for member, value, limit in (
        ("width", width, MAX_EXTENT),
        ("height", height, MAX_EXTENT),
        ("minImageCount", info.minImageCount, MAX_IMAGES),
        ("imageArrayLayers", info.imageArrayLayers, 1),
    ):
        if not 1 <= value <= limit:
            raise InvalidInitializationError(
                f"the swapchain's {member} is {value}, not from 1 to {limit}"
            )
    for enumeration, value, offered in (
        ("VkFormat", info.imageFormat, [constants.value_of(str(each)) for each in CHANNELS]),
        ("VkColorSpaceKHR", info.imageColorSpace, [constants.VK_COLOR_SPACE_SRGB_NONLINEAR_KHR]),
        ("VkPresentModeKHR", info.presentMode, PRESENT_MODES),
    ):
        if value not in offered:
            name = constants.name_of(enumeration, value)
            raise InvalidInitializationError(f"{info.surface} does not support {name}")
    mutable = info.flags & constants.VK_SWAPCHAIN_CREATE_MUTABLE_FORMAT_BIT_KHR
    image_limits(
        format_of(info.imageFormat),
        constants.VK_IMAGE_TYPE_2D,
        constants.VK_IMAGE_TILING_OPTIMAL,
        info.imageUsage,
        constants.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT if mutable else 0,
    )


def _binary(semaphore: Semaphore) -> BinarySemaphore:
    if not isinstance(semaphore, BinarySemaphore):
        raise InvalidUsageError(f"{semaphore} is a timeline: swapchains use binary semaphores")
    return semaphore


@entry_point
def vkCreateSwapchainKHR(device: Device, info: Struct) -> Swapchain:
    if info.oldSwapchain:
        info.oldSwapchain.retire()  # even if the new one cannot be created
    _check(info)
    info.surface.extent()  # raises if the window has gone
    if not info.surface.is_supported():
        raise InitializationError(f"{info.surface} is not a window of 16- or 32-bit true colour")
    extent = info.imageExtent.width, info.imageExtent.height
    count = max(info.minImageCount, MIN_IMAGES)
    is_concurrent = info.imageSharingMode == constants.VK_SHARING_MODE_CONCURRENT
    format = format_of(info.imageFormat)
    return Swapchain(device, info.surface, format, extent, count, is_concurrent=is_concurrent)


@entry_point
def vkDestroySwapchainKHR(device: Device, swapchain: Swapchain) -> None:
    swapchain.destroy()


@entry_point
def vkGetSwapchainImagesKHR(device: Device, swapchain: Swapchain) -> list[Image]:
    return swapchain.images


@entry_point
def vkAcquireNextImageKHR(
    device: Device,
    swapchain: Swapchain,
    timeout: int,
    semaphore: Semaphore | None,
    fence: Fence | None,
) -> int | Result:
    binary = _binary(semaphore) if semaphore else None
    index = swapchain.acquire(None if timeout == _FOREVER else timeout / 1e9)
    if index is None:
        return Result(constants.VK_TIMEOUT if timeout else constants.VK_NOT_READY)
    points = [binary.next_signal()] if binary else []
    if fence:
        points.append(fence.point)
    if ordering := device.events.ordering:
        ordering.acquire(swapchain.images[index], points)
    for point in points:
        point.timeline.counter.advance(point.value)
    device.monitor.notify()
    return index


@entry_point
def vkAcquireNextImage2KHR(device: Device, info: Struct) -> int | Result:
    return vkAcquireNextImageKHR(device, info.swapchain, info.timeout, info.semaphore, info.fence)


def _status(swapchain: Swapchain) -> int:
    try:
        swapchain.check()
    except DriverError as error:
        return results.report("vkQueuePresentKHR", error)
    return constants.VK_SUCCESS


@entry_point
def vkQueuePresentKHR(queue: Queue, info: Struct) -> int:
    """A request that a surface rejects still waits for its semaphores and gives up its image."""
    images = list(zip(info.pSwapchains, info.pImageIndices, strict=True))
    semaphores = list(map(_binary, info.pWaitSemaphores))
    for swapchain, index in images:
        swapchain.expect_acquired(index)
    statuses = [_status(swapchain) for swapchain, _ in images]
    for swapchain, index in images:
        swapchain.release(index)
    waits = [semaphore.next_wait() for semaphore in semaphores]
    queue.submit(Submission([Present(images)], waits))
    for swapchain, _ in images:
        swapchain.await_screenshots()
    info.write("pResults", statuses)
    lost = constants.value_of(SurfaceLostError.result)
    return lost if lost in statuses else min(statuses, default=constants.VK_SUCCESS)
