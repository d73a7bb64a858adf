"""What a capture says of a dispatch. These records are its `capture.json`, member for member."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkscope import ImageLevel, ImageShape, ImageView, Sampler, Spans

Bytes = NDArray[np.uint8]
Triple = tuple[int, int, int]

DESCRIPTOR_TYPES = (
    "SAMPLER",
    "COMBINED_IMAGE_SAMPLER",
    "SAMPLED_IMAGE",
    "STORAGE_IMAGE",
    "UNIFORM_TEXEL_BUFFER",
    "STORAGE_TEXEL_BUFFER",
    "UNIFORM_BUFFER",
    "STORAGE_BUFFER",
)
BORDERS: dict[tuple[float, ...], str] = {
    (0, 0, 0, 0): "TRANSPARENT_BLACK",
    (0, 0, 0, 1): "OPAQUE_BLACK",
    (1, 1, 1, 1): "OPAQUE_WHITE",
}


class CaptureError(Exception):
    """A capture cannot be opened, or cannot be used in that way. The message is one line."""


@dataclass(frozen=True)
class Resource:
    """An image, or bytes of buffers. Descriptors that overlapped share one."""

    name: str  # the application's, or else `#` and its number
    size: int
    image: ImageShape | None = None
    address: int | None = None  # of a whole allocation that device addresses lead to


@dataclass(frozen=True)
class Element:
    """A descriptor. One that is written, and has neither a resource nor a sampler, is null."""

    is_written: bool = True
    resource: int | None = None  # its index
    offset: int = 0
    size: int = 0
    format: str | None = None
    view: ImageView | None = None
    sampler: Sampler | None = None


@dataclass(frozen=True)
class Binding:
    set: int
    binding: int
    name: str
    type: str
    is_array: bool
    scalar: str | None  # NumPy's name for it, if the buffer is a plain array
    elements: tuple[Element, ...]


@dataclass(frozen=True)
class Constant:
    id: int
    value: str  # its bytes, in hexadecimal


@dataclass(frozen=True)
class Description:
    pipeline: str  # the application's name, or else `#` and its number
    dispatch: int
    entry_point: str
    specialization: tuple[Constant, ...]
    subgroup_size: int
    groups: Triple
    base: Triple
    features: tuple[str, ...]
    push_size: int  # where the layout's range ends
    bindings: tuple[Binding, ...]
    resources: tuple[Resource, ...]
    is_complete: bool  # The dispatch ran to its end, so there are results.
    findings: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @property
    def constants(self) -> dict[int, bytes]:
        return {each.id: bytes.fromhex(each.value) for each in self.specialization}


@dataclass(frozen=True, eq=False)
class Sparse:
    """Some of the bytes of a resource: `data` has those at `spans`, one run after another."""

    spans: Spans
    data: Bytes

    def runs(self) -> Iterator[tuple[int, Bytes]]:
        taken = 0
        for start, end in self.spans:
            yield start, self.data[taken : taken + end - start]
            taken += end - start

    def lay_over(self, whole: Bytes) -> None:
        for start, run in self.runs():
            whole[start : start + len(run)] = run


NOTHING = Sparse(Spans(), np.zeros(0, np.uint8))


@dataclass(frozen=True, eq=False)
class Saved:
    """All of a capture. `inputs` and `results` have an entry for each resource."""

    description: Description
    code: bytes
    push: Sparse
    inputs: tuple[Sparse, ...]  # What is missing was unwritten, or out of reach.
    results: tuple[Sparse, ...]  # what the dispatch stored

    def contents(self, index: int, *, after: bool = False) -> Bytes:
        """With zeros for what is missing."""
        whole = np.zeros(self.description.resources[index].size, np.uint8)
        self.inputs[index].lay_over(whole)
        if after:
            self.results[index].lay_over(whole)
        return whole

    def push_bytes(self) -> bytes:
        whole = np.zeros(self.description.push_size, np.uint8)
        self.push.lay_over(whole)
        return whole.tobytes()

    def border_kind(self, element: Element) -> str:
        """A sampler that is bound alone has an integer border if all sampled images need one."""
        sampled = [x.format for of, x in self.elements() if of.type == "SAMPLED_IMAGE" and x.format]
        formats = [element.format] if element.format else sampled
        return "INT" if formats and all("INT" in each for each in formats) else "FLOAT"

    def elements(self) -> Iterator[tuple[Binding, Element]]:
        return ((x, element) for x in self.description.bindings for element in x.elements)


def blocks_of(image: ImageShape, level: ImageLevel) -> Triple:
    """How many slices a level has, and how many rows and columns of texel blocks."""
    width, height, depth = level.extent
    rows, columns = (len(range(0, side, level.block_side)) for side in (height, width))
    return depth * image.layers, rows, columns


def size_of(image: ImageShape, level: ImageLevel) -> int:
    slices, rows, columns = blocks_of(image, level)
    return slices * rows * columns * level.block_size
