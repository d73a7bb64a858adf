"""Shader modules, pipelines and their caches, and dispatches.

The engine is imported on first use, so a program that only lists devices never pays for it.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point, registry
from vkscope.runtime.base.errors import DriverError, InvalidUsageError, UnsupportedError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import SUBGROUP_SIZES, Settings
from vkscope.runtime.capabilities import description, features
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.commands.dispatch import (
    INDIRECT_ARGUMENTS,
    ComputeState,
    Dispatch,
    DispatchBase,
    DispatchIndirect,
)
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.device.device import Device
from vkscope.runtime.pipelines.cache import PipelineCache
from vkscope.runtime.resources.memory.buffer import Buffer

if TYPE_CHECKING:
    from vkscope.runtime.compiler.spirv.module import Module
    from vkscope.runtime.pipelines.compute import ComputePipeline
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline

Pipeline = TypeVar("Pipeline")
_GRAPHICS_STAGES = {
    constants.VK_SHADER_STAGE_VERTEX_BIT: Stage.VERTEX,
    constants.VK_SHADER_STAGE_FRAGMENT_BIT: Stage.FRAGMENT,
}
_ROBUSTNESS_DISABLED = 1
_ROBUST_MEMBERS: dict[str, tuple[str, ...]] = {
    "Buffer": ("storageBuffers", "uniformBuffers", "vertexInputs"),
    "Image": ("images",),
}


class CompileRequiredError(DriverError):
    """Has no message: the application asked to be told, and it is not a fault."""

    result = "VK_PIPELINE_COMPILE_REQUIRED"


class ShaderModule(Named):
    kind = "shader module"

    def __init__(self, code: bytes) -> None:
        from vkscope.runtime.compiler.spirv.module import Module

        self.module = Module(code)
        self.serial = self.module.serial

    @property
    def name(self) -> str | None:
        """Kept in the module, since that is what a pipeline holds on to."""
        return self.module.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.module.name = name


@entry_point
def vkCreateShaderModule(device: Device, info: Struct) -> ShaderModule:
    created = ShaderModule(info.pCode)
    device.events.plugins.send("shader_module_create", created.module.code)
    return created


@entry_point
def vkCreatePipelineCache(device: Device, info: Struct) -> PipelineCache:
    return PipelineCache()


@entry_point
def vkGetPipelineCacheData(device: Device, cache: PipelineCache) -> bytes:
    record = device.description.record
    return cache.data(record["vendorID"], record["deviceID"])


@entry_point
def vkMergePipelineCaches(
    device: Device, destination: PipelineCache, sources: Sequence[PipelineCache]
) -> None:
    """Caches hold no entries."""


@entry_point
def vkCreateComputePipelines(
    device: Device, cache: PipelineCache | None, infos: Sequence[Struct]
) -> list[ComputePipeline | DriverError | None]:
    return _create_each(_compute_pipeline, device, infos)


@entry_point
def vkCreateGraphicsPipelines(
    device: Device, cache: PipelineCache | None, infos: Sequence[Struct]
) -> list[GraphicsPipeline | DriverError | None]:
    return _create_each(_graphics_pipeline, device, infos)


def _create_each(
    create: Callable[[Device, Struct], Pipeline], device: Device, infos: Sequence[Struct]
) -> list[Pipeline | DriverError | None]:
    outcomes: list[Pipeline | DriverError | None] = [None] * len(infos)
    for index, info in enumerate(infos):
        started = time.monotonic_ns()
        flags = (info.find("VkPipelineCreateFlags2CreateInfo") or info).flags
        try:
            if flags & constants.VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT:
                raise CompileRequiredError
            outcomes[index] = create(device, info)
        except DriverError as error:
            outcomes[index] = error
            _give_feedback(info, None)
            if flags & constants.VK_PIPELINE_CREATE_EARLY_RETURN_ON_FAILURE_BIT:
                break
        else:
            _give_feedback(info, time.monotonic_ns() - started)
    return outcomes


def _module_of(stage: Struct) -> Module | None:
    """A stage may bring its own code."""
    made: ShaderModule | None = stage.module
    if made is None and (inline := stage.find("VkShaderModuleCreateInfo")):
        made = ShaderModule(inline.pCode)
    return made.module if made else None


def _features_for(device: Device, info: Struct, stages: Sequence[Struct]) -> frozenset[str] | None:
    """The device's, with the robustness that the pipeline asks for. Of several, the most."""
    name = "VkPipelineRobustnessCreateInfo"
    requests = [stage.find(name) or info.find(name) for stage in stages]
    if not any(requests):
        return None
    enabled = device.context.features
    features = set(enabled)
    for resource, members in _ROBUST_MEMBERS.items():
        if len(stages) == 1 and stages[0].stage == constants.VK_SHADER_STAGE_COMPUTE_BIT:
            members = tuple(each for each in members if each != "vertexInputs")
        plain, second = f"robust{resource}Access", f"robust{resource}Access2"
        # By the behaviour's number: the device's default, disabled, and the two robust kinds.
        meanings = [enabled & {plain, second}, set(), {plain}, {plain, second}]
        features -= {plain, second}
        for request, member in itertools.product(requests, members):
            behavior = getattr(request, member) if request else 0
            if not 0 <= behavior < len(meanings):
                raise InvalidUsageError(f"{behavior} is no robustness for {member}")
            features.update(meanings[behavior])
    # The checker passes a stray load that plain robustness makes safe, so it must be sure of that.
    is_disabled = all(each and each.storageBuffers == _ROBUSTNESS_DISABLED for each in requests)
    if is_disabled and "robustBufferAccess2" not in features:
        features.discard("robustBufferAccess")
    return frozenset(features)


