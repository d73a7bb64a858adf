"""Workgroups and invocations, one by one, as the per-invocation callbacks have them."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

from numpy.typing import NDArray

from vkscope.runtime.observation.views.access import Access
from vkscope.runtime.observation.views.execution import Batch, Dispatch
from vkscope.runtime.observation.views.memories import BatchVariables
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.reachable import Reachable
from vkscope.runtime.observation.views.shader import Block, Instruction
from vkscope.runtime.observation.views.types import Segment, Symbol, Type

Triple = tuple[int, int, int]


class State(enum.Enum):
    READY = enum.auto()
    BARRIER = enum.auto()
    FINISHED = enum.auto()


@dataclass(frozen=True)
class Pointer:
    """The value of a variable's id, or of an access chain's."""

    memory: Memory | None  # None if it points at nothing
    address: int
    type: Type  # of what it points at
    symbol: Symbol | None = None

    def load(self) -> Any:
        """What it points at now."""
        if self.memory is None:
            raise ValueError(f"nothing is at address {self.address:#x}")
        return self.type.unpack(self.memory.read(self.address, self.type.size))


def _row(values: NDArray[Any] | None, index: int) -> Any:
    if values is None:
        return None
    return tuple(values[index].tolist()) if values.ndim > 1 else values[index].item()


@dataclass(eq=False)
class Progress:
    """How far one invocation has come. The stepper writes it."""

    state: State = State.READY
    steps: int = 0
    last: Instruction | None = None  # executed, or the call that has just returned
    has_returned: bool = False
    calls: list[Instruction] = field(default_factory=list)
    # The values of all the lanes, and this one's row.
    results: dict[int, tuple[Any, int]] = field(default_factory=dict)


class Stepper(Protocol):
    batch: Batch
    variables: BatchVariables
    reachable: Reachable
    progress: list[Progress]

    def advance(self) -> bool: ...
    def deliver(self) -> None: ...


class Invocation:
    def __init__(self, workgroup: Workgroup, stepper: Stepper, index: int) -> None:
        self._stepper, self._progress, lanes = stepper, stepper.progress[index], stepper.batch.lanes
        self.workgroup = workgroup
        self.local_index = index
        self.local_id: Triple = tuple(lanes.local_id[index].tolist())
        self.global_id: Triple = tuple(lanes.global_id[index].tolist())
        self.subgroup_id = int(lanes.subgroup_id[index])
        # Of these four, a vertex shader has the first two and a fragment shader the others.
        self.vertex_index: int | None = _row(lanes.vertex_index, index)
        self.instance_index: int | None = _row(lanes.instance_index, index)
        self.pixel: tuple[int, int] | None = _row(lanes.pixel, index)
        self.is_helper: bool | None = _row(lanes.is_helper, index)
        self.was_discarded = False  # killed, terminated or demoted
        self._name = partial(lanes.describe, index)
        self._shader = workgroup.dispatch.shader

    @property
    def state(self) -> State:
        return self._progress.state

    @property
    def call_stack(self) -> tuple[Instruction, ...]:
        """The calls that have not returned, outermost first."""
        return tuple(self._progress.calls)

    @property
    def current_instruction(self) -> Instruction | None:
        """The one that it will execute next; None once it has finished."""
        last = self._progress.last
        if self._progress.state is State.FINISHED:
            return None
        if last is None:
            return self._shader.functions[0].instructions[0]
        if last.callee and not self._progress.has_returned:
            return last.callee.instructions[0]
        if not last.successors:
            return last.block.instructions[last.index + 1]
        target = last.successors[0]
        if last.opname == "OpBranchConditional" and not self.get_object(last.operands[0]):
            target = last.successors[1]
        elif last.opname == "OpSwitch":
            selector = self.get_object(last.operands[0])
            target = last.cases.get(int(selector) % (1 << 8 * selector.itemsize), target)
        return target.instructions[0]

    @property
    def current_block(self) -> Block | None:
        instruction = self.current_instruction
        return instruction.block if instruction else None

    @cached_property
    def memory(self) -> Memory:
        """Its own variables."""
        return self._stepper.variables.memory(Segment.PRIVATE, self.local_index)

    def get_object(self, result_id: int) -> Any:
        """A NumPy scalar, array or record of the result's type, or a `Pointer`.

        Raises KeyError for a result that this invocation has not computed.
        """
        if result_id in self._progress.results:
            values, row = self._progress.results[result_id]
            if isinstance(values, Access):
                return self._pointer(values, row, result_id)
            if self._shader.type_of(result_id).kind == "pointer":
                return self._device_pointer(int(values[row]), result_id)
            return values[row]
        if symbol := self._shader.symbols.get(result_id):
            return self._variable(symbol)
        if (constant := self._shader.constant(result_id)) is None:
            raise KeyError(f"%{result_id} has no value in {self}")
        return constant

    def step(self) -> None:
        """Advance the workgroup until this invocation has executed one more instruction."""
        steps = self._progress.steps
        while self._progress.steps == steps and self._progress.state is not State.FINISHED:
            if not self._stepper.advance():
                return
        self._stepper.deliver()

    def __str__(self) -> str:
        return self._name()

    def __repr__(self) -> str:
        return f"<{self}>"

    def _pointer(self, access: Access, row: int, result_id: int) -> Pointer:
        memory = own_memory(self, access.segment) or access.memory
        of = access.type or self._shader.type_of(result_id)
        return Pointer(memory, int(access.addresses[row]), of, access.symbol)

    def _device_pointer(self, address: int, result_id: int) -> Pointer:
        bound = self._stepper.reachable.allocation_at(address)
        return Pointer(bound.memory if bound else None, address, self._shader.pointee_of(result_id))

    def _variable(self, symbol: Symbol) -> Pointer:
        if memory := own_memory(self, symbol.segment):
            return Pointer(memory, symbol.address, symbol.type, symbol)
        dispatch = self.workgroup.dispatch
        ranges = (
            dispatch.bindings.get(symbol.binding) if symbol.binding else [dispatch.push_constants]
        )
        bound, of = ranges[0] if ranges else None, symbol.type.element or symbol.type
        return (
            Pointer(bound.memory, bound.address, of, symbol)
            if bound
            else Pointer(None, 0, of, symbol)
        )


def own_memory(invocation: Invocation, segment: Segment) -> Memory | None:
    """None for the segments that are the device's."""
    if segment is Segment.SHARED:
        return invocation.workgroup.memory
    return invocation.memory if segment is Segment.PRIVATE else None


class Workgroup:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, lanes = stepper, stepper.batch.lanes
        self.dispatch: Dispatch = stepper.batch.dispatch
        self.id: Triple = tuple(lanes.workgroup_id[0].tolist())
        self.invocations = tuple(Invocation(self, stepper, n) for n in range(lanes.count))

    @property
    def memory(self) -> Memory:
        """Its shared variables."""
        return self._stepper.variables.shared[0]

    def finish(self) -> None:
        """Run it to its end."""
        while self._stepper.advance():
            pass
        self._stepper.deliver()

    def __str__(self) -> str:
        return "workgroup ({},{},{})".format(*self.id)

    def __repr__(self) -> str:
        return f"<{self}>"
