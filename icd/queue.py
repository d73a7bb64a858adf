"""Queues and submission. Both generations of vkQueueSubmit become the same batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.sync import Semaphore
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.commands.base import Command
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device
from vkscope.runtime.device.queue import Queue, Submission
from vkscope.runtime.resources.barriers import PipelineStage
from vkscope.runtime.resources.sync import BinarySemaphore, Fence, Point


@dataclass(slots=True)
class _Operation:
    """VkSemaphoreSubmitInfo. A binary semaphore ignores `value`."""

    semaphore: Semaphore
    value: int
    stages: int = PipelineStage.ALL_COMMANDS

    def point(self, next_point: Callable[[BinarySemaphore, int], Point]) -> Point:
        semaphore = self.semaphore
        if isinstance(semaphore, BinarySemaphore):
            return next_point(semaphore, self.stages)
        return Point(semaphore, self.value, self.stages)


class _Batch:
    def __init__(
        self,
        buffers: Iterable[CommandBuffer],
        waits: Iterable[_Operation],
        signals: Iterable[_Operation],
    ) -> None:
        self.buffers = list(buffers)
        self.commands: list[Command] = []
        for buffer in self.buffers:
            self.commands += buffer.recording()
        self.waits = list(waits)
        self.signals = list(signals)


def _submit(queue: Queue, batches: Sequence[_Batch], fence: Fence | None) -> None:
    """Every batch has been read by now, so a refused call leaves its semaphores as they were."""
    done = fence.point if fence else None
    if done and done.reached():
        raise InvalidUsageError(f"{fence} is submitted while it is signalled: reset it first")
    last = batches[-1] if batches else _Batch((), (), ())
    for batch in batches or [last]:
        waits, signals = [], []
        for wait in batch.waits:
            waits.append(wait.point(BinarySemaphore.next_wait))
        for signal in batch.signals:
            signals.append(signal.point(BinarySemaphore.next_signal))
        if done and batch is last:
            signals.append(done)
        queue.submit(Submission(batch.commands, waits, signals, batch.buffers))


def _values(semaphores: Sequence[Semaphore], info: Struct, member: str) -> Sequence[int]:
    timelines = [each for each in semaphores if not isinstance(each, BinarySemaphore)]
    if not timelines:
        return [0] * len(semaphores)
    extension = info.find("VkTimelineSemaphoreSubmitInfo")
    values: Sequence[int] = getattr(extension, member) if extension else ()
    if len(values) != len(semaphores):
        raise InvalidUsageError(
            f"{timelines[0]} is a timeline: VkTimelineSemaphoreSubmitInfo must have "
            f"{len(semaphores)} {member}, not {len(values)}"
        )
    return values


def _batch(info: Struct) -> _Batch:
    waits, signals = info.pWaitSemaphores, info.pSignalSemaphores
    if not waits and not signals:
        return _Batch(info.pCommandBuffers, (), ())
    wait_values = _values(waits, info, "pWaitSemaphoreValues")
    return _Batch(
        info.pCommandBuffers,
        map(_Operation, waits, wait_values, info.pWaitDstStageMask),
        map(_Operation, signals, _values(signals, info, "pSignalSemaphoreValues")),
    )


def _batch2(info: Struct) -> _Batch:
    waits, signals = (
        [_Operation(each.semaphore, each.value, each.stageMask) for each in operations]
        for operations in (info.pWaitSemaphoreInfos, info.pSignalSemaphoreInfos)
    )
    return _Batch((each.commandBuffer for each in info.pCommandBufferInfos), waits, signals)


@entry_point
def vkGetDeviceQueue(device: Device, family: int, index: int) -> Queue:
    return device.queue(family, index)


@entry_point
def vkGetDeviceQueue2(device: Device, info: Struct) -> Queue | None:
    # No queue is created with flags, and only the flags of its creation find a queue.
    return None if info.flags else device.queue(info.queueFamilyIndex, info.queueIndex)


@entry_point
def vkQueueSubmit(queue: Queue, infos: Sequence[Struct], fence: Fence | None) -> None:
    _submit(queue, [*map(_batch, infos)], fence)


@entry_point
def vkQueueSubmit2(queue: Queue, infos: Sequence[Struct], fence: Fence | None) -> None:
    _submit(queue, list(map(_batch2, infos)), fence)


@entry_point
def vkQueueBindSparse(queue: Queue, infos: Sequence[Struct], fence: Fence | None) -> None:
    raise UnsupportedError("no queue supports sparse binding")


@entry_point
def vkQueueWaitIdle(queue: Queue) -> None:
    queue.wait_idle()


@entry_point
def vkDeviceWaitIdle(device: Device) -> None:
    device.wait_idle()
