"""Compute pipelines, and `run`: one shader on some arrays in one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset.harness.binding import vk
from vkscope.cts_subset.harness.descriptors import Bindings, Descriptor
from vkscope.cts_subset.harness.device import Device
from vkscope.cts_subset.harness.pipelines import BasePipeline, Stage
from vkscope.cts_subset.harness.resources import Buffer

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT

Groups = int | tuple[int, ...]


class Pipeline(BasePipeline):
    """`shader` is GLSL, assembly or SPIR-V."""

    POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
    STAGES = COMPUTE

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
        super().__init__(device, bindings, push_size, layout)
        stage = Stage(shader, target, entry_point, specialization, subgroup_size, stage_flags)
        created = stage.create_info(device, "compute")
        self.module = created.module
        info = vk.VkComputePipelineCreateInfo(flags=flags, stage=created, layout=self.layout)
        self.handle = device.create_pipeline("ComputePipeline", info, cache)

    def dispatch(self, commands: Any, groups: Groups = 1, push: bytes | NDArray[Any] = b"") -> None:
        """Bind, push and dispatch."""
        self.bind(commands)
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
