"""Runs a capture's dispatch on the first device that the loader offers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from vkscope.cts_subset.harness import Device, Instance, Pipeline, ffi, vk
from vkscope.cts_subset.harness.binding import describe_error
from vkscope.cts_subset.verdicts import Skip
from vkscope.replaying import relocation
from vkscope.replaying.descriptors import Descriptors
from vkscope.replaying.resources import FIXED_ADDRESSES, DeviceBuffer, DeviceImage
from vkscope.tools.capture.model import CaptureError, Saved, Sparse

_NAMES = "VK_EXT_debug_utils"
# The features that can change what a compute shader does, or whether it is allowed.
_OF_SHADERS = re.compile(
    r"shader(?!Clip|Cull|Demote|Draw|Input|Output|Terminate|Tessellation)|robust|null|storage"
    r"|uniformAnd|cooperative|workgroup|variablePointers|vulkanMemory"
)
_WANTED = (
    "VK_KHR_shader_non_semantic_info",
    "descriptorBindingPartiallyBound",
    "subgroupSizeControl",
)


def replay(
    saved: Saved, subgroup_size: int | None, say: Callable[[str], None]
) -> dict[int, Sparse]:
    """What each resource that a shader could store to then holds, by its index."""
    try:
        with Instance([_NAMES]) as instance:
            name, number = instance.properties["deviceName"], saved.description.dispatch
            say(f"replaying dispatch {number} of {_pipeline_of(saved)} on {name}")
            try:
                return _run(instance, saved, subgroup_size, say)
            except Skip as skip:
                raise CaptureError(f"{name} cannot run it: it {skip}") from None
    except (Skip, vk.VkError, vk.VkException) as error:
        reason = f"it {error}" if isinstance(error, Skip) else describe_error(error)
        raise CaptureError(f"the replay failed: {reason}") from None


def _pipeline_of(saved: Saved) -> str:
    name = saved.description.pipeline
    return f"pipeline {name[1:]}" if re.fullmatch(r"#\d+", name) else f'pipeline "{name}"'


def _run(
    instance: Instance, saved: Saved, subgroup_size: int | None, say: Callable[[str], None]
) -> dict[int, Sparse]:
    described = saved.description
    is_vkscope = instance.properties.get("driverName") == "vkscope"
    if missing := [
        x for x in described.features if _OF_SHADERS.match(x) and x not in instance.features
    ]:
        say(f"going on without {', '.join(missing)}, which the application had enabled")
    with Device(instance, *_requirements(instance, saved, is_vkscope=is_vkscope)) as device:
        if not is_vkscope:
            from vkscope.replaying import matrices  # which loads the compiler

            matrices.require_shapes(device, saved)
        # Fixed addresses come first, before anything else can take them.
        order = sorted(enumerate(described.resources), key=lambda x: x[1].address is None)
        made = {
            index: (DeviceImage if each.image else DeviceBuffer)(
                device, saved, index, is_vkscope=is_vkscope
            )
            for index, each in order
        }
        resources = [made[index] for index in range(len(made))]
        moves = {}
        for each, resource in zip(described.resources, resources, strict=True):
            _name(device, "IMAGE" if each.image else "BUFFER", resource.handle, each.name)
            resource.upload()
            if (
                each.address is not None
                and isinstance(resource, DeviceBuffer)
                and not resource.keeps_address
            ):
                moves[each.address] = resource.address
        has_base = any(described.base)
        pipeline = Pipeline(
            device,
            relocation.relocated(saved.code, moves) if moves else saved.code,
            Descriptors(device, saved, resources).table(),
            push_size=described.push_size,
            specialization={
                number: np.frombuffer(value, np.uint8)
                for number, value in described.constants.items()
            },
            entry_point=described.entry_point,
            subgroup_size=_subgroup_size(device, subgroup_size, described.subgroup_size, say),
            flags=vk.VK_PIPELINE_CREATE_DISPATCH_BASE_BIT if has_base else 0,
        )
        _name(device, "PIPELINE", pipeline.handle, described.pipeline)
        with device.execute() as commands:
            pipeline.bind(commands)
            for offset, run in saved.push.runs():
                pipeline.push(commands, run, offset)
            if has_base:
                vk.vkCmdDispatchBase(commands, *described.base, *described.groups)
            else:
                vk.vkCmdDispatch(commands, *described.groups)
        stored = {x.resource for of, x in saved.elements() if of.type.startswith("STORAGE")}
        return {
            index: resources[index].download()
            for index, each in enumerate(described.resources)
            if described.is_complete and (index in stored or each.address is not None)
        }


def _requirements(instance: Instance, saved: Saved, *, is_vkscope: bool) -> list[str]:
    described = saved.description
    needed = [each for each in described.features if each in instance.features]
    needed += filter(instance.supports, _WANTED)
    needed.append(f"maxPushConstantsSize>={described.push_size}")
    needed += [f"maxBoundDescriptorSets>={each.set + 1}" for each in described.bindings]
    if any(each.address is not None for each in described.resources):
        can_keep = is_vkscope and FIXED_ADDRESSES in instance.features
        needed += ["bufferDeviceAddress", FIXED_ADDRESSES if can_keep else "shaderInt64"]
    for binding, element in saved.elements():
        if element.is_written and element.resource is None and binding.type != "SAMPLER":
            needed.append("nullDescriptor")
    return needed


def _subgroup_size(
    device: Device, chosen: int | None, captured: int, say: Callable[[str], None]
) -> int | None:
    """What to require, if the device lets that be said."""
    size, limits = chosen or captured, device.properties
    stages = limits.get("requiredSubgroupSizeStages", 0)
    can_choose = "subgroupSizeControl" in device.enabled and stages & vk.VK_SHADER_STAGE_COMPUTE_BIT
    if can_choose and limits["minSubgroupSize"] <= size <= limits["maxSubgroupSize"]:
        return size
    if size != limits["subgroupSize"]:
        if chosen:
            raise Skip(f"needs subgroups of {chosen}")
        say(f"subgroups have {limits['subgroupSize']} invocations on this device, not {size}")
    return None


def _name(device: Device, kind: str, handle: Any, name: str) -> None:
    if name:
        info = vk.VkDebugUtilsObjectNameInfoEXT(
            objectType=getattr(vk, f"VK_OBJECT_TYPE_{kind}"),
            objectHandle=int(ffi.cast("uintptr_t", handle)),
        )
        info.pObjectName = _kept = ffi.new("char[]", name.encode())
        device.instance.raw("vkSetDebugUtilsObjectNameEXT")(device.handle, ffi.addressof(info))
