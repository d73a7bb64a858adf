"""A view as image instructions see it: its traits are known, its size and texels are numbers."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir.numbers import Calculator, Number, Numbers
from vkscope.runtime.compiler.ir.scalars import F32, I32, Scalar
from vkscope.runtime.resources.images import compressed, packing, ycbcr
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.texels import Array
from vkscope.runtime.resources.images.view import Grid, Swizzle, ViewTraits


@frozen
class Position:
    """Of a texel. What is None is zero."""

    x: Number
    y: Number | None = None
    slice: Number | None = None
    sample: Number | None = None


@frozen
class Operands:
    """Of an image instruction, by the names in `ImageAccess`. One that is absent is empty.

    Coordinates come in SPIR-V's order, with the array layer or cube face last.
    """

    coordinates: Numbers = ()
    level: Numbers = ()
    sample: Numbers = ()
    texel: Numbers = ()
    bias: Numbers = ()
    min_level: Numbers = ()
    gradient_x: Numbers = ()
    gradient_y: Numbers = ()
    offset: Numbers = ()
    offsets: Numbers = ()
    reference: Numbers = ()
    component: Numbers = ()


class Texture(ABC):
    word: Scalar  # in which `load` and `store` move a texel block

    def __init__(self, calculator: Calculator, traits: ViewTraits) -> None:
        self.calculator, self.traits, self.format = calculator, traits, traits.format

    @abstractmethod
    def levels(self) -> Number: ...

    @abstractmethod
    def grid(self, level: Number | None = None) -> Grid[Number]:
        """Of a level that the view has; by default, of its first."""

    @abstractmethod
    def load(self, index: Number, is_inside: Number | None) -> Numbers:
        """The words of a texel block, which are zero if it is not inside the view."""

    @abstractmethod
    def store(self, index: Number, is_inside: Number, words: Numbers) -> None: ...

    def index(self, grid: Grid[Number], at: Position) -> Number:
        """How many texel blocks come before this texel's in the view's memory."""
        x, row, columns, rows = at.x, at.y, grid.width, grid.height
        if self.format.compression:
            x, columns, rows = x >> 2, columns + 3 >> 2, rows + 3 >> 2
            row = None if row is None else row >> 2
        if at.slice is not None:
            row = at.slice * rows if row is None else at.slice * rows + row
        if self.traits.samples > 1:
            x, columns = x * self.traits.samples, columns * self.traits.samples
            x = x if at.sample is None else x + at.sample
        # Lanes tend to share a row, so x comes last.
        return grid.start + x if row is None else grid.start + row * columns + x

    def fetch(self, grid: Grid[Number], at: Position, is_inside: Number | None = None) -> Numbers:
        """A texel's stored components, `together`. Without `is_inside`, it must be in the grid."""
        if self.traits.conversion:
            return self.together(self._fetch_planar(grid, at, is_inside))
        format, words = self.format, self.load(self.index(grid, at), is_inside)
        if not format.compression:
            return self.together(packing.unpack(format, words))
        within = at.x & 3 if at.y is None else (at.y & 3) * 4 + (at.x & 3)
        components = self.calculator.call(
            partial(_decompress, format), [within, *words], [F32] * format.components
        )
        if is_inside is not None:
            components = [(~is_inside).select(0, each) for each in components]
        return self.together(components)

    def _fetch_planar(self, grid: Grid[Number], at: Position, is_inside: Number | None) -> Numbers:
        def load(index: Number) -> Number:
            return packing.unpack(self.format.parts[0], self.load(index, is_inside))[0]

        assert self.traits.conversion
        size, place = (grid.width, grid.height), (at.x, self.integer(0) if at.y is None else at.y)
        return ycbcr.reconstruct(self.format, self.traits.conversion, size, place, load)

    def together(self, components: Numbers) -> Numbers:
        """A texel in the form that is quickest for rules that treat all its components alike."""
        return components

    def apart(self, texel: Numbers) -> Numbers:
        return texel

    def present(self, texel: Numbers) -> list[Number]:
        """A texel as a shader receives it: completed to four components, then swizzled."""
        components = self.apart(texel)
        constants = {Swizzle.ZERO: 0, Swizzle.ONE: 1}
        color = [
            components[0].like(constants[each])
            if each in constants
            else components[each - Swizzle.R]
            for each in self.traits.swizzle
        ]
        return ycbcr.convert(self.traits.conversion, color) if self.traits.conversion else color

    def integer(self, number: int) -> Number:
        return self.calculator.constant(I32, number)


def _decompress(format: Format, within: Array, *words: Array) -> list[Array]:
    blocks = np.stack(words, axis=-1).view(format.block_type)[:, 0]
    return list(compressed.decode(format, blocks, within.astype(np.intp)).astype(np.float32))
