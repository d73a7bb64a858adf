"""Pipelines and dispatches: capabilities, workgroups, subgroups and shared memory."""

import functools
import math
from collections.abc import Sequence
from pathlib import PurePath

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, registry
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.icd.limits.matrices import inspect_shapes
from vkscope.runtime.capabilities.features import FEATURES
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.pipelines.stage import ShaderStage

_NEWEST_SPIRV = (0, 3, 5, 6, 6)  # its minor version, by Vulkan's


def _title(pipeline: Pipeline, module: Module) -> str:
    """With the source file, where the module has one, since few pipelines have a name."""
    for function in reversed(module.functions.values()):
        for instruction in function.instructions():
            if instruction.location and instruction.location.file:
                return f"{pipeline} ({PurePath(instruction.location.file).name})"
    return str(pipeline)


def _module(call: Inspection, title: str, module: Module) -> None:
    watch = call.watch
    for capability in module.capabilities:
        if watch.capabilities.isdisjoint(capability.names):
            ways = [way for name in capability.names for way in registry.enablers(name)]
            ways = [way for way in ways if way in FEATURES] or ways
            call.report(
                ways[0],
                f"{title} has the capability {capability.names[0]}, and so needs "
                f"{' or '.join(dict.fromkeys(ways))}, {call.why_absent(*ways)}",
            )
    vulkan = watch.record["apiVersion"] >> 12 & 0x3FF
    newest = _NEWEST_SPIRV[vulkan]
    if "VK_KHR_spirv_1_4" in watch.description.extensions:
        newest = max(newest, 4)
    # The version is the header's second word, in which the minor number is the lesser middle byte.
    is_little_endian = module.code[0] == 0x03
    if (spirv := module.code[5 if is_little_endian else 6]) > newest:
        call.report(
            "apiVersion",
            f"{title} is SPIR-V 1.{spirv}, and {call.device_name} reports Vulkan 1.{vulkan}, "
            f"which takes 1.{newest} at most",
        )


def _sizes(stage: ShaderStage) -> tuple[tuple[int, int, int], int]:
    return stage.lowered.local_size, stage.lowered.shared_size


def _workgroup(call: Inspection, title: str, stage: ShaderStage, info: Struct) -> None:
    local_size, shared = stage.remembered("sizes", functools.partial(_sizes, stage))
    call.at_most(shared, "maxComputeSharedMemorySize", f"{title} has {{}} bytes of shared memory")
    invocations = math.prod(local_size)
    if invocations > call.watch.record["maxComputeWorkGroupInvocations"]:
        what = f"{title} has workgroups of {{}} invocations"
        call.at_most(invocations, "maxComputeWorkGroupInvocations", what)
    else:
        for axis, size in enumerate(local_size):
            what = f"{title} has a local_size_{'xyz'[axis]} of {{}}"
            call.at_most(size, "maxComputeWorkGroupSize", what, axis)
    if info.flags & constants.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT:
        call.needs("computeFullSubgroups", f"{title} requires full subgroups, and so")
    if required := info.find("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo"):
        size, least = required.requiredSubgroupSize, call.watch.record["minSubgroupSize"]
        call.needs("subgroupSizeControl", f"{title} requires a subgroup size, and so")
        call.at_most(size, "maxSubgroupSize", f"{title} requires subgroups of {{}}")
        if size < least:
            reported = f"{call.device_name} reports minSubgroupSize = {least}"
            call.report("minSubgroupSize", f"{title} requires subgroups of {size}, and {reported}")
        what = f"{title} has {{}} subgroups in a workgroup"
        call.at_most(math.ceil(invocations / size), "maxComputeWorkgroupSubgroups", what)


@inspects("vkCreateComputePipelines", "vkCreateGraphicsPipelines")
def _pipelines(
    call: Inspection, made: Sequence[object], device: object, cache: object, infos: Sequence[Struct]
) -> None:
    for pipeline, info in zip(made, infos, strict=True):
        if not isinstance(pipeline, Pipeline):
            continue
        for stage in pipeline.stages:
            title = _title(pipeline, stage.module)
            _module(call, title, stage.module)
            if isinstance(pipeline, ComputePipeline):
                _workgroup(call, title, stage, info.stage)
                inspect_shapes(call, title, stage)
                indirect = Inspection(call.watch, "vkCmdDispatchIndirect")
                pipeline.inspect_indirect = functools.partial(_groups, indirect, title)


def _groups(call: Inspection, pipeline: object, groups: Sequence[int]) -> None:
    for axis, most in enumerate(call.watch.record["maxComputeWorkGroupCount"]):
        if groups[axis] > most:
            what = f"a dispatch of {pipeline} reaches {{}} workgroups in {'xyz'[axis]}"
            call.at_most(groups[axis], "maxComputeWorkGroupCount", what, axis)


@inspects("vkCmdDispatch")
def _dispatch(call: Inspection, _: None, recorder: CommandBuffer, *groups: int) -> None:
    _groups(call, recorder.bound[BindPoint.COMPUTE].pipeline, groups)


@inspects("vkCmdDispatchBase")
def _dispatch_base(call: Inspection, _: None, recorder: CommandBuffer, *numbers: int) -> None:
    ends = [base + count for base, count in zip(numbers[:3], numbers[3:], strict=True)]
    _dispatch(call, None, recorder, *ends)
