"""Seeded scenes for any driver to draw. Each gives pixels whose last axis is their components."""

from functools import partial

import numpy as np

from tests.icd.drawing.canvas import PLAIN, SIZE, VERTEX, Canvas, at_pixels, fragment
from vkscope.cts_subset.harness import (
    Buffer,
    Device,
    Image,
    Instance,
    Sampler,
    vk,
)
from vkscope.cts_subset.harness.graphics import bind_indices

FEATURES = [
    "depthBiasClamp",
    "depthClamp",
    "dualSrcBlend",
    "dynamicRendering",
    "largePoints",
    "logicOp",
    "sampleRateShading",
    "shaderClipDistance",
    "shaderCullDistance",
]
DEPTH = {"depthTestEnable": True, "depthWriteEnable": True, "depthCompareOp": "less"}
OVER = {
    "blendEnable": True,
    "srcColorBlendFactor": "src_alpha",
    "dstColorBlendFactor": "one_minus_src_alpha",
}


def vertices(count=30, reach=1.0, seed=1):
    """Positions with perspective, out to `reach` times the view volume, and colours."""
    random = np.random.default_rng(seed)
    positions = np.ones((count, 4))
    positions[:, :2] = random.integers(-256, 256, (count, 2)) / 256 * reach
    positions[:, 2] = 0.5 + random.uniform(-0.45, 0.45, count) * reach
    return positions * 2.0 ** random.integers(0, 3, (count, 1)), random.random((count, 4))


def simple(device, shader=PLAIN, vertex=VERTEX, count=30, reach=1.0, canvas=None, **state):
    drawn = Canvas(device, **canvas or {}).draw(*vertices(count, reach), shader, vertex, **state)
    return drawn.read()


def behind_the_eye(device):
    positions, colors = vertices(reach=1.5)
    positions[::4, 2:] = -1.5, -1
    return Canvas(device).draw(positions, colors).read()


def restarted(device, topology):
    indices = np.random.default_rng(2).integers(0, 20, 40).astype(np.uint16)
    indices[[5, 6, 8, 17, 30]] = 0xFFFF
    buffer = Buffer(device, indices)

    def record(commands):
        bind_indices(commands, buffer, 2, offset=2)
        vk.vkCmdDrawIndexed(commands, 36, 1, 2, 7, 0)

    flat = fragment("result = color;", qualifier="flat")
    state = {"topology": topology, "primitiveRestartEnable": True, "cullMode": 2}
    return Canvas(device).draw(*vertices(), flat, record=record, **state).read()


def depths(device, format, **state):
    canvas = Canvas(device, depth=format).draw(*vertices(), None, **DEPTH, **state)
    values = canvas.depth.read(np.uint16 if format == "D16_UNORM" else np.float32)
    return (values / 16 if format == "D16_UNORM" else values * 4096)[..., None]


def stencil(device, front, back):
    state = {"stencilTestEnable": True, **DEPTH}
    for face, (fail, depth_fail, passed, compare) in {"front": front, "back": back}.items():
        members = {"failOp": fail, "depthFailOp": depth_fail, "passOp": passed}
        members |= {"compareOp": compare, "reference": 5, "compareMask": 7, "writeMask": 0x3F}
        state |= {f"{face}.{name}": value for name, value in members.items()}
    canvas = Canvas(device, depth="D32_SFLOAT_S8_UINT").draw(*vertices(60), **state)
    stored = canvas.depth.read(np.uint8, aspect=vk.VK_IMAGE_ASPECT_STENCIL_BIT)
    return np.dstack([canvas.read(), stored * 16.0])


def blended(device, source, destination, operation="add", shader=PLAIN):
    state = {"blendEnable": True, "blendConstants": [0.2, 0.4, 0.6, 0.8]}
    for part in ("Color", "Alpha"):
        state |= {f"src{part}BlendFactor": source, f"dst{part}BlendFactor": destination}
        state[f"{part.lower()}BlendOp"] = operation
    canvas = Canvas(device, "R16G16B16A16_UNORM", clear=(0.3, 0.5, 0.7, 0.6))
    return canvas.draw(*vertices(), shader, **state).read(np.uint16) / 257


def textured(device, expression):
    image = Image(device, "R8G8B8A8_UNORM", (64, 64), vk.VK_IMAGE_USAGE_SAMPLED_BIT, levels=7)
    for level in range(7):
        image.write(np.full((64 >> level, 64 >> level, 4), 20 * level, np.uint8), level)
    sampler = Sampler(device, mipmapMode=1, minFilter=1, magFilter=1, maxLod=8)
    shader = fragment(f"result = {expression};", "layout(binding = 0) uniform sampler2D image;")
    return simple(device, shader, count=9, bindings={0: image.descriptor(sampler)})


def everything_dynamic(device):
    def record(commands):
        vk.vkCmdSetViewportWithCount(commands, 1, [vk.VkViewport(4, 60, 56, -48, 0.25, 1)])
        area = vk.VkRect2D(vk.VkOffset2D(9, 3), vk.VkExtent2D(41, 50))
        vk.vkCmdSetScissorWithCount(commands, 1, [area])
        vk.vkCmdSetPrimitiveTopology(commands, vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP)
        vk.vkCmdSetCullMode(commands, vk.VK_CULL_MODE_FRONT_BIT)
        vk.vkCmdSetDepthTestEnable(commands, True)
        vk.vkCmdSetDepthWriteEnable(commands, True)
        vk.vkCmdSetDepthCompareOp(commands, vk.VK_COMPARE_OP_LESS)
        for face in (vk.VK_FRONT_FACE_CLOCKWISE, vk.VK_FRONT_FACE_COUNTER_CLOCKWISE):
            vk.vkCmdSetFrontFace(commands, face)
            vk.vkCmdDraw(commands, 15, 1, 15 * face, 0)

    dynamic = """viewport_with_count scissor_with_count primitive_topology cull_mode front_face
        depth_test_enable depth_write_enable depth_compare_op"""
    canvas = Canvas(device, depth="D32_SFLOAT", dynamic=True)
    return canvas.draw(*vertices(), record=record, dynamic=dynamic.split()).read()


