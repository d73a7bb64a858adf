"""The description of a device that imitates a profile.

A profile is taken with what its version of Vulkan promises, and cut down to what we implement.
Numeric limits are never cut, since an application's arithmetic on them is part of what is tested.
"""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from vkscope.icd import constants
from vkscope.icd.boundary import registry
from vkscope.icd.profiles import document, promises
from vkscope.icd.profiles.document import Profile, ProfileError
from vkscope.icd.profiles.statements import SYNONYMS, Statements
from vkscope.runtime.base import messages
from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import MINIMUM_PROFILE, SUBGROUP_SIZES, Settings
from vkscope.runtime.capabilities import features, heap, matrices
from vkscope.runtime.capabilities.description import (
    Description,
    QueueFamily,
    QueueFlags,
    SubgroupOperations,
)
from vkscope.runtime.capabilities.description import describe as describe_ours
from vkscope.runtime.capabilities.formats import FORMAT_NAMES

_MINIMUM = Profile("vkscope minimum", (1, 3, 204), [])
_MOST_NAMED = 3
# These tell of the driver that is really running, and of how its clock and its pointers behave.
_OURS = frozenset(
    """apiVersion conformanceVersion deviceLUID deviceLUIDValid deviceNodeMask deviceUUID driverInfo
    driverUUID pipelineCacheUUID sparseAddressSpaceSize timestampPeriod""".split()  # noqa: SIM905
)
_HINTS = ("Accelerated", "Native")  # the endings of properties that say only what is fast
_ALIGNMENTS = (
    "minStorageBufferOffsetAlignment",
    "minTexelBufferOffsetAlignment",
    "minUniformBufferOffsetAlignment",
    "nonCoherentAtomSize",
)
# Reported as the profile has them, though work beyond our own is refused.
_FIXED = (
    "maxBoundDescriptorSets",
    "maxComputeSharedMemorySize",
    "maxComputeWorkGroupInvocations",
    "maxPushConstantsSize",
    "maxPushDescriptors",
    "maxStorageBufferRange",
)
_TRANSFER = sum(constants.value_of(f"VK_FORMAT_FEATURE_TRANSFER_{x}_BIT") for x in ("SRC", "DST"))
_MEMORY_FLAGS = {
    "device_local": constants.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    "host_visible": constants.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    "host_coherent": constants.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    "host_cached": constants.VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
}


@dataclass
class _Omissions:
    counted: dict[str, Collection[str]] = field(default_factory=dict)  # names, by their noun
    others: list[str] = field(default_factory=list)

    def line(self, *, is_whole: bool) -> str:
        parts = []
        for noun, names in self.counted.items():
            ordered = sorted(names, key=lambda name: (not name.startswith("VK_KHR"), name))
            if not is_whole and len(ordered) > _MOST_NAMED:
                ordered[_MOST_NAMED:] = ["..."]
            if names:
                plural = "" if len(names) == 1 else "s"
                parts.append(f"{len(names)} {noun}{plural} ({', '.join(ordered)})")
        is_cut = not is_whole and any(len(each) > _MOST_NAMED for each in self.counted.values())
        return "; ".join([*parts, *self.others]) + (". --verbose names them all" if is_cut else "")


@functools.cache
def _imitate(settings: Settings) -> tuple[Description, _Omissions]:
    source = settings.device_profile
    assert source
    try:
        profile = _MINIMUM if source == MINIMUM_PROFILE else document.read(source)
        imitation = _Imitation(profile, settings)
        return imitation.description(), imitation.omissions
    except ProfileError as error:
        raise InitializationError(f"device profile {source}: {error}") from None


def describe(settings: Settings) -> Description:
    """Raises InitializationError, which names what is wrong with the file."""
    return _imitate(settings)[0]


@functools.cache
def announce(settings: Settings) -> None:
    """Say what was left out, once in a process."""
    description, omissions = _imitate(settings)
    if line := omissions.line(is_whole=settings.verbose):
        messages.say(f"imitating {description.record['deviceName']}, but left out: {line}")


