"""Commands, flags and enumerants that need a feature, and commands that need a kind of queue."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.capabilities.description import QueueFlags
from vkscope.runtime.commands.command_buffer import CommandBuffer, CommandPool
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.resources.images.formats import Aspect

_COMMANDS = {
    "vkCmdBeginRendering": "dynamicRendering",
    "vkCmdDrawIndexedIndirectCount": "drawIndirectCount",
    "vkCmdDrawIndirectCount": "drawIndirectCount",
    "vkCmdPipelineBarrier2": "synchronization2",
    "vkCmdResetEvent2": "synchronization2",
    "vkCmdSetEvent2": "synchronization2",
    "vkCmdSetRenderingAttachmentLocations": "dynamicRenderingLocalRead",
    "vkCmdSetRenderingInputAttachmentIndices": "dynamicRenderingLocalRead",
    "vkCmdWaitEvents2": "synchronization2",
    "vkCmdWriteTimestamp2": "synchronization2",
    "vkCreatePrivateDataSlot": "privateData",
    "vkCreateSamplerYcbcrConversion": "samplerYcbcrConversion",
    "vkGetBufferDeviceAddress": "bufferDeviceAddress",
    "vkGetBufferOpaqueCaptureAddress": "bufferDeviceAddressCaptureReplay",
    "vkGetDeviceMemoryOpaqueCaptureAddress": "bufferDeviceAddressCaptureReplay",
    "vkGetPipelineExecutableInternalRepresentationsKHR": "pipelineExecutableInfo",
    "vkGetPipelineExecutablePropertiesKHR": "pipelineExecutableInfo",
    "vkGetPipelineExecutableStatisticsKHR": "pipelineExecutableInfo",
    "vkQueueSubmit2": "synchronization2",
    "vkResetQueryPool": "hostQueryReset",
}

# For each structure, rows of some members; the bit that they have or the enumerant that they are,
# without VK_, or else "" for any value but 0; and the feature.
_PIPELINE = [
    ("flags", f"PIPELINE_CREATE_{name}_BIT", "pipelineCreationCacheControl")
    for name in ("FAIL_ON_PIPELINE_COMPILE_REQUIRED", "EARLY_RETURN_ON_FAILURE")
]
_IMAGE_BARRIER = [
    ("newLayout", "IMAGE_LAYOUT_ATTACHMENT_OPTIMAL", "synchronization2"),
    ("newLayout", "IMAGE_LAYOUT_READ_ONLY_OPTIMAL", "synchronization2"),
    ("newLayout", "IMAGE_LAYOUT_RENDERING_LOCAL_READ", "dynamicRenderingLocalRead"),
]
_REPLAY = "DEVICE_ADDRESS_CAPTURE_REPLAY_BIT"
_STAGE = "PIPELINE_SHADER_STAGE_CREATE"
_MEMBERS = {
    "VkBufferCreateInfo": [
        ("flags", f"BUFFER_CREATE_{_REPLAY}", "bufferDeviceAddressCaptureReplay")
    ],
    "VkComputePipelineCreateInfo": _PIPELINE,
    "VkFramebufferCreateInfo": [
        ("flags", "FRAMEBUFFER_CREATE_IMAGELESS_BIT", "imagelessFramebuffer")
    ],
    "VkGraphicsPipelineCreateInfo": _PIPELINE,
    "VkImageMemoryBarrier": _IMAGE_BARRIER,
    "VkImageMemoryBarrier2": _IMAGE_BARRIER,
    "VkImageViewCreateInfo": [("viewType", "IMAGE_VIEW_TYPE_CUBE_ARRAY", "imageCubeArray")],
    "VkMemoryAllocateFlagsInfo": [
        ("flags", "MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT", "bufferDeviceAddress"),
        ("flags", f"MEMORY_ALLOCATE_{_REPLAY}", "bufferDeviceAddressCaptureReplay"),
    ],
    "VkPipelineCacheCreateInfo": [
        (
            "flags",
            "PIPELINE_CACHE_CREATE_EXTERNALLY_SYNCHRONIZED_BIT",
            "pipelineCreationCacheControl",
        )
    ],
    "VkPipelineCreateFlags2CreateInfo": _PIPELINE,
    "VkPipelineRobustnessCreateInfo": [
        ("storageBuffers uniformBuffers vertexInputs images", "", "pipelineRobustness")
    ],
    "VkPipelineShaderStageCreateInfo": [
        ("flags", f"{_STAGE}_ALLOW_VARYING_SUBGROUP_SIZE_BIT", "subgroupSizeControl"),
        ("flags", f"{_STAGE}_REQUIRE_FULL_SUBGROUPS_BIT", "computeFullSubgroups"),
    ],
    "VkSamplerCreateInfo": [
        ("anisotropyEnable", "", "samplerAnisotropy"),
        ("borderColor", "BORDER_COLOR_FLOAT_CUSTOM_EXT", "customBorderColors"),
        ("borderColor", "BORDER_COLOR_INT_CUSTOM_EXT", "customBorderColors"),
        (
            "addressModeU addressModeV addressModeW",
            "SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE",
            "samplerMirrorClampToEdge",
        ),
    ],
    "VkSamplerReductionModeCreateInfo": [("reductionMode", "", "samplerFilterMinmax")],
    "VkSemaphoreTypeCreateInfo": [
        ("semaphoreType", "SEMAPHORE_TYPE_TIMELINE", "timelineSemaphore")
    ],
}
_CREATED = "Buffer Framebuffer ImageView PipelineCache Sampler Semaphore"

_families: WeakKeyDictionary[CommandPool | CommandBuffer, int] = WeakKeyDictionary()


@inspects(*_COMMANDS)
def _command(call: Inspection, *_: object) -> None:
    call.needs(_COMMANDS[call.command], "the program calls it")


def _matches(value: int, name: str) -> bool:
    if not name:
        return bool(value)
    wanted = constants.value_of(f"VK_{name}")
    return bool(value & wanted) if name.endswith("_BIT") else value == wanted


def inspect_members(call: Inspection, info: Struct, subject: object) -> None:
    """Of a structure and its chain."""
    links = list(info.chain())
    # These flags replace the structure's own, which is all that its rows are about.
    if not any(each.type_name == "VkPipelineCreateFlags2CreateInfo" for each in links):
        links.append(info)
    for link in links:
        for members, name, feature in _MEMBERS.get(link.type_name, ()):
            for member in members.split():
                if _matches(getattr(link, member), name):
                    what = f"VK_{name}" if name else f"{link.type_name}.{member}"
                    call.needs(feature, f"{subject} has {what}")


@inspects("vkAllocateMemory", *map("vkCreate{}".format, _CREATED.split()))
def _creation(call: Inspection, made: object, device: object, info: Struct) -> None:
    inspect_members(call, info, made)


def _image_barriers(call: Inspection, barriers: Sequence[Struct]) -> None:
    both = Aspect.DEPTH | Aspect.STENCIL
    for barrier in barriers:
        subject = f"a barrier of {barrier.image}"
        inspect_members(call, barrier, subject)
        if barrier.image.format.aspects == both != barrier.subresourceRange.aspectMask:
            call.needs("separateDepthStencilLayouts", f"{subject} has one of its two aspects")


@inspects("vkCmdPipelineBarrier")
def _barrier(
    call: Inspection,
    _: None,
    recorder: object,
    source: int,
    destination: int,
    *others: Sequence[Struct],
) -> None:
    if not (source and destination):
        call.needs("synchronization2", "a stage mask is 0")
    _image_barriers(call, others[-1])


@inspects("vkCmdPipelineBarrier2")
def _barrier2(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    _image_barriers(call, info.pImageMemoryBarriers)


@inspects("vkCreateCommandPool")
def _pool(call: Inspection, pool: CommandPool, device: object, info: Struct) -> None:
    families, index = call.watch.description.queue_families, info.queueFamilyIndex
    if index < len(families):
        _families[pool] = index
    else:
        reported = f"{call.device_name} reports {len(families)}"
        call.report("queueFamilyIndex", f"{pool} is for queue family {index}, and {reported}")


@inspects("vkAllocateCommandBuffers")
def _recorders(
    call: Inspection, recorders: Sequence[CommandBuffer], device: object, info: Struct
) -> None:
    if info.commandPool in _families:
        _families.update(dict.fromkeys(recorders, _families[info.commandPool]))


def _queue(call: Inspection, recorder: CommandBuffer, needed: QueueFlags) -> None:
    index = _families.get(recorder)
    if index is not None and needed not in call.watch.description.queue_families[index].flags:
        call.report(
            "queueFlags",
            f"{recorder} is for queue family {index}, in which {call.device_name} does not report "
            f"VK_QUEUE_{needed.name}_BIT",
        )


@inspects("vkCmdBindPipeline")
def _bind(
    call: Inspection, _: None, recorder: CommandBuffer, point: int, pipeline: Pipeline
) -> None:
    _queue(
        call, recorder, QueueFlags.COMPUTE if point == BindPoint.COMPUTE else QueueFlags.GRAPHICS
    )


@inspects("vkCmdBeginRenderPass", "vkCmdBeginRenderPass2", "vkCmdBeginRendering")
@inspects("vkCmdBlitImage", "vkCmdBlitImage2", "vkCmdClearDepthStencilImage")
@inspects("vkCmdResolveImage", "vkCmdResolveImage2")
def _graphics_command(call: Inspection, _: None, recorder: CommandBuffer, *others: object) -> None:
    _queue(call, recorder, QueueFlags.GRAPHICS)