def fine_mesh(device):
    """More vertices and rows than the rasteriser takes at once."""
    random = np.random.default_rng(3)
    centres = random.integers(0, SIZE * 16, (40_000, 1, 2))
    points = (centres + random.integers(-24, 24, (40_000, 3, 2))).reshape(-1, 2) / 16
    return Canvas(device).draw(at_pixels(points), random.random((len(points), 4))).read()


def _shading(body, declarations="", qualifier="", **options):
    return partial(simple, shader=fragment(body, declarations, qualifier), **options)


_DISTANCES = VERTEX.replace(
    "color = given;",
    """color = given; gl_CullDistance[0] = given.b - 0.6;
    gl_ClipDistance[0] = given.r - 0.3; gl_ClipDistance[1] = 0.8 - given.g;""",
)
_SECOND_SOURCE = fragment(
    "result = color; second = color.gbar;", "layout(location = 0, index = 1) out vec4 second;"
)
_FOUR, _DEEP = {"samples": 4}, {"depth": "D32_SFLOAT"}
SCENES = {
    "perspective": simple,
    "linear": _shading("result = color;", qualifier="noperspective"),
    "flat": _shading("result = color;", qualifier="flat"),
    "clipped": partial(simple, reach=2.5),
    "past the guard band": partial(simple, reach=40, count=60, depthClampEnable=True),
    "behind the eye": behind_the_eye,
    "clip and cull distances": partial(simple, vertex=_DISTANCES),
    "culled": partial(simple, cullMode=1, frontFace="clockwise"),
    "viewport and scissor": partial(simple, viewport=(-8, 8, 48, 32), scissor=(3, 5, 31, 40)),
    "restarted strip": partial(restarted, topology="triangle_strip"),
    "restarted fan": partial(restarted, topology="triangle_fan"),
    "points": partial(simple, topology="point_list"),
    "point coordinates": _shading("result = vec4(gl_PointCoord, 0, 1);", topology="point_list"),
    "fine mesh": fine_mesh,
    "depth": partial(simple, canvas=_DEEP, **DEPTH),
    "depth of 16 bits": partial(depths, format="D16_UNORM"),
    "depth bias": partial(
        depths,
        format="D32_SFLOAT",
        depthBiasEnable=True,
        depthBiasSlopeFactor=2.0,
        depthBiasConstantFactor=1e4,
        depthBiasClamp=0.04,
    ),
    "depth output": _shading("result = color; gl_FragDepth = color.r;", canvas=_DEEP, **DEPTH),
    "discard": _shading("if (color.g > 0.5) discard; result = color;", canvas=_DEEP, **DEPTH),
    "stencil, wrapping": partial(
        stencil,
        front=("keep", "invert", "increment_and_wrap", "always"),
        back=("zero", "keep", "decrement_and_wrap", "not_equal"),
    ),
    "stencil, clamping": partial(
        stencil,
        front=("replace", "decrement_and_clamp", "increment_and_clamp", "greater"),
        back=("invert", "zero", "decrement_and_clamp", "greater_or_equal"),
    ),
    **{
        f"blend {' '.join(how)}": partial(
            blended, source=how[0], destination=how[1], operation=how[2]
        )
        for how in (
            ("src_alpha", "one_minus_src_alpha", "add"),
            ("dst_color", "one_minus_constant_color", "subtract"),
            ("constant_alpha", "one_minus_dst_alpha", "reverse_subtract"),
            ("src_alpha_saturate", "src_color", "add"),
            ("zero", "one", "min"),
            ("one", "zero", "max"),
        )
    },
    "second source": partial(
        blended, source="src1_color", destination="one_minus_src1_alpha", shader=_SECOND_SOURCE
    ),
    "sRGB": partial(simple, canvas={"format": "B8G8R8A8_SRGB"}, **OVER),
    "write mask": partial(simple, colorWriteMask=0b1010, canvas={"clear": (0.5,) * 4}),
    **{
        f"logic {name}": _shading(
            "result = floor(color * 255) / 255;", qualifier="flat", logicOpEnable=True, logicOp=name
        )
        for name in ("xor", "and_reverse", "or_inverted", "nand")
    },
    "built-ins": _shading("result = vec4(gl_FragCoord.x / 64, gl_FragCoord.zw, gl_FrontFacing);"),
    "derivatives": _shading(
        "result = 4 * vec4(dFdxFine(color.r), dFdyFine(color.g), fwidthFine(color.ba));"
    ),
    "implicit level": partial(textured, expression="texture(image, 8 * color.xy, 0.5)"),
    "queried level": partial(textured, expression="textureQueryLod(image, 8 * color.xy).xyxy / 16"),
    "four samples": partial(simple, canvas=_FOUR | _DEEP, **DEPTH),
    "sample mask": _shading(
        "result = color; gl_SampleMask[0] = 6;", canvas=_FOUR, pSampleMask=[13]
    ),
    "coverage": _shading("result = vec4(gl_SampleMaskIn[0]) / 16;", canvas=_FOUR),
    "dynamic state and rendering": everything_dynamic,
}


def draw_all(path):
    with Instance() as instance, Device(instance, *FEATURES) as device:
        np.savez(path, **{name: scene(device) for name, scene in SCENES.items()})
