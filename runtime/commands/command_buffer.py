"""Command buffers, their pools, and the state that recording builds up.

Binding is not a command. It replaces a field of `Bindings`, and a dispatch keeps the values that
were current, so execution has no state of its own and a recording can be replayed as it is.
A reset starts a new list, and never disturbs one that a queue still holds.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import ChangeListener, Named, Revisable
from vkscope.runtime.capabilities.limits import MAX_PUSH_CONSTANTS_SIZE
from vkscope.runtime.commands.base import Command
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.resources.descriptors.layouts import SetLayout, check_push_range
from vkscope.runtime.resources.descriptors.sets import DescriptorSet, Table
from vkscope.runtime.resources.memory.allocation import MemoryRange

if TYPE_CHECKING:
    from vkscope.runtime.graphics.rendering.subpass import Subpass
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline
    from vkscope.runtime.resources.images.texels import Array


class Lifecycle(enum.Enum):
    INITIAL = "initial"
    RECORDING = "recording"
    EXECUTABLE = "executable"


# Looking up an enum's member costs a tenth of recording a command.
_INITIAL, _RECORDING, _EXECUTABLE = Lifecycle
_NOTHING_PUSHED = bytes(MAX_PUSH_CONSTANTS_SIZE)


class Bindings:
    """What is bound at one bind point."""

    pipeline: ComputePipeline | GraphicsPipeline | None = None
    sets: Mapping[int, DescriptorSet] = {}
    descriptors: Table = MappingProxyType({})  # of all those sets, with dynamic offsets applied

    def bind(self, index: int, descriptor_set: DescriptorSet, table: Table) -> None:
        self.sets = {**self.sets, index: descriptor_set}
        if len(self.sets) > 1:
            others = {key: array for key, array in self.descriptors.items() if key[0] != index}
            table = {**others, **table}
        self.descriptors = table


@frozen
class IndexBuffer:
    range: MemoryRange | None  # A null buffer gives zeros.
    index_size: int

    def indices(self) -> Array:
        data = self.range.data if self.range else np.zeros(0, np.uint8)
        return data[: data.size - data.size % self.index_size].view(f"u{self.index_size}")


class CommandPool(Named):
    kind = "command pool"

    def __init__(self, listener: ChangeListener | None = None) -> None:
        super().__init__()
        self._listener = listener
        self.buffers: set[CommandBuffer] = set()

    def allocate(self, *, secondary: bool = False) -> CommandBuffer:
        buffer = CommandBuffer(self._listener, secondary=secondary)
        self.buffers.add(buffer)
        return buffer

    def free(self, buffer: CommandBuffer) -> None:
        self.buffers.discard(buffer)
        buffer.clear()

    def reset(self) -> None:
        for buffer in self.buffers:
            buffer.reset()


class CommandBuffer(Revisable):
    kind = "command buffer"

    def __init__(self, listener: ChangeListener | None = None, *, secondary: bool = False) -> None:
        super().__init__(listener)
        self.secondary = secondary
        self.usage = 0  # VkCommandBufferUsageFlags
        self.clear()

    def reset(self) -> None:
        self.revise()
        self.clear()

    def clear(self) -> None:
        self.state = _INITIAL
        self.commands: list[Command] = []
        # The sets and secondary buffers that it has recorded, as they were at first.
        self.revisions: dict[Revisable, int] = {}
        self.bound: defaultdict[int, Bindings] = defaultdict(Bindings)
        self.push_constants = _NOTHING_PUSHED
        self.pushed = 0  # a bit for each byte of them that has been given a value
        self.vertex_buffers: Mapping[int, MemoryRange | None] = {}
        self.index_buffer: IndexBuffer | None = None
        self.dynamic_state: dict[str, Any] = {}  # by the field of `FixedState`
        self.subpasses: list[Subpass] = []  # of the render pass instance, from the current one on

    def begin(self, usage: int = 0) -> None:
        self.reset()
        self.usage = usage
        self.state = _RECORDING

    def record(self, command: Command) -> None:
        if self.state is not _RECORDING:
            self._expect(_RECORDING)
        if self.subpasses:
            command = command.within(self.subpasses[0])
        elif not self.secondary:  # whose subpass is known when a primary buffer executes it
            command = command.within(None)
        self.commands.append(command)

    def begin_render_pass(self, subpasses: Sequence[Subpass]) -> None:
        self._expect_no_render_pass()
        self.subpasses = list(subpasses)

    def end_subpass(self, *, last: bool) -> Subpass:
        if not self.subpasses:
            raise InvalidUsageError(f"{self} is not in a render pass instance")
        if last != (len(self.subpasses) == 1):
            where = "not in" if last else "in"
            raise InvalidUsageError(f"{self} is {where} its render pass's last subpass")
        return self.subpasses.pop(0)

    def end(self) -> None:
        if self.state is not _RECORDING or self.subpasses:
            self._expect(_RECORDING)
            self._expect_no_render_pass()
        self.state = _EXECUTABLE

    def recording(self) -> list[Command]:
        """The commands to submit, or to execute from another buffer."""
        if self.state is not _EXECUTABLE:
            self._expect(_EXECUTABLE)
        return self.commands

    def bind_pipeline(self, point: int, pipeline: ComputePipeline | GraphicsPipeline) -> None:
        if point != pipeline.bind_point:
            raise InvalidUsageError(f"{pipeline} cannot be bound at bind point {point}")
        self.bound[point].pipeline = pipeline

    def bind_sets(
        self, point: int, first: int, sets: Sequence[DescriptorSet | None], offsets: Sequence[int]
    ) -> None:
        needed = 0
        for each in sets:
            if each and each.layout.dynamic:
                needed += each.dynamic_count()
        if len(offsets) != needed:
            raise InvalidUsageError(
                f"{len(offsets)} dynamic offsets for {needed} dynamic descriptors"
            )
        bound, remaining = self.bound[point], iter(offsets)
        for index, each in enumerate(sets, first):
            if each:
                table = each.moved_table(index, remaining) if needed else each.table(index)
                bound.bind(index, each, table)
                if self._listener:
                    self.revisions.setdefault(each, each.revision)

    def push_set(self, point: int, index: int, layout: SetLayout) -> DescriptorSet:
        """Bind a set to push into: a copy of the last, which earlier dispatches still see."""
        if not layout.push:
            raise InvalidUsageError(f"{layout} was not created for push descriptors")
        last = self.bound[point].sets.get(index)
        compatible = last and last.layout.push and last.layout.bindings == layout.bindings
        pushed = last.copy() if last and compatible else DescriptorSet(layout)
        self.bound[point].bind(index, pushed, pushed.table(index))
        return pushed

    def push(self, offset: int, values: bytes) -> None:
        check_push_range(offset, len(values))
        end = offset + len(values)
        self.push_constants = self.push_constants[:offset] + values + self.push_constants[end:]
        self.pushed |= (1 << end) - (1 << offset)

    def _expect_no_render_pass(self) -> None:
        if self.subpasses:
            raise InvalidUsageError(f"{self} is still in a render pass instance")

    def _expect(self, state: Lifecycle) -> None:
        if self.state is not state:
            raise InvalidUsageError(f"{self} is in the {self.state.value} state, not {state.value}")
