"""Images as plain buffers, for programs whose image instructions have been expanded.

Each view stands in its own binding as its bytes. Beside that binding stands a read-only table with
a record for each element: rows of four 32-bit words, a `Header` and then a `Grid` for each level.
An element that holds nothing, or lies past the array's end, reads as zeros.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.sets import InlineBlock
from vkscope.runtime.resources.images.sampler import SamplerState
from vkscope.runtime.resources.images.view import ViewTraits

Binding: TypeAlias = tuple[int, int]
Descriptors: TypeAlias = Mapping[Binding, Sequence[Descriptor]]

ROW_SIZE = 16
_MOST_LEVELS = 15


class Header(enum.IntEnum):
    """Byte offsets in a record's first row."""

    KIND = 0  # one more than its place in `ImageBinding.kinds`
    LEVELS = 4


@dataclass(frozen=True)
class Kind:
    view: ViewTraits | None
    sampler: SamplerState | None


@dataclass(frozen=True)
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
    kinds = [
        Kind(x.view.traits if x.view else None, x.sampler.state if x.sampler else None)
        for x in images.values()
    ]
    # Sorted, so that moving images about in an array needs no new code.
    described = ImageBinding(binding, tuple(sorted(set(kinds), key=repr)), count == 1)
    numbers = {kind: number for number, kind in enumerate(described.kinds, 1)}
    records = np.zeros((max(images) + 1, described.record_size // ROW_SIZE, 4), np.uint32)
    for (element, image), kind in zip(images.items(), kinds, strict=True):
        levels = len(image.view.grids) if image.view else 0
        records[element, 0, :2] = numbers[kind], levels
        if image.view:
            records[element, 1 : 1 + levels] = image.view.geometry
    return described, InlineBlock(records.view(np.uint8).reshape(-1))
