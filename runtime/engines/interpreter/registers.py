"""Gives each value a register, and takes it back after the value's last use.

Reuse keeps frames short, and frees arrays while they are still in the cache.
"""

from collections import defaultdict
from collections.abc import Iterable

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import Lanewise


class Registers:
    def __init__(self, program: Program) -> None:
        self.initial: list[Lanewise] = [None]  # a frame without its lanes: just the constants
        self.variable_count = 0
        # For each loop's end, the values from outside the loop that it uses.
        self.invariants: dict[Instruction, set[Value]] = {}
        self._register_of: dict[Value, int] = {}
        dying = self._last_uses(program.instructions)
        free: list[int] = []
        for position, instruction in enumerate(program.instructions):
            for value in instruction.operands:
                if value.constant is not None and value not in self._register_of:
                    self._register_of[value] = len(self.initial)
                    self.initial.append(value.constant)
            free += [self._register_of[v] for v in dying[position] if v in self._register_of]
            unused = [v for v in dying[position] if v not in self._register_of]
            for value in instruction.results:
                if not free:
                    free.append(len(self.initial))
                    self.initial.append(None)
                    self.variable_count += 1
                self._register_of[value] = free.pop()
            free += [self._register_of[value] for value in unused]

    def _last_uses(self, instructions: list[Instruction]) -> dict[int, list[Value]]:
        last: dict[Value, int] = {}
        depth_of: dict[Value, int] = {}
        loops: list[set[Value]] = []

        def use(values: Iterable[Value], position: int) -> None:
            for value in values:
                if value.constant is None:
                    last[value] = position
                    if depth_of[value] < len(loops):
                        loops[-1].add(value)

        for position, instruction in enumerate(instructions):
            use(instruction.operands, position)
            if instruction.operation is op.LOOP:
                loops.append(set())
            elif instruction.operation is op.END_LOOP:
                self.invariants[instruction] = loops.pop()
                use(self.invariants[instruction], position)
            for value in instruction.results:
                last[value], depth_of[value] = position, len(loops)
        dying = defaultdict(list)
        for value, position in last.items():
            dying[position].append(value)
        return dying

    def __call__(self, values: Iterable[Value]) -> list[int]:
        return [self._register_of[value] for value in values]

    def mask(self, values: Iterable[Value]) -> int:
        """A set of registers, as bits. Constants need no tracking."""
        mask = 0
        for value in values:
            if value.constant is None:
                mask |= 1 << self._register_of[value]
        return mask
