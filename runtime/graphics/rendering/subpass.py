"""One subpass of a render pass instance: all that a command inside it may know of its targets.

Attachments are worked on in place, and an image has one layout. So of the load operations only a
clear does anything, and store operations, transitions and dependencies are kept only for tools.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.barriers import Dependency
from vkscope.runtime.resources.images.attachments import (
    AttachmentRole,
    AttachmentUse,
    LoadOperation,
    StoreOperation,
    SubpassPlace,
)
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.region import Layers, Region, Shape
from vkscope.runtime.resources.images.transfers import Clear, Resolve
from vkscope.runtime.resources.images.view import ImageView

_DEPTH_STENCIL_VALUE = struct.Struct("fI")


@frozen
class Plane:
    """One aspect of an attachment. The view's own aspect mask and swizzle do not matter."""

    view: ImageView
    aspect: Aspect

    @classmethod
    def of(cls, view: ImageView | None, aspect: Aspect) -> Plane | None:
        return cls(view, aspect) if view and aspect in view.declared_format.planes else None

    def regions(self, area: Rectangle, layers: Iterable[int]) -> list[Region]:
        """In the view's format, one for each run of consecutive layers of the view."""
        if not area.width or not area.height:
            return []
        view, regions = self.view, []
        level, available = view.subresources.levels.start, view.subresources.layers
        block = view.image.format.block  # an uncompressed view has a texel for each block
        for run in _runs(layers):
            if run.stop > len(available):
                raise InvalidUsageError(
                    f"{view} has {len(available)} layers, so none numbered {run.stop - 1}"
                )
            region = Layers(view.image, view.image_aspect(self.aspect), level, available).region(
                (area.x * block, area.y * block, run.start),
                Shape(len(run), area.height, area.width),
            )
            regions.append(replace(region, format=view.declared_format.planes[self.aspect]))
        return regions

    def clear(self, area: Rectangle, layers: Iterable[int], value: bytes) -> list[Clear]:
        """`value` is a VkClearValue."""
        regions = self.regions(area, layers)
        if self.aspect is Aspect.COLOR:
            return [Clear.to_color(region, value) for region in regions]
        depth, stencil = _DEPTH_STENCIL_VALUE.unpack_from(value)
        return [Clear.to_depth_stencil(region, depth, stencil) for region in regions]


@dataclass
class Subpass:
    """`loads` run when it begins and `resolves` when it ends. Fixed once it has begun."""

    area: Rectangle
    layer_count: int
    view_mask: int
    colors: Sequence[Plane | None]
    depth: Plane | None
    stencil: Plane | None
    loads: list[Clear] = field(default_factory=list)
    resolves: list[Resolve] = field(default_factory=list)
    attachments: list[AttachmentUse] = field(default_factory=list)
    place: SubpassPlace = field(default_factory=SubpassPlace)
    before: Dependency = ()
    after: Dependency = ()
    is_resumed: bool = False  # It continues an instance that was suspended.
    is_suspended: bool = False

    @property
    def layers(self) -> Sequence[int]:
        """With multiview, each view is a layer."""
        mask = self.view_mask
        views = [view for view in range(mask.bit_length()) if mask >> view & 1]
        return views or range(self.layer_count)

    def plane(self, aspect: Aspect, color: int) -> Plane | None:
        if aspect is Aspect.COLOR:
            return self.colors[color] if color < len(self.colors) else None
        return self.depth if aspect is Aspect.DEPTH else self.stencil

    def add_attachment(
        self,
        plane: Plane,
        layout: int,
        role: AttachmentRole,
        load: LoadOperation | None,
        store: StoreOperation | None,
    ) -> None:
        regions = plane.regions(self.area, self.layers)
        self.attachments.append(
            AttachmentUse(plane.view, plane.aspect, regions, layout, role, load, store)
        )

    def add_resolve(self, source: Plane | None, view: ImageView | None) -> None:
        """Depth and stencil take sample zero, the only mode that we offer for them."""
        if source and (destination := Plane.of(view, source.aspect)):
            regions = (plane.regions(self.area, self.layers) for plane in (source, destination))
            self.resolves += (
                Resolve(read, written, average=source.aspect is Aspect.COLOR)
                for read, written in zip(*regions, strict=True)
            )


def _runs(layers: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for layer in sorted(layers):
        start = runs.pop().start if runs and runs[-1].stop == layer else layer
        runs.append(range(start, layer + 1))
    return runs
