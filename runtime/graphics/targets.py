"""Attachments as a draw sees them, and the order in which samples reach one."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.capabilities.limits import MAX_EXTENT
from vkscope.runtime.graphics.rendering.subpass import Plane
from vkscope.runtime.graphics.scan import Pixels
from vkscope.runtime.observation.ordering import Ordering
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.texels import Array

# Sorting this many samples costs about as much as the calls of one more round.
_SAMPLES_WORTH_A_ROUND = 2048


@frozen
class Samples:
    """Some samples of `pixels`. Those in one place are in primitive order."""

    pixels: Pixels
    pixel: Any  # of each sample, as an index
    number: Any  # of each sample in its pixel; 0 if there is only one

    @classmethod
    def of(cls, pixels: Pixels, alive: Array) -> "Samples":
        if len(alive) > 1:
            return cls(pixels, *np.nonzero(alive.T))
        return cls(pixels, slice(None) if alive.all() else np.flatnonzero(alive), 0)

    @cached_property
    def x(self) -> Array:
        return np.asarray(self.pixels.x[self.pixel])

    @cached_property
    def y(self) -> Array:
        return np.asarray(self.pixels.y[self.pixel])

    @cached_property
    def shape(self) -> Array:
        return np.asarray(self.pixels.shape[self.pixel])

    def positions(self, columns: int) -> Array:
        """In an image of this width."""
        positions: Array = self.y * columns + self.x
        count = len(self.pixels.covered)
        return positions * count + self.number if count > 1 else positions

    @cached_property
    def rounds(self) -> Sequence[Any]:
        """Indices to take in turn: none has a place twice, so each is read and written at once.

        Large shapes have a round each. Otherwise round n has the nth sample of every place.
        """
        changes = np.flatnonzero(self.shape[1:] != self.shape[:-1]) + 1
        if len(changes) <= len(self.shape) // _SAMPLES_WORTH_A_ROUND:
            return list(starmap(slice, pairwise([0, *changes, None])))
        places = self.positions(MAX_EXTENT)
        order = places.argsort(kind="stable")
        is_first = np.diff(places[order], prepend=-1) != 0
        if is_first.all():
            return [slice(None)]
        numbers = np.arange(len(order))
        depth = numbers - np.maximum.accumulate(np.where(is_first, numbers, 0))
        return np.split(order[depth.argsort(kind="stable")], np.bincount(depth).cumsum()[:-1])


class Target:
    """One layer of an attachment's plane."""

    def __init__(
        self, plane: Plane, layer: int, area: Rectangle, samples: int, ordering: Ordering | None
    ) -> None:
        view = plane.view
        layers = view.subresources.layers
        level = view.image.level(view.image_aspect(plane.aspect), view.subresources.levels.start)
        if level.samples != samples:
            raise InvalidUsageError(f"{view} has {level.samples} samples, and the draw {samples}")
        if layer >= len(layers) or not Rectangle(0, 0, level.columns, level.rows).contains(area):
            raise InvalidUsageError(f"{view} does not hold {area} in layer {layer}")
        self.format = view.declared_format.planes[plane.aspect]
        self.range = view.image.range.slice(
            level.offset + layers[layer] * level.slice_pitch, level.slice_pitch
        )
        self.blocks: Array = self.range.data.view(self.format.block_type)
        self.columns = level.columns
        self.is_written = False
        self._ordering = ordering

    def write(self, positions: Array, blocks: Array) -> None:
        """Where a position repeats, the last block stays."""
        self.blocks[positions] = blocks
        self.is_written = True
        if self._ordering and positions.size:
            self._ordering.attachment_write(self.range.memory, self._offsets(positions))

    @property
    def is_watched(self) -> bool:
        return self._ordering is not None

    def note_read(self, positions: Array) -> None:
        """What is stored there decides a result."""
        if self._ordering and positions.size:
            self._ordering.attachment_read(self.range.memory, self._offsets(positions))

    def _offsets(self, positions: Array) -> Spans:
        starts = positions.ravel().astype(np.int64) * self.format.size + self.range.offset
        return Spans.joining(starts, starts + self.format.size)
