"""What `vkscope` exports. Each name here is kept working in every later release."""

from vkscope.runtime.instrumentation.access import Access, Index
from vkscope.runtime.instrumentation.arguments import (
    AddressOf,
    Argument,
    DefinednessOf,
    ProfileSlot,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.instrumentation.execution import Batch, Dispatch, Lanes, Range
from vkscope.runtime.instrumentation.invocations import Invocation, Pointer, State, Workgroup
from vkscope.runtime.instrumentation.shader import Block, Function, Instruction, Shader
from vkscope.runtime.instrumentation.types import Member, Segment, Symbol, Type
from vkscope.runtime.plugins.interface import Command, HostAccess, Memory, Origin, Place, Plugin
from vkscope.runtime.spirv.instruction import Location

__all__ = [
    "Access",
    "AddressOf",
    "Argument",
    "Batch",
    "Block",
    "Command",
    "DefinednessOf",
    "Dispatch",
    "Function",
    "HostAccess",
    "Index",
    "Instruction",
    "Invocation",
    "Lanes",
    "Location",
    "Member",
    "Memory",
    "Origin",
    "Place",
    "Plugin",
    "Pointer",
    "ProfileSlot",
    "Range",
    "Segment",
    "Shader",
    "State",
    "Symbol",
    "Type",
    "ValueOf",
    "ValuesOf",
    "Workgroup",
]
