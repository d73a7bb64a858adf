"""Layout transitions, render passes, draws and presents: their hazards, layouts and contents."""

import numpy as np

from tests.icd.drawing.canvas import COVER, Canvas, fragment
from tests.icd.presentation import windows
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import (
    EVERYTHING,
    READ,
    WRITTEN,
    Local,
    barrier,
    clear,
    copy_out,
    fill,
    layout,
    read_back,
    scope,
    transition,
)
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.harness import Attribute, Buffer, Image, Pipeline, framebuffer, graphics, vk

MISSING, INVALID, UNINITIALIZED = "missing-barrier", "invalid-usage", "uninitialized"
COLOR = "COLOR_ATTACHMENT_OUTPUT:COLOR_ATTACHMENT_WRITE"
DEPTH = "DEPTH_STENCIL_ATTACHMENT_WRITE"
EXTERNAL = 2**32 - 1
TEXEL_READER = """#version 450
    layout(binding = 0, r32ui) uniform uimage2D picture;
    layout(binding = 1) buffer Out { uint result; };
    void main() { result = imageLoad(picture, ivec2(0)).x + 1; }"""


def picture(device, format="R32_UINT"):
    usage = vk.VK_IMAGE_USAGE_STORAGE_BIT | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    return Image(device, format, (4, 4), usage)


def read_texel(commands, image):
    bindings = {0: image.descriptor(), 1: Local(image.device).descriptor()}
    Pipeline(image.device, TEXEL_READER, bindings).dispatch(commands)


def render(
    commands, image, dependencies=(), *, subpasses=1, layouts=("GENERAL",) * 3, **operations
):
    """An empty render pass, each of whose subpasses has the one attachment."""
    device, (initial, during, final) = image.device, map(layout, layouts)
    operations = {"loadOp": vk.VK_ATTACHMENT_LOAD_OP_CLEAR} | operations
    format = getattr(vk, f"VK_FORMAT_{image.format}")
    reference = vk.VkAttachmentReference(0, during)
    uses = {"pDepthStencilAttachment": reference}
    if image.aspects == vk.VK_IMAGE_ASPECT_COLOR_BIT:
        uses = {"pColorAttachments": [reference]}
    described = []
    for source, destination, *scopes in dependencies:
        (earlier, written), (later, accessed) = map(scope, scopes)
        masks = earlier, later, written, accessed
        described.append(vk.VkSubpassDependency(source, destination, *masks))
    attachment = vk.VkAttachmentDescription(
        format=format, samples=1, initialLayout=initial, finalLayout=final, **operations
    )
    render_pass = device.create(
        "RenderPass",
        pAttachments=[attachment],
        pSubpasses=[vk.VkSubpassDescription(**uses)] * subpasses,
        pDependencies=described or None,
    )
    size = {"width": 4, "height": 4, "layers": 1}
    info = vk.VkRenderPassBeginInfo(
        renderPass=render_pass,
        framebuffer=device.create(
            "Framebuffer", renderPass=render_pass, pAttachments=[image.view()], **size
        ),
        renderArea=framebuffer.rectangle(0, 0, 4, 4),
        pClearValues=[framebuffer.clear_value((0, 0))],
    )
    vk.vkCmdBeginRenderPass(commands, info, 0)
    for _ in range(subpasses - 1):
        vk.vkCmdNextSubpass(commands, 0)
    vk.vkCmdEndRenderPass(commands)


def cleared_then(kind, message):
    """The scene gets the commands, after a clear of its image."""

    def decorate(function):
        @scene(kind, message)
        def run(device, bug):
            image = picture(device)
            with device.execute() as commands:
                clear(commands, image)
                function(commands, image, bug)

        return run

    return decorate


@cleared_then(MISSING, "transition follows the write")
def a_transition_needs_earlier_writes_available(commands, image, bug):
    transition(commands, image, "GENERAL", "TRANSFER_SRC_OPTIMAL", READ if bug else WRITTEN)


