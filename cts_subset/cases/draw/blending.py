"""Blending, logical operations, write masks and the conversion to an attachment's format."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    BYTES,
    COLOR_USAGE,
    EVERYWHERE,
    SIZE,
    Scene,
    fragment_shader,
    pipeline_for,
)
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Device, Framebuffer, Image, Subpass, vk

SOURCE, SECOND = np.array([0.9, 0.5, 0.2, 0.7]), np.array([0.3, 0.1, 0.8, 0.45])
CONSTANT = np.array([0.15, 0.6, 0.35, 0.25])
STORED = np.random.default_rng(3).integers(0, 256, (SIZE, SIZE, 4), np.uint8)
TARGET = STORED / 255
OPERANDS = {"src": SOURCE, "dst": TARGET, "constant": CONSTANT, "src1": SECOND}
FACTORS: dict[str, Any] = {
    f"{name}_{part}": value if part == "color" else value[..., 3:]
    for name, value in OPERANDS.items()
    for part in ("color", "alpha")
}
FACTORS |= {f"one_minus_{name}": 1 - value for name, value in FACTORS.items()}
SATURATED = np.where([1, 1, 1, 0], np.minimum(SOURCE[3], 1 - TARGET[..., 3:]), 1)
FACTORS |= {"zero": 0, "one": 1, "src_alpha_saturate": SATURATED}
OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "reverse_subtract": lambda source, target: target - source,
    "min": lambda *_: np.minimum(SOURCE, TARGET),
    "max": lambda *_: np.maximum(SOURCE, TARGET),
}
# Results for the bits (source, target) = (1, 1), (1, 0), (0, 1) and (0, 0).
TRUTH_TABLES = {
    "clear": "0000",
    "and": "1000",
    "and_reverse": "0100",
    "copy": "1100",
    "and_inverted": "0010",
    "no_op": "1010",
    "xor": "0110",
    "or": "1110",
    "nor": "0001",
    "equivalent": "1001",
    "invert": "0101",
    "or_reverse": "1101",
    "copy_inverted": "0011",
    "or_inverted": "1011",
    "nand": "0111",
    "set": "1111",
}


def _over(scene: Scene, color: Any, **options: Any) -> Array:
    scene.color.write(STORED)
    return scene.draw(EVERYWHERE, color, **options)


def _blend(color: tuple[str, ...], alpha: tuple[str, ...]) -> dict[str, Any]:
    """Each is a source factor, a destination factor and an operation."""
    keys = ["srcColorBlendFactor", "dstColorBlendFactor", "colorBlendOp"]
    keys += ["srcAlphaBlendFactor", "dstAlphaBlendFactor", "alphaBlendOp"]
    state: dict[str, Any] = dict(zip(keys, color + alpha, strict=True))
    return state | {"blendEnable": True, "blendConstants": CONSTANT.tolist()}


@case(lambda sources: ["dualSrcBlend"] * (sources - 1), sources=[1, 2])
def equations(device: Device, sources: int) -> None:
    """Every factor appears in each of the four places, and every operation in both."""
    scene, names = (
        Scene(device, BYTES),
        [name for name in FACTORS if ("src1" in name) == sources - 1],
    )
    second = "layout(location = 0, index = 1) out vec4 second;"
    dual = fragment_shader(f"second = vec4{tuple(SECOND.tolist())};", second)
    fragment = dual if sources == 2 else fragment_shader()
    turns = [(at, [*OPERATIONS][at % 3], [*OPERATIONS][(at + 1) % 3]) for at in range(len(names))]
    for at, *operations in [*turns, (0, "min", "max"), (1, "max", "min")]:
        factors = [names[(at + step) % len(names)] for step in (0, 3, 6, 9)]
        color, alpha = (*factors[:2], operations[0]), (*factors[2:], operations[1])
        results = [
            OPERATIONS[name](SOURCE * FACTORS[source], TARGET * FACTORS[target])
            for source, target, name in (color, alpha)
        ]
        wanted = np.clip(np.where([1, 1, 1, 0], *results), 0, 1) * 255
        colors = _over(scene, SOURCE, fragment=fragment, **_blend(color, alpha))
        expect.close(colors, wanted, f"{color} and {alpha}", absolute=2)


@case()
def layers_blend_in_primitive_order(device: Device) -> None:
    layers = np.c_[np.random.default_rng(4).random((30, 3)), [0.5] * 30]
    over = ("src_alpha", "one_minus_src_alpha", "add")
    positions, given = np.tile(EVERYWHERE, (30, 1)), np.repeat(layers, 3, 0)
    colors = Scene(device, BYTES).draw(positions, given, **_blend(over, over))
    expect.close(colors, 255 * 0.5 ** np.arange(30, 0, -1) @ layers, absolute=2.5)


@case()
def srgb_blends_in_linear_space(device: Device) -> None:
    linear = np.where(TARGET <= 0.04045, TARGET / 12.92, ((TARGET + 0.055) / 1.055) ** 2.4)
    mixed = 0.7 * SOURCE + 0.3 * np.where([1, 1, 1, 0], linear, TARGET)
    wanted = np.where([1, 1, 1, 0], 1.055 * mixed ** (1 / 2.4) - 0.055, mixed)
    over = ("src_alpha", "one_minus_src_alpha", "add")
    colors = _over(Scene(device, "R8G8B8A8_SRGB"), SOURCE, **_blend(over, over))
    expect.close(colors, wanted * 255, absolute=2)


@case()
def fixed_point_sources_are_clamped_first(device: Device) -> None:
    difference = ("one", "one", "subtract")
    colors = _over(Scene(device, BYTES), [3, -2, 1.5, 9], **_blend(difference, difference))
    expect.close(colors, np.maximum([1, 0, 1, 1] - TARGET, 0) * 255, absolute=1)


@case("logicOp")
def logical_operations(device: Device) -> None:
    scene, source = Scene(device, BYTES), np.array([0x0F, 0x33, 0xA5, 0xFF], np.uint8)
    terms = source & STORED, source & ~STORED, ~source & STORED, ~source & ~STORED
    for name, table in TRUTH_TABLES.items():
        colors = _over(scene, source / 255, logicOpEnable=True, logicOp=name, blendEnable=True)
        expect.equal(colors, np.tensordot([*map(int, table)], terms, 1), name)


@case(mask=[0, 5, 14])
def write_mask(device: Device, mask: int) -> None:
    """The mask names channels, wherever the format keeps them."""
    colors = _over(Scene(device, "B8G8R8A8_UNORM"), [0.2, 0.4, 0.6, 0.8], colorWriteMask=mask)
    expect.equal(colors, np.where(mask & np.array([4, 2, 1, 8]), [153, 102, 51, 204], STORED))


@case("independentBlend")
def attachments_have_their_own_format_and_state(device: Device) -> None:
    formats = (BYTES, "R32G32_SINT", "R16G16_SFLOAT", "B10G11R11_UFLOAT_PACK32")
    images = [Image(device, format, (SIZE, SIZE), COLOR_USAGE) for format in formats]
    clears: dict[int, Any] = {0: [0.2] * 4, 1: [5, 6, 0, 0], 2: [0.25] * 4, 3: [0.0] * 4}
    framebuffer = Framebuffer(images, Subpass(range(4)), clears=clears)
    fragment = fragment_shader(
        "integers = ivec2(-70000, 1); halves = vec2(-3, 100); small = vec3(1, -1, 2);",
        """layout(location = 1) out ivec2 integers; layout(location = 2) out vec2 halves;
        layout(location = 3) out vec3 small;""",
    )
    adding = _blend(*[("one", "one", "add")] * 2)
    blends = {1: {"colorWriteMask": 1}, 2: adding}
    pipeline = pipeline_for(framebuffer, EVERYWHERE, 0.4, fragment=fragment, blends=blends)
    with device.execute() as commands, framebuffer.render(commands):
        pipeline.bind(commands)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
    expect.equal(images[0].read(np.uint8, 4), 102)
    expect.equal(images[1].read(np.int32, 2), [-70000, 6])
    expect.equal(images[2].read(np.float16, 2), [-2.75, 100.25])
    expect.equal(images[3].read(np.uint32), 16 << 27 | 15 << 6)
