"""Image views and texel buffer views: from texel coordinates to blocks in memory.

A view is checked against its image when it is made, so a coordinate within a view's `Grid` always
lies within the view's memory. A texel buffer is a 1D image of one level.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.images.formats import Aspect, Format
from vkscope.runtime.resources.images.image import Image, Level, Subresources
from vkscope.runtime.resources.images.sampler import Conversion
from vkscope.runtime.resources.memory.allocation import MemoryRange

if TYPE_CHECKING:
    from vkscope.runtime.resources.images.texels import Array


class ViewType(enum.Enum):
    """VkImageViewType."""

    D1 = 0
    D2 = 1
    D3 = 2
    CUBE = 3
    D1_ARRAY = 4
    D2_ARRAY = 5
    CUBE_ARRAY = 6


class Swizzle(enum.IntEnum):
    """VkComponentSwizzle."""

    IDENTITY = 0
    ZERO = 1
    ONE = 2
    R = 3
    G = 4
    B = 5
    A = 6


IDENTITY = (Swizzle.IDENTITY,) * 4
CUBE_FACES = 6


_Count = TypeVar("_Count")


@frozen
class Grid(Generic[_Count]):
    """A mip level of a view."""

    width: _Count
    height: _Count
    slices: _Count
    start: _Count  # texel blocks before it in the view's memory

    @property
    def sides(self) -> tuple[_Count, _Count, _Count]:
        return self.width, self.height, self.slices


@dataclass(frozen=True, eq=False)
class ViewTraits:
    """All of a view that code is specialised on, which its size is not. Equal ones are one."""

    format: Format  # of the plane that shaders see
    type: ViewType
    samples: int
    has_mipmaps: bool
    swizzle: tuple[Swizzle, ...]  # constants and stored components only
    conversion: Conversion | None = None  # of a planar format

    @property
    def is_cube(self) -> bool:
        return self.type in (ViewType.CUBE, ViewType.CUBE_ARRAY)

    @property
    def is_array(self) -> bool:
        return self.type in (ViewType.D1_ARRAY, ViewType.D2_ARRAY, ViewType.CUBE_ARRAY)

    @property
    def dimensions(self) -> int:
        return {ViewType.D1: 1, ViewType.D1_ARRAY: 1, ViewType.D3: 3}.get(self.type, 2)


class View(Named):
    def __init__(
        self,
        format: Format,
        type: ViewType,
        grids: list[Grid[int]],
        samples: int = 1,
        swizzle: tuple[Swizzle, ...] = IDENTITY,
        conversion: Conversion | None = None,
    ) -> None:
        super().__init__()
        self.format, self.grids = format, grids
        self.traits = _traits(format, type, samples, len(grids) > 1, swizzle, conversion)

    @cached_property
    def geometry(self) -> Array:
        """The grids as rows of 32-bit words."""
        return np.array([(*grid.sides, grid.start) for grid in self.grids], np.uint32)

    @property
    def range(self) -> MemoryRange:
        """The memory from which `Grid.start` counts."""
        raise NotImplementedError

    def uses(self) -> Iterator[Named]:
        yield self
        yield from self.range.uses()

    def note_device_write(self) -> None:
        self.range.note_device_write()

    @property
    def data(self) -> Array:
        return self.range.data

    @property
    def blocks(self) -> Array:
        return self.data.view(self.format.block_type)


class ImageView(View):
    kind = "image view"

    def __init__(
        self,
        image: Image,
        type: ViewType,
        format: Format,
        subresources: Subresources,
        swizzle: tuple[Swizzle, ...] = IDENTITY,
    ) -> None:
        self.image = image
        self.subresources = subresources
        self.declared_format = format  # with both planes, for an attachment
        # A view of both depth and stencil is only for attachments, which go by `subresources`.
        aspect = next(iter(subresources.aspects), subresources.aspects)
        levels = [image.level(aspect, index) for index in subresources.levels]
        plane = format.planes.get(Aspect.COLOR if image.format.is_planar else aspect)
        stored = image.level(aspect, 0).format
        if plane is None or plane.size != stored.size or plane.block > stored.block:
            raise InvalidUsageError(f"{image} is {image.format} and cannot be viewed as {format}")
        if not levels:
            raise InvalidUsageError(f"a view of {image} has no mip levels")
        self._span = levels[0].offset, sum(level.slices * level.slice_pitch for level in levels)
        super().__init__(
            plane,
            type,
            [self._grid(level, type, plane) for level in levels],
            image.samples,
            swizzle,
        )
        width, height, _ = image.extent
        if self.traits.is_cube and (len(subresources.layers) % CUBE_FACES or width != height):
            raise InvalidUsageError(
                f"a cube view needs square faces in sixes, not {len(subresources.layers)} layers "
                f"of {width}x{height}"
            )

    def twin(self) -> ImageView:
        """Another view of the same texels, with a number of its own and no name."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        Named.__init__(twin)
        return twin

    @property
    def range(self) -> MemoryRange:
        return self.image.range.slice(*self._span)

    def image_aspect(self, aspect: Aspect) -> Aspect:
        """What an attachment's aspect is to the image, in which its colour may be one plane."""
        return self.subresources.aspects if self.image.format.is_planar else aspect

    def _grid(self, level: Level, type: ViewType, format: Format) -> Grid[int]:
        slices = range(level.slices) if type is ViewType.D3 else self.subresources.layers
        if not slices or slices.stop > level.slices:
            raise InvalidUsageError(
                f"{self.image} has {level.slices} layers; a view cannot have {len(slices)} "
                f"from layer {slices.start}"
            )
        # An uncompressed view of a compressed image has a texel for each block.
        width, height = level.extent[:2] if format.compression else (level.columns, level.rows)
        start = (level.offset - self._span[0] + slices.start * level.slice_pitch) // format.size
        return Grid(width, height, len(slices), start)


class PlanarView(ImageView):
    """Of all the planes of an image at once."""

    def __init__(
        self, image: Image, type: ViewType, swizzle: tuple[Swizzle, ...], conversion: Conversion
    ) -> None:
        format = self.declared_format = image.format
        self.image, self.subresources = image, Subresources(format.aspects)
        self._span = 0, image.size
        View.__init__(self, format, type, [Grid(*image.extent, 0)], 1, swizzle, conversion)


class TexelBufferView(View):
    kind = "buffer view"

    def __init__(self, range: MemoryRange, format: Format) -> None:
        elements = range.size // format.size
        super().__init__(format, ViewType.D1, [Grid(elements, 1, 1, 0)])
        self._range = range.slice(0, elements * format.size)

    @property
    def range(self) -> MemoryRange:
        return self._range


@cache
def _traits(
    format: Format,
    type: ViewType,
    samples: int,
    has_mipmaps: bool,
    swizzle: tuple[Swizzle, ...],
    conversion: Conversion | None,
) -> ViewTraits:
    sources = tuple(
        _source(Swizzle(Swizzle.R + index) if chosen is Swizzle.IDENTITY else chosen, format)
        for index, chosen in enumerate(swizzle)
    )
    return ViewTraits(format, type, samples, has_mipmaps, sources, conversion)


def _source(swizzle: Swizzle, format: Format) -> Swizzle:
    """Replace a component that the format lacks by its constant."""
    if swizzle - Swizzle.R < format.components:
        return swizzle
    return Swizzle.ONE if swizzle is Swizzle.A else Swizzle.ZERO
