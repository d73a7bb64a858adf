"""Copies, clears, resolves and blits of images.

Regions are worked out and checked at recording. A resolve converts a band of rows at a time,
which bounds its memory and lets the device be interrupted.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.resources.images.formats import FORMATS, Aspect, Format, Numeric
from vkscope.runtime.resources.images.image import Subresources, Triple
from vkscope.runtime.resources.images.region import Layers, Region
from vkscope.runtime.resources.images.sampler import Filter, Sampler, SamplerState
from vkscope.runtime.resources.images.view import ImageView, ViewType

if TYPE_CHECKING:
    from vkscope.runtime.resources.images.texels import Array

_BAND = 1 << 15  # texels
Checkpoint = Callable[[], None]


@frozen
class Copy:
    """Between two regions of one shape."""

    source: Region
    destination: Region

    def __post_init__(self) -> None:
        source, destination = self.source, self.destination
        if (source.format.size, source.samples) != (destination.format.size, destination.samples):
            raise InvalidUsageError(
                f"cannot copy {source.samples}-sample {source.format} "
                f"to {destination.samples}-sample {destination.format}"
            )

    def run(self, checkpoint: Checkpoint) -> None:
        self.source.note_load()
        self.destination.blocks[...] = self.source.blocks
        self.destination.note_store()


@frozen
class Clear:
    destination: Region
    block: Array  # one, in the destination's format

    @classmethod
    def to_color(cls, destination: Region, value: bytes) -> Clear:
        """`value` is a VkClearColorValue, whose meaning depends on the format."""
        format = destination.format
        color = np.frombuffer(value, format.texel_type)[: format.components]
        if format.numeric is Numeric.UINT:  # cast, where a shader's write would saturate
            color = color & np.array(
                [(1 << field.bits) - 1 for field in format.fields], color.dtype
            )
        return cls._to(destination, color)

    @classmethod
    def to_depth_stencil(cls, destination: Region, depth: float, stencil: int) -> Clear:
        format = destination.format
        value = depth if format.aspects is Aspect.DEPTH else stencil & 0xFF
        return cls._to(destination, np.array([value], format.texel_type))

    @classmethod
    def _to(cls, destination: Region, texel: Array) -> Clear:
        from vkscope.runtime.resources.images import texels

        _require_uncompressed(destination.format, "clear")
        return cls(destination, texels.encode(destination.format, texel[:, None]))

    def run(self, checkpoint: Checkpoint) -> None:
        blocks = self.destination.blocks
        # NumPy is slow to repeat a block of an odd size, but not a whole row.
        blocks[...] = np.repeat(self.block, blocks[0, 0].size).reshape(blocks.shape[2:])
        self.destination.note_store()


@frozen
class Resolve:
    """The mean of each texel's samples, in linear colour; of integers, sample zero."""

    source: Region
    destination: Region
    average: bool = True  # or else sample zero, whatever the format

    def __post_init__(self) -> None:
        _require_uncompressed(self.destination.format, "resolve to")
        if self.source.format != self.destination.format:
            raise InvalidUsageError(
                f"cannot resolve {self.source.format} to {self.destination.format}"
            )

    def made_from(self, offsets: Spans) -> Spans:
        """The bytes of the destination that come from these of the source alone."""
        return self.destination.offsets_where(self.source.within_spans(offsets))

    def run(self, checkpoint: Checkpoint) -> None:
        from vkscope.runtime.resources.images import texels

        format = self.source.format
        self.source.note_load()
        source, destination = self.source.blocks, self.destination.blocks
        for band in _bands(checkpoint, self.destination):
            blocks = source[band][..., 0]
            if self.average and not format.is_integer:
                values = texels.decode(format, source[band].ravel())
                with np.errstate(all="ignore"):
                    mean = values.reshape(format.components, blocks.size, -1).mean(2, np.float64)
                blocks = texels.encode(format, mean.astype(np.float32)).reshape(blocks.shape)
            destination[band] = blocks[..., None]
        self.destination.note_store()


