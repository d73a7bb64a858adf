"""Recording barriers and event commands. The first generation is put in terms of the second."""

from collections.abc import Sequence
from functools import lru_cache

from vkscope.icd import constants
from vkscope.icd.boundary import Memo, Struct, entry_point
from vkscope.icd.image import subresources_of
from vkscope.runtime.commands.barriers import PipelineBarrier, ResetEvent, SetEvent, WaitEvents
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.resources.barriers import (
    Barrier,
    BufferBarrier,
    Dependency,
    ImageBarrier,
    Scope,
)
from vkscope.runtime.resources.sync import Event

Structs = Sequence[Struct]

_ARRAYS = (
    ("pMemoryBarriers", "memoryBarrierCount"),
    ("pBufferMemoryBarriers", "bufferMemoryBarrierCount"),
    ("pImageMemoryBarriers", "imageMemoryBarrierCount"),
)
_known_dependencies = Memo[Dependency]("VkBuffer", "VkImage")


def _barriers(
    memory: Structs, buffers: Structs, images: Structs, stages: tuple[int, int] | None = None
) -> Dependency:
    """The first generation gives `stages` once, for all of its barriers."""

    def scopes(info: Struct) -> tuple[Scope, Scope]:
        source, destination = stages or (info.srcStageMask, info.dstStageMask)
        return Scope(source, info.srcAccessMask), Scope(destination, info.dstAccessMask)

    def families(info: Struct) -> tuple[int, int]:
        return info.srcQueueFamilyIndex, info.dstQueueFamilyIndex

    def on_buffer(info: Struct) -> Barrier:
        buffer, offset, size = info.buffer, info.offset, info.size
        if size == constants.VK_WHOLE_SIZE:
            size = buffer.size - offset
        return BufferBarrier(*scopes(info), families(info), buffer, offset, size)

    def on_image(info: Struct) -> Barrier:
        image, layouts = info.image, (info.oldLayout, info.newLayout)
        part = subresources_of(info.subresourceRange, image)
        return ImageBarrier(*scopes(info), families(info), image, layouts, part)

    # The first generation orders execution even when it has no barriers.
    execution = [Barrier(Scope(stages[0]), Scope(stages[1]))] if stages else []
    everywhere = [Barrier(*scopes(info)) for info in memory]
    return (*execution, *everywhere, *map(on_buffer, buffers), *map(on_image, images))


def _dependency(info: Struct) -> Dependency:
    key = tuple([info.array_bytes(array, getattr(info, count)) for array, count in _ARRAYS])
    return _known_dependencies.get(key) or _known_dependencies.keep(
        key, _barriers(info.pMemoryBarriers, info.pBufferMemoryBarriers, info.pImageMemoryBarriers)
    )


@lru_cache(maxsize=256)
def _usual_barrier(source: int, written: int, destination: int, read: int) -> PipelineBarrier:
    """One memory barrier, as applications record after each dispatch. Commands can be shared."""
    return PipelineBarrier((Barrier(Scope(source, written), Scope(destination, read)),))


@entry_point
def vkCmdPipelineBarrier(
    commands: CommandBuffer,
    source: int,
    destination: int,
    flags: int,
    memory: Structs,
    buffers: Structs,
    images: Structs,
) -> None:
    if len(memory) == 1 and not buffers and not images:
        (info,) = memory
        barrier = _usual_barrier(source, info.srcAccessMask, destination, info.dstAccessMask)
    else:
        barrier = PipelineBarrier(_barriers(memory, buffers, images, (source, destination)))
    commands.record(barrier)


@entry_point
def vkCmdPipelineBarrier2(commands: CommandBuffer, info: Struct) -> None:
    commands.record(PipelineBarrier(_dependency(info)))


@entry_point
def vkCmdSetEvent(commands: CommandBuffer, event: Event, stages: int) -> None:
    commands.record(SetEvent(event, _barriers((), (), (), (stages, 0))))


@entry_point
def vkCmdSetEvent2(commands: CommandBuffer, event: Event, info: Struct) -> None:
    commands.record(SetEvent(event, _dependency(info)))


@entry_point
def vkCmdResetEvent(commands: CommandBuffer, event: Event, stages: int) -> None:
    vkCmdResetEvent2(commands, event, stages)


@entry_point
def vkCmdResetEvent2(commands: CommandBuffer, event: Event, stages: int) -> None:
    commands.record(ResetEvent(event, stages))


@entry_point
def vkCmdWaitEvents(
    commands: CommandBuffer,
    events: Sequence[Event],
    source: int,
    destination: int,
    memory: Structs,
    buffers: Structs,
    images: Structs,
) -> None:
    dependency = _barriers(memory, buffers, images, (source, destination))
    commands.record(WaitEvents(tuple(events), (dependency,) * len(events)))


@entry_point
def vkCmdWaitEvents2(commands: CommandBuffer, events: Sequence[Event], infos: Structs) -> None:
    commands.record(WaitEvents(tuple(events), tuple(map(_dependency, infos))))
