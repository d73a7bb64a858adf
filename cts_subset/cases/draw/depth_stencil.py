"""The depth, depth bounds and stencil tests, and depth bias."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    EVERYWHERE,
    SIZE,
    Scene,
    X,
    Y,
    both_faces,
    box,
    clip,
    fragment_shader,
    stencil_format,
)
from vkscope.cts_subset.harness import Device, vk

WRITING: dict[str, Any] = {"depthTestEnable": True, "depthWriteEnable": True}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "never": lambda new, old: False,
    "less": operator.lt,
    "equal": operator.eq,
    "less_or_equal": operator.le,
    "greater": operator.gt,
    "not_equal": operator.ne,
    "greater_or_equal": operator.ge,
    "always": lambda new, old: True,
}
REFERENCE = 0x5A
STENCIL_OPERATIONS: dict[str, Callable[[int], int]] = {
    "keep": lambda old: old,
    "zero": lambda old: 0,
    "replace": lambda old: REFERENCE,
    "increment_and_clamp": lambda old: min(old + 1, 255),
    "decrement_and_clamp": lambda old: max(old - 1, 0),
    "invert": lambda old: 255 - old,
    "increment_and_wrap": lambda old: (old + 1) % 256,
    "decrement_and_wrap": lambda old: (old - 1) % 256,
}


@case(format=["D16_UNORM", "D32_SFLOAT", "D24_UNORM_S8_UINT"])
def depth_comparisons(device: Device, format: str) -> None:
    """The depth is rounded to the attachment's format before it is compared."""
    scene, depths = Scene(device, depth=format), np.array([0.125, 0.3, 0.75, 1])
    bands = np.concatenate([clip(box(4 * at, 0, 4, SIZE), z) for at, z in enumerate(depths)])
    new = depths[(X // 4).astype(int)]
    for name, compare in COMPARISONS.items():
        scene.draw(clip(EVERYWHERE, 0.3), 0, **WRITING)
        colors = scene.draw(bands, depthCompareOp=name, **WRITING)
        expect.equal(colors[..., 0] > 0, compare(new, 0.3), name)
        expect.close(scene.depths, np.where(compare(new, 0.3), new, 0.3), name, absolute=2e-5)


@case(off=["depthTestEnable", "depthWriteEnable"])
def depth_is_written_only_with_both_switches(device: Device, off: str) -> None:
    scene = Scene(device, depth="D16_UNORM")
    expect.equal(scene.draw(EVERYWHERE, **WRITING | {off: False}) > 0, True)
    expect.equal(scene.depths, 1)


@case()
def nearest_of_many_wins_and_the_first_of_equals(device: Device) -> None:
    depths = np.random.default_rng(2).integers(1, 8, (4, 40)) / 8
    layers = [clip(box(4 * band, 0, 4, SIZE), z) for row in depths.T for band, z in enumerate(row)]
    numbers = np.repeat(np.arange(40), 24)[:, None]
    scene = Scene(device, depth="D32_SFLOAT")
    colors = scene.draw(np.concatenate(layers), numbers, depthCompareOp="less", **WRITING)
    expect.close(colors[..., 0], np.repeat(depths.argmin(1), 4), absolute=1e-3)


@case()
def shader_replaces_depth(device: Device) -> None:
    scene = Scene(device, depth="D32_SFLOAT")
    scene.clear(depth=0.5)
    fragment = fragment_shader(f"gl_FragDepth = gl_FragCoord.x / {SIZE};")
    colors = scene.draw(clip(EVERYWHERE, 1), fragment=fragment, depthCompareOp="less", **WRITING)
    expect.equal(colors[..., 0] > 0, X < 8)
    expect.equal(scene.depths, np.minimum(X / SIZE, 0.5))


@case(
    lambda format, bias: ["depthBiasClamp"] * bool(bias[2]),
    format=["D16_UNORM", "D32_SFLOAT"],
    bias={
        "constant": (2000, 0, 0),
        "slope": (0, -3, 0),
        "most": (0, 4, 0.01),
        "least": (0, -4, -0.01),
    },
)
def depth_bias(device: Device, format: str, bias: tuple[float, float, float]) -> None:
    """The unit of a fixed-point format is the device's choice, up to twice its step."""
    constant, slope, limit = bias
    corners, scene = box(0, 0, SIZE, SIZE), Scene(device, depth=format)
    scene.draw(
        clip(corners, 0.625 + corners[:, 1] / 128),
        depthBiasEnable=True,
        depthBiasConstantFactor=constant,
        depthBiasSlopeFactor=slope,
        depthBiasClamp=limit,
        **WRITING,
    )
    unit, slack = (1.5 / 2**16, constant / 2**17 + 2e-5) if "16" in format else (2**-24, 1e-6)
    wanted = 0.625 + Y / 128 + (limit or constant * unit + slope / 128)
    expect.close(scene.depths, wanted, absolute=slack)


@case("depthBounds")
def depth_bounds_test_the_stored_depth(device: Device) -> None:
    scene, corners = Scene(device, depth="D32_SFLOAT"), box(0, 0, SIZE, SIZE)
    scene.draw(clip(corners, corners[:, 0] / SIZE), 0, **WRITING)
    bounds = {"depthBoundsTestEnable": True, "minDepthBounds": 0.25, "maxDepthBounds": 0.625}
    expect.equal(scene.draw(EVERYWHERE, **bounds)[..., 0] > 0, (X > 4) & (X < 10))


@case(outcome=["failOp", "depthFailOp", "passOp"])
def stencil_operations(device: Device, outcome: str) -> None:
    scene = Scene(device, depth=stencil_format(device))
    for (name, operate), mask in zip(
        STENCIL_OPERATIONS.items(), [0xFF, 0x3C, 0xF3] + [0xFF] * 5, strict=True
    ):
        state = both_faces(
            compareOp="never" if outcome == "failOp" else "always",
            reference=0x100 + REFERENCE,
            writeMask=mask,
            **{outcome: name},
        )
        state |= WRITING | {"depthCompareOp": "always" if outcome == "passOp" else "never"}
        pipeline, olds = scene.pipeline(EVERYWHERE, **state), (0, 0x77, 0xFF, 0xFE)
        with scene.render() as commands:
            for at, old in enumerate(olds):
                scene.framebuffer.clear(commands, [0] * 4, (1, old), (4 * at, 0, 4, SIZE))
            pipeline.bind(commands)
            vk.vkCmdDraw(commands, 3, 1, 0, 0)
        wanted = [operate(old) & mask | old & ~mask for old in olds]
        expect.equal(scene.stencils, np.repeat(wanted, 4), name)
        expect.equal(scene.colors > 0, outcome == "passOp", name)


@case()
def stencil_comparisons(device: Device) -> None:
    """One draw counts the layers on each pixel. The reference is the left operand."""
    scene = Scene(device, depth=stencil_format(device))
    layers = np.concatenate([box(left, 0, SIZE - left, SIZE) for left in range(1, SIZE)])
    scene.draw(layers, **both_faces(passOp="increment_and_clamp"))
    counts = X.astype(int)
    expect.equal(scene.stencils, counts)
    for name, compare in COMPARISONS.items():
        scene.draw(EVERYWHERE, 0)
        colors = scene.draw(EVERYWHERE, **both_faces(compareOp=name, reference=13, compareMask=7))
        expect.equal(colors[..., 0] > 0, compare(5, counts & 7), name)


@case()
def stencil_state_follows_the_face(device: Device) -> None:
    scene = Scene(device, depth=stencil_format(device))
    state = both_faces(passOp="replace") | {"front.reference": 3, "back.reference": 9}
    scene.draw(np.r_[box(0, 0, 8, SIZE), box(8, 0, 8, SIZE)[::-1]], **state)
    expect.equal(scene.stencils, np.where(X < 8, 9, 3))
