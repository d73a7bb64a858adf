"""Control flow. A branch on which the lanes agree is only a branch.

Where they may part, the lanes that enter an `if` run first, and the others go on from its end. An
exit leaves its values for its lanes and jumps to the nearest place where other lanes wait.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.engines.native.code import Slot
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.masks import mask_of
from vkscope.runtime.engines.native.structure import Construct


@dataclass
class _Open:
    construct: Construct
    label: str  # a loop's head, or another construct's end
    outer_mask: Slot | None
    mask: Slot | None = None  # the lanes for `label`, if they may be others than entered
    slots: list[Slot] = field(default_factory=list)
    onward: str = ""  # after an `if` that no lane entered
    loops: int = 0  # how many are open, itself included
    has_arrivals: bool = False


class Control:
    def __init__(self, gang: Gang, done: str, repeat: Callable[[Construct], None]) -> None:
        self._gang, self._code, self._structure = gang, gang.code, gang.structure
        self._repeat = repeat  # emits what a loop does between its iterations
        self._stack = [_Open(self._structure.whole, done, None)]
        self._open: dict[Construct, _Open] = {}
        self.handlers: dict[op.Operation, Callable[[Instruction], None]] = {
            op.BLOCK: self._block,
            op.END_BLOCK: self._end_block,
            op.IF: self._if,
            op.END_IF: self._end_if,
            op.LOOP: self._loop,
            op.END_LOOP: self._end_loop,
            op.EXIT: self._exit,
        }

    def _push(self, instruction: Instruction) -> _Open:
        construct = self._structure.constructs[instruction]
        loops = self._stack[-1].loops + (instruction.operation is op.LOOP)
        opened = _Open(construct, self._code.name(), self._gang.active, loops=loops)
        self._open[construct] = opened
        self._stack.append(opened)
        return opened

    def _new_mask(self, scope: _Open) -> Slot:
        return self._gang.variable(self._gang.mask_type, scope.construct.has_barrier)

    def _go_on_with(self, mask: Slot) -> None:
        """Or, if it has no lanes, with those that wait nearest."""
        waiting = (each for each in reversed(self._stack) if each.construct.diverges)
        self._code.jump_if(mask.get().equals(0), next(waiting, self._stack[0]).label)
        self._gang.active = mask

    def _block(self, instruction: Instruction) -> None:
        block = self._push(instruction)
        construct = block.construct
        results = construct.closer.results
        block.slots = [self._gang.variable_for(each, construct.has_barrier) for each in results]
        if construct.loses_lanes:
            block.mask = self._new_mask(self._stack[-2])
            block.mask.set(0)
        if construct.diverges:
            for slot in block.slots:
                slot.set(0)

    def _end_block(self, instruction: Instruction) -> None:
        block = self._stack.pop()
        self._code.begin(block.label)
        self._gang.active = block.outer_mask
        if block.mask:
            self._go_on_with(block.mask)
        self._gang.define_from(instruction.results, block.slots)

    def _exit(self, instruction: Instruction) -> None:
        gang, block = self._gang, self._open[self._structure.blocks[instruction.label]]
        is_first = not block.has_arrivals and self._stack[-1].loops == block.loops
        block.has_arrivals = True
        for slot, value in zip(block.slots, instruction.operands, strict=True):
            term = gang.passed(value, slot)
            blends = block.construct.diverges and not is_first
            slot.set(gang.where_active(term, slot.get()) if blends else term)
        if block.mask:
            block.mask.set(block.mask.get() | gang.mask())
        self._code.jump(self._open[self._structure.next_stop[instruction]].label)

    def _if(self, instruction: Instruction) -> None:
        gang, branch = self._gang, self._push(instruction)
        if not branch.construct.diverges:
            condition = gang.term(instruction.operands[0])
            self._code.jump_if(~condition if instruction.detail else condition, branch.label)
            return
        mask, holds = gang.mask(), mask_of(gang, instruction.operands[0])
        entering = mask & (holds if instruction.detail else ~holds)
        branch.mask, branch.onward = self._new_mask(self._stack[-2]), self._code.name()
        branch.mask.set(mask)
        self._code.jump_if(entering.equals(0), branch.onward)
        branch.mask.set(mask ^ entering)
        gang.active = self._new_mask(branch)
        gang.active.set(entering)

    def _end_if(self, _: Instruction) -> None:
        branch = self._stack.pop()
        self._code.begin(branch.label)
        self._gang.active = branch.outer_mask
        if branch.mask:
            self._go_on_with(branch.mask)
            self._code.begin(branch.onward)

    def _pass_round(self, loop: _Open, instruction: Instruction) -> None:
        pairs = list(zip(instruction.operands, loop.slots, strict=False))
        terms = [self._gang.passed(value, slot) for value, slot in pairs]
        for slot, term in zip(loop.slots, terms, strict=False):
            slot.set(term)
        if loop.mask:
            loop.mask.set(self._gang.mask())

    def _loop(self, instruction: Instruction) -> None:
        gang, loop = self._gang, self._push(instruction)
        in_frame = loop.construct.has_barrier
        loop.slots = [gang.variable_for(each, in_frame) for each in instruction.results]
        loop.mask = self._new_mask(loop) if loop.construct.loses_lanes else None
        self._pass_round(loop, instruction)
        gang.active = loop.mask or gang.active
        self._code.begin(loop.label)
        if gang.starts_epoch(instruction):
            gang.end_epoch()
        gang.define_from(instruction.results, loop.slots)

    def _end_loop(self, instruction: Instruction) -> None:
        loop = self._stack.pop()
        if self._code.block:
            self._pass_round(loop, instruction)
            self._repeat(loop.construct)
            self._code.jump(loop.label)
