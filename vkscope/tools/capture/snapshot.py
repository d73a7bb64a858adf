"""One dispatch's inputs, taken as it begins.

Whether it will be wanted may be known only at its end. So only what it may overwrite is copied at
once, and the rest is read when it is saved.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Memory, Range, Spans
from vkscope.tools.capture import reach
from vkscope.tools.capture.model import (
    NOTHING,
    Binding,
    Bytes,
    CaptureError,
    Constant,
    Description,
    Element,
    Resource,
    Saved,
    Sparse,
    size_of,
)

Unwritten = Callable[[Memory, Spans], Spans]

_NO_EARLIER_CONTENTS = (
    "it read and wrote memory through an address that it computed, "
    "and those bytes are saved as it left them"
)


@dataclass(eq=False)
class _Part:
    """What becomes one resource."""

    resource: Resource
    memory: Memory
    start: int
    reached: Spans

    @property
    def whole(self) -> Spans:
        return Spans.of(self.start, self.resource.size)


class Snapshot:
    def __init__(self, dispatch: vkscope.Dispatch, usage: reach.Usage, unwritten: Unwritten):
        self.dispatch = dispatch
        self._usage = usage
        self._descriptors = {
            binding: tuple(map(_without_planes, array))
            for binding, array in dispatch.descriptors.items()
        }
        bound = [x for array in self._descriptors.values() for x in array]
        self._buffers = dispatch.addressable_buffers if usage.has_addresses else ()
        addressable = [each.range for each in self._buffers if each.range]
        push = dispatch.push_constants.memory
        constants = [push.read(push.base, push.size), *dispatch.shader.specialization.values()]
        roots = [x.range for x in bound if x.range and not x.image]
        self._pointed = reach.pointed_at(addressable, constants, roots)
        self._unwritten: defaultdict[Memory, Spans] = defaultdict(Spans)
        for part in filter(None, [*(x.range for x in bound), *addressable]):
            if part.memory.id:
                self._unwritten[part.memory] |= unwritten(part.memory, _spans(part))
        self._earlier: defaultdict[Memory, list[tuple[int, bytes]]] = defaultdict(list)
        self._copied: defaultdict[Memory, Spans] = defaultdict(Spans)
        for memory, spans in self._writable():
            if not memory.is_freed:
                for start, end in spans - self._copied[memory]:
                    self._earlier[memory].append((start, memory.read(start, end - start)))
                self._copied[memory] |= spans

    def _writable(self) -> Iterator[tuple[Memory, Spans]]:
        anywhere = self._usage.stores_anywhere
        for binding, array in self._descriptors.items():
            for each in array:
                may_store = anywhere and each.type.startswith("STORAGE")
                if each.range and (may_store or binding in self._usage.stored):
                    yield each.range.memory, each.spans
        if anywhere:
            yield from ((each.memory, _spans(each)) for each in self._pointed)

    def saved(
        self,
        reads: Sequence[vkscope.Footprint] = (),
        writes: Sequence[vkscope.Footprint] | None = None,
        findings: Sequence[str] = (),
    ) -> Saved:
        """`writes` is None if the dispatch has not run to its end."""
        dispatch, shader = self.dispatch, self.dispatch.shader
        parts = self._parts([*reads, *(writes or ())])
        caveats = {f"{x.memory} had been freed" for x in parts if x.memory.is_freed}
        lost = {x: self._stored(x, writes or ()) - self._copied[x.memory] for x in parts}
        if any(read.spans & lost[x] for x in parts for read in reads if read.memory is x.memory):
            caveats.add(_NO_EARLIER_CONTENTS)
        push = dispatch.push_constants
        pushed = dispatch.pushed & Spans.of(0, push.size)
        description = Description(
            shader.name or f"#{shader.id}",
            dispatch.id,
            shader.entry_point,
            tuple(Constant(n, x.hex()) for n, x in sorted(shader.specialization.items())),
            shader.subgroup_size,
            dispatch.groups,
            dispatch.base,
            tuple(sorted(dispatch.features)),
            push.size + -push.size % 4,
            tuple(self._binding(key, parts) for key in sorted(self._descriptors)),
            tuple(each.resource for each in parts),
            writes is not None,
            tuple(findings),
            tuple(sorted(caveats)),
        )
        return Saved(
            description,
            shader.code,
            Sparse(pushed, _gather(push.memory, pushed.shifted(push.address))),
            tuple(self._input(each) for each in parts),
            tuple(self._result(each, writes or ()) for each in parts),
        )

    def _parts(self, touched: Sequence[vkscope.Footprint]) -> list[_Part]:
        images: dict[tuple[int, vkscope.ImageShape], _Part] = {}
        bound: defaultdict[Memory, Spans] = defaultdict(Spans)
        owners: list[vkscope.Object] = []
        buffers: list[Range] = []
        for each in (x for array in self._descriptors.values() for x in array):
            if each.image and each.resource and (whole := each.resource.range):
                if "PLANE" in each.image.format:
                    raise CaptureError("a capture cannot hold a sampler's Y'CbCr conversion")
                resource = Resource(_name(each.resource), whole.size, each.image)
                part = _Part(resource, whole.memory, whole.address, Spans())
                images.setdefault((whole.address, each.image), part).reached |= each.spans
            elif each.range and each.range.size:
                bound[each.range.memory] |= each.spans
                buffers.append(each.range)
                owners += filter(None, [each.resource])
        addressed: defaultdict[Memory, Spans] = defaultdict(Spans)
        for pointed in self._pointed:
            addressed[pointed.memory] |= _spans(pointed)
        in_images = Spans.union(each.whole for each in images.values())
        for footprint in touched if self._usage.has_addresses else ():
            if beyond := footprint.spans - bound[footprint.memory] - in_images:
                addressed[footprint.memory] |= beyond
        parts = list(images.values())
        for memory, spans in addressed.items():
            spans |= bound[memory]
            name = _owner_name([*owners, *self._buffers], spans.start)
            resource = Resource(name, memory.size, address=memory.base)
            parts.append(_Part(resource, memory, memory.base, spans))
        for memory, start, end in _overlapping([x for x in buffers if x.memory not in addressed]):
            resource = Resource(_owner_name(owners, start), end - start)
            parts.append(_Part(resource, memory, start, Spans.of(start, end - start)))
        return parts

    def _binding(self, key: tuple[int, int], parts: Sequence[_Part]) -> Binding:
        shader = self.dispatch.shader
        aliases = [each for each in shader.symbols.values() if each.binding == key]
        blocks = [each.type.element or each.type for each in aliases]
        name = aliases[0].name
        if name == str(blocks[0]) and len(blocks[0].members) == 1:  # a block with no name
            name = blocks[0].members[0].name
        if re.fullmatch(r"[%_]\d+", name):  # The module's names were stripped.
            name = "set {}, binding {}".format(*key)
        scalars = set(map(_scalar, blocks))
        elements = tuple(_element(each, parts) for each in self._descriptors[key])
        scalar = scalars.pop() if len(scalars) == 1 else None
        is_array = aliases[0].type.kind == "array"
        return Binding(*key, name, shader.descriptor_types[key], is_array, scalar, elements)

    def _input(self, part: _Part) -> Sparse:
        if part.memory.is_freed:
            return NOTHING
        spans = part.reached - self._unwritten[part.memory]
        return Sparse(spans.shifted(-part.start), self._before(part.memory, spans))

    def _before(self, memory: Memory, spans: Spans) -> Bytes:
        if not spans:
            return NOTHING.data
        whole = np.frombuffer(bytearray(memory.read(spans.start, spans.end - spans.start)), "u1")
        for start, content in self._earlier[memory]:
            low, high = max(start, spans.start), min(start + len(content), spans.end)
            if low < high:
                copied = np.frombuffer(content, np.uint8)[low - start : high - start]
                whole[low - spans.start : high - spans.start] = copied
        return _select(whole, spans)

    @staticmethod
    def _stored(part: _Part, writes: Sequence[vkscope.Footprint]) -> Spans:
        return Spans.union(x.spans for x in writes if x.memory is part.memory) & part.reached

    def _result(self, part: _Part, writes: Sequence[vkscope.Footprint]) -> Sparse:
        memory = part.memory
        if memory.is_freed:
            return NOTHING
        spans = self._stored(part, writes)
        return Sparse(spans.shifted(-part.start), _gather(memory, spans))


def _spans(part: Range) -> Spans:
    return Spans.of(part.address, part.size)


def _without_planes(descriptor: vkscope.Descriptor) -> vkscope.Descriptor:
    """A view of one plane is saved as that of a plain image, which more drivers have."""
    image, view, resource = descriptor.image, descriptor.view, descriptor.resource
    if not (image and view and view.aspect.startswith("PLANE")):
        return descriptor
    assert resource and resource.range and descriptor.format
    own = [each for each in image.levels if each.aspect == view.aspect]
    levels = tuple(replace(x, aspect="COLOR", offset=x.offset - own[0].offset) for x in own)
    size = sum(size_of(image, each) for each in own)
    plane = Range(resource.range.memory, resource.range.address + own[0].offset, size)
    return replace(
        descriptor,
        resource=replace(resource, range=plane),
        image=replace(image, format=descriptor.format, extent=own[0].extent, levels=levels),
        view=replace(view, aspect="COLOR"),
    )


def _gather(memory: Memory, spans: Spans) -> Bytes:
    if not spans:
        return NOTHING.data
    return _select(np.frombuffer(memory.read(spans.start, spans.end - spans.start), "u1"), spans)


def _select(whole: Bytes, spans: Spans) -> Bytes:
    """`whole` reaches from the first of the spans to the last."""
    if len(spans) == 1:
        return whole
    lengths = np.diff(spans.edges)
    is_inside: NDArray[np.bool_] = (np.arange(len(lengths)) % 2 == 0).repeat(lengths)
    return whole[is_inside]


def _overlapping(ranges: Sequence[Range]) -> list[tuple[Memory, int, int]]:
    """Ranges that merely touch stay apart."""
    joined: list[tuple[Memory, int, int]] = []
    for each in sorted(ranges, key=lambda x: x.address):
        start, end = each.address, each.address + each.size
        if joined and start < joined[-1][2]:
            _, start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((each.memory, start, end))
    return joined


def _name(resource: vkscope.Object) -> str:
    return resource.name or f"#{resource.id}"


def _owner_name(owners: Sequence[vkscope.Object], address: int) -> str:
    holders = (x for x in owners if x.range and _spans(x.range).covers(address, 1))
    return next(map(_name, holders), "")


def _element(descriptor: vkscope.Descriptor, parts: Sequence[_Part]) -> Element:
    element = Element(descriptor.is_written, sampler=descriptor.sampler)
    if not (bound := descriptor.range) or not bound.size:
        return element
    index = next(
        index
        for index, part in enumerate(parts)
        if part.resource.image == descriptor.image and part.whole.covers(bound.address, bound.size)
    )
    element = replace(element, resource=index, format=descriptor.format, view=descriptor.view)
    if descriptor.image:
        return element
    return replace(element, offset=bound.address - parts[index].start, size=bound.size)


def _scalar(block: vkscope.Type) -> str | None:
    """Of a block that is one array of scalars or vectors, without padding."""
    array = block.members[0].type if len(block.members) == 1 else None
    if not (array and array.element and array.element.kind in ("scalar", "vector")):
        return None
    item = array.element.dtype
    is_plain = item.itemsize == array.stride and item.base.kind in "iuf"
    return item.base.name if is_plain and not block.members[0].offset else None
