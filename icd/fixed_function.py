"""From VkGraphicsPipelineCreateInfo to a `FixedState`.

A pointer that the specification says is ignored may be garbage, so it is never read.
"""

from collections.abc import Container
from typing import Any

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.dynamic_state import (
    compare_of,
    member_of,
    scissor_of,
    stencil_test_of,
    topology_of,
    viewport_of,
)
from vkscope.icd.format import format_of
from vkscope.runtime.base.errors import FormatNotSupportedError, InvalidUsageError, UnsupportedError
from vkscope.runtime.capabilities.limits import SAMPLE_LOCATIONS
from vkscope.runtime.pipelines.fixed_state import (
    Attribute,
    Blend,
    BlendFactor,
    BlendOperation,
    DepthBias,
    Equation,
    Face,
    Faces,
    FixedState,
    PolygonMode,
)
from vkscope.runtime.resources.images.formats import Feature

Fields = dict[str, Any]


def state_of(info: Struct, dynamic: Container[str]) -> FixedState:
    fields = _input(_required(info, "pVertexInputState"), _required(info, "pInputAssemblyState"))
    fields |= _rasterization(_required(info, "pRasterizationState"))
    if fields["rasterizer_discard"] and "rasterizer_discard" not in dynamic:
        return FixedState(**fields)
    if "viewport" not in dynamic:
        fields["viewport"] = viewport_of(_required(info, "pViewportState").pViewports)
    if "scissor" not in dynamic:
        fields["scissor"] = scissor_of(_required(info, "pViewportState").pScissors)
    fields |= _multisample(_required(info, "pMultisampleState"))
    has_color, has_depth_stencil = _attachments(info)
    if has_depth_stencil and (depth_stencil := info.pDepthStencilState):
        fields |= _depth_stencil(depth_stencil)
    if has_color:
        fields |= _blending(_required(info, "pColorBlendState"))
        if not info.renderPass and (mapping := info.find("VkRenderingAttachmentLocationInfo")):
            fields["locations"] = mapping.pColorAttachmentLocations
    return FixedState(**fields)


def _required(info: Struct, member: str) -> Struct:
    found: Struct | None = getattr(info, member)
    if found is None:
        raise InvalidUsageError(f"this graphics pipeline needs {member}")
    return found


def _attachments(info: Struct) -> tuple[bool, bool]:
    """Whether it has any for colour, and one for depth or stencil."""
    if render_pass := info.renderPass:
        if info.subpass >= len(render_pass.subpasses):
            raise InvalidUsageError(f"{render_pass} has no subpass {info.subpass}")
        subpass = render_pass.subpasses[info.subpass]
        return any(each is not None for each in subpass.colors), subpass.depth_stencil is not None
    if formats := info.find("VkPipelineRenderingCreateInfo"):
        has_depth_stencil = formats.depthAttachmentFormat or formats.stencilAttachmentFormat
        return any(formats.pColorAttachmentFormats), bool(has_depth_stencil)
    return False, False


def _input(vertices: Struct, assembly: Struct) -> Fields:
    bindings = {each.binding: each for each in vertices.pVertexBindingDescriptions}
    listed = vertices.find("VkPipelineVertexInputDivisorStateCreateInfo")
    divisors = {x.binding: x.divisor for x in listed.pVertexBindingDivisors} if listed else {}
    attributes = {}
    for each in vertices.pVertexAttributeDescriptions:
        format = format_of(each.format)
        if Feature.VERTEX_BUFFER not in format.buffer_features:
            raise FormatNotSupportedError(f"vertex attributes cannot be {format}")
        if each.binding not in bindings:
            raise InvalidUsageError(f"vertex binding {each.binding} is not described")
        per_instance = bindings[each.binding].inputRate == constants.VK_VERTEX_INPUT_RATE_INSTANCE
        attributes[each.location] = Attribute(
            each.binding, format, each.offset, per_instance, divisors.get(each.binding, 1)
        )
    return {
        "attributes": attributes,
        "strides": {number: each.stride for number, each in bindings.items()},
        "topology": topology_of(assembly.topology),
        "primitive_restart": bool(assembly.primitiveRestartEnable),
    }


