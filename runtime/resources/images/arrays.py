"""The texture whose texels NumPy reads and writes at once."""

from itertools import dropwhile

import numpy as np

from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.resources.images import access, texels
from vkscope.runtime.resources.images.texture import Operands, Position, Texture
from vkscope.runtime.resources.images.view import Grid, View


class ArrayTexture(Texture):
    def __init__(self, view: View) -> None:
        super().__init__(EVALUATOR, view.traits)
        self.word, self._view = view.format.narrowest_word, view

    def levels(self) -> Number:
        return self.integer(len(self._view.geometry))

    def grid(self, level: Number | None = None) -> Grid[Number]:
        geometry = self._view.geometry
        chosen: Lanewise = 0 if level is None else level.held
        if np.ndim(chosen) and chosen.min() == chosen.max():
            chosen = chosen.item(0)
        return Grid(*map(EVALUATOR.number, geometry.T.take(chosen, axis=1, mode="clip")))

    def load(self, index: Number, is_inside: Number | None) -> Numbers:
        words = texels.words_of(self.format, self._view.blocks.take(index.held, mode="clip"))
        return words if is_inside is None else [is_inside.select(x, x.like(0)) for x in words]

    def fetch(self, grid: Grid[Number], at: Position, is_inside: Number | None = None) -> Numbers:
        may_miss = is_inside is not None and not is_inside.held.all()
        is_special = self.format.components == 1 or self.format.is_planar
        if may_miss or is_special or not texels.is_uniform(self.format):
            return super().fetch(grid, at, is_inside)
        blocks = self._view.blocks.take(self.index(grid, at).held, mode="clip")
        values = texels.decode(self.format, blocks.reshape(-1))
        return [EVALUATOR.number(values.reshape(_stacked_shape(len(values), blocks.shape)))]

    def together(self, components: Numbers) -> Numbers:
        """As one array with an axis more than any lanes have, so that one NumPy call serves."""
        if len(components) == 1:
            return components
        stack = np.array(np.broadcast_arrays(*[each.held for each in components]))
        return [EVALUATOR.number(stack.reshape(_stacked_shape(len(stack), stack.shape[1:])))]

    def apart(self, texel: Numbers) -> Numbers:
        if self.format.components == 1:
            return texel
        stack = texel[0].held
        shape = tuple(dropwhile(lambda length: length == 1, stack.shape[1:]))
        return [EVALUATOR.number(each) for each in stack.reshape(len(stack), *shape)]

    def store(self, index: Number, is_inside: Number, words: Numbers) -> None:
        indices, inside, blocks = np.broadcast_arrays(
            index.held, is_inside.held, texels.blocks_of(self.format, words)
        )
        if not is_inside.held.all():
            indices, blocks = indices[inside], blocks[inside]
        self._view.blocks[indices] = blocks


def _stacked_shape(components: int, lanes: tuple[int, ...]) -> tuple[int, ...]:
    return components, *(1, 1, *lanes)[-2:]


def texel_offsets(view: View, operands: Operands) -> tuple[Lanewise, Lanewise]:
    """Each texel's offset in the view's bytes, and whether it is inside. If not, that is zero."""
    index, is_inside = access.locate(ArrayTexture(view), operands)
    index = is_inside.select(index, index.like(0))
    return index.held.astype(np.int64) * view.format.size, is_inside.held
