"""Finds the values that may differ among the invocations which are active together.

Unlike `uniformity`, it does not mind who has left: after an early return, a loop's counter is still
the same for all who remain. The input is freshly lowered.
"""

from collections.abc import Hashable

from vkscope.runtime.compiler.detection.parting import walk_until_settled
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Input, Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program

_OWN_TO_EACH = frozenset({op.ATOMIC, op.IMAGE_ATOMIC, op.STAGE_INPUT, op.SUBGROUP_SCAN})


def varying_values(program: Program) -> set[Hashable]:
    """With the loops and private cells that vary."""
    finder = _Finder(program)
    finder.walk()
    return finder.varying


def _is_private(instruction: Instruction, operation: op.Operation) -> bool:
    return instruction.operation is operation and instruction.access.region.space is Space.PRIVATE


class _Finder:
    def __init__(self, program: Program) -> None:
        self._instructions = program.instructions
        self.varying: set[Hashable] = set()
        self._spans: dict[Instruction, range] = {}  # of each construct
        self._loads: dict[Region, list[int]] = {}
        self._indexed: set[Region] = set()
        starts = []
        for position, instruction in enumerate(program.instructions):
            if instruction.operation in op.OPENERS:
                starts.append(position)
            elif instruction.operation in op.CLOSERS:
                start = starts.pop()
                self._spans[program.instructions[start]] = range(start, position)
            elif _is_private(instruction, op.LOAD) or _is_private(instruction, op.STORE):
                region = instruction.access.region
                if instruction.access.strides:
                    self._indexed.add(region)
                if instruction.results:
                    self._loads.setdefault(region, []).append(position)

    def _cells(self, instruction: Instruction) -> list[Hashable]:
        access = instruction.access
        if access.region in self._indexed:
            return [access.region] * len(access.fields)
        return [(access.region, access.offset + field) for field in access.fields]

    def walk(self) -> None:
        varying = self.varying
        for instruction, parted in walk_until_settled(self._instructions, varying):
            operation, depends = instruction.operation, not varying.isdisjoint(instruction.operands)
            if _is_private(instruction, op.STORE):
                self._store(instruction, parted)
            elif _is_private(instruction, op.LOAD):
                pairs = zip(instruction.results, self._cells(instruction), strict=True)
                varying.update(value for value, cell in pairs if depends or cell in varying)
            elif depends or operation in _OWN_TO_EACH or instruction.detail is Input.LOCAL_INDEX:
                varying.update(instruction.results)

    def _store(self, store: Instruction, parted: Instruction | None) -> None:
        """Those who were not in `parted` may load the variable too, once they have met again."""
        count, loads = store.access.address_operands, self._loads.get(store.access.region)
        is_partial = not self.varying.isdisjoint(store.operands[:count])
        if parted and loads:
            is_partial |= not (loads[0] in self._spans[parted] and loads[-1] in self._spans[parted])
        pairs = zip(store.operands[count:], self._cells(store), strict=True)
        self.varying.update(cell for value, cell in pairs if is_partial or value in self.varying)
