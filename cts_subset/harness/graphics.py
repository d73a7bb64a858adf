"""Graphics pipelines, whose fixed-function state is one flat table.

A key is a member of any structure in `STRUCTURES`, or `front.` or `back.` and a member of
`VkStencilOpState`. An enumerant may be given by the end of its name: `depthCompareOp="less"`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.harness.binding import ffi, vk
from vkscope.cts_subset.harness.descriptors import Bindings
from vkscope.cts_subset.harness.framebuffer import UNUSED, Framebuffer, rectangle
from vkscope.cts_subset.harness.pipelines import BasePipeline, Stage
from vkscope.cts_subset.harness.resources import Buffer, format_named, require_format

STRUCTURES = {
    f"p{name}State": f"VkPipeline{name}StateCreateInfo"
    for name in (
        *("InputAssembly", "Tessellation", "Rasterization"),
        *("Multisample", "DepthStencil", "ColorBlend"),
    )
}
BLEND, STENCIL, FACES = "VkPipelineColorBlendAttachmentState", "VkStencilOpState", ("front", "back")
# The C type of each key.
STATE = {
    name: member.type
    for structure in (*STRUCTURES.values(), BLEND)
    for name, member in ffi.typeof(structure).fields
    if name not in ("sType", "pNext", "flags", "attachmentCount", "pAttachments", *FACES)
} | {f"{face}.{name}": member.type for face in FACES for name, member in ffi.typeof(STENCIL).fields}
DEFAULTS: dict[str, Any] = {
    "topology": "triangle_list",
    "patchControlPoints": 3,
    "lineWidth": 1.0,
    "depthCompareOp": "always",
    "colorWriteMask": 0xF,
    "srcColorBlendFactor": "one",
    "srcAlphaBlendFactor": "one",
    **{f"{face}.compareOp": "always" for face in FACES},
    **{f"{face}.{mask}Mask": 0xFF for face in FACES for mask in ("compare", "write")},
}


def enumerants(key: str) -> dict[str, int]:
    """The values of an enumerated member, by full name and by the end of it in lower case."""
    kind = STATE[key]
    prefix = f"{re.sub('(?<=.)(?=[A-Z])', '_', kind.cname.split()[-1]).upper()}_"
    full = {name: value for name, value in kind.relements.items() if "_MAX_ENUM" not in name}
    return full | {name.removeprefix(prefix).lower(): value for name, value in full.items()}


def _numeric(state: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := state.keys() - STATE.keys():
        raise TypeError(f"no such pipeline state: {sorted(unknown)}")
    return {
        k: enumerants(k)[v] if isinstance(v, str) else v for k, v in {**DEFAULTS, **state}.items()
    }


def state_requirements(state: Mapping[str, Any]) -> Iterator[str]:
    """The optional features that this state uses."""
    state = _numeric(state)
    switches = {
        "polygonMode": "fillModeNonSolid",
        "depthClampEnable": "depthClamp",
        "depthBiasClamp": "depthBiasClamp",
        "depthBoundsTestEnable": "depthBounds",
        "logicOpEnable": "logicOp",
        "sampleShadingEnable": "sampleRateShading",
        "alphaToOneEnable": "alphaToOne",
    }
    yield from (feature for key, feature in switches.items() if state.get(key))
    if state["lineWidth"] != 1:
        yield "wideLines"
    for key, value in state.items():
        if key.endswith("BlendFactor") and value >= vk.VK_BLEND_FACTOR_SRC1_COLOR:
            yield "dualSrcBlend"
        if key.endswith("BlendOp") and value > vk.VK_BLEND_OP_MAX:
            yield "VK_EXT_blend_operation_advanced"
    topology = ffi.typeof("VkPrimitiveTopology").elements[state["topology"]]
    if "ADJACENCY" in topology:
        yield "geometryShader"
    if "PATCH" in topology:
        yield "tessellationShader"
    if "LIST" in topology and state.get("primitiveRestartEnable"):
        yield "primitiveTopologyListRestart"


def _structure(name: str, state: Mapping[str, Any], prefix: str = "") -> Any:
    members = (member for member, _ in ffi.typeof(name).fields if prefix + member in state)
    return getattr(vk, name)(**{member: state[prefix + member] for member in members})


@dataclass(frozen=True)
class Attribute:
    """A vertex attribute, with a binding to itself."""

    buffer: Buffer
    format: str
    stride: int
    offset: int = 0
    per_instance: bool = False


def _vertex_input(attributes: Mapping[int, Attribute]) -> Any:
    bindings, described = [], []
    for binding, (location, each) in enumerate(attributes.items()):
        require_format(each.buffer.device, each.format, "vertex_buffer")
        bindings.append(vk.VkVertexInputBindingDescription(binding, each.stride, each.per_instance))
        code = format_named(each.format)
        described.append(vk.VkVertexInputAttributeDescription(location, binding, code, each.offset))
    return vk.VkPipelineVertexInputStateCreateInfo(
        pVertexBindingDescriptions=bindings or None, pVertexAttributeDescriptions=described or None
    )


def bind_indices(commands: Any, indices: Buffer, width: int, offset: int = 0) -> None:
    kinds = {1: vk.VK_INDEX_TYPE_UINT8_EXT, 2: vk.VK_INDEX_TYPE_UINT16, 4: vk.VK_INDEX_TYPE_UINT32}
    vk.vkCmdBindIndexBuffer(commands, indices.handle, offset, kinds[width])


class GraphicsPipeline(BasePipeline):
    """`stages` are by name, `attributes` by location, and `dynamic` ends `VkDynamicState` names.

    `blends` overrides the state for single color locations. `chains` has a structure to chain to
    each member of the create info that it names.
    """

    POINT = vk.VK_PIPELINE_BIND_POINT_GRAPHICS
    STAGES = vk.VK_SHADER_STAGE_ALL_GRAPHICS

    def __init__(
        self,
        framebuffer: Framebuffer,
        stages: Mapping[str, Stage],
        bindings: Bindings | None = None,
        *,
        attributes: Mapping[int, Attribute] | None = None,
        push_size: int = 0,
        subpass: int = 0,
        viewport: Sequence[float] = (),
        scissor: Sequence[int] = (),
        dynamic: Sequence[str] = (),
        blends: Mapping[int, Mapping[str, Any]] | None = None,
        chains: Mapping[str, Any] | None = None,
        **state: Any,
    ) -> None:
        device, targets = framebuffer.device, framebuffer.subpasses[subpass]
        super().__init__(device, bindings, push_size)
        self.attributes = attributes or {}
        own = [
            _numeric(state | {**(blends or {}).get(at, {})}) for at in range(len(targets.colors))
        ]
        for index, blend in zip(targets.colors, own, strict=True):
            if index != UNUSED and blend.get("blendEnable"):
                require_format(device, framebuffer.images[index].format, "color_attachment_blend")
        used = [index for index in (*targets.colors, targets.depth_stencil) if index != UNUSED]
        state = _numeric(state | {"rasterizationSamples": framebuffer.images[used[0]].samples})
        state |= {face: _structure(STENCIL, state, f"{face}.") for face in FACES}
        state["pAttachments"] = [_structure(BLEND, blend) for blend in own] or None
        counted = "viewport_with_count" not in dynamic
        viewports = [vk.VkViewport(*(*(viewport or framebuffer.area), 0, 1)[:6])]
        states = [getattr(vk, f"VK_DYNAMIC_STATE_{name.upper()}") for name in dynamic]
        members: dict[str, Any] = {
            "pVertexInputState": _vertex_input(self.attributes),
            **{member: _structure(name, state) for member, name in STRUCTURES.items()},
            **framebuffer.pipeline_members(),
        }
        for member, link in (chains or {}).items():
            members[member].pNext = ffi.addressof(link) if hasattr(link, "sType") else link
        self.handle = device.create(
            "GraphicsPipeline",
            pStages=[stage.create_info(device, name) for name, stage in stages.items()],
            pViewportState=vk.VkPipelineViewportStateCreateInfo(
                pViewports=viewports if counted else None,
                pScissors=[rectangle(*scissor or framebuffer.area)] if counted else None,
            ),
            pDynamicState=vk.VkPipelineDynamicStateCreateInfo(pDynamicStates=states or None),
            layout=self.layout,
            subpass=subpass,
            **members,
        )

    def bind(self, commands: Any) -> None:
        """Binds the vertex buffers too."""
        super().bind(commands)
        if buffers := [each.buffer.handle for each in self.attributes.values()]:
            vk.vkCmdBindVertexBuffers(commands, 0, len(buffers), buffers, [0] * len(buffers))
