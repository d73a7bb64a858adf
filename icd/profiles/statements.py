"""What a profile states, flat and typed as the registry types each member.

Exporters differ in their spelling: 64-bit numbers may be strings, and a structure may have its
extension's name or its core one. What is newer than our registry is passed over.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from vkscope.icd import constants
from vkscope.icd.boundary import advertised, registry
from vkscope.icd.boundary.registry import Field
from vkscope.icd.profiles import promises
from vkscope.icd.profiles.document import Json, Profile, ProfileError, expect, shown

_TILINGS = ("linearTilingFeatures", "optimalTilingFeatures", "bufferFeatures")
_WRAPPERS = {
    "VkPhysicalDeviceFeatures2": "features",
    "VkPhysicalDeviceProperties2": "properties",
    "VkPhysicalDeviceMemoryProperties2": "memoryProperties",
    "VkFormatProperties2": "formatProperties",
    "VkQueueFamilyProperties2": "queueFamilyProperties",
}
_SECTIONS = {
    "extensions",
    "features",
    "formats",
    "properties",
    "queueFamiliesProperties",
    "videoProfiles",
}
_MATRIX = "VkCooperativeMatrixPropertiesKHR"
_FLATTENED = ("limits", "sparseProperties")
_RANGES = {
    "int32_t": range(-(2**31), 2**31),
    "int64_t": range(-(2**63), 2**63),
    "uint8_t": range(2**8),
    "uint32_t": range(2**32),
}
_LARGEST_FLOAT = 3.5e38
SYNONYMS = {
    "supportedStages": "subgroupSupportedStages",
    "supportedOperations": "subgroupSupportedOperations",
    "quadOperationsInAllStages": "subgroupQuadOperationsInAllStages",
}


@dataclass
class Statements:
    extensions: set[str] = field(default_factory=set)
    features: dict[str, bool] = field(default_factory=dict)
    foreign_features: set[str] = field(default_factory=set)  # in structures that we do not offer
    properties: dict[str, Any] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)  # which of the properties are sets of bits
    formats: dict[str, dict[str, int]] = field(default_factory=dict)
    queue_families: list[Json] = field(default_factory=list)
    memory: Json = field(default_factory=dict)
    matrix_shapes: list[Json] = field(default_factory=list)
    unknown: set[str] = field(default_factory=set)  # misspelt, or newer than our registry

    @classmethod
    def of(cls, profile: Profile) -> "Statements":
        stated = cls()
        stated._add(profile)
        return stated

    def _add(self, profile: Profile) -> None:
        for base in profile.bases:
            self._add(base)
        # What an older version's profile asks for may be less than this version promises.
        for name, least in promises.limits(profile.api_version[1]).items():
            if name in self.properties and name not in self.flags:
                self.properties[name] = promises.stronger(name, least, self.properties[name])
        for block in profile.blocks:
            self.unknown.update(block.keys() - _SECTIONS)
            self.extensions.update(expect(block.get("extensions", {}), dict, '"extensions"'))
            for name, members in _structures(block.get("features", {}), '"features"'):
                self._add_features(name, members)
            properties = dict(expect(block.get("properties", {}), dict, '"properties"'))
            for shape in expect(properties.pop(_MATRIX, []), list, _MATRIX):
                self.matrix_shapes.append(self._typed(_MATRIX, shape))
            for name, members in _structures(properties, '"properties"'):
                self._add_properties(name, members)
            for name, entry in expect(block.get("formats", {}), dict, '"formats"').items():
                self._add_format(name, entry)
            self._add_queue_families(block.get("queueFamiliesProperties", []))

    def _add_features(self, type_name: str, members: Json) -> None:
        if _is_offered(type_name):
            for name, value in self._typed(type_name, members).items():
                self.features[name] = value or self.features.get(name, False)
        else:
            self.foreign_features.update(name for name, value in members.items() if value is True)

    def _add_properties(self, type_name: str, members: Json) -> None:
        if type_name == "VkPhysicalDeviceMemoryProperties":
            self.memory = self._typed(type_name, members)
        elif _is_offered(type_name):
            self._merge(type_name, self._typed(type_name, members))
        elif type_name not in registry.STRUCTS:
            self.unknown.add(type_name)

    def _merge(self, type_name: str, values: Json) -> None:
        """A later block raises a limit, or adds to a set of bits."""
        for member in registry.fields(type_name):
            name, value = SYNONYMS.get(member.name, member.name), values.get(member.name)
            if value is None:
                continue
            if name in _FLATTENED:
                self._merge(member.type, value)
            elif _is_flags(member):
                self.flags.add(name)
                self.properties[name] = value | self.properties.get(name, 0)
            elif name == "deviceName" and self.properties.get(name, value) != value:
                raise ProfileError(
                    f"it has several devices: {shown(self.properties[name])} and {shown(value)}"
                )
            else:
                earlier = self.properties.get(name, value)
                self.properties[name] = promises.stronger(name, earlier, value)

    def _add_format(self, name: str, entry: object) -> None:
        bits = self.formats.setdefault(_own_name(name), dict.fromkeys(_TILINGS, 0))
        for type_name, members in _structures(entry, name):
            if type_name in ("VkFormatProperties", "VkFormatProperties3"):
                for tiling, value in self._typed(type_name, members, name).items():
                    bits[tiling] |= value

    def _add_queue_families(self, families: object) -> None:
        for family in expect(families, list, '"queueFamiliesProperties"'):
            for type_name, members in _structures(family, "a queue family"):
                if type_name == "VkQueueFamilyProperties":
                    self.queue_families.append(self._typed(type_name, members))

    def _typed(self, type_name: str, members: object, where: str = "") -> Json:
        where = where or type_name
        fields = {each.name: each for each in registry.fields(type_name) if not each.pointers}
        members = expect(members, dict, where)
        self.unknown.update(members.keys() - {each.name for each in registry.fields(type_name)})
        values = {
            name: self._value(fields[name], value, f"{where}.{name}")
            for name, value in members.items()
            if name in fields and value is not None
        }
        return {name: value for name, value in values.items() if value is not None}

    def _value(self, member: Field, value: object, where: str) -> object:
        if member.type == "char":
            return expect(value, str, where).encode(errors="replace").decode()
        if not member.shape:
            return self._element(member, value, where)
        values, (length, *_) = expect(value, list, where), member.shape
        if len(values) > length or (len(values) < length and not member.count):
            raise ProfileError(f"{where} must have {length} elements, not {len(values)}")
        return tuple(self._element(member, each, where) for each in values)

    def _element(self, member: Field, value: object, where: str) -> object:
        if member.type in registry.STRUCTS:
            return self._typed(member.type, value, where)
        if member.type == "VkDriverId" and isinstance(value, str):
            return registry.CONSTANTS.get(value)  # Exporters write scraps for one that is too new.
        if member.type == "VkBool32":
            if value not in (False, True):
                raise ProfileError(f"{where} must be true or false, not {shown(value)}")
            return bool(value)
        if _is_flags(member) and isinstance(value, list):
            bits = 0
            for name in value:
                bits |= _enumerant(expect(name, str, f"each of {where}"), where) or 0
            return bits
        if (
            isinstance(value, str)
            and value.startswith("VK_")
            and registry.is_enumeration(member.type)
        ):
            return _enumerant(value, where)
        return _number(registry.SCALARS[member.type], value, where)


def _is_offered(type_name: str) -> bool:
    return type_name in registry.STRUCTS and (
        type_name in ("VkPhysicalDeviceFeatures", "VkPhysicalDeviceProperties")
        or advertised.has_struct(type_name)
    )


def _own_name(format: str) -> str:
    """In place of an extension's name for it."""
    value = registry.CONSTANTS.get(format)
    return format if value is None else constants.name_of("VkFormat", value)


