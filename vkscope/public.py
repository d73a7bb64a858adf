"""What `vkscope` exports. Each name here is kept working in every later release."""

from vkscope.kernel import Kernel, Run
from vkscope.kernel.loading import CompileError
from vkscope.runtime.errors import (
    DeviceLostError,
    DriverError,
    InvalidShaderError,
    InvalidUsageError,
    UnsupportedError,
)
from vkscope.runtime.instrumentation.access import Access, Index
from vkscope.runtime.instrumentation.arguments import (
    AddressOf,
    Argument,
    CompactValueOf,
    DefinednessOf,
    ProfileSlot,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.instrumentation.execution import Batch, Dispatch, Lanes
from vkscope.runtime.instrumentation.facts import Category
from vkscope.runtime.instrumentation.invocations import Invocation, Pointer, State, Workgroup
from vkscope.runtime.instrumentation.shader import Block, Function, Instruction, Shader
from vkscope.runtime.instrumentation.statistics import Statistics
from vkscope.runtime.instrumentation.types import Member, Segment, Symbol, Type
from vkscope.runtime.instrumentation.variables import SourceVariable
from vkscope.runtime.ir.stages import Stage
from vkscope.runtime.plugins.interface import Command, HostAccess, Memory, Origin, Place, Plugin
from vkscope.runtime.plugins.synchronization import Barrier, Object, Range, Signal, Submission
from vkscope.runtime.spirv.instruction import Location

__all__ = [
    "Access",
    "AddressOf",
    "Argument",
    "Barrier",
    "Batch",
    "Block",
    "Category",
    "Command",
    "CompactValueOf",
    "CompileError",
    "DefinednessOf",
    "DeviceLostError",
    "Dispatch",
    "DriverError",
    "Function",
    "HostAccess",
    "Index",
    "Instruction",
    "InvalidShaderError",
    "InvalidUsageError",
    "Invocation",
    "Kernel",
    "Lanes",
    "Location",
    "Member",
    "Memory",
    "Object",
    "Origin",
    "Place",
    "Plugin",
    "Pointer",
    "ProfileSlot",
    "Range",
    "Run",
    "Segment",
    "Shader",
    "Signal",
    "SourceVariable",
    "Stage",
    "State",
    "Statistics",
    "Submission",
    "Symbol",
    "Type",
    "UnsupportedError",
    "ValueOf",
    "ValuesOf",
    "Workgroup",
]
