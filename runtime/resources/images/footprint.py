"""Filtering within one mip level: wrapping, borders, cube edges, comparison and weighting.

Coordinates are confined to a finite range before they become integers, and every integer is then
wrapped into the level, so NaN and infinity select some texel of the view like any other number.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import BOOL, F32, I32
from vkscope.runtime.resources.images.cube import Face
from vkscope.runtime.resources.images.formats import Numeric
from vkscope.runtime.resources.images.sampler import (
    AddressMode,
    Compare,
    Filter,
    Reduction,
    SamplerState,
)
from vkscope.runtime.resources.images.texture import Position, Texture
from vkscope.runtime.resources.images.view import CUBE_FACES, Grid

_FAR = 1 << 30  # texels; float32 stopped telling neighbours apart long before
_BEYOND_FAR = _FAR + (_FAR >> 1)

_COMPARISONS: dict[Compare, Callable[[Number, Number], Number]] = {
    Compare.NEVER: lambda reference, _: reference.calculator.constant(BOOL, False),
    Compare.LESS: Number.__lt__,
    Compare.EQUAL: Number.equals,
    Compare.LESS_OR_EQUAL: Number.__le__,
    Compare.GREATER: Number.__gt__,
    Compare.NOT_EQUAL: Number.differs,
    Compare.GREATER_OR_EQUAL: Number.__ge__,
    Compare.ALWAYS: lambda reference, _: reference.calculator.constant(BOOL, True),
}


@frozen
class _Tap:
    """A texel coordinate on one axis, after wrapping."""

    index: Number
    on_border: Number | None = None


class Footprint:
    """The texels around one point for each lane. `coordinates` has four components."""

    def __init__(
        self, texture: Texture, sampler: SamplerState, coordinates: Numbers, reference: Numbers
    ) -> None:
        self.texture, self.sampler = texture, sampler
        self._calculator, traits = texture.calculator, texture.traits
        self._point = coordinates[: traits.dimensions]
        self._layer: Number | None = None
        self._face = Face(coordinates[:3]) if traits.is_cube else None
        if self._face:
            self._point = [at.clamp(0, 1) for at in self._face.project(coordinates[:3])]
        if traits.is_array:
            stride, axis = (CUBE_FACES, 3) if traits.is_cube else (1, traits.dimensions)
            last = texture.grid().slices.unsigned_quotient(stride) - 1
            layer = coordinates[axis].clamp(0, last.to(F32)).round_even()
            self._layer = layer.to(I32) * stride
        self._reference = reference[0].to(F32) if reference else None
        if self._reference is not None and traits.format.numeric is Numeric.UNORM:
            self._reference = self._reference.clamp(0, 1)

    def blend(self, first: Numbers, second: Numbers, weight: Number) -> Numbers:
        """Reduces two texels, `second` having a weight in [0, 1). With none, it has no effect."""
        return [self._blend(a, b, weight) for a, b in zip(first, second, strict=True)]

    def filter(self, level: Number | None, filter: Filter, offset: Numbers) -> Numbers:
        grid = self.texture.grid(level)
        if filter is Filter.NEAREST:
            nearest = [index for index, _ in self._scale(grid, 0.0, offset)]
            if self._face:
                x, y = (index.minimum(grid.width - 1) for index in nearest)
                return self._on_face(grid, self._face, x, y)
            return self._texel(grid, [self._wrap(grid, *x, 1)[0] for x in enumerate(nearest)])
        axes = [
            (self._wrap(grid, axis, index, 2), weight, weight > 0)
            for axis, (index, weight) in enumerate(self._scale(grid, 0.5, offset))
        ]

        def along(taps: list[_Tap]) -> Numbers:
            if len(taps) == len(axes):
                return self._texel(grid, taps)
            (first, second), weight, has_weight = axes[len(taps)]
            near = along([*taps, first])
            return self._calculator.where_needed(
                has_weight, lambda: self.blend(near, along([*taps, second]), weight), near
            )

        return along([])

    def corners(self, offset: Numbers, steps: Sequence[tuple[int, int]]) -> list[Numbers]:
        """Texels of the base level, counted from the first that a linear filter would use."""
        grid = self.texture.grid()
        scaled = enumerate(self._scale(grid, 0.5, offset))
        axes = [self._wrap(grid, axis, index, 2) for axis, (index, _) in scaled]
        return [
            self._texel(grid, [taps[n] for taps, n in zip(axes, (*step, 0), strict=False)])
            for step in steps
        ]

    def _blend(self, first: Number, second: Number, weight: Number) -> Number:
        if not first.type.is_float:  # integers are not filterable
            return first
        if self.sampler.reduction is Reduction.MIN:
            return (weight > 0).select(first.minimum(second).settled(), first)
        if self.sampler.reduction is Reduction.MAX:
            return (weight > 0).select(first.maximum(second).settled(), first)
        mixed = (second - first) * weight + first
        if self.texture.format.is_normalized or self._reference is not None:
            return mixed
        # The difference overflows for large texels, and makes NaN of infinite ones.
        is_finite = abs(mixed) < math.inf
        if not self._calculator.known(is_finite):
            mixed = is_finite.select(mixed, first * (1 - weight) + second * weight).settled()
        return (weight > 0).select(mixed, first)

    def _scale(
        self, grid: Grid[Number], shift: float, offset: Numbers
    ) -> list[tuple[Number, Number]]:
        """For each axis, the integer and the fraction of the texel coordinate less `shift`."""
        scaled = []
        for axis, at in enumerate(self._point):
            if not self.sampler.unnormalized:
                at = at * grid.sides[axis].to(F32)
            at = (at - shift if shift else at).clamp(-_FAR, _FAR)
            whole = at.floor()
            index = whole.to(I32)
            if axis < len(offset) and not self._face:
                index += offset[axis].to(I32)
            scaled.append((index, at - whole))
        return scaled

    def _wrap(self, grid: Grid[Number], axis: int, index: Number, count: int) -> list[_Tap]:
        """The texel at `index` and, if `count` is 2, the next."""
        side, mode = grid.sides[axis], self.sampler.address_modes[axis]
        indices = [index, index + 1] if count > 1 else [index]
        if self._face:
            return [_Tap(each) for each in indices]
        if mode is AddressMode.REPEAT:
            return [_Tap(each) for each in _repeated(index, count, side)]
        if mode is AddressMode.MIRRORED_REPEAT:
            return [_Tap(x.minimum(2 * side - 1 - x)) for x in _repeated(index, count, 2 * side)]
        if mode is AddressMode.MIRROR_CLAMP_TO_EDGE:
            indices = [each.maximum(~each) for each in indices]
        has_border = mode is AddressMode.CLAMP_TO_BORDER
        return [
            _Tap(each.clamp(0, side - 1), ~each.unsigned_below(side) if has_border else None)
            for each in indices
        ]

    def _texel(self, grid: Grid[Number], taps: Sequence[_Tap]) -> Numbers:
        x, *rest = (tap.index for tap in taps)
        if self._face:
            return self._cube_texel(grid, self._face, x, rest[0])
        at = Position(x, rest[0] if rest else None, rest[1] if len(rest) > 1 else self._layer)
        flags = [tap.on_border for tap in taps if tap.on_border is not None]
        if not flags:
            return self._compare(self.texture.fetch(grid, at))
        on_border, border = reduce(or_, flags), self._border()

        def texel_or_border() -> Numbers:
            pairs = zip(border, self.texture.fetch(grid, at), strict=True)
            return [on_border.select(*pair) for pair in pairs]

        return self._compare(self._calculator.where_needed(~on_border, texel_or_border, border))

    def _on_face(self, grid: Grid[Number], face: Face, x: Number, y: Number) -> Numbers:
        layer = face.layer() if self._layer is None else self._layer + face.layer()
        return self._compare(self.texture.fetch(grid, Position(x, y, layer)))

    def _cube_texel(self, grid: Grid[Number], face: Face, x: Number, y: Number) -> Numbers:
        inner_x, inner_y = (each.clamp(0, grid.width - 1) for each in (x, y))
        beyond_x, beyond_y = inner_x.differs(x), inner_y.differs(y)
        at_corner = beyond_x & beyond_y

        def inner() -> Numbers:
            return self._on_face(grid, face, inner_x, inner_y)

        def across(x: Number, y: Number) -> Numbers:
            return self._on_face(grid, *face.cross_edge(x, y, grid.width))

        def outer() -> Numbers:
            texel = across(x, at_corner.select(inner_y, y))
            if not texel[0].type.is_float:
                return texel

            def mean() -> Numbers:
                """No texel lies beyond a corner: it stands for the three that meet there."""
                three = zip(texel, across(inner_x, y), inner(), strict=True)
                return [(a + (b - a + (c - a)) / 3).settled() for a, b, c in three]

            return self._calculator.either(at_corner, mean, lambda: texel)

        return self._calculator.either(beyond_x | beyond_y, outer, inner)

    def _border(self) -> Numbers:
        format = self.texture.format
        color = [
            self._calculator.constant(format.texel_scalar, _convertible(each, format.is_integer))
            for each in self.sampler.border[: format.components]
        ]
        if format.is_normalized:
            # Adding zero leaves no negative zero, which blending with no weight would change.
            color = [each.clamp(-1 if format.is_signed else 0, 1) + 0 for each in color]
        return self.texture.together(color)

    def _compare(self, texel: Numbers) -> Numbers:
        if self._reference is None:
            return texel
        depth = self.texture.apart(texel)[0].to(F32)
        return [_COMPARISONS[self.sampler.compare](self._reference, depth).to(F32)]


def _convertible(component: float, is_integer: bool) -> float:
    return 0 if is_integer and not math.isfinite(component) else component


def _repeated(index: Number, count: int, period: Number) -> Numbers:
    """`index` and the next, modulo `period`, with one division for each lane."""
    whole_periods = period.like(_BEYOND_FAR).unsigned_quotient(period) * period
    first = (index + whole_periods).unsigned_remainder(period)
    if count == 1:
        return [first]
    following = first + 1
    return [first, following * following.differs(period).to(I32)]
