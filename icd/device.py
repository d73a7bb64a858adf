"""Logical devices. Each is a device group of one."""

from collections.abc import Iterator

from vkscope.icd import constants, heap_usage
from vkscope.icd.boundary import Struct, advertised, entry_point, environment, registry
from vkscope.icd.counter import NativeMonitor
from vkscope.icd.instance import PhysicalDevice, check_extensions
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import (
    FeatureLimitError,
    InvalidInitializationError,
    InvalidUsageError,
    UnsupportedError,
)
from vkscope.runtime.base.settings import MINIMUM_PROFILE
from vkscope.runtime.capabilities import features
from vkscope.runtime.capabilities.description import Description
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.device.device import Device


@entry_point
def vkCreateDevice(physical_device: PhysicalDevice, info: Struct) -> Device:
    description = physical_device.description
    check_extensions(info.ppEnabledExtensionNames, description.extensions)
    wanted = frozenset(
        name
        for struct in _feature_structs(info)
        for name, enabled in struct.members().items()
        if enabled
    )
    _check_features(description, wanted)
    for queues in info.pQueueCreateInfos:
        _check_queues(description, queues.queueFamilyIndex, queues.queueCount)
    environment.refresh()  # for the plugins, which load now
    device = Device(
        physical_device.settings,
        wanted,
        monitor=NativeMonitor(),
        description=description,
        extensions=frozenset(info.ppEnabledExtensionNames),
    )
    heap_usage.count(device.addresses)
    if description.profile or device.events.plugins.wants("limit_exceeded"):
        from vkscope.icd import limits

        limits.watch(device, _feature_structs(info))
    return device


def _check_features(description: Description, wanted: frozenset[str]) -> None:
    if missing := wanted - features.FEATURES:
        raise UnsupportedError(f"unsupported feature: {', '.join(sorted(missing))}")
    if unreported := sorted(name for name in wanted if not description.record[name]):
        names = ", ".join(unreported)
        if description.profile != MINIMUM_PROFILE:
            device = description.record["deviceName"]
            raise FeatureLimitError(f"{device} does not report {names}", unreported[0])
        # It stands for the least device on which the program runs at all.
        messages.say(f"vkCreateDevice: the program requires {names}, which not every device has")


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


def _check_queues(description: Description, family: int, count: int) -> None:
    if family >= len(description.queue_families):
        raise InvalidInitializationError(f"there is no queue family {family}")
    if count > (offered := description.queue_families[family].count):
        raise InvalidInitializationError(
            f"{count} queues asked of family {family}, which has {offered}"
        )


@entry_point
def vkDestroyDevice(device: Device) -> None:
    device.close()
    device.addresses.release_all()
    messages.deliver()  # while its handle still says whose it is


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
