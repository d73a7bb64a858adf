"""What a dispatch hands to the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from vkscope.runtime.events import Events
    from vkscope.runtime.images.sampler import Sampler
    from vkscope.runtime.images.view import ImageView, TexelBufferView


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


# None stands for a null descriptor, or one that was never written.
Descriptor = ByteRange | ImageDescriptor | None


@dataclass(frozen=True)
class Launch:
    groups: tuple[int, int, int]
    base: tuple[int, int, int] = (0, 0, 0)
    # By (set, binding), with dynamic offsets applied.
    descriptors: Mapping[tuple[int, int], Sequence[Descriptor]] = field(default_factory=dict)
    push_constants: bytes = b""
    addresses: AddressSpace | None = None
    events: Events | None = None
    features: frozenset[str] = frozenset()
    # Called every few milliseconds. It may sleep to let API calls through, or raise to abandon
    # the dispatch.
    checkpoint: Callable[[], None] = lambda: None