class Blit:
    """Between two boxes, each given by opposite corners. Swapping a pair mirrors that axis.

    It runs on an engine: see `pipelines.blit`.
    """

    def __init__(
        self,
        source: Layers,
        source_corners: tuple[Triple, Triple],
        destination: Layers,
        destination_corners: tuple[Triple, Triple],
        filter: Filter,
    ) -> None:
        _require_uncompressed(destination.format, "blit to")
        if source.image.format.is_planar or destination.image.format.is_planar:
            raise InvalidUsageError("cannot blit from or to an image that has several planes")
        if source.format.texel_type != destination.format.texel_type:
            raise InvalidUsageError(f"cannot blit {source.format} to {destination.format}")
        self.source = _between(source, source_corners)
        self.destination = _between(destination, destination_corners)
        axes = list(zip(*source_corners, *destination_corners, strict=True))
        if all(abs(end - start) == abs(b - a) for start, end, a, b in axes):
            filter = Filter.NEAREST  # Every sample is at a texel's centre.
        self.is_copy = (
            source.format is destination.format
            and self.source.shape == self.destination.shape
            and all(end - start == b - a for start, end, a, b in axes)
        )
        viewed, self.written_format = source.image.format, destination.format
        if filter is Filter.NEAREST and (both := _as_integers(source.format, destination.format)):
            viewed, self.written_format = both
        self.view = ImageView(
            source.image,
            ViewType.D3 if source.image.dimensions == 3 else ViewType.D2_ARRAY,
            viewed,
            Subresources(source.aspect, range(source.level, source.level + 1), source.layers),
        )
        self.sampler = Sampler(SamplerState(filter, filter, unnormalized=True))
        u, v, w = (
            start + (np.arange(min(a, b), max(a, b)) + 0.5 - a) * (end - start) / (b - a)
            for start, end, a, b in axes
        )
        if source.image.dimensions < 3:
            w = np.arange(self.destination.shape.slices)
        # Where each of the destination's columns, rows and slices takes its sample.
        self.coordinates = [
            each.astype(np.float32) for each in (u, v, np.resize(w, self.destination.shape.slices))
        ]
        self._origin = [min(start, end) for start, end, _, _ in axes]

    def made_from(self, offsets: Spans) -> Spans:
        """The bytes of the destination whose samples have only these of the source around them."""
        flags, block = self.source.within_spans(offsets), self.source.format.block
        for axis, samples, origin in zip((2, 1, 0), self.coordinates, self._origin, strict=True):
            if axis == 0 and self.view.image.dimensions < 3:
                samples = samples + 0.5  # Layers are numbered, and not sampled.
            unit = block if axis else 1
            nearest = np.stack([np.floor(samples - 0.5), np.ceil(samples - 0.5)]).astype(np.int64)
            before, after = nearest // unit - origin // unit
            flags = flags.take(before, axis, mode="clip") & flags.take(after, axis, mode="clip")
        return self.destination.offsets_where(flags)


def _as_integers(source: Format, destination: Format) -> tuple[Format, Format] | None:
    """Formats with the same fields, if converting would give each component's bits back."""
    widths = [[field.bits for field in each.fields] for each in (source, destination)]
    if source.numeric is not destination.numeric or widths[0][: len(widths[1])] != widths[1]:
        return None
    first, second = (
        FORMATS.get(each.name.replace(each.numeric.name, Numeric.UINT.name))
        for each in (source, destination)
    )
    return (first, second) if first and second else None


def _require_uncompressed(format: Format, verb: str) -> None:
    if format.compression:
        raise InvalidUsageError(f"cannot {verb} an image of {format}, which is compressed")


def _covered(first: int, second: int, size: int) -> tuple[int, int]:
    """A source with no width is still sampled, at the one texel where it lies."""
    if first == second <= size:
        return min(first, size - 1), min(first + 1, size)
    return min(first, second), max(first, second)


def _between(layers: Layers, corners: tuple[Triple, Triple]) -> Region:
    extent = layers.image.level(layers.aspect, layers.level).extent
    (x, right), (y, bottom), (z, back) = map(_covered, *corners, extent)
    block = layers.format.block
    x, y = x - x % block, y - y % block
    return layers.region((x, y, z), layers.shape((right - x, bottom - y, back - z)))


def _bands(checkpoint: Checkpoint, region: Region) -> Iterator[tuple[int, slice]]:
    rows = max(_BAND // region.shape.columns, 1)
    for z in range(region.shape.slices):
        for row in range(0, region.shape.rows, rows):
            checkpoint()
            yield z, slice(row, row + rows)
