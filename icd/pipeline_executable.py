"""VK_KHR_pipeline_executable_properties: each shader's static facts and its disassembly.

They come from the SPIR-V when asked for, so the flags that capture them change nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.device.device import Device

if TYPE_CHECKING:
    from vkscope.runtime.observation.views.shader import Shader
    from vkscope.runtime.pipelines.stage import ShaderStage

Record = dict[str, Any]


def _shader(info: Struct) -> Shader:
    shaders: list[Shader] = [stage.shader for stage in info.pipeline.stages]
    index: int = info.executableIndex
    if index >= len(shaders):
        raise InvalidUsageError(f"{info.pipeline} has no executable {index}")
    return shaders[index]


@entry_point
def vkGetPipelineExecutablePropertiesKHR(device: Device, info: Struct) -> list[Record]:
    return [_properties(stage) for stage in info.pipeline.stages]


def _properties(stage: ShaderStage) -> Record:
    shader = stage.lowered
    engine = f"Engine {stage.engine.value}. " if stage.engine else ""
    return {
        "stages": getattr(constants, f"VK_SHADER_STAGE_{shader.stage.upper()}_BIT"),
        "name": f"{shader.stage} shader",
        "description": f'{engine}Entry point "{shader.entry_point}"',
        "subgroupSize": shader.subgroup_size,
    }


@entry_point
def vkGetPipelineExecutableStatisticsKHR(device: Device, info: Struct) -> list[Record]:
    from vkscope.runtime.observation.views.statistics import WIDTHS

    shader = _shader(info)
    facts = shader.statistics
    rows = [
        ("Instructions", "SPIR-V instructions that can execute", len(shader.instructions)),
        ("Shared size", "Bytes for each workgroup", facts.shared_size),
        ("Private size", "Bytes of variables for each invocation", facts.private_size),
        ("Push constant size", "Bytes, to the end of the last member", facts.push_constant_size),
        ("Read-only size", "Bytes of uniform blocks and constant arrays", facts.read_only_size),
    ]
    rows += [
        (f"Peak live {bits}-bit values", "Scalars at once", facts.peak_live_values.get(bits, 0))
        for bits in WIDTHS
    ]
    format = constants.VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR
    return [
        {"name": name, "description": description, "format": format, "value": {"u64": value}}
        for name, description, value in rows
    ]


@entry_point
def vkGetPipelineExecutableInternalRepresentationsKHR(device: Device, info: Struct) -> list[Record]:
    shader = _shader(info)
    code = [
        f"%{each.block.label}:\n" * (each.index == 0) + f"  {each.disassembly}"
        for each in shader.instructions
    ]
    symbols = [
        f"{each.segment} {each.binding or each.address} {each.type.size} {each.name}"
        for each in shader.symbols.values()
    ]
    return [
        {"name": name, "description": description, "isText": True, "pData": "\n".join([*lines, ""])}
        for name, description, lines in (
            ("Disassembly", "The SPIR-V instructions that can execute, by block", code),
            ("Symbols", "Each variable's segment, address or binding, size and name", symbols),
        )
    ]
