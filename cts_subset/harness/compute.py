"""Compute pipelines, and `run`: one shader on some arrays in one call."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset.harness.binding import ffi, vk
from vkscope.cts_subset.harness.descriptors import Bindings, Descriptor, DescriptorSets
from vkscope.cts_subset.harness.device import Device
from vkscope.cts_subset.harness.resources import Buffer
from vkscope.cts_subset.harness.shaders import spirv

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT

Groups = int | tuple[int, ...]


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


class Pipeline:
    """`shader` is GLSL, assembly or SPIR-V. The layout follows from `bindings` unless given."""

    def __init__(
        self,
        device: Device,
        shader: str | bytes,
        bindings: Bindings | None = None,
        *,
        push_size: int = 0,
        specialization: Mapping[int, Any] | None = None,
        target: str = "vulkan1.1",
        entry_point: str = "main",
        subgroup_size: int | None = None,
        stage_flags: int = 0,
        flags: int = 0,
        layout: Any = None,
        cache: Any = None,
    ) -> None:
        code = spirv(shader, target)
        self.sets = DescriptorSets(device, bindings or {})
        self.layout = layout or device.create(
            "PipelineLayout",
            pSetLayouts=self.sets.layouts,
            pPushConstantRanges=[vk.VkPushConstantRange(COMPUTE, 0, push_size)] * (push_size > 0),
        )
        self.module = device.create("ShaderModule", codeSize=len(code), pCode=code)
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=subgroup_size
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=size if subgroup_size else None,
            flags=stage_flags,
            stage=COMPUTE,
            module=self.module,
            pName=entry_point,
            pSpecializationInfo=_specialization(specialization) if specialization else None,
        )
        info = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=self.layout)
        self.handle = device.create_pipeline("ComputePipeline", info, cache)

    def bind(self, commands: Any) -> None:
        vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, self.handle)
        self.sets.bind(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, self.layout)

    def push(self, commands: Any, data: bytes | NDArray[Any], offset: int = 0) -> None:
        raw = bytes(data)
        vk.vkCmdPushConstants(
            commands, self.layout, COMPUTE, offset, len(raw), ffi.from_buffer(raw)
        )

    def dispatch(self, commands: Any, groups: Groups = 1, push: bytes | NDArray[Any] = b"") -> None:
        """Bind, push and dispatch."""
        self.bind(commands)
        if len(push):
            self.push(commands, push)
        counts = (groups,) if isinstance(groups, int) else groups
        vk.vkCmdDispatch(commands, *(*counts, 1, 1)[:3])


def run(
    device: Device,
    shader: str | bytes,
    *resources: NDArray[Any] | Descriptor | Sequence[Descriptor],
    groups: Groups = 1,
    push: bytes | NDArray[Any] = b"",
    **options: Any,
) -> list[NDArray[Any]]:
    """Dispatch once, with the resources as bindings 0, 1, ... of set 0 and `Pipeline`'s options.

    Each array becomes a storage buffer. Returns what those buffers hold afterwards, in order.
    """
    buffers: list[Buffer] = []
    bindings: dict[int, Descriptor | Sequence[Descriptor]] = {}
    for binding, resource in enumerate(resources):
        if isinstance(resource, np.ndarray):
            buffers.append(Buffer(device, resource))
            resource = buffers[-1].descriptor()
        bindings[binding] = resource
    pipeline = Pipeline(device, shader, bindings, push_size=len(bytes(push)), **options)
    with device.execute() as commands:
        pipeline.dispatch(commands, groups, push)
    return [buffer.read() for buffer in buffers]
