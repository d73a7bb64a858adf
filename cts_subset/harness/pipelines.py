"""What both kinds of pipeline have: shader stages, descriptor sets and push constants."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset.harness.binding import ffi, vk
from vkscope.cts_subset.harness.descriptors import Bindings, DescriptorSets
from vkscope.cts_subset.harness.device import Device
from vkscope.cts_subset.harness.shaders import spirv


def _specialization(constants: Mapping[int, Any]) -> Any:
    """Python's bool, int and float become 32 bits; NumPy scalars keep their width."""
    narrow: dict[type, Any] = {
        bool: np.uint32,
        int: lambda v: np.uint32(v % 2**32),
        float: np.float32,
    }
    values = [narrow.get(type(v), np.asarray)(v).tobytes() for v in constants.values()]
    offsets = accumulate(map(len, values), initial=0)
    entries = list(map(vk.VkSpecializationMapEntry, constants, offsets, map(len, values)))
    data = b"".join(values)
    return vk.VkSpecializationInfo(
        pMapEntries=entries, dataSize=len(data), pData=ffi.from_buffer(data)
    )


def stage_bit(stage: str) -> int:
    return int(getattr(vk, f"VK_SHADER_STAGE_{stage.upper()}_BIT"))


@dataclass(frozen=True)
class Stage:
    """`shader` is GLSL, assembly or SPIR-V."""

    shader: str | bytes
    target: str = "vulkan1.1"
    entry_point: str = "main"
    specialization: Mapping[int, Any] | None = None
    subgroup_size: int | None = None
    flags: int = 0

    def create_info(self, device: Device, stage: str) -> Any:
        code = spirv(self.shader, self.target, stage)
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=self.subgroup_size
        )
        constants = self.specialization
        return vk.VkPipelineShaderStageCreateInfo(
            pNext=size if self.subgroup_size else None,
            flags=self.flags,
            stage=stage_bit(stage),
            module=device.create("ShaderModule", codeSize=len(code), pCode=code),
            pName=self.entry_point,
            pSpecializationInfo=_specialization(constants) if constants else None,
        )


class BasePipeline:
    """The layout follows from `bindings` unless given."""

    POINT: ClassVar[int]
    STAGES: ClassVar[int]
    handle: Any

    def __init__(
        self, device: Device, bindings: Bindings | None, push_size: int, layout: Any = None
    ) -> None:
        self.sets = DescriptorSets(device, bindings or {})
        ranges = [vk.VkPushConstantRange(self.STAGES, 0, push_size)] * (push_size > 0)
        self.layout = layout or device.create(
            "PipelineLayout", pSetLayouts=self.sets.layouts, pPushConstantRanges=ranges
        )

    def bind(self, commands: Any) -> None:
        vk.vkCmdBindPipeline(commands, self.POINT, self.handle)
        self.sets.bind(commands, self.POINT, self.layout)

    def push(self, commands: Any, data: bytes | NDArray[Any], offset: int = 0) -> None:
        if raw := bytes(data):
            vk.vkCmdPushConstants(
                commands, self.layout, self.STAGES, offset, len(raw), ffi.from_buffer(raw)
            )
