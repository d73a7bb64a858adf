"""What a descriptor reaches of a resource's bytes, as an array of the shader's values."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.tools.capture.model import Binding, Bytes, Element, Resource, blocks_of, size_of
from vkscope.tools.capture.validation import texel_bytes

PLAIN_FORMAT = re.compile(r"R(8|16|32|64)(G\1(B\1(A\1)?)?)?_(UNORM|SNORM|UINT|SINT|SFLOAT)")
_KINDS = {"UNORM": "u", "UINT": "u", "SNORM": "i", "SINT": "i", "SFLOAT": "f"}


def of(resource: Resource, binding: Binding, element: Element, whole: Bytes) -> NDArray[Any]:
    """A view of `whole`. Of an image, it is the view's first level."""
    image, view = resource.image, element.view
    if not (image and view and element.format):
        data = whole[element.offset :][: element.size]
        if element.format:
            size = texel_bytes(element.format)  # A view may end in a part of a texel.
            return texels(data[: len(data) // size * size].reshape(-1, size), element.format)
        scalar = np.dtype(binding.scalar or np.uint8)
        return data if len(data) % scalar.itemsize else data.view(scalar)
    level = [each for each in image.levels if each.aspect == view.aspect][view.first_level]
    blocks = whole[level.offset :][: size_of(image, level)]
    blocks = blocks.reshape(*blocks_of(image, level), level.block_size)
    if view.type != "3D":
        blocks = blocks[view.first_layer :][: view.layer_count]
    if view.type.startswith("1D"):
        blocks = blocks[:, 0]
    return texels(blocks[0] if view.type in ("1D", "2D") else blocks, element.format)


def texels(blocks: Bytes, format: str) -> NDArray[Any]:
    """The last axis has the channels, or the bytes where the format has no NumPy type."""
    plain = PLAIN_FORMAT.fullmatch(format)
    return blocks.view(f"{_KINDS[plain[5]]}{int(plain[1]) // 8}") if plain else blocks


def swizzles(element: Element) -> bool:
    """Of a view whose format is plain."""
    assert element.view and element.format
    stored = re.findall(r"([RGBA])\d", element.format)
    return element.view.swizzle != (*stored, *("ZERO", "ZERO", "ZERO", "ONE")[len(stored) :])
