"""An image, and where its texel blocks lie in memory.

Both tilings have one layout, with no padding. From the outside in: plane (depth before stencil),
mip level, slice, row, block, sample. A slice is an array layer or, in a 3D image, a depth slice;
no image has several of both, so 2D views of 3D images and copies between the two need no cases.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.resources.images.formats import Aspect, Format
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange

Triple = tuple[int, int, int]  # x, y, z


@frozen
class Level:
    """One mip level of one plane, with all its slices. Offsets and pitches are in bytes."""

    format: Format
    extent: Triple  # in texels
    slices: int
    samples: int
    offset: int

    @cached_property
    def columns(self) -> int:
        return divide_up(self.extent[0], self.format.block)

    @cached_property
    def rows(self) -> int:
        return divide_up(self.extent[1], self.format.block)

    @cached_property
    def row_pitch(self) -> int:
        return self.columns * self.samples * self.format.size

    @cached_property
    def slice_pitch(self) -> int:
        return self.rows * self.row_pitch


@frozen
class Subresources:
    """VkImageSubresourceRange, with its counts resolved."""

    aspects: Aspect
    levels: range = range(1)
    layers: range = range(1)


class Image(Named):
    kind = "image"

    def __init__(
        self,
        format: Format,
        extent: Triple,
        *,
        dimensions: int = 2,
        levels: int = 1,
        layers: int = 1,
        samples: int = 1,
        is_concurrent: bool = False,
    ) -> None:
        super().__init__()
        self.format = format
        self.extent = extent
        self.dimensions = dimensions
        self.levels = levels
        self.layers = layers
        self.samples = samples
        self.is_concurrent = is_concurrent  # any queue family may use it
        self.size = 0
        self._range: MemoryRange | None = None
        self._levels: dict[tuple[Aspect, int], Level] = {}
        for aspect, plane in format.planes.items():
            halvings = 1 if aspect in (Aspect.PLANE_1, Aspect.PLANE_2) else 0
            for index in range(levels):
                width, height, depth = (max(side >> index + halvings, 1) for side in extent)
                level = Level(plane, (width, height, depth), depth * layers, samples, self.size)
                self._levels[aspect, index] = level
                self.size += level.slices * level.slice_pitch

    def bind(self, memory: Memory, offset: int) -> None:
        self._range = replace(memory.range(offset, self.size), owner=self)
        memory.events.resource_bound(self)

    @property
    def range(self) -> MemoryRange:
        if self._range is None:
            raise InvalidUsageError(f"{self} is not bound to memory")
        return self._range

    def level(self, aspect: Aspect, index: int) -> Level:
        if (aspect, index) not in self._levels:
            raise InvalidUsageError(
                f"{self} ({self.format}, {self.levels} mip levels) "
                f"has no level {index} with the aspect mask {aspect:#x}"
            )
        return self._levels[aspect, index]