@cleared_then(MISSING, "transition after the read")
def a_transition_follows_earlier_reads(commands, image, bug):
    barrier(commands, WRITTEN, READ)
    read_back(commands, image)
    transition(
        commands, image, "GENERAL", "TRANSFER_SRC_OPTIMAL", "TOP_OF_PIPE" if bug else "TRANSFER"
    )


@cleared_then(MISSING, "read after the transition")
def a_transition_precedes_only_its_destination(commands, image, bug):
    later = "COMPUTE_SHADER:SHADER_READ" if bug else READ
    transition(commands, image, "GENERAL", "TRANSFER_SRC_OPTIMAL", WRITTEN, later)
    barrier(commands, WRITTEN, READ)
    read_back(commands, image, "TRANSFER_SRC_OPTIMAL")


@cleared_then(INVALID, "is in GENERAL, not TRANSFER_SRC_OPTIMAL")
def a_copy_names_the_layout(commands, image, bug):
    barrier(commands, WRITTEN, READ)
    read_back(commands, image, "TRANSFER_SRC_OPTIMAL" if bug else "GENERAL")


@cleared_then(INVALID, "is in GENERAL, not TRANSFER_DST_OPTIMAL")
def a_transition_names_the_old_layout(commands, image, bug):
    transition(
        commands, image, "TRANSFER_DST_OPTIMAL" if bug else "GENERAL", "TRANSFER_SRC_OPTIMAL"
    )


@cleared_then(INVALID, "is in TRANSFER_SRC_OPTIMAL, not GENERAL")
def a_descriptor_names_the_layout(commands, image, bug):
    transition(commands, image, "GENERAL", "TRANSFER_SRC_OPTIMAL" if bug else "GENERAL")
    read_texel(commands, image)


@scene(INVALID, "declares R32_UINT, and image .* is viewed as R8G8B8A8_UINT")
def a_shader_declares_the_format(device, bug):
    image = picture(device, "R8G8B8A8_UINT" if bug else "R32_UINT")
    with device.execute() as commands:
        clear(commands, image)
        barrier(commands, WRITTEN, EVERYTHING)
        read_texel(commands, image)


@cleared_then(UNINITIALIZED, "picture")
def a_transition_from_undefined_discards(commands, image, bug):
    transition(commands, image, "UNDEFINED" if bug else "GENERAL", "GENERAL")
    read_texel(commands, image)


@cleared_then(UNINITIALIZED, "60 bytes .* discarded by a transition")
def a_partial_update_must_keep_the_rest(commands, image, bug):
    transition(commands, image, "UNDEFINED" if bug else "GENERAL", "TRANSFER_DST_OPTIMAL")
    region, now = image.region(), layout("TRANSFER_DST_OPTIMAL")
    region.imageExtent = {"width": 1, "height": 1, "depth": 1}
    vk.vkCmdCopyBufferToImage(
        commands, Buffer(image.device, 4).handle, image.handle, now, 1, [region]
    )
    transition(commands, image, "TRANSFER_DST_OPTIMAL", "GENERAL")
    read_back(commands, image)


@scene(UNINITIALIZED, "discarded by a transition")
def what_an_earlier_image_lost_is_no_loss_to_a_buffer(device, bug):
    image = picture(device)
    with device.execute() as commands:
        clear(commands, image)
        transition(commands, image, "UNDEFINED", "GENERAL")
        if bug:
            read_back(commands, image)
    with device.execute() as commands:
        copy_out(commands, Local(device, 64, image.memory), size=64)


@cleared_then(UNINITIALIZED, "discarded by a load operation")
def so_does_a_load_of_dont_care(commands, image, bug):
    load = vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE if bug else vk.VK_ATTACHMENT_LOAD_OP_LOAD
    barrier(commands, WRITTEN, EVERYTHING)
    render(commands, image, [(0, EXTERNAL, COLOR, READ)], loadOp=load)
    read_back(commands, image)


