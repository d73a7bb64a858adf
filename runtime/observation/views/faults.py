"""What a shader finds in itself for a `Detector`."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from vkscope.runtime.observation.views.execution import Dispatch, Lanes
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.shader import Instruction, Shader
from vkscope.runtime.observation.views.synchronization import Range
from vkscope.runtime.observation.views.types import Segment, Symbol


@dataclass(kw_only=True)
class Fault:
    """Some occurrences that are alike. The rest describes that of the lowest invocation."""

    dispatch: Dispatch
    instruction: Instruction
    count: int
    workgroup: int  # its number in the dispatch, with x counting fastest
    local_index: int
    lanes: Lanes | None  # Only while the invocation waits at the fault, and then it is at `row`.
    row: int


@dataclass(kw_only=True)
class Target:
    """Where one invocation's access went. The names mean what those of an `Access` do."""

    kind: str
    segment: Segment
    symbol: Symbol | None
    element: int = 0
    memory: Memory | None = None
    base: int = 0
    limit: int = 0
    offset: int = 0
    size: int = 0
    coordinates: tuple[int, ...] | None = None
    is_texel_buffer: bool = False
    unwritten: bool = False


@dataclass(kw_only=True)
class StrayAccess(Fault):
    target: Target
    in_bounds: bool  # It lands on a neighbour within the variable or range.
    overrun: tuple[int, int] | None  # the first index that is outside its array, and that length
    is_past_descriptors: bool
    is_clamped: bool = False  # A compiler's guard has sent it to the last element.
    is_deferred: bool = False  # If its value matters, an `UndefinedValue` comes too.


@dataclass(kw_only=True)
class StrayComponent(Fault):
    """Of a vector that is a value, and not in memory."""

    index: int
    length: int


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where an undefined value came from. That may have been in an earlier dispatch."""

    shader: Shader
    symbol: Symbol | None = None  # a variable that nothing had written
    instruction: Instruction | None = None  # that read the memory, or that gave the result
    result_id: int = 0  # of an OpUndef
    ranges: tuple[Range, ...] = ()  # of device memory: those of the binding that it read
    cause: str = ""  # of an undefined result, with what would mend it
    advice: str = ""
    is_stray: bool = False  # The instruction read out of bounds, which was no fault by itself.


class Use(enum.Enum):
    BRANCH = enum.auto()
    ADDRESS = enum.auto()
    STORE = enum.auto()  # to device memory, of something computed from it
    ATOMIC_UPDATE = enum.auto()
    OUTPUT = enum.auto()  # of a vertex or a fragment shader, likewise computed


@dataclass(kw_only=True)
class UndefinedValue(Fault):
    source: Source
    use: Use
    target: Target | None


@dataclass(kw_only=True)
class UndefinedBehaviour(Fault):
    cause: str
    advice: str


@dataclass(kw_only=True)
class NotFinite(Fault):
    """A NaN or an infinity that the shader has made reaches device memory or an attachment."""

    maker: Instruction
    is_nan: bool


@dataclass(kw_only=True)
class EndedLoop(Fault):
    """An undefined value kept the loop running, so it was made one that leaves."""

    turns: int


@dataclass(kw_only=True)
class EndlessLoop(Fault):
    """All that decides whether the loop ends has repeated."""

    awaited: Instruction | None  # a coherent or atomic read of device memory that has a say
    unstarted: int  # workgroups of the dispatch


@dataclass(kw_only=True)
class Divergence(Fault):
    """Its count is of workgroups."""

    arrived: int
    absent: int | None  # the local index of one that did not, if that is known


@dataclass(kw_only=True)
class Race(Fault):
    target: Target
    other: Instruction  # The earlier access.
    other_kind: str
    other_workgroup: int
    other_local_index: int
