"""Draws. Each keeps the state that was current when it was recorded."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import ClassVar

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.commands.bound import Bound
from vkscope.runtime.commands.command_buffer import CommandBuffer, IndexBuffer
from vkscope.runtime.graphics.assembly import Call, join
from vkscope.runtime.graphics.rendering.subpass import Subpass
from vkscope.runtime.observation.events import Events
from vkscope.runtime.pipelines.fixed_state import FixedState
from vkscope.runtime.pipelines.graphics import GraphicsPipeline
from vkscope.runtime.pipelines.pipeline import BindPoint
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.memory.allocation import MemoryRange

COUNT = struct.Struct("=I")


@frozen
class Direct:
    call: Call

    def calls(self, events: Events) -> Iterable[Call]:
        return (self.call,)


@frozen
class Indirect:
    """Parameters in a buffer. `count` may hold a number of draws that is less than `most`."""

    parameters: MemoryRange
    is_indexed: bool
    most: int
    stride: int
    count: MemoryRange | None = None

    def calls(self, events: Events) -> Iterable[Call]:
        layout = struct.Struct("=3IiI" if self.is_indexed else "=4I")
        count = self.most
        if self.count:
            events.indirect_load(self.count)
            count = min(count, *COUNT.unpack(self.count.data.tobytes()))
        for number in range(count):
            arguments = self.parameters.slice(number * self.stride, layout.size)
            events.indirect_load(arguments)
            words = layout.unpack(arguments.data.tobytes())
            first_index = words[2] if self.is_indexed else 0
            yield Call(words[0], words[1], first_index, words[-2], words[-1], number)


@frozen
class Draw(Command):
    name = "vkCmdDraw"
    may_join = True
    is_indexed: ClassVar[bool] = False

    source: Direct | Indirect
    bound: Bound[GraphicsPipeline]
    state: FixedState = field(repr=False)
    vertex_buffers: Mapping[int, MemoryRange | None] = field(repr=False)
    index_buffer: IndexBuffer | None = field(repr=False)
    subpass: Subpass | None = field(default=None, repr=False)

    @classmethod
    def record(cls, buffer: CommandBuffer, source: Direct | Indirect) -> None:
        bound: Bound[GraphicsPipeline] = Bound.of(buffer, BindPoint.GRAPHICS)
        state = bound.pipeline.state(buffer.dynamic_state)
        if not (state.rasterizer_discard or (state.viewport and state.scissor)):
            raise InvalidUsageError(f"no {'scissor' if state.viewport else 'viewport'} is set")
        if cls.is_indexed and buffer.index_buffer is None:
            raise InvalidUsageError(f"no index buffer is bound in {buffer}")
        index_buffer = buffer.index_buffer if cls.is_indexed else None
        buffer.record(cls(source, bound, state, buffer.vertex_buffers, index_buffer))

    def within(self, subpass: Subpass | None) -> Command:
        if self.subpass:  # Its secondary command buffer began the render pass instance itself.
            return self
        if subpass is None:
            raise InvalidUsageError(f"{self.name} is outside a render pass instance")
        return replace(self, subpass=subpass)

    def uses(self) -> Iterator[Named]:
        yield from self.bound.uses()
        ranges = [*self.vertex_buffers.values()]
        if self.index_buffer:
            ranges.append(self.index_buffer.range)
        if isinstance(self.source, Indirect):
            ranges += self.source.parameters, self.source.count
        for part in filter(None, ranges):
            yield from part.uses()
        if self.subpass:
            for plane in filter(
                None, (*self.subpass.colors, self.subpass.depth, self.subpass.stencil)
            ):
                yield from plane.view.uses()

    def declared_layouts(self) -> Sequence[DeclaredLayout]:
        return self.bound.declared_layouts()

    def joined(self, following: Command) -> Command | None:
        if not (isinstance(following, Draw) and self._has_state_of(following)):
            return None
        if not (isinstance(self.source, Direct) and isinstance(following.source, Direct)):
            return None
        if self.bound.pipeline.vertex.tells_draws_apart:
            return None
        calls = self.source.call, following.source.call
        call = join(*calls, self.state, is_indexed=self.is_indexed)
        return replace(self, source=Direct(call)) if call else None

    def _has_state_of(self, other: Draw) -> bool:
        """Binding replaces what was bound, so what is identical has not been bound anew."""
        return (
            self.bound.pipeline is other.bound.pipeline
            and self.bound.table is other.bound.table
            and self.bound.push_constants == other.bound.push_constants
            and self.vertex_buffers is other.vertex_buffers
            and self.index_buffer is other.index_buffer
            and self.subpass is other.subpass
            and (self.state is other.state or self.state == other.state)
        )

    def execute(self, context: Context) -> None:
        from vkscope.runtime.graphics.drawing import Drawing

        assert self.subpass
        pipeline = self.bound.pipeline
        indices = self.index_buffer.indices() if self.index_buffer else None
        launch = self.bound.prepare(context, (0, 1, 1))
        with Watchdog(
            pipeline, context.settings.timeout, launch.checkpoint, "vertices"
        ) as watchdog:
            drawing = Drawing(
                pipeline,
                self.state,
                self.subpass,
                self.vertex_buffers,
                indices,
                launch,
                context.events,
                watchdog,
            )
            for call in self.source.calls(context.events):
                watchdog.poll(None)
                index_buffer, ordering = self.index_buffer, context.events.ordering
                if index_buffer and index_buffer.range and call.instance_count and ordering:
                    size = index_buffer.index_size
                    offsets = Spans.of(call.first_index * size, call.count * size)
                    ordering.fetch(
                        index_buffer.range, offsets, AccessType.INDEX_READ, context.features
                    )
                context.occlusion.samples += drawing.draw(call)


class DrawIndirect(Draw):
    name = "vkCmdDrawIndirect"


class DrawIndirectCount(Draw):
    name = "vkCmdDrawIndirectCount"


class DrawIndexed(Draw):
    name = "vkCmdDrawIndexed"
    is_indexed = True


class DrawIndexedIndirect(DrawIndexed):
    name = "vkCmdDrawIndexedIndirect"


class DrawIndexedIndirectCount(DrawIndexed):
    name = "vkCmdDrawIndexedIndirectCount"
