"""Cube map geometry: from directions to faces, and from one face across its edge to the next."""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.resources.images.texels import Array, Lanes

# The specification's face selection table. For each face, +X to -Z: which of x, y and z becomes
# sc, tc and the major axis, and with which sign.
_AXES = np.array([(2, 1, 0), (2, 1, 0), (0, 2, 1), (0, 2, 1), (0, 1, 2), (0, 1, 2)]).T
_SIGNS = np.array(
    [(-1, -1, 1), (1, -1, -1), (1, 1, 1), (1, -1, -1), (1, -1, 1), (-1, -1, -1)], np.int8
).T


def select_face(direction: Sequence[Array]) -> Array:
    """In a tie, z wins over y and y over x."""
    x, y, z = direction
    is_z = abs(z) >= np.maximum(abs(x), abs(y))
    return np.where(is_z, 4 + (z < 0), np.where(abs(y) >= abs(x), 2 + (y < 0), x < 0))


def project(face: Array, direction: Sequence[Array]) -> tuple[Array, Array]:
    """The normalised coordinates (s, t) on a face."""
    sc, tc, major = _orient(face, direction)
    return 0.5 * sc / major + 0.5, 0.5 * tc / major + 0.5


def project_gradient(
    face: Array, direction: Sequence[Array], gradient: Sequence[Array]
) -> list[Array]:
    """The derivatives of (s, t), from the direction's."""
    *minors, major = _orient(face, direction)
    *changes, major_change = _orient(face, gradient)
    return [
        0.5 * (change - minor / major * major_change) / major
        for minor, change in zip(minors, changes, strict=True)
    ]


def cross_edge(face: Array, x: Array, y: Array, side: Lanes) -> tuple[Array, Array, Array]:
    """The face, x and y of a texel that may lie one step beyond one edge of `face`.

    Measured in half texels from the cube's centre, a texel's centre is a vector of integers, and
    the coordinate that went over the edge has become its largest: it selects the next face.
    """
    local = np.stack(np.broadcast_arrays(2 * x + 1 - side, 2 * y + 1 - side, side))
    direction = np.empty_like(local)
    np.put_along_axis(direction, _AXES[:, face], local * _SIGNS[:, face], axis=0)
    face = select_face(list(direction))
    x, y = ((_orient(face, list(direction))[:2] + side - 1) // 2).clip(0, side - 1)
    return face, x, y


def _orient(face: Array, vector: Sequence[Array]) -> Array:
    """A vector as (sc, tc, major axis)."""
    oriented: Array = np.take_along_axis(np.stack(vector), _AXES[:, face], 0) * _SIGNS[:, face]
    return oriented
