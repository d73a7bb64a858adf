"""Sampler Y'CbCr conversion: chroma reconstruction, range expansion and the colour models.

Reconstruction is explicit, so a texel is whole before any filter sees it. A planar image has one
level and one layer, which puts its planes at offsets that follow from its width and height.
"""

from collections.abc import Callable

from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import F32
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.sampler import ColorModel, Conversion, Filter

_MOST = 255  # of an 8-bit component
_MIDDLE = 128
_BLACK, _LUMA_STEPS, _CHROMA_STEPS = 16, 219, 224  # of the narrow range
# The weights of red and of blue in luma.
_WEIGHTS = {
    ColorModel.BT_709: (0.2126, 0.0722),
    ColorModel.BT_601: (0.299, 0.114),
    ColorModel.BT_2020: (0.2627, 0.0593),
}


def reconstruct(
    format: Format,
    conversion: Conversion,
    size: tuple[Number, Number],
    at: tuple[Number, Number],
    load: Callable[[Number], Number],
) -> Numbers:
    """Cr, Y' and Cb, as R, G and B. `load` gives the component with some index in the image."""
    (width, height), (x, y) = size, at
    columns, rows, start = width >> 1, height >> 1, width * height

    def chroma(i: Number, j: Number) -> Numbers:
        index = j * columns + i
        if len(format.parts) == 2:
            return load(start + index * 2 + 1), load(start + index * 2)
        return load(start + columns * rows + index), load(start + index)

    if conversion.chroma_filter is Filter.NEAREST:
        red, blue = chroma(x >> 1, y >> 1)
    else:
        left, right, across = _neighbours(x, columns, conversion.is_midpoint[0])
        top, bottom, down = _neighbours(y, rows, conversion.is_midpoint[1])
        upper, lower = (_mix(chroma(left, j), chroma(right, j), across) for j in (top, bottom))
        red, blue = _mix(upper, lower, down)
    return red, load(y * width + x), blue


def _neighbours(luma: Number, count: Number, is_midpoint: bool) -> tuple[Number, Number, Number]:
    """The chroma samples on either side of a luma sample, and the weight of the second."""
    quarters = luma * 2 + 3 if is_midpoint else luma * 2 + 4  # from one sample before the first
    second = quarters >> 2
    return (second - 1).maximum(0), second.minimum(count - 1), (quarters & 3).to(F32) * 0.25


def _mix(first: Numbers, second: Numbers, weight: Number) -> Numbers:
    return [(b - a) * weight + a for a, b in zip(first, second, strict=True)]


def convert(conversion: Conversion, color: Numbers) -> list[Number]:
    """`color` has been swizzled."""
    red, luma, blue, alpha = color
    if conversion.model is ColorModel.RGB_IDENTITY:
        return list(color)
    if conversion.is_narrow:
        luma = (luma * _MOST - _BLACK) / _LUMA_STEPS
        red, blue = ((each * _MOST - _MIDDLE) / _CHROMA_STEPS for each in (red, blue))
    else:
        red, blue = (each - _MIDDLE / _MOST for each in (red, blue))
    if conversion.model is ColorModel.YCBCR_IDENTITY:
        return [red, luma, blue, alpha]
    of_red, of_blue = _WEIGHTS[conversion.model]
    red, blue = red * (2 - 2 * of_red), blue * (2 - 2 * of_blue)
    green = (red * of_red + blue * of_blue) / (1 - of_red - of_blue)
    return [luma + red, luma - green, luma + blue, alpha]
