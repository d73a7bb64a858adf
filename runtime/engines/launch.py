"""What a dispatch hands to the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.stages import Invocations
    from vkscope.runtime.observation.events import Events
    from vkscope.runtime.resources.images.sampler import Sampler
    from vkscope.runtime.resources.images.view import ImageView, TexelBufferView


class ByteRange(Protocol):
    """Bytes that a shader may touch. The engine never reaches outside `data`."""

    @property
    def data(self) -> NDArray[np.uint8]: ...

    def note_device_write(self) -> None:
        """Called once, as the dispatch ends, if it may have stored into `data`."""


class AddressSpace(Protocol):
    def resolve(self, address: int) -> tuple[int, ByteRange] | None:
        """The live, addressable allocation that holds `address`, after its first address."""


@dataclass(frozen=True)
class ImageDescriptor:
    """Any image, texel buffer or sampler descriptor: the parts that its type has."""

    view: ImageView | TexelBufferView | None = None
    sampler: Sampler | None = None
    is_written: bool = True


UNWRITTEN = ImageDescriptor(is_written=False)  # of any type: it reaches nothing

# None stands for a null buffer descriptor.
Descriptor = ByteRange | ImageDescriptor | None


@dataclass(frozen=True)
class Launch:
    groups: tuple[int, int, int]
    base: tuple[int, int, int] = (0, 0, 0)
    # By (set, binding), with dynamic offsets applied.
    descriptors: Mapping[tuple[int, int], Sequence[Descriptor]] = field(default_factory=dict)
    push_constants: bytes = b""
    push_size: int | None = None  # how many of those the layout allows, for tools to see
    addresses: AddressSpace | None = None
    events: Events | None = None
    features: frozenset[str] = frozenset()
    # Called every few milliseconds. It may sleep to let API calls through, or raise to abandon
    # the dispatch.
    checkpoint: Callable[[], None] = lambda: None
    # Of a vertex or fragment shader. Each has been shaded by the time that the next is asked for.
    invocations: Iterable[Invocations] | None = None
