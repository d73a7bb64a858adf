"""A program as one LLVM function, which every thread of a dispatch calls once.

A thread claims workgroups from a common counter, in order, until none are left. So a workgroup that
polls an earlier one's flag waits for one that is running. After each so many instructions a thread
notes its loop and looks whether to stop; the thread that leads first calls `watch`.
"""

import enum

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import LARGEST_NATIVELY_MEASURED, Barrier, Input, Measure
from vkscope.runtime.compiler.ir.program import Instruction, Origin, Program
from vkscope.runtime.engines.native import (
    arithmetic,
    atomics,
    measuring,
    memory,
    reporting,
    subgroups,
)
from vkscope.runtime.engines.native.binary import ENTRY, POINTERS, SharedWord
from vkscope.runtime.engines.native.bundles import TRANSFERS, find_bundles
from vkscope.runtime.engines.native.code import (
    BIT,
    LONG,
    POINTER,
    VOID,
    WORD,
    Function,
    Module,
    Term,
)
from vkscope.runtime.engines.native.control import Control
from vkscope.runtime.engines.native.exchanges import ACROSS_LANES, holds_workgroup
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import CACHE_ENTRIES, ENTRY_SIZE, Layout, Places, aligned
from vkscope.runtime.engines.native.scheduling import schedule
from vkscope.runtime.engines.native.structure import Construct, Structure
from vkscope.runtime.engines.native.width import choose_structure

_UNALIASED = POINTERS[:4]
_INSTRUCTIONS_BETWEEN_CHECKS = 1 << 22

_OPERATIONS = frozenset(
    {*arithmetic.OPERATIONS, *ACROSS_LANES, *TRANSFERS, *op.OPENERS, *op.CLOSERS}
    | {op.EXIT, op.INPUT, op.ATOMIC, op.BUFFER_SIZE, op.BARRIER, op.REPORT, op.TALLY, op.MEASURE}
)


class Pause(enum.IntFlag):
    """Why a gang gave up its turn."""

    BARRIER = 1
    WAITING = 2  # in a loop, or at an exchange


@frozen
class Kernel:
    text: str
    layout: Layout
    loops: list[Origin | None]
    polls: bool  # its workgroups may wait for one another


def obstacle(program: Program) -> str | None:
    """Why the program cannot be compiled, if so."""
    for instruction in program.instructions:
        if isinstance(x := instruction.detail, Measure) and x.size > LARGEST_NATIVELY_MEASURED:
            return f"the native engine does not measure an access of {x.size} bytes"
        if (operation := instruction.operation) not in _OPERATIONS and operation is not op.PRINT:
            return f"the native engine has no {operation}"
    return None


def translate(program: Program, local_size: tuple[int, int, int], subgroup_size: int) -> Kernel:
    program = schedule(program)
    return _Translator(program, choose_structure(program, local_size, subgroup_size)).kernel()


def _word(state: Term, word: int) -> Term:
    return state.at(8 * word)


def _check(state: Term, watch: Term, loop: Term) -> Term:
    _word(state, SharedWord.LOOP).store(loop, volatile=True)
    with state.code.unless(watch.cast("ptrtoint", "i64").equals(0)):
        state.code.call(VOID, watch.text, state)
    return _word(state, SharedWord.STOP).load(LONG, volatile=True).differs(0)


