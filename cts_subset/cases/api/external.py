"""Memory and semaphores that two devices share through opaque file descriptors."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.harness import Buffer, Device, barrier, ffi, vk
from vkscope.cts_subset.harness.resources import BUFFER_USAGE, COHERENT
from vkscope.cts_subset.verdicts import Skip

MEMORY, SEMAPHORE = "VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd"
OPAQUE = vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
SIZE = 4096


def shared_buffer(device: Device, descriptor: int | None = None) -> tuple[Any, Any]:
    """A buffer and its memory, which is imported from `descriptor` or else can be exported."""
    external = vk.VkExternalMemoryBufferCreateInfo(handleTypes=OPAQUE)
    buffer = device.create("Buffer", pNext=external, size=SIZE, usage=BUFFER_USAGE)
    needs = vk.vkGetBufferMemoryRequirements(device.handle, buffer)
    chain = vk.VkExportMemoryAllocateInfo(handleTypes=OPAQUE)
    if descriptor is not None:
        chain = vk.VkImportMemoryFdInfoKHR(handleType=OPAQUE, fd=descriptor)
    memory = device.allocate(needs.size, COHERENT, needs.memoryTypeBits, chain)
    vk.vkBindBufferMemory(device.handle, buffer, memory, 0)
    return buffer, memory


def export(device: Device, kind: str, handle: Any) -> int:
    """`kind` is Memory or Semaphore."""
    info = getattr(vk, f"Vk{kind}GetFdInfoKHR")(handleType=OPAQUE, **{kind.lower(): handle})
    descriptor = ffi.new("int *")
    expect.equal(device.call(f"vkGet{kind}FdKHR", device.handle, info, descriptor), 0)
    return int(descriptor[0])


def semaphore(
    device: Device, descriptor: int | None = None, *, timeline: bool = False, flags: int = 0
) -> Any:
    chain = vk.VkSemaphoreTypeCreateInfo(semaphoreType=1) if timeline else None
    if descriptor is None:
        chain = vk.VkExportSemaphoreCreateInfo(pNext=chain, handleTypes=OPAQUE)
    made = device.create("Semaphore", pNext=chain)
    if descriptor is not None:
        info = vk.VkImportSemaphoreFdInfoKHR(
            semaphore=made, flags=flags, handleType=OPAQUE, fd=descriptor
        )
        expect.equal(device.call("vkImportSemaphoreFdKHR", device.handle, info), 0)
    return made


def submit(device: Device, *commands: Any, wait: Any = None, signal: Any = None) -> Any:
    return device.submit(
        *commands,
        pWaitSemaphores=wait and [wait],
        pWaitDstStageMask=wait and [vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT],
        pSignalSemaphores=signal and [signal],
    )


def copied_out(device: Device, buffer: Any, wait: Any = None) -> Any:
    result = Buffer(device, np.zeros(SIZE // 4, np.uint32))
    with device.record() as commands:
        barrier(commands)
        vk.vkCmdCopyBuffer(commands, buffer, result.handle, 1, [vk.VkBufferCopy(size=SIZE)])
        barrier(commands)
    device.wait(submit(device, commands, wait=wait))
    return result.read()


@case(MEMORY)
def memory_outlives_its_exporter(device: Device) -> None:
    info = vk.VkPhysicalDeviceExternalBufferInfo(usage=BUFFER_USAGE, handleType=OPAQUE)
    answer = vk.VkExternalBufferProperties()
    device.call("vkGetPhysicalDeviceExternalBufferProperties", device.physical, info, answer)
    expect.equal(answer.externalMemoryProperties.externalMemoryFeatures & 6, 6)
    with Device(device.instance, MEMORY) as other:
        buffer, memory = shared_buffer(other)
        with other.execute() as commands:
            vk.vkCmdFillBuffer(commands, buffer, 0, SIZE, 77)
        descriptor = export(other, "Memory", memory)
    expect.equal(copied_out(device, shared_buffer(device, descriptor)[0]), [77] * (SIZE // 4))


def _can_share(device: Device, *, timeline: bool) -> None:
    kind = vk.VkSemaphoreTypeCreateInfo(semaphoreType=int(timeline))
    info = vk.VkPhysicalDeviceExternalSemaphoreInfo(pNext=kind, handleType=OPAQUE)
    answer = vk.VkExternalSemaphoreProperties()
    device.call("vkGetPhysicalDeviceExternalSemaphoreProperties", device.physical, info, answer)
    if answer.externalSemaphoreFeatures != 3:
        raise Skip("needs semaphores that are shared by opaque descriptors")


@case(MEMORY, SEMAPHORE, permanence=("permanent", "temporary"))
def binary_semaphore_orders_two_devices(device: Device, permanence: str) -> None:
    _can_share(device, timeline=False)
    with Device(device.instance, MEMORY, SEMAPHORE) as other:
        (theirs, memory), signal = shared_buffer(other), semaphore(other)
        ours, _ = shared_buffer(device, export(other, "Memory", memory))
        flags = vk.VK_SEMAPHORE_IMPORT_TEMPORARY_BIT if permanence == "temporary" else 0
        wait = semaphore(device, export(other, "Semaphore", signal), flags=flags)
        with other.record() as commands:
            vk.vkCmdFillBuffer(commands, theirs, 0, SIZE, 5)
        submit(other, commands, signal=signal)
        expect.equal(copied_out(device, ours, wait), [5] * (SIZE // 4))
        # A temporary import has ended, so the two are now separate, and each can be signalled.
        submit(other, signal=signal)
        if permanence == "temporary":
            submit(device, signal=wait)
            other.wait(submit(other, wait=signal))
        device.wait(submit(device, wait=wait))


@case(SEMAPHORE, "timelineSemaphore")
def timeline_has_one_value(device: Device) -> None:
    _can_share(device, timeline=True)
    with Device(device.instance, SEMAPHORE, "timelineSemaphore") as other:
        theirs = semaphore(other, timeline=True)
        ours = semaphore(device, export(other, "Semaphore", theirs), timeline=True)
        value = ffi.new("uint64_t *")
        for number, (one, signalled), (two, asked) in (
            (3, (other, theirs), (device, ours)),
            (8, (device, ours), (other, theirs)),
        ):
            info = vk.VkSemaphoreSignalInfo(semaphore=signalled, value=number)
            one.call("vkSignalSemaphore", one.handle, info)
            two.call("vkGetSemaphoreCounterValue", two.handle, asked, value)
            expect.equal(value[0], number)
