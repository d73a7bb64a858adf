"""Where lanes go in memory: the `Access` that an `AddressOf` argument becomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32, Lanewise, signed
from vkscope.runtime.compiler.lowering import images
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Pointer,
    RegionChoice,
    TexelPointer,
)
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.engines.interpreter import lanes as engine
from vkscope.runtime.engines.interpreter.images import named_arguments
from vkscope.runtime.engines.interpreter.memory import allocation_starts, byte_address
from vkscope.runtime.engines.launch import ImageDescriptor
from vkscope.runtime.observation.plugins.interface import Memory
from vkscope.runtime.observation.views.arguments import AddressOf
from vkscope.runtime.observation.views.execution import Lanes, compact, read_only
from vkscope.runtime.observation.views.shader import Shader
from vkscope.runtime.observation.views.synchronization import Range
from vkscope.runtime.observation.views.types import Segment, Symbol, Type
from vkscope.runtime.resources.images import access as texels
from vkscope.runtime.resources.images.view import TexelBufferView


@dataclass(frozen=True)
class Index:
    """An index of an access chain that may be out of bounds."""

    values: NDArray[np.signedinteger[Any]]
    length: int  # of the vector, matrix, array or array of descriptors


@dataclass(eq=False)
class Access:
    """The active lanes' addresses within one variable, descriptor or allocation."""

    lanes: Lanes
    kind: str | None
    segment: Segment
    symbol: Symbol | None = None  # None through a device address or a null pointer
    element: int = 0  # in an array of descriptors; its length for any that is past the end
    type: Type | None = None  # None for a texel
    size: int = 0  # of what each lane accesses; for sampling, the whole image
    # Only in the device scope, and None there if nothing is bound or allocated.
    memory: Memory | None = None
    base: int = 0  # where the variable, range or allocation starts
    limit: int = 0  # its size
    coordinates: NDArray[np.int32] | None = None  # of texels
    components: int = 0  # that a texel stores
    is_texel_buffer: bool = False
    unwritten: bool = False  # the descriptor was never written, as opposed to being null
    _offsets: Lanewise = field(default=np.uint64(0), repr=False)
    _indices: Sequence[tuple[Lanewise, int]] = field(default=(), repr=False)
    _valid: Lanewise = field(default=np.True_, repr=False)

    @cached_property
    def offsets(self) -> NDArray[np.uint64]:
        """From `base`. A negative 32-bit index counts as a huge one."""
        return read_only(self.lanes._lanes.spread(self._offsets))

    @property
    def compact_offsets(self) -> NDArray[np.uint64]:
        """`offsets` as an array that broadcasts to `lanes.shape`. It is often far smaller."""
        return compact(self._offsets)

    @cached_property
    def addresses(self) -> NDArray[np.uint64]:
        return self.offsets + np.uint64(self.base)

    @cached_property
    def in_bounds(self) -> NDArray[np.bool_]:
        """Whether all of it lies within `limit`, or the image. `indices` may still be too large."""
        inside = (self._offsets <= self.limit - self.size) & self._valid
        return read_only(self.lanes._lanes.spread(inside))

    @cached_property
    def indices(self) -> tuple[Index, ...]:
        spread = self.lanes._lanes.spread
        return tuple(Index(read_only(spread(signed(x))), length) for x, length in self._indices)

    @cached_property
    def stray(self) -> NDArray[np.bool_] | None:
        """The lanes that are not `in_bounds` or have an index too large. None, cheaply, if none."""
        tests = [self._offsets > self.limit - self.size, ~self._valid]
        tests += [index >= length for index, length in self._indices]
        failed = [self.lanes._lanes.spread(each) for each in tests if each.any()]
        return np.logical_or.reduce(failed) if failed else None

    def _within(self, bound: Range | None) -> None:
        if bound:
            self.memory, self.base, self.limit = bound.memory, bound.address, bound.size


