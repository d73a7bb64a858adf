"""Render pass objects and framebuffers. Attachments are named by index until an instance begins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.graphics.rendering.dependencies import (
    Dependencies,
    SubpassDependency,
    transition,
)
from vkscope.runtime.graphics.rendering.subpass import Plane, Subpass
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.barriers import Barrier
from vkscope.runtime.resources.images.attachments import (
    AttachmentRole,
    LoadOperation,
    StoreOperation,
    SubpassPlace,
)
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.view import ImageView


@frozen
class AspectDescription:
    load: LoadOperation
    store: StoreOperation
    initial_layout: int
    final_layout: int


@frozen
class AttachmentDescription:
    color_or_depth: AspectDescription
    stencil: AspectDescription

    def of(self, aspect: Aspect) -> AspectDescription:
        return self.stencil if aspect is Aspect.STENCIL else self.color_or_depth


@frozen
class AttachmentReference:
    index: int
    layout: int
    stencil_layout: int

    def layout_of(self, aspect: Aspect) -> int:
        return self.stencil_layout if aspect is Aspect.STENCIL else self.layout


Reference = AttachmentReference | None  # None is VK_ATTACHMENT_UNUSED


@frozen
class SubpassDescription:
    view_mask: int
    inputs: Sequence[Reference]
    colors: Sequence[Reference]
    color_resolves: Sequence[Reference]  # empty, or one for each colour attachment
    depth_stencil: Reference
    depth_resolve: Reference
    stencil_resolve: Reference

    @property
    def used(self) -> dict[int, tuple[AttachmentReference, AttachmentRole]]:
        """By index. An attachment that is also an input has its other role."""
        roles: dict[AttachmentRole, Sequence[Reference]] = {
            AttachmentRole.INPUT: self.inputs,
            AttachmentRole.COLOR: self.colors,
            AttachmentRole.DEPTH_STENCIL: [self.depth_stencil],
            AttachmentRole.RESOLVE: [
                *self.color_resolves,
                self.depth_resolve,
                self.stencil_resolve,
            ],
        }
        return {x.index: (x, role) for role, each in roles.items() for x in filter(None, each)}

    def instantiate(self, views: Sequence[ImageView], area: Rectangle, layers: int) -> Subpass:
        def view(reference: Reference) -> ImageView | None:
            return views[reference.index] if reference else None

        colors = [Plane.of(view(each), Aspect.COLOR) for each in self.colors]
        depth = Plane.of(view(self.depth_stencil), Aspect.DEPTH)
        stencil = Plane.of(view(self.depth_stencil), Aspect.STENCIL)
        subpass = Subpass(area, layers, self.view_mask, colors, depth, stencil)
        for source, reference in (
            *zip(colors, self.color_resolves, strict=False),
            (depth, self.depth_resolve),
            (stencil, self.stencil_resolve),
        ):
            subpass.add_resolve(source, view(reference))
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

    def __init__(
        self,
        attachments: Sequence[AttachmentDescription],
        subpasses: Sequence[SubpassDescription],
        dependencies: Sequence[SubpassDependency],
    ) -> None:
        super().__init__()
        if not subpasses:
            raise InvalidUsageError("a render pass needs a subpass")
        for number, subpass in enumerate(subpasses):
            if (index := max(subpass.used, default=-1)) >= len(attachments):
                raise InvalidUsageError(
                    f"subpass {number} uses attachment {index}, but there are {len(attachments)}"
                )
        self.attachments = attachments
        self.subpasses = subpasses
        self._dependencies = Dependencies(dependencies)

    def instantiate(
        self,
        framebuffer: Framebuffer,
        views: Sequence[ImageView],
        area: Rectangle,
        clear_values: Sequence[bytes],
    ) -> list[Subpass]:
        """Each layer of an attachment is loaded by the first subpass that uses it, if any does."""
        if len(views) != len(self.attachments):
            raise InvalidUsageError(
                f"{self} has {len(self.attachments)} attachments, not {len(views)}"
            )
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
                for aspect in views[index].declared_format.aspects:
                    if self.attachments[index].of(aspect).load is not LoadOperation.CLEAR:
                        continue
                    if index >= len(clear_values):
                        raise InvalidUsageError(f"attachment {index} of {self} has no clear value")
                    plane = Plane(views[index], aspect)
                    subpass.loads += plane.clear(area, layers, clear_values[index])
        for number, subpass in enumerate(subpasses):
            is_last = number == len(subpasses) - 1
            subpass.place = SubpassPlace(number, is_last, self._dependencies.pattern)
            subpass.before = tuple(self._dependencies.into(number))
        subpasses[-1].after = tuple(self._dependencies.into(None))
        for index, view in enumerate(views):
            for aspect in view.declared_format.aspects:
                self._follow(index, Plane(view, aspect), subpasses)
        return subpasses

    def _follow(self, index: int, plane: Plane, subpasses: Sequence[Subpass]) -> None:
        """Tell each subpass of its use of one aspect of an attachment, and of the transitions."""
        described = self.attachments[index].of(plane.aspect)
        users = [number for number, each in enumerate(self.subpasses) if index in each.used]
        layout = described.initial_layout

        def transitions(user: int | None, new: int) -> Iterator[Barrier]:
            if new != layout:
                scopes = self._dependencies.around_transition(users, user, (layout, new))
                yield transition(scopes, plane.view, plane.aspect, layout, new)

        for user in users:
            reference, role = self.subpasses[user].used[index]
            subpasses[user].before += tuple(transitions(user, reference.layout_of(plane.aspect)))
            layout = reference.layout_of(plane.aspect)
            load = described.load if user == users[0] else None
            store = described.store if user == users[-1] else None
            subpasses[user].add_attachment(plane, layout, role, load, store)
        subpasses[-1].after += tuple(transitions(None, described.final_layout))
