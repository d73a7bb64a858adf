"""NumPy arrays as the descriptors of one dispatch.

A contiguous, writable array is the device's memory itself. Any other is copied in, and copied
back if the shader changed it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.kernel import constants, images, layout, names
from vkscope.kernel.names import Binding
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.capabilities.heap import MemoryType
from vkscope.runtime.capabilities.limits import MAX_BUFFER_RANGE
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.views.types import Segment, Symbol, Type
from vkscope.runtime.pipelines.stage import ShaderStage
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.images.sampler import Sampler
from vkscope.runtime.resources.memory.address_space import AddressSpace
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.memory.buffer import Buffer


class Arguments:
    """Also stands in for the device that owns their memory."""

    def __init__(self, stage: ShaderStage, events: Events) -> None:
        self._shader, self._reflection, self.events = stage.shader, stage.reflection, events
        self._keys = names.bindings_by_key(stage.reflection.module)
        self.addresses = AddressSpace()
        self._held: list[tuple[NDArray[Any], Buffer, bool]] = []  # and whether it is a copy

    def descriptors(self, given: list[tuple[object, Any]]) -> dict[Binding, list[Descriptor]]:
        """Each value comes with a binding's number, its set and number, or a name."""
        values: dict[Binding, Any] = {}
        for key, value in given:
            if (binding := self._binding(key)) in values:
                raise InvalidUsageError(f"set {binding[0]}, binding {binding[1]} is given twice")
            values[binding] = value
        aliases: dict[Binding, list[Symbol]] = {}
        for symbol in self._shader.symbols.values():
            if symbol.binding:
                aliases.setdefault(symbol.binding, []).append(symbol)
        return {at: self._elements(symbols, values.get(at)) for at, symbols in aliases.items()}

    def push_constants(self, values: Any) -> bytes:
        symbols = self._shader.symbols.values()
        block = next((x.type for x in symbols if x.segment is Segment.PUSH_CONSTANT), None)
        if block is None:
            if values is not None and not names.declares_push_constants(self._reflection.module):
                raise InvalidUsageError("the shader has no push constants")
            return b""
        if not isinstance(values, bytes | np.ndarray | np.void):
            return constants.pack(block, {} if values is None else values, "push", self._address)
        array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.asarray(values)
        layout.check([block], array, "push")
        return array.tobytes()

    def close(self) -> None:
        """Ends the memory's life, and brings back what was copied."""
        held, self._held = self._held, []
        changed = []
        for array, buffer, is_copy in held:
            memory = buffer.range().memory
            if is_copy and memory.data.tobytes() != array.tobytes():
                changed.append((array, memory.data.view(array.dtype), buffer.name))
            memory.free()
        for array, content, name in sorted(changed, key=lambda x: not x[0].flags.writeable):
            if not array.flags.writeable:
                raise InvalidUsageError(f"the shader wrote to {name}, whose array is read-only")
            array[...] = content.reshape(array.shape)

    def _binding(self, key: object) -> Binding:
        known = self._keys
        found = known.get((0, key) if isinstance(key, int) else key, set())
        if len(found) != 1:
            listed = ", ".join(map(repr, known)) or "none"
            fault = f"several bindings have the name {key!r}" if found else f"no binding is {key!r}"
            raise InvalidUsageError(f"{fault}; there is {listed}")
        return next(iter(found))

    def _elements(self, aliases: list[Symbol], value: Any) -> list[Descriptor]:
        symbol = aliases[0]
        of = symbol.type
        if (of.element or of).kind == "opaque":
            if value is not None:
                raise InvalidUsageError(f"{symbol} is a sampler, which takes no value: pass None")
            return [ImageDescriptor(sampler=Sampler())] * max(of.length, 1)
        if value is None:
            where = "set {}, binding {}".format(*symbol.binding or ())
            raise InvalidUsageError(f"no array is given for {symbol} at {where}")
        if not of.element:
            return [self._descriptor(aliases, value, symbol.name)]
        if not isinstance(value, list | tuple) or len(value) != (of.length or len(value)):
            raise InvalidUsageError(f"{symbol} needs a list of {of.length or 'its'} arrays")
        return [self._descriptor(aliases, x, f"{symbol}[{n}]") for n, x in enumerate(value)]

    def _descriptor(self, aliases: list[Symbol], value: Any, name: str) -> Descriptor:
        blocks = [each.type.element or each.type for each in aliases]
        if aliases[0].segment is Segment.IMAGE:
            memory = self._buffer(value, name).range().memory
            return images.descriptor(self._reflection, aliases[0], value, memory)
        if aliases[0].segment is Segment.UNIFORM and isinstance(value, Mapping):
            value = np.frombuffer(constants.pack(blocks[0], value, name, self._address), np.uint8)
        if isinstance(value, np.ndarray):
            layout.check(blocks, value, name)
            if not value.size:
                return None
        return self._buffer(value, name).range()

    def _address(self, pointer: Type, array: Any, name: str) -> int:
        if pointee := self._reflection.lowered.types.get(pointer.pointee_id or 0):
            layout.check([self._reflection.public(pointee)], array, name)
        return self._buffer(array, name).device_address

    def _buffer(self, array: Any, name: str) -> Buffer:
        if not isinstance(array, np.ndarray):
            raise InvalidUsageError(f"{name} needs a NumPy array, not {type(array).__name__}")
        layout.check_readable(array, name)
        if not 0 < array.nbytes <= MAX_BUFFER_RANGE:
            raise InvalidUsageError(f"{name} has {array.nbytes} bytes, not 1 to {MAX_BUFFER_RANGE}")
        for other, buffer, _ in self._held:
            if other.__array_interface__ == array.__array_interface__:
                return buffer
            if np.shares_memory(other, array):
                raise InvalidUsageError(f"{name} overlaps {buffer.name}, and is not the same array")
        is_copy = not array.flags.carray
        memory = Memory(self, array.nbytes, MemoryType(), addressable=True)
        memory.data = np.asarray(array.copy() if is_copy else array).reshape(-1).view(np.uint8)
        memory.pointer = memory.data.ctypes.data
        buffer = Buffer(array.nbytes)
        buffer.name = memory.name = name
        buffer.bind(memory, 0)
        self._held.append((array, buffer, is_copy))
        memory.range().note_transfer_store()
        return buffer
