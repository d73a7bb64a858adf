"""Pipelines and dispatches: capabilities, workgroups, subgroups and shared memory."""

import functools
import math
from collections.abc import Sequence
from pathlib import PurePath

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, registry
from vkscope.icd.limits.features import inspect_members
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.icd.limits.matrices import inspect_shapes, matrices_in
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.capabilities.features import FEATURES
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.pipelines.stage import ShaderStage

_NEWEST_SPIRV = (0, 3, 5, 6, 6)  # its minor version, by Vulkan's
_MINOR_VERSION_BYTE = 5  # of a module
_FULL_SUBGROUPS = constants.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
_VARYING_SUBGROUPS = constants.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT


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
    newest = _NEWEST_SPIRV[vulkan := watch.minor_version]
    if "VK_KHR_spirv_1_4" in watch.description.extensions:
        newest = max(newest, 4)
    if (spirv := module.code[_MINOR_VERSION_BYTE]) > newest:
        call.report(
            "apiVersion",
            f"{title} is SPIR-V 1.{spirv}, and {call.device_name} reports Vulkan 1.{vulkan}, "
            f"which takes 1.{newest} at most",
        )


def _asked(stage: ShaderStage) -> tuple[tuple[int, int, int], list[tuple[str, int, str]]]:
    from vkscope.runtime.pipelines.demands import demands_of

    return demands_of(stage.lowered)


def _demand(call: Inspection, name: str, amount: int, what: str, stage_bit: int) -> None:
    enabled = call.watch.features
    if name.startswith("max"):
        call.at_most(amount, name, what)
    elif name.startswith("min"):
        call.at_least(amount, name, what)
    elif name == "subgroupSupportedStages":
        call.needs(name, what, stage_bit)
    elif name.endswith("ArrayDynamicIndexing"):
        # Compilers and the validation layer never ask for it, so few programs enable it.
        if not call.watch.record[name]:
            call.needs(name, what)
    elif name == "vulkanMemoryModelDeviceScope":
        if "vulkanMemoryModel" in enabled:
            call.needs(name, f"{what} with the scope Device, under the feature vulkanMemoryModel")
    elif name != "uniformBufferStandardLayout" or "scalarBlockLayout" not in enabled:
        call.needs(name, what)


def _workgroup(call: Inspection, title: str, local_size: Sequence[int]) -> None:
    invocations = math.prod(local_size)
    if invocations > call.watch.record["maxComputeWorkGroupInvocations"]:
        what = f"{title} has workgroups of {{}} invocations"
        call.at_most(invocations, "maxComputeWorkGroupInvocations", what)
        return
    for axis, size in enumerate(local_size):
        what = f"{title} has a local_size_{'xyz'[axis]} of {{}}"
        call.at_most(size, "maxComputeWorkGroupSize", what, axis)


def _subgroups(
    call: Inspection, title: str, local_size: Sequence[int], info: Struct, has_matrices: bool
) -> None:
    is_full, is_varying = info.flags & _FULL_SUBGROUPS, info.flags & _VARYING_SUBGROUPS
    source = "maxSubgroupSize" if is_full and is_varying else "subgroupSize"
    size = call.watch.record[source]
    if required := info.find("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo"):
        size, source = required.requiredSubgroupSize, "requiredSubgroupSize"
        what = f"{title} requires subgroups of {{}}"
        call.needs("subgroupSizeControl", f"{title} requires a subgroup size")
        call.needs("requiredSubgroupSizeStages", f"{title} requires a subgroup size", info.stage)
        call.at_most(size, "maxSubgroupSize", what)
        call.at_least(size, "minSubgroupSize", what)
        subgroups = divide_up(math.prod(local_size), size)
        what = f"{title} has {{}} subgroups in a workgroup"
        call.at_most(subgroups, "maxComputeWorkgroupSubgroups", what)
    if (has_matrices or is_full) and local_size[0] % size:
        call.report(
            source,
            f"{title} needs full subgroups, and its local_size_x of {local_size[0]} is not a "
            f"multiple of {source} = {size}",
        )


def _stage(call: Inspection, pipeline: Pipeline, stage: ShaderStage, info: Struct) -> None:
    title = _title(pipeline, stage.module)
    local_size, demands = stage.remembered("demands", functools.partial(_asked, stage))
    inspect_members(call, info, title)
    _module(call, title, stage.module)
    for name, amount, what in demands:
        # For SPIR-V 1.6 compilers write LocalSizeId unasked, and any device for 1.6 has it.
        if name != "maintenance4" or stage.module.code[_MINOR_VERSION_BYTE] < 6:
            _demand(call, name, amount, f"{title} has {what}", info.stage)
    if isinstance(pipeline, ComputePipeline):
        _workgroup(call, title, local_size)
        moved, products = matrices_in(stage)
        _subgroups(call, title, local_size, info, has_matrices=bool(moved or products))
        inspect_shapes(call, title, moved, products)
        indirect = Inspection(call.watch, "vkCmdDispatchIndirect")
        pipeline.inspect_indirect = functools.partial(_groups, indirect, title)


@inspects("vkCreateComputePipelines", "vkCreateGraphicsPipelines")
def _pipelines(
    call: Inspection, made: Sequence[object], device: object, cache: object, infos: Sequence[Struct]
) -> None:
    for pipeline, info in zip(made, infos, strict=True):
        inspect_members(call, info, pipeline if isinstance(pipeline, Pipeline) else "a pipeline")
        if isinstance(pipeline, Pipeline):
            given = [info.stage] if isinstance(pipeline, ComputePipeline) else info.pStages
            in_order = sorted(given, key=lambda each: each.stage)
            for stage, stage_info in zip(pipeline.stages, in_order, strict=False):
                _stage(call, pipeline, stage, stage_info)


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
