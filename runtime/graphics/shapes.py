"""Primitive set-up: points, lines and triangles all become convex outlines with planes over them.

The planes give depth, and each vertex's weight over w. Both are linear in the framebuffer, and
every kind of interpolation follows from the second.
"""

from dataclasses import replace

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities.limits import MAX_LINE_WIDTH, MAX_POINT_SIZE, PIXEL
from vkscope.runtime.graphics.clipping import Pieces
from vkscope.runtime.graphics.vertices import Vertices
from vkscope.runtime.pipelines.fixed_state import DepthBias, Face, FixedState, PolygonMode, Viewport
from vkscope.runtime.resources.images.formats import Format, Numeric
from vkscope.runtime.resources.images.texels import Array

_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])[..., None]


@frozen
class Shapes:
    outline: Array  # (corners, 2, shapes): in subpixels, and clockwise
    origin: Array  # (2, shapes): in pixels
    planes: Array  # (1 + vertices, 3, shapes): the value at the origin, and its slopes in x and y
    vertices: Array  # (vertices, shapes)
    is_front: Array
    point_size: Array | None = None
    are_lines: bool = False


@frozen
class _Projected:
    points: Array  # (corners, 2, primitives): in pixels, and snapped
    values: Array  # (corners, 1 + vertices, primitives): what the planes have at the corners
    vertices: Array
    is_front: Array

    def take(self, chosen: Array) -> "_Projected":
        return _Projected(*(each.take(chosen, axis=-1) for each in vars(self).values()))

    def where(self, kept: Array) -> "_Projected":
        return self if kept.all() else self.take(np.flatnonzero(kept))


def set_up(
    pieces: Pieces, vertices: Vertices, state: FixedState, viewport: Viewport, depth: Format | None
) -> Shapes:
    primitives = _project(pieces, viewport)
    visible = pieces.positions[:, 3].min(axis=0) > 0
    if len(primitives.points) < 3:
        return _thin(primitives.where(visible), vertices, state)

    area = _area(primitives.points)
    is_front = area > 0 if state.front_is_clockwise else area < 0
    for face in state.cull_mode:
        visible &= is_front != (face is Face.FRONT)
    primitives = replace(primitives, is_front=is_front).where(visible)
    planes = _triangle_planes(primitives)
    if state.depth_bias_enable and depth:
        bias = _depth_bias(state.depth_bias, depth, planes[0, 1:], primitives.values[:, 0])
        planes[0, 0] += bias
        primitives.values[:, 0] += bias
    if state.polygon_mode is PolygonMode.FILL:
        return _shapes(primitives, primitives.points, planes)

    triangle, corner = np.nonzero(pieces.outlined[:, visible].T)
    ends = (corner + np.arange(2 if state.polygon_mode is PolygonMode.LINE else 1)[:, None]) % 3
    points, values = (
        each[ends, :, triangle].swapaxes(1, 2) for each in (primitives.points, primitives.values)
    )
    return _thin(replace(primitives.take(triangle), points=points, values=values), vertices, state)


def _project(pieces: Pieces, viewport: Viewport) -> _Projected:
    half = np.array([[viewport.width], [viewport.height]]) / 2
    over_w = 1 / pieces.positions[:, 3:]
    points = (pieces.positions[:, :2] * over_w + 1) * half + [[viewport.x], [viewport.y]]
    depth = pieces.positions[:, 2:3] / pieces.positions[:, 3:]
    depth = viewport.min_depth + depth * (viewport.max_depth - viewport.min_depth)
    values = np.concatenate([depth, pieces.weights * over_w], axis=1)
    is_front = np.ones(pieces.vertices.shape[1], bool)
    return _Projected(np.rint(points * PIXEL) / PIXEL, values, pieces.vertices, is_front)


def _area(points: Array) -> Array:
    """Twice that of the first three corners. It is positive if they run clockwise on the screen."""
    first, second = points[1] - points[0], points[2] - points[0]
    area: Array = first[0] * second[1] - first[1] * second[0]
    return area


