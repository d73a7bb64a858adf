"""What the Vulkan registry says, from the tables that the build generated."""

import functools
import pickle
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities import features

_TABLES = pickle.loads((Path(__file__).parents[1] / "generated" / "registry.pickle").read_bytes())

TABLE_VERSION: str = _TABLES["version"]
CONSTANTS: Mapping[str, int] = _TABLES["constants"]
SCALARS: Mapping[str, str] = _TABLES["scalars"]
STRUCTS: Collection[str] = _TABLES["structs"].keys()
STRUCTURE_TYPES: Mapping[int, str] = _TABLES["structure_types"]
HANDLES: Collection[str] = _TABLES["handles"].keys()
DISPATCHABLE = frozenset(name for name, (_, is_so) in _TABLES["handles"].items() if is_so)
OBJECT_TYPES = {CONSTANTS[kind]: name for name, (kind, _) in _TABLES["handles"].items()}
GATE_INDICES = {name: index for index, name in enumerate(_TABLES["commands"])}

Requirement = Sequence[Sequence[str]]
"""Alternatives, each the versions and extensions that must all be present."""


@frozen
class Field:
    """A struct's member or a command's parameter."""

    name: str
    type: str
    pointers: int
    const: bool
    count: str | None  # the field that holds the length, or "field->member"
    count_divisor: int
    shape: Sequence[int]  # of a fixed array
    optional: bool
    optional_elements: bool
    bits: int | None


@frozen
class Offer:
    """One name under which GetProcAddr may offer a command."""

    command: str
    level: str  # "global", "instance", "physical device" or "device"
    requires: Requirement


def _row(table: str, name: str) -> Any:
    return pickle.loads(_TABLES[table][name])


def canonical(type_name: str) -> str:
    return str(_TABLES["aliases"].get(type_name, type_name))


def enumerants(enumeration: str) -> Sequence[str]:
    return list(_row("enumerations", canonical(enumeration)))


def is_enumeration(type_name: str) -> bool:
    return type_name in _TABLES["enumerations"]


@functools.cache
def fields(name: str) -> Sequence[Field]:
    """The members of a struct, or the parameters of a command."""
    table = "structs" if name in STRUCTS else "commands"
    return [Field(*field) for field in _row(table, name)["fields"]]


def result_type(command: str) -> str:
    return str(_row("commands", command)["result"])


def offer(name: str) -> Offer | None:
    row = _TABLES["command_names"].get(name)
    return Offer(*row) if row else None


def struct_requirement(name: str) -> Requirement:
    return list(_row("structs", name)["requires"])


def feature_structs() -> frozenset[str]:
    """The structs of features that may be chained to VkDeviceCreateInfo."""
    return frozenset(_TABLES["feature_structs"])


def present(api_version: int, extensions: Iterable[str]) -> frozenset[str]:
    """The names that a requirement can find in this version with these extensions."""
    minor = api_version >> 12 & 0x3FF
    return frozenset([*extensions, *(f"VK_VERSION_1_{each}" for each in range(minor + 1))])


def satisfied(requirement: Requirement, names: frozenset[str]) -> bool:
    return any(map(names.issuperset, requirement))


def extension_version(name: str) -> int:
    return int(_TABLES["extensions"][name])


def required_features(names: Iterable[str]) -> set[str]:
    """Those that every device with these versions and extensions has."""
    return {each for name in names for each in _TABLES["required_features"].get(name, "").split()}


def spirv_capabilities(
    api_version: int, extensions: Iterable[str], reported: Mapping[str, Any]
) -> frozenset[str]:
    """The capabilities that are legal on a device with this record of features and properties."""
    names = present(api_version, extensions)
    implemented = present(features.API_VERSION, features.DEVICE_EXTENSIONS)

    def enables(source: str | None, member: str, bit: str | None, homes: str | None) -> bool:
        if source:
            return source in names
        # Two vendors' features may share a name, as `cooperativeMatrix` does.
        if homes and implemented.isdisjoint(homes.split(",")):
            return False
        return bool(reported.get(member, 0) & CONSTANTS[bit or "VK_TRUE"])

    capabilities = _TABLES["capabilities"].items()
    return frozenset(name for name, ways in capabilities if any(enables(*way) for way in ways))


def enablers(capability: str) -> list[str]:
    """The features, bits, extensions and versions, of which any one makes a capability legal."""
    ways = _TABLES["capabilities"].get(capability, ())
    return [
        bit if bit and bit != "VK_TRUE" else source or member for source, member, bit, _ in ways
    ]
