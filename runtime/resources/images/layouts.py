"""Image layouts. Every image is stored in one way, so they matter only to tools."""

from __future__ import annotations

import enum

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.image import Image, Subresources
from vkscope.runtime.resources.memory.allocation import MemoryRange


class ImageLayout(enum.IntEnum):
    """VkImageLayout, of one aspect."""

    UNDEFINED = 0
    GENERAL = 1
    COLOR_ATTACHMENT_OPTIMAL = 2
    DEPTH_STENCIL_ATTACHMENT_OPTIMAL = 3
    DEPTH_STENCIL_READ_ONLY_OPTIMAL = 4
    SHADER_READ_ONLY_OPTIMAL = 5
    TRANSFER_SRC_OPTIMAL = 6
    TRANSFER_DST_OPTIMAL = 7
    PREINITIALIZED = 8
    PRESENT_SRC_KHR = 1000001002
    READ_ONLY_OPTIMAL = 1000314000
    ATTACHMENT_OPTIMAL = 1000314001


_WRITABLE = ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL
_READ_ONLY = ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL
# What the layouts that name depth or stencil apart mean for each of the two.
_DEPTH_AND_STENCIL = {
    1000117000: (_READ_ONLY, _WRITABLE),  # DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL
    1000117001: (_WRITABLE, _READ_ONLY),  # DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL
    1000241000: (_WRITABLE, _WRITABLE),  # DEPTH_ATTACHMENT_OPTIMAL
    1000241001: (_READ_ONLY, _READ_ONLY),  # DEPTH_READ_ONLY_OPTIMAL
    1000241002: (_WRITABLE, _WRITABLE),  # STENCIL_ATTACHMENT_OPTIMAL
    1000241003: (_READ_ONLY, _READ_ONLY),  # STENCIL_READ_ONLY_OPTIMAL
}
_BY_VALUE = {int(layout): layout for layout in ImageLayout}


def layout_of(value: int, aspect: Aspect) -> ImageLayout:
    """RENDERING_LOCAL_READ, and any of an extension that we lack, is taken for the general one."""
    if value in _DEPTH_AND_STENCIL:
        depth, stencil = _DEPTH_AND_STENCIL[value]
        return stencil if aspect is Aspect.STENCIL else depth
    return _BY_VALUE.get(value, ImageLayout.GENERAL)


def is_read_only(value: int) -> bool:
    read_only = _READ_ONLY, ImageLayout.SHADER_READ_ONLY_OPTIMAL, ImageLayout.READ_ONLY_OPTIMAL
    return all(layout_of(value, each) in read_only for each in (Aspect.DEPTH, Aspect.STENCIL))


@frozen
class DeclaredLayout:
    """The layout that a command says an image is in, for some of its accesses."""

    image: Image | MemoryRange  # or part of a buffer, which has no layout
    layout: int
    accesses: int
    subresources: Subresources | None = None  # None is all of them
    formats: tuple[str, str] | None = None  # the shader's and the view's, if they disagree
    destroyed: Named | None = None  # its descriptor's view, sampler or resource
