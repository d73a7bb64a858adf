"""Which private variables need no memory, and the values that stand in for them."""

from collections import defaultdict
from typing import Generic, TypeVar

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value
from vkscope.runtime.compiler.ir.scalars import Scalar

# One scalar of a variable, by byte offset; or one of a block's results, by number.
Cell = tuple[Region | Label, int, Scalar]

Key = TypeVar("Key")
Item = TypeVar("Item")

_FREE_STEPS, _STEPS_PER_OPERAND = 50_000, 10


class TooCostlyError(Exception):
    """The variables must stay in memory."""


class Allowance:
    """Keeps promotion linear. It costs variables times the exits and loops that they cross."""

    def __init__(self, program: Program) -> None:
        size = sum(1 + len(each.operands) for each in program.instructions)
        self._left = _FREE_STEPS + _STEPS_PER_OPERAND * size

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooCostlyError


class Scoped(Generic[Key, Item]):
    """A dictionary that can go back to an earlier state."""

    def __init__(self) -> None:
        self._items: dict[Key, Item | None] = {}
        self._undo: list[tuple[Key, Item | None]] = []
        self.get = self._items.get
        self.history: list[Key] = []  # every key that was set, even if that has been undone

    def set(self, key: Key, item: Item) -> None:
        self._undo.append((key, self._items.get(key)))
        self._items[key] = item
        self.history.append(key)

    def mark(self) -> int:
        return len(self._undo)

    def restore(self, mark: int) -> None:
        self._items.update(reversed(self._undo[mark:]))
        del self._undo[mark:]


def cells(access: Access, scalar: Scalar) -> list[Cell]:
    return [(access.region, access.offset + field, scalar) for field in access.fields]


class Survey:
    """How a program uses its private variables."""

    def __init__(self, program: Program, is_fresh: bool, allowance: Allowance | None) -> None:
        """Only in a fresh program do variables know their loops. Promotion needs an allowance."""
        self.in_memory: set[Region] = set()  # those indexed at run time
        # The position after which a variable is never read, counting later iterations.
        self.last_read: dict[Region | Label, int] = defaultdict(int)
        # For each loop, the cells that one iteration may leave to the next.
        self.carried: dict[Instruction, dict[Cell, None]] = {}
        self._stores: dict[Region, list[Instruction]] = defaultdict(list)
        loops: list[tuple[Instruction, set[Region]]] = []
        for position, instruction in enumerate(program.instructions):
            operation, access = instruction.operation, instruction.detail
            if operation is op.LOOP:
                loops.append((instruction, set()))
                self.carried[instruction] = {}
            elif operation is op.END_LOOP:
                self.last_read.update(dict.fromkeys(loops.pop()[1], position))
            elif operation is op.END_BLOCK:
                self.last_read[instruction.label] = position + 1
            elif operation is op.ATOMIC:
                self.in_memory.add(instruction.access.region)
                self._stores[instruction.access.region].append(instruction)
            elif isinstance(access, Access) and access.region.space is Space.PRIVATE:
                region = access.region
                if (
                    not allowance
                    or region.aliased
                    or access.strides
                    or access.offset + max(access.fields) >= region.size
                ):
                    self.in_memory.add(region)
                enclosing = loops[region.loop_depth :] if is_fresh else loops
                if operation is op.STORE:
                    self._stores[region].append(instruction)
                    if allowance and enclosing and region not in self.in_memory:
                        stored = dict.fromkeys(cells(access, instruction.operands[-1].type))
                        for loop, _ in reversed(enclosing):
                            if stored.keys() <= self.carried[loop].keys():
                                break  # and so it is in the loops around this one
                            allowance.spend(len(stored))
                            self.carried[loop].update(stored)
                elif enclosing:
                    enclosing[0][1].add(region)
                else:
                    self.last_read[region] = position

    def tables(self) -> dict[Region, Region]:
        """Replacements for the indexed variables in which each cell only gets one constant.

        GLSL compilers copy a constant array to a variable before each indexing of it.
        """
        found = {region: self._table(region) for region in self.in_memory}
        return {region: table for region, table in found.items() if table}

    def _table(self, region: Region) -> Region | None:
        if region.space is not Space.PRIVATE or region.aliased:
            return None
        contents: dict[int, Value] = {}
        for store in self._stores[region]:
            access = store.access
            if store.operation is op.ATOMIC or access.strides:
                return None
            for field, value in zip(access.fields, store.operands[1:], strict=True):
                offset = access.offset + field
                if value.constant is None or contents.setdefault(offset, value) is not value:
                    return None
        inside = tuple((at, v.constant) for at, v in contents.items() if at < region.size)
        return Region(region.name, Space.TABLE, region.size, read_only=True, contents=inside)
