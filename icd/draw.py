"""Draws, and the buffers that they take vertices and indices from."""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import entry_point
from vkscope.icd.buffer import buffer_range
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.commands import draw
from vkscope.runtime.commands.command_buffer import CommandBuffer, IndexBuffer
from vkscope.runtime.graphics.assembly import Call
from vkscope.runtime.resources.memory.allocation import MemoryRange
from vkscope.runtime.resources.memory.buffer import Buffer

_INDEX_SIZES = {
    constants.VK_INDEX_TYPE_UINT8: 1,
    constants.VK_INDEX_TYPE_UINT16: 2,
    constants.VK_INDEX_TYPE_UINT32: 4,
}


@entry_point
def vkCmdBindIndexBuffer(
    recorder: CommandBuffer, buffer: Buffer | None, offset: int, type: int
) -> None:
    vkCmdBindIndexBuffer2(recorder, buffer, offset, constants.VK_WHOLE_SIZE, type)


@entry_point
def vkCmdBindIndexBuffer2(
    recorder: CommandBuffer, buffer: Buffer | None, offset: int, size: int, type: int
) -> None:
    if type not in _INDEX_SIZES:
        raise InvalidUsageError(f"indices cannot be {constants.name_of('VkIndexType', type)}")
    indices = buffer_range(buffer, offset, size) if buffer else None
    recorder.index_buffer = IndexBuffer(indices, _INDEX_SIZES[type])


@entry_point
def vkCmdBindVertexBuffers2(
    recorder: CommandBuffer,
    first: int,
    buffers: Sequence[Buffer | None],
    offsets: Sequence[int],
    sizes: Sequence[int],
    strides: Sequence[int],
) -> None:
    bindings = zip(buffers, offsets, sizes or [constants.VK_WHOLE_SIZE] * len(buffers), strict=True)
    ranges = [buffer_range(buffer, *span) if buffer else None for buffer, *span in bindings]
    recorder.vertex_buffers = {**recorder.vertex_buffers, **dict(enumerate(ranges, first))}
    if strides:
        state = recorder.dynamic_state
        state["strides"] = state.get("strides", {}) | dict(enumerate(strides, first))


@entry_point
def vkCmdBindVertexBuffers(
    recorder: CommandBuffer, first: int, buffers: Sequence[Buffer | None], offsets: Sequence[int]
) -> None:
    vkCmdBindVertexBuffers2(recorder, first, buffers, offsets, (), ())


@entry_point
def vkCmdDraw(
    recorder: CommandBuffer, count: int, instances: int, first_vertex: int, first_instance: int
) -> None:
    draw.Draw.record(recorder, draw.Direct(Call(count, instances, 0, first_vertex, first_instance)))


@entry_point
def vkCmdDrawIndexed(
    recorder: CommandBuffer,
    count: int,
    instances: int,
    first_index: int,
    vertex_offset: int,
    first_instance: int,
) -> None:
    call = Call(count, instances, first_index, vertex_offset, first_instance)
    draw.DrawIndexed.record(recorder, draw.Direct(call))


def _parameters(buffer: Buffer, offset: int, most_draws: int) -> MemoryRange:
    """With no draws to read, the offset may lie anywhere."""
    return buffer.range(offset) if most_draws else buffer.range(0, 0)


def _define_indirect(plain: type[draw.Draw], counted: type[draw.Draw]) -> None:
    """The indexed commands take just what the others do."""

    def indirect(
        recorder: CommandBuffer, buffer: Buffer, offset: int, count: int, stride: int
    ) -> None:
        plain.record(
            recorder,
            draw.Indirect(_parameters(buffer, offset, count), plain.is_indexed, count, stride),
        )

    def indirect_count(
        recorder: CommandBuffer,
        buffer: Buffer,
        offset: int,
        count_buffer: Buffer,
        count_offset: int,
        most: int,
        stride: int,
    ) -> None:
        count = count_buffer.range(count_offset, draw.COUNT.size)
        source = draw.Indirect(
            _parameters(buffer, offset, most), counted.is_indexed, most, stride, count
        )
        counted.record(recorder, source)

    indirect.__name__, indirect_count.__name__ = plain.name, counted.name
    entry_point(indirect)
    entry_point(indirect_count)


_define_indirect(draw.DrawIndirect, draw.DrawIndirectCount)
_define_indirect(draw.DrawIndexedIndirect, draw.DrawIndexedIndirectCount)
