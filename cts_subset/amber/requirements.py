"""Amber's names for features and properties, as the harness's requirements."""

import re

from vkscope.cts_subset.amber.reader import Reader
from vkscope.cts_subset.harness import features, ffi, vk

_STAGES = {
    "vertex": vk.VK_SHADER_STAGE_VERTEX_BIT,
    "tessellationControl": vk.VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT,
    "tessellationEvaluation": vk.VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT,
    "geometry": vk.VK_SHADER_STAGE_GEOMETRY_BIT,
    "fragment": vk.VK_SHADER_STAGE_FRAGMENT_BIT,
    "compute": vk.VK_SHADER_STAGE_COMPUTE_BIT,
}
_BASE = features.BASE_FEATURES.members
_OTHERS = [name for structure in features.FEATURE_STRUCTURES for name in structure.members]
_CONTROLS = [name for name, _ in ffi.typeof("VkPhysicalDeviceFloatControlsProperties").fields[4:]]

KNOWN = (
    {name: name for name in (*_BASE, *_OTHERS, *_CONTROLS)}
    | {
        re.sub("_(.)", lambda found: found[1].upper(), name): f"subgroup.{name}"
        for name in features.SUBGROUP_OPERATIONS
    }
    | {name: f"supportedStages&{bit}" for name, bit in _STAGES.items()}
)


def read_feature(reader: Reader) -> str:
    """`Structure.member` or a member alone. No driver meets an unknown member of a structure."""
    structure, _, member = reader.peek().rpartition(".")
    if not structure:
        return reader.choose(KNOWN, "a device feature")
    return KNOWN.get(member, reader.word())
