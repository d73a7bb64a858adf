"""The commands that begin and end subpasses, and clears inside one.

A command that depends on its subpass learns of it in `Command.within`: when it is recorded or, in a
secondary command buffer, when that is executed by a primary one. So nothing is looked up, and
nothing can be refused, on the queue.
"""

from collections.abc import Iterator, Sequence

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.commands.images import ImageTransfer
from vkscope.runtime.graphics.rendering.subpass import Subpass
from vkscope.runtime.pipelines.fixed_state import Rectangle
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.transfers import Clear


@frozen
class SubpassBoundary(Command):
    ending: Subpass | None
    beginning: Subpass | None

    def uses(self) -> Iterator[Named]:
        for subpass in filter(None, (self.ending, self.beginning)):
            for attachment in subpass.attachments:
                yield from attachment.view.uses()

    def execute(self, context: Context) -> None:
        ordering = context.events.ordering
        if subpass := self.ending:
            for resolve in subpass.resolves:
                resolve.run(context.monitor.checkpoint)
            if ordering and not subpass.is_suspended:
                ordering.subpass("subpass_end", subpass.place, subpass.attachments, subpass.after)
        if subpass := self.beginning:
            if ordering and not subpass.is_resumed:
                ordering.subpass(
                    "subpass_begin", subpass.place, subpass.attachments, subpass.before
                )
            for clear in subpass.loads:
                clear.run(context.monitor.checkpoint)


class BeginRenderPass(SubpassBoundary):
    name = "vkCmdBeginRenderPass"


class NextSubpass(SubpassBoundary):
    name = "vkCmdNextSubpass"


class EndRenderPass(SubpassBoundary):
    name = "vkCmdEndRenderPass"


class BeginRendering(SubpassBoundary):
    name = "vkCmdBeginRendering"


class EndRendering(SubpassBoundary):
    name = "vkCmdEndRendering"


class _ClearPlanes(ImageTransfer):
    name = "vkCmdClearAttachments"


@frozen
class ClearAttachment:
    aspects: Aspect
    color: int  # which of the subpass's colour attachments
    value: bytes


@frozen
class ClearRectangle:
    area: Rectangle
    layers: range  # ignored with multiview, which clears every view


@frozen
class ClearAttachments(Command):
    name = _ClearPlanes.name
    attachments: Sequence[ClearAttachment]
    rectangles: Sequence[ClearRectangle]

    def within(self, subpass: Subpass | None) -> Command:
        if subpass is None:
            raise InvalidUsageError(f"{self.name} is outside a render pass instance")
        steps: list[Clear] = []
        for rectangle in self.rectangles:
            area, layers = rectangle.area, rectangle.layers
            if not subpass.area.contains(area):
                raise InvalidUsageError(f"{area} is outside the render area, {subpass.area}")
            if not subpass.view_mask and layers.stop > subpass.layer_count:
                raise InvalidUsageError(
                    f"layer {layers.stop - 1} is beyond the {subpass.layer_count} being rendered"
                )
            for attachment in self.attachments:
                planes = (subpass.plane(aspect, attachment.color) for aspect in attachment.aspects)
                for plane in filter(None, planes):
                    steps += plane.clear(
                        area, subpass.layers if subpass.view_mask else layers, attachment.value
                    )
        return _ClearPlanes(tuple(steps))
