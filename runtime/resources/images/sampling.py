"""Sampling and gathering, as in the specification's chapter on sampling.

This half picks the levels of detail and the filter; `footprint` filters within a level.
"""

import math
from functools import reduce
from operator import add

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities.limits import MAX_LOD_BIAS
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import F32, I32
from vkscope.runtime.resources.images.cube import Face
from vkscope.runtime.resources.images.footprint import Footprint
from vkscope.runtime.resources.images.sampler import Filter, SamplerState
from vkscope.runtime.resources.images.texture import Operands, Texture

_GATHER_ORDER = ((0, 1), (1, 1), (1, 0), (0, 0))


@frozen
class _Anisotropy:
    probes: Number  # how many isotropic samples to take, as a float
    major: Numbers  # the gradient along which they lie


def sample(texture: Texture, sampler: SamplerState, operands: Operands) -> Numbers:
    """OpImageSample*, after any projection. A comparison's result is the first component."""
    coordinates = _floats(operands.coordinates, 4)
    lod, anisotropy = texture.calculator.constant(F32, 0), None
    if texture.traits.has_mipmaps or sampler.depends_on_scale:
        if operands.gradient_x:
            lod, anisotropy = _scale(texture, sampler, coordinates, operands)
        elif operands.level:
            lod = operands.level[0].to(F32)
        lod = _clamped(sampler, _biased(sampler, lod, operands), operands)

    def footprint_at(where: Numbers) -> Footprint:
        return Footprint(texture, sampler, where, operands.reference)

    if anisotropy is None:
        texel = _mipmap(footprint_at(coordinates), lod, operands.offset)
    else:
        probes, major = anisotropy.probes, anisotropy.major

        def running_mean(index: Number, mean: Numbers) -> Numbers:
            taken = (index + 1).to(F32)
            along = taken / (probes + 1) - 0.5
            moved = [at + along * step for at, step in zip(coordinates, major, strict=False)]
            footprint = footprint_at([*moved, *coordinates[len(moved) :]])
            probe = _mipmap(footprint, lod, operands.offset)
            return texture.calculator.either(
                index.equals(0),
                lambda: probe,
                lambda: footprint.blend(mean, probe, lod.like(1) / taken),
            )

        format = texture.format
        types = [F32] if operands.reference else [format.texel_scalar] * format.components
        nothing = texture.together([texture.calculator.constant(each, 0) for each in types])
        texel = texture.calculator.repeat(probes.to(I32), nothing, running_mean)
    if operands.reference:
        return [texel[0], *(texel[0].like(each) for each in (0, 0, 1))]
    return texture.present(texel)


def gather(texture: Texture, sampler: SamplerState, operands: Operands) -> Numbers:
    """OpImageGather and OpImageDrefGather."""
    footprint = Footprint(texture, sampler, _floats(operands.coordinates, 4), operands.reference)
    if offsets := operands.offsets:
        pairs = [offsets[n : n + 2] for n in range(0, len(offsets), 2)]
        texels = [footprint.corners(pair, [(0, 0)])[0] for pair in pairs]
    else:
        texels = footprint.corners(operands.offset, _GATHER_ORDER)
    if operands.reference:
        return [texel[0] for texel in texels]
    component = int(texture.calculator.known(operands.component[0]))
    return [texture.present(texel)[component] for texel in texels]


def query_level(texture: Texture, sampler: SamplerState, operands: Operands) -> Numbers:
    """OpImageQueryLod: the mip level that sampling would use, and the unclamped level of detail."""
    lod, _ = _scale(texture, sampler, _floats(operands.coordinates, 4), operands)
    lod = _biased(sampler, lod, operands)
    return [_level(texture, sampler, _clamped(sampler, lod, operands)), lod.settled()]


def _floats(vector: Numbers, length: int) -> list[Number]:
    """Padded with zeros, since a shader's image type need not match the view that it is given."""
    floats = [each.to(F32) for each in vector[:length]]
    return floats + [floats[0].like(0)] * (length - len(floats))


def _biased(sampler: SamplerState, lod: Number, operands: Operands) -> Number:
    bias = lod.like(sampler.lod_bias)
    if operands.bias:
        bias += operands.bias[0].to(F32)
    return lod + bias.clamp(-MAX_LOD_BIAS, MAX_LOD_BIAS)


def _clamped(sampler: SamplerState, lod: Number, operands: Operands) -> Number:
    if operands.min_level:
        lod = lod.maximum(operands.min_level[0].to(F32))
    return lod.clamp(sampler.min_lod, sampler.max_lod)


def _level(texture: Texture, sampler: SamplerState, lod: Number) -> Number:
    """It has a fraction only if the sampler blends levels."""
    level = lod.clamp(0, (texture.levels() - 1).to(F32))
    return (level + 0.5).ceil() - 1 if sampler.mipmap_mode is Filter.NEAREST else level


def _scale(
    texture: Texture, sampler: SamplerState, coordinates: Numbers, operands: Operands
) -> tuple[Number, _Anisotropy | None]:
    """The base level of detail, and the probes if there may be several."""
    traits = texture.traits
    axes = 3 if traits.is_cube else traits.dimensions
    dx, dy = on_image = [_floats(x, axes) for x in (operands.gradient_x, operands.gradient_y)]
    if traits.is_cube:
        face = Face(coordinates[:3])
        on_image = [face.project_gradient(coordinates[:3], each) for each in (dx, dy)]
    sides = [side.to(F32) for side in texture.grid().sides[: traits.dimensions]]

    def length(gradient: Numbers) -> Number:
        in_texels = [change * side for change, side in zip(gradient, sides, strict=True)]
        return reduce(add, [each * each for each in in_texels]).sqrt()

    rho_x, rho_y = map(length, on_image)
    longest = rho_x.maximum(rho_y)
    if not sampler.is_anisotropic:
        return longest.log2(), None
    # A footprint thinner than a texel gains nothing from more probes than it has texels.
    ratio = (longest / rho_x.minimum(rho_y).maximum(1)).clamp(1, sampler.max_anisotropy)
    major = [(rho_x > rho_y).select(x, y) for x, y in zip(dx, dy, strict=True)]
    major = [(abs(each) < math.inf).select(each, each.like(0)) for each in major]
    return (longest / ratio).log2(), _Anisotropy(ratio.ceil(), major)


def _mipmap(footprint: Footprint, lod: Number, offset: Numbers) -> Numbers:
    texture, sampler = footprint.texture, footprint.sampler
    either = texture.calculator.either

    def minified() -> Numbers:
        if not texture.traits.has_mipmaps:
            return footprint.filter(None, sampler.min_filter, offset)
        level = _level(texture, sampler, lod)
        finer = level.to(I32)
        texel = footprint.filter(finer, sampler.min_filter, offset)
        if sampler.mipmap_mode is Filter.NEAREST:
            return texel
        weight = level - finer.to(F32)

        def blended() -> Numbers:
            coarser = (finer + 1).minimum(texture.levels() - 1)
            return footprint.blend(
                texel, footprint.filter(coarser, sampler.min_filter, offset), weight
            )

        return either(weight > 0, blended, lambda: texel)

    if sampler.mag_filter is sampler.min_filter:
        return minified()
    return either(lod <= 0, lambda: footprint.filter(None, sampler.mag_filter, offset), minified)
