"""Memory and semaphores that are shared through opaque file descriptors.

A shared semaphore's counter is in a page that every importer maps. The shim does not serve it, and
no other process can wake a waiter, so a device that has one looks again every millisecond.
"""

import ctypes
import os

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.counter import NativeCounter, raise_to
from vkscope.runtime.base.errors import (
    InvalidExternalHandleError,
    InvalidUsageError,
    UnsupportedError,
)
from vkscope.runtime.base.pages import PAGE_SIZE, Pages
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.memory.external import SharedFile
from vkscope.runtime.resources.sync import BinarySemaphore, Payload, Point, TimelineSemaphore

Semaphore = BinarySemaphore | TimelineSemaphore
OPAQUE_FD = constants.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT  # The same bit for a semaphore.
_POLL_SECONDS = 0.001

# For tools, by file. A descriptor may be imported after all of its semaphores have gone.
_shared_payloads: dict[int, Payload] = {}


class _Payload(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("value", "signals", "waits"))
    value: int
    signals: int
    waits: int


class SharedCounter:
    """What the host has observed is this process's own affair."""

    target = 0

    def __init__(self, file: SharedFile, replaced: object) -> None:
        self.file = file
        # The first counter's slot in the shim may still be the semaphore's handle.
        self.first: object = replaced.first if isinstance(replaced, SharedCounter) else replaced
        self._pages = Pages(PAGE_SIZE, file.descriptor)
        self._pages.unmap_when_unreachable()
        self.payload = _Payload.from_address(self._pages.address)
        self._observed = ctypes.c_uint64()

    @property
    def value(self) -> int:
        return self.payload.value

    @property
    def observed(self) -> int:
        return self._observed.value

    def advance(self, value: int) -> None:
        raise_to(self._pages.address, value)

    def observe(self, value: int) -> None:
        raise_to(ctypes.addressof(self._observed), value)


def _require_opaque(handle_types: int, what: str) -> None:
    if handle_types != OPAQUE_FD:
        raise UnsupportedError(
            f"{what} can be an opaque descriptor, not of types {handle_types:#x}"
        )


def _kind(semaphore: Semaphore) -> str:
    return "binary semaphore" if isinstance(semaphore, BinarySemaphore) else "timeline semaphore"


def _attach(semaphore: Semaphore, file: SharedFile) -> None:
    replaced, semaphore.payload = semaphore.counter, Payload()
    semaphore.counter = counter = SharedCounter(file, replaced)
    if isinstance(replaced, NativeCounter):
        replaced.leave_to_python()
    if isinstance(semaphore, BinarySemaphore):
        semaphore.pairing = counter.payload


def _share(device: Device, semaphore: Semaphore, file: SharedFile) -> None:
    if device.events.ordering and semaphore.payload:
        semaphore.payload = _shared_payloads.setdefault(file.identity, semaphore.payload)
    semaphore.is_shared = True
    semaphore.monitor.poll_seconds = _POLL_SECONDS


def make_exportable(semaphore: Semaphore, handle_types: int) -> None:
    _require_opaque(handle_types, "a semaphore")
    value = semaphore.counter.value
    _attach(semaphore, SharedFile.create(_kind(semaphore), PAGE_SIZE))
    semaphore.counter.advance(value)


@entry_point
def vkGetSemaphoreFdKHR(device: Device, info: Struct) -> int:
    _require_opaque(info.handleType, "a semaphore")
    semaphore = info.semaphore
    if isinstance(semaphore, BinarySemaphore):
        semaphore = semaphore.temporary or semaphore
    if not isinstance(semaphore.counter, SharedCounter):
        raise InvalidUsageError(f"{semaphore} was created without VkExportSemaphoreCreateInfo")
    if ordering := device.events.ordering:  # Its value so far is no other process's doing.
        ordering.note_signals([Point(semaphore, 0)])
    _share(device, semaphore, semaphore.counter.file)
    return semaphore.counter.file.export()


@entry_point
def vkImportSemaphoreFdKHR(device: Device, info: Struct) -> None:
    _require_opaque(info.handleType, "a semaphore")
    semaphore = target = info.semaphore
    is_temporary = info.flags & constants.VK_SEMAPHORE_IMPORT_TEMPORARY_BIT
    if is_temporary and not isinstance(semaphore, BinarySemaphore):
        raise InvalidUsageError(f"{semaphore} is a timeline, and cannot be imported temporarily")
    file = SharedFile.borrow(_kind(semaphore), PAGE_SIZE, info.fd)
    if is_temporary:
        target = BinarySemaphore(device.monitor)
    _attach(target, file)
    _share(device, target, file)
    if isinstance(semaphore, BinarySemaphore):
        semaphore.temporary = target if is_temporary else None
    os.close(info.fd)


def file_for(info: Struct) -> SharedFile | None:
    """What an allocation imports, or may export."""
    if (imported := info.find("VkImportMemoryFdInfoKHR")) and imported.handleType:
        _require_opaque(imported.handleType, "memory")
        return SharedFile.borrow("memory", info.allocationSize, imported.fd)
    export = info.find("VkExportMemoryAllocateInfo")
    if export and export.handleTypes & OPAQUE_FD:
        return SharedFile.create("memory", info.allocationSize)
    return None


@entry_point
def vkGetMemoryFdKHR(device: Device, info: Struct) -> int:
    _require_opaque(info.handleType, "memory")
    memory: Memory = info.memory
    if memory.file is None:
        raise InvalidUsageError(f"{memory} was allocated without VkExportMemoryAllocateInfo")
    descriptor = memory.file.export()
    memory.share()
    return descriptor


@entry_point
def vkGetMemoryFdPropertiesKHR(device: Device, handle_type: int, descriptor: int) -> None:
    raise InvalidExternalHandleError(
        "only opaque descriptors are supported, which have no properties"
    )
