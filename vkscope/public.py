"""What `vkscope` exports. Each name here is kept working in every later release."""

from vkscope.kernel import Kernel, Run
from vkscope.kernel.loading import CompileError
from vkscope.runtime.base.errors import (
    Cause,
    DeviceLostError,
    DriverError,
    Failure,
    InvalidShaderError,
    InvalidUsageError,
    UnsupportedError,
)
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.spirv.instruction import Location
from vkscope.runtime.observation.plugins.interface import Plugin
from vkscope.runtime.observation.views.access import Access, Index
from vkscope.runtime.observation.views.arguments import (
    AddressOf,
    Argument,
    CompactValueOf,
    DefinednessOf,
    ProfileSlot,
    ValueOf,
    ValuesOf,
)
from vkscope.runtime.observation.views.execution import Batch, Dispatch, Lanes
from vkscope.runtime.observation.views.facts import Category
from vkscope.runtime.observation.views.invocations import Invocation, Pointer, State, Workgroup
from vkscope.runtime.observation.views.memory import Memory, Place
from vkscope.runtime.observation.views.shader import Block, Function, Instruction, Shader
from vkscope.runtime.observation.views.statistics import Statistics
from vkscope.runtime.observation.views.synchronization import (
    Barrier,
    Command,
    HostAccess,
    Object,
    Origin,
    Range,
    Signal,
    Submission,
)
from vkscope.runtime.observation.views.types import Member, Segment, Symbol, Type
from vkscope.runtime.observation.views.variables import SourceVariable

__all__ = [
    "Access",
    "AddressOf",
    "Argument",
    "Barrier",
    "Batch",
    "Block",
    "Category",
    "Cause",
    "Command",
    "CompactValueOf",
    "CompileError",
    "DefinednessOf",
    "DeviceLostError",
    "Dispatch",
    "DriverError",
    "Failure",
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
