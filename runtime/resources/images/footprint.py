"""Filtering within one mip level: wrapping, borders, cube edges, comparison and weighting.

Coordinates are confined to a finite range before they become integers, and every integer is then
wrapped into the level, so NaN and infinity select some texel of the view like any other number.
Callers silence NumPy's floating-point warnings.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vkscope.runtime.resources.images import cube
from vkscope.runtime.resources.images.formats import Numeric
from vkscope.runtime.resources.images.sampler import (
    AddressMode,
    Compare,
    Filter,
    Reduction,
    Sampler,
)
from vkscope.runtime.resources.images.texels import Array, Lanes
from vkscope.runtime.resources.images.view import CUBE_FACES, Grid, View

_FAR = float(1 << 30)  # texels; float32 stopped telling neighbours apart long before

COMPARISONS: dict[Compare, Callable[[Array, Array], Array]] = {
    Compare.NEVER: lambda _, depth: np.zeros(depth.shape, bool),
    Compare.LESS: np.less,
    Compare.EQUAL: np.equal,
    Compare.LESS_OR_EQUAL: np.less_equal,
    Compare.GREATER: np.greater,
    Compare.NOT_EQUAL: np.not_equal,
    Compare.GREATER_OR_EQUAL: np.greater_equal,
    Compare.ALWAYS: lambda _, depth: np.ones(depth.shape, bool),
}


def confine(values: Array, low: float, high: float) -> Array:
    """Clamp, with NaN going to `low`."""
    # Arithmetic first: it quiets signalling NaNs, which fmax would let through.
    confined: Array = np.fmin(np.fmax(values + 0, low), high)
    return confined


def blend(sampler: Sampler, first: Array, second: Array, weight: Array) -> Array:
    """Reduce two texels, `second` having a weight in [0, 1). One with no weight has no effect."""
    if sampler.reduction is not Reduction.WEIGHTED_AVERAGE:
        extreme = np.minimum if sampler.reduction is Reduction.MIN else np.maximum
        return np.where(weight > 0, extreme(first, second), first)
    if first.dtype != np.float32:  # integers are not filterable
        return first
    mixed: Array = second - first
    mixed *= weight
    mixed += first
    if np.isfinite(mixed).all():
        return mixed
    return np.where(weight > 0, first * (1 - weight) + second * weight, first)


@dataclass(frozen=True)
class _Tap:
    """A texel coordinate on one axis, after wrapping."""

    index: Array
    on_border: Array | None = None


class Footprint:
    """The texels around one point for each lane. `coordinates` has four components."""

    def __init__(
        self, view: View, sampler: Sampler, coordinates: Sequence[Array], reference: Array | None
    ) -> None:
        self.view = view
        self.sampler = sampler
        self._point = coordinates[: view.dimensions]
        self._layer: Lanes = 0
        if view.is_cube:
            self._face = cube.select_face(coordinates[:3])
            self._point = [confine(at, 0, 1) for at in cube.project(self._face, coordinates[:3])]
        if view.is_array:
            stride, axis = (CUBE_FACES, 3) if view.is_cube else (1, view.dimensions)
            last = int(view.grid(0).slices) // stride - 1
            self._layer = np.rint(confine(coordinates[axis], 0, last)).astype(np.intp) * stride
        if reference is not None and view.format.numeric is Numeric.UNORM:
            reference = reference.clip(0, 1)
        self._reference = reference

    def filter(self, level: Lanes, filter: Filter, offset: Sequence[Array] | None) -> Array:
        grid = self.view.grid(level)
        if filter is Filter.NEAREST:
            nearest = [index for index, _ in self._scale(grid, 0.0, offset)]
            if self.view.is_cube:
                nearest = [np.minimum(index, grid.width - 1) for index in nearest]
            return self._texel(grid, [self._wrap(grid, *each) for each in enumerate(nearest)])
        axes = [
            (self._wrap(grid, axis, index), self._wrap(grid, axis, index + 1), weight)
            for axis, (index, weight) in enumerate(self._scale(grid, 0.5, offset))
        ]

        def reduce(taps: list[_Tap]) -> Array:
            if len(taps) == len(axes):
                return self._texel(grid, taps)
            first, second, weight = axes[len(taps)]
            if not weight.any():
                return reduce([*taps, first])
            return blend(self.sampler, reduce([*taps, first]), reduce([*taps, second]), weight)

        return reduce([])

    def corners(
        self, offset: Sequence[Array] | None, steps: Sequence[tuple[int, int]]
    ) -> list[Array]:
        """Texels of the base level, counted from the first that a linear filter would use."""
        grid = self.view.grid(0)
        first = [index for index, _ in self._scale(grid, 0.5, offset)]
        return [
            self._texel(
                grid,
                [self._wrap(grid, axis, at + (*step, 0)[axis]) for axis, at in enumerate(first)],
            )
            for step in steps
        ]

    def _scale(
        self, grid: Grid, shift: float, offset: Sequence[Array] | None
    ) -> list[tuple[Array, Array]]:
        """For each axis, the integer and the fraction of the texel coordinate less `shift`."""
        scaled = []
        for axis, at in enumerate(self._point):
            if not self.sampler.unnormalized:
                at = at * np.asarray(_side(grid, axis), np.float32)
            at = confine(at - shift, -_FAR, _FAR)
            whole = np.floor(at)
            index = whole.astype(np.intp)
            if offset is not None and axis < len(offset) and not self.view.is_cube:
                index += np.asarray(offset[axis]).astype(np.int32)
            scaled.append((index, at - whole))
        return scaled

    def _wrap(self, grid: Grid, axis: int, index: Array) -> _Tap:
        if self.view.is_cube:
            return _Tap(index)
        side, mode = _side(grid, axis), self.sampler.address_modes[axis]
        if mode is AddressMode.REPEAT:
            return _Tap(index - index // side * side)  # several times faster than NumPy's %
        if mode is AddressMode.MIRRORED_REPEAT:
            index = index - index // (2 * side) * (2 * side)
            return _Tap(np.minimum(index, 2 * side - 1 - index))
        if mode is AddressMode.MIRROR_CLAMP_TO_EDGE:
            index = np.maximum(index, ~index)
        clamped = index.clip(0, side - 1)
        return _Tap(clamped, clamped != index if mode is AddressMode.CLAMP_TO_BORDER else None)

    def _texel(self, grid: Grid, taps: Sequence[_Tap]) -> Array:
        x, *rest = (tap.index for tap in taps)
        if self.view.is_cube:
            return self._cube_texel(grid, x, rest[0])
        y: Lanes = rest[0] if rest else 0
        values = self.view.fetch(grid, x, y, rest[1] if len(rest) > 1 else self._layer)
        for tap in taps:
            if tap.on_border is not None and tap.on_border.any():
                values = np.where(tap.on_border, self._border(), values)
        return self._compare(values)

    def _cube_texel(self, grid: Grid, x: Array, y: Array) -> Array:
        def fetch(face: Array, x: Array, y: Array) -> Array:
            return self._compare(self.view.fetch(grid, x, y, self._layer + face))

        def across(x: Array, y: Array) -> Array:
            return fetch(*cube.cross_edge(self._face, x, y, grid.width))

        inner_x, inner_y = x.clip(0, grid.width - 1), y.clip(0, grid.width - 1)
        beyond_x, beyond_y = inner_x != x, inner_y != y
        if not (beyond_x | beyond_y).any():
            return fetch(self._face, x, y)
        at_corner = beyond_x & beyond_y
        values = across(x, np.where(at_corner, inner_y, y))
        if self.view.format.is_integer or not at_corner.any():
            return values
        # No texel lies beyond a corner: it stands for the mean of the three that meet there.
        others = across(inner_x, y) - values + (fetch(self._face, inner_x, inner_y) - values)
        return np.where(at_corner, values + others / 3, values)

    def _border(self) -> Array:
        format = self.view.format
        color = np.array(self.sampler.border[: format.components])[:, None]
        if format.numeric in (Numeric.UNORM, Numeric.SNORM, Numeric.SRGB):
            color = color.clip(-1 if format.is_signed else 0, 1)
        return color.astype(format.texel_type)

    def _compare(self, values: Array) -> Array:
        if self._reference is None:
            return values
        return COMPARISONS[self.sampler.compare](self._reference, values[:1]).astype(np.float32)


def _side(grid: Grid, axis: int) -> Lanes:
    return (grid.width, grid.height, grid.slices)[axis]
