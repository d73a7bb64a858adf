"""The instance, and its one physical device. Settings are read when an instance is created."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point, environment, registry, results
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import DriverError, ExtensionNotPresentError, failure_of, notice_of
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities import description, features, matrices

Record = Mapping[str, object]


def describe(settings: Settings) -> description.Description:
    if settings.device_profile:
        from vkscope.icd.profiles import imitation

        return imitation.describe(settings)
    return matrices.with_shapes(description.Description(description.describe(settings)))


class PhysicalDevice(Named):
    kind = "physical device"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.description = describe(settings)
        self.record = self.description.record
        self.settings = replace(settings, subgroup_size=self.record["subgroupSize"])

    def external_memory(self, handle_type: int) -> Record:
        """VkExternalMemoryProperties. A handle type is always compatible with itself."""
        is_opaque = handle_type == constants.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
        is_shared = is_opaque and "VK_KHR_external_memory_fd" in self.description.extensions
        both_ways = (
            constants.VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT
            | constants.VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT
        )
        return {
            "externalMemoryFeatures": both_ways if is_shared else 0,
            "exportFromImportedHandleTypes": handle_type if is_shared else 0,
            "compatibleHandleTypes": handle_type,
        }


class Instance(Named):
    kind = "instance"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.physical_device = PhysicalDevice(settings)


def check_extensions(wanted: Iterable[str], offered: Collection[str]) -> None:
    if missing := [name for name in wanted if name not in offered]:
        raise ExtensionNotPresentError(f"unsupported extension: {', '.join(missing)}")


def extension_properties(names: Iterable[str]) -> list[Record]:
    return [
        {"extensionName": name, "specVersion": registry.extension_version(name)}
        for name in sorted(names)
    ]


@entry_point
def vkEnumerateInstanceVersion() -> int:
    return features.API_VERSION


@entry_point
def vkEnumerateInstanceExtensionProperties(layer: str | None) -> list[Record]:
    return extension_properties(features.INSTANCE_EXTENSIONS)


@entry_point
def vkCreateInstance(info: Struct) -> Instance:
    try:
        return _instance(info)
    except DriverError as error:
        from vkscope.icd import messenger

        messenger.tell_chained(info, notice_of(failure_of("vkCreateInstance", error)))
        raise


def _instance(info: Struct) -> Instance:
    check_extensions(info.ppEnabledExtensionNames, features.INSTANCE_EXTENSIONS)
    environment.refresh()
    settings = Settings.from_environment()
    results.profile_record.clear()
    if settings.device_profile:
        from vkscope.icd.profiles import imitation

        imitation.announce(settings)
        results.profile_record.update(imitation.describe(settings).record)
    return Instance(settings)


@entry_point
def vkDestroyInstance(instance: Instance) -> None:
    if messages.listeners:
        from vkscope.icd import messenger

        messenger.forget(instance)


@entry_point
def vkEnumeratePhysicalDevices(instance: Instance) -> list[PhysicalDevice]:
    return [instance.physical_device]


@entry_point
def vkEnumeratePhysicalDeviceGroups(instance: Instance) -> list[Record]:
    return [{"physicalDevices": [instance.physical_device]}]
