"""Render pass objects and framebuffers. The two generations differ only in their view masks."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_LAYERS
from vkscope.runtime.device.device import Device
from vkscope.runtime.graphics.rendering.render_pass import (
    Framebuffer,
    Reference,
    RenderPass,
    SubpassDescription,
)
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.formats import Aspect


def resolves_depth_stencil(mode: int) -> bool:
    if mode not in (constants.VK_RESOLVE_MODE_NONE, constants.VK_RESOLVE_MODE_SAMPLE_ZERO_BIT):
        name = constants.name_of("VkResolveModeFlagBits", mode)
        raise UnsupportedError(f"depth and stencil cannot be resolved with {name}")
    return bool(mode)


def layer_count_of(count: int) -> int:
    if count > MAX_LAYERS:
        raise InvalidUsageError(f"cannot render to {count} layers: the limit is {MAX_LAYERS}")
    return count


def _reference(reference: Struct | None) -> Reference:
    index = reference.attachment if reference else None
    return None if index == constants.VK_ATTACHMENT_UNUSED else index


def _cleared(attachment: Struct) -> Aspect:
    clear = constants.VK_ATTACHMENT_LOAD_OP_CLEAR
    return Aspect(
        (Aspect.COLOR | Aspect.DEPTH) * (attachment.loadOp == clear)
        | Aspect.STENCIL * (attachment.stencilLoadOp == clear)
    )


def _subpass(info: Struct, view_mask: int, resolve: Struct | None = None) -> SubpassDescription:
    depth_resolve = stencil_resolve = None
    if resolve and (target := _reference(resolve.pDepthStencilResolveAttachment)) is not None:
        depth_resolve, stencil_resolve = (
            target if resolves_depth_stencil(mode) else None
            for mode in (resolve.depthResolveMode, resolve.stencilResolveMode)
        )
    return SubpassDescription(
        view_mask,
        inputs=list(map(_reference, info.pInputAttachments)),
        colors=list(map(_reference, info.pColorAttachments)),
        color_resolves=list(map(_reference, info.pResolveAttachments)),
        depth_stencil=_reference(info.pDepthStencilAttachment),
        depth_resolve=depth_resolve,
        stencil_resolve=stencil_resolve,
    )


@entry_point
def vkCreateRenderPass(device: Device, info: Struct) -> RenderPass:
    multiview = info.find("VkRenderPassMultiviewCreateInfo")
    masks: Sequence[int] = (multiview and multiview.pViewMasks) or [0] * info.subpassCount
    if len(masks) != info.subpassCount:
        raise InvalidUsageError(f"{len(masks)} view masks for {info.subpassCount} subpasses")
    subpasses = list(map(_subpass, info.pSubpasses, masks))
    return RenderPass(list(map(_cleared, info.pAttachments)), subpasses)


@entry_point
def vkCreateRenderPass2(device: Device, info: Struct) -> RenderPass:
    subpasses = [
        _subpass(each, each.viewMask, each.find("VkSubpassDescriptionDepthStencilResolve"))
        for each in info.pSubpasses
    ]
    return RenderPass(list(map(_cleared, info.pAttachments)), subpasses)


@entry_point
def vkGetRenderAreaGranularity(device: Device, render_pass: RenderPass) -> tuple[int, int]:
    return 1, 1


@entry_point
def vkCreateFramebuffer(device: Device, info: Struct) -> Framebuffer:
    imageless = info.flags & constants.VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT
    views = None if imageless else info.pAttachments
    if views and None in views:
        raise InvalidUsageError(f"attachment {views.index(None)} is VK_NULL_HANDLE")
    return Framebuffer(views, Rectangle(0, 0, info.width, info.height), layer_count_of(info.layers))
