"""Cube map geometry: from directions to faces, and from one face across its edge to the next."""

from __future__ import annotations

from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import I32


class Face:
    """The face that a direction points at. In a tie, z wins over y and y over x."""

    def __init__(self, direction: Numbers) -> None:
        x, y, z = direction
        self._is_z = abs(z) >= abs(x).maximum(abs(y))
        self._is_y = abs(y) >= abs(x)  # unless it is z
        self._is_negative = self._by_axis(x, y, z) < 0

    def layer(self) -> Number:
        """From 0 for +X to 5 for -Z."""
        half = self._is_negative.to(I32)
        return self._by_axis(half, half + 2, half + 4)

    def project(self, direction: Numbers) -> list[Number]:
        """The normalised coordinates (s, t) on the face."""
        *minors, major = self._orient(direction)
        return [0.5 * minor / major + 0.5 for minor in minors]

    def project_gradient(self, direction: Numbers, gradient: Numbers) -> list[Number]:
        """The derivatives of (s, t), from the direction's."""
        *minors, major = self._orient(direction)
        *changes, major_change = self._orient(gradient)
        return [
            0.5 * (change - minor / major * major_change) / major
            for minor, change in zip(minors, changes, strict=True)
        ]

    def cross_edge(self, x: Number, y: Number, side: Number) -> tuple[Face, Number, Number]:
        """The face, x and y of a texel that may lie one step beyond one edge of this face.

        Measured in half texels from the cube's centre, a texel's centre is a vector of integers,
        and the coordinate that went over the edge has become its largest: it selects the next face.
        """
        direction = self._direction(2 * x + 1 - side, 2 * y + 1 - side, side)
        face = Face(direction)
        x, y = (
            (each + side - 1).signed_shift_right(1).clamp(0, side - 1)
            for each in face._orient(direction)[:2]
        )
        return face, x, y

    def _by_axis(self, for_x: Number, for_y: Number, for_z: Number) -> Number:
        return self._is_z.select(for_z, self._is_y.select(for_y, for_x))

    def _signed(self, value: Number) -> Number:
        return self._is_negative.select(-value, value)

    def _orient(self, vector: Numbers) -> Numbers:
        """A vector as (sc, tc, major axis), by the specification's face selection table."""
        x, y, z = vector
        return (
            self._by_axis(-self._signed(z), x, self._signed(x)),
            self._by_axis(-y, self._signed(z), -y),
            self._signed(self._by_axis(x, y, z)),
        )

    def _direction(self, sc: Number, tc: Number, major: Number) -> Numbers:
        """The inverse of `_orient`."""
        return (
            self._by_axis(self._signed(major), sc, self._signed(sc)),
            self._by_axis(-tc, self._signed(major), -tc),
            self._by_axis(-self._signed(sc), self._signed(tc), self._signed(major)),
        )