def _has_bresenham_lines(info: Struct) -> bool:
    if not (lines := info.find("VkPipelineRasterizationLineStateCreateInfo")):
        return False
    if lines.stippledLineEnable:
        raise UnsupportedError("stippled lines are not supported")
    mode: int = lines.lineRasterizationMode
    is_bresenham = mode == constants.VK_LINE_RASTERIZATION_MODE_BRESENHAM
    if not is_bresenham and mode != constants.VK_LINE_RASTERIZATION_MODE_DEFAULT:
        name = constants.name_of("VkLineRasterizationMode", mode)
        raise UnsupportedError(f"{name} is not supported")
    return is_bresenham


def _rasterization(info: Struct) -> Fields:
    return {
        "has_bresenham_lines": _has_bresenham_lines(info),
        "depth_clamp": bool(info.depthClampEnable),
        "rasterizer_discard": bool(info.rasterizerDiscardEnable),
        "polygon_mode": member_of(PolygonMode, "VkPolygonMode", info.polygonMode),
        "cull_mode": Face(info.cullMode & 3),
        "front_is_clockwise": info.frontFace == constants.VK_FRONT_FACE_CLOCKWISE,
        "depth_bias_enable": bool(info.depthBiasEnable),
        "depth_bias": DepthBias(
            info.depthBiasConstantFactor, info.depthBiasClamp, info.depthBiasSlopeFactor
        ),
        "line_width": info.lineWidth,
    }


def _multisample(info: Struct) -> Fields:
    samples = info.rasterizationSamples
    if samples not in SAMPLE_LOCATIONS:
        raise UnsupportedError(f"cannot rasterise with {samples} samples")
    return {
        "samples": samples,
        "sample_shading": bool(info.sampleShadingEnable and info.minSampleShading * samples > 1),
        "sample_mask": next(iter(info.pSampleMask), -1),
        "alpha_to_coverage": bool(info.alphaToCoverageEnable),
        "alpha_to_one": bool(info.alphaToOneEnable),
    }


def _depth_stencil(info: Struct) -> Fields:
    faces = info.front, info.back
    return {
        "depth_test": bool(info.depthTestEnable),
        "depth_write": bool(info.depthWriteEnable),
        "depth_compare": compare_of(info.depthCompareOp),
        "depth_bounds_test": bool(info.depthBoundsTestEnable),
        "depth_bounds": (info.minDepthBounds, info.maxDepthBounds),
        "stencil_test": bool(info.stencilTestEnable),
        "stencil": Faces(
            *(stencil_test_of(x.failOp, x.passOp, x.depthFailOp, x.compareOp) for x in faces)
        ),
        "stencil_compare_mask": Faces(*(each.compareMask for each in faces)),
        "stencil_write_mask": Faces(*(each.writeMask for each in faces)),
        "stencil_reference": Faces(*(each.reference for each in faces)),
    }


def _equation(info: Struct, part: str) -> Equation:
    source, destination = (
        member_of(BlendFactor, "VkBlendFactor", getattr(info, f"{side}{part}BlendFactor"))
        for side in ("src", "dst")
    )
    operation = member_of(BlendOperation, "VkBlendOp", getattr(info, f"{part.lower()}BlendOp"))
    return Equation(source, destination, operation)


def _blending(info: Struct) -> Fields:
    return {
        "logic_operation": info.logicOp if info.logicOpEnable else None,
        "blends": [
            Blend(
                each.colorWriteMask,
                (_equation(each, "Color"), _equation(each, "Alpha")) if each.blendEnable else None,
            )
            for each in info.pAttachments
        ],
        "blend_constants": tuple(info.blendConstants),
    }
