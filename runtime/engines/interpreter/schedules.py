"""Other orders that a device may run a dispatch in, each named by a number.

0 is the usual one, 1 goes backwards, and the rest are drawn with that number as the seed. Subgroups
run one at a time, each up to a workgroup barrier, or until it is found to wait for another.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Barrier
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.engines.interpreter.batch import Batch
from vkscope.runtime.engines.interpreter.lanes import Arrival, Frame, Node
from vkscope.runtime.engines.interpreter.repetition import Repetition

_BATCHES = 16  # More would show little more, and each costs about as much as all together.
_Item = TypeVar("_Item")


class Schedule:
    def __init__(self, number: int) -> None:
        self._number, self._random = number, random.Random(number)

    def arranged(self, items: Sequence[_Item]) -> Sequence[_Item]:
        return items[::-1] if self._number == 1 else self._random.sample(items, len(items))

    def batch_workgroups(self, total: int, most: int) -> int:
        """Every third runs as many workgroups side by side as it can."""
        return min(most, divide_up(total, _BATCHES)) if self._number % 3 else most


def _holds_workgroup(instruction: Instruction) -> bool:
    detail = instruction.detail
    return isinstance(detail, Barrier) and detail.execution_scope not in (None, "Subgroup")


def pausing_at_barriers(program: Program) -> Program:
    instructions = []
    for each in program.instructions:
        instructions.append(each)
        if _holds_workgroup(each):
            instructions.append(Instruction(op.PAUSE, origin=each.origin))
    return Program(instructions, program.constants)


def waits_across_barriers(program: Program, polling: set[Instruction]) -> bool:
    """No one subgroup's state can show that such a loop never ends."""
    loops = []
    for each in program.instructions:
        if each.operation is op.LOOP:
            loops.append(each)
        elif each.operation is op.END_LOOP:
            loops.pop()
        elif _holds_workgroup(each) and not polling.isdisjoint(loops):
            return True
    return False


@dataclass(eq=False)
class _Subgroup:
    """Those with one number, in all the workgroups of a batch."""

    work: list[tuple[Node, Frame]]
    arrivals: dict[object, list[Arrival]] = field(default_factory=dict)
    repetition: Repetition = field(default_factory=lambda: Repetition(takes_turns=True))

    def take_turn(self, batch: Batch) -> bool:
        """Whether it has got anywhere."""
        repetition, kept = self.repetition, self.repetition.states_kept
        batch.work, batch.arrivals, batch.repetition = self.work, self.arrivals, repetition
        repetition.stuck = None
        control.advance(batch)
        return not repetition.stuck or repetition.states_kept > kept


def run_in_turns(batch: Batch, start: Node, schedule: Schedule) -> None:
    """`start` is that of a program that is `pausing_at_barriers`."""
    ((_, (lanes, *registers)),) = batch.work
    size = batch.dispatch.subgroup_size
    subgroups = [
        _Subgroup([(start, [lanes.where(lanes.invocation // size == number)[0], *registers])])
        for number in range(divide_up(batch.width, size))
    ]
    while running := schedule.arranged([each for each in subgroups if each.work]):
        idle_rounds = 0
        while running:
            advances = [each.take_turn(batch) for each in running]
            running = [each for each in running if each.repetition.stuck]
            idle_rounds = 0 if any(advances) else idle_rounds + 1
            if idle_rounds > 1 and (error := running[0].repetition.stuck):
                raise error
