"""What a shader's image instructions do, for many lanes at once.

Operands are flat arrays of one length, for the active lanes only, and are never modified.
Coordinates come in SPIR-V's order, with the array layer or cube face last. A texel is four arrays
of the view's `format.texel_type`. Whatever the operands hold, no call raises, warns or touches
memory outside the view: accesses out of range behave as robustImageAccess2 requires.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.resources.images import texels
from vkscope.runtime.resources.images.sampling import gather, query_level, sample
from vkscope.runtime.resources.images.texels import Array, Lanes
from vkscope.runtime.resources.images.view import CUBE_FACES, Grid, View

__all__ = [
    "gather",
    "levels",
    "query_level",
    "read",
    "sample",
    "samples",
    "size",
    "texel_bytes",
    "write",
]


@dataclass(frozen=True)
class _Location:
    grid: Grid
    position: tuple[Array, Lanes, Lanes, Lanes]  # x, y, slice, sample
    valid: NDArray[np.bool_]


def read(
    view: View,
    coordinates: Sequence[Array],
    *,
    level: Array | None = None,
    sample: Array | None = None,
) -> list[Array]:
    """OpImageRead and OpImageFetch. The stored components of a texel out of range are zero."""
    location = _locate(view, coordinates, level, sample)
    values = view.fetch(location.grid, *location.position)
    return view.present(values if location.valid.all() else np.where(location.valid, values, 0))


def write(
    view: View,
    coordinates: Sequence[Array],
    texel: Sequence[Array],
    *,
    level: Array | None = None,
    sample: Array | None = None,
) -> None:
    """OpImageWrite. A write out of range is dropped."""
    format = view.format
    if format.compression:  # never a storage image
        return
    location = _locate(view, coordinates, level, sample)
    index = view.index(location.grid, *location.position)
    values = np.zeros((format.components, len(index)), format.texel_type)
    with np.errstate(all="ignore"):
        for row, component in zip(values, texel, strict=False):
            row[...] = component
    blocks = texels.encode(format, values)
    if not location.valid.all():
        index, blocks = index[location.valid], blocks[location.valid]
    view.blocks[index] = blocks


def texel_bytes(
    view: View,
    coordinates: Sequence[Array],
    sample: Array | None = None,
    level: Array | None = None,
) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.bool_]]:
    """OpImageTexelPointer: the view's bytes, each texel's offset, and whether it is in range."""
    location = _locate(view, coordinates, level, sample)
    index = np.where(location.valid, view.index(location.grid, *location.position), 0)
    return view.range.data, index * view.format.size, location.valid


def size(view: View, level: Array | None = None) -> list[Lanes]:
    """OpImageQuerySize and OpImageQuerySizeLod. A level that the view lacks has no texels."""
    chosen, exists = _choose_level(view, level)
    grid = view.grid(chosen)
    sides = [grid.width, grid.height, grid.slices][: view.dimensions]
    if view.is_array:
        sides.append(grid.slices // CUBE_FACES if view.is_cube else grid.slices)
    if level is None:
        return sides
    return [np.broadcast_to(side * exists, np.shape(level)).astype(np.int32) for side in sides]


def levels(view: View) -> int:
    return len(view.grids)


def samples(view: View) -> int:
    return view.samples


def _choose_level(view: View, level: Array | None) -> tuple[Lanes, NDArray[np.bool_] | bool]:
    """A level that the view has, and whether it is the one asked for."""
    if level is None or not np.any(level):
        return 0, True
    exists = (level >= 0) & (level < len(view.grids))
    return np.where(exists, level, 0).astype(np.intp), exists


def _locate(
    view: View, coordinates: Sequence[Array], level: Array | None, sample: Array | None
) -> _Location:
    chosen, exists = _choose_level(view, level)
    grid = view.grid(chosen)
    x, *rest = (coordinate.astype(np.int64) for coordinate in coordinates)
    padded: list[Lanes] = [0, *rest, 0] if view.dimensions == 1 else [*rest, 0, 0]
    y, slice = padded[:2]
    position = x, y, slice, 0 if sample is None else sample.astype(np.int64)
    valid = np.full(len(x), exists)
    limits = grid.width, grid.height, grid.slices, view.samples
    for value, limit in zip(position, limits, strict=True):
        if not isinstance(value, int):
            valid &= value.view(np.uint64) < limit  # negative numbers become huge
    return _Location(grid, position, valid)
