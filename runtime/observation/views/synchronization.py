"""What plugins see of the host's side: objects, submissions, commands and barriers. All public.

Stages and accesses are masks of `PipelineStage` and `AccessType`, as the application gave them.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntFlag, StrEnum

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.resources.barriers import AccessType, PipelineStage
from vkscope.runtime.resources.images.attachments import (
    AttachmentRole,
    LoadOperation,
    StoreOperation,
)
from vkscope.runtime.resources.images.layouts import ImageLayout


@dataclass(frozen=True)
class Range:
    """Bytes of one memory, such as those that a descriptor lets a shader reach."""

    memory: Memory
    address: int
    size: int


@dataclass(frozen=True)
class Object:
    """A Vulkan object. Two are equal if they stand for the same one."""

    kind: str  # such as "buffer", "queue" or "fence"
    id: int  # counts those of its kind in this process, from 1
    name: str | None = field(default=None, compare=False)
    range: Range | None = field(default=None, compare=False)  # of a bound buffer or image
    is_concurrent: bool = field(default=False, compare=False)  # its sharing mode

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"' if self.name else f"{self.kind} {self.id}"


@dataclass(frozen=True)
class Signal:
    """A value of a semaphore, fence or queue, which only rises. An event's is always 0.

    A binary semaphore or a fence counts its signals, and a queue its completed submissions.
    """

    object: Object
    value: int
    stages: int
    is_shared: bool = False  # Another device or process may give it, after anything at all.
    is_binary: bool = False  # of a semaphore
    # Of an exportable semaphore: a key that it shares with its imports in this process.
    payload: Hashable | None = None
    is_foreign: bool = False  # Another process gave it.


class CommandBufferUsage(IntFlag):
    """VkCommandBufferUsageFlagBits."""

    ONE_TIME_SUBMIT = 1
    RENDER_PASS_CONTINUE = 2
    SIMULTANEOUS_USE = 4


@dataclass(frozen=True, eq=False)
class Submission:
    """One batch of vkQueueSubmit, or a present."""

    id: int  # counts submissions in this process, from 1
    queue: Object
    waits: tuple[Signal, ...]
    signals: tuple[Signal, ...]  # the last is the queue's own
    # What must outlive it, but for arrays of descriptors, whose unused elements need not.
    uses: frozenset[Object]
    queue_family: int = 0
    # Those of `uses` that have been destroyed, and updated or reset, since they were recorded.
    destroyed: frozenset[Object] = frozenset()
    changed: frozenset[Object] = frozenset()
    command_buffers: tuple[tuple[Object, CommandBufferUsage], ...] = ()  # the primary ones

    def __str__(self) -> str:
        return f"submission {self.id} to {self.queue}"


@dataclass(frozen=True)
class Barrier:
    """One dependency. An image's barrier is one of these for each run of its bytes."""

    source_stages: int
    source_accesses: int
    destination_stages: int
    destination_accesses: int
    range: Range | None = None  # None is all memory
    resource: Object | None = None
    layouts: tuple[ImageLayout, ImageLayout] | None = None  # old and new, of a transition
    queue_families: tuple[int, int] | None = None  # from and to, of a transfer of ownership
    # Of a render pass's own: whose commands it follows. None is those before the render pass.
    subpasses: tuple[int | None, ...] = ()


@dataclass(frozen=True, slots=True)
class Footprint:
    """Bytes of one memory that a command has accessed in one way."""

    memory: Memory
    spans: Spans
    stage: PipelineStage
    access: AccessType
    is_atomic: bool = False  # An atomic that writes is taken to read as well.


@dataclass(frozen=True)
class Derivation:
    """How a blit or a resolve has made the texels of one region from those of another."""

    source: Memory
    read: Spans
    destination: Memory
    # From bytes of the source to those of the destination whose nearest texels are all among them.
    made_from: Callable[[Spans], Spans]


@dataclass(frozen=True)
class ImageUse:
    """Bytes of an image, and the layout that a command says they are in when it accesses them."""

    image: Object
    spans: Spans
    layout: ImageLayout | None  # None for a buffer
    accesses: int
    formats: tuple[str, str] | None = None  # the shader's and the view's, if they disagree
    destroyed: Object | None = None  # its descriptor's view, sampler or resource


@dataclass(frozen=True)
class Overrun:
    """A draw has fetched indices or vertices from beyond the range that is bound."""

    range: Range
    access: AccessType
    needed: int  # bytes, from the start of the range
    features: frozenset[str]  # those that the application enabled


@dataclass(frozen=True)
class Attachment:
    """The render area of one aspect of an attachment, in one subpass."""

    image: Object
    spans: Spans
    layout: ImageLayout
    role: AttachmentRole
    load: LoadOperation | None  # None unless this subpass is the first to use it
    store: StoreOperation | None  # None unless it is the last


@dataclass(frozen=True)
class Subpass:
    """As it begins or ends. Dynamic rendering has only one."""

    index: int
    is_last: bool
    pattern: Hashable  # equal among render passes that have the same dependencies
    attachments: tuple[Attachment, ...]
    # The dependencies and transitions into it, or those out of the render pass as the last ends.
    barriers: tuple[Barrier, ...]


@dataclass(frozen=True)
class Command:
    """One execution of a recorded command."""

    id: int  # Counts executions in this process, from 1.
    name: str  # The entry point that recorded it, such as "vkCmdDispatch".
    submission: Submission | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


class Origin(StrEnum):
    TRANSFER = "transfer"  # A copy, fill, update or clear command.
    MAPPING = "mapping"  # The application itself, through a mapped pointer.


@dataclass(frozen=True)
class HostAccess:
    """How a host load or store came about."""

    origin: Origin
    # Every byte reported is less than this many bytes from one that was touched.
    granularity: int
    command: Command | None = None  # The transfer command.
    # False if it may be older than the last submission: a running command hid it until now.
    is_recent: bool = True
