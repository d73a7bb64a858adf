"""Fences, semaphores and events, as the host uses them.

shim/counter.c answers most waits, signals, resets and queries. The rest arrive here: mistakes, a
lost device, and the main thread's long waits, which Ctrl-C must be able to end.
"""

from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.counter import NativeCounter
from vkscope.icd.instance import PhysicalDevice
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.sync import (
    BinarySemaphore,
    Event,
    Fence,
    Point,
    Timeline,
    TimelineSemaphore,
    wait_on_host,
)

Semaphore = BinarySemaphore | TimelineSemaphore


class _Native(Timeline):
    @property
    def native_handle(self) -> int | None:
        return self.counter.address if isinstance(self.counter, NativeCounter) else None


class _NativeFence(Fence, _Native):
    pass


class _NativeSemaphore(TimelineSemaphore, _Native):
    pass


def _refuse_export(export: Struct | None) -> None:
    if export and export.handleTypes:
        raise UnsupportedError(f"external handle types {export.handleTypes:#x} are not supported")


def _timeline(semaphore: Semaphore) -> TimelineSemaphore:
    if not isinstance(semaphore, TimelineSemaphore):
        raise InvalidUsageError(f"{semaphore} is binary: the host can use only timeline semaphores")
    return semaphore


def _wait(device: Device, points: Sequence[Point], wait_all: bool, nanoseconds: int) -> int:
    device.events.host_wait(points)
    ordering = device.events.ordering
    if ordering and not nanoseconds:
        device.monitor.check()
        signalled = [each for each in points if ordering.poll(each.timeline) >= each.value]
        if len(signalled) < (len(points) if wait_all else 1):
            return constants.VK_TIMEOUT
    if ordering and not wait_all and len(points) > 1:
        if reached := _wait_for_any(device, points, nanoseconds / 1e9):
            ordering.any_seen(reached)
        return constants.VK_SUCCESS if reached else constants.VK_TIMEOUT
    is_met = wait_on_host(device.monitor, points, wait_all=wait_all, timeout=nanoseconds / 1e9)
    return constants.VK_SUCCESS if is_met else constants.VK_TIMEOUT


def _wait_for_any(device: Device, points: Sequence[Point], seconds: float) -> list[Point]:
    """Returns those that may have ended it, and marks none as seen."""

    def is_met() -> bool:
        return any(map(Point.reached, points))

    blocks = not is_met()
    if not device.monitor.wait(is_met, seconds):
        return []
    if blocks:  # Another thread has let work go, and which of it ends first is chance.
        device.keep_lockstep()
    return list(filter(Point.reached, points))


@entry_point
def vkCreateFence(device: Device, info: Struct) -> Fence:
    _refuse_export(info.find("VkExportFenceCreateInfo"))
    return _NativeFence(
        device.monitor, signaled=bool(info.flags & constants.VK_FENCE_CREATE_SIGNALED_BIT)
    )


@entry_point
def vkResetFences(device: Device, fences: Sequence[Fence]) -> None:
    for fence in fences:
        if ordering := device.events.ordering:
            ordering.change(fence)
        fence.reset()


@entry_point
def vkGetFenceStatus(device: Device, fence: Fence) -> int:
    signaled = _wait(device, [fence.point], True, 0) == constants.VK_SUCCESS
    return constants.VK_SUCCESS if signaled else constants.VK_NOT_READY


@entry_point
def vkWaitForFences(device: Device, fences: Sequence[Fence], wait_all: int, timeout: int) -> int:
    return _wait(device, [fence.point for fence in fences], bool(wait_all), timeout)


@entry_point
def vkCreateSemaphore(device: Device, info: Struct) -> Semaphore:
    semaphore: Semaphore
    kind = info.find("VkSemaphoreTypeCreateInfo")
    if kind and kind.semaphoreType == constants.VK_SEMAPHORE_TYPE_TIMELINE:
        semaphore = _NativeSemaphore(device.monitor, kind.initialValue)
    else:
        semaphore = BinarySemaphore(device.monitor)
    if (export := info.find("VkExportSemaphoreCreateInfo")) and export.handleTypes:
        from vkscope.icd import external

        external.make_exportable(semaphore, export.handleTypes)
    return semaphore


@entry_point
def vkGetSemaphoreCounterValue(device: Device, semaphore: Semaphore) -> int:
    timeline = _timeline(semaphore)
    device.events.host_wait([Point(timeline, timeline.counter.value)])
    ordering = device.events.ordering
    return timeline.query(ordering.poll(timeline) if ordering else None)


@entry_point
def vkSignalSemaphore(device: Device, info: Struct) -> None:
    timeline = _timeline(info.semaphore)
    ordering = device.events.ordering
    if ordering and timeline.is_shared:
        ordering.claim_signal(Point(timeline, info.value))
    timeline.signal(info.value)
    if ordering:
        ordering.note_signals([Point(timeline, info.value)])
        device.keep_lockstep()


@entry_point
def vkWaitSemaphores(device: Device, info: Struct, timeout: int) -> int:
    points = list(map(Point, map(_timeline, info.pSemaphores), info.pValues))
    return _wait(device, points, not info.flags & constants.VK_SEMAPHORE_WAIT_ANY_BIT, timeout)


@entry_point
def vkGetPhysicalDeviceExternalFenceProperties(physical: object, info: Struct) -> dict[str, int]:
    return {"externalFenceFeatures": 0}


@entry_point
def vkGetPhysicalDeviceExternalSemaphoreProperties(
    physical: PhysicalDevice, info: Struct
) -> dict[str, int]:
    is_opaque = info.handleType == constants.VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
    if not is_opaque or "VK_KHR_external_semaphore_fd" not in physical.description.extensions:
        return {"externalSemaphoreFeatures": 0}
    return {
        "externalSemaphoreFeatures": constants.VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT
        | constants.VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT,
        "exportFromImportedHandleTypes": info.handleType,
        "compatibleHandleTypes": info.handleType,
    }


@entry_point
def vkCreateEvent(device: Device, info: Struct) -> Event:
    return Event(device.monitor)


@entry_point
def vkGetEventStatus(device: Device, event: Event) -> int:
    device.monitor.check()
    if not event.signaled:
        return constants.VK_EVENT_RESET
    if ordering := device.events.ordering:
        ordering.event_seen(event)
    return constants.VK_EVENT_SET


@entry_point
def vkSetEvent(device: Device, event: Event) -> None:
    if (ordering := device.events.ordering) and not event.signaled:
        ordering.event_set_by_host(event)
    event.set()
    device.keep_lockstep()


@entry_point
def vkResetEvent(device: Device, event: Event) -> None:
    event.reset()
