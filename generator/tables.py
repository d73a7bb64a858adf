"""The Vulkan registry, reduced to the plain tables that `vkscope.icd.boundary.registry` loads.

A requirement is a list of alternatives, each a list of versions and extensions that must all be
present. Other platforms' types and the video codecs' are left out, with whatever contains them.
"""

import ast
import functools
import pickle
import re
from typing import Any

import vulkan_object

Table = dict[str, Any]

PLATFORMS = {None, "VK_USE_PLATFORM_XCB_KHR", "VK_USE_PLATFORM_XLIB_KHR"}
C_TYPES = ["char", "int", "float", "double", "size_t"]
C_TYPES += [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
BASE_TYPES = {
    "VkBool32": "uint32_t",
    "VkSampleMask": "uint32_t",
    "VkDeviceSize": "uint64_t",
    "VkDeviceAddress": "uint64_t",
    "xcb_window_t": "uint32_t",
    "xcb_visualid_t": "uint32_t",
    "Window": "unsigned long",
    "VisualID": "unsigned long",
}
LEVELS = {"VkInstance": "instance", "VkPhysicalDevice": "physical device"}


def alternatives(expression: str) -> list[list[str]]:
    """Expand the registry's `A+(B,C)`. A term that names a feature is taken as met."""

    def expand(node: ast.expr) -> list[list[str]]:
        if not isinstance(node, ast.BinOp):
            return [[node.id] if isinstance(node, ast.Name) else []]
        left, right = expand(node.left), expand(node.right)
        if isinstance(node.op, ast.Add):
            return left + right
        return [first + second for first in left for second in right]

    python = expression.replace("+", "*").replace(",", "+").replace("::", ".")
    return expand(ast.parse(python, mode="eval").body)


def requirement(*definitions: dict[str, str | None]) -> list[list[str]]:
    return [
        terms
        for definition in definitions
        for source, condition in definition.items()
        for terms in alternatives(f"{source}+({condition})" if condition else source)
    ]


def stored(tables: Table) -> bytes:
    """A pickle, in which the rows of the large tables are pickles, to be loaded when first used."""
    encode = functools.partial(pickle.dumps, protocol=5)  # Any Python may be the one that reads it.
    large = {
        table: {name: encode(row) for name, row in tables[table].items()}
        for table in ("structs", "commands", "enumerations")
    }
    return encode(tables | large)


class Reduction:
    def __init__(self) -> None:
        self.vk: Any = vulkan_object.get_vulkan_object()
        vk = self.vk
        groups = [vk.structs, vk.handles, vk.enums, vk.bitmasks, vk.flags]
        self.aliases: dict[str, str] = {
            alias: item.name
            for group in groups
            for item in group.values()
            for alias in item.aliases
        }
        self.scalars = (
            {name: name for name in C_TYPES}
            | BASE_TYPES
            | dict.fromkeys(vk.enums, "int32_t")
            | dict.fromkeys(vk.handles, "uint64_t")
            | {name: f"uint{item.bitWidth}_t" for name, item in (vk.bitmasks | vk.flags).items()}
        )

    def canonical(self, type_name: str) -> str:
        return self.aliases.get(type_name, type_name)

    def declarable(self, type_name: str) -> bool:
        if struct := self.vk.structs.get(self.canonical(type_name)):
            return self.complete(struct.protect, struct.members)
        return self.canonical(type_name) in self.scalars

    def complete(self, platform: str | None, members: list[Any]) -> bool:
        return platform in PLATFORMS and all(
            member.pointer or self.declarable(member.type) for member in members
        )

    def field(self, member: Any) -> list[Any]:
        """A member or parameter, in the order of `registry.Field`."""
        opaque = not self.declarable_target(member)
        count = re.fullmatch(
            r"\(?([a-z]\w*(?:->\w+)?)(?: \+ 31\))?(?: / (\d+))?", member.length or ""
        )
        return [
            member.name,
            "void" if opaque else self.canonical(member.type),
            member.fullType.count("*") or int(member.pointer),
            # An opaque object of the window system is an input, const or not.
            member.const or (opaque and member.type != "void"),
            count and count[1],
            int(count[2] or 1) if count else 1,
            [
                int(size) if size.isdigit() else self.vk.constants[size].value
                for size in member.fixedSizeArray
            ],
            member.optional or member.noAutoValidity,
            member.optionalPointer or member.noAutoValidity,
            getattr(member, "bitFieldWidth", None),
        ]

    def declarable_target(self, member: Any) -> bool:
        return not member.pointer or self.declarable(member.type)

    def structs(self) -> Table:
        return {
            name: {
                "fields": [self.field(member) for member in struct.members],
                "union": struct.union,
                "requires": requirement(
                    struct.definingRequirements,
                    *(self.vk.aliasTypeRequirements.get(alias, {}) for alias in struct.aliases),
                ),
            }
            for name, struct in self.vk.structs.items()
            if self.declarable(name)
        }

    def commands(self) -> tuple[Table, Table]:
        """Each command's signature, and each name under which one is offered."""
        signatures: Table = {}
        names: Table = {}
        for name, command in self.vk.commands.items():
            if not self.complete(command.protect, command.params):
                continue
            first = command.params[0].type
            level = LEVELS.get(first, "device") if first in self.vk.handles else "global"
            names[name] = [command.alias or name, level, requirement(command.definingRequirements)]
            if not command.alias:
                result = command.returnType
                signatures[name] = {
                    "result": "uint64_t" if result == "PFN_vkVoidFunction" else result,
                    "fields": [self.field(parameter) for parameter in command.params],
                }
        signatures["vk_icdGetPhysicalDeviceProcAddr"] = signatures["vkGetInstanceProcAddr"]
        return signatures, names

    def enumerations(self) -> dict[str, list[Any]]:
        return {name: enum.fields for name, enum in self.vk.enums.items()} | {
            name: bitmask.flags for name, bitmask in self.vk.bitmasks.items()
        }

    def constants(self) -> Table:
        return {name: constant.value for name, constant in self.vk.constants.items()} | {
            name: item.value
            for items in self.enumerations().values()
            for item in items
            for name in (item.name, *item.aliases)
        }

    def tables(self) -> Table:
        vk = self.vk
        commands, command_names = self.commands()
        structs, constants = self.structs(), self.constants()
        return {
            "scalars": self.scalars,
            "aliases": self.aliases,
            "constants": constants,
            "enumerations": {
                name: [item.name for item in items] for name, items in self.enumerations().items()
            },
            "handles": {name: [item.type, item.dispatchable] for name, item in vk.handles.items()},
            "structs": structs,
            "structure_types": {
                constants[kind]: name for name in structs if (kind := vk.structs[name].sType)
            },
            "feature_structs": [
                name for name in structs if "VkPhysicalDeviceFeatures2" in vk.structs[name].extends
            ],
            "commands": commands,
            "command_names": command_names,
            "extensions": {name: item.specVersionValue for name, item in vk.extensions.items()},
            "required_features": {
                name: " ".join(features)
                for name, item in (vk.versions | vk.extensions).items()
                # A comma separates alternatives, none of which is sure.
                if (
                    features := sorted(
                        {
                            x.field
                            for x in item.featureRequirement
                            if not x.depends and "," not in x.field
                        }
                    )
                )
            },
            "capabilities": {
                item.name: [
                    [
                        way.version or way.extension,
                        way.feature or way.member,
                        way.value,
                        way.requires,
                    ]
                    for way in item.enable
                ]
                for item in vk.spirv
                if item.capability
            },
        }
