"""All that a front end can ask of the debugger, and all that it is told. Nothing here acts.

A request is a `Request` of its reply's type. Those about breakpoints, and `Resume`, can be answered
at any time; the others need a stop. Which invocation and frame are selected is for the front end
to remember.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Generic, Protocol, TypeVar

from vkscope import Location, Stage
from vkscope.tools.debug.session import Breakpoint

Reply = TypeVar("Reply")


class Request(Generic[Reply]):
    pass


class Target(Protocol):
    def ask(self, request: Request[Reply]) -> Reply:
        """Raises CommandError if it cannot be done."""


@dataclass(frozen=True)
class Focus:
    lane: int  # of the batch
    level: int = 0  # of the frame; the innermost is 0


@dataclass(frozen=True)
class Position:
    """An instruction."""

    function: str
    block: int
    offset: int  # in bytes, from the start of the module
    disassembly: str
    location: Location | None
    source_text: str | None

    def __str__(self) -> str:
        return f"{self.function} () at {self.location or f'block %{self.block}'}"


class State(StrEnum):
    ACTIVE = "active"
    WAITING = "waiting"
    FINISHED = "finished"


@dataclass(frozen=True)
class Invocation:
    lane: int
    name: str
    state: State
    position: Position


@dataclass(frozen=True)
class Variable:
    name: str
    expression: str  # which gives it again
    text: str
    type: str = ""  # empty if `text` says why there is no value
    members: int = 0
    elements: int = 0


class Cause(Enum):
    STEP = auto()
    ENTRY = auto()
    BREAKPOINT = auto()
    WATCHPOINT = auto()
    FINDING = auto()
    INTERRUPT = auto()


@dataclass(frozen=True)
class Reason:
    cause: Cause
    headline: str  # empty where the user asked for no more than a stop
    details: tuple[str, ...]
    breakpoint: int | None


@dataclass(frozen=True)
class Stopped:
    """The program waits for requests, until one resumes it."""

    lane: int
    invocation: str
    dispatch: str
    pipeline: int
    stage: Stage
    reasons: tuple[Reason, ...]
    position: Position | None  # None once the batch has ended
    has_switched: bool  # to another invocation than the one that was selected
    stepped_within_function: bool
    stepped_by_instruction: bool
    returned: str | None  # the value of the call that was finished
    missing_switch: str  # what would give its shader source lines

    @property
    def is_finding(self) -> bool:
        return any(each.cause is Cause.FINDING for each in self.reasons)


@dataclass(frozen=True)
class Notice:
    """Advice, or a finding that there is nowhere to stop for."""

    lines: tuple[str, ...]
    is_finding: bool = False


@dataclass(frozen=True)
class Added:
    breakpoint: Breakpoint
    is_pending: bool  # the shader at this stop has no place for it


@dataclass(frozen=True)
class AddBreakpoint(Request[Added]):
    breakpoint: Breakpoint  # its number is still to be given
    focus: Focus | None = None  # where a watchpoint's expression is meant


@dataclass(frozen=True)
class ChangeBreakpoint(Request[None]):
    breakpoint: Breakpoint


@dataclass(frozen=True)
class DeleteBreakpoint(Request[None]):
    number: int


@dataclass(frozen=True)
class ListBreakpoints(Request[list[Breakpoint]]):
    pass


class Motion(Enum):
    CONTINUE = auto()
    DETACH = auto()
    STEP = auto()
    NEXT = auto()
    STEP_INSTRUCTION = auto()
    NEXT_INSTRUCTION = auto()
    FINISH = auto()


@dataclass(frozen=True)
class Resume(Request[None]):
    """The last request of a stop. With no invocation to step, a step ends where a batch begins."""

    motion: Motion
    focus: Focus | None = None
    count: int = 1


@dataclass(frozen=True)
class Backtrace(Request[list[Position]]):
    lane: int


@dataclass(frozen=True)
class ListInvocations(Request[list[Invocation]]):
    """Of one workgroup."""

    lane: int


@dataclass(frozen=True)
class FindInvocation(Request[int]):
    """The nearest lane that passes one of the breakpoints' filters."""

    kind: str
    coordinates: str
    near: int


@dataclass(frozen=True)
class Evaluate(Request[Variable]):
    focus: Focus
    expression: str
    format: str = ""  # one of `display.FORMATS`
    in_lane: int | None = None  # whose values to use, if not the focus's own


class Scope(StrEnum):
    ARGUMENTS = "args"
    LOCALS = "locals"
    GLOBALS = "variables"


@dataclass(frozen=True)
class ListVariables(Request[list[Variable]]):
    focus: Focus
    scope: Scope
    format: str = ""


@dataclass(frozen=True)
class ListParts(Request[list[Variable]]):
    """The members or the elements of an expression's value."""

    focus: Focus
    expression: str
    start: int
    count: int
    format: str = ""


@dataclass(frozen=True)
class ReadSources(Request[dict[str, str]]):
    """The text of each of the shader's files."""


@dataclass(frozen=True)
class Disassemble(Request[list[Position]]):
    function: str | None = None  # or else all of them


@dataclass(frozen=True)
class Binding:
    set: int
    number: int
    symbol: str
    ranges: tuple[range | None, ...]  # of device addresses, for each descriptor


@dataclass(frozen=True)
class DispatchSummary:
    groups: tuple[int, ...]
    local_size: tuple[int, ...]
    running: range  # of workgroups
    bindings: tuple[Binding, ...]


@dataclass(frozen=True)
class DescribeDispatch(Request[DispatchSummary]):
    pass
