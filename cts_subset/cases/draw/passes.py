"""Render passes and dynamic rendering, dynamic state, and occlusion queries."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.multisample import COVERED, STANDARD
from vkscope.cts_subset.cases.draw.scene import (
    BYTES,
    COLOR_USAGE,
    EVERYWHERE,
    FLOATS,
    SIZE,
    TRIANGLE,
    Scene,
    X,
    Y,
    both_faces,
    box,
    clip,
    covered,
    depth_image,
    fragment_shader,
    pipeline_for,
    stencil_format,
    vertex_shader,
    within,
)
from vkscope.cts_subset.harness import Buffer, Device, Framebuffer, Image, Subpass, ffi, vk
from vkscope.cts_subset.harness.framebuffer import rectangle

KINDS = {"render_pass": False, "dynamic_rendering": True}
INSIDE = covered(TRIANGLE)


def _needs(dynamic: bool) -> list[str]:
    return ["dynamicRendering", "vulkan1.3"] * dynamic


def _draw(commands: Any, pipeline: Any, vertices: int = 3) -> None:
    pipeline.bind(commands)
    vk.vkCmdDraw(commands, vertices, 1, 0, 0)


@case(_needs, STANDARD, dynamic=KINDS)
def clear_draw_and_resolve_keep_to_the_area(device: Device, dynamic: bool) -> None:
    images = [Image(device, BYTES, (SIZE, SIZE), COLOR_USAGE, samples=n) for n in (4, 1)]
    images.append(depth_image(device, stencil_format(device), 4))
    images[1].write(np.full((SIZE, SIZE, 4), 9, np.uint8))
    clears: dict[int, Any] = {0: [0.2] * 4, 2: (0.5, 3)}
    framebuffer = Framebuffer(images, Subpass([0], 2, [1]), clears=clears, dynamic=dynamic)
    area, positions = (2, 3, 11, 9), np.r_[clip(TRIANGLE, 0.25), clip(EVERYWHERE, 0.75)]
    state = both_faces(compareOp="equal", reference=3) | {"depthCompareOp": "less"}
    pipeline = pipeline_for(framebuffer, positions, scissor=area, depthTestEnable=True, **state)
    with device.execute() as commands, framebuffer.render(commands, area):
        _draw(commands, pipeline, 6)
    wanted = np.where(within(*area), 51 + 204 * COVERED.mean(-1), 9)
    expect.close(images[1].read(np.uint8, 4)[..., 0], wanted, absolute=1)


@case()
def input_attachments(device: Device) -> None:
    usage = vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
    images = [Image(device, FLOATS, (SIZE, SIZE), COLOR_USAGE | usage) for _ in "ab"]
    usage |= vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
    images.append(Image(device, "D32_SFLOAT", (SIZE, SIZE), usage))
    clears: dict[int, Any] = {0: [2.0] * 4, 2: (1, 0)}
    framebuffer = Framebuffer(images, Subpass([0], 2), Subpass([1], inputs=[0, 2]), clears=clears)
    first = pipeline_for(
        framebuffer, clip(TRIANGLE, 0.25), 7, depthTestEnable=True, depthWriteEnable=True
    )
    fragment = fragment_shader(
        "color = subpassLoad(colors) * 10 + subpassLoad(depths).x;",
        """layout(input_attachment_index = 0, binding = 0) uniform subpassInput colors;
        layout(input_attachment_index = 1, binding = 1) uniform subpassInput depths;""",
    )
    bindings = {0: images[0].descriptor("input"), 1: images[2].descriptor("input")}
    second = pipeline_for(framebuffer, EVERYWHERE, fragment=fragment, bindings=bindings, subpass=1)
    with device.execute() as commands, framebuffer.render(commands):
        _draw(commands, first)
        vk.vkCmdNextSubpass(commands, vk.VK_SUBPASS_CONTENTS_INLINE)
        _draw(commands, second)
    expect.close(images[1].read(np.float32, 4)[..., 0], np.where(INSIDE, 70.25, 21), absolute=1e-4)


@case("multiview", _needs, dynamic=KINDS)
def multiview(device: Device, dynamic: bool) -> None:
    image = Image(device, FLOATS, (SIZE, SIZE), COLOR_USAGE, layers=4)
    image.write(np.full((4, SIZE, SIZE, 4), -1, np.float32))
    subpass = Subpass([0], view_mask=0b1101)
    framebuffer = Framebuffer([image], subpass, clears={0: [0.0] * 4}, dynamic=dynamic)
    extension = "#extension GL_EXT_multiview : require"
    pipeline = pipeline_for(
        framebuffer,
        box(0, 0, 4, SIZE),
        vertex=vertex_shader("gl_Position.x += gl_ViewIndex / 2.0;", extension),
        fragment=fragment_shader("color = vec4(gl_ViewIndex + 1);", extension),
    )
    with device.execute() as commands, framebuffer.render(commands):
        _draw(commands, pipeline, 6)
    wanted = np.array([(view + 1) * (view == X // 4) for view in range(4)])
    wanted[1] = -1
    expect.equal(image.read(np.float32, 4)[..., 0], wanted)


@case()
def secondary_buffer_continues_the_pass(device: Device) -> None:
    scene = Scene(device, BYTES)
    pipeline = scene.pipeline(TRIANGLE)
    flags, inherited = vk.VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, scene.framebuffer
    with device.record(flags, secondary=True, renderPass=inherited.render_pass) as inner:
        _draw(inner, pipeline)
    contents = vk.VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS
    with device.execute() as commands, scene.framebuffer.render(commands, contents=contents):
        vk.vkCmdExecuteCommands(commands, 1, [inner])
    expect.equal(scene.colors[..., 0], 255 * INSIDE)


@case()
def each_draw_keeps_the_state_that_it_was_recorded_with(device: Device) -> None:
    scene = Scene(device, BYTES, stencil_format(device))
    dynamic = "viewport scissor blend_constants depth_bias stencil_reference stencil_write_mask"
    fragment = fragment_shader(
        "color.g = pushed;", "layout(push_constant) uniform P { float pushed; };"
    )
    pipeline = scene.pipeline(
        clip(EVERYWHERE, EVERYWHERE[:, 1] / 64),
        fragment=fragment,
        push_size=4,
        dynamic=dynamic.split(),
        blendEnable=True,
        srcColorBlendFactor="constant_color",
        depthTestEnable=True,
        depthWriteEnable=True,
        depthBiasEnable=True,
        **both_faces(passOp="replace"),
    )
    with scene.render() as commands:
        pipeline.bind(commands)
        for band in range(4):
            vk.vkCmdSetViewport(commands, 0, 1, [vk.VkViewport(4 * band, 0, 4, SIZE, 0, 1)])
            vk.vkCmdSetScissor(commands, 0, 1, [rectangle(0, 0, SIZE, 4 * band + 4)])
            vk.vkCmdSetBlendConstants(commands, [band / 5, 1, 0, 0])
            vk.vkCmdSetDepthBias(commands, 0, 0, band)
            vk.vkCmdSetStencilReference(commands, vk.VK_STENCIL_FACE_FRONT_AND_BACK, 0xF0 + band)
            vk.vkCmdSetStencilWriteMask(commands, vk.VK_STENCIL_FACE_FRONT_AND_BACK, 0x1F)
            pipeline.push(commands, np.float32(1 - band / 5).tobytes())
            vk.vkCmdDraw(commands, 3, 1, 0, 0)
    bands = X // 4
    drawn = bands >= Y // 4
    expect.close(scene.colors[drawn, :2], np.c_[bands[drawn], 5 - bands[drawn]] * 51, absolute=1)
    expect.equal(scene.stencils, drawn * (0x10 + bands))
    expect.close(scene.depths, np.where(drawn, (Y + bands) / 64, 1), absolute=1e-5)


# Vulkan 1.3's states: the arguments that leave the picture alone, and those that change it.
BOTH = vk.VK_STENCIL_FACE_FRONT_AND_BACK
SWITCHES: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "cull_mode": ((vk.VK_CULL_MODE_BACK_BIT,), (vk.VK_CULL_MODE_FRONT_BIT,)),
    "front_face": ((vk.VK_FRONT_FACE_CLOCKWISE,), (vk.VK_FRONT_FACE_COUNTER_CLOCKWISE,)),
    "depth_compare_op": ((vk.VK_COMPARE_OP_LESS,), (vk.VK_COMPARE_OP_GREATER,)),
    "depth_bias_enable": ((False,), (True,)),
    "rasterizer_discard_enable": ((False,), (True,)),
    "stencil_op": ((BOTH, 0, 0, 0, vk.VK_COMPARE_OP_EQUAL), (BOTH, 0, 0, 0, vk.VK_COMPARE_OP_LESS)),
}
ENABLES = ("depth_test_enable", "depth_write_enable", "stencil_test_enable")


def _set(commands: Any, state: str, *arguments: Any) -> None:
    getattr(vk, f"vkCmdSet{state.title().replace('_', '')}")(commands, *arguments)


@case("vulkan1.3", hiding=["nothing", *SWITCHES])
def extended_dynamic_state(device: Device, hiding: str) -> None:
    """The pipeline's own values of these states would all draw something else."""
    scene, corners = Scene(device, BYTES, stencil_format(device)), box(2, 2, 8, 8)[[0, 1, 2, 5]]
    scene.clear(depth=0.5)
    others = """primitive_topology primitive_restart_enable vertex_input_binding_stride
        viewport_with_count scissor_with_count"""
    spaced = Buffer(device, np.repeat(clip(corners, 0.25), 2, 0).astype(np.float32))
    dynamic = [*SWITCHES, *ENABLES, *others.split()]
    with scene.bound(corners, dynamic=dynamic, depthBiasConstantFactor=2**24) as commands:
        for state, arguments in SWITCHES.items():
            _set(commands, state, *arguments[state == hiding])
        for state in ENABLES:
            _set(commands, state, True)
        _set(commands, "primitive_topology", vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP)
        _set(commands, "primitive_restart_enable", False)
        _set(commands, "viewport_with_count", 1, [vk.VkViewport(0, 0, SIZE, SIZE, 0, 1)])
        _set(commands, "scissor_with_count", 1, [rectangle(0, 0, SIZE, 9)])
        vk.vkCmdBindVertexBuffers2(commands, 0, 2, [spaced.handle] * 2, [0, 0], None, [32, 16])
        vk.vkCmdDraw(commands, 4, 1, 0, 0)
    drawn = within(2, 2, 8, 7) & (hiding == "nothing")
    expect.equal(scene.colors[..., 3], 255 * drawn)
    expect.close(scene.depths, np.where(drawn, 0.25, 0.5), absolute=1e-6)


