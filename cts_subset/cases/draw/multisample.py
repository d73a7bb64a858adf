"""Four samples a pixel, at the standard locations."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    BYTES,
    COLUMN,
    EVERYWHERE,
    ROW,
    SIZE,
    TRIANGLE,
    Scene,
    X,
    Y,
    barycentric,
    clip,
    covered,
    fragment_shader,
)
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Device, Sampler, run

STANDARD = "standardSampleLocations"
LOCATIONS = np.array([(0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875)])
# Indexed [row][column][sample].
SAMPLE_X, SAMPLE_Y = COLUMN[..., None] + LOCATIONS[:, 0], ROW[..., None] + LOCATIONS[:, 1]
COVERED = covered(TRIANGLE, SAMPLE_X, SAMPLE_Y)
PIXELS = np.c_[TRIANGLE, TRIANGLE]
FETCH = f"""#version 450
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer Samples {{ vec4 samples[{SIZE}][{SIZE}][4]; }};
    layout(binding = 1) uniform sampler2DMS image;
    void main() {{
        ivec3 at = ivec3(gl_WorkGroupID.xy, gl_LocalInvocationIndex);
        samples[at.y][at.x][at.z] = texelFetch(image, at.xy, at.z);
    }}
"""


def _samples(scene: Scene, *arguments: Any, **options: Any) -> Array:
    """Draw, and read each sample."""
    scene.draw(*arguments, **options)
    image = scene.images[0].descriptor(Sampler(scene.device))
    blank = np.zeros((SIZE, SIZE, 4, 4), np.float32)
    return run(scene.device, FETCH, blank, image, groups=(SIZE, SIZE))[0]


@case(STANDARD)
def coverage_and_resolve(device: Device) -> None:
    scene = Scene(device, BYTES, samples=4)
    expect.equal(_samples(scene, TRIANGLE)[..., 0], COVERED)
    expect.close(scene.colors[..., 0], COVERED.mean(-1) * 255, absolute=1)


@case(STANDARD)
def one_invocation_serves_its_covered_samples(device: Device) -> None:
    fragment = fragment_shader("color.z = gl_SampleMaskIn[0]; color.w = gl_FragCoord.x;")
    samples = _samples(Scene(device, samples=4), TRIANGLE, PIXELS, fragment=fragment)
    wanted = np.dstack([X, Y, COVERED @ (1, 2, 4, 8), X])[:, :, None] * COVERED[..., None]
    expect.close(samples, wanted, absolute=1e-3)


@case(STANDARD, "sampleRateShading", cause=["state", "qualifier", "built_in"])
def sample_shading(device: Device, cause: str) -> None:
    fragment = {
        "state": fragment_shader("color = gl_FragCoord.xyxy;"),
        "qualifier": fragment_shader(qualifier="sample"),
        "built_in": fragment_shader(
            "color = vec4(gl_FragCoord.xy, gl_SamplePosition + gl_SampleID + gl_SampleMaskIn[0]);"
        ),
    }[cause]
    state = {"sampleShadingEnable": cause == "state", "minSampleShading": 1}
    samples = _samples(Scene(device, samples=4), TRIANGLE, PIXELS, fragment=fragment, **state)
    wanted = np.stack([SAMPLE_X, SAMPLE_Y] * 2, -1)
    if cause == "built_in":
        wanted[..., 2:] = LOCATIONS + [[index + 2**index] for index in range(4)]
    expect.close(samples[COVERED], wanted[COVERED], absolute=1e-3)


@case(STANDARD, "sampleRateShading")
def interpolation_functions(device: Device) -> None:
    body = """
        color.xy = interpolateAtSample(value, int(gl_FragCoord.x) % 4).xy;
        color.zw = interpolateAtOffset(value, vec2(0.25, -0.375)).xy;
    """
    samples = _samples(Scene(device, samples=4), TRIANGLE, PIXELS, fragment=fragment_shader(body))
    wanted = np.dstack([np.dstack([COLUMN, ROW]) + LOCATIONS[COLUMN % 4], X + 0.25, Y - 0.375])
    expect.close(samples, wanted[:, :, None] * COVERED[..., None], absolute=1e-3)


@case(STANDARD, "sampleRateShading", way=["qualifier", "function"])
def centroid_is_in_the_pixel_and_the_primitive(device: Device, way: str) -> None:
    function = fragment_shader("color = interpolateAtCentroid(value);")
    fragment = function if way == "function" else fragment_shader(qualifier="centroid")
    x, y, *_ = _samples(Scene(device, samples=4), TRIANGLE, PIXELS, fragment=fragment)[COVERED].T
    expect.equal(barycentric(TRIANGLE, x, y).min(-1) > -1e-4, True, "inside the triangle")
    expect.equal(np.floor([y, x]), np.nonzero(COVERED)[:2], "the pixel")


@case(STANDARD)
def masks_remove_samples(device: Device) -> None:
    fragment = fragment_shader("gl_SampleMask[0] = int(gl_FragCoord.x);")
    scene = Scene(device, BYTES, samples=4)
    samples = _samples(scene, TRIANGLE, fragment=fragment, pSampleMask=[0b1101])
    expect.equal(samples[..., 0], COVERED & (COLUMN[..., None] & 0b1101) >> np.arange(4))


@case(lambda one: ["alphaToOne"] * one, one={"alpha_kept": False, "alpha_to_one": True})
def alpha_to_coverage(device: Device, one: bool) -> None:
    """Only an alpha of 0 or 1 has a coverage that is not the device's choice."""
    fragment = fragment_shader("color.a = int(gl_FragCoord.x) % 3 / 2.0;")
    state = {"alphaToCoverageEnable": True, "alphaToOneEnable": one}
    samples = _samples(Scene(device, samples=4), EVERYWHERE, fragment=fragment, **state)
    drawn, alpha = samples[..., 0] > 0, np.broadcast_to(COLUMN[..., None] % 3 / 2, COVERED.shape)
    expect.equal(drawn[alpha != 0.5], alpha[alpha != 0.5])
    expect.equal(samples[drawn, 3], 1 if one else alpha[drawn])


@case(STANDARD)
def depth_is_tested_for_each_sample(device: Device) -> None:
    scene = Scene(device, BYTES, depth="D32_SFLOAT", samples=4)
    scene.clear(depth=7.5 / 32)
    slope = clip(EVERYWHERE, EVERYWHERE[:, 0] / 32)
    samples = _samples(scene, slope, depthTestEnable=True, depthCompareOp="less")
    expect.equal(samples[..., 0], SAMPLE_X < 7.5)
