"""What a subpass does with an attachment, for tools. The device itself needs only the clears."""

import enum
from collections.abc import Hashable, Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.region import Region
from vkscope.runtime.resources.images.view import ImageView


class LoadOperation(enum.IntEnum):
    """VkAttachmentLoadOp."""

    LOAD = 0
    CLEAR = 1
    DONT_CARE = 2
    NONE = 1000400000


class StoreOperation(enum.IntEnum):
    """VkAttachmentStoreOp."""

    STORE = 0
    DONT_CARE = 1
    NONE = 1000301000


class AttachmentRole(enum.Enum):
    COLOR = enum.auto()
    DEPTH_STENCIL = enum.auto()
    RESOLVE = enum.auto()
    INPUT = enum.auto()


@frozen
class SubpassPlace:
    index: int = 0
    is_last: bool = True
    pattern: Hashable = ()  # equal among render passes that have the same dependencies


@frozen
class AttachmentUse:
    """Of one aspect, in one subpass."""

    view: ImageView
    aspect: Aspect
    regions: Sequence[Region]
    layout: int
    role: AttachmentRole
    load: LoadOperation | None  # None unless this subpass is the first to use it
    store: StoreOperation | None  # None unless it is the last
