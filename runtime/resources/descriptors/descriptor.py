"""What one element of a binding holds, in the form that the engines take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.images.layouts import ImageLayout
from vkscope.runtime.resources.images.sampler import Sampler
from vkscope.runtime.resources.images.view import ImageView, TexelBufferView


@dataclass(slots=True)
class Shadow:
    """A `ByteRange` of the driver's own, whose changes concern nobody."""

    data: NDArray[np.uint8]

    def note_device_write(self) -> None:
        pass


class ByteRange(Protocol):
    """Bytes that a shader may touch. The engine never reaches outside `data`."""

    @property
    def data(self) -> NDArray[np.uint8]: ...

    def note_device_write(self) -> None:
        """Called once, as the dispatch ends, if it may have stored into `data`."""


@frozen
class ImageDescriptor:
    """Any image, texel buffer or sampler descriptor: the parts that its type has."""

    view: ImageView | TexelBufferView | None = None
    sampler: Sampler | None = None
    is_written: bool = True
    layout: int = ImageLayout.GENERAL

    def uses(self) -> Iterator[Named]:
        if self.view:
            yield from self.view.uses()
        if self.sampler:
            yield self.sampler


UNWRITTEN = ImageDescriptor(is_written=False)  # of any type: it reaches nothing

# None stands for a null buffer descriptor.
Descriptor = ByteRange | ImageDescriptor | None
