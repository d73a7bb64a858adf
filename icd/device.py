"""Logical devices. Each is a device group of one."""

from collections.abc import Iterator

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, advertised, entry_point, environment, registry
from vkscope.icd.counter import NativeMonitor
from vkscope.icd.instance import PhysicalDevice, check_extensions
from vkscope.runtime.base.errors import (
    InvalidInitializationError,
    InvalidUsageError,
    UnsupportedError,
)
from vkscope.runtime.capabilities import features
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device


@entry_point
def vkCreateDevice(physical_device: PhysicalDevice, info: Struct) -> Device:
    check_extensions(info.ppEnabledExtensionNames, features.DEVICE_EXTENSIONS)
    wanted = frozenset(
        name
        for struct in _feature_structs(info)
        for name, enabled in struct.members().items()
        if enabled
    )
    if missing := wanted - features.FEATURES:
        raise UnsupportedError(f"unsupported feature: {', '.join(sorted(missing))}")
    for queues in info.pQueueCreateInfos:
        _check_queues(queues.queueFamilyIndex, queues.queueCount)
    environment.refresh()  # for the plugins, which load now
    return Device(physical_device.settings, wanted, monitor=NativeMonitor())


def _feature_structs(info: Struct) -> Iterator[Struct]:
    """Those of other extensions are skipped, as they were when the application asked."""
    if info.pEnabledFeatures is not None:
        yield info.pEnabledFeatures
    for struct in info.chain():
        if struct.type_name == "VkPhysicalDeviceFeatures2":
            yield struct.features
        elif struct.type_name in registry.feature_structs() and advertised.has_struct(
            struct.type_name
        ):
            yield struct


def _check_queues(family: int, count: int) -> None:
    if family >= len(features.QUEUE_FAMILIES):
        raise InvalidInitializationError(f"there is no queue family {family}")
    if count > (offered := features.QUEUE_FAMILIES[family].count):
        raise InvalidInitializationError(
            f"{count} queues asked of family {family}, which has {offered}"
        )


@entry_point
def vkDestroyDevice(device: Device) -> None:
    device.close()
    device.addresses.release_all()


@entry_point
def vkGetDeviceGroupPeerMemoryFeatures(device: Device, heap: int, local: int, remote: int) -> int:
    return (
        constants.VK_PEER_MEMORY_FEATURE_COPY_SRC_BIT
        | constants.VK_PEER_MEMORY_FEATURE_COPY_DST_BIT
        | constants.VK_PEER_MEMORY_FEATURE_GENERIC_SRC_BIT
        | constants.VK_PEER_MEMORY_FEATURE_GENERIC_DST_BIT
    )


@entry_point
def vkCmdSetDeviceMask(command_buffer: CommandBuffer, mask: int) -> None:
    if mask != 1:
        raise InvalidUsageError(f"device mask {mask:#x} in a group of one device")
