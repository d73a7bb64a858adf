"""Workgroups and invocations, one by one, as the per-invocation callbacks have them.

This is a tool like any other: `instrument_every_instruction` inserts calls that note what each
instruction did, and the engine pauses after each. Events wait in a queue and are delivered between
pauses, never from inside the engine, so a callback may step.
"""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.lowering.fragment import TERMINATORS
from vkscope.runtime.compiler.spirv.grammar import SCOPES
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.observation.plugins.interface import Memory, Plugin
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.views.access import Access
from vkscope.runtime.observation.views.arguments import AddressOf, Argument, ValueOf
from vkscope.runtime.observation.views.execution import Batch, Dispatch, Lanes
from vkscope.runtime.observation.views.shader import Block, Instruction, Shader
from vkscope.runtime.observation.views.types import Segment, Symbol, Type

Triple = tuple[int, int, int]
_RETURNS = ("OpReturn", "OpReturnValue", "OpUnreachable")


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


class Invocation:
    def __init__(self, workgroup: Workgroup, lanes: Lanes, index: int) -> None:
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
        self._state = State.READY
        self._steps = 0
        self._last: Instruction | None = None  # executed, or the call that has just returned
        self._returned = False
        self._calls: list[Instruction] = []
        self._results: dict[int, tuple[Any, int]] = {}  # of all the lanes, and this one's row

    @property
    def state(self) -> State:
        return self._state

    @property
    def call_stack(self) -> tuple[Instruction, ...]:
        """The calls that have not returned, outermost first."""
        return tuple(self._calls)

    @property
    def current_instruction(self) -> Instruction | None:
        """The one that it will execute next; None once it has finished."""
        last = self._last
        if self._state is State.FINISHED:
            return None
        if last is None:
            return self._shader.functions[0].instructions[0]
        if last.callee and not self._returned:
            return last.callee.instructions[0]
        if not last.successors:
            return last.block.instructions[last.index + 1]
        choice = 0
        if last.opname == "OpBranchConditional":
            choice = not self.get_object(last.operands[0])
        elif last.opname == "OpSwitch":
            selector = self.get_object(last.operands[0])
            literal, literals = int(selector) % (1 << 8 * selector.itemsize), list(last._cases)
            choice = literals.index(literal) + 1 if literal in last._cases else 0
        return last.successors[choice].instructions[0]

    @property
    def current_block(self) -> Block | None:
        instruction = self.current_instruction
        return instruction.block if instruction else None

    @cached_property
    def memory(self) -> Memory:
        """Its own variables."""
        return self.workgroup._batch._memory(Segment.PRIVATE, self.local_index)

    def get_object(self, result_id: int) -> Any:
        """A NumPy scalar, array or record of the result's type, or a `Pointer`.

        Raises KeyError for a result that this invocation has not computed.
        """
        if result_id in self._results:
            values, row = self._results[result_id]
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
        steps = self._steps
        while self._steps == steps and self._state is not State.FINISHED:
            if not self.workgroup._advance():
                return
        self.workgroup._deliver()

    def __str__(self) -> str:
        return self._name()

    def __repr__(self) -> str:
        return f"<{self}>"

    def _memory_for(self, segment: Segment) -> Memory | None:
        if segment is Segment.SHARED:
            return self.workgroup.memory
        return self.memory if segment is Segment.PRIVATE else None

    def _pointer(self, access: Access, row: int, result_id: int) -> Pointer:
        memory = self._memory_for(access.segment) or access.memory
        of = access.type or self._shader.type_of(result_id)
        return Pointer(memory, int(access.addresses[row]), of, access.symbol)

    def _device_pointer(self, address: int, result_id: int) -> Pointer:
        dispatch = self.workgroup.dispatch
        found = dispatch._launch.addresses and dispatch._launch.addresses.resolve(address)
        bound = dispatch._describe(found[1]) if found else None
        return Pointer(bound.memory if bound else None, address, self._shader.pointee_of(result_id))

    def _variable(self, symbol: Symbol) -> Pointer:
        if memory := self._memory_for(symbol.segment):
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


