"""Images to draw into, through a render pass or by dynamic rendering, in the general layout."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.harness.binding import vk
from vkscope.cts_subset.harness.resources import GENERAL, Image, format_named
from vkscope.cts_subset.verdicts import Skip

COLOR, DEPTH = vk.VK_IMAGE_ASPECT_COLOR_BIT, vk.VK_IMAGE_ASPECT_DEPTH_BIT
STENCIL = vk.VK_IMAGE_ASPECT_STENCIL_BIT
UNUSED = 2**32 - 1


@dataclass(frozen=True)
class Subpass:
    """Indices of a framebuffer's images. `resolves` is empty or as long as `colors`."""

    colors: Sequence[int] = ()
    depth_stencil: int = UNUSED
    resolves: Sequence[int] = ()
    inputs: Sequence[int] = ()
    view_mask: int = 0

    def description(self) -> Any:
        def references(indices: Sequence[int]) -> Any:
            return [vk.VkAttachmentReference(index, GENERAL) for index in indices] or None

        return vk.VkSubpassDescription(
            pInputAttachments=references(self.inputs),
            colorAttachmentCount=len(self.colors),
            pColorAttachments=references(self.colors),
            pResolveAttachments=references(self.resolves),
            pDepthStencilAttachment=vk.VkAttachmentReference(self.depth_stencil, GENERAL),
        )


def clear_value(value: Sequence[Any]) -> Any:
    """Four floats, four integers, or a depth and a stencil value."""
    if len(value) == 2:
        return vk.VkClearValue(depthStencil=vk.VkClearDepthStencilValue(*value))
    member = "int32" if all(isinstance(each, int) for each in value) else "float32"
    return vk.VkClearValue(color=vk.VkClearColorValue(**{member: list(value)}))


def rectangle(x: int, y: int, width: int, height: int) -> Any:
    return vk.VkRect2D(vk.VkOffset2D(x, y), vk.VkExtent2D(width, height))


