"""Descriptor sets, and their updates.

A set stores descriptors in the form that the engine takes, so a dispatch copies nothing and sees
the set as it is at execution: that is all that update-after-bind needs. Dynamic buffers cannot be
updated after they are bound, and get their offsets then.

A write either happens in full or is refused and changes nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import ChangeListener, Revisable
from vkscope.runtime.resources.descriptors.descriptor import UNWRITTEN, Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.layouts import INLINE, Binding, DescriptorType, SetLayout
from vkscope.runtime.resources.memory.allocation import MemoryRange
from vkscope.runtime.resources.memory.buffer import Buffer


@frozen
class DynamicRange:
    """A window on a buffer, which a dynamic offset moves."""

    buffer: Buffer
    offset: int
    size: int

    def moved(self, distance: int) -> MemoryRange:
        return self.buffer.range(self.offset + distance, self.size)


@frozen
class InlineBlock:
    data: NDArray[np.uint8]

    def note_device_write(self) -> None:
        """Uniform blocks are read-only."""


# What an update writes: descriptors, or the bytes of an inline uniform block.
Elements = Sequence[Descriptor | DynamicRange | int]
Table = Mapping[tuple[int, int], Sequence[Descriptor]]  # by set index and binding


class DescriptorSet(Revisable):
    kind = "descriptor set"

    def __init__(
        self, layout: SetLayout, variable_count: int = 0, listener: ChangeListener | None = None
    ) -> None:
        super().__init__(listener)
        self.layout = layout
        self.updates = 0  # What was made from the set holds until this changes.
        # Lists of descriptors, and a bytearray for an inline uniform block.
        self._arrays: dict[int, Any] = {
            number: _unwritten(layout.bindings[number], count)
            for number, count in layout.counts(variable_count).items()
        }
        self.last_plan: object = None  # for the dispatch that used it last to leave to the next
        self._tables: dict[int, Table] = {}  # by the index at which it has been bound

    def write(self, binding: int, element: int, type: DescriptorType, values: Elements) -> None:
        layout, arrays = self.layout, self._arrays
        fits_singles = not element and 0 < len(values) <= layout.singles.get(binding, 0)
        if fits_singles and layout.bindings[binding].type is type:
            for number, value in enumerate(values, binding):
                if arrays[number][0] is not value:
                    arrays[number][0] = value
                    self.updates += 1
            self.revise()
        else:
            self._write_spans(binding, element, type, values)
            self.updates += 1

    def _write_spans(
        self, binding: int, element: int, type: DescriptorType, values: Elements
    ) -> None:
        taken = 0
        for number, span in list(self._spans(binding, element, len(values), type)):
            part = values[taken : taken + span.stop - span.start]
            taken += len(part)
            if samplers := self.layout.bindings[number].immutable_samplers:
                part = [
                    ImageDescriptor(value.view, sampler, layout=value.layout)
                    for value, sampler in zip(part, samplers[span], strict=True)
                    if isinstance(value, ImageDescriptor)
                ]
            self._arrays[number][span] = part
            if not self.layout.bindings[number].is_updatable:
                self.revise()

    def read(self, binding: int, element: int, count: int) -> Elements:
        spans = self._spans(binding, element, count, self.binding(binding).type)
        return [value for number, span in spans for value in self._arrays[number][span]]

    def binding(self, number: int) -> Binding:
        if number not in self.layout.bindings:
            raise InvalidUsageError(f"{self} has no binding {number}")
        return self.layout.bindings[number]

    def table(self, index: int) -> Table:
        """Its own arrays, which show every later update."""
        if index not in self._tables:
            self._tables[index] = {
                (index, number): _for_engine(array) for number, array in self._arrays.items()
            }
        return self._tables[index]

    def moved_table(self, index: int, offsets: Iterator[int]) -> Table:
        """Takes one of `offsets` for each dynamic descriptor, in order of binding and element."""
        table = dict(self.table(index))
        for number in self.layout.dynamic:
            table[index, number] = [
                window.moved(offset) if isinstance(window, DynamicRange) else window
                for window, offset in zip(self._arrays[number], offsets, strict=False)
            ]
        return table

    def dynamic_count(self) -> int:
        return sum(len(self._arrays[number]) for number in self.layout.dynamic)

    def copy(self) -> DescriptorSet:
        twin = object.__new__(DescriptorSet)  # `copy.copy` would take as long as all the rest.
        vars(twin).update(vars(self))
        twin._arrays = {number: array.copy() for number, array in self._arrays.items()}
        twin._tables, twin.last_plan = {}, None
        return twin

    def _spans(
        self, binding: int, element: int, count: int, type: DescriptorType
    ) -> Iterator[tuple[int, slice]]:
        """Where an update lands: what does not fit in one binding rolls over into the next."""
        self.binding(binding)
        for number, array in self._arrays.items():
            if number < binding:
                continue
            taken = min(count, len(array) - element)
            if taken > 0:
                if (held := self.layout.bindings[number].type) is not type:
                    raise InvalidUsageError(
                        f"binding {number} of {self} has type {held}, not {type}"
                    )
                yield number, slice(element, element + taken)
                count -= taken
            if count == 0:
                return
            element = max(element - len(array), 0)
        raise InvalidUsageError(
            f"an update from binding {binding} runs {count} elements past the end of {self}"
        )


def _unwritten(binding: Binding, count: int) -> Elements:
    if binding.type is INLINE:
        return bytearray(count)
    if binding.immutable_samplers:
        samplers = binding.immutable_samplers[:count]
        return [ImageDescriptor(None, sampler, is_written=False) for sampler in samplers]
    return [UNWRITTEN] * count


def _for_engine(array: list[Descriptor] | bytearray) -> Sequence[Descriptor]:
    return [InlineBlock(np.frombuffer(array, np.uint8))] if isinstance(array, bytearray) else array