class _Translator:
    def __init__(self, program: Program, structure: Structure) -> None:
        self._structure = structure
        code = self._code = Function(Module())
        self._budget = code.slot(WORD, _INSTRUCTIONS_BETWEEN_CHECKS)
        self._gang = Gang(code, structure)
        self._places = Places(code, structure.lanes, self._budget)
        self._subgroup = subgroups.Subgroup(self._gang, self._places)
        self._pointers = {name: Term(code, POINTER, f"%{name}") for name in POINTERS}
        self._loops: list[Origin | None] = [None]
        self._resumptions: list[tuple[str, Pause]] = []  # by the number in a gang's frame
        self._pauses = code.slot(WORD)  # the kinds that gangs made in this round
        self._resumption = self._gang.variable(WORD, self._structure.whole.has_barrier)
        self._record_width = reporting.record_width(program)
        self._inputs: dict[Input, list[Term]] = {}

    def kernel(self) -> Kernel:
        code, layout = self._code, self._places.layout
        # The sizes of the thread's memory are only known once the program is written.
        code.jump("%prepare")
        self._inputs = {
            Input.LOCAL_INDEX: [self._gang.index],
            Input.WORKGROUP_NUMBER: [Term(code, WORD, "%number")],
            Input.WORKGROUP_ID: [Term(code, WORD, f"%id{axis}") for axis in range(3)],
            Input.WORKGROUP_COUNT: [Term(code, WORD, f"%count{axis}") for axis in range(3)],
        }
        self._program()
        layout.frame_size = aligned(self._gang.frame_size)
        layout.resident_gangs = self._structure.gangs if self._structure.whole.has_barrier else 1
        code.begin("%prepare")
        code.clear(self._pointers["caches"], len(layout.caches) * CACHE_ENTRIES * ENTRY_SIZE)
        self._workgroups()
        code.begin("%return")
        code.end("ret void")
        parameters = [f"ptr {'noalias ' * (name in _UNALIASED)}%{name}" for name in POINTERS]
        code.define(f"void @{ENTRY}({', '.join(parameters)}, i64 %seat) nounwind")
        return Kernel(
            str(code.module), layout, self._loops, bool(self._structure.contention.polling)
        )

    def _name(self, name: str, term: Term) -> None:
        self._code.do(f"%{name} = bitcast {term} to {term.type}")

    def _spend(self, cost: int, loop: Origin | None) -> None:
        code, pointers = self._code, self._pointers
        self._budget.set(left := self._budget.get() - min(cost, _INSTRUCTIONS_BETWEEN_CHECKS))
        self._loops.append(loop)
        with code.unless(left.binary("icmp sgt", 0), likely=True):
            self._budget.set(_INSTRUCTIONS_BETWEEN_CHECKS)
            number = code.constant(LONG, len(self._loops) - 1)
            code.jump_if(
                code.outlined(_check, pointers["state"], pointers["watch"], number), "%return"
            )

    def _workgroups(self) -> None:
        code, state, structure = self._code, self._pointers["state"], self._structure
        words = [_word(state, word).load(LONG) for word in range(1, SharedWord.STOP)]
        total, chunk, *counts = words[:5]
        claim = code.begin(code.name())
        first = code.emit(LONG, f"atomicrmw add {state}, {chunk} monotonic, align 8")
        code.jump_if(first >= total, "%return")
        claimed = chunk.call("umin", total - first)
        left = code.slot(LONG, claimed)
        rows = first // counts[0]
        position = [
            code.slot(LONG, x) for x in (first % counts[0], rows % counts[1], rows // counts[1])
        ]
        workgroup = code.begin(code.name())
        self._name("number", (first + claimed - left.get()).resized(32))
        for axis, base in enumerate(words[5:]):
            self._name(f"id{axis}", (position[axis].get() + base).resized(32))
            self._name(f"count{axis}", counts[axis].resized(32))
        self._gangs()
        layout = self._places.layout
        cleared = layout.shared_size + layout.private_size * structure.gangs
        self._spend((structure.whole.cost + 1) * structure.gangs + cleared // 64, None)
        carry = code.constant(BIT, 1)
        for slot, count in zip(position, counts, strict=True):
            following = slot.get() + carry.resized(64)
            carry = following.equals(count)
            slot.set(carry.select(0, following))
        left.set(left.get() - 1)
        code.jump_if(left.get().differs(0), workgroup)
        code.jump(claim)

    def _gangs(self) -> None:
        """Gives each gang a turn, round after round, until none pauses.

        A barrier holds its gangs for as long as any other is still waiting.
        """
        code, structure, layout = self._code, self._structure, self._places.layout
        takes_turns = structure.whole.has_barrier
        code.clear(self._pointers["shared"], layout.shared_size)
        number, earlier = code.slot(WORD), code.slot(WORD, 0)
        side = code.slot(WORD, 0)
        next_round = code.begin(code.name())
        boards, size = self._pointers["shared"].at(layout.shared_size), aligned(layout.board_size)
        self._name("posted", boards.at(side.get()))
        side.set(side.get() ^ size)
        self._name("posting", boards.at(side.get()))
        number.set(0)
        self._pauses.set(0)
        turn = code.begin(code.name())
        own = number.get().call("umin", structure.gangs - 1)  # which tells LLVM its range
        self._name("index", own * structure.lanes)
        resident = own.resized(64) * takes_turns
        self._name("frame", self._pointers["frames"].at(resident * layout.frame_size))
        self._name("private", self._pointers["privates"].at(resident * layout.private_size))
        if takes_turns:
            with code.unless(earlier.get().equals(0)):
                with code.unless((earlier.get() & Pause.WAITING).equals(0)):
                    self._pauses.set(self._pauses.get() | earlier.get() & Pause.BARRIER)
                    self._resume(Pause.WAITING)
                self._resume(Pause.BARRIER)
        code.clear(Term(code, POINTER, "%private"), layout.private_size)
        code.jump("%program")
        code.begin("%yield")
        number.set(number.get() + 1)
        code.jump_if(number.get() < structure.gangs, turn)
        earlier.set(self._pauses.get())
        code.jump_if(earlier.get().differs(0), next_round)

    def _resume(self, kind: Pause) -> None:
        numbered = enumerate(self._resumptions)
        cases = " ".join(f"i32 {n}, label {label}" for n, (label, of) in numbered if of is kind)
        self._code.end(f"switch {self._resumption.get()}, label %yield [{cases}]")

    def _program(self) -> None:
        code, gang, structure = self._code, self._gang, self._structure
        code.begin("%program")
        if structure.width % gang.lanes:
            index = gang.index + code.numbers(WORD, range(gang.lanes))
            gang.active = gang.variable(gang.mask_type, structure.whole.has_barrier)
            gang.active.set((index < structure.width).packed())
        bundles = find_bundles(structure.instructions, structure.indices)
        held = memory.descriptors_to_hold(gang, bundles.values())
        control = Control(gang, "%done", self._repeat)
        for instruction in structure.instructions:
            if handler := control.handlers.get(instruction.operation):
                handler(instruction)
            elif instruction in bundles:
                memory.Transfer(gang, self._places, bundles[instruction]).perform()
            elif instruction.operation not in TRANSFERS:
                gang.define(instruction.results, self._perform(instruction))
            for element in instruction.results:
                for use in held.get(element, ()):
                    window = self._places.window(use.region, use.writes, gang.term(element))
                    gang.windows[element, use] = window
        code.begin("%done")
        self._resumption.set(-1)
        code.jump("%yield")

    def _perform(self, instruction: Instruction) -> list[Term]:
        gang, operation = self._gang, instruction.operation
        if operation.signature:
            return [gang.compute(instruction)]
        if exchange := self._structure.exchanges.get(instruction):
            self._subgroup.post(exchange)
            self._pause(Pause.WAITING)
            gang.end_epoch()
        if operation in ACROSS_LANES:
            return self._subgroup.perform(instruction)
        if operation is op.BUFFER_SIZE:
            return memory.buffer_size(gang, self._places, instruction)
        if operation is op.INPUT:
            gang.define_inputs(instruction.results, self._inputs[instruction.detail_as(Input)])
        elif operation is op.BARRIER:
            self._barrier(instruction)
        elif operation is op.REPORT:
            reporting.report(gang, self._places, instruction, self._record_width)
        elif operation is op.MEASURE:
            measuring.measure(gang, self._places, instruction)
        elif operation is op.TALLY:
            reporting.tally(gang, self._places, instruction)
        elif instruction.results or len(instruction.operands) > instruction.access.address_operands:
            return atomics.Update(gang, self._places, instruction).perform()
        return []

    def _barrier(self, instruction: Instruction) -> None:
        atomics.fence(self._code, instruction.detail_as(Barrier))
        if holds_workgroup(instruction) and self._structure.suspends(instruction):
            self._pause(Pause.BARRIER)
            self._gang.end_epoch()

    def _repeat(self, loop: Construct) -> None:
        if not loop.is_brief:
            self._spend(loop.cost, loop.closer.origin)
        if loop.waits:
            self._pause(Pause.WAITING)

    def _pause(self, kind: Pause) -> None:
        code = self._code
        self._resumption.set(len(self._resumptions))
        self._pauses.set(self._pauses.get() | kind)
        code.jump("%yield")
        self._resumptions.append((code.begin(code.name()), kind))
