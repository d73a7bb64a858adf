"""From an `AddressOf` argument to the operands of a probe, and from those to an `Access`."""

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32, Lanewise, signed
from vkscope.runtime.compiler.lowering import images, matrices
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Pointer,
    RegionChoice,
    TexelPointer,
)
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.engines.interpreter import lanes as engine
from vkscope.runtime.engines.interpreter.memory import allocation_starts, byte_address
from vkscope.runtime.observation.probes.observer import Observer
from vkscope.runtime.observation.views.access import Access, LaneAddresses
from vkscope.runtime.observation.views.arguments import AddressOf
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.types import Segment
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images.access import operands_of
from vkscope.runtime.resources.images.arrays import texel_offsets
from vkscope.runtime.resources.images.view import TexelBufferView


class AddressCapture:
    """The operands that an address needs, and how to read them when the probe runs."""

    def __init__(
        self, context: Context, shader: Reflection, argument: AddressOf, instruction: Instruction
    ) -> None:
        self._shader, self._kind = shader, argument.kind
        self._segment = shader.segment_of(argument.id)
        pointer, place = _pointer_and_place(context, argument, instruction)
        self._type = None if self._segment is Segment.IMAGE else shader.public(pointer.pointee)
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

    def access(
        self, key: int, lanes: engine.Lanes, observer: Observer, operands: list[Lanewise]
    ) -> Access:
        narrow = LaneAddresses(lanes.spread, byte_address(self._offset, self._terms, operands))
        access = Access(narrow, observer.public(lanes), self._kind, self._segment, type=self._type)
        access.size = self._type.size if self._type else 0
        reachable, bound, descriptor, count = observer.reachable, None, None, 0
        if self._by_address:
            if bound := reachable.allocation_at(key):
                narrow.offsets = narrow.offsets - np.uint64(key)
        elif region := self._regions.get(key >> 32):
            access.symbol = symbol = self._shader.symbols[region.variable_id]
            if region.space is Space.PUSH_CONSTANT:
                bound = reachable.push_constants
            elif region.binding is None:
                access.base, access.limit = symbol.address, region.size
            else:
                count = len(reachable.descriptors.get(region.binding, ()))
                access.element = min(key & 0xFFFFFFFF, count)
                descriptor = reachable.descriptor(region.binding, access.element)
                bound = reachable.range_of(descriptor)
                access.unwritten = (
                    isinstance(descriptor, ImageDescriptor) and not descriptor.is_written
                )
        if bound:
            access.memory, access.base, access.limit = bound.memory, bound.address, bound.size
        if self._segment is Segment.IMAGE and access.symbol:
            self._find_texels(access, narrow, lanes, descriptor, operands[self._place_start :])
        narrow.indices = [(operands[n], length or count) for n, length in self._bounded]
        return access

    def _find_texels(
        self,
        access: Access,
        narrow: LaneAddresses,
        lanes: engine.Lanes,
        descriptor: object,
        operands: list[Lanewise],
    ) -> None:
        place = operands_of(self._place, [EVALUATOR.number(each) for each in operands])
        access.size = access.limit
        if place.coordinates:
            coordinates = [lanes.spread(signed(each.held)) for each in place.coordinates]
            access.coordinates = np.stack(coordinates, axis=-1)
        if not (isinstance(descriptor, ImageDescriptor) and descriptor.view):
            narrow.valid = np.False_
        elif place.coordinates:
            offsets, narrow.valid = texel_offsets(descriptor.view, place)
            narrow.offsets, access.size = offsets.astype(np.uint64), descriptor.view.format.size
            access.components = descriptor.view.format.components
            access.is_texel_buffer = isinstance(descriptor.view, TexelBufferView)


def _pointer_and_place(
    context: Context, argument: AddressOf, instruction: Instruction
) -> tuple[Pointer, images.Arguments]:
    if argument.type:
        return matrices.piece(context, matrices.Transfer.of(instruction), argument.piece), {}
    item = context.item(argument.id)
    if isinstance(item, TexelPointer):
        return item.image, {"coordinates": item.coordinates, "sample": [item.sample]}
    if isinstance(item, Handle):
        at_texel = argument.kind in ("load", "store")
        return item.descriptor, images.texel_place(context, instruction) if at_texel else {}
    return context.pointer(argument.id), {}
