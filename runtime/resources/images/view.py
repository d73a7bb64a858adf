"""Image views and texel buffer views: from texel coordinates to blocks in memory.

A view is checked against its image when it is made, so a coordinate within a view's `Grid` always
lies within the view's memory. A texel buffer is a 1D image of one level.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.images import compressed, texels
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.image import Image, Level, Subresources
from vkscope.runtime.resources.images.texels import Array, Lanes
from vkscope.runtime.resources.memory.allocation import MemoryRange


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


@dataclass(frozen=True)
class Grid:
    """The mip level that each lane uses. The last three count texel blocks."""

    width: Lanes
    height: Lanes
    slices: Lanes
    columns: Lanes
    rows: Lanes
    start: Lanes


class View(Named):
    def __init__(
        self,
        format: Format,
        type: ViewType,
        grids: list[Grid],
        samples: int = 1,
        swizzle: tuple[Swizzle, ...] = IDENTITY,
    ) -> None:
        super().__init__()
        self.format = format  # of the plane that shaders see
        self.type = type
        self.grids = grids
        self.samples = samples
        self.is_cube = type in (ViewType.CUBE, ViewType.CUBE_ARRAY)
        self.is_array = type in (ViewType.D1_ARRAY, ViewType.D2_ARRAY, ViewType.CUBE_ARRAY)
        self.dimensions = {ViewType.D1: 1, ViewType.D1_ARRAY: 1, ViewType.D3: 3}.get(type, 2)
        self._sources = [
            _source(Swizzle(Swizzle.R + index) if chosen is Swizzle.IDENTITY else chosen, format)
            for index, chosen in enumerate(swizzle)
        ]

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
    def blocks(self) -> Array:
        return self.range.data.view(self.format.block_type)

    def grid(self, level: Lanes) -> Grid:
        """Of a level that the view has."""
        if isinstance(level, int):
            return self.grids[level]
        columns = ([getattr(grid, field.name) for grid in self.grids] for field in fields(Grid))
        return Grid(*(np.take(column, level) for column in columns))

    def index(self, grid: Grid, x: Array, y: Lanes, slice: Lanes, sample: Lanes = 0) -> Array:
        """Where in `blocks` each texel is."""
        if self.format.compression:
            x, y = x // self.format.block, y // self.format.block
        row = y if _is_zero(slice) else slice * grid.rows + y
        index = x if _is_zero(row) else row * grid.columns + x
        if self.samples > 1:
            index = index * self.samples + sample
        return index if _is_zero(grid.start) else index + grid.start

    def fetch(self, grid: Grid, x: Array, y: Lanes, slice: Lanes, sample: Lanes = 0) -> Array:
        """The stored components of texels. One outside the grid gives some other texel."""
        blocks = self.blocks.take(self.index(grid, x, y, slice, sample), mode="clip")
        if self.format.compression:
            return compressed.decode(self.format, blocks, (y & 3) * 4 + (x & 3))
        return texels.decode(self.format, blocks)

    def present(self, values: Array) -> list[Array]:
        """Stored components as a shader receives them: completed to four, then swizzled."""
        return [
            values[source - Swizzle.R]
            if source >= Swizzle.R
            else np.full(values.shape[1], source is Swizzle.ONE, values.dtype)
            for source in self._sources
        ]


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
        plane = format.planes.get(aspect)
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
        if self.is_cube and (len(subresources.layers) % CUBE_FACES or width != height):
            raise InvalidUsageError(
                f"a cube view needs square faces in sixes, not {len(subresources.layers)} layers "
                f"of {width}x{height}"
            )

    @property
    def range(self) -> MemoryRange:
        return self.image.range.slice(*self._span)

    def _grid(self, level: Level, type: ViewType, format: Format) -> Grid:
        slices = range(level.slices) if type is ViewType.D3 else self.subresources.layers
        if not slices or slices.stop > level.slices:
            raise InvalidUsageError(
                f"{self.image} has {level.slices} layers; a view cannot have {len(slices)} "
                f"from layer {slices.start}"
            )
        # An uncompressed view of a compressed image has a texel for each block.
        width, height = level.extent[:2] if format.compression else (level.columns, level.rows)
        start = (level.offset - self._span[0] + slices.start * level.slice_pitch) // format.size
        return Grid(width, height, len(slices), level.columns, level.rows, start)


class TexelBufferView(View):
    kind = "buffer view"

    def __init__(self, range: MemoryRange, format: Format) -> None:
        elements = range.size // format.size
        if not elements:
            raise InvalidUsageError(f"{range.size} bytes hold no texel of {format}")
        super().__init__(format, ViewType.D1, [Grid(elements, 1, 1, elements, 1, 0)])
        self._range = range.slice(0, elements * format.size)

    @property
    def range(self) -> MemoryRange:
        return self._range


def _source(swizzle: Swizzle, format: Format) -> Swizzle:
    """Replace a component that the format lacks by its constant."""
    if swizzle - Swizzle.R < format.components:
        return swizzle
    return Swizzle.ONE if swizzle is Swizzle.A else Swizzle.ZERO


def _is_zero(value: Lanes) -> bool:
    return isinstance(value, int) and value == 0