def _graphics_pipeline(device: Device, info: Struct) -> GraphicsPipeline:
    from vkscope.icd.dynamic_state import field_of
    from vkscope.icd.fixed_function import state_of
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline
    from vkscope.runtime.pipelines.stage import StageSource

    settings, sources = device.settings, {}
    for stage in info.pStages:
        if stage.stage not in _GRAPHICS_STAGES:
            name = constants.name_of("VkShaderStageFlagBits", stage.stage)
            raise UnsupportedError(f"{name} is not supported in a graphics pipeline")
        if (module := _module_of(stage)) is None:
            raise InvalidUsageError("each stage of a graphics pipeline needs a shader module")
        module.require(_capabilities(settings))
        sources[_GRAPHICS_STAGES[stage.stage]] = StageSource(
            module, stage.pName, _specialization(stage.pSpecializationInfo)
        )
    if Stage.VERTEX not in sources or info.layout is None:
        raise InvalidUsageError("a graphics pipeline needs a vertex shader and a layout")
    listed = info.pDynamicState
    dynamic = frozenset(map(field_of, listed.pDynamicStates if listed else ()))
    pipeline = GraphicsPipeline(sources, state_of(info, dynamic), dynamic, settings)
    info.layout.check_covers(pipeline.bindings)
    pipeline.push_size = info.layout.push_size
    pipeline.features = _features_for(device, info, info.pStages)
    return pipeline


def _compute_pipeline(device: Device, info: Struct) -> ComputePipeline:
    from vkscope.runtime.pipelines.compute import ComputePipeline

    settings, stage = device.settings, info.stage
    if (module := _module_of(stage)) is None or info.layout is None:
        raise InvalidUsageError("a compute pipeline needs a shader module and a layout")
    pipeline = ComputePipeline(
        module,
        stage.pName,
        specialization=_specialization(stage.pSpecializationInfo),
        settings=settings,
        subgroup_size=_required_subgroup_size(stage),
        capabilities=_capabilities(settings),
    )
    pipeline.features = _features_for(device, info, [stage])
    reported = device.description.record["maxComputeWorkGroupCount"]
    pipeline.max_groups = tuple(map(max, pipeline.max_groups, reported))
    info.layout.check_covers(pipeline.bindings)
    pipeline.push_size = info.layout.push_size
    return pipeline


@functools.cache
def _capabilities(settings: Settings) -> frozenset[str]:
    return registry.spirv_capabilities(
        features.API_VERSION, features.DEVICE_EXTENSIONS, description.describe(settings)
    )


def _specialization(info: Struct | None) -> dict[int, bytes]:
    if info is None:
        return {}
    data = info.pData
    values = {}
    for entry in info.pMapEntries:
        end = entry.offset + entry.size
        if end > len(data):
            raise InvalidUsageError(
                f"specialisation constant {entry.constantID} ends at byte {end} of {len(data)}"
            )
        values[entry.constantID] = data[entry.offset : end]
    return values


def _required_subgroup_size(stage: Struct) -> int | None:
    required = stage.find("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo")
    if required is None:
        return None
    size: int = required.requiredSubgroupSize
    if size not in SUBGROUP_SIZES:
        raise InvalidUsageError(f"required subgroup size {size} is not one of {SUBGROUP_SIZES}")
    return size


def _give_feedback(info: Struct, nanoseconds: int | None) -> None:
    """None stands for a failure."""
    if request := info.find("VkPipelineCreationFeedbackCreateInfo"):
        flags = 0 if nanoseconds is None else constants.VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT
        for feedback in (
            request.pPipelineCreationFeedback,
            *request.pPipelineStageCreationFeedbacks,
        ):
            feedback.fill({"flags": flags, "duration": nanoseconds or 0})


@entry_point
def vkCmdBindPipeline(
    command_buffer: CommandBuffer, bind_point: int, pipeline: ComputePipeline | GraphicsPipeline
) -> None:
    command_buffer.bind_pipeline(bind_point, pipeline)


@entry_point
def vkCmdDispatch(command_buffer: CommandBuffer, x: int, y: int, z: int) -> None:
    command_buffer.record(Dispatch(ComputeState.of(command_buffer), (x, y, z)))


@entry_point
def vkCmdDispatchBase(
    command_buffer: CommandBuffer, base_x: int, base_y: int, base_z: int, x: int, y: int, z: int
) -> None:
    state = ComputeState.of(command_buffer)
    command_buffer.record(DispatchBase(state, (x, y, z), (base_x, base_y, base_z)))


@entry_point
def vkCmdDispatchIndirect(command_buffer: CommandBuffer, buffer: Buffer, offset: int) -> None:
    arguments = buffer.range(offset, INDIRECT_ARGUMENTS.size)
    command_buffer.record(DispatchIndirect(ComputeState.of(command_buffer), arguments))
