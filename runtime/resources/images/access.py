"""What a shader's image instructions do.

Whatever the operands hold, nothing touches memory outside the view: accesses out of range behave
as robustImageAccess2 requires. Where a shader and a view disagree on a type or on how many
coordinates there are, the result is undefined, but nothing fails.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import I32, Scalar
from vkscope.runtime.resources.images import packing, sampling
from vkscope.runtime.resources.images.sampler import SamplerState
from vkscope.runtime.resources.images.texture import Operands, Position, Texture
from vkscope.runtime.resources.images.view import CUBE_FACES, Grid


def operands_of(names: Sequence[tuple[str, int]], numbers: Numbers) -> Operands:
    """`names` are an `ImageAccess`'s arguments."""
    remaining = iter(numbers)
    return Operands(**{name: list(islice(remaining, count)) for name, count in names})


def perform(
    operation: op.Operation,
    texture: Texture,
    sampler: SamplerState | None,
    operands: Operands,
    types: Sequence[Scalar],
) -> Numbers:
    """Any image operation but an atomic, for which there is `locate`."""
    if operation in SAMPLING:
        assert sampler
        results = SAMPLING[operation](texture, sampler, operands)
    else:
        results = _WITHOUT_SAMPLER[operation](texture, operands)
    return [
        _as(scalar, results[n]) if n < len(results) else texture.calculator.constant(scalar, 0)
        for n, scalar in enumerate(types)
    ]


def locate(texture: Texture, operands: Operands) -> tuple[Number, Number]:
    """The index of a texel's block, and whether it is inside the view."""
    grid, position, is_inside = _position(texture, operands)
    return texture.index(grid, position), is_inside


def _read(texture: Texture, operands: Operands) -> Numbers:
    return texture.present(texture.fetch(*_position(texture, operands)))


def _write(texture: Texture, operands: Operands) -> Numbers:
    format = texture.format
    if not (format.compression or format.is_planar):  # never a storage image
        texel = [_as(format.texel_scalar, each) for each in operands.texel]
        texel += [texel[0].like(0)] * (format.components - len(texel))
        words = packing.pack(format, texel[: format.components], texture.word)
        texture.store(*locate(texture, operands), words)
    return ()


def _size(texture: Texture, operands: Operands) -> Numbers:
    """A level that the view lacks has no texels."""
    traits, (grid, has_level) = texture.traits, _level(texture, operands)
    sides = list(grid.sides[: traits.dimensions])
    if traits.is_array:
        sides.append(grid.slices.unsigned_quotient(CUBE_FACES) if traits.is_cube else grid.slices)
    return sides if has_level is None else [(~has_level).select(0, side) for side in sides]


SAMPLING = {
    op.IMAGE_SAMPLE: sampling.sample,
    op.IMAGE_GATHER: sampling.gather,
    op.IMAGE_LOD: sampling.query_level,
}
_WITHOUT_SAMPLER: dict[op.Operation, Callable[[Texture, Operands], Numbers]] = {
    op.IMAGE_READ: _read,
    op.IMAGE_WRITE: _write,
    op.IMAGE_SIZE: _size,
    op.IMAGE_LEVELS: lambda texture, _: [texture.levels()],
    op.IMAGE_SAMPLES: lambda texture, _: [texture.integer(texture.traits.samples)],
}
OPERATIONS = frozenset({*SAMPLING, *_WITHOUT_SAMPLER, op.IMAGE_ATOMIC})


def _as(scalar: Scalar, number: Number) -> Number:
    """Between a float and an integer, GPUs give the bits."""
    return number.bits_as(scalar) if number.type.size == scalar.size else number.to(scalar)


def _level(texture: Texture, operands: Operands) -> tuple[Grid[Number], Number | None]:
    """A level that the view has and, if one was asked for, whether it is that one."""
    if not operands.level:
        return texture.grid(), None
    level = operands.level[0].to(I32)
    exists = level.unsigned_below(texture.levels())
    return texture.grid((~exists).select(0, level) if texture.traits.has_mipmaps else None), exists


def _position(texture: Texture, operands: Operands) -> tuple[Grid[Number], Position, Number]:
    grid, has_level = _level(texture, operands)
    x, *rest = (each.to(I32) for each in operands.coordinates)
    others = [None, *rest, None] if texture.traits.dimensions == 1 else [*rest, None, None]
    y, slice = others[:2]
    sample = operands.sample[0].to(I32) if operands.sample else None
    is_inside = x.unsigned_below(grid.width)
    for value, limit in ((y, grid.height), (slice, grid.slices), (sample, texture.traits.samples)):
        if value is not None:
            is_inside &= value.unsigned_below(limit)
    position = Position(x, y, slice, sample)
    return grid, position, is_inside if has_level is None else is_inside & has_level
