"""What a fragment shader is given, what it learns from its quad, and how it ends."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    COLUMN,
    EVERYWHERE,
    FLOATS,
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
    vertex_shader,
)
from vkscope.cts_subset.harness import Buffer, Device, Image, Sampler, vk

W, Z = np.array([1, 4, 0.5]), np.array([0.125, 0.5, 0.875])
INSIDE = covered(TRIANGLE)
IN_FRAGMENTS = f"supportedStages&{vk.VK_SHADER_STAGE_FRAGMENT_BIT}"
COUNTS = "layout(binding = 0) buffer Counts { uint counts[]; };"
PIXEL = f"int(gl_FragCoord.y) * {SIZE} + int(gl_FragCoord.x)"
# The statement, its extension, its target and its feature.
ENDINGS = {
    "kill": ("discard", "", "vulkan1.1", "vulkan1.1"),
    "terminate": (
        "terminateInvocation",
        "#extension GL_EXT_terminate_invocation : require\n",
        "vulkan1.3",
        "shaderTerminateInvocation",
    ),
    "demote": (
        "demote",
        "#extension GL_EXT_demote_to_helper_invocation : require\n",
        "vulkan1.3",
        "shaderDemoteToHelperInvocation",
    ),
}


@case(qualifier=["smooth", "noperspective", "flat"])
def interpolation(device: Device, qualifier: str) -> None:
    given = np.array([(1, 0, -3, 10), (0, 1, 5, 20), (0, 0, 2, 40)])
    shaders = {
        "vertex": vertex_shader(qualifier=qualifier),
        "fragment": fragment_shader(qualifier=qualifier),
    }
    colors = Scene(device).draw(clip(TRIANGLE, Z, W), given, **shaders)
    weights = barycentric(TRIANGLE)[INSIDE] / (W if qualifier == "smooth" else 1)
    wanted = given[0] if qualifier == "flat" else weights @ given / weights.sum(-1, keepdims=True)
    expect.close(colors[INSIDE], wanted, absolute=1e-3)


@case()
def coordinates(device: Device) -> None:
    fragment = fragment_shader("color = gl_FragCoord;")
    colors = Scene(device).draw(clip(TRIANGLE, Z, W), fragment=fragment)
    wanted = np.dstack([X, Y, barycentric(TRIANGLE) @ np.c_[Z, 1 / W]])
    expect.close(colors[INSIDE], wanted[INSIDE], absolute=1e-4)


@case()
def interfaces_match_by_location_and_component(device: Device) -> None:
    declared = """
        layout(location = 1, component = 1) flat {0} ivec2 pair;
        layout(location = 1, component = 3) flat {0} int last;
        layout(location = 2) {0} Block {{ mat2 matrix; float array[2]; flat uint bits; }} block;
    """
    vertex = vertex_shader(
        """pair = ivec2(-7, 9); last = 4; block.matrix = mat2(1, 2, 3, 5);
        block.array = float[](6, 8); block.bits = 0xffffff01u;""",
        declared.format("out"),
    )
    body = """color = vec4(pair.x * pair.y + last, block.matrix[1][0],
        block.array[int(gl_FragCoord.x) % 2], block.bits & 0x1ffu);"""
    fragment = fragment_shader(body, declared.format("in"))
    colors = Scene(device).draw(EVERYWHERE, vertex=vertex, fragment=fragment)
    wanted = np.dstack(np.broadcast_arrays(-59, 3, 6 + COLUMN % 2 * 2, 257))
    expect.close(colors, wanted, absolute=1e-4)


@case(kind={"any": "", "fine": "Fine", "coarse": "Coarse"})
def derivatives(device: Device, kind: str) -> None:
    """At the triangle's edges, helper invocations supply the neighbours."""
    body = f"""
        float f = value.x * value.y, g = 3 * value.x - 5 * value.y;
        color = vec4(dFdx{kind}(f), dFdy{kind}(f), fwidth{kind}(g), dFdy{kind}(g));
    """
    given = np.c_[TRIANGLE, TRIANGLE]
    colors = Scene(device).draw(TRIANGLE, given, fragment=fragment_shader(body))
    wanted, slack = np.dstack(np.broadcast_arrays(Y, X, 8, -5)), np.zeros(4)
    if kind != "Fine":  # Either row, or column, of the quad may stand for both.
        wanted[..., :2], slack[:2] = wanted[..., :2] // 2 * 2 + 1, 0.5
    expect.close(colors[INSIDE], wanted[INSIDE], absolute=slack + 2e-3)


def _pyramid(device: Device, format: str) -> Image:
    """Every texel of a level holds an eighth of the level's number."""
    image = Image(device, format, (64, 64), vk.VK_IMAGE_USAGE_SAMPLED_BIT, levels=7)
    for level in range(7):
        shape = (*image.level_extent(level), 4 if format == FLOATS else 1)
        image.write(np.full(shape, level / 8, np.float32), level)
    return image


