"""The commands that copy, clear, resolve and blit images."""

from collections.abc import Iterator, Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.images.transfers import Blit, Clear, Copy, Resolve


@frozen
class ImageTransfer(Command):
    """One step for each region and aspect."""

    steps: tuple[Copy | Clear | Resolve | Blit, ...]
    layouts: tuple[DeclaredLayout, ...] = ()

    def declared_layouts(self) -> Sequence[DeclaredLayout]:
        return self.layouts

    def uses(self) -> Iterator[Named]:
        for step in self.steps:
            yield from step.destination.span.uses()
            if not isinstance(step, Clear):
                yield from step.source.span.uses()

    def execute(self, context: Context) -> None:
        for step in self.steps:
            if isinstance(step, Blit):
                from vkscope.runtime.pipelines.blit import run_blit

                run_blit(step, context.settings, context.programs, context.monitor.checkpoint)
            else:
                step.run(context.monitor.checkpoint)
            if (ordering := context.events.ordering) and isinstance(step, (Blit, Resolve)):
                ordering.derive(step.source, step.destination, step.made_from)


class CopyBufferToImage(ImageTransfer):
    name = "vkCmdCopyBufferToImage"


class CopyImageToBuffer(ImageTransfer):
    name = "vkCmdCopyImageToBuffer"


class CopyImage(ImageTransfer):
    name = "vkCmdCopyImage"


class ClearColorImage(ImageTransfer):
    name = "vkCmdClearColorImage"


class ClearDepthStencilImage(ImageTransfer):
    name = "vkCmdClearDepthStencilImage"


class ResolveImage(ImageTransfer):
    name = "vkCmdResolveImage"


class BlitImage(ImageTransfer):
    name = "vkCmdBlitImage"
