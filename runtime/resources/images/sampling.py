"""Sampling and gathering, as in the specification's chapter on sampling.

This half picks the levels of detail and the filter; `footprint` filters within a level. Whatever
is the same for every lane is reduced to a Python number first, so the common case of one level and
one filter pays for nothing else. See `access` for the calling conventions.
"""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.capabilities.limits import MAX_LOD_BIAS
from vkscope.runtime.resources.images import cube
from vkscope.runtime.resources.images.footprint import Footprint, blend, confine
from vkscope.runtime.resources.images.sampler import Filter, Sampler
from vkscope.runtime.resources.images.texels import Array, Lanes
from vkscope.runtime.resources.images.view import View

Vector = Sequence[Array]

_GATHER_ORDER = ((0, 1), (1, 1), (1, 0), (0, 0))


@np.errstate(all="ignore")
def sample(
    view: View,
    sampler: Sampler,
    coordinates: Vector,
    *,
    level: Array | None = None,
    gradients: tuple[Vector, Vector] | None = None,
    reference: Array | None = None,
    offset: Vector | None = None,
    min_level: Array | None = None,
    bias: Array | float = 0.0,
) -> list[Array]:
    """OpImageSample*, after any projection. A comparison's result is the first component."""
    coordinates = _floats(coordinates, 4)
    lod = np.asarray(0 if level is None else level, np.float32)
    probes, major = np.ones(1, np.float32), list[Array]()
    if gradients is not None and _depends_on_scale(view, sampler):
        lod, probes, major = _scale(view, sampler, coordinates, gradients)
    lod = lod + _bias(sampler, bias)
    if min_level is not None:
        lod = np.fmax(lod, min_level)
    lod = confine(lod, sampler.min_lod, sampler.max_lod)

    def probe(index: int) -> Array:
        """One of the isotropic samples that lie along the footprint's major axis."""
        along = (index + 1) / (probes + 1) - 0.5
        moved = [at + along * step for at, step in zip(coordinates, major, strict=False)]
        where = [*moved, *coordinates[len(moved) :]]
        return _mipmap(Footprint(view, sampler, where, reference), lod, offset)

    values = probe(0)
    for index in range(1, int(probes.max())):  # a running mean
        values = blend(sampler, values, probe(index), (index < probes) / np.float32(index + 1))
    return view.present(values) if reference is None else _compared(values)


@np.errstate(all="ignore")
def gather(
    view: View,
    sampler: Sampler,
    coordinates: Vector,
    *,
    component: int = 0,
    reference: Array | None = None,
    offset: Vector | None = None,
    offsets: Sequence[Vector] | None = None,
) -> list[Array]:
    """OpImageGather and OpImageDrefGather."""
    footprint = Footprint(view, sampler, _floats(coordinates, 4), reference)
    if offsets is None:
        gathered = footprint.corners(offset, _GATHER_ORDER)
    else:
        gathered = [footprint.corners(each, [(0, 0)])[0] for each in offsets]
    if reference is not None:
        return [values[0] for values in gathered]
    return [view.present(values)[component & 3] for values in gathered]


@np.errstate(all="ignore")
def query_level(
    view: View, sampler: Sampler, coordinates: Vector, gradients: tuple[Vector, Vector]
) -> list[Array]:
    """OpImageQueryLod: the mip level that sampling would use, and the unclamped level of detail."""
    lod = _scale(view, sampler, _floats(coordinates, 4), gradients)[0] + _bias(sampler, 0.0)
    level = confine(lod, sampler.min_lod, sampler.max_lod).clip(0, len(view.grids) - 1)
    return [np.ceil(level + 0.5) - 1 if sampler.mipmap_mode is Filter.NEAREST else level, lod]


def _bias(sampler: Sampler, bias: Array | float) -> Array:
    return np.asarray(bias + sampler.lod_bias, np.float32).clip(-MAX_LOD_BIAS, MAX_LOD_BIAS)


def _depends_on_scale(view: View, sampler: Sampler) -> bool:
    one_filter = sampler.mag_filter is sampler.min_filter and sampler.max_anisotropy <= 1
    return len(view.grids) > 1 or not one_filter


def _floats(vector: Vector, length: int) -> list[Array]:
    """Padded with zeros, since a shader's image type need not match the view that it is given."""
    floats = [np.asarray(component, np.float32) for component in vector]
    return floats + [np.zeros_like(floats[0])] * (length - len(floats))


def _compared(values: Array) -> list[Array]:
    zeros = np.zeros_like(values[0])
    return [values[0], zeros, zeros, zeros + 1]


def _scale(
    view: View, sampler: Sampler, coordinates: Vector, gradients: tuple[Vector, Vector]
) -> tuple[Array, Array, list[Array]]:
    """The base level of detail, how many probes to take, and the gradient to spread them on."""
    axes = 3 if view.is_cube else view.dimensions
    dx, dy = on_image = [_floats(gradient, axes)[:axes] for gradient in gradients]
    if view.is_cube:
        face = cube.select_face(coordinates[:3])
        on_image = [cube.project_gradient(face, coordinates[:3], each) for each in (dx, dy)]
    base = view.grid(0)
    sides = np.array([[base.width], [base.height], [base.slices]], np.float32)[: view.dimensions]
    rho_x, rho_y = (np.linalg.norm(np.stack(each) * sides, axis=0) for each in on_image)
    longest = np.maximum(rho_x, rho_y)
    if sampler.max_anisotropy <= 1 or sampler.min_filter is Filter.NEAREST:
        return np.log2(longest), np.ones(1, np.float32), []
    # A footprint thinner than a texel gains nothing from more probes than it has texels.
    ratio = confine(longest / np.maximum(np.minimum(rho_x, rho_y), 1), 1, sampler.max_anisotropy)
    major = [np.nan_to_num(np.where(rho_x > rho_y, x, y)) for x, y in zip(dx, dy, strict=True)]
    return np.log2(longest / ratio), np.ceil(ratio), major


def _mipmap(footprint: Footprint, lod: Array, offset: Vector | None) -> Array:
    sampler, last = footprint.sampler, len(footprint.view.grids) - 1
    if lod.size and lod.min() == lod.max():
        lod = lod.reshape(-1)[:1]
    magnified = lod <= 0

    def filtered(level: Array) -> Array:
        chosen: Lanes = int(level[0]) if level.size == 1 else level.astype(np.intp)
        if magnified.all() or sampler.mag_filter is sampler.min_filter:
            return footprint.filter(chosen, sampler.mag_filter, offset)
        minified = footprint.filter(chosen, sampler.min_filter, offset)
        if not magnified.any():
            return minified
        return np.where(magnified, footprint.filter(0, sampler.mag_filter, offset), minified)

    depth = lod.clip(0, last) if last else np.zeros(1, np.float32)
    if sampler.mipmap_mode is Filter.NEAREST:
        return filtered(np.ceil(depth + 0.5) - 1)
    finer = np.floor(depth)
    if (finer == depth).all():
        return filtered(finer)
    return blend(sampler, filtered(finer), filtered(np.minimum(finer + 1, last)), depth - finer)