class AddressCapture:
    """The operands that an address needs, and how to read them when the probe runs."""

    def __init__(
        self, context: Context, shader: Shader, argument: AddressOf, instruction: Instruction
    ) -> None:
        self._shader, self._kind = shader, argument.kind
        self._segment = shader.segment_of(argument.id)
        pointer, place = _pointer_and_place(context, argument, instruction)
        self._type = None if self._segment is Segment.IMAGE else shader._public(pointer.pointee)
        self._offset = pointer.offset % (1 << 64)
        self._regions: dict[int, Region] = {}
        if isinstance(region := pointer.region, RegionChoice):
            choices = context.region_numbers.get(region.storage_class, {})
            self._regions, number = {n: each for each, n in choices.items()}, region.number
        else:
            self._regions[0], number = region, context.zero
        self._by_address = any(x.space is Space.DEVICE_ADDRESS for x in self._regions.values())
        self.operands: list[Value] = [number, pointer.element or context.zero]
        self._terms = [(self._add(index), stride) for index, stride in pointer.indices]
        self._bounded = [(self._add(index), length) for index, length in pointer.bounded]
        self._place_start = len(self.operands)
        self._place = [(name, len(scalars)) for name, scalars in place.items()]
        for scalars in place.values():
            self.operands += [context.builder(op.SCONVERT, each, to=I32) for each in scalars]

    def _add(self, value: Value) -> int:
        self.operands.append(value)
        return len(self.operands) - 1

    def key(self, lanes: engine.Lanes, operands: list[Lanewise]) -> Lanewise:
        """What lanes must agree on to share a call."""
        dispatch = lanes.batch.dispatch
        if self._by_address:
            address = byte_address(self._offset, self._terms, operands)
            return allocation_starts(dispatch.launch.addresses, address)
        number, element = operands[:2]
        if number.ndim or element.ndim:
            count = max((len(dispatch.descriptors(x)) for x in self._regions.values()), default=0)
            return number.astype(np.uint64) << 32 | np.minimum(element, count)
        return np.uint64(int(number) << 32 | int(element))

    def access(self, key: int, lanes: Lanes, operands: list[Lanewise]) -> Access:
        access = Access(lanes, self._kind, self._segment, type=self._type)
        access.size = self._type.size if self._type else 0
        access._offsets = byte_address(self._offset, self._terms, operands)
        dispatch, launch = lanes.dispatch, lanes.dispatch._launch
        count = 0
        if self._by_address:
            if found := launch.addresses and launch.addresses.resolve(key):
                access._within(dispatch._describe(found[1]))
                access._offsets = access._offsets - np.uint64(key)
        elif region := self._regions.get(key >> 32):
            access.symbol = symbol = self._shader.symbols[region.variable_id]
            if region.space is Space.PUSH_CONSTANT:
                access._within(dispatch.push_constants)
            elif region.binding is None:
                access.base, access.limit = symbol.address, region.size
            else:
                running = lanes._lanes.batch.dispatch
                count = len(running.descriptors(region))
                access.element = min(key & 0xFFFFFFFF, count)
                descriptor = running.descriptor(region, access.element)
                access._within(dispatch._range(descriptor))
                access.unwritten = not getattr(descriptor, "is_written", True)
                if self._segment is Segment.IMAGE:
                    self._find_texels(access, descriptor, operands[self._place_start :])
        access._indices = [(operands[n], length or count) for n, length in self._bounded]
        return access

    def _find_texels(self, access: Access, descriptor: object, operands: list[Lanewise]) -> None:
        lanes = access.lanes._lanes
        place = named_arguments(self._place, lanes, operands)
        access.size = access.limit
        if place:
            access.coordinates = np.stack(place["coordinates"], axis=-1)
        if not (isinstance(descriptor, ImageDescriptor) and descriptor.view):
            access._valid = np.False_
        elif place:
            _, offsets, valid = texels.texel_bytes(descriptor.view, **place)
            access._offsets = lanes.shaped(offsets.astype(np.uint64))
            access._valid, access.size = lanes.shaped(valid), descriptor.view.format.size
            access.components = descriptor.view.format.components
            access.is_texel_buffer = isinstance(descriptor.view, TexelBufferView)


def _pointer_and_place(
    context: Context, argument: AddressOf, instruction: Instruction
) -> tuple[Pointer, images.Arguments]:
    item = context.item(argument.id)
    if isinstance(item, TexelPointer):
        return item.image, {"coordinates": item.coordinates, "sample": [item.sample]}
    if isinstance(item, Handle):
        at_texel = argument.kind in ("load", "store")
        return item.descriptor, images.texel_place(context, instruction) if at_texel else {}
    return context.pointer(argument.id), {}