def _is_flags(member: Field) -> bool:
    return "Flags" in member.type


def _structures(section: object, where: str) -> Iterator[tuple[str, Json]]:
    for name, members in expect(section, dict, where).items():
        type_name = registry.canonical(name)
        if type_name in _WRAPPERS:
            members = expect(members, dict, name).get(_WRAPPERS[type_name], {})
            type_name = type_name.removesuffix("2")
        yield type_name, expect(members, dict, name)


def _enumerant(name: str, where: str) -> int | None:
    if not name.startswith("VK_"):
        raise ProfileError(f"{where} must hold Vulkan's names, not {shown(name)}")
    return registry.CONSTANTS.get(name)


def _number(c_type: str, value: object, where: str) -> float:
    number = math.nan
    if isinstance(value, int | float) and not isinstance(value, bool):
        number = value
    elif isinstance(value, str):
        try:
            number = float(value) if c_type == "float" else int(value, 0)
        except ValueError:
            number = math.nan
    if c_type == "float":
        if not abs(number) < _LARGEST_FLOAT:
            raise ProfileError(f"{where} must be a number, not {shown(value)}")
        return float(number)
    allowed = _RANGES.get(c_type, range(2**64))
    # An exporter that holds numbers as doubles rounds the largest one up.
    if number == allowed.stop == 2**64:
        return allowed.stop - 1
    if not allowed.start <= number < allowed.stop or number != int(number):
        raise ProfileError(
            f"{where} must be a whole number from {allowed.start} to {allowed.stop - 1}, "
            f"not {shown(value)}"
        )
    return int(number)
