"""Counts who arrives at each workgroup barrier that some may miss.

On the interpreter, lanes meet again wherever they can, so those absent at a barrier never come.
Native gangs that wait at one barrier may be in different turns of a loop, so they compare those.
"""

from collections.abc import Container

from vkscope.runtime.compiler.detection.accesses import WORKGROUP_OR_WIDER
from vkscope.runtime.compiler.detection.plan import Event, Plan, Site
from vkscope.runtime.compiler.detection.writer import Variable, Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, Barrier, Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.compiler.ir.scalars import I32

_TURN_FACTOR = 1_000_003
# It only holds the gangs, so the race stamps must come first, and not see it.
_WAIT = Barrier("Workgroup", "Workgroup", 0)


def check_barriers(
    program: Program, plan: Plan, doubtful: Container[Instruction], width: int
) -> Program:
    writer = Writer(program, plan)
    turns: list[Variable] = []  # of each open loop. Those that no barrier reads are pruned.
    for instruction in program.instructions:
        writer.origin = instruction.origin
        if instruction.operation is op.LOOP:
            turns.append(turn := Variable(writer, "turn", I32))
            turn.set(writer.zero)
            writer.append(instruction)
            turn.set(turn.get() + 1)
        elif (
            instruction in doubtful
            and instruction.detail_as(Barrier).execution_scope in WORKGROUP_OR_WIDER
        ):
            _count(writer, instruction, turns, width)
        else:
            writer.append(instruction)
            if instruction.operation is op.END_LOOP:
                turns.pop()
    return writer.program


def _count(writer: Writer, barrier: Instruction, turns: list[Variable], width: int) -> None:
    region = Region("arrivals", Space.SHARED, 2 * I32.size)
    arrivals, last_turn = Access(region), Access(region, I32.size)
    add = Atomic(arrivals, op.SUM, "Workgroup", 0)
    own_turn = writer.zero
    for each in turns:
        own_turn = own_turn * _TURN_FACTOR + each.get()
    writer.emit(op.ATOMIC, [writer.zero, writer.constant(I32, 1)], (), add)
    writer.emit(op.STORE, [writer.zero, own_turn], (), last_turn)
    writer.append(barrier)
    arrived, turn = (
        writer.emit(op.LOAD, [writer.zero], [I32], x)[0] for x in (arrivals, last_turn)
    )
    diverges = arrived.differs(width) | turn.differs(own_turn)
    writer.report(diverges, Site(Event.DIVERGENCE, writer.position), writer.zero, arrived)
    writer.emit(op.BARRIER, detail=_WAIT)
    writer.emit(op.ATOMIC, [writer.zero, writer.constant(I32, -1)], (), add)