class Workgroup:
    def __init__(self, batch: Batch, plugins: Registry) -> None:
        self._batch, self._plugins = batch, plugins
        batch._workgroup = self
        self.dispatch: Dispatch = batch.dispatch
        lanes = Lanes(batch._batch.all_lanes())
        self.id: Triple = tuple(lanes.workgroup_id[0].tolist())
        self.invocations = tuple(Invocation(self, lanes, n) for n in range(lanes.count))
        self._events: deque[tuple[Any, ...]] = deque([("workgroup_begin", self)])
        self._events += [("invocation_begin", each) for each in self.invocations]
        self._due: deque[tuple[Plugin, tuple[Any, ...]]] = deque()  # who awaits the event in hand
        self._accesses: list[tuple[Access, NDArray[Any] | None]] = []
        self._waiting: list[Invocation] = []
        self._complete = self._executing = False

    @property
    def memory(self) -> Memory:
        """Its shared variables."""
        return self._batch._shared_memory[0]

    def finish(self) -> None:
        """Run it to its end."""
        while self._advance():
            pass
        self._deliver()

    def __str__(self) -> str:
        return "workgroup ({},{},{})".format(*self.id)

    def __repr__(self) -> str:
        return f"<{self}>"

    def _deliver(self) -> None:
        """A callback that steps comes here again, and first finishes the event in hand."""
        while self._due or self._events:
            if self._due:
                plugin, (callback, *arguments) = self._due.popleft()
                self._plugins.invoke(plugin, callback, getattr(plugin, callback), *arguments)
            else:
                event = self._events.popleft()
                self._due += [(each, event) for each in self._plugins.subscribers(event[0])]

    def _advance(self) -> bool:
        """Delivers what is due, or else executes one instruction. False once nothing is left."""
        if self._executing:
            raise RuntimeError("cannot step: an instruction is under way, or was ended by an error")
        if self._due or self._events:
            self._deliver()
        elif self._waiting:
            for invocation in self._waiting:
                invocation._state = State.READY
            self._waiting = []
            self._events.append(("workgroup_barrier", self))
        elif self._complete:
            return False
        else:
            self._executing = True
            control.advance(self._batch._batch)
            self._executing = False
        return True

    def _active(self, lanes: Lanes) -> list[Invocation]:
        return [self.invocations[n] for n in lanes.local_index.tolist()]

    def _executed(self, instruction: Instruction, lanes: Lanes) -> None:
        active = self._active(lanes)
        for invocation in active:
            invocation._steps += 1
            invocation._last, invocation._returned = instruction, False
        for access, stored in self._accesses:
            self._report(instruction, access, stored)
        self._accesses = []
        if self._plugins.wants("instruction_executed"):
            self._events += [("instruction_executed", each, instruction) for each in active]
        if instruction.callee:
            for invocation in active:
                invocation._calls.append(instruction)
        elif instruction.opname == "OpDemoteToHelperInvocation":
            for invocation in active:
                invocation.was_discarded = invocation.is_helper = True
        elif instruction.opname in TERMINATORS:
            for invocation in active:
                invocation.was_discarded, invocation._calls = True, []
            self._return(instruction, active)
        elif instruction.opname in _RETURNS:
            self._return(instruction, active)
        elif (
            instruction.opname == "OpControlBarrier" and self._scope(instruction, 0) == "Workgroup"
        ):
            self._waiting = active
            for invocation in active:
                invocation._state = State.BARRIER

    def _scope(self, instruction: Instruction, operand: int) -> str:
        return SCOPES[int(self.dispatch.shader.constant(instruction.operands[operand]))]

    def _return(self, instruction: Instruction, active: list[Invocation]) -> None:
        for invocation in active:
            if not invocation._calls:
                invocation._state = State.FINISHED
                self._events.append(("invocation_complete", invocation))
                continue
            call = invocation._last = invocation._calls.pop()
            invocation._returned = True
            if instruction.operands and call.result_id:
                invocation._results[call.result_id] = invocation._results[_RETURNED]
        if all(each._state is State.FINISHED for each in self.invocations):
            self._complete = True
            self._events.append(("workgroup_complete", self))

    def _report(self, instruction: Instruction, access: Access, stored: Any) -> None:
        callback = {"load": "memory_load", "store": "memory_store"}.get(access.kind or "")
        if not self._plugins.wants(callback := callback or "atomic_access"):
            return
        rows = zip(self._active(access.lanes), access.addresses.tolist(), strict=True)
        for row, (invocation, address) in enumerate(rows):
            memory = invocation._memory_for(access.segment) or access.memory
            if memory is None or not access.in_bounds[row]:
                continue
            details: tuple[Any, ...] = ()
            if access.kind == "atomic":
                semantics = int(self.dispatch.shader.constant(instruction.operands[2]))
                details = instruction.opname, self._scope(instruction, 1), semantics
            elif stored is not None and access.type:
                details = (access.type.pack(stored[row]),)
            elif access.kind == "store":
                details = (memory.read(address, access.size),)
            self._events.append((callback, memory, address, access.size, *details, invocation))


_RETURNED = 0  # where `Invocation._results` keeps a return value: no result has this id


def _note_result(result_id: int, lanes: Lanes, values: Any) -> None:
    for row, invocation in enumerate(_workgroup(lanes)._active(lanes)):
        invocation._results[result_id] = values, row


def _note_access(access: Access, stored: NDArray[np.generic] | None = None) -> None:
    _workgroup(access.lanes)._accesses.append((access, stored))


def _note_executed(instruction: Instruction, lanes: Lanes) -> None:
    _workgroup(lanes)._executed(instruction, lanes)


def _workgroup(lanes: Lanes) -> Workgroup:
    assert lanes.batch._workgroup
    return lanes.batch._workgroup


def hands_over(instruction: Instruction) -> bool:
    """A branch, call or return counts as executed before the lanes leave."""
    return bool(instruction.callee) or instruction is instruction.block.instructions[-1]


def instrument_every_instruction(shader: Shader) -> None:
    def keep(insert: Callable[..., None], source: int, result_id: int) -> None:
        note = partial(_note_result, result_id)
        if shader.is_data(source):
            insert(note, Argument.LANES, ValueOf(source))
        elif shader.type_of(source).kind in ("pointer", "image"):
            insert(note, Argument.LANES, AddressOf(source))

    for instruction in shader.instructions:
        insert = instruction.insert_before if hands_over(instruction) else instruction.insert_after
        if callee := instruction.callee:
            for argument, parameter in zip(
                instruction.operands[1:], callee.parameters, strict=True
            ):
                keep(insert, argument, parameter)
        elif instruction.opname == "OpReturnValue":
            keep(insert, instruction.operands[0], _RETURNED)
        elif instruction.result_id:
            keep(insert, instruction.result_id, instruction.result_id)
        for address in instruction.addresses:
            if instruction.opname == "OpStore" and shader.is_data(instruction.operands[1]):
                insert(_note_access, address, ValueOf(instruction.operands[1]))
            elif address.kind != "sample":
                insert(_note_access, address)
        insert(_note_executed, instruction, Argument.LANES)
