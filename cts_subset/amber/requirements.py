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

# What a device must offer for each of these SPIR-V extensions, which scripts often leave unsaid.
SPIRV_EXTENSIONS = {
    "SPV_EXT_demote_to_helper_invocation": "shaderDemoteToHelperInvocation",
    "SPV_EXT_shader_stencil_export": "VK_EXT_shader_stencil_export",
    "SPV_KHR_terminate_invocation": "shaderTerminateInvocation",
    "SPV_EXT_shader_atomic_float_add": "VK_EXT_shader_atomic_float",
    "SPV_EXT_shader_atomic_float_min_max": "VK_EXT_shader_atomic_float2",
    "SPV_EXT_shader_atomic_float16_add": "VK_EXT_shader_atomic_float2",
    "SPV_EXT_shader_image_int64": "VK_EXT_shader_image_atomic_int64",
    "SPV_KHR_cooperative_matrix": "cooperativeMatrix",
    "SPV_KHR_expect_assume": "shaderExpectAssume",
    "SPV_KHR_float_controls2": "shaderFloatControls2",
    "SPV_KHR_maximal_reconvergence": "shaderMaximalReconvergence",
    "SPV_KHR_shader_clock": "VK_KHR_shader_clock",
    "SPV_KHR_subgroup_rotate": "shaderSubgroupRotate",
    "SPV_KHR_subgroup_uniform_control_flow": "shaderSubgroupUniformControlFlow",
    "SPV_KHR_workgroup_memory_explicit_layout": "workgroupMemoryExplicitLayout",
}


STAGE_FEATURES = {
    "geometry": "geometryShader",
    "tessellation_control": "tessellationShader",
    "tessellation_evaluation": "tessellationShader",
}


def implied_by(code: bytes) -> list[str]:
    return [need for name, need in SPIRV_EXTENSIONS.items() if f"{name}\0".encode() in code]


def read_feature(reader: Reader) -> str:
    """`Structure.member` or a member alone. No driver meets an unknown member of a structure."""
    structure, _, member = reader.peek().rpartition(".")
    if not structure:
        return reader.choose(KNOWN, "a device feature")
    return KNOWN.get(member, reader.word())
