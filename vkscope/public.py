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
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.compiler.detection.plan import Check
from vkscope.runtime.compiler.ir.details import BANK_BYTES, BANKS, SECTOR_BYTES, Semantics
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.spirv.instruction import Location
from vkscope.runtime.compiler.spirv.language import Language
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
from vkscope.runtime.observation.views.counts import Count, Counted
from vkscope.runtime.observation.views.descriptors import (
    Descriptor,
    ImageLevel,
    ImageShape,
    ImageView,
    Sampler,
)
from vkscope.runtime.observation.views.detector import Detector, Reach
from vkscope.runtime.observation.views.execution import Batch, Dispatch, Lanes
from vkscope.runtime.observation.views.facts import Category
from vkscope.runtime.observation.views.faults import (
    Divergence,
    EndedLoop,
    EndlessLoop,
    Fault,
    NotFinite,
    Race,
    Source,
    StrayAccess,
    StrayComponent,
    Target,
    UndefinedBehaviour,
    UndefinedValue,
    Use,
)
from vkscope.runtime.observation.views.invocations import Invocation, Pointer, State, Workgroup
from vkscope.runtime.observation.views.memory import Memory, Place
from vkscope.runtime.observation.views.memory_model import Coherence, Scope, Synchronization
from vkscope.runtime.observation.views.shader import Block, Function, Instruction, Shader
from vkscope.runtime.observation.views.statistics import Statistics
from vkscope.runtime.observation.views.synchronization import (
    Attachment,
    Barrier,
    Command,
    CommandBufferUsage,
    Derivation,
    Footprint,
    HostAccess,
    ImageUse,
    Object,
    Origin,
    Overrun,
    Range,
    Signal,
    Submission,
    Subpass,
)
from vkscope.runtime.observation.views.types import Member, Segment, Symbol, Type
from vkscope.runtime.observation.views.variables import SourceVariable
from vkscope.runtime.resources.barriers import AccessType, PipelineStage
from vkscope.runtime.resources.images.attachments import (
    AttachmentRole,
    LoadOperation,
    StoreOperation,
)
from vkscope.runtime.resources.images.layouts import ImageLayout

__all__ = [
    "BANKS",
    "BANK_BYTES",
    "SECTOR_BYTES",
    "Access",
    "AccessType",
    "AddressOf",
    "Argument",
    "Attachment",
    "AttachmentRole",
    "Barrier",
    "Batch",
    "Block",
    "Category",
    "Cause",
    "Check",
    "Coherence",
    "Command",
    "CommandBufferUsage",
    "CompactValueOf",
    "CompileError",
    "Count",
    "Counted",
    "DefinednessOf",
    "Derivation",
    "Descriptor",
    "Detector",
    "DeviceLostError",
    "Dispatch",
    "Divergence",
    "DriverError",
    "EndedLoop",
    "EndlessLoop",
    "Failure",
    "Fault",
    "Footprint",
    "Function",
    "HostAccess",
    "ImageLayout",
    "ImageLevel",
    "ImageShape",
    "ImageUse",
    "ImageView",
    "Index",
    "Instruction",
    "InvalidShaderError",
    "InvalidUsageError",
    "Invocation",
    "Kernel",
    "Lanes",
    "Language",
    "LoadOperation",
    "Location",
    "Member",
    "Memory",
    "NotFinite",
    "Object",
    "Origin",
    "Overrun",
    "PipelineStage",
    "Place",
    "Plugin",
    "Pointer",
    "ProfileSlot",
    "Race",
    "Range",
    "Reach",
    "Run",
    "Sampler",
    "Scope",
    "Segment",
    "Semantics",
    "Shader",
    "Signal",
    "Source",
    "SourceVariable",
    "Spans",
    "Stage",
    "State",
    "Statistics",
    "StoreOperation",
    "StrayAccess",
    "StrayComponent",
    "Submission",
    "Subpass",
    "Symbol",
    "Synchronization",
    "Target",
    "Type",
    "UndefinedBehaviour",
    "UndefinedValue",
    "UnsupportedError",
    "Use",
    "ValueOf",
    "ValuesOf",
    "Workgroup",
]