@cleared_then(UNINITIALIZED, "discarded by a store operation")
def and_a_store_of_dont_care(commands, image, bug):
    store = vk.VK_ATTACHMENT_STORE_OP_DONT_CARE if bug else vk.VK_ATTACHMENT_STORE_OP_STORE
    barrier(commands, WRITTEN, EVERYTHING)
    render(commands, image, [(0, EXTERNAL, COLOR, READ)], storeOp=store)
    read_back(commands, image)


@cleared_then(MISSING, "write after the write")
def a_dependency_into_a_render_pass(commands, image, bug):
    render(commands, image, [] if bug else [(EXTERNAL, 0, WRITTEN, COLOR)])


@cleared_then(MISSING, "transition after the write")
def the_implicit_dependency_follows_nothing(commands, image, bug):
    layouts = "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL", "GENERAL"
    render(commands, image, [] if bug else [(EXTERNAL, 0, WRITTEN, COLOR)], layouts=layouts)


@scene(MISSING, "read after the transition")
def nor_does_it_precede_anything(device, bug):
    image, layouts = picture(device), ("UNDEFINED", "GENERAL", "TRANSFER_SRC_OPTIMAL")
    with device.execute() as commands:
        render(commands, image, [] if bug else [(0, EXTERNAL, COLOR, READ)], layouts=layouts)
        read_back(commands, image, layouts[-1])


@scene(MISSING, "write after the write")
def a_dependency_between_subpasses(device, bug):
    image = picture(device)
    with device.execute() as commands:
        render(commands, image, [] if bug else [(0, 1, COLOR, COLOR)], subpasses=2)


@scene(MISSING, "write after the write")
def depth_is_stored_at_the_late_tests(device, bug):
    image = Image(device, "D32_SFLOAT", (4, 4), vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT)
    earlier = f"{'EARLY' if bug else 'LATE'}_FRAGMENT_TESTS:{DEPTH}"
    with device.execute() as commands:
        for _ in range(2):
            render(commands, image, [(EXTERNAL, 0, earlier, f"EARLY_FRAGMENT_TESTS:{DEPTH}")])


def drawing(device, before, draw, **state):
    canvas = Canvas(device)
    pipeline = canvas.pipeline(COVER, **state)
    with device.execute() as commands:
        before(commands)
        with canvas.framebuffer.render(commands):
            pipeline.bind(commands)
            draw(commands)


@scene(UNINITIALIZED, "discarded by a load operation", "dynamicRendering")
def pixels_that_no_draw_covers_stay_undefined(device, bug):
    canvas = Canvas(device, dynamic=True)
    canvas.framebuffer._load = lambda index: vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE
    canvas.draw(COVER, scissor=(0, 0, 32 if bug else 64, 64)).read()


@scene(MISSING, "access masks")
def an_input_attachment_has_its_own_access_type(device, bug):
    usage = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
    given, canvas = Image(device, "R8G8B8A8_UNORM", (64, 64), usage), Canvas(device)
    subpass = framebuffer.Subpass([0], inputs=[1])
    canvas.framebuffer = framebuffer.Framebuffer([canvas.color, given], subpass)
    declaration = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput given;"
    shader = fragment("result = subpassLoad(given);", declaration)
    pipeline = canvas.pipeline(COVER, shader=shader, bindings={0: given.descriptor("input")})
    with device.execute() as commands:
        clear(commands, given)
        barrier(commands, WRITTEN, "COLOR_ATTACHMENT_OUTPUT:COLOR_ATTACHMENT_READ")  # for its load
        barrier(
            commands, WRITTEN, f"FRAGMENT_SHADER:{'UNIFORM' if bug else 'INPUT_ATTACHMENT'}_READ"
        )
        with canvas.framebuffer.render(commands):
            pipeline.bind(commands)
            three_vertices(commands)


def three_vertices(commands):
    vk.vkCmdDraw(commands, 3, 1, 0, 0)


def colors_from(buffer):
    return {"attributes": {1: Attribute(buffer, "R32G32B32A32_SFLOAT", 32)}}


@scene(MISSING, "16 bytes .* read after the write")
def only_the_vertices_fetched_count(device, bug):
    buffer = Buffer(device, 96)
    offset = 32 if bug else 16
    drawing(device, lambda x: fill(x, buffer, offset, 16), three_vertices, **colors_from(buffer))


