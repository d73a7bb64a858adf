"""Runs a workgroup one instruction at a time, and makes the per-invocation callbacks.

This is a tool like any other: `instrument_every_instruction` inserts calls that note what each
instruction did, and the engine pauses after each. Events wait in a queue and are delivered between
pauses, never from inside the engine, so a callback may step.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from vkscope.runtime.compiler.lowering.fragment import TERMINATORS
from vkscope.runtime.compiler.spirv.grammar import SCOPES
from vkscope.runtime.engines.interpreter import batch as engine
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.observation.plugins.interface import Plugin
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.probes.observer import OBSERVER, Observer
from vkscope.runtime.observation.views.access import Access
from vkscope.runtime.observation.views.arguments import AddressOf, Argument, ValueOf
from vkscope.runtime.observation.views.execution import Lanes
from vkscope.runtime.observation.views.invocations import (
    Invocation,
    Progress,
    State,
    Workgroup,
    own_memory,
)
from vkscope.runtime.observation.views.requests import Call, Requests
from vkscope.runtime.observation.views.shader import Instruction, Shader

_RETURNS = ("OpReturn", "OpReturnValue", "OpUnreachable")
_RETURNED = 0  # where `Progress.results` keeps a return value: no result has this id


class Stepper(Observer):
    """Of a batch that is one workgroup."""

    def __init__(self, observer: Observer, running: engine.Batch, plugins: Registry) -> None:
        super().__init__(observer.batch, observer.variables, observer.reachable)
        self._running, self._plugins = running, plugins
        self.progress = [Progress() for _ in range(self.batch.lanes.count)]
        self.workgroup = Workgroup(self)
        self._events: deque[tuple[Any, ...]] = deque([("workgroup_begin", self.workgroup)])
        self._events += [("invocation_begin", each) for each in self.workgroup.invocations]
        self._due: deque[tuple[Plugin, tuple[Any, ...]]] = deque()  # who awaits the event in hand
        self._accesses: list[tuple[Access, NDArray[Any] | None]] = []
        self._waiting: list[Progress] = []
        self._complete = self._executing = False

    def deliver(self) -> None:
        """A callback that steps comes here again, and first finishes the event in hand."""
        while self._due or self._events:
            if self._due:
                plugin, (callback, *arguments) = self._due.popleft()
                self._plugins.invoke(plugin, callback, getattr(plugin, callback), *arguments)
            else:
                event = self._events.popleft()
                self._due += [(each, event) for each in self._plugins.subscribers(event[0])]

    def advance(self) -> bool:
        """Delivers what is due, or else executes one instruction. False once nothing is left."""
        if self._executing:
            raise RuntimeError("cannot step: an instruction is under way, or was ended by an error")
        if self._due or self._events:
            self.deliver()
        elif self._waiting:
            for progress in self._waiting:
                progress.state = State.READY
            self._waiting = []
            self._events.append(("workgroup_barrier", self.workgroup))
        elif self._complete:
            return False
        else:
            self._executing = True
            control.advance(self._running)
            self._executing = False
        return True

    def note_result(self, result_id: int, lanes: Lanes, values: Any) -> None:
        for row, index in enumerate(lanes.local_index.tolist()):
            self.progress[index].results[result_id] = values, row

    def note_access(self, access: Access, stored: NDArray[Any] | None = None) -> None:
        self._accesses.append((access, stored))

    def _active(self, lanes: Lanes) -> list[Invocation]:
        return [self.workgroup.invocations[n] for n in lanes.local_index.tolist()]

    def note_executed(self, instruction: Instruction, lanes: Lanes) -> None:
        active = self._active(lanes)
        progresses = [self.progress[each.local_index] for each in active]
        for progress in progresses:
            progress.steps += 1
            progress.last, progress.has_returned = instruction, False
        for access, stored in self._accesses:
            self._report(instruction, access, stored)
        self._accesses = []
        if self._plugins.wants("instruction_executed"):
            self._events += [("instruction_executed", each, instruction) for each in active]
        if instruction.callee:
            for progress in progresses:
                progress.calls.append(instruction)
        elif instruction.opname == "OpDemoteToHelperInvocation":
            for invocation in active:
                invocation.was_discarded = invocation.is_helper = True
        elif instruction.ends_invocation:
            self._end(active, is_killed=instruction.opname in TERMINATORS)
        elif instruction.opname in _RETURNS:
            self._return(instruction, progresses)
        elif (
            instruction.opname == "OpControlBarrier" and self._scope(instruction, 0) == "Workgroup"
        ):
            self._waiting = progresses
            for progress in progresses:
                progress.state = State.BARRIER

    def _scope(self, instruction: Instruction, operand: int) -> str:
        return SCOPES[int(self.batch.dispatch.shader.constant(instruction.operands[operand]))]

    def _return(self, instruction: Instruction, progresses: list[Progress]) -> None:
        for progress in progresses:
            call = progress.last = progress.calls.pop()
            progress.has_returned = True
            if instruction.operands and call.result_id:
                progress.results[call.result_id] = progress.results[_RETURNED]

    def _end(self, active: list[Invocation], *, is_killed: bool) -> None:
        for invocation in active:
            progress = self.progress[invocation.local_index]
            progress.state, progress.calls = State.FINISHED, []
            invocation.was_discarded |= is_killed
            self._events.append(("invocation_complete", invocation))
        if all(each.state is State.FINISHED for each in self.progress):
            self._complete = True
            self._events.append(("workgroup_complete", self.workgroup))

    def _report(self, instruction: Instruction, access: Access, stored: Any) -> None:
        callback = {"load": "memory_load", "store": "memory_store"}.get(access.kind or "")
        if not self._plugins.wants(callback := callback or "atomic_access"):
            return
        rows = zip(self._active(access.lanes), access.addresses.tolist(), strict=True)
        for row, (invocation, address) in enumerate(rows):
            memory = own_memory(invocation, access.segment) or access.memory
            if memory is None or not access.in_bounds[row]:
                continue
            details: tuple[Any, ...] = ()
            if access.kind == "atomic":
                semantics = int(self.batch.dispatch.shader.constant(instruction.operands[2]))
                details = instruction.opname, self._scope(instruction, 1), semantics
            elif stored is not None and access.type:
                details = (access.type.pack(stored[row]),)
            elif access.kind == "store":
                details = (memory.read(address, access.size),)
            self._events.append((callback, memory, address, access.size, *details, invocation))


def hands_over(instruction: Instruction) -> bool:
    """A branch, call or return counts as executed before the lanes leave."""
    return bool(instruction.callee) or instruction is instruction.block.instructions[-1]


def instrument_every_instruction(shader: Shader, requests: Requests) -> None:
    def insert(method: Callable[..., None], *arguments: object) -> None:
        calls.append(Call(None, method, (OBSERVER, *arguments)))

    def keep(source: int, result_id: int) -> None:
        if shader.is_data(source):
            insert(Stepper.note_result, result_id, Argument.LANES, ValueOf(source))
        elif shader.type_of(source).kind in ("pointer", "image"):
            insert(Stepper.note_result, result_id, Argument.LANES, AddressOf(source))

    for instruction in shader.instructions:
        side = requests.before if hands_over(instruction) else requests.after
        calls = side.setdefault(instruction.position, [])
        if callee := instruction.callee:
            for pair in zip(instruction.operands[1:], callee.parameters, strict=True):
                keep(*pair)
        elif instruction.opname == "OpReturnValue":
            keep(instruction.operands[0], _RETURNED)
        elif instruction.result_id:
            keep(instruction.result_id, instruction.result_id)
        for address in instruction.addresses:
            if instruction.opname == "OpStore" and shader.is_data(instruction.operands[1]):
                insert(Stepper.note_access, address, ValueOf(instruction.operands[1]))
            elif address.kind != "sample":
                insert(Stepper.note_access, address)
        insert(Stepper.note_executed, instruction, Argument.LANES)
