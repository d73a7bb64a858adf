"""The fixed-function state of a draw, as one record. The enums have Vulkan's values."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Generic, TypeVar

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.sampler import Compare

Item = TypeVar("Item")


class Topology(enum.IntEnum):
    POINT_LIST = 0
    LINE_LIST = 1
    LINE_STRIP = 2
    TRIANGLE_LIST = 3
    TRIANGLE_STRIP = 4
    TRIANGLE_FAN = 5


class PolygonMode(enum.IntEnum):
    FILL = 0
    LINE = 1
    POINT = 2


class Face(enum.IntFlag):
    """VkCullModeFlags and VkStencilFaceFlags."""

    NONE = 0
    FRONT = 1
    BACK = 2


class StencilOperation(enum.IntEnum):
    KEEP = 0
    ZERO = 1
    REPLACE = 2
    INCREMENT_AND_CLAMP = 3
    DECREMENT_AND_CLAMP = 4
    INVERT = 5
    INCREMENT_AND_WRAP = 6
    DECREMENT_AND_WRAP = 7


class BlendFactor(enum.IntEnum):
    ZERO = 0
    ONE = 1
    SRC_COLOR = 2
    ONE_MINUS_SRC_COLOR = 3
    DST_COLOR = 4
    ONE_MINUS_DST_COLOR = 5
    SRC_ALPHA = 6
    ONE_MINUS_SRC_ALPHA = 7
    DST_ALPHA = 8
    ONE_MINUS_DST_ALPHA = 9
    CONSTANT_COLOR = 10
    ONE_MINUS_CONSTANT_COLOR = 11
    CONSTANT_ALPHA = 12
    ONE_MINUS_CONSTANT_ALPHA = 13
    SRC_ALPHA_SATURATE = 14
    SRC1_COLOR = 15
    ONE_MINUS_SRC1_COLOR = 16
    SRC1_ALPHA = 17
    ONE_MINUS_SRC1_ALPHA = 18


class BlendOperation(enum.IntEnum):
    ADD = 0
    SUBTRACT = 1
    REVERSE_SUBTRACT = 2
    MIN = 3
    MAX = 4


@frozen
class Attribute:
    binding: int
    format: Format
    offset: int
    per_instance: bool
    divisor: int = 1  # instances that share an element; 0 is all of them


@frozen
class Rectangle:
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at ({self.x}, {self.y})"

    def contains(self, other: "Rectangle") -> bool:
        across = self.x <= other.x <= self.x + self.width - other.width
        return across and self.y <= other.y <= self.y + self.height - other.height


@frozen
class Viewport:
    x: float
    y: float
    width: float
    height: float  # may be negative
    min_depth: float
    max_depth: float


@frozen
class DepthBias:
    constant: float = 0.0
    clamp: float = 0.0
    slope: float = 0.0


@frozen
class StencilTest:
    fail: StencilOperation = StencilOperation.KEEP
    depth_pass: StencilOperation = StencilOperation.KEEP
    depth_fail: StencilOperation = StencilOperation.KEEP
    compare: Compare = Compare.ALWAYS


@frozen
class Faces(Generic[Item]):
    front: Item
    back: Item

    def __getitem__(self, face: Face) -> Item:
        return self.front if face is Face.FRONT else self.back

    def changed(self, faces: int, item: Item) -> "Faces[Item]":
        return Faces(*(item if faces & face else self[face] for face in Face))


@frozen
class Equation:
    source: BlendFactor
    destination: BlendFactor
    operation: BlendOperation


@frozen
class Blend:
    """Of one colour attachment."""

    write_mask: int
    equations: tuple[Equation, Equation] | None  # for colour and for alpha, if it blends


@frozen
class FixedState:
    """A pipeline holds one. Each dynamic state is one field, which a draw replaces."""

    attributes: Mapping[int, Attribute] = field(default_factory=dict)  # by location
    strides: Mapping[int, int] = field(default_factory=dict)  # by binding
    topology: Topology = Topology.POINT_LIST
    primitive_restart: bool = False

    viewport: Viewport | None = None
    scissor: Rectangle | None = None
    depth_clamp: bool = False
    rasterizer_discard: bool = False
    polygon_mode: PolygonMode = PolygonMode.FILL
    cull_mode: Face = Face.NONE
    front_is_clockwise: bool = False
    depth_bias_enable: bool = False
    depth_bias: DepthBias = DepthBias()
    line_width: float = 1.0
    has_bresenham_lines: bool = False

    samples: int = 1
    sample_shading: bool = False
    sample_mask: int = -1
    alpha_to_coverage: bool = False
    alpha_to_one: bool = False

    depth_test: bool = False
    depth_write: bool = False
    depth_compare: Compare = Compare.ALWAYS
    depth_bounds_test: bool = False
    depth_bounds: tuple[float, float] = (0.0, 1.0)
    stencil_test: bool = False
    stencil: Faces[StencilTest] = Faces(StencilTest(), StencilTest())
    stencil_compare_mask: Faces[int] = Faces(0, 0)
    stencil_write_mask: Faces[int] = Faces(0, 0)
    stencil_reference: Faces[int] = Faces(0, 0)

    logic_operation: int | None = None  # VkLogicOp
    blends: Sequence[Blend] = ()
    locations: Sequence[int] = ()  # of the output for each colour attachment, if not its index
    line_stipple: tuple[int, int] = (
        1,
        0xFFFF,
    )  # It may be set, though stippling cannot be enabled.
    blend_constants: Sequence[float] = (0.0,) * 4
