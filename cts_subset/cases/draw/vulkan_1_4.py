"""What Vulkan 1.4 adds to drawing: divisors, sized and null indices, Bresenham, and local reads."""

from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    BYTES,
    COLOR_USAGE,
    EVERYWHERE,
    FLOATS,
    SIZE,
    Scene,
    fragment_shader,
    pipeline_for,
    vertex_shader,
)
from vkscope.cts_subset.cases.waivers import Defect
from vkscope.cts_subset.harness import (
    Attribute,
    Buffer,
    Device,
    Framebuffer,
    Image,
    Subpass,
    ffi,
    vk,
)

POINTS = np.array([(0.5, 0.5), (1.5, 0.5), (2.5, 0.5), (3.5, 0.5)])
# Structure types that the binding lacks, or has wrong.
_DIVISORS, _LOCATIONS, _INPUT_INDICES = 1000190001, 1000232001, 1000232002


def _zero_divisor(divisor: int) -> list[str]:
    return [] if divisor else ["vertexAttributeInstanceRateZeroDivisor"]


@case(
    "vertexAttributeInstanceRateDivisor",
    _zero_divisor,
    divisor=(0, 1, 3),
)
def divisor_counts_from_the_first_instance(device: Device, divisor: int) -> None:
    scene, values = Scene(device), np.arange(48, dtype=np.float32).reshape(12, 4)
    offered = device.instance.query("VkPhysicalDeviceVertexAttributeDivisorPropertiesKHR")
    first = 2 if offered["supportsNonZeroFirstInstance"] else 0
    divisors = vk.VkPipelineVertexInputDivisorStateCreateInfoKHR(
        sType=_DIVISORS,
        pVertexBindingDivisors=[vk.VkVertexInputBindingDivisorDescriptionKHR(1, divisor)],
    )
    with scene.bound(
        POINTS,
        Attribute(Buffer(device, values), FLOATS, 16, per_instance=True),
        vertex=vertex_shader(f"gl_Position.x += gl_InstanceIndex * {2 / SIZE};"),
        topology="point_list",
        chains={"pVertexInputState": divisors},
    ) as commands:
        vk.vkCmdDraw(commands, 1, 7, 0, first)
    steps = np.arange(7) // divisor if divisor else np.zeros(7, int)
    expect.equal(scene.colors[0, first : first + 7], values[first + steps])


@case("maintenance5", "maintenance6", "nullDescriptor", "robustBufferAccess2", size=(0, 8))
def indices_end_with_their_size(device: Device, size: int) -> None:
    """Beyond it they are zero, as they all are in a null buffer."""
    scene, indices = Scene(device), Buffer(device, np.array([1, 2, 3], np.uint32))
    with scene.bound(POINTS, topology="point_list") as commands:
        buffer = indices.handle if size else ffi.NULL
        device.call("vkCmdBindIndexBuffer2KHR", commands, buffer, 0, size, vk.VK_INDEX_TYPE_UINT32)
        vk.vkCmdDrawIndexed(commands, 3, 1, 0, 0, 0)
    drawn = scene.colors[0, :4, 0]
    expect.equal(drawn[1:], [1, 1, 0] if size else [0, 0, 0])
    if not (size and Defect.INDEX_PAST_THE_END.affects(device)):
        expect.equal(drawn[0], 1)


@case("maintenance5", "dynamicRendering")
def rendering_area_granularity(device: Device) -> None:
    info = vk.VkRenderingAreaInfoKHR(pColorAttachmentFormats=[vk.VK_FORMAT_R8G8B8A8_UNORM])
    extent = vk.VkExtent2D()
    device.call("vkGetRenderingAreaGranularityKHR", device.handle, info, extent)
    expect.equal(min(extent.width, extent.height) >= 1, True)


@case("bresenhamLines", samples=(1, 4))
def bresenham_line_has_one_whole_pixel_in_each_column(device: Device, samples: int) -> None:
    scene = Scene(device, BYTES, samples=samples)
    lines = vk.VkPipelineRasterizationLineStateCreateInfoEXT(
        lineRasterizationMode=vk.VK_LINE_RASTERIZATION_MODE_BRESENHAM_EXT
    )
    options: dict[str, Any] = {"chains": {"pRasterizationState": lines}, "topology": "line_list"}
    ends = np.array([(1.5, 2.5), (14.5, 7.5)])
    with scene.bound(ends, dynamic=["line_stipple_ext"], **options) as commands:
        device.call("vkCmdSetLineStippleEXT", commands, 1, 0x0F0F)  # It is not enabled.
        vk.vkCmdDraw(commands, 2, 1, 0, 0)
    wanted, columns = np.zeros((SIZE, SIZE)), np.arange(1, 14)
    wanted[(2.5 + (columns - 1) * 5 / 13).astype(int), columns] = 255
    expect.equal(scene.colors[..., 0], wanted)