class Framebuffer:
    """Each subpass depends on the one before it. `dynamic` rendering has only one.

    `clears` and `levels` are by the index of an image. One without a clear value is loaded.
    """

    def __init__(
        self,
        images: Sequence[Image],
        *subpasses: Subpass,
        clears: Mapping[int, Sequence[Any]] | None = None,
        levels: Mapping[int, int] | None = None,
        dynamic: bool = False,
    ) -> None:
        self.images, self.subpasses, self.clears = images, subpasses, clears or {}
        self.device = device = images[0].device
        if not device.instance.queue_families[device.family].queueFlags & vk.VK_QUEUE_GRAPHICS_BIT:
            raise Skip("needs a queue that can both compute and draw")
        bases = [(levels or {}).get(index, 0) for index in range(len(images))]
        self.width, self.height = images[0].level_extent(bases[0])
        self.area = (0, 0, self.width, self.height)
        self.views = [
            image.view(
                subresourceRange=vk.VkImageSubresourceRange(image.aspects, base, 1, 0, image.layers)
            )
            for image, base in zip(images, bases, strict=True)
        ]
        self.render_pass = None if dynamic else self._create_render_pass()
        self.handle = self.render_pass and device.create(
            "Framebuffer",
            renderPass=self.render_pass,
            pAttachments=self.views,
            width=self.width,
            height=self.height,
            layers=1,
        )

    def _load(self, index: int) -> Any:
        return getattr(vk, f"VK_ATTACHMENT_LOAD_OP_{'CLEAR' if index in self.clears else 'LOAD'}")

    def _clear_value(self, index: int) -> Any:
        return clear_value(self.clears.get(index, (0, 0)))

    def _create_render_pass(self) -> Any:
        attachments = [
            vk.VkAttachmentDescription(
                format=format_named(image.format),
                samples=image.samples,
                loadOp=self._load(index),
                stencilLoadOp=self._load(index),
                initialLayout=GENERAL,
                finalLayout=GENERAL,
            )
            for index, image in enumerate(self.images)
        ]
        stages = vk.VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT
        access = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
        dependencies = [
            vk.VkSubpassDependency(index - 1, index, stages, stages, access, access)
            for index in range(1, len(self.subpasses))
        ]
        masks = [subpass.view_mask for subpass in self.subpasses]
        return self.device.create(
            "RenderPass",
            pNext=vk.VkRenderPassMultiviewCreateInfo(pViewMasks=masks) if any(masks) else None,
            pAttachments=attachments,
            pSubpasses=[subpass.description() for subpass in self.subpasses],
            pDependencies=dependencies or None,
        )

    def _with_aspect(self, aspect: int) -> int:
        index = self.subpasses[0].depth_stencil
        return index if index != UNUSED and self.images[index].aspects & aspect else UNUSED

    def pipeline_members(self) -> dict[str, Any]:
        """What a `VkGraphicsPipelineCreateInfo` needs in order to draw here."""
        if self.render_pass:
            return {"renderPass": self.render_pass}

        def format_of(index: int) -> int:
            return 0 if index == UNUSED else format_named(self.images[index].format)

        formats = vk.VkPipelineRenderingCreateInfo(
            viewMask=self.subpasses[0].view_mask,
            pColorAttachmentFormats=[*map(format_of, self.subpasses[0].colors)],
            depthAttachmentFormat=format_of(self._with_aspect(DEPTH)),
            stencilAttachmentFormat=format_of(self._with_aspect(STENCIL)),
        )
        return {"pNext": formats}

    def _rendering_attachment(self, index: int, resolve: int = UNUSED) -> Any:
        if index == UNUSED:
            return vk.VkRenderingAttachmentInfo()
        return vk.VkRenderingAttachmentInfo(
            imageView=self.views[index],
            imageLayout=GENERAL,
            resolveMode=vk.VK_RESOLVE_MODE_AVERAGE_BIT * (resolve != UNUSED),
            resolveImageView=None if resolve == UNUSED else self.views[resolve],
            resolveImageLayout=GENERAL,
            loadOp=self._load(index),
            clearValue=self._clear_value(index),
        )

    @contextmanager
    def render(self, commands: Any, area: Sequence[int] = (), contents: int = 0) -> Iterator[None]:
        """Begin at the first subpass, and end with the block."""
        if self.render_pass:
            info = vk.VkRenderPassBeginInfo(
                renderPass=self.render_pass,
                framebuffer=self.handle,
                renderArea=rectangle(*area or self.area),
                pClearValues=[*map(self._clear_value, range(len(self.images)))],
            )
            vk.vkCmdBeginRenderPass(commands, info, contents)
            yield
            vk.vkCmdEndRenderPass(commands)
            return
        (subpass,) = self.subpasses
        resolves = subpass.resolves or [UNUSED] * len(subpass.colors)
        info = vk.VkRenderingInfo(
            renderArea=rectangle(*area or self.area),
            layerCount=1,
            viewMask=subpass.view_mask,
            pColorAttachments=[*map(self._rendering_attachment, subpass.colors, resolves)],
            pDepthAttachment=self._rendering_attachment(self._with_aspect(DEPTH)),
            pStencilAttachment=self._rendering_attachment(self._with_aspect(STENCIL)),
        )
        vk.vkCmdBeginRendering(commands, info)
        yield
        vk.vkCmdEndRendering(commands)

    def clear(
        self,
        commands: Any,
        color: Sequence[Any],
        depth_stencil: Sequence[Any],
        area: Sequence[int] = (),
    ) -> None:
        """Clear every attachment of the first subpass, from inside it."""
        subpass = self.subpasses[0]
        clears = [
            vk.VkClearAttachment(COLOR, location, clear_value(color))
            for location, index in enumerate(subpass.colors)
            if index != UNUSED
        ]
        if subpass.depth_stencil != UNUSED:
            aspects = self.images[subpass.depth_stencil].aspects
            clears.append(vk.VkClearAttachment(aspects, 0, clear_value(depth_stencil)))
        where = vk.VkClearRect(rectangle(*area or self.area), 0, 1)
        vk.vkCmdClearAttachments(commands, len(clears), clears, 1, [where])
