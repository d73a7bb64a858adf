"""An instance, and what its first physical device offers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from vkscope.cts_subset.harness import features
from vkscope.cts_subset.harness.binding import ffi, plain, vk
from vkscope.cts_subset.harness.census import Census
from vkscope.cts_subset.harness.features import FeatureStructure
from vkscope.cts_subset.verdicts import Skip


class Instance:
    """`VK_DRIVER_FILES` chooses the driver, which must have Vulkan 1.1 or later."""

    census: Census | None = None  # If set, its devices count their compute pipelines there.

    def __init__(
        self, extensions: Sequence[str] = (), layers: Sequence[str] = (), chain: Any = None
    ) -> None:
        if extensions:
            lists = map(vk.vkEnumerateInstanceExtensionProperties, [None, *layers])
            offered = {each.extensionName for listed in lists for each in listed}
            if missing := sorted(set(extensions) - offered):
                raise Skip(f"needs {', '.join(missing)}")
        info = vk.VkInstanceCreateInfo(
            pNext=chain,
            pApplicationInfo=vk.VkApplicationInfo(apiVersion=features.V1_3),
            ppEnabledExtensionNames=list(extensions),
            ppEnabledLayerNames=list(layers),
        )
        self.handle = vk.vkCreateInstance(info, None)
        self.physical = vk.vkEnumeratePhysicalDevices(self.handle)[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        vk.vkDestroyInstance(self.handle, None)

    def raw(self, command: str) -> Any:
        """Any command as its C function: pointers are the caller's, and the result is a number."""
        address = vk.lib.vkGetInstanceProcAddr(self.handle, command.encode())
        if not address:
            raise Skip(f"needs {command}")
        return ffi.cast(f"PFN_{command}", address)

    def query(self, structure: str) -> dict[str, Any]:
        """The members of one structure that extends `VkPhysicalDeviceProperties2`."""
        answer = getattr(vk, structure)()
        root = vk.VkPhysicalDeviceProperties2(pNext=answer)
        vk.vkGetPhysicalDeviceProperties2(self.physical, root)
        return dict(plain(answer))

    @cached_property
    def _base_properties(self) -> dict[str, Any]:
        answer = ffi.new("VkPhysicalDeviceProperties*")
        vk.lib.vkGetPhysicalDeviceProperties(self.physical, answer)
        return dict(plain(answer[0]))

    @cached_property
    def version(self) -> int:
        return int(min(self._base_properties["apiVersion"], features.V1_3))

    @cached_property
    def extensions(self) -> frozenset[str]:
        listed = vk.vkEnumerateDeviceExtensionProperties(self.physical, None)
        return frozenset(each.extensionName for each in listed)

    def _knows(self, core: int | None, extension: str | None) -> bool:
        return (core is not None and self.version >= core) or extension in self.extensions

    @cached_property
    def properties(self) -> dict[str, Any]:
        """Properties and limits of every structure, flat, by member name."""
        found = self._base_properties | self._base_properties["limits"]
        for structure, core, extension in features.PROPERTY_STRUCTURES:
            if self._knows(core, extension):
                found |= self.query(structure)
        return dict(found)

    @cached_property
    def feature_homes(self) -> dict[str, FeatureStructure]:
        known = [s for s in features.FEATURE_STRUCTURES if self._knows(s.core, s.extension)]
        return {name: s for s in [*reversed(known), features.BASE_FEATURES] for name in s.members}

    @cached_property
    def features(self) -> frozenset[str]:
        """The names of the supported features."""
        supported: set[str] = set()
        for home in set(self.feature_homes.values()):
            root = words = home.new()
            if home is not features.BASE_FEATURES:
                root = features.BASE_FEATURES.new()
                features.header(root).pNext = features.header(words)
            pointer = ffi.cast("VkPhysicalDeviceFeatures2*", root)
            vk.lib.vkGetPhysicalDeviceFeatures2(self.physical, pointer)
            supported.update(name for name, present in home.read(words).items() if present)
        return frozenset(supported)

    @cached_property
    def queue_families(self) -> Any:
        return vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical)

    @cached_property
    def memory_types(self) -> list[int]:
        """Each memory type's property flags."""
        memory = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        return [memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)]

    def supports(self, requirement: str) -> bool:
        """Whether a requirement is met. It is one of:

        a feature (`shaderInt64`), an extension (`VK_KHR_push_descriptor`), a boolean property
        (`shaderDenormPreserveFloat32`), a least limit (`maxComputeWorkGroupInvocations>=256`), a
        flag (`supportedStages&32`), a class of subgroup operations (`subgroup.shuffle_relative`),
        or a version (`vulkan1.3`).
        """
        if requirement.startswith("VK_"):
            return self._knows(features.PROMOTED.get(requirement), requirement)
        if requirement.startswith("vulkan1."):
            return self.version >> 12 & 0x3FF >= int(requirement.removeprefix("vulkan1."))
        if requirement.startswith("subgroup."):
            bit = features.SUBGROUP_OPERATIONS.index(requirement.removeprefix("subgroup."))
            return bool(self.properties["supportedOperations"] >> bit & 1)
        if "&" in requirement:
            name, _, bits = requirement.partition("&")
            return bool(self.properties.get(name, 0) & int(bits))
        name, _, least = requirement.partition(">=")
        return name in self.features or bool(self.properties.get(name, 0) >= int(least or 1))

    def require(self, *requirements: str) -> None:
        if missing := [name for name in dict.fromkeys(requirements) if not self.supports(name)]:
            raise Skip(f"needs {', '.join(missing)}")
