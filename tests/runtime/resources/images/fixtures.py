"""Images in a device's memory, with no Vulkan around them."""

import numpy as np

from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities.heap import MEMORY_TYPES
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.images.formats import FORMATS
from vkscope.runtime.resources.images.image import Image, Subresources
from vkscope.runtime.resources.images.view import ImageView, ViewType
from vkscope.runtime.resources.memory.allocation import Memory

GUARD = 64  # bytes of memory on each side of an image


def bound_image(name, extent, content=None, device=None, **options):
    image = Image(FORMATS[name], extent, **options)
    image.bind(Memory(device or Device(Settings()), image.size + 2 * GUARD, MEMORY_TYPES[0]), GUARD)
    if content is not None:
        image.range.write(np.asarray(content))
    return image


def view_of(image, type=ViewType.D2, **options):
    everything = Subresources(image.format.aspects, range(image.levels), range(image.layers))
    return ImageView(image, type, image.format, everything, **options)


def float_view(texels, type=ViewType.D2, extent=None, name="R32_SFLOAT", **options):
    """One component a texel. Without an extent, `texels` are the rows of a 2D image."""
    texels = np.array(texels, np.float32)
    return view_of(bound_image(name, extent or (*texels.shape[::-1], 1), texels, **options), type)


def lanes(*components, dtype=np.float32):
    return [np.array(each, dtype).reshape(-1) for each in components]
