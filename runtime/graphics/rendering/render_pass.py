"""Render pass objects and framebuffers. Attachments are named by index until an instance begins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.graphics.rendering.subpass import Plane, Subpass
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.view import ImageView

Reference = int | None  # None is VK_ATTACHMENT_UNUSED


@dataclass(frozen=True)
class SubpassDescription:
    view_mask: int
    inputs: Sequence[Reference]
    colors: Sequence[Reference]
    color_resolves: Sequence[Reference]  # empty, or one for each colour attachment
    depth_stencil: Reference
    depth_resolve: Reference
    stencil_resolve: Reference

    @property
    def used(self) -> set[int]:
        single = self.depth_stencil, self.depth_resolve, self.stencil_resolve
        references = (*self.inputs, *self.colors, *self.color_resolves, *single)
        return {index for index in references if index is not None}

    def instantiate(self, views: Sequence[ImageView], area: Rectangle, layers: int) -> Subpass:
        def view(index: Reference) -> ImageView | None:
            return None if index is None else views[index]

        colors = [Plane.of(view(index), Aspect.COLOR) for index in self.colors]
        depth = Plane.of(view(self.depth_stencil), Aspect.DEPTH)
        stencil = Plane.of(view(self.depth_stencil), Aspect.STENCIL)
        subpass = Subpass(area, layers, self.view_mask, colors, depth, stencil)
        for source, index in (
            *zip(colors, self.color_resolves, strict=False),
            (depth, self.depth_resolve),
            (stencil, self.stencil_resolve),
        ):
            subpass.add_resolve(source, view(index))
        return subpass


class Framebuffer(Named):
    kind = "framebuffer"

    def __init__(self, views: Sequence[ImageView] | None, area: Rectangle, layers: int) -> None:
        super().__init__()
        self.views = views  # None if it is imageless
        self.area = area
        self.layers = layers


class RenderPass(Named):
    kind = "render pass"

    def __init__(self, cleared: Sequence[Aspect], subpasses: Sequence[SubpassDescription]) -> None:
        """`cleared` has, for each attachment, the aspects whose load operation is a clear."""
        super().__init__()
        if not subpasses:
            raise InvalidUsageError("a render pass needs a subpass")
        for number, subpass in enumerate(subpasses):
            if (index := max(subpass.used, default=-1)) >= len(cleared):
                raise InvalidUsageError(
                    f"subpass {number} uses attachment {index}, but there are {len(cleared)}"
                )
        self.cleared = cleared
        self.subpasses = subpasses

    def instantiate(
        self,
        framebuffer: Framebuffer,
        views: Sequence[ImageView],
        area: Rectangle,
        clear_values: Sequence[bytes],
    ) -> list[Subpass]:
        """Each layer of an attachment is loaded by the first subpass that uses it, if any does."""
        if len(views) != len(self.cleared):
            raise InvalidUsageError(f"{self} has {len(self.cleared)} attachments, not {len(views)}")
        if not framebuffer.area.contains(area):
            raise InvalidUsageError(
                f"the render area, {area}, is outside {framebuffer}, which is {framebuffer.area}"
            )
        loaded: defaultdict[int, set[int]] = defaultdict(set)
        subpasses = [each.instantiate(views, area, framebuffer.layers) for each in self.subpasses]
        for description, subpass in zip(self.subpasses, subpasses, strict=True):
            for index in sorted(description.used):
                layers = set(subpass.layers) - loaded[index]
                loaded[index] |= layers
                for aspect in self.cleared[index] & views[index].declared_format.aspects:
                    if index >= len(clear_values):
                        raise InvalidUsageError(f"attachment {index} of {self} has no clear value")
                    plane = Plane(views[index], aspect)
                    subpass.loads += plane.clear(area, layers, clear_values[index])
        return subpasses
