"""Boxes of texel blocks in an image or a buffer: what transfer commands read and write.

A region is checked when it is made, which is when its command is recorded. Plugins hear of exactly
the bytes in it, as the fewest contiguous runs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.resources.images.formats import Aspect, Format
from vkscope.runtime.resources.images.image import Image, Triple
from vkscope.runtime.resources.memory.allocation import MemoryRange
from vkscope.runtime.resources.memory.buffer import Buffer

if TYPE_CHECKING:
    from vkscope.runtime.resources.images.texels import Array


@frozen
class Shape:
    """A box's size. A row has `columns` texel blocks, each with all its samples."""

    slices: int
    rows: int
    columns: int


@frozen
class Region:
    format: Format
    shape: Shape
    samples: int
    row_pitch: int
    slice_pitch: int
    span: MemoryRange  # from its first byte to its last

    @classmethod
    def within(
        cls,
        source: Buffer | MemoryRange,
        offset: int,
        format: Format,
        shape: Shape,
        *,
        row_pitch: int,
        slice_pitch: int,
        samples: int = 1,
    ) -> Region:
        size = (shape.slices - 1) * slice_pitch + (shape.rows - 1) * row_pitch
        size += shape.columns * samples * format.size
        span = (
            source.range(offset, size) if isinstance(source, Buffer) else source.slice(offset, size)
        )
        return cls(format, shape, samples, row_pitch, slice_pitch, span)

    @property
    def blocks(self) -> Array:
        """The memory itself, indexed by slice, row, column and sample."""
        shape, size = self.shape, self.format.size
        return np.ndarray(
            (shape.slices, shape.rows, shape.columns, self.samples),
            self.format.block_type,
            self.span.data,
            strides=(self.slice_pitch, self.row_pitch, self.samples * size, size),
        )

    @property
    def offsets(self) -> Spans:
        """Of its bytes, in their memory."""
        shape = self.shape
        size = shape.columns * self.samples * self.format.size
        if size == self.row_pitch and (shape.slices == 1 or size * shape.rows == self.slice_pitch):
            return self.span.offsets
        slices = np.arange(shape.slices) * self.slice_pitch + self.span.offset
        starts = np.add.outer(slices, np.arange(shape.rows) * self.row_pitch).ravel()
        return Spans.joining(starts, starts + size)

    def within_spans(self, offsets: Spans) -> NDArray[np.bool_]:
        """By slice, row and column: whether the whole block is among these bytes of its memory."""
        starts, size = self._block_starts()
        edges = np.append(offsets.edges, 0)
        following = offsets.edges.searchsorted(starts, "right")
        flags: NDArray[np.bool_] = (following % 2 == 1) & (edges[following] >= starts + size)
        return flags

    def offsets_where(self, flags: NDArray[np.bool_]) -> Spans:
        starts, size = self._block_starts()
        return Spans.joining(starts[flags], starts[flags] + size)

    def _block_starts(self) -> tuple[NDArray[np.int64], int]:
        """And the size of each, with all its samples."""
        shape, size = self.shape, self.samples * self.format.size
        z, y, x = np.ogrid[: shape.slices, : shape.rows, : shape.columns]
        return self.span.offset + z * self.slice_pitch + y * self.row_pitch + x * size, size

    def note_load(self) -> None:
        if (memory := self.span.memory).events.watches_transfers:
            memory.events.transfer_load(memory, self.offsets)

    def note_store(self) -> None:
        if (memory := self.span.memory).events.watches_transfers:
            memory.events.transfer_store(memory, self.offsets)


@frozen
class Layers:
    """VkImageSubresourceLayers of an image, for one aspect."""

    image: Image
    aspect: Aspect
    level: int = 0
    layers: range = range(1)

    @property
    def format(self) -> Format:
        return self.image.level(self.aspect, self.level).format

    def whole(self) -> Region:
        extent = self.image.level(self.aspect, self.level).extent
        return self.region((0, 0, 0), self.shape(extent))

    def shape(self, extent: Triple) -> Shape:
        """Of `extent` texels in each of these layers."""
        width, height, depth = extent
        block = self.format.block
        slices = depth if self.image.dimensions == 3 else len(self.layers)
        return Shape(slices, divide_up(height, block), divide_up(width, block))

    def region(self, offset: Triple, shape: Shape) -> Region:
        level = self.image.level(self.aspect, self.level)
        format = level.format
        column, row = offset[0] // format.block, offset[1] // format.block
        slice = offset[2] + self.layers.start
        for noun, first, count, limit in (
            ("columns", column, shape.columns, level.columns),
            ("rows", row, shape.rows, level.rows),
            ("layers or depth slices", slice, shape.slices, level.slices),
        ):
            if first < 0 or count < 1 or first + count > limit:
                raise InvalidUsageError(
                    f"mip level {self.level} of {self.image} has {limit} {noun} of texel blocks; "
                    f"a region cannot have {count} from {first}"
                )
        start = level.offset + slice * level.slice_pitch + row * level.row_pitch
        return Region.within(
            self.image.range,
            start + column * level.samples * format.size,
            format,
            shape,
            row_pitch=level.row_pitch,
            slice_pitch=level.slice_pitch,
            samples=level.samples,
        )
