"""Dynamic state. A command sets one field of `FixedState`, for later draws to pick up."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.icd.rendering import rectangle_of
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.capabilities.limits import MAX_EXTENT
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.pipelines.fixed_state import (
    DepthBias,
    Face,
    FixedState,
    Rectangle,
    StencilOperation,
    StencilTest,
    Topology,
    Viewport,
)
from vkscope.runtime.resources.images.sampler import Compare

Member = TypeVar("Member", bound=enum.Enum)


def member_of(kind: type[Member], enumeration: str, value: int) -> Member:
    try:
        return kind(value)
    except ValueError:
        raise UnsupportedError(
            f"{constants.name_of(enumeration, value)} is not supported"
        ) from None


def compare_of(value: int) -> Compare:
    return member_of(Compare, "VkCompareOp", value)


def topology_of(value: int) -> Topology:
    return member_of(Topology, "VkPrimitiveTopology", value)


def stencil_test_of(fail: int, depth_pass: int, depth_fail: int, compare: int) -> StencilTest:
    first, second, third = (
        member_of(StencilOperation, "VkStencilOp", each) for each in (fail, depth_pass, depth_fail)
    )
    return StencilTest(first, second, third, compare_of(compare))


def _only(infos: Sequence[Struct], kind: str, first: int) -> Struct:
    if first or len(infos) != 1:
        raise UnsupportedError(f"there is one {kind}, not {first + len(infos)}")
    return infos[0]


def viewport_of(infos: Sequence[Struct], first: int = 0) -> Viewport:
    info = _only(infos, "viewport", first)
    corners = info.x, info.y, info.x + info.width, info.y + info.height
    if not all(abs(each) <= 2 * MAX_EXTENT for each in corners):
        raise InvalidUsageError(f"the viewport's corners, {corners}, are out of bounds")
    return Viewport(info.x, info.y, info.width, info.height, info.minDepth, info.maxDepth)


def scissor_of(infos: Sequence[Struct], first: int = 0) -> Rectangle:
    return rectangle_of(_only(infos, "scissor", first))


# By VkDynamicState, which names the command too: the field, and what makes it of the arguments.
_COMMANDS: dict[str, tuple[str, Callable[..., Any]]] = {
    "VIEWPORT": ("viewport", lambda first, infos: viewport_of(infos, first)),
    "SCISSOR": ("scissor", lambda first, infos: scissor_of(infos, first)),
    "VIEWPORT_WITH_COUNT": ("viewport", viewport_of),
    "SCISSOR_WITH_COUNT": ("scissor", scissor_of),
    "LINE_WIDTH": ("line_width", float),
    "LINE_STIPPLE": ("line_stipple", lambda factor, pattern: (factor, pattern)),
    "DEPTH_BIAS": ("depth_bias", DepthBias),
    "DEPTH_BIAS_ENABLE": ("depth_bias_enable", bool),
    "BLEND_CONSTANTS": ("blend_constants", tuple),
    "CULL_MODE": ("cull_mode", lambda mode: Face(mode & 3)),
    "FRONT_FACE": ("front_is_clockwise", bool),
    "PRIMITIVE_TOPOLOGY": ("topology", topology_of),
    "PRIMITIVE_RESTART_ENABLE": ("primitive_restart", bool),
    "RASTERIZER_DISCARD_ENABLE": ("rasterizer_discard", bool),
    "DEPTH_TEST_ENABLE": ("depth_test", bool),
    "DEPTH_WRITE_ENABLE": ("depth_write", bool),
    "DEPTH_COMPARE_OP": ("depth_compare", compare_of),
    "DEPTH_BOUNDS_TEST_ENABLE": ("depth_bounds_test", bool),
    "DEPTH_BOUNDS": ("depth_bounds", lambda low, high: (low, high)),
    "STENCIL_TEST_ENABLE": ("stencil_test", bool),
}
# These take a mask of faces first.
_FACE_COMMANDS: dict[str, tuple[str, Callable[..., Any]]] = {
    "STENCIL_OP": ("stencil", stencil_test_of),
    "STENCIL_COMPARE_MASK": ("stencil_compare_mask", int),
    "STENCIL_WRITE_MASK": ("stencil_write_mask", int),
    "STENCIL_REFERENCE": ("stencil_reference", int),
}
_FIELDS = {
    constants.VK_DYNAMIC_STATE_VERTEX_INPUT_BINDING_STRIDE: "strides",
    **{
        constants.value_of(f"VK_DYNAMIC_STATE_{name}"): field
        for name, (field, _) in (_COMMANDS | _FACE_COMMANDS).items()
    },
}


def field_of(dynamic_state: int) -> str:
    if dynamic_state not in _FIELDS:
        name = constants.name_of("VkDynamicState", dynamic_state)
        raise UnsupportedError(f"{name} is not supported")
    return _FIELDS[dynamic_state]


def _define(name: str, field: str, convert: Callable[..., Any]) -> None:
    def set_whole(recorder: CommandBuffer, *arguments: Any) -> None:
        recorder.dynamic_state[field] = convert(*arguments)

    def set_faces(recorder: CommandBuffer, faces: int, *arguments: Any) -> None:
        state = recorder.dynamic_state
        state[field] = state.get(field, getattr(FixedState, field)).changed(
            faces, convert(*arguments)
        )

    command: Callable[..., None] = set_faces if name in _FACE_COMMANDS else set_whole
    command.__name__ = "vkCmdSet" + name.title().replace("_", "")
    entry_point(command)


for _name, (_field, _convert) in (_COMMANDS | _FACE_COMMANDS).items():
    _define(_name, _field, _convert)
