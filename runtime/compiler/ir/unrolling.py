"""Chooses the loops to unroll. `simplify` then walks each of them once for every pass.

The gain is seldom the loop's own test. It is that indices become constants, so that private arrays
turn into values and neighbouring accesses into one. The price is compile time, so a loop may grow
large only where it indexes a private array and is likely to run often.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.counting import Count, counted_loops
from vkscope.runtime.compiler.ir.details import Access, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value

# Sizes, in the compile time of one cheap operation.
_BRANCH_SIZE, _COSTLY_SIZE = 4, 12
_ACCESS_SIZES = {Space.PRIVATE: 1, Space.PUSH_CONSTANT: 1, Space.SHARED: 4}
_SMALL_LOOP, _LARGE_COLD_LOOP, _LARGE_HOT_LOOP = 100, 250, 900
_MOST_FOLDED = 4  # instructions that may be walked for each one that is left
_MOST_GROWTH = 12_000  # instructions, of a whole program
_HOT_PASSES = 64  # of nested loops together


@dataclass(eq=False)
class _Loop:
    opener: Instruction
    count: Count | None
    is_hot: bool  # it is entered many times
    repeats: int  # how often its body runs, at a guess
    size: int = 0  # of one pass, with what is chosen inside it unrolled
    length: int = 0  # likewise, but in instructions, those that may fold included
    indexes_array: bool = False
    inner: list[_Loop] = field(default_factory=list)

    @property
    def passes(self) -> int:
        return len(self.count.values) if self.count else 1

    @property
    def repays(self) -> bool:
        large = _LARGE_HOT_LOOP if self.is_hot else _LARGE_COLD_LOOP
        size = max(self.size, self.length / _MOST_FOLDED)
        return self.passes * size <= (large if self.indexes_array else _SMALL_LOOP)

    def nest(self) -> Iterator[_Loop]:
        pending = [self]
        while pending:
            yield (loop := pending.pop())
            pending += loop.inner


def _size(instruction: Instruction) -> int:
    operation = instruction.operation
    if isinstance(instruction.detail, Access):
        return _ACCESS_SIZES.get(instruction.detail.region.space, _COSTLY_SIZE)
    if operation is op.MATRIX_MULTIPLY_ADD:
        return _COSTLY_SIZE * len(instruction.operands)
    if operation.effect is op.Effect.CONTROL:
        return _BRANCH_SIZE if operation is op.IF else 0
    return 1 if operation.cheap else _COSTLY_SIZE


def loops_to_unroll(program: Program) -> set[Instruction]:
    chooser = _Chooser(counts := counted_loops(program))
    for instruction in program.instructions if counts else ():
        chooser.add(instruction)
    return {loop.opener for loop in chooser.chosen}


class _Chooser:
    """Decides on each loop at its end, so on inner ones first."""

    def __init__(self, counts: Mapping[Instruction, Count]) -> None:
        self.chosen: set[_Loop] = set()
        self._counts = counts
        self._open = [_Loop(Instruction(op.BLOCK), None, is_hot=False, repeats=1)]
        # For values that follow from counters alone, and so may fold, the loops of those counters.
        self._counted_by: dict[Value, frozenset[_Loop]] = {}
        self._growth = 0

    def add(self, instruction: Instruction) -> None:
        operation, loop = instruction.operation, self._open[-1]
        loop.length += 1
        sources = [self._counted_by.get(x) for x in instruction.operands if x.constant is None]
        if operation is op.LOOP:
            self._begin(instruction, loop)
        elif operation is op.END_LOOP:
            self._end(self._open.pop())
        elif operation.signature and None not in sources:
            loops = frozenset(x for each in sources for x in each or ())
            self._counted_by[instruction.results[0]] = loops
        elif operation is not op.IF or None in sources:
            loop.size += _size(instruction)
            access = instruction.detail
            if isinstance(access, Access) and access.region.space is Space.PRIVATE:
                for index in instruction.operands[: access.address_operands]:
                    for each in self._counted_by.get(index, ()):
                        each.indexes_array = True

    def _begin(self, opener: Instruction, outer: _Loop) -> None:
        count = self._counts.get(opener)
        repeats = outer.repeats * (len(count.values) if count else _HOT_PASSES)
        loop = _Loop(opener, count, outer.repeats >= _HOT_PASSES, repeats)
        self._open.append(loop)
        outer.inner.append(loop)
        if count:
            self._counted_by[count.counter] = frozenset([loop])

    def _end(self, loop: _Loop) -> None:
        growth = self._growth + (loop.passes - 1) * loop.length
        if loop.count and (loop.passes <= 1 or (loop.repays and growth <= _MOST_GROWTH)):
            self.chosen.add(loop)
            self._growth = growth
            loop.size *= loop.passes
            loop.length *= loop.passes
        elif loop.count and not loop.is_hot:
            # Unrolling only the inside of a nest that seldom runs would gain nothing.
            self.chosen -= {each for each in loop.nest() if not each.is_hot and each.passes > 1}
        self._open[-1].size += loop.size
        self._open[-1].length += loop.length
