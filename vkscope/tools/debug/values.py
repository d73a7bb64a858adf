"""What an expression stands for, in several invocations at once.

An array's first axis is for the invocations; it has length 1 where they all agree. A `Place` is
read only when its value is wanted, so indexing a large buffer costs only what is picked.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.debug import CommandError

MOST_ELEMENTS = 200  # that are shown of one array
_MOST_INDEX = 1 << 32
_SWIZZLES = ("xyzw", "rgba", "stpq")

Array: TypeAlias = NDArray[Any]
# A dictionary has the parts that are known of a struct or an array.
Value: TypeAlias = "Array | Place | dict[str | int, Value]"


def _check_indices(indices: Array, length: int) -> None:
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise CommandError("An index must be an integer.")
    if (outside := indices[(indices < 0) | (indices >= length)]).size:
        raise CommandError(f"Index {outside[0]} is out of bounds: the length is {length}.")


@dataclass(frozen=True, eq=False)
class Place:
    """A part of a variable, for each of some lanes of a batch."""

    batch: vkscope.Batch
    lanes: Array
    symbol: vkscope.Symbol
    type: vkscope.Type
    offsets: Array
    element: int = 0  # in an array of descriptors

    @property
    def segment(self) -> vkscope.Segment:
        return self.symbol.segment

    @property
    def _is_descriptors(self) -> bool:
        return bool(self.symbol.binding and self.type is self.symbol.type and self.type.element)

    @property
    def _descriptors(self) -> tuple[vkscope.Range | None, ...]:
        dispatch, binding = self.batch.dispatch, self.symbol.binding
        return dispatch.bindings.get(binding, ()) if binding else (dispatch.push_constants,)

    @property
    def _range(self) -> vkscope.Range:
        if self.symbol.segment is vkscope.Segment.IMAGE:
            raise CommandError(
                f"{self.symbol} is an image or a sampler, which cannot be read here."
            )
        if not (bound := next(iter(self._descriptors[self.element :]), None)):
            raise CommandError(f"Nothing is bound to {self.symbol}.")
        return bound

    @property
    def owners(self) -> Array | None:
        """Whose copy each lane sees; None if there is only the device's."""
        scope = self.segment.scope
        return {"invocation": self.lanes, "workgroup": self.lanes // self.batch.width}.get(scope)

    @property
    def addresses(self) -> Array:
        base = self._range.address if self.owners is None else self.symbol.address
        return self.offsets.astype(np.uint64) + np.uint64(base)

    @property
    def length(self) -> int:
        if self._is_descriptors:
            return len(self._descriptors)
        return (
            self.type.length or max(0, self._range.size - self.offsets.item(0)) // self.type.stride
        )

    def member(self, member: vkscope.Member) -> Place:
        return replace(self, type=member.type, offsets=self.offsets + member.offset)

    def index(self, indices: Array) -> Place:
        if not (inner := self.type.element):
            raise CommandError(f"A {self.type} cannot be indexed.")
        _check_indices(indices, self.length)
        if not self._is_descriptors:
            offsets = self.offsets + indices.astype(np.int64) * self.type.stride
            return replace(self, type=inner, offsets=offsets)
        if np.ptp(indices):
            raise CommandError(f"The invocations must agree on the element of {self.symbol}.")
        return replace(self, type=inner, element=indices.item(0))

    def run(self, count: int) -> Array:
        """`count` values like this one, one after another. Alignment is the only padding."""
        step = self._stride()
        places = (replace(self, offsets=self.offsets + n * step) for n in range(count))
        return np.stack([each.read_memory() for each in places], axis=1)

    def _stride(self) -> int:
        """Of the innermost array that holds it."""
        outer, offset, stride = self.symbol.type, self.offsets.item(0), self.type.size
        outer = outer.element if self.symbol.binding and outer.element else outer
        while outer is not self.type and (outer.element or outer.members):
            if outer.element:
                stride, offset, outer = outer.stride, offset % outer.stride, outer.element
            else:
                member = max(
                    (x for x in outer.members if x.offset <= offset), key=lambda x: x.offset
                )
                stride, offset, outer = self.type.size, offset - member.offset, member.type
        return stride

    def load(self) -> Value:
        if self._is_descriptors or (self.type.element and not self.type.length):
            count = min(self.length, MOST_ELEMENTS + 1)
            return {n: self.index(np.array([n])) for n in range(count)}
        if any(each.type.element and not each.type.length for each in self.type.members):
            return {each.name: self.member(each) for each in self.type.members}
        return self.read_memory()

    def read_memory(self) -> Array:
        owners, size = self.owners, self.type.size
        first, end = int(self.offsets.min()), int(self.offsets.max()) + size
        if end > (limit := self._range.size if owners is None else self.symbol.type.size):
            raise CommandError(f"Byte {end - 1} is outside {self.symbol}, which has {limit}.")
        columns = self.offsets[:, None] + np.arange(size)
        try:
            if owners is None:
                data = self._range.memory.read(self._range.address + first, end - first)
                rows = np.frombuffer(data, np.uint8)[columns - first]
            else:
                rows = self.batch.contents(self.symbol)[owners[:, None], columns]
        except ValueError as error:
            raise CommandError(f"Cannot read {self.symbol}: {error}.") from None
        return self.type.as_numbers(self.type.unpack_rows(rows))


@dataclass(frozen=True, eq=False)
class Pointee(Place):
    """What device addresses lead to. They are its `offsets`, and came from its `symbol`."""

    @property
    def segment(self) -> vkscope.Segment:
        return vkscope.Segment.STORAGE

    @property
    def addresses(self) -> Array:
        return self.offsets.astype(np.uint64)

    @property
    def length(self) -> int:
        """A run-time array ends with its buffer."""
        return self.type.length or max(
            (part.address + part.size - address) // self.type.stride
            for address in np.unique(self.addresses).tolist()
            for part in [self._buffer_with(address, 0)]
        )

    @cached_property
    def _buffers(self) -> list[vkscope.Range]:
        return [each.range for each in self.batch.dispatch.addressable_buffers if each.range]

    def _buffer_with(self, address: int, size: int) -> vkscope.Range:
        holders = [x for x in self._buffers if 0 <= address - x.address <= x.size - size]
        if not holders:
            raise CommandError(f"Cannot access memory at address {address:#x}.")
        return max(holders, key=lambda each: each.address + each.size)

    def _stride(self) -> int:
        if self.type.kind != "scalar":
            raise CommandError("Through a device address, only scalars are known to be adjacent.")
        return self.type.size

    def later(self, counts: Array) -> Pointee:
        """As C indexes a pointer."""
        _check_indices(counts, _MOST_INDEX)
        return replace(self, offsets=self.offsets + counts.astype(np.int64) * self._stride())

    def read_memory(self) -> Array:
        distinct, order = np.unique(self.addresses, return_inverse=True)
        size = self.type.size
        data = b"".join(self._buffer_with(x, size).memory.read(x, size) for x in distinct.tolist())
        rows = np.frombuffer(data, np.uint8).reshape(len(distinct), size)
        return self.type.as_numbers(self.type.unpack_rows(rows[order]))


def followed(value: Value) -> Value:
    """What a variable with a device address points at. Any other value stands for itself."""
    if not (isinstance(value, Place) and value.type.pointee_id):
        return value
    pointee = value.batch.dispatch.shader.declared_type(value.type.pointee_id)
    addresses = loaded(value).astype(np.int64)
    return Pointee(value.batch, value.lanes, value.symbol, pointee, addresses)


def loaded(value: Value) -> Array:
    """As numbers to compute with."""
    value = value.load() if isinstance(value, Place) else value
    if not isinstance(value, np.ndarray) or value.dtype.names:
        raise CommandError("That is not a number or a vector: pick a member or an element.")
    return value


def _part(parts: dict[str | int, Value], key: str | int) -> Value:
    if key not in parts:
        raise CommandError(f"Part {key} is not there, or has been optimised out.")
    return parts[key]


def keys(value: Value) -> Sequence[str | int]:
    """Of its parts. They are a `range` if it has elements, and all of them are known."""
    if isinstance(value, dict):
        return list(value)
    if isinstance(value, Place):
        if value.type.pointee_id:
            pointee = value.batch.dispatch.shader.declared_type(value.type.pointee_id)
            return [each.name for each in pointee.members]
        members = value.type.members
        return range(value.length) if value.type.element else [each.name for each in members]
    return range(value.shape[1]) if value.ndim > 1 else value.dtype.names or ()


def member(value: Value, name: str) -> Value:
    """Of a struct; or a swizzle."""
    value = followed(value)
    if isinstance(value, Place):
        members = {each.name: each for each in value.type.members}
        names = tuple(members)
        if name in members:
            return value.member(members[name])
    else:
        names = (
            tuple(x for x in value if isinstance(x, str))
            if isinstance(value, dict)
            else value.dtype.names or ()
        )
        if name in names:
            return value[name]
    if names:
        raise CommandError(f'There is no member "{name}", only {", ".join(names)}.')
    letters = next((each for each in _SWIZZLES if set(name) <= set(each)), None)
    if not letters:
        raise CommandError(f'"{name}" is neither a member nor a swizzle.')
    parts = [index(value, np.array([letters.index(each)])) for each in name]
    if len(parts) == 1:
        return parts[0]
    return np.stack(np.broadcast_arrays(*map(loaded, parts)), axis=1)


def index(value: Value, indices: Array) -> Value:
    if isinstance(value, Place):
        if value.type.pointee_id and isinstance(first := followed(value), Pointee):
            return first.later(indices)
        return value.index(indices)
    if isinstance(value, dict):
        if np.ptp(indices):
            raise CommandError("The invocations must agree on the index of a split variable.")
        return _part(value, indices.item(0))
    if value.ndim < 2:
        raise CommandError("That has no elements.")
    _check_indices(indices, value.shape[1])
    return value[np.arange(len(value)), indices]
