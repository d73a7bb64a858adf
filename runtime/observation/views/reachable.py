"""The memory that one dispatch can reach, as the ranges that tools are handed."""

from collections.abc import Callable, Mapping
from functools import cached_property

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.views import descriptors as public
from vkscope.runtime.observation.views.memories import ConstantMemory
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.synchronization import Object, Range
from vkscope.runtime.observation.views.types import Segment, Symbol
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.memory import allocation

Described = dict[tuple[int, int], tuple[public.Descriptor, ...]]


class Reachable:
    def __init__(
        self,
        launch: Launch,
        symbols: Mapping[int, Symbol],
        view_of: Callable[[allocation.Memory], Memory],
    ) -> None:
        self._launch, self._symbols, self._view_of = launch, symbols, view_of
        self._ranges: dict[int, Range | None] = {}
        self.descriptors = launch.descriptors

    def descriptor(self, binding: tuple[int, int], element: int) -> Descriptor:
        array = self.descriptors.get(binding, ())
        return array[element] if element < len(array) else None

    @cached_property
    def push_constants(self) -> Range:
        memory = ConstantMemory("push constants", self._launch.push_constants)
        allowed = self._launch.push_size
        return Range(memory, memory.base, memory.size if allowed is None else allowed)

    @cached_property
    def bindings(self) -> dict[tuple[int, int], tuple[Range | None, ...]]:
        descriptors = self._launch.descriptors
        return {binding: tuple(map(self.range_of, each)) for binding, each in descriptors.items()}

    def variable_at(self, address: int) -> tuple[Symbol, int, int] | None:
        """The variable that reaches a device address: its element and the offset in it too."""
        for symbol in self._symbols.values():
            ranges = self.bindings.get(symbol.binding, ()) if symbol.binding else ()
            if symbol.segment is Segment.PUSH_CONSTANT:
                ranges = (self.push_constants,)
            for element, bound in enumerate(ranges):
                if bound and 0 <= address - bound.address < bound.size:
                    return symbol, element, address - bound.address
        return None

    def range_of(self, descriptor: Descriptor) -> Range | None:
        if id(descriptor) not in self._ranges:
            self._ranges[id(descriptor)] = self._describe(descriptor)
        return self._ranges[id(descriptor)]

    def described(self, types: Mapping[tuple[int, int], str]) -> Described:
        from vkscope.runtime.observation.views.bound_resources import describe

        return {
            binding: tuple(describe(types[binding], each, self._describe) for each in array)
            for binding, array in self.descriptors.items()
            if binding in types
        }

    def addressable_buffers(self) -> tuple[Object, ...]:
        from vkscope.runtime.observation.views.bound_resources import buffers_in

        allocations = self._launch.addresses.addressable() if self._launch.addresses else ()
        return tuple(buffers_in(allocations, self._describe))

    def pushed(self) -> Spans:
        flags, count = self._launch.pushed, len(self._launch.push_constants)
        return Spans((at, at + 1) for at in range(count) if flags >> at & 1)

    def allocation_at(self, address: int) -> Range | None:
        found = self._launch.addresses and self._launch.addresses.resolve(address)
        return self._describe(found[1]) if found else None

    def _describe(self, descriptor: Descriptor) -> Range | None:
        if isinstance(descriptor, ImageDescriptor):
            descriptor = descriptor.view.range if descriptor.view else None
        if isinstance(descriptor, allocation.MemoryRange):
            memory = self._view_of(descriptor.memory)
            return Range(memory, descriptor.address, descriptor.size)
        if descriptor is None:
            return None
        memory = ConstantMemory("inline uniform block", descriptor.data.tobytes())
        return Range(memory, memory.base, memory.size)
