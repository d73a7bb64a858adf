"""The instance, and its one physical device. Settings are read when an instance is created."""

from collections.abc import Collection, Iterable, Mapping

from vkscope.icd.boundary import Struct, entry_point, environment, registry
from vkscope.runtime.base.errors import ExtensionNotPresentError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities import features

Record = Mapping[str, object]


class PhysicalDevice(Named):
    kind = "physical device"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.record = features.describe(settings)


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
    check_extensions(info.ppEnabledExtensionNames, features.INSTANCE_EXTENSIONS)
    environment.refresh()
    return Instance(Settings.from_environment())


@entry_point
def vkDestroyInstance(instance: Instance) -> None:
    """Written so that looking for it does not import every other entry point."""


@entry_point
def vkEnumeratePhysicalDevices(instance: Instance) -> list[PhysicalDevice]:
    return [instance.physical_device]


@entry_point
def vkEnumeratePhysicalDeviceGroups(instance: Instance) -> list[Record]:
    return [{"physicalDevices": [instance.physical_device]}]
