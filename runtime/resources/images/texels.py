"""`packing` for arrays of texel blocks.

Blocks are a flat array of the format's `block_type`. Values have the shape (components, lanes) and
the format's `texel_type`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.resources.images import packing
from vkscope.runtime.resources.images.formats import Format, Numeric

Array = NDArray[Any]
Lanes = Array | int  # an integer for each lane, or one for them all


@np.errstate(all="ignore")
def decode(format: Format, blocks: Array) -> Array:
    if is_uniform(format):
        fields = blocks[:, None].view(format.narrowest_word.dtype).T[_order(format)]
        values = packing.component(format, 0, EVALUATOR.number(np.ascontiguousarray(fields)))
        return _spread(values, fields.shape).view(format.texel_type)
    components = packing.unpack(format, words_of(format, blocks))
    return np.array([_spread(each, blocks.shape) for each in components]).view(format.texel_type)


@np.errstate(all="ignore")
def encode(format: Format, values: Array) -> Array:
    values = values.astype(format.texel_type, copy=False)
    if is_uniform(format):
        columns = np.empty(values.shape[::-1], format.narrowest_word.dtype)
        fields = _spread(packing.field_bits(format, 0, EVALUATOR.number(values)), values.shape)
        for column, field in zip(_order(format), fields, strict=True):
            columns[:, column] = field
        return columns.view(format.block_type)[:, 0]
    components = [EVALUATOR.number(each) for each in values]
    words = packing.pack(format, components, format.narrowest_word)
    return blocks_of(format, [EVALUATOR.number(_spread(each, values.shape[1:])) for each in words])


def _spread(number: Number, shape: tuple[int, ...]) -> Array:
    """Where every lane takes the same constant, as when all are NaNs, there is only a scalar."""
    held: Array = number.held
    return held if held.shape == shape else np.full(shape, held)


def words_of(format: Format, blocks: Array) -> list[Number]:
    """Of blocks in any shape. Narrow words are strided views, which cost NumPy no pass."""
    words = np.asarray(blocks)[..., None].view(format.narrowest_word.dtype)
    return [EVALUATOR.number(words[..., number]) for number in range(words.shape[-1])]


def blocks_of(format: Format, words: Numbers) -> Array:
    if len(words) == 1:
        return np.asarray(words[0].held)
    shape = np.broadcast_shapes(*[each.held.shape for each in words])
    columns = np.empty((*shape, len(words)), words[0].type.dtype)
    for number, word in enumerate(words):
        columns[..., number] = word.held
    return columns.view(format.block_type)[..., 0]


def is_uniform(format: Format) -> bool:
    """Whether its components are words that all convert alike, and so in one NumPy call."""
    return format.field_type is not None and format.numeric is not Numeric.SRGB


def _order(format: Format) -> list[int]:
    return [field.shift // field.bits for field in format.fields]
