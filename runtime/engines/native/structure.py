"""What holds for a program on gangs of some width: values' shapes, and where lanes part.

Shapes start hopeful and only get worse, until a walk changes nothing. A loop's lanes are all in the
same iteration, so leaving it at different times only makes the results of the block vary.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.counting import counted_loops
from vkscope.runtime.compiler.ir.details import Input, Scan, Space
from vkscope.runtime.compiler.ir.indices import Indices
from vkscope.runtime.compiler.ir.polling import find_contention
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value
from vkscope.runtime.engines.native import shapes
from vkscope.runtime.engines.native.exchanges import find_exchanges, holds_workgroup
from vkscope.runtime.engines.native.guesses import Guesses
from vkscope.runtime.engines.native.shapes import UNIFORM, VARYING, Shape

# A loop that is known to end within this many instructions need not look out for the watchdog.
_BRIEF_COST = 1 << 15
_MOST_WALKED = 5_000_000  # instructions. A chain of carried values takes a walk for each link.


@dataclass(eq=False)
class Construct:
    opener: Instruction
    closer: Instruction
    has_barrier: bool = False  # or anything else at which the other gangs take their turn
    has_shared_atomic: bool = False
    waits: bool = False  # a loop that may be waiting for another gang, and so gives way to it
    cost: int = 0  # instructions in one pass, those of brief loops included
    is_brief: bool = False
    diverges: bool = False  # an `if` that parts lanes, or a block whose end they reach apart
    loses_lanes: bool = False  # some may leave it for an outer block while others stay


class Structure:
    def __init__(self, program: Program, width: int, lanes: int, subgroup_lanes: int = 0) -> None:
        """`subgroup_lanes` is for a subgroup that is more than one gang."""
        self.instructions, self.width, self.lanes = program.instructions, width, lanes
        self.subgroup_lanes = subgroup_lanes or lanes
        self.gangs = divide_up(width, lanes)
        self.whole = Construct(Instruction(op.BLOCK), Instruction(op.END_BLOCK))
        self.constructs: dict[Instruction, Construct] = {}  # by opener
        self.blocks: dict[Label, Construct] = {}
        # For each exit, the construct at whose end the gang goes on.
        self.next_stop: dict[Instruction, Construct] = {}
        self.definitions = {value: each for each in self.instructions for value in each.results}
        self._shapes: dict[Value, Shape] = {}
        self.contention = find_contention(program)
        self.counts = counted_loops(program)
        self.indices = Indices(program, self.counts, self.gangs * lanes)
        self.exchanges = find_exchanges(
            self.instructions, self.definitions, self.indices, lanes, self.subgroup_lanes
        )
        self._nest()
        self._changed, walked = True, 0
        while self._changed:
            if (walked := walked + len(self.instructions)) > _MOST_WALKED:
                raise UnsupportedError("its loops hand values on through too many variables")
            self._changed = False
            self._walk()

    def shape(self, value: Value) -> Shape:
        if value not in self._shapes:
            self._shapes[value] = UNIFORM if value.constant is None else shapes.of_constant(value)
        return self._shapes[value]

    @cached_property
    def guesses(self) -> Guesses:
        return Guesses(self.instructions, self.shape, self.lanes)

    def suspends(self, instruction: Instruction) -> bool:
        """Whether the other gangs take their turn here."""
        return instruction in self.exchanges or (holds_workgroup(instruction) and self.gangs > 1)

    def _nest(self) -> None:
        stack = [self.whole]
        for instruction in self.instructions:
            inner = stack[-1]
            inner.cost += 1
            inner.has_barrier |= self.suspends(instruction)
            if instruction.operation is op.ATOMIC and instruction.results:
                inner.has_shared_atomic |= instruction.access.region.space is Space.SHARED
            elif instruction.operation in op.OPENERS:
                construct = self.constructs[instruction] = Construct(instruction, instruction)
                stack.append(construct)
                if instruction.operation is op.BLOCK:
                    self.blocks[instruction.label] = construct
            elif instruction.operation in op.CLOSERS:
                stack.pop()
                inner.closer = instruction
                outer = stack[-1]
                outer.cost += inner.cost * self._close_loop(inner)
                outer.has_barrier |= inner.has_barrier
                outer.has_shared_atomic |= inner.has_shared_atomic

    def _close_loop(self, loop: Construct) -> int:
        """How many passes through the construct its parent is charged for."""
        if loop.opener.operation is not op.LOOP:
            return 1
        count = self.counts.get(loop.opener)
        trips = len(count.values) + 1 if count else 0
        loop.is_brief = 0 < trips * loop.cost <= _BRIEF_COST
        polls = loop.opener in self.contention.polling or (
            loop.has_shared_atomic and loop.opener not in self.contention.retrying
        )
        loop.waits = polls and self.gangs > 1 and not loop.is_brief
        loop.has_barrier |= loop.waits
        return trips if loop.is_brief else 1

    def _merge(self, results: tuple[Value, ...], sources: tuple[Value, ...], apart: bool) -> None:
        aligned = self.lanes.bit_length() - 1
        for result, source in zip(results, sources, strict=False):
            shape, before = VARYING if apart else self.shape(source), self._shapes.get(result)
            # Two grades of alignment, so that a halving counter does not cost a walk for each bit.
            shape = Shape(shape.offsets, aligned if shape.zeros >= aligned else 0)
            self._shapes[result] = shape = before.joined(shape) if before else shape
            self._changed |= before not in (None, shape)

    def _walk(self) -> None:
        stack: list[Construct] = []
        waited_at: set[Construct] = set()
        for instruction in self.instructions:
            operation, operands = instruction.operation, instruction.operands
            if operation in op.OPENERS:
                stack.append(self.constructs[instruction])
                if operation is op.IF:
                    stack[-1].diverges = not self.shape(operands[0]).is_uniform
                self._merge(instruction.results, operands, apart=False)
            elif operation in op.CLOSERS:
                self._merge(stack.pop().opener.results, operands, apart=False)
            elif operation is op.EXIT:
                self._exit(instruction, stack, waited_at)
            elif instruction.results:
                shape = self._result(instruction, [self.shape(each) for each in operands])
                self._shapes.update(dict.fromkeys(instruction.results, shape))

    def _exit(self, leave: Instruction, stack: list[Construct], waited_at: set[Construct]) -> None:
        target, stop, in_loop = self.blocks[leave.label], None, False
        for construct in reversed(stack):
            if construct is target:
                break
            kind = construct.opener.operation
            in_loop |= kind is op.LOOP
            if construct.diverges and (kind is op.IF or in_loop or construct in waited_at):
                stop = stop or construct
            construct.loses_lanes |= stop is not None
        self.next_stop[leave] = stop or target
        if stop:
            self._changed |= not target.diverges
            target.diverges = True
            waited_at.add(target)
        self._merge(target.closer.results, leave.operands, apart=target.diverges)

    def _result(self, instruction: Instruction, operands: list[Shape]) -> Shape:
        operation, detail = instruction.operation, instruction.detail
        if operation.signature:
            return shapes.of_arithmetic(instruction, operands)
        if detail is Input.LOCAL_INDEX:
            offsets = tuple(range(self.lanes)) if self.lanes > 1 else ()
            return Shape(offsets, self.lanes.bit_length() - 1)
        if isinstance(detail, Scan):
            uniform = detail.kind == "Reduce" and detail.cluster_size >= self.lanes
        elif operation is op.SUBGROUP_SHUFFLE:
            uniform = operands[0].is_uniform
        elif operation in (op.ATOMIC, op.MATRIX_MULTIPLY_ADD) or (
            operation is op.LOAD and instruction.access.region.space is Space.PRIVATE
        ):
            uniform = False
        else:
            uniform = operation is op.SUBGROUP_BALLOT or all(each.is_uniform for each in operands)
        return UNIFORM if uniform else VARYING