class _Imitation:
    def __init__(self, profile: Profile, settings: Settings) -> None:
        self._profile, self._settings = profile, settings
        self._stated = Statements.of(profile)
        self._ours: Mapping[str, Any] = describe_ours(settings)
        self.omissions = _Omissions()
        self._version = features.version(*profile.api_version)

    def description(self) -> Description:
        extensions = self._extensions()
        offered = self._features(extensions)
        record = {**self._properties(), **{name: name in offered for name in features.FEATURES}}
        memory_types, heaps = self._memory()
        self.omissions.counted["unknown name"] = self._stated.unknown
        stated = Description(
            record,
            extensions,
            self._queue_families(),
            memory_types,
            heaps,
            formats=self._formats(offered),
            matrix_shapes=tuple(self._stated.matrix_shapes) or None,
            profile=self._settings.device_profile,
        )
        settled = matrices.with_shapes(stated)
        self.omissions.counted["matrix shape"] = [
            "x".join(str(each.get(f"{side}Size", 0)) for side in "MNK")
            for each in stated.matrix_shapes or ()
            if each not in (settled.matrix_shapes or ())
        ]
        for name in stated.extensions - settled.extensions:
            self.omissions.others.append(f"{name}, for want of a matrix shape that we can run")
        return settled

    def _extensions(self) -> frozenset[str]:
        stated = self._stated.extensions
        if self._profile is _MINIMUM:
            return frozenset({"VK_KHR_swapchain"})  # or nothing could be shown
        kept = (features.DEVICE_EXTENSIONS | features.DESCRIPTIVE_EXTENSIONS) & stated
        self.omissions.counted["extension"] = stated - kept - features.INSTANCE_EXTENSIONS
        return kept

    def _features(self, extensions: frozenset[str]) -> frozenset[str]:
        stated = self._stated
        required = registry.required_features(registry.present(self._version, extensions))
        wanted = dict.fromkeys({"robustBufferAccess", *required}, True) | stated.features
        present = frozenset(name for name, value in wanted.items() if value)
        self.omissions.counted["feature"] = (present | stated.foreign_features) - features.FEATURES
        return present & features.FEATURES

    def _properties(self) -> dict[str, Any]:
        ours, stated = self._ours, self._stated
        record = {**ours, **promises.limits(self._profile.api_version[1])}
        record["deviceName"] = self._profile.name
        lacking = []
        for name, value in stated.properties.items():
            if name in _OURS or (name == "deviceType" and not self._takes_type(value)):
                continue
            if name in stated.flags:
                record[name] = value & ours.get(name, 0)
            elif isinstance(value, bool) and not name.endswith(_HINTS):
                record[name] = value and bool(ours.get(name))
                if value and not record[name] and name.startswith("shader"):
                    lacking.append(name)
            else:
                record[name] = value
        self.omissions.counted["float control"] = lacking
        has_type = "deviceType" in stated.properties or "device_type" in self._settings.given
        if "vendorID" in stated.properties and not has_type:
            self.omissions.others.append("the type, which the file lacks (give --device-type)")
        record["apiVersion"] = self._api_version()
        self._settle_subgroups(record)
        self._settle_limits(record)
        return record | {old: record[new] for old, new in SYNONYMS.items()}

    def _api_version(self) -> int:
        if self._version >> 12 <= features.API_VERSION >> 12:
            return self._version
        self.omissions.others.append(f"Vulkan 1.{self._profile.api_version[1]}")
        return features.API_VERSION

    def _takes_type(self, device_type: int) -> bool:
        if "device_type" in self._settings.given:
            return False
        if device_type == constants.VK_PHYSICAL_DEVICE_TYPE_CPU:
            self.omissions.others.append("the type CPU, which some applications hide")
            return False
        return True

    def _settle_subgroups(self, record: dict[str, Any]) -> None:
        def nearest(size: int) -> int:
            return min(SUBGROUP_SIZES, key=lambda each: abs(each - size))

        stated = self._stated.properties
        size = nearest(record["subgroupSize"])
        if "subgroup_size" in self._settings.given:
            size = self._settings.subgroup_size
        elif size != record["subgroupSize"]:
            self.omissions.others.append(f"subgroups of {record['subgroupSize']} (they are {size})")
        record["subgroupSize"] = size
        record["minSubgroupSize"] = min(size, nearest(stated.get("minSubgroupSize") or size))
        record["maxSubgroupSize"] = max(size, nearest(stated.get("maxSubgroupSize") or size))
        if "maxComputeWorkgroupSubgroups" not in stated:
            most = record["maxComputeWorkGroupInvocations"] // record["minSubgroupSize"]
            record["maxComputeWorkgroupSubgroups"] = most
        if self._profile.api_version >= (1, 4, 0):
            record["subgroupSupportedOperations"] |= (
                SubgroupOperations.CLUSTERED
                | SubgroupOperations.ROTATE
                | SubgroupOperations.ROTATE_CLUSTERED
            )

    def _settle_limits(self, record: dict[str, Any]) -> None:
        for name in _ALIGNMENTS:
            if record[name].bit_count() != 1:
                raise ProfileError(f"{name} must be a power of two, not {record[name]}")
        for kind in ("storage", "uniform"):
            if not self._stated.properties.get(name := f"{kind}TexelBufferOffsetAlignmentBytes"):
                record[name] = record["minTexelBufferOffsetAlignment"]
        record["minMemoryMapAlignment"] = min(record["minMemoryMapAlignment"], heap.MAP_ALIGNMENT)
        if higher := [f"{x} {self._ours[x]}" for x in _FIXED if record[x] > self._ours[x]]:
            self.omissions.others.append(f"work beyond our own {', '.join(higher)}")

    def _formats(self, offered: frozenset[str]) -> dict[int, Mapping[str, int]]:
        stated = self._stated.formats
        names = [name.removeprefix("VK_FORMAT_") for name in stated if any(stated[name].values())]
        self.omissions.counted["format"] = set(names).difference(FORMAT_NAMES)
        promised = promises.formats(offered)
        depth = constants.VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT
        for pair in promises.DEPTH_CHOICES:
            if not any(stated.get(x, {}).get("optimalTilingFeatures", 0) & depth for x in pair):
                promised[pair[0]] = depth | promised.get(pair[0], 0)
        formats: dict[int, Mapping[str, int]] = {}
        for name in (stated.keys() | promised.keys()) & registry.CONSTANTS.keys():
            bits, least = stated.get(name, {}), promised.get(name, 0)
            in_buffers = least & promises.BUFFER_FEATURES
            merged = {
                "linearTilingFeatures": bits.get("linearTilingFeatures", 0),
                "optimalTilingFeatures": bits.get("optimalTilingFeatures", 0) | least - in_buffers,
                "bufferFeatures": bits.get("bufferFeatures", 0) | in_buffers,
            }
            formats[constants.value_of(name)] = {
                tiling: _with_implied(each, offered) for tiling, each in merged.items()
            }
        return formats

    def _queue_families(self) -> tuple[QueueFamily, ...]:
        families = []
        for family in self._stated.queue_families:
            flags = QueueFlags(family.get("queueFlags", 0) & sum(QueueFlags))
            if flags and (count := family.get("queueCount", 1)):
                families.append(QueueFamily(flags | QueueFlags.TRANSFER, count))
        if not any(QueueFlags.COMPUTE in each.flags for each in families):
            families.insert(0, QueueFamily(QueueFlags(sum(QueueFlags)), count=1))
        return tuple(families)

    def _memory(self) -> tuple[tuple[heap.MemoryType, ...], tuple[heap.Heap, ...]]:
        memory = self._stated.memory
        if not memory:
            return heap.MEMORY_TYPES, heap.HEAPS
        local = constants.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT
        stated = memory.get("memoryHeaps", ())[: memory.get("memoryHeapCount")]
        heaps = tuple(
            heap.Heap(each.get("size", 0), bool(each.get("flags", 0) & local), number)
            for number, each in enumerate(stated)
        )
        if empty := [each.number for each in heaps if not each.size]:
            raise ProfileError(f"memory heap {empty[0]} has no size")
        types = []
        for each in memory.get("memoryTypes", ())[: memory.get("memoryTypeCount")]:
            flags, index = each.get("propertyFlags", 0), each.get("heapIndex", 0)
            if index >= len(heaps):
                raise ProfileError(f"a memory type is in heap {index}, and there are {len(heaps)}")
            if not flags & ~sum(_MEMORY_FLAGS.values()):  # not lazily allocated, nor protected
                has = {name: bool(flags & bit) for name, bit in _MEMORY_FLAGS.items()}
                types.append(heap.MemoryType(heap=heaps[index], **has))
        if not any(each.host_visible and each.host_coherent for each in types):
            raise ProfileError("no memory type is host-visible and coherent, and one must be")
        return tuple(types), heaps


def _with_implied(bits: int, offered: frozenset[str]) -> int:
    """Older exporters know only the first 31 bits, and Vulkan 1.0 had none for transfers."""
    if bits & constants.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT:
        bits |= _TRANSFER | constants.VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_DEPTH_COMPARISON_BIT
    is_storage = bits & (
        constants.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT
        | constants.VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT
    )
    for access in ("Read", "Write"):
        if is_storage and f"shaderStorageImage{access}WithoutFormat" in offered:
            name = f"VK_FORMAT_FEATURE_2_STORAGE_{access.upper()}_WITHOUT_FORMAT_BIT"
            bits |= constants.value_of(name)
    return bits
