"""Chooses the loops to unroll. `simplify` then walks each of them once for every pass.

The gain is seldom the loop's own test. It is that indices become constants, so that private arrays
turn into values and neighbouring accesses into one. The price is compile time, so a loop may grow
large only where it indexes a private array and is likely to run often.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.counting import Count, counted_loops
from vkscope.runtime.compiler.ir.details import Access, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value

# Sizes, in the compile time of one cheap operation.
_BRANCH_SIZE, _COSTLY_SIZE = 4, 12
_ACCESS_SIZES = {Space.PRIVATE: 1, Space.PUSH_CONSTANT: 1, Space.SHARED: 4}
_SMALL_LOOP, _LARGE_COLD_LOOP, _LARGE_HOT_LOOP = 100, 250, 900
_MOST_GROWTH = 6000  # of a whole program
_HOT_PASSES = 64  # of nested loops together


@dataclass(eq=False)
class _Loop:
    opener: Instruction
    count: Count | None
    is_hot: bool  # it is entered many times
    repeats: int  # how often its body runs, at a guess
    size: int = 0  # of one pass, with what is chosen inside it unrolled
    indexes_array: bool = False
    inner: list[_Loop] = field(default_factory=list)

    def nest(self) -> Iterator[_Loop]:
        pending = [self]
        while pending:
            yield (loop := pending.pop())
            pending += loop.inner


def _size(instruction: Instruction) -> int:
    operation = instruction.operation
    if isinstance(instruction.detail, Access):
        return _ACCESS_SIZES.get(instruction.detail.region.space, _COSTLY_SIZE)
    if operation.effect is op.Effect.CONTROL:
        return _BRANCH_SIZE if operation is op.IF else 0
    return 1 if operation.cheap else _COSTLY_SIZE


def loops_to_unroll(program: Program) -> set[Instruction]:
    counts = counted_loops(program)
    stack = [_Loop(Instruction(op.BLOCK), None, is_hot=False, repeats=1)]
    # For values that follow from counters alone, and so will fold, the loops of those counters.
    counted_by: dict[Value, frozenset[_Loop]] = {}
    chosen: set[_Loop] = set()
    growth = 0
    for instruction in program.instructions if counts else ():
        operation, loop = instruction.operation, stack[-1]
        variables = [each for each in instruction.operands if each.constant is None]
        if operation is op.LOOP:
            count = counts.get(instruction)
            repeats = loop.repeats * (len(count.values) if count else _HOT_PASSES)
            stack.append(_Loop(instruction, count, loop.repeats >= _HOT_PASSES, repeats))
            loop.inner.append(stack[-1])
            if count:
                counted_by[count.counter] = frozenset(stack[-1:])
        elif operation is op.END_LOOP:
            stack.pop()
            passes = _passes(loop)
            added = (passes - 1) * loop.size
            if loop.count and (passes <= 1 or (_repays(loop) and growth + added <= _MOST_GROWTH)):
                chosen.add(loop)
                growth += added
                loop.size += added
            elif loop.count and not loop.is_hot:
                # Unrolling only the inside of a nest that seldom runs would gain nothing.
                chosen -= {each for each in loop.nest() if not each.is_hot and _passes(each) > 1}
            stack[-1].size += loop.size
        elif operation.signature and all(each in counted_by for each in variables):
            loops = frozenset(x for each in variables for x in counted_by[each])
            counted_by[instruction.results[0]] = loops
        elif operation is not op.IF or any(each not in counted_by for each in variables):
            loop.size += _size(instruction)
            access = instruction.detail
            if isinstance(access, Access) and access.region.space is Space.PRIVATE:
                for index in instruction.operands[: access.address_operands]:
                    for each in counted_by.get(index, ()):
                        each.indexes_array = True
    return {loop.opener for loop in chosen}


def _passes(loop: _Loop) -> int:
    return len(loop.count.values) if loop.count else 1


def _repays(loop: _Loop) -> bool:
    large = _LARGE_HOT_LOOP if loop.is_hot else _LARGE_COLD_LOOP
    return _passes(loop) * max(1, loop.size) <= (large if loop.indexes_array else _SMALL_LOOP)
