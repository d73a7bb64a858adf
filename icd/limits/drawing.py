"""Graphics pipelines and their dynamic state, render passes, and draws.

Drawing is imported only by a program that draws, so its types are named only in annotations.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.format import reported_features
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.resources.memory.buffer import Buffer

if TYPE_CHECKING:
    from vkscope.runtime.graphics.rendering.render_pass import RenderPass
    from vkscope.runtime.pipelines.fixed_state import Attribute, Blend, Viewport
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline


def _has_second_source(blends: Sequence[Blend]) -> bool:
    equations = [equation for blend in blends for equation in blend.equations or ()]
    return any("SRC1" in each.source.name + each.destination.name for each in equations)


# The feature; the field of `FixedState` that uses it, and when; and the words for that.
_STATES: tuple[tuple[str, str, Callable[[Any], object], str], ...] = (
    ("alphaToOne", "alpha_to_one", bool, "sets alpha to one"),
    ("bresenhamLines", "has_bresenham_lines", bool, "has Bresenham lines"),
    ("depthBiasClamp", "depth_bias", lambda bias: bias.clamp, "clamps the depth bias"),
    ("depthBounds", "depth_bounds_test", bool, "tests depth bounds"),
    ("depthClamp", "depth_clamp", bool, "clamps depth"),
    ("dualSrcBlend", "blends", _has_second_source, "blends with a second source"),
    ("fillModeNonSolid", "polygon_mode", bool, "does not fill polygons"),
    ("independentBlend", "blends", lambda x: len(set(x)) > 1, "blends attachments differently"),
    ("logicOp", "logic_operation", lambda x: x is not None, "has a logical operation"),
    ("sampleRateShading", "sample_shading", bool, "shades each sample"),
    ("wideLines", "line_width", lambda width: width > 1, "has lines wider than 1"),
)
_STORES = {"vertex": "vertexPipelineStoresAndAtomics", "fragment": "fragmentStoresAndAtomics"}
# The dynamic states that Vulkan 1.3 took from two extensions, by their first and last values.
_EXTENDED_STATES = {
    "extendedDynamicState": ("CULL_MODE", "STENCIL_OP"),
    "extendedDynamicState2": ("RASTERIZER_DISCARD_ENABLE", "PRIMITIVE_RESTART_ENABLE"),
}
_SETTERS = {
    "vkCmdBindVertexBuffers2": "strides",
    "vkCmdSetDepthBias": "depth_bias",
    "vkCmdSetDepthBoundsTestEnable": "depth_bounds_test",
    "vkCmdSetLineWidth": "line_width",
    "vkCmdSetViewport": "viewport",
    "vkCmdSetViewportWithCount": "viewport",
}


def _fields(call: Inspection, subject: object, state: Mapping[str, Any]) -> None:
    for feature, field, uses, words in _STATES:
        if field in state and uses(state[field]):
            call.needs(feature, f"{subject} {words}")
    if viewport := state.get("viewport"):
        _viewport(call, viewport)
    for binding, stride in state.get("strides", {}).items():
        call.at_most(binding + 1, "maxVertexInputBindings", f"{subject} needs {{}} vertex bindings")
        call.at_most(stride, "maxVertexInputBindingStride", f"{subject} has a stride of {{}}")


def _viewport(call: Inspection, viewport: Viewport) -> None:
    spans = (viewport.x, viewport.width), (viewport.y, viewport.height)
    for axis, (start, size) in enumerate(spans):
        call.at_most(abs(size), "maxViewportDimensions", "a viewport's side is {}", axis)
        for edge in (start, start + size):
            call.at_least(edge, "viewportBoundsRange", "a viewport has an edge at {}", 0)
            call.at_most(edge, "viewportBoundsRange", "a viewport has an edge at {}", 1)


def _attribute(call: Inspection, pipeline: object, location: int, attribute: Attribute) -> None:
    subject, format = f"attribute {location} of {pipeline}", attribute.format
    call.at_most(location + 1, "maxVertexInputAttributes", f"{pipeline} needs {{}} attributes")
    call.at_most(attribute.offset, "maxVertexInputAttributeOffset", f"{subject} is at offset {{}}")
    if attribute.divisor != 1:
        what = f"{subject} has a divisor of"
        call.needs("vertexAttributeInstanceRateDivisor", f"{what} {attribute.divisor}")
        call.at_most(attribute.divisor, "maxVertexAttribDivisor", f"{what} {{}}")
        if not attribute.divisor:
            call.needs("vertexAttributeInstanceRateZeroDivisor", f"{what} 0")
    reported = reported_features(call.watch.description, constants.value_of(str(format)))
    if not reported["bufferFeatures"] & constants.VK_FORMAT_FEATURE_VERTEX_BUFFER_BIT:
        call.report("bufferFeatures", f"{call.device_name} reports no vertex buffers of {format}")


def _pipeline(call: Inspection, pipeline: GraphicsPipeline, info: Struct) -> None:
    from vkscope.icd.dynamic_state import field_of

    listed = info.pDynamicState.pDynamicStates if info.pDynamicState else []
    state, dynamic = pipeline.state({}), set(map(field_of, listed))
    ignored = dynamic if state.depth_bias_enable else dynamic | {"depth_bias"}
    _fields(call, pipeline, {name: x for name, x in vars(state).items() if name not in ignored})
    for location, attribute in state.attributes.items():
        _attribute(call, pipeline, location, attribute)
    is_restart_static = dynamic.isdisjoint({"primitive_restart", "topology"})
    if is_restart_static and state.primitive_restart and state.topology.name.endswith("LIST"):
        call.needs("primitiveTopologyListRestart", f"{pipeline} restarts a list")
    for feature, ends in _EXTENDED_STATES.items():
        first, last = (constants.value_of(f"VK_DYNAMIC_STATE_{each}") for each in ends)
        if call.watch.minor_version < 3 and any(first <= each <= last for each in listed):
            call.needs(feature, f"{pipeline} has extended dynamic state")
    for name, stage in (("vertex", pipeline.vertex), ("fragment", pipeline.fragment)):
        if stage and stage.has_side_effects:
            call.needs(_STORES[name], f"the {name} shader of {pipeline} writes to memory")
    if not info.renderPass:
        call.needs("dynamicRendering", f"{pipeline} has no render pass")
        if rendering := info.find("VkPipelineRenderingCreateInfo"):
            _subpass(call, pipeline, rendering.viewMask, len(state.blends))


@inspects("vkCreateGraphicsPipelines")
def _pipelines(
    call: Inspection, made: Sequence[object], device: object, cache: object, infos: Sequence[Struct]
) -> None:
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline

    for pipeline, info in zip(made, infos, strict=True):
        if isinstance(pipeline, GraphicsPipeline):
            _pipeline(call, pipeline, info)


@inspects(*_SETTERS)
def _dynamic_state(call: Inspection, _: None, recorder: CommandBuffer, *arguments: object) -> None:
    if (field := _SETTERS[call.command]) in recorder.dynamic_state:
        _fields(call, recorder, {field: recorder.dynamic_state[field]})


def _subpass(call: Inspection, subject: object, view_mask: int, colors: int) -> None:
    call.at_most(colors, "maxColorAttachments", f"{subject} has {{}} colour attachments")
    if view_mask:
        call.needs("multiview", f"{subject} has a view mask")
        call.at_most(view_mask.bit_length(), "maxMultiviewViewCount", f"{subject} needs {{}} views")


def _extent(call: Inspection, subject: object, width: int, height: int, layers: int) -> None:
    call.at_most(width, "maxFramebufferWidth", f"{subject} is {{}} pixels wide")
    call.at_most(height, "maxFramebufferHeight", f"{subject} is {{}} pixels high")
    call.at_most(layers, "maxFramebufferLayers", f"{subject} has {{}} layers")


@inspects("vkCreateRenderPass", "vkCreateRenderPass2")
def _render_pass(call: Inspection, render_pass: RenderPass, *_: object) -> None:
    for number, subpass in enumerate(render_pass.subpasses):
        _subpass(call, f"subpass {number} of {render_pass}", subpass.view_mask, len(subpass.colors))


@inspects("vkCreateFramebuffer")
def _framebuffer(call: Inspection, framebuffer: object, device: object, info: Struct) -> None:
    _extent(call, framebuffer, info.width, info.height, info.layers)


@inspects("vkCmdBeginRendering")
def _rendering(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    start, size = info.renderArea.offset, info.renderArea.extent
    layers = 1 if info.viewMask else info.layerCount
    _subpass(call, "the rendering", info.viewMask, info.colorAttachmentCount)
    _extent(call, "the rendering", start.x + size.width, start.y + size.height, layers)


@inspects("vkCmdBindVertexBuffers", "vkCmdBindVertexBuffers2")
def _vertex_buffers(
    call: Inspection,
    _: None,
    recorder: object,
    first: int,
    buffers: Sequence[Buffer | None],
    *others: object,
) -> None:
    call.at_most(first + len(buffers), "maxVertexInputBindings", "it needs {} vertex bindings")
    if None in buffers:
        call.needs("nullDescriptor", "a vertex buffer is VK_NULL_HANDLE")


@inspects("vkCmdBindIndexBuffer", "vkCmdBindIndexBuffer2")
def _indices(
    call: Inspection, _: None, recorder: object, buffer: Buffer | None, *numbers: int
) -> None:
    if buffer is None:
        call.needs("maintenance6", "the index buffer is VK_NULL_HANDLE")
    if numbers[-1] == constants.VK_INDEX_TYPE_UINT8:
        call.needs("indexTypeUint8", "indices are bytes")


@inspects("vkCmdDrawIndirect", "vkCmdDrawIndexedIndirect")
def _indirect(
    call: Inspection,
    _: None,
    recorder: object,
    buffer: Buffer,
    offset: int,
    count: int,
    stride: int,
) -> None:
    if count > 1:
        call.needs("multiDrawIndirect", f"it makes {count:,} draws")
        call.at_most(count, "maxDrawIndirectCount", "it makes {} draws")


@inspects("vkCmdBeginQuery")
def _query(call: Inspection, _: None, recorder: object, pool: object, *numbers: int) -> None:
    if numbers[-1] & constants.VK_QUERY_CONTROL_PRECISE_BIT:
        call.needs("occlusionQueryPrecise", "the query is precise")


@inspects("vkBeginCommandBuffer")
def _secondary(call: Inspection, _: None, recorder: CommandBuffer, info: Struct) -> None:
    inherited = info.pInheritanceInfo if recorder.secondary else None
    if inherited and inherited.occlusionQueryEnable:
        call.needs("inheritedQueries", f"{recorder} inherits an occlusion query")