@scene("out-of-bounds", "vertices .* needs 80 bytes, and 76")
def vertices_past_their_buffer(device, bug):
    colors = colors_from(Buffer(device, 76 if bug else 80))
    drawing(device, lambda commands: None, three_vertices, **colors)


def indexed(buffer, count=3):
    def draw(commands):
        graphics.bind_indices(commands, buffer, 4)
        vk.vkCmdDrawIndexed(commands, count, 1, 0, 0, 0)

    return draw


@scene("out-of-bounds", "indices .* needs 16 bytes, and 12")
def indices_past_their_buffer(device, bug):
    indices = Buffer(device, np.arange(3, dtype=np.uint32))
    drawing(device, lambda commands: None, indexed(indices, 4 if bug else 3))


@scene(MISSING, "12 bytes .* access masks")
def indices_have_their_own_access_type(device, bug):
    def before(commands):
        fill(commands, buffer)
        barrier(commands, WRITTEN, f"VERTEX_INPUT:{'VERTEX_ATTRIBUTE' if bug else 'INDEX'}_READ")

    buffer = Local(device)
    drawing(device, before, indexed(buffer))


@scene(UNINITIALIZED, "indirect arguments from 4 bytes")
def arguments_of_a_draw(device, bug):
    def before(commands):
        vk.vkCmdFillBuffer(commands, buffer.handle, 0, 12 if bug else 16, 0)
        barrier(commands, WRITTEN, "DRAW_INDIRECT:INDIRECT_COMMAND_READ")

    buffer = Local(device)
    drawing(device, before, lambda x: vk.vkCmdDrawIndirect(x, buffer.handle, 0, 1, 16))


@scene(MISSING, "read after the write", "dynamicRendering")
def a_secondary_command_buffer_renders(device, bug):
    canvas = Canvas(device, dynamic=True)
    pipeline = canvas.pipeline(COVER)
    with device.record(secondary=True) as secondary, canvas.framebuffer.render(secondary):
        pipeline.bind(secondary)
        three_vertices(secondary)
    with device.execute() as commands:
        vk.vkCmdExecuteCommands(commands, 1, [secondary])
        barrier(commands, "FRAGMENT_SHADER" if bug else COLOR, READ)
        read_back(commands, canvas.color)
    assert (canvas.read() == 255).all()


def frames(*, first_stage="TRANSFER", last_layout="PRESENT_SRC_KHR", waits=True):
    with windows.application(["VK_EXT_headless_surface"]) as app:
        device, swapchain = (
            app.device,
            windows.Swapchain(app, app.surface("Headless"), (4, 4), count=4),
        )
        for _ in range(len(swapchain.images) + 1):
            acquired, painted = device.create("Semaphore"), device.create("Semaphore")
            index = app.call("AcquireNextImage", swapchain.handle, windows.FOREVER, acquired, None)
            image = swapchain.images[index]
            with device.record() as commands:
                transition(commands, image, "UNDEFINED", "GENERAL", first_stage, WRITTEN)
                clear(commands, image)
                transition(commands, image, "GENERAL", last_layout, WRITTEN, "BOTTOM_OF_PIPE")
            device.submit(
                commands,
                pWaitSemaphores=[acquired],
                pWaitDstStageMask=[vk.VK_PIPELINE_STAGE_TRANSFER_BIT],
                pSignalSemaphores=[painted],
            )
            app.present((swapchain, index), pWaitSemaphores=[painted] if waits else None)


@scene(MISSING, "transition after the present")
def a_transition_follows_the_acquire(device, bug):
    frames(first_stage="TOP_OF_PIPE" if bug else "TRANSFER")


@scene(MISSING, "present after the transition")
def a_present_needs_a_semaphore(device, bug):
    frames(waits=not bug)


@scene(INVALID, "is in GENERAL, not PRESENT_SRC_KHR")
def a_present_needs_its_layout(device, bug):
    frames(last_layout="GENERAL" if bug else "PRESENT_SRC_KHR")


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())
