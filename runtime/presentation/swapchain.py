"""Swapchains: each image is free, then the application's, then queued, then free again.

Presenting is a command, so it follows its queue's earlier work and its own waits. It copies the
image to the surface and frees it. Acquiring waits on the host for a free image, which is therefore
ready at once.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import DeviceLostError, DriverError, InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.heap import MEMORY_TYPES
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.device.device import Device
from vkscope.runtime.presentation.surface import Extent, Surface, SurfaceLostError
from vkscope.runtime.resources.images.formats import FORMATS, Aspect, Format
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.images.region import Layers
from vkscope.runtime.resources.memory.allocation import Memory

MIN_IMAGES, MAX_IMAGES = 2, 16
# Where red, green and blue are among a texel's four bytes.
CHANNELS = {
    FORMATS[f"{layout}_{encoding}"]: channels
    for layout, channels in (("B8G8R8A8", slice(2, None, -1)), ("R8G8B8A8", slice(3)))
    for encoding in ("SRGB", "UNORM")
}


class OutOfDateError(DriverError):
    """Has no message: windows are resized all the time."""

    result = "VK_ERROR_OUT_OF_DATE_KHR"


class WindowInUseError(DriverError):
    result = "VK_ERROR_NATIVE_WINDOW_IN_USE_KHR"


class Swapchain(Named):
    kind = "swapchain"

    def __init__(
        self,
        device: Device,
        surface: Surface,
        format: Format,
        extent: Extent,
        count: int,
        *,
        is_concurrent: bool = False,
    ) -> None:
        super().__init__()
        if (rival := surface.swapchain) and surface.monitor and not surface.monitor.closed:
            raise WindowInUseError(f"{surface} has {rival}: destroy it, or pass it as oldSwapchain")
        if device.settings.screenshots and not surface.screenshots:
            from vkscope.runtime.presentation.screenshots import Screenshots  # Pillow is large.

            surface.screenshots = Screenshots(device.settings.screenshots)
        self.device: Device = device
        self.surface = surface
        self.extent = extent
        self.images = [
            Image(format, (*extent, 1), is_concurrent=is_concurrent) for _ in range(count)
        ]
        size = self.images[0].size
        self._memory = Memory(device, count * size, MEMORY_TYPES[0])
        for index, image in enumerate(self.images):
            image.bind(self._memory, index * size)
        self._free = deque(range(count))
        self._acquired: set[int] = set()
        self._queued: list[int] = []
        self._out_of_date = False
        self._loss: str | None = None  # why showing an image failed
        self._showing = threading.Lock()
        surface.swapchain, surface.monitor = self, device.monitor

    def alias(self, image: Image, index: int) -> None:
        """Bind the application's own image to the memory of one of ours."""
        if index >= len(self.images):
            raise InvalidUsageError(f"{self} has {len(self.images)} images, so no image {index}")
        image.bind(self._memory, self.images[index].range.offset)

    def check(self) -> None:
        """Raises unless images can still be presented. Either failure is for good."""
        if self._loss:
            raise SurfaceLostError(self._loss)
        self._out_of_date |= self.surface.extent() not in (None, self.extent)
        if self._out_of_date:
            raise OutOfDateError

    def acquire(self, timeout: float | None) -> int | None:
        """The index of a free image, or None if there is none within `timeout` seconds."""
        if self.surface.swapchain is not self:
            raise OutOfDateError
        self.check()
        if timeout is None and len(self._acquired) == len(self.images):
            raise InvalidUsageError(f"every image of {self} is acquired: the wait would never end")
        if not self.device.monitor.wait(lambda: bool(self._free), timeout):
            return None
        if self.device.monitor.closed:
            raise DeviceLostError
        index = self._free.popleft()
        self._acquired.add(index)
        return index

    def expect_acquired(self, index: int) -> None:
        if index not in self._acquired:
            raise InvalidUsageError(f"image {index} of {self} is not acquired")

    def release(self, index: int) -> None:
        """The application gives the image up, and a `Present` must follow."""
        self._acquired.discard(index)
        self._queued.append(index)

    def await_screenshots(self) -> None:
        """The application may exit at any time, and need not wait for its presents first."""
        if self._queued and self.surface.screenshots:
            self.device.settle()

    def present(self, index: int) -> None:
        """On a queue's thread. A failure is kept for the application's next call."""
        with self._showing:
            if not self._memory.freed:
                self._queued.remove(index)
                Layers(self.images[index], Aspect.COLOR).whole().note_load()
                self._save(index)
                self._show(index)
        self._free.append(index)
        self.device.monitor.notify()

    def _pixels(self, index: int) -> NDArray[np.uint8]:
        region = Layers(self.images[index], Aspect.COLOR).whole()
        texels = region.span.data.reshape(*self.extent[::-1], -1)
        return texels[..., CHANNELS[region.format]]

    def _save(self, index: int) -> None:
        if self.surface.screenshots:
            self.surface.screenshots.save(self._pixels(index))

    def _show(self, index: int) -> None:
        if not (self._out_of_date or self._loss):
            try:
                self.surface.show(self._pixels(index))
            except SurfaceLostError as error:
                self._loss = str(error)

    def retire(self) -> None:
        """No more images can be acquired, though those that were may be presented."""
        if self.surface.swapchain is self:
            self.surface.swapchain = None

    def destroy(self) -> None:
        """Afterwards the application may close its connection, so queued images are not shown.

        It must have finished drawing them, so they can be saved.
        """
        self.retire()
        self.await_screenshots()
        with self._showing:
            while self._queued and not self.device.monitor.lost:
                self._save(self._queued.pop(0))
            self._memory.free()


@frozen
class Present(Command):
    name = "vkQueuePresentKHR"
    images: Sequence[tuple[Swapchain, int]]

    def uses(self) -> Iterator[Named]:
        return (swapchain for swapchain, _ in self.images)

    def execute(self, context: Context) -> None:
        for swapchain, index in self.images:
            if ordering := context.events.ordering:
                ordering.present(swapchain.images[index])
            swapchain.present(index)