@case(step=[(1, 1), (4, 1), (2, 8)])
def implicit_level(device: Device, step: tuple[int, int]) -> None:
    """`step` is the texels from one pixel to the next, along each axis."""
    declarations = """
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) uniform sampler2DShadow depths;
    """
    body = """
        color.x = texture(image, value.xy).x * 8 + texture(image, value.xy, 2.0).x * 80;
        color.y = textureProj(image, vec3(value.xy * 4, 4)).x * 8;
        color.z = textureQueryLod(image, value.xy).x;
        color.w = texture(depths, vec3(value.xy, 0.2));
        color.w += 2 * textureProj(depths, vec4(value.xy * 2, 0.6, 2));
    """
    samplers = (
        Sampler(device, maxLod=9),
        Sampler(device, maxLod=9, compareEnable=True, compareOp=vk.VK_COMPARE_OP_LESS),
    )
    images = _pyramid(device, FLOATS), _pyramid(device, "D32_SFLOAT")
    bindings = dict(enumerate(map(Image.descriptor, images, samplers)))
    given = np.tile(TRIANGLE * step / 64, 2)
    fragment = fragment_shader(body, declarations)
    colors = Scene(device).draw(TRIANGLE, given, fragment=fragment, bindings=bindings)
    level = np.log2(max(step))
    wanted = 11 * level + 20, level, level, (level / 8 > 0.2) + 2 * (level / 8 > 0.3)
    expect.close(colors[INSIDE], wanted, absolute=0.1)


@case("fragmentStoresAndAtomics", lambda ending: ending[3:], ending=ENDINGS)
def discarding(device: Device, ending: tuple[str, ...]) -> None:
    """What came before stays. Nothing after it is stored, and helpers never store at all."""
    statement, extension, target, _ = ending
    body = f"""
        for (int turn = 0; turn < 4; turn++) {{
            if (int(gl_FragCoord.x) % 5 == turn) leave();
            atomicAdd(counts[{PIXEL}], 1);
        }}
    """
    fragment = fragment_shader(body, f"{extension}{COUNTS} void leave() {{ {statement}; }}")
    counts, scene = (
        Buffer(device, np.zeros((SIZE, SIZE), np.uint32)),
        Scene(device, depth="D16_UNORM"),
    )
    state = {"depthTestEnable": True, "depthWriteEnable": True, "target": target}
    colors = scene.draw(TRIANGLE, fragment=fragment, bindings={0: counts.descriptor()}, **state)
    survived = INSIDE & (COLUMN % 5 == 4)
    expect.equal(counts.array, INSIDE * (COLUMN % 5), "stores")
    expect.close(colors[..., 0], survived, "colors", absolute=1e-5)
    expect.equal(scene.depths, ~survived, "depths")


@case("shaderDemoteToHelperInvocation", "vulkan1.3")
def demoted_invocations_still_help(device: Device) -> None:
    body = """
        if (int(gl_FragCoord.x) % 2 == 1) demote;
        color = vec4(dFdxFine(gl_FragCoord.x * 3), dFdxFine(float(helperInvocationEXT())), 0, 1);
    """
    fragment = fragment_shader(body, ENDINGS["demote"][1])
    colors = Scene(device).draw(EVERYWHERE * 1.5, fragment=fragment, target="vulkan1.3")
    expect.equal(colors, (COLUMN % 2 == 0)[..., None] * (3, 1, 0, 1))


@case("subgroup.quad", IN_FRAGMENTS)
def quads(device: Device) -> None:
    body = f"""
        float here = {PIXEL};
        color.x = subgroupQuadSwapHorizontal(here);
        color.y = subgroupQuadSwapVertical(here);
        color.z = subgroupQuadBroadcast(here, 3);
        color.w = float(subgroupQuadSwapDiagonal(gl_HelperInvocation));
    """
    fragment = fragment_shader(body, "#extension GL_KHR_shader_subgroup_quad : require")
    colors, here = Scene(device).draw(TRIANGLE, fragment=fragment), ROW * SIZE + COLUMN
    wanted = np.dstack([here ^ 1, here ^ SIZE, here | SIZE | 1, ~INSIDE[ROW ^ 1, COLUMN ^ 1]])
    expect.equal(colors[INSIDE], wanted[INSIDE])


@case("fragmentStoresAndAtomics", early={"late": False, "early": True})
def stores_and_the_depth_test(device: Device, early: bool) -> None:
    """Only early tests stop a hidden fragment's stores, and they write depth despite a discard."""
    body = f"atomicAdd(counts[{PIXEL}], 1); if (gl_FragCoord.y > 8) discard;"
    fragment = fragment_shader(body, "layout(early_fragment_tests) in;" * early + COUNTS)
    counts, scene = (
        Buffer(device, np.zeros((SIZE, SIZE), np.uint32)),
        Scene(device, depth="D32_SFLOAT"),
    )
    scene.draw(
        np.r_[clip(TRIANGLE, 0.25), clip(EVERYWHERE, 0.5)],
        fragment=fragment,
        bindings={0: counts.descriptor()},
        depthTestEnable=True,
        depthWriteEnable=True,
        depthCompareOp="less",
    )
    expect.equal(counts.array, 1 + INSIDE * (not early))
    wanted = np.where(early | (Y < 8), np.where(INSIDE, 0.25, 0.5), 1)
    expect.close(scene.depths, wanted, absolute=1e-6)
