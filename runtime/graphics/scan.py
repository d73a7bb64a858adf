"""Scan conversion: which samples each shape covers, in exact integers, by the top-left rule.

The edges are solved for the span of each row, so the cost follows a shape's height and the pixels
that it covers, never its bounding box.
"""

from collections.abc import Iterator

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.capabilities.limits import PIXEL, SAMPLE_LOCATIONS
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.texels import Array

MAX_ROWS = 1 << 14
MAX_PIXELS = 1 << 15  # at a time
_FAR = 1 << 30


@frozen
class Pixels:
    """Pixels of some shapes, in the order of those shapes."""

    shape: Array
    x: Array
    y: Array
    covered: Array  # (samples, pixels)

    def take(self, chosen: Array) -> "Pixels":
        return Pixels(*(each.take(chosen, axis=-1) for each in vars(self).values()))


def scan(
    outline: Array, bounds: Rectangle, samples: int, in_quads: bool, watchdog: Watchdog
) -> Iterator[Pixels]:
    """Some pixels may have no coverage. Quads are aligned, and may reach one past `bounds`."""
    side = 2 if in_quads else 1
    places = (np.array(SAMPLE_LOCATIONS[samples]) * PIXEL).astype(np.int64)
    low = np.array([[bounds.x], [bounds.y]])
    high = low + np.array([[bounds.width], [bounds.height]])
    first = np.maximum(-((places.max(axis=1, keepdims=True) - outline.min(axis=0)) // PIXEL), low)
    stop = np.minimum(-((places.min(axis=1, keepdims=True) - outline.max(axis=0)) // PIXEL), high)
    top = first[1] // side
    heights = np.where((first < stop).all(axis=0), divide_up(stop[1], side) - top, 0)

    for shape, band in _counting(top, heights, MAX_ROWS):
        watchdog.poll(None)  # slivers have rows, but may have no pixels
        rows = band * side + np.arange(side)[:, None]
        starts, ends = _spans(outline.take(shape, axis=-1), places, rows, bounds)
        left = starts.min(axis=(0, 1)) // side
        widths = (divide_up(ends.max(axis=(0, 1)), side) - left).clip(0)
        for row, column in _counting(left, widths, MAX_PIXELS // side**2):
            if side == samples == 1:
                yield Pixels(shape[row], column, band[row], np.ones((1, len(row)), bool))
                continue
            x = np.empty((len(row), side, side), np.int64)  # by block, then row and column in it
            y, covered = np.empty_like(x), np.empty((samples, *x.shape), bool)
            for down in range(side):
                start, end = starts[:, down].take(row, axis=1), ends[:, down].take(row, axis=1)
                for across in range(side):
                    x[:, down, across] = at = column * side + across
                    y[:, down, across] = rows[down].take(row)
                    covered[..., down, across] = (start <= at) & (at < end)
            owner = shape[row].repeat(side**2)
            yield Pixels(owner, x.ravel(), y.ravel(), covered.reshape(samples, -1))


def _counting(firsts: Array, counts: Array, most: int) -> Iterator[tuple[Array, Array]]:
    """For each item, `counts` numbers from `firsts` on, beside the item's: `most` at a time."""
    ends = counts.cumsum()
    begins = ends - counts
    for begin in range(0, ends[-1] if ends.size else 0, most):
        end = min(begin + most, ends[-1])
        items = np.arange(ends.searchsorted(begin, "right"), begins.searchsorted(end))
        taken = np.minimum(ends[items], end) - np.maximum(begins[items], begin)
        yield items.repeat(taken), np.arange(begin, end) + (firsts - begins)[items].repeat(taken)


def _spans(outline: Array, places: Array, rows: Array, bounds: Rectangle) -> tuple[Array, Array]:
    """By sample and row, the first covered pixel and the one after the last. Empty is inverted."""
    sample_x, sample_y = places[..., None, None]
    y = rows * PIXEL + sample_y
    starts, ends = np.full(y.shape, bounds.x), np.full(y.shape, bounds.x + bounds.width)
    for (from_x, from_y), (to_x, to_y) in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        across, down = to_x - from_x, to_y - from_y
        # A left edge runs up, and owns the samples on it. A right edge does not.
        room = across * (y - from_y) - down * (sample_x - from_x) - (down > 0)
        pixels = room // np.maximum(np.abs(down) * PIXEL, 1)
        starts = np.maximum(starts, np.where(down < 0, -pixels, starts))
        ends = np.minimum(ends, np.where(down > 0, pixels + 1, ends))
    empty = (y < outline[:, 1].min(axis=0)) | (y >= outline[:, 1].max(axis=0)) | (starts >= ends)
    empty |= (rows < bounds.y) | (rows >= bounds.y + bounds.height)
    starts[empty], ends[empty] = _FAR, -_FAR
    return starts, ends
