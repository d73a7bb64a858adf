"""Render pass objects and framebuffers. The second generation adds only chained structures."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.format import format_of
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_LAYERS
from vkscope.runtime.device.device import Device
from vkscope.runtime.graphics.rendering.dependencies import SubpassDependency
from vkscope.runtime.graphics.rendering.render_pass import (
    AspectDescription,
    AttachmentDescription,
    AttachmentReference,
    Framebuffer,
    Reference,
    RenderPass,
    SubpassDescription,
)
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.barriers import Barrier, Scope
from vkscope.runtime.resources.images.attachments import LoadOperation, StoreOperation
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


def operations_of(load: int, store: int) -> tuple[LoadOperation, StoreOperation]:
    """Those of an aspect that the format lacks are ignored, and may be anything."""
    return (
        LoadOperation(load) if load in list(LoadOperation) else LoadOperation.LOAD,
        StoreOperation(store) if store in list(StoreOperation) else StoreOperation.STORE,
    )


def _chained(info: Struct, type_name: str) -> Struct | None:
    return info.find(type_name) if info.type_name.endswith("2") else None


def _reference(info: Struct | None) -> Reference:
    if not info or info.attachment == constants.VK_ATTACHMENT_UNUSED:
        return None
    stencil = _chained(info, "VkAttachmentReferenceStencilLayout")
    stencil_layout = stencil.stencilLayout if stencil else info.layout
    return AttachmentReference(info.attachment, info.layout, stencil_layout)


def _attachment(info: Struct) -> AttachmentDescription:
    layouts = stencil_layouts = info.initialLayout, info.finalLayout
    if stencil := _chained(info, "VkAttachmentDescriptionStencilLayout"):
        stencil_layouts = stencil.stencilInitialLayout, stencil.stencilFinalLayout
    stencil_operations = operations_of(info.stencilLoadOp, info.stencilStoreOp)
    return AttachmentDescription(
        AspectDescription(*operations_of(info.loadOp, info.storeOp), *layouts),
        AspectDescription(*stencil_operations, *stencil_layouts),
    )


def _dependency(info: Struct) -> SubpassDependency:
    masks = _chained(info, "VkMemoryBarrier2") or info
    source, destination = (
        None if subpass == constants.VK_SUBPASS_EXTERNAL else subpass
        for subpass in (info.srcSubpass, info.dstSubpass)
    )
    barrier = Barrier(
        Scope(masks.srcStageMask, masks.srcAccessMask),
        Scope(masks.dstStageMask, masks.dstAccessMask),
    )
    return SubpassDependency(source, destination, barrier)


def _render_pass(info: Struct, subpasses: Sequence[SubpassDescription]) -> RenderPass:
    attachments = list(map(_attachment, info.pAttachments))
    return RenderPass(attachments, subpasses, list(map(_dependency, info.pDependencies)))


def _depth_stencil_resolves(info: Struct | None, attachments: Sequence[Struct]) -> list[Reference]:
    """The mode of an aspect that the target lacks is ignored."""
    target = _reference(info.pDepthStencilResolveAttachment) if info else None
    if info is None or target is None:
        return [None, None]
    if target.index >= len(attachments):
        raise InvalidUsageError(f"there is no attachment {target.index} to resolve to")
    planes = format_of(attachments[target.index].format).planes
    modes = {Aspect.DEPTH: info.depthResolveMode, Aspect.STENCIL: info.stencilResolveMode}
    return [
        target if aspect in planes and resolves_depth_stencil(mode) else None
        for aspect, mode in modes.items()
    ]


def _subpass(
    info: Struct, view_mask: int, attachments: Sequence[Struct] = ()
) -> SubpassDescription:
    resolve = _chained(info, "VkSubpassDescriptionDepthStencilResolve")
    depth_resolve, stencil_resolve = _depth_stencil_resolves(resolve, attachments)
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
    return _render_pass(info, subpasses)


@entry_point
def vkCreateRenderPass2(device: Device, info: Struct) -> RenderPass:
    subpasses = [_subpass(each, each.viewMask, info.pAttachments) for each in info.pSubpasses]
    return _render_pass(info, subpasses)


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
