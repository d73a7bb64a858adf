"""A small framebuffer to draw into, and the specification's formulas for what appears in it.

Cases place vertices in pixels, on the 1/16 grid that every device represents exactly. Each vertex
has a `position` and a `given` attribute, which the fragment shader receives as `value`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import (
    Attribute,
    Buffer,
    Device,
    Framebuffer,
    GraphicsPipeline,
    Image,
    Stage,
    Subpass,
    vk,
)
from vkscope.cts_subset.harness.framebuffer import DEPTH, STENCIL, UNUSED

SIZE = 16
ROW, COLUMN = np.indices((SIZE, SIZE))
X, Y = COLUMN + 0.5, ROW + 0.5
FLOATS, BYTES = "R32G32B32A32_SFLOAT", "R8G8B8A8_UNORM"
COLOR_USAGE = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_SAMPLED_BIT
# Both wind clockwise. No pixel centre or standard sample lies on an edge of either.
TRIANGLE = np.array([(1.25, 0.8125), (15.125, 4.3125), (5.6875, 14.9375)])
EVERYWHERE = np.array([(0, 0), (2 * SIZE, 0), (0, 2 * SIZE)])


def box(x: float, y: float, width: float, height: float) -> Array:
    """Two clockwise triangles."""
    corners = np.array([(0, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 1)])
    return np.array(corners * (width, height) + (x, y))


def within(x: float, y: float, width: float, height: float) -> Array:
    return np.array((x < X) & (x + width > X) & (y < Y) & (y + height > Y))


def clip(pixels: ArrayLike, z: ArrayLike = 0, w: ArrayLike = 1) -> Array:
    """The clip coordinates that the whole viewport maps to these pixels and depths."""
    x, y = np.reshape(pixels, (-1, 2)).T * 2 / SIZE - 1
    return np.array(np.stack(np.broadcast_arrays(x, y, z, 1), -1) * np.reshape(w, (-1, 1)))


def barycentric(triangle: Array, x: Array = X, y: Array = Y) -> Array:
    return np.array(np.stack([x, y, np.ones_like(x)], -1) @ np.linalg.inv(np.c_[triangle, [1] * 3]))


def covered(triangle: Array, x: Array = X, y: Array = Y) -> Array:
    weights = barycentric(triangle, x, y)
    assert np.abs(weights.min(-1)).min() > 1e-9, "which side owns an edge is the device's choice"
    return np.array(weights.min(-1) > 0)


def vertex_shader(body: str = "", declarations: str = "", qualifier: str = "") -> str:
    return f"""#version 460
        {declarations}
        layout(location = 0) in vec4 position;
        layout(location = 1) in vec4 given;
        layout(location = 0) {qualifier} out vec4 value;
        void main() {{ gl_Position = position; gl_PointSize = 1; value = given; {body} }}
    """


def fragment_shader(body: str = "", declarations: str = "", qualifier: str = "") -> str:
    return f"""#version 460
        {declarations}
        layout(location = 0) {qualifier} in vec4 value;
        layout(location = 0) out vec4 color;
        void main() {{ color = value; {body} }}
    """


def pipeline_for(
    framebuffer: Framebuffer,
    positions: Array,
    given: ArrayLike | Attribute = 1,
    *,
    vertex: str = vertex_shader(),
    fragment: str = fragment_shader(),
    target: str = "vulkan1.1",
    **options: Any,
) -> GraphicsPipeline:
    """`positions` are pixels or clip coordinates, and `given` is broadcast to them."""
    positions = positions if positions.shape[-1] == 4 else clip(positions)

    def attribute(values: ArrayLike) -> Attribute:
        data = np.broadcast_to(values, positions.shape).astype(np.float32, order="C")
        return Attribute(Buffer(framebuffer.device, data), FLOATS, 16)

    second = given if isinstance(given, Attribute) else attribute(given)
    stages = {"vertex": Stage(vertex, target), "fragment": Stage(fragment, target)}
    attributes = {0: attribute(positions), 1: second}
    return GraphicsPipeline(framebuffer, stages, attributes=attributes, **options)


def depth_image(device: Device, format: str, samples: int = 1) -> Image:
    usage = vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
    return Image(device, format, (SIZE, SIZE), usage, samples=samples)


class Scene:
    """Starts with zeros and a depth of 1. With several `samples`, `colors` are resolved."""

    def __init__(
        self, device: Device, format: str = FLOATS, depth: str = "", samples: int = 1
    ) -> None:
        self.device = device
        counts = dict.fromkeys([samples, 1])
        self.images = [Image(device, format, (SIZE, SIZE), COLOR_USAGE, samples=n) for n in counts]
        self.color = self.images[-1]
        self.images += [depth_image(device, depth, samples)] if depth else []
        subpass = Subpass([0], len(counts) if depth else UNUSED, [1] * (samples > 1))
        self.framebuffer = Framebuffer(self.images, subpass)
        self.clear()

    @contextmanager
    def render(self) -> Iterator[Any]:
        with self.device.execute() as commands, self.framebuffer.render(commands):
            yield commands

    def clear(
        self, color: Sequence[float] = (0, 0, 0, 0), depth: float = 1, stencil: int = 0
    ) -> None:
        with self.render() as commands:
            self.framebuffer.clear(commands, color, (depth, stencil))

    def pipeline(self, positions: Array, *given: Any, **options: Any) -> GraphicsPipeline:
        return pipeline_for(self.framebuffer, positions, *given, **options)

    @contextmanager
    def bound(self, positions: Array, *given: Any, **options: Any) -> Iterator[Any]:
        """Render the block, which starts with a new pipeline bound."""
        pipeline = self.pipeline(positions, *given, **options)
        with self.render() as commands:
            pipeline.bind(commands)
            yield commands

    def draw(self, positions: Array, *given: Any, **options: Any) -> Array:
        with self.bound(positions, *given, **options) as commands:
            vk.vkCmdDraw(commands, positions.size // positions.shape[-1], 1, 0, 0)
        return self.colors

    @property
    def colors(self) -> Array:
        return self.color.read(np.float32 if self.color.format == FLOATS else np.uint8, 4)

    @property
    def depths(self) -> Array:
        format = self.images[-1].format
        if format.startswith("D32"):
            return self.images[-1].read(np.float32, aspect=DEPTH)
        most = 2 ** int(format[1:3]) - 1
        return np.array(
            (self.images[-1].read(np.min_scalar_type(most), aspect=DEPTH) & most) / most
        )

    @property
    def stencils(self) -> Array:
        return self.images[-1].read(np.uint8, aspect=STENCIL)


def stencil_format(device: Device) -> str:
    """Every device has one of these two."""
    offered = vk.vkGetPhysicalDeviceFormatProperties(
        device.physical, vk.VK_FORMAT_D24_UNORM_S8_UINT
    )
    usable = offered.optimalTilingFeatures & vk.VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT
    return "D24_UNORM_S8_UINT" if usable else "D32_SFLOAT_S8_UINT"


def both_faces(**members: Any) -> dict[str, Any]:
    state = {f"{face}.{name}": v for face in ("front", "back") for name, v in members.items()}
    return state | {"stencilTestEnable": True}
