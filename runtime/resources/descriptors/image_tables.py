"""Images as plain buffers, for programs whose image instructions have been expanded.

Each view stands in its own binding as its bytes. Beside that binding stands a read-only table with
a record for each element: rows of four 32-bit words, a `Header` and then a `Grid` for each level.
An element that holds nothing, or lies past the array's end, reads as zeros.
"""

import enum
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.sets import InlineBlock
from vkscope.runtime.resources.images.sampler import SamplerState
from vkscope.runtime.resources.images.view import ViewTraits

Binding: TypeAlias = tuple[int, int]
Descriptors: TypeAlias = Mapping[Binding, Sequence[Descriptor]]

_Parts: TypeAlias = tuple[ViewTraits | None, SamplerState | None]  # of a `Kind`

_ROW = struct.Struct("4I")
ROW_SIZE = _ROW.size
_MOST_LEVELS = 15


class Header(enum.IntEnum):
    """Byte offsets in a record's first row."""

    KIND = 0  # one more than its place in `ImageBinding.kinds`
    LEVELS = 4


@frozen
class Kind:
    view: ViewTraits | None
    sampler: SamplerState | None


@frozen
class ImageBinding:
    """All that code depends on: which kinds a binding holds, but not where, nor how large."""

    binding: Binding
    kinds: tuple[Kind, ...]
    is_single: bool  # it has just one element

    @property
    def record_size(self) -> int:
        has_mipmaps = any(kind.view and kind.view.has_mipmaps for kind in self.kinds)
        return ROW_SIZE * (1 + (_MOST_LEVELS if has_mipmaps else 1))


def table_binding(binding: Binding) -> Binding:
    """No application has a negative set."""
    return ~binding[0], binding[1]


def images_as_buffers(descriptors: Descriptors) -> tuple[tuple[ImageBinding, ...], Descriptors]:
    """What to expand a program for, and the descriptors that it then needs."""
    bindings, replaced = [], dict(descriptors)
    for binding, array in sorted(descriptors.items()):
        images = {
            element: each
            for element, each in enumerate(array)
            if isinstance(each, ImageDescriptor) and (each.view or each.sampler)
        }
        if images:
            described, table = _describe(binding, images, len(array))
            bindings.append(described)
            replaced[binding] = [x.view if isinstance(x, ImageDescriptor) else x for x in array]
            replaced[table_binding(binding)] = [table]
    return tuple(bindings), replaced


def _describe(
    binding: Binding, images: Mapping[int, ImageDescriptor], count: int
) -> tuple[ImageBinding, InlineBlock]:
    parts = [
        (x.view.traits if x.view else None, x.sampler.state if x.sampler else None)
        for x in images.values()
    ]
    described, numbers = _binding_of(binding, frozenset(parts), count == 1)
    size = described.record_size
    table = bytearray((max(images) + 1) * size)
    for (element, image), kind in zip(images.items(), parts, strict=True):
        grids = image.view.grids if image.view else ()
        _ROW.pack_into(table, element * size, numbers[kind], len(grids), 0, 0)
        for row, grid in enumerate(grids, 1):
            _ROW.pack_into(table, element * size + row * ROW_SIZE, *grid.sides, grid.start)
    return described, InlineBlock(np.frombuffer(table, np.uint8))


@lru_cache(maxsize=1024)  # Some applications write their descriptors anew for each frame.
def _binding_of(
    binding: Binding, parts: frozenset[_Parts], is_single: bool
) -> tuple[ImageBinding, Mapping[_Parts, int]]:
    """With each kind's number. They are sorted, so that moving images about needs no new code."""
    ordered = sorted(parts, key=repr)
    described = ImageBinding(binding, tuple(Kind(*each) for each in ordered), is_single)
    return described, {each: number for number, each in enumerate(ordered, 1)}
