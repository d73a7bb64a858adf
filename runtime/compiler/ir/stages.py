"""Shader stages, and the static part of the instructions that only vertex and fragment ones have.

A stage's inputs and outputs are private variables. STAGE_INPUT fills the first before the entry
point runs, and STAGE_OUTPUT hands over the others after it, one scalar to a `Slot`.
"""

import enum
from collections.abc import Sequence
from typing import Any, Protocol

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir.scalars import Lanewise, Scalar


class Stage(enum.StrEnum):
    COMPUTE = "compute"
    VERTEX = "vertex"
    FRAGMENT = "fragment"

    @property
    def execution_model(self) -> str:
        return "GLCompute" if self is Stage.COMPUTE else self.title()


@frozen
class Slot:
    """One scalar of a stage's interface."""

    place: int | str  # a location, or the name of a built-in
    component: int = 0  # of a location; in a built-in, the number of the scalar
    index: int = 0  # 1 for the second source of a blend


HELPER = Slot("HelperInvocation")
DISCARDED = Slot("Discarded")  # not SPIR-V's: killing and demoting write it at once


class Interpolation(enum.Enum):
    PERSPECTIVE = enum.auto()
    LINEAR = enum.auto()
    FLAT = enum.auto()


class Sampling(enum.Enum):
    """Where in the pixel an input is interpolated."""

    CENTER = enum.auto()
    CENTROID = enum.auto()
    SAMPLE = enum.auto()
    AT_SAMPLE = enum.auto()  # operand: the sample's number
    AT_OFFSET = enum.auto()  # operands: x and y, from the centre


@frozen
class StageInput:
    """Of STAGE_INPUT, which has one result."""

    slot: Slot
    interpolation: Interpolation = Interpolation.PERSPECTIVE
    sampling: Sampling = Sampling.CENTER


@frozen
class StageOutput:
    slots: tuple[Slot, ...]  # one for each operand


@frozen
class Derivative:
    """Of DERIVATIVE. Four consecutive lanes are a quad: the upper two pixels, then the lower."""

    axis: int  # 0 for x
    is_fine: bool


Detail = StageInput | StageOutput | Derivative


class Invocations(Protocol):
    """Vertices or fragments to shade, as the rasteriser hands them to the engine."""

    count: int
    outputs: dict[Slot, Lanewise]  # the engine fills these in, with an element for each

    def read(self, source: StageInput, rows: Any, operands: Sequence[Lanewise] = ()) -> Lanewise:
        """An input of those at the index `rows`: a scalar, or an array that will not change."""


def as_declared(value: Lanewise, scalar: Scalar) -> Lanewise:
    """An input. Where two sides of an interface disagree on the type, the value is undefined."""
    dtype = scalar.dtype
    return value.view(dtype) if value.itemsize == dtype.itemsize else value.astype(dtype)
