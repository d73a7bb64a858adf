"""Draws, which refuse, and the state that only a draw could read, which is therefore not kept."""

from collections.abc import Callable

from vkscope.icd.boundary import entry_point
from vkscope.runtime.errors import UnsupportedError

_STATE = """
    BindIndexBuffer BindVertexBuffers BindVertexBuffers2 SetBlendConstants SetCullMode SetDepthBias
    SetDepthBiasEnable SetDepthBounds SetDepthBoundsTestEnable SetDepthCompareOp SetDepthTestEnable
    SetDepthWriteEnable SetFrontFace SetLineWidth SetPrimitiveRestartEnable SetPrimitiveTopology
    SetRasterizerDiscardEnable SetScissor SetScissorWithCount SetStencilCompareMask SetStencilOp
    SetStencilReference SetStencilTestEnable SetStencilWriteMask SetViewport SetViewportWithCount
"""
_DRAWS = """
    Draw DrawIndexed DrawIndirect DrawIndexedIndirect DrawIndirectCount DrawIndexedIndirectCount
"""


def _accept() -> None:
    pass


def _refuse() -> None:
    raise UnsupportedError("draw commands are not supported: this driver cannot draw")


def _define(name: str, action: Callable[[], None]) -> None:
    def command(*arguments: object) -> None:
        action()

    command.__name__ = f"vkCmd{name}"
    entry_point(command)


for _names, _action in ((_STATE, _accept), (_DRAWS, _refuse)):
    for _name in _names.split():
        _define(_name, _action)