def _mapping(structure_type: int, numbers: Any) -> Any:
    """Both structures start with a count and an array, and the second ends with two pointers."""
    address = int(ffi.cast("uintptr_t", numbers))
    return ffi.new("uint64_t[]", [structure_type, 0, len(numbers), address, 0, 0])


@case("dynamicRenderingLocalRead", "dynamicRendering", "independentBlend")
def remapped_outputs_and_a_local_read(device: Device) -> None:
    usage = COLOR_USAGE | vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
    images = [Image(device, FLOATS, (SIZE, SIZE), usage) for _ in range(2)]
    framebuffer = Framebuffer(images, Subpass([0, 1]), dynamic=True)
    order = ffi.new("uint32_t[]", [1, 0])
    locations, inputs = _mapping(_LOCATIONS, order), _mapping(_INPUT_INDICES, order)
    locations[1] = int(ffi.cast("uintptr_t", inputs))
    second = fragment_shader(
        "color = subpassLoad(earlier) * 2;",
        "layout(input_attachment_index = 0, binding = 0) uniform subpassInput earlier;",
    )
    first_pass = pipeline_for(
        framebuffer, EVERYWHERE, 3, chains={"pNext": locations}, blends={0: {"colorWriteMask": 0}}
    )
    second_pass = pipeline_for(
        framebuffer,
        EVERYWHERE,
        fragment=second,
        bindings={0: images[1].descriptor("input")},
        chains={"pNext": inputs},
        blends={1: {"colorWriteMask": 0}},
    )

    def set_mapping(commands: Any, command: str, structure_type: int, numbers: Any) -> None:
        address = vk.lib.vkGetDeviceProcAddr(device.handle, command.encode())
        ffi.cast("void(*)(void *, void *)", address)(commands, _mapping(structure_type, numbers))

    with device.execute() as commands, framebuffer.render(commands):
        set_mapping(commands, "vkCmdSetRenderingAttachmentLocationsKHR", _LOCATIONS, order)
        set_mapping(commands, "vkCmdSetRenderingInputAttachmentIndicesKHR", _INPUT_INDICES, order)
        first_pass.bind(commands)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
        written = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_INPUT_ATTACHMENT_READ_BIT,
        )
        vk.vkCmdPipelineBarrier(
            commands,
            vk.VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
            vk.VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT,
            vk.VK_DEPENDENCY_BY_REGION_BIT,
            *(1, [written], 0, None, 0, None),
        )
        in_order = ffi.new("uint32_t[]", [0, 1])
        set_mapping(commands, "vkCmdSetRenderingAttachmentLocationsKHR", _LOCATIONS, in_order)
        second_pass.bind(commands)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)
    for image, wanted in zip(images, (6, 3), strict=True):
        expect.equal(image.read(np.float32, 4), np.full((SIZE, SIZE, 4), wanted))


@case("VK_EXT_load_store_op_none", "dynamicRendering")
def untouched_attachment_is_kept(device: Device) -> None:
    scene = Scene(device)
    scene.clear((1.0, 2.0, 3.0, 4.0))
    attachment = vk.VkRenderingAttachmentInfo(
        imageView=scene.framebuffer.views[0],
        imageLayout=vk.VK_IMAGE_LAYOUT_GENERAL,
        loadOp=vk.VK_ATTACHMENT_LOAD_OP_NONE_EXT,
        storeOp=vk.VK_ATTACHMENT_STORE_OP_NONE,
    )
    area = vk.VkRect2D(extent=vk.VkExtent2D(SIZE, SIZE))
    info = vk.VkRenderingInfo(renderArea=area, layerCount=1, pColorAttachments=[attachment])
    with device.execute() as commands:
        vk.vkCmdBeginRendering(commands, info)
        vk.vkCmdEndRendering(commands)
    expect.equal(scene.colors, np.broadcast_to([1, 2, 3, 4], (SIZE, SIZE, 4)))
