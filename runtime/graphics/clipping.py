"""Culls and clips primitives in clip coordinates.

The sides of the view volume only cull. Primitives are cut far outside them, at a guard band that
keeps snapped coordinates small, and the viewport is a scissor: so shared edges stay shared.

Clipping makes no vertices. A corner carries its weights in the primitive that it was cut from, and
fragments interpolate the vertex shader's own outputs by those.
"""

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.graphics.vertices import Vertices
from vkscope.runtime.resources.images.texels import Array

GUARD_BAND = 16.0  # in half viewports, from the centre


@frozen
class Pieces:
    """What is left of some primitives, in their order. A triangle may leave several triangles."""

    vertices: Array  # (corners, pieces): of the primitive that each piece is from
    weights: Array  # (corners, vertices, pieces)
    positions: Array  # (corners, 4, pieces)
    outlined: Array  # (corners, pieces): whether the edge from a corner bounds the whole polygon


def clip(vertices: Vertices, primitives: Array, clips_depth: bool) -> Pieces:
    positions = np.zeros((4, vertices.count))
    for row, values in zip(positions, vertices.written("Position"), strict=False):
        row[...] = values
    x, y, z, w = positions
    exact = [*vertices.written("ClipDistance"), *([z, w - z] if clips_depth else [])]
    culling = np.stack([w + x, w - x, w + y, w - y, *exact, *vertices.written("CullDistance")])
    band = GUARD_BAND * w
    cutting = np.stack([band + x, band - x, band + y, band - y, *exact])

    unusable = ~np.isfinite(cutting).all(axis=0) | ~np.isfinite(z)
    outside = np.bitwise_and.reduce(_outside(culling)[primitives])
    primitives = primitives.compress((outside == 0) & ~unusable[primitives].any(axis=0), axis=1)
    is_cut = np.bitwise_or.reduce(_outside(cutting)[primitives]) != 0

    corners, whole = len(primitives), primitives.compress(~is_cut, axis=1)
    weights = np.broadcast_to(np.eye(corners)[..., None], (corners, *whole.shape))
    uncut = Pieces(
        whole,
        weights,
        positions.take(whole, axis=1).swapaxes(0, 1),
        np.broadcast_to(True, whole.shape),
    )
    if not is_cut.any():
        return uncut
    cut = np.flatnonzero(is_cut)
    distances = cutting[:, primitives[:, cut]]
    source, weights, outlined = (_cut_lines if corners == 2 else _cut_triangles)(distances)
    origins = primitives[:, cut[source]]
    order = np.concatenate([np.flatnonzero(~is_cut), cut[source]]).argsort(kind="stable")

    def merged(first: Array, second: Array) -> Array:
        return np.concatenate([first, second], axis=-1).take(order, axis=-1)

    return Pieces(
        merged(whole, origins),
        merged(uncut.weights, weights),
        merged(uncut.positions, np.einsum("cvn,pvn->cpn", weights, positions[:, origins])),
        merged(uncut.outlined, outlined),
    )


def _outside(distances: Array) -> Array:
    """For each vertex, a bit for each plane that it is behind."""
    bits = np.zeros(distances.shape[1], np.uint32)
    for plane, distance in enumerate(distances):
        bits |= (distance < 0) * np.uint32(1 << plane)
    return bits


def _cut_lines(distances: Array) -> tuple[Array, Array, Array]:
    """From (planes, vertices, primitives) to each piece's primitive, weights and `outlined`."""
    first, second = distances[:, 0], distances[:, 1]
    crossing = first / (first - second)
    enters = np.where(first < 0, crossing, 0).max(axis=0)
    leaves = np.where(second < 0, crossing, 1).min(axis=0)
    source = np.flatnonzero(enters < leaves)
    along = np.stack([enters[source], leaves[source]])
    return source, np.stack([1 - along, along], axis=1), np.ones(along.shape, bool)


def _cut_triangles(distances: Array) -> tuple[Array, Array, Array]:
    """Cuts all the polygons by one plane after another, and then makes a fan of each."""
    count = distances.shape[-1]
    polygons = np.broadcast_to(np.eye(3), (count, 3, 3))  # polygon, corner, weight
    sides = np.full((count, 1), 3)
    for plane in distances[(distances < 0).any(axis=(1, 2))]:
        corner = np.arange(polygons.shape[1])
        following = np.where(corner + 1 < sides, corner + 1, 0)
        here = np.einsum("ncv,vn->nc", polygons, plane)
        there = np.take_along_axis(here, following, 1)
        step = np.take_along_axis(polygons, following[..., None], 1) - polygons
        crossings = polygons + np.nan_to_num(here / (here - there)).clip(0, 1)[..., None] * step
        kept = np.stack([here >= 0, here * there < 0], axis=2) & (corner < sides)[..., None]
        kept = kept.reshape(count, -1)
        sides = kept.sum(axis=1, keepdims=True)
        first_kept = (~kept).argsort(axis=1, kind="stable")[:, : max(sides.max(), 1), None]
        candidates = np.stack([polygons, crossings], axis=2).reshape(count, -1, 3)
        polygons = np.take_along_axis(candidates, first_kept, 1)
    source, blade = np.nonzero(np.arange(polygons.shape[1]) < sides - 2)
    corners = np.stack([np.zeros_like(blade), blade + 1, blade + 2])
    outlined = np.stack([blade == 0, blade >= 0, blade == sides[source, 0] - 3])
    return source, polygons[source, corners].swapaxes(1, 2), outlined
