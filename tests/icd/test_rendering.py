"""Render passes and dynamic rendering. Expected pictures follow from the specification, and the
last test holds lavapipe and the validation layer to the same ones."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import harness
from tests.icd.refusals import refused
from vkscope.cts_subset.harness import Buffer, Device, Image, Instance, barrier, vk

FEATURES = ("dynamicRendering", "imagelessFramebuffer", "multiview", "separateDepthStencilLayouts")
GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
LOAD, CLEAR = vk.VK_ATTACHMENT_LOAD_OP_LOAD, vk.VK_ATTACHMENT_LOAD_OP_CLEAR
COLOR, DEPTH, STENCIL = 1, 2, 4
SAMPLE_ZERO, AVERAGE = 1, 2
UNUSED = 2**32 - 1
WIDTH, HEIGHT = 8, 6
WHOLE, PART, SPOT = np.s_[0:HEIGHT, 0:WIDTH], np.s_[1:5, 2:7], np.s_[2:4, 3:4]
PORTABLE = []


def portable(test):
    PORTABLE.append(test)
    return harness.hosted(*FEATURES)(test)


def rect(area):
    rows, columns = area
    extent = vk.VkExtent2D(columns.stop - columns.start, rows.stop - rows.start)
    return vk.VkRect2D(vk.VkOffset2D(columns.start, rows.start), extent)


def color(*values, kind="uint32"):
    return vk.VkClearValue(color=vk.VkClearColorValue(**{kind: [*values, 0, 0, 0][:4]}))


def depth_stencil(depth, stencil):
    return vk.VkClearValue(depthStencil=vk.VkClearDepthStencilValue(depth, stencil))


class Target(Image):
    """Starts as zeros."""

    def __init__(self, device, format="R32_UINT", extent=(WIDTH, HEIGHT), **options):
        is_color = not format.startswith("D")
        self.usage = getattr(
            vk, f"VK_IMAGE_USAGE_{'COLOR' if is_color else 'DEPTH_STENCIL'}_ATTACHMENT_BIT"
        )
        super().__init__(device, format, extent, self.usage, **options)
        self.samples, self.code = options.get("samples", 1), getattr(vk, f"VK_FORMAT_{format}")
        clear, zero = vk.vkCmdClearColorImage, vk.VkClearColorValue()
        if not is_color:
            clear, zero = vk.vkCmdClearDepthStencilImage, vk.VkClearDepthStencilValue()
        with device.execute() as commands:
            clear(commands, self.handle, GENERAL, zero, 1, [self.range])

    def attachment(self):
        return self.view(subresourceRange=self.range)

    def stencil(self):
        buffer, region = Buffer(self.device, WIDTH * HEIGHT), self.region()
        region.imageSubresource.aspectMask = STENCIL
        with self.device.execute() as commands:
            vk.vkCmdCopyImageToBuffer(commands, self.handle, GENERAL, buffer.handle, 1, [region])
        return buffer.read().reshape(HEIGHT, WIDTH)

    def described(self, load=CLEAR, stencil_load=LOAD, generation=""):
        return getattr(vk, f"VkAttachmentDescription{generation}")(
            format=self.code,
            samples=self.samples,
            loadOp=load,
            stencilLoadOp=stencil_load,
            initialLayout=GENERAL,
            finalLayout=GENERAL,
        )


def picture(*painted):
    """From pairs of an area and its value, later over earlier."""
    result = np.zeros((HEIGHT, WIDTH))
    for area, value in painted:
        result[area] = value
    return result


def references(*indices):
    return [vk.VkAttachmentReference(index, GENERAL) for index in indices]


def reference2(index):
    return vk.VkAttachmentReference2(attachment=index, layout=GENERAL)


def subpass(*colors, **members):
    return vk.VkSubpassDescription(pColorAttachments=references(*colors), **members)


def in_order():
    stage, access = vk.VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT, vk.VK_ACCESS_MEMORY_WRITE_BIT
    return vk.VkSubpassDependency(0, 1, stage, stage, access, access)


def create_render_pass2(device, **members):
    handle = vk.vkCreateRenderPass2(device.handle, vk.VkRenderPassCreateInfo2(**members), None)
    return device.own(handle, vk.vkDestroyRenderPass)


def beginning(device, render_pass, views, values, area=PART, layers=1):
    size = {"width": WIDTH, "height": HEIGHT, "layers": layers}
    framebuffer = device.create("Framebuffer", renderPass=render_pass, pAttachments=views, **size)
    return vk.VkRenderPassBeginInfo(
        renderPass=render_pass, framebuffer=framebuffer, renderArea=rect(area), pClearValues=values
    )


def simple_beginning(device, target, attachment=0, **options):
    """Its one attachment is cleared to 7."""
    render_pass = device.create(
        "RenderPass", pAttachments=[target.described()], pSubpasses=[subpass(attachment)]
    )
    return beginning(device, render_pass, [target.attachment()], [color(7)], **options)


def clear_attachment(commands, value, area=SPOT, aspects=COLOR, index=0, layers=(0, 1)):
    attachments = [vk.VkClearAttachment(aspects, index, value)]
    vk.vkCmdClearAttachments(commands, 1, attachments, 1, [vk.VkClearRect(rect(area), *layers)])


def rendered(view, value=None, resolve=None, mode=SAMPLE_ZERO):
    return vk.VkRenderingAttachmentInfo(
        imageView=view,
        imageLayout=GENERAL,
        loadOp=CLEAR if value else LOAD,
        clearValue=value,
        resolveMode=mode if resolve else 0,
        resolveImageView=resolve and resolve.attachment(),
        resolveImageLayout=GENERAL,
    )


@contextlib.contextmanager
def rendering(commands, *colors, area=PART, layers=1, **members):
    info = vk.VkRenderingInfo(
        renderArea=rect(area), layerCount=layers, pColorAttachments=list(colors), **members
    )
    vk.vkCmdBeginRendering(commands, info)
    yield
    vk.vkCmdEndRendering(commands)


@portable
def test_a_clear_covers_the_render_area_of_the_framebuffers_layers(device):
    target = Target(device, layers=3)
    info = simple_beginning(device, target, layers=2)
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, info, 0)
        clear_attachment(commands, color(9), layers=(1, 1))
        vk.vkCmdEndRenderPass(commands)
    expected = [picture((PART, 7)), picture((PART, 7), (SPOT, 9)), picture()]
    assert_array_equal(target.read(np.uint32), expected)
    granularity = vk.vkGetRenderAreaGranularity(device.handle, info.renderPass)
    assert min(granularity.width, granularity.height) >= 1


@harness.hosted(*FEATURES, "samplerYcbcrConversion")
def test_one_plane_of_a_planar_image_is_an_attachment(device):
    image = Image(
        device,
        "G8_B8_R8_3PLANE_420_UNORM",
        (2 * WIDTH, 2 * HEIGHT),
        vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
        flags=vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | vk.VK_IMAGE_CREATE_EXTENDED_USAGE_BIT,
    )
    planes = {vk.VK_IMAGE_ASPECT_PLANE_1_BIT: 7, vk.VK_IMAGE_ASPECT_PLANE_2_BIT: 9}
    buffer = Buffer(device, WIDTH * HEIGHT)
    for plane, value in planes.items():
        subresources = vk.VkImageSubresourceRange(plane, 0, 1, 0, 1)
        view = image.view(format=vk.VK_FORMAT_R8_UINT, subresourceRange=subresources)
        attachment = rendered(view, color(value))
        with device.execute() as commands, rendering(commands, attachment, area=WHOLE):
            clear_attachment(commands, color(1))
    for plane, value in planes.items():
        region = image.region(aspect=plane)
        region.imageExtent = vk.VkExtent3D(WIDTH, HEIGHT, 1)
        with device.execute() as commands:
            vk.vkCmdCopyImageToBuffer(commands, image.handle, GENERAL, buffer.handle, 1, [region])
        assert_array_equal(buffer.read().reshape(HEIGHT, WIDTH), picture((WHOLE, value), (SPOT, 1)))


@portable
def test_an_attachment_is_loaded_once_by_its_first_subpass_and_never_if_unused(device):
    targets = [Target(device) for _ in range(4)]
    render_pass = device.create(
        "RenderPass",
        pAttachments=[
            each.described(load) for each, load in zip(targets, [CLEAR] * 3 + [LOAD], strict=True)
        ],
        pSubpasses=[subpass(0), subpass(UNUSED, 1, 0, 3)],
        pDependencies=[in_order()],
    )
    views = [each.attachment() for each in targets]
    info = beginning(device, render_pass, views, [color(n) for n in (1, 2, 3, 4)])
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, info, 0)
        clear_attachment(commands, color(8))
        vk.vkCmdNextSubpass(commands, 0)
        clear_attachment(commands, color(9), index=1)
        vk.vkCmdEndRenderPass(commands)
    expected = [picture((PART, 1), (SPOT, 8)), picture((PART, 2), (SPOT, 9)), picture(), picture()]
    assert_array_equal([each.read(np.uint32) for each in targets], expected)


@portable
def test_each_view_is_loaded_by_the_first_subpass_that_has_it(device):
    target = Target(device, layers=4)
    masks = vk.VkRenderPassMultiviewCreateInfo(pViewMasks=[0b0001, 0b1001])
    render_pass = device.create(
        "RenderPass",
        pNext=masks,
        pAttachments=[target.described()],
        pSubpasses=[subpass(0), subpass(0)],
        pDependencies=[in_order()],
    )
    info = beginning(device, render_pass, [target.attachment()], [color(7)])
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, info, 0)
        clear_attachment(commands, color(9))
        vk.vkCmdNextSubpass(commands, 0)
        vk.vkCmdEndRenderPass(commands)
    expected = [picture((PART, 7), (SPOT, 9)), picture(), picture(), picture((PART, 7))]
    assert_array_equal(target.read(np.uint32), expected)


@portable
def test_multiview_clears_every_view(device):
    target = Target(device, layers=4)
    attachment = rendered(target.attachment(), color(7))
    with device.execute() as commands, rendering(commands, attachment, viewMask=0b1101):
        clear_attachment(commands, color(9))
    view = picture((PART, 7), (SPOT, 9))
    assert_array_equal(target.read(np.uint32), [view, picture(), view, view])


@harness.hosted(*FEATURES)
def test_multiview_uses_a_query_for_each_view(device):
    pool = device.create("QueryPool", queryType=vk.VK_QUERY_TYPE_OCCLUSION, queryCount=4)
    results = Buffer(device, np.full((4, 2), 5, np.uint32))
    with device.execute() as commands:
        vk.vkCmdResetQueryPool(commands, pool, 0, 4)
        with rendering(commands, viewMask=0b101):
            vk.vkCmdBeginQuery(commands, pool, 1, 0)
            vk.vkCmdEndQuery(commands, pool, 1)
        flags = vk.VK_QUERY_RESULT_WITH_AVAILABILITY_BIT
        vk.vkCmdCopyQueryPoolResults(commands, pool, 0, 4, results.handle, 0, 8, flags)
    assert_array_equal(results.array, [[5, 0], [0, 1], [0, 1], [5, 0]])


@portable
def test_an_imageless_framebuffer_takes_its_views_at_each_beginning(device):
    targets = Target(device), Target(device)
    render_pass = create_render_pass2(
        device,
        pAttachments=[targets[0].described(generation=2)],
        pSubpasses=[vk.VkSubpassDescription2(pColorAttachments=[reference2(0)])],
    )
    size = {"width": WIDTH, "height": HEIGHT}
    image = vk.VkFramebufferAttachmentImageInfo(
        usage=targets[0].usage | 3, layerCount=1, pViewFormats=[targets[0].code], **size
    )
    framebuffer = device.create(
        "Framebuffer",
        pNext=vk.VkFramebufferAttachmentsCreateInfo(pAttachmentImageInfos=[image]),
        flags=vk.VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT,
        renderPass=render_pass,
        attachmentCount=1,
        layers=1,
        **size,
    )
    with device.execute() as commands:
        for value, target in enumerate(targets, 1):
            info = vk.VkRenderPassBeginInfo(
                pNext=vk.VkRenderPassAttachmentBeginInfo(pAttachments=[target.attachment()]),
                renderPass=render_pass,
                framebuffer=framebuffer,
                renderArea=rect(PART),
                pClearValues=[color(value)],
            )
            vk.vkCmdBeginRenderPass2(commands, info, vk.VkSubpassBeginInfo())
            vk.vkCmdEndRenderPass2(commands, vk.VkSubpassEndInfo())
    assert_array_equal([t.read(np.uint32) for t in targets], [picture((PART, n)) for n in (1, 2)])


@portable
def test_depth_and_stencil_have_their_own_load_operations_and_layouts(device):
    target = Target(device, "D32_SFLOAT_S8_UINT")
    attachment, reference = target.described(LOAD, CLEAR, generation=2), reference2(0)
    layout = vk.VkAttachmentReferenceStencilLayout(
        stencilLayout=vk.VK_IMAGE_LAYOUT_STENCIL_ATTACHMENT_OPTIMAL
    )
    reference.pNext = vk.ffi.addressof(layout)
    reference.layout = vk.VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL
    subpasses = [vk.VkSubpassDescription2(pDepthStencilAttachment=reference)]
    render_pass = create_render_pass2(device, pAttachments=[attachment], pSubpasses=subpasses)
    info = beginning(device, render_pass, [target.attachment()], [depth_stencil(0.5, 0x1A5)])
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, info, 0)
        clear_attachment(commands, depth_stencil(0.25, 1), aspects=DEPTH)
        vk.vkCmdEndRenderPass(commands)
    assert_array_equal(target.read(np.float32), picture((SPOT, 0.25)))
    assert_array_equal(target.stencil(), picture((PART, 0xA5)))


@portable
def test_a_subpass_resolves_its_render_area_when_it_ends(device):
    samples, resolved = Target(device, samples=4), Target(device)
    render_pass = device.create(
        "RenderPass",
        pAttachments=[samples.described(), resolved.described(LOAD)],
        pSubpasses=[subpass(0, pResolveAttachments=references(1)), subpass(0)],
        pDependencies=[in_order()],
    )
    views = [samples.attachment(), resolved.attachment()]
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, beginning(device, render_pass, views, [color(7)]), 0)
        clear_attachment(commands, color(9))
        vk.vkCmdNextSubpass(commands, 0)
        clear_attachment(commands, color(5), PART)
        vk.vkCmdEndRenderPass(commands)
    assert_array_equal(resolved.read(np.uint32), picture((PART, 7), (SPOT, 9)))


@portable
def test_depth_resolves_alone_to_a_format_without_stencil(device):
    samples = Target(device, "D32_SFLOAT_S8_UINT", samples=4)
    resolved = Target(device, "D32_SFLOAT")
    resolve = vk.VkSubpassDescriptionDepthStencilResolve(
        depthResolveMode=SAMPLE_ZERO,
        stencilResolveMode=AVERAGE,  # ignored
        pDepthStencilResolveAttachment=reference2(1),
    )
    render_pass = create_render_pass2(
        device,
        pAttachments=[samples.described(generation=2), resolved.described(LOAD, generation=2)],
        pSubpasses=[vk.VkSubpassDescription2(pNext=resolve, pDepthStencilAttachment=reference2(0))],
    )
    views = [samples.attachment(), resolved.attachment()]
    info = beginning(device, render_pass, views, [depth_stencil(0.75, 0)])
    with device.execute() as commands:
        vk.vkCmdBeginRenderPass(commands, info, 0)
        vk.vkCmdEndRenderPass(commands)
    assert_array_equal(resolved.read(np.float32), picture((PART, 0.75)))


@portable
def test_dynamic_rendering_resolves_colour_depth_and_stencil(device):
    formats = "R32_SFLOAT", "D32_SFLOAT_S8_UINT"
    colors, depths = (Target(device, format, samples=4) for format in formats)
    color_result, depth_result = (Target(device, format) for format in formats)
    attachment = rendered(colors.attachment(), color(0.5, kind="float32"), color_result, AVERAGE)
    both = rendered(depths.attachment(), depth_stencil(0.25, 3), depth_result)
    with (
        device.execute() as commands,
        rendering(commands, attachment, pDepthAttachment=both, pStencilAttachment=both),
    ):
        clear_attachment(commands, depth_stencil(1.0, 4), aspects=DEPTH | STENCIL)
    assert_array_equal(color_result.read(np.float32), picture((PART, 0.5)))
    assert_array_equal(depth_result.read(np.float32), picture((PART, 0.25), (SPOT, 1)))
    assert_array_equal(depth_result.stencil(), picture((PART, 3), (SPOT, 4)))


@portable
def test_a_resumed_instance_is_not_loaded_again(device):
    samples, resolved = Target(device, samples=4), Target(device)
    attachment = rendered(samples.attachment(), color(7), resolved)
    with device.record() as first, rendering(first, attachment, flags=2):  # suspending
        clear_attachment(first, color(9))
    with device.record() as second:
        with rendering(second, attachment, flags=4):  # resuming
            clear_attachment(second, color(5), np.s_[1:2, 2:3])
        barrier(second)
    device.wait(device.submit(first, second))
    assert_array_equal(resolved.read(np.uint32), picture((PART, 7), (SPOT, 9), ((1, 2), 5)))


@portable
def test_a_secondary_buffer_clears_the_attachments_of_whichever_primary_executes_it(device):
    targets = Target(device), Target(device)
    infos = [simple_beginning(device, target) for target in targets]
    allocation = vk.VkCommandBufferAllocateInfo(
        commandPool=device.pool, level=1, commandBufferCount=1
    )
    secondary = vk.vkAllocateCommandBuffers(device.handle, allocation)[0]
    begin = vk.VkCommandBufferBeginInfo(
        flags=vk.VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT
        | vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
        pInheritanceInfo=vk.VkCommandBufferInheritanceInfo(renderPass=infos[0].renderPass),
    )
    vk.vkBeginCommandBuffer(secondary, begin)
    clear_attachment(secondary, color(9))
    vk.vkEndCommandBuffer(secondary)
    with device.execute() as commands:
        for info in infos:
            vk.vkCmdBeginRenderPass(commands, info, 1)
            vk.vkCmdExecuteCommands(commands, 1, [secondary])
            vk.vkCmdEndRenderPass(commands)
    assert_array_equal([t.read(np.uint32) for t in targets], [picture((PART, 7), (SPOT, 9))] * 2)


@portable
def test_a_clear_goes_by_the_views_format_level_and_layer(device):
    flags, extent = vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT, (2 * WIDTH, 2 * HEIGHT)
    target = Target(device, "R8G8B8A8_UNORM", extent, levels=2, layers=2, flags=flags)
    span = vk.VkImageSubresourceRange(COLOR, 1, 1, 1, 1)
    view = target.view("2D", format=vk.VK_FORMAT_R8G8B8A8_SRGB, subresourceRange=span)
    with (
        device.execute() as commands,
        rendering(commands, rendered(view, color(0.5, kind="float32"))),
    ):
        pass
    encoded = 255 * (1.055 * 0.5 ** (1 / 2.4) - 0.055)
    red = target.read(np.uint8, 4, level=1)[..., 0]
    assert_allclose(red, [picture(), picture((PART, encoded))], atol=0.6)
    assert not target.read(np.uint8, 4).any()


@portable
def test_a_slice_of_a_3d_image_can_be_an_attachment(device):
    flags = vk.VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT
    target = Target(device, extent=(WIDTH, HEIGHT, 3), flags=flags)
    view = target.view("2D", subresourceRange=vk.VkImageSubresourceRange(COLOR, 0, 1, 2, 1))
    with device.execute() as commands, rendering(commands, rendered(view, color(7))):
        pass
    assert_array_equal(target.read(np.uint32), [picture(), picture(), picture((PART, 7))])


@portable
def test_state_for_drawing_does_not_affect_a_clear(device):
    target, buffer = Target(device), Buffer(device, 64, vk.VK_BUFFER_USAGE_INDEX_BUFFER_BIT)
    attachment = rendered(target.attachment())
    with device.execute() as commands, rendering(commands, attachment):
        vk.vkCmdSetViewport(commands, 0, 1, [vk.VkViewport(0, 0, 1, 1, 0, 1)])
        vk.vkCmdSetScissorWithCount(commands, 1, [rect(np.s_[0:1, 0:1])])
        vk.vkCmdSetBlendConstants(commands, [1.0] * 4)
        vk.vkCmdSetStencilOp(commands, 3, 0, 0, 0, 0)
        vk.vkCmdBindIndexBuffer(commands, buffer.handle, 0, 0)
        clear_attachment(commands, color(9))
    assert_array_equal(target.read(np.uint32), picture((SPOT, 9)))


@harness.hosted(*FEATURES)
def test_mistakes_are_refused_at_recording(device):
    target = Target(device)
    with refused("vkCmdDraw", "no graphics pipeline is bound"), device.record() as commands:
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
    with refused("uses attachment 1, but there are 1"):
        simple_beginning(device, target, attachment=1)
    for phrase, options in {
        "the render area, 9x6 at (0, 0), is outside": {"area": np.s_[0:6, 0:9]},
        "has 1 layers, so none numbered 1": {"layers": 2},
    }.items():
        with refused(phrase), device.record() as commands:
            vk.vkCmdBeginRenderPass(commands, simple_beginning(device, target, **options), 0)
    with refused("still in a render pass"), device.record() as commands:
        vk.vkCmdBeginRenderPass(commands, simple_beginning(device, target), 0)
    with refused("is in its render pass's last subpass"), device.record() as commands:
        vk.vkCmdBeginRenderPass(commands, simple_beginning(device, target), 0)
        vk.vkCmdNextSubpass(commands, 0)
    with refused("outside the render area"), device.record() as commands, rendering(commands):
        clear_attachment(commands, color(9), WHOLE)
    with device.record(secondary=True) as secondary:
        clear_attachment(secondary, color(9))
    with refused("outside a render pass instance"), device.record() as commands:
        vk.vkCmdExecuteCommands(commands, 1, [secondary])


def run_portable_tests():
    with Instance(layers=["VK_LAYER_KHRONOS_validation"]) as instance:
        for test in PORTABLE:
            with Device(instance, *FEATURES) as device:
                test(device)


@pytest.mark.parametrize("driver", [harness.vkscope_manifest, harness.lavapipe_manifest])
def test_the_portable_tests_are_valid_and_lavapipe_agrees(driver):
    assert harness.run_python(run_portable_tests, driver=driver()).stdout == ""
