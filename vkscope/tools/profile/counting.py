"""Puts as few calls into a shader as will count everything exactly.

Instructions that always run with the same lanes are a *run*, which has one pair of counters: for
invocations, and for subgroups. The call at a conditional branch counts the run that it ends and
those that only it leads to. Any other run gets a call of its own, as does each access whose cost
depends on its addresses. Every count of an instruction is then some counter times a constant.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.profile import model

Terms = dict[str, tuple[int, int]]  # for each count, a counter's number and a factor

_MODELS = {
    Segment.STORAGE: (model.sectors, "sectors"),
    Segment.UNIFORM: (model.sectors, "sectors"),
    Segment.SHARED: (model.bank_passes, "bank_passes"),
}
_ENDINGS = ("OpKill", "OpTerminateInvocation")
_UNUSED = 0  # a pair of counters that nothing reads


class Counting:
    """Set `counters` to `size` zeros before the shader runs."""

    counters: memoryview

    def __init__(self, shader: vkscope.Shader) -> None:
        self.size = 2
        self.terms: dict[vkscope.Instruction, Terms] = {}
        self._shader = shader
        self._calls_may_end = any(each.opname in _ENDINGS for each in shader.instructions)
        self.launches = self.allot(3)  # for dispatches, workgroups and invocations
        for function in shader.functions:
            self._count_runs(function)
        for instruction, terms in self.terms.items():
            for address in instruction.addresses:
                self._count_access(instruction, address, terms)

    def allot(self, count: int) -> int:
        self.size += count
        return self.size - count

    def _count_runs(self, function: vkscope.Function) -> None:
        entries = defaultdict(list)
        for block in function.blocks:
            for successor in block.instructions[-1].successors:
                entries[successor].append(block.instructions[-1])
        # Lanes that leave a loop in different iterations go on together.
        exits = {x.operands[0] for x in function.instructions if x.opname == "OpLoopMerge"}
        runs: dict[vkscope.Instruction, int] = {}
        uncounted: dict[int, vkscope.Instruction] = {}  # the first instruction of each such run
        sides: dict[vkscope.Block, int] = {}
        for block in function.blocks:
            run = None
            if len(entries[block]) == 1 and block.label not in exits:
                (branch,) = entries[block]
                if branch.opname == "OpBranch":
                    run = runs.get(branch)
                elif branch.opname == "OpBranchConditional":
                    run = sides[block] = self.allot(2)
            for instruction in block.instructions:
                if run is None:
                    uncounted[run := self.allot(2)] = instruction
                runs[instruction] = run
                self.terms[instruction] = {"executed": (run, 1), "issued": (run + 1, 1)}
                if self._calls_may_end and instruction.callee:
                    run = None
        for branch in (block.instructions[-1] for block in function.blocks):
            if len(branch.successors) > 1:
                own = runs[branch] if uncounted.pop(runs[branch], None) else _UNUSED
                self._count_branch(branch, own, sides)
        for run, first in uncounted.items():
            first.insert_before(self._ran, vkscope.Argument.LANES, run)

    def _count_branch(
        self, branch: vkscope.Instruction, run: int, sides: dict[vkscope.Block, int]
    ) -> None:
        terms, divergent = self.terms[branch], self.allot(1)
        terms |= {"branches": terms["issued"], "divergent": (divergent, 1)}
        shared = vkscope.Argument.LANES, vkscope.CompactValueOf(branch.operands[0]), run, divergent
        # Ahead of the construct, the call leaves the engine free to flatten a small one.
        merge = branch.block.instructions[branch.index - 1]
        insert = (merge if merge.opname == "OpSelectionMerge" else branch).insert_before
        if branch.opname == "OpSwitch":
            labels = {value: block.label for value, block in branch.cases.items()}
            insert(self._switched, *shared, labels, branch.successors[0].label)
        elif len(set(branch.successors)) == 1:
            insert(self._ran, vkscope.Argument.LANES, run)
        else:
            counted = (sides.get(each, _UNUSED) for each in branch.successors)
            insert(self._branched, *shared, *counted)

    def _count_access(
        self, instruction: vkscope.Instruction, address: vkscope.AddressOf, terms: Terms
    ) -> None:
        segment = self._shader.segment_of(address.id)
        moved = f"{segment}_{address.kind}_bytes".replace("-", "_")
        if address.kind == "sample":
            terms["samples"] = terms["executed"]
        elif segment is Segment.IMAGE:  # the view's format decides the size
            terms[moved] = (counter := self.allot(1)), 1
            instruction.insert_before(self._moved, address, counter)
        elif size := self._shader.pointee_of(address.id).size:
            terms[moved] = terms["executed"][0], size
            if segment in _MODELS:
                measure, name = _MODELS[segment]
                if name not in terms:  # a copy has two addresses
                    first = self.allot(2)
                    terms |= {name: (first, 1), f"ideal_{name}": (first + 1, 1)}
                instruction.insert_before(self._accessed, address, measure, terms[name][0])

    def _add(self, pair: int, first: int, second: int) -> None:
        self.counters[pair] += first
        self.counters[pair + 1] += second

    def _ran(self, lanes: vkscope.Lanes, run: int) -> int:
        subgroups = lanes.shape[0] * lanes.subgroup_starts.size
        self._add(run, lanes.count, subgroups)
        return subgroups

    def _branched(
        self,
        lanes: vkscope.Lanes,
        condition: NDArray[np.bool_],
        run: int,
        divergent: int,
        if_true: int,
        if_false: int,
    ) -> None:
        subgroups = self._ran(lanes, run)
        true = int(np.count_nonzero(condition))
        if true in (0, condition.size) or condition.shape[1] == 1:
            some = every = subgroups * true // condition.size
        else:
            # For each subgroup, bit 0 says that a lane's is false and bit 1 that a lane's is true.
            ways = np.bitwise_or.reduceat(condition + np.uint8(1), lanes.subgroup_starts, 1)
            repeats = lanes.shape[0] // len(condition)
            some = repeats * int(np.count_nonzero(ways & 2))
            every = repeats * int(np.count_nonzero(ways == 2))
        taken = lanes.count * true // condition.size
        self._add(if_true, taken, some)
        self._add(if_false, lanes.count - taken, subgroups - every)
        self.counters[divergent] += some - every

    def _switched(
        self,
        lanes: vkscope.Lanes,
        selector: NDArray[Any],
        run: int,
        divergent: int,
        labels: dict[int, int],
        default: int,
    ) -> None:
        self._ran(lanes, run)
        if selector.shape[1] > 1:
            targets, unsigned = np.full(selector.shape, default), f"u{selector.itemsize}"
            for value, label in labels.items():
                targets[selector.view(unsigned) == value] = label
            low, high = (
                each.reduceat(targets, lanes.subgroup_starts, 1)
                for each in (np.minimum, np.maximum)
            )
            parted = int(np.count_nonzero(low != high))
            self.counters[divergent] += parted * lanes.shape[0] // len(selector)

    def _moved(self, access: vkscope.Access | None, counter: int) -> None:
        if access:
            self.counters[counter] += access.lanes.count * access.size

    def _accessed(self, access: vkscope.Access | None, measure: model.Model, pair: int) -> None:
        if access:
            offsets, lanes = access.compact_offsets.view(np.int64), access.lanes
            starts = lanes.subgroup_starts
            self._add(
                pair, *model.cost(measure, offsets, access.base, access.size, lanes.shape, starts)
            )
