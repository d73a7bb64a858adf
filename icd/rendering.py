"""Recording render pass instances, from a render pass object or dynamically."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.render_pass import layer_count_of, operations_of, resolves_depth_stencil
from vkscope.runtime.commands import rendering as commands
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.graphics.rendering.subpass import Plane, Subpass
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.attachments import (
    AttachmentRole,
    LoadOperation,
    StoreOperation,
)
from vkscope.runtime.resources.images.formats import Aspect


def rectangle_of(rect: Struct) -> Rectangle:
    return Rectangle(rect.offset.x, rect.offset.y, rect.extent.width, rect.extent.height)


@entry_point
def vkCmdBeginRenderPass(recorder: CommandBuffer, info: Struct, contents: int) -> None:
    views = info.framebuffer.views
    if views is None:
        supplied = info.find("VkRenderPassAttachmentBeginInfo")
        views = supplied.pAttachments if supplied else []
    subpasses = info.renderPass.instantiate(
        info.framebuffer, views, rectangle_of(info.renderArea), list(map(bytes, info.pClearValues))
    )
    recorder.begin_render_pass(subpasses)
    recorder.record(commands.BeginRenderPass(None, subpasses[0]))


@entry_point
def vkCmdBeginRenderPass2(recorder: CommandBuffer, info: Struct, subpass: Struct) -> None:
    vkCmdBeginRenderPass(recorder, info, subpass.contents)


@entry_point
def vkCmdNextSubpass(recorder: CommandBuffer, contents: int) -> None:
    ended = recorder.end_subpass(last=False)
    recorder.record(commands.NextSubpass(ended, recorder.subpasses[0]))


@entry_point
def vkCmdNextSubpass2(recorder: CommandBuffer, begin: Struct, end: Struct) -> None:
    vkCmdNextSubpass(recorder, begin.contents)


@entry_point
def vkCmdEndRenderPass(recorder: CommandBuffer) -> None:
    recorder.record(commands.EndRenderPass(recorder.end_subpass(last=True), None))


@entry_point
def vkCmdEndRenderPass2(recorder: CommandBuffer, end: Struct) -> None:
    vkCmdEndRenderPass(recorder)


@entry_point
def vkCmdBeginRendering(recorder: CommandBuffer, info: Struct) -> None:
    """A suspended instance needs no state: it only leaves loads and resolves to its other parts."""
    attachments = [*info.pColorAttachments, info.pDepthAttachment, info.pStencilAttachment]
    aspects = [*[Aspect.COLOR] * info.colorAttachmentCount, Aspect.DEPTH, Aspect.STENCIL]
    planes = [
        Plane.of(attachment and attachment.imageView, aspect)
        for attachment, aspect in zip(attachments, aspects, strict=True)
    ]
    *colors, depth, stencil = planes
    layer_count = 0 if info.viewMask else layer_count_of(info.layerCount)
    area = rectangle_of(info.renderArea)
    subpass = Subpass(area, layer_count, info.viewMask, colors, depth, stencil)
    loads = not info.flags & constants.VK_RENDERING_RESUMING_BIT
    resolves = not info.flags & constants.VK_RENDERING_SUSPENDING_BIT
    subpass.is_resumed, subpass.is_suspended = not loads, not resolves
    for attachment, plane in zip(attachments, planes, strict=True):
        if plane is None:
            continue
        load, store = operations_of(attachment.loadOp, attachment.storeOp)
        role = (
            AttachmentRole.COLOR if plane.aspect is Aspect.COLOR else AttachmentRole.DEPTH_STENCIL
        )
        subpass.add_attachment(plane, attachment.imageLayout, role, load, store)
        if loads and load is LoadOperation.CLEAR:
            subpass.loads += plane.clear(area, subpass.layers, bytes(attachment.clearValue))
        mode = attachment.resolveMode
        is_resolved = mode if plane.aspect is Aspect.COLOR else resolves_depth_stencil(mode)
        if is_resolved and (target := Plane.of(attachment.resolveImageView, plane.aspect)):
            operations = LoadOperation.NONE, StoreOperation.STORE
            layout = attachment.resolveImageLayout
            subpass.add_attachment(target, layout, AttachmentRole.RESOLVE, *operations)
            if resolves:
                subpass.add_resolve(plane, target.view)
    recorder.begin_render_pass([subpass])
    recorder.record(commands.BeginRendering(None, subpass))


@entry_point
def vkCmdEndRendering(recorder: CommandBuffer) -> None:
    recorder.record(commands.EndRendering(recorder.end_subpass(last=True), None))


@entry_point
def vkCmdClearAttachments(
    recorder: CommandBuffer, attachments: Sequence[Struct], rects: Sequence[Struct]
) -> None:
    cleared = [
        commands.ClearAttachment(Aspect(a.aspectMask), a.colorAttachment, bytes(a.clearValue))
        for a in attachments
    ]
    rectangles = [
        commands.ClearRectangle(
            rectangle_of(each.rect),
            range(each.baseArrayLayer, each.baseArrayLayer + each.layerCount),
        )
        for each in rects
    ]
    recorder.record(commands.ClearAttachments(cleared, rectangles))


@entry_point
def vkGetRenderingAreaGranularity(device: object, info: Struct) -> tuple[int, int]:
    return 1, 1


@entry_point
def vkCmdSetRenderingAttachmentLocations(recorder: CommandBuffer, info: Struct) -> None:
    """A pipeline that draws must have been created with the same, and is the one to keep them."""


@entry_point
def vkCmdSetRenderingInputAttachmentIndices(recorder: CommandBuffer, info: Struct) -> None:
    """An input attachment is read through its descriptor, whatever its index."""