@case("occlusionQueryPrecise", STANDARD, samples=[1, 4])
def occlusion_queries(device: Device, samples: int) -> None:
    """They count the samples that pass every test, over all the draws between begin and end."""
    scene = Scene(device, BYTES, "D16_UNORM", samples)
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_OCCLUSION, queryCount=4)
    state = {"depthTestEnable": True, "depthWriteEnable": True, "depthCompareOp": "less"}
    near = scene.pipeline(clip(TRIANGLE, 0.25), colorWriteMask=0, **state)
    lower_half = fragment_shader("if (gl_FragCoord.y < 8) discard;")
    far = scene.pipeline(clip(EVERYWHERE, 0.5), fragment=lower_half, **state)
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 4)
        with scene.framebuffer.render(commands):
            for query, pipelines in enumerate([[near, near], [], [far], [far, near]]):
                vk.vkCmdBeginQuery(commands, pool, query, vk.VK_QUERY_CONTROL_PRECISE_BIT)
                for pipeline in pipelines:
                    _draw(commands, pipeline)
                vk.vkCmdEndQuery(commands, pool, query)
    counts = np.zeros(4, np.uint32)
    wait = vk.VK_QUERY_RESULT_WAIT_BIT
    vk.vkGetQueryPoolResults(device.handle, pool, 0, 4, 16, ffi.from_buffer(counts), 4, wait)
    hit = COVERED if samples > 1 else INSIDE
    expect.equal(counts, [hit.sum(), 0, (~hit[8:]).sum(), 0])
