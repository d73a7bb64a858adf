"""Block-compressed formats: each lane decodes only the texel that it wants from its own block.

BC1 to BC5 are here, interpolated in real numbers as the Khronos Data Format Specification has
them. BC6H and BC7 are in `bptc`.
"""

import numpy as np

from vkscope.runtime.resources.images import bptc, packing, texels
from vkscope.runtime.resources.images.formats import FORMATS, Format, Numeric
from vkscope.runtime.resources.images.texels import Array

# The second endpoint's weight for each index, in a block's two modes. NaN marks a constant.
_COLOR_WEIGHTS = np.array([[0, 1, 1 / 2, np.nan], [0, 1, 1 / 3, 2 / 3]], np.float32)
_CHANNEL_WEIGHTS = np.array(
    [[0, 1, *np.arange(1, 5) / 5, np.nan, np.nan], [0, 1, *np.arange(1, 7) / 7]], np.float32
)


def decode(format: Format, blocks: Array, texel: Array) -> Array:
    """`texel` counts from 0 to 15, along the block's rows."""
    words = blocks.view(np.uint64).reshape(-1, format.size // 8).T
    match format.compression:
        case "BC1":
            values = _color(words[0], texel, may_be_transparent=True)[: format.components]
        case "BC2":
            values = _color(words[1], texel)
            values[3] = _bits(words[0], 4 * texel, 4) / 15
        case "BC3":
            values = _color(words[1], texel)
            values[3] = _channel(words[0], texel, signed=False)
        case "BC4" | "BC5":
            values = np.stack([_channel(word, texel, format.is_signed) for word in words])
        case "BC6":
            values = bptc.decode_bc6h(words, texel, format.is_signed)
        case _:
            values = bptc.decode_bc7(words, texel)
    if format.numeric is Numeric.SRGB:
        values[:3] = packing.srgb_to_linear(values[:3])
    return values


def _bits(word: Array, first: Array | int, count: int) -> Array:
    return (word.view(np.int64) >> first) & (1 << count) - 1


def _color(word: Array, texel: Array, may_be_transparent: bool = False) -> Array:
    packed = [_bits(word, first, 16).astype(np.uint16) for first in (0, 16)]
    first, second = (texels.decode(FORMATS["R5G6B5_UNORM_PACK16"], end) for end in packed)
    has_four_colors = (packed[0] > packed[1]) | (not may_be_transparent)
    weight = _COLOR_WEIGHTS[has_four_colors.astype(np.intp), _bits(word, 32 + 2 * texel, 2)]
    opaque = np.vstack([first * (1 - weight) + second * weight, np.ones_like(weight)])
    return np.where(np.isnan(weight), 0, opaque)


def _channel(word: Array, texel: Array, signed: bool) -> Array:
    format = FORMATS["R8_SNORM" if signed else "R8_UNORM"]
    packed = [_bits(word, first, 8).astype(format.field_type) for first in (0, 8)]
    first, second = (texels.decode(format, end)[0] for end in packed)
    index = _bits(word, 16 + 3 * texel, 3)
    weight = _CHANNEL_WEIGHTS[(packed[0] > packed[1]).astype(np.intp), index]
    extreme = np.where(index == 7, 1, -1 if signed else 0).astype(np.float32)
    return np.where(np.isnan(weight), extreme, first * (1 - weight) + second * weight)