def _shapes(
    primitives: _Projected, outline: Array, planes: Array, point_size: Array | None = None
) -> Shapes:
    outline = np.rint(outline * PIXEL).astype(np.int64)
    area = _area(outline)
    # One of no area is left as a point, which covers nothing.
    outline = np.where(area > 0, outline, np.where(area < 0, outline[::-1], 0))
    origin = primitives.points[0]
    return Shapes(outline, origin, planes, primitives.vertices, primitives.is_front, point_size)


def _triangle_planes(triangles: _Projected) -> Array:
    points, values, area = triangles.points, triangles.values, _area(triangles.points)
    (x1, y1), (x2, y2) = (points[1:] - points[0]) / np.where(area == 0, np.inf, area)
    first, second = values[1:] - values[0]
    return np.stack([values[0], first * y2 - second * y1, second * x1 - first * x2], axis=1)


def _depth_bias(bias: DepthBias, format: Format, slopes: Array, depths: Array) -> Array:
    if format.numeric is Numeric.UNORM:
        resolution = 2.0 ** (1 - format.fields[0].bits)
    else:
        exponent = np.frexp(np.abs(depths).max(axis=0).clip(2.0**-126))[1] - 1
        resolution = np.ldexp(1.0, exponent - 23)
    offset: Array = np.abs(slopes).max(axis=0) * bias.slope + resolution * bias.constant
    if bias.clamp > 0:
        return offset.clip(None, bias.clamp)
    return offset.clip(bias.clamp) if bias.clamp < 0 else offset


def _thin(primitives: _Projected, vertices: Vertices, state: FixedState) -> Shapes:
    return (
        _lines(primitives, state) if len(primitives.points) == 2 else _points(primitives, vertices)
    )


def _points(points: _Projected, vertices: Vertices) -> Shapes:
    values, size = points.values[0], np.ones(len(points.is_front))
    for written in vertices.written("PointSize"):
        size = (written[points.vertices] * values[1:]).sum(axis=0) / values[1:].sum(axis=0)
    size = np.fmin(np.fmax(size, 1), MAX_POINT_SIZE)
    planes = np.stack([values, np.zeros_like(values), np.zeros_like(values)], axis=1)
    return _shapes(points, points.points + _SQUARE * size, planes, size)


def _lines(lines: _Projected, state: FixedState) -> Shapes:
    """Parallelograms. With one sample, or on request, their ends move to where Bresenham's are."""
    ends, width = lines.points, np.fmin(np.fmax(state.line_width, 1), MAX_LINE_WIDTH)
    direction = ends[1] - ends[0]
    is_x_major = np.abs(direction[0]) >= np.abs(direction[1])
    major = np.stack([is_x_major, ~is_x_major])
    length = (direction * major).sum(axis=0)
    length[length == 0] = np.inf
    slope = (lines.values[1] - lines.values[0]) / length
    planes = np.stack([lines.values[0], slope * major[0], slope * major[1]], axis=1)
    if state.samples == 1 or state.has_bresenham_lines:
        ends = ends + _to_diamond_entry(ends, major, length)[:, None] * direction / length
        width = np.rint(width)
    side = ~major * width / 2
    outline = np.concatenate([ends - side, ends[::-1] + side])
    return replace(_shapes(lines, outline, planes), are_lines=True)


def _to_diamond_entry(ends: Array, major: Array, length: Array) -> Array:
    """How far to move each end along the major axis, for the diamond-exit rule to hold.

    A line that starts in a pixel's diamond has that pixel, and one that ends there has not. Both
    come true when that end lies just before the pixel's centre.
    """
    offset = ends - (np.ceil(ends) - 0.5)
    distance = np.abs(offset).sum(axis=1)
    inside = (distance < 0.5) | (distance == 0.5) & (offset[:, 0] > 0)
    return np.where(inside, -(offset * major).sum(axis=1) - np.sign(length) / 4, 0)
