"""Asks a shader for as few counts as will give every instruction's exactly.

Instructions that always run with the same lanes are a *run*, which has one pair of counters: for
invocations, and for subgroups. Each branch has one more, as does each access whose cost depends on
its addresses. Every count of an instruction is then some counter times a constant.
"""

from collections import defaultdict

import vkscope
from vkscope import Count, Counted, Segment

Terms = dict[str, tuple[int, int]]  # for each count, a counter's number and a factor

_COSTS = {
    Segment.STORAGE: (Counted.SECTORS, "sectors"),
    Segment.UNIFORM: (Counted.SECTORS, "sectors"),
    Segment.SHARED: (Counted.BANK_PASSES, "bank_passes"),
}
_ENDINGS = ("OpKill", "OpTerminateInvocation")


class Counting:
    """`counts` need `size` counters."""

    def __init__(self, shader: vkscope.Shader) -> None:
        self.size = 0
        self.counts: list[Count] = []
        self.terms: dict[vkscope.Instruction, Terms] = {}
        self._shader = shader
        self._calls_may_end = any(each.opname in _ENDINGS for each in shader.instructions)
        self.launches = self._allot(4)  # dispatches, workgroups, invocations and subgroups
        entry = shader.instructions[0].position
        self.counts.append(Count(entry, Counted.WORKGROUPS, self.launches + 1))
        self.counts.append(Count(entry, Counted.LANES, self.launches + 2))
        for function in shader.functions:
            self._count_runs(function)
        for instruction, terms in self.terms.items():
            if len(instruction.successors) > 1:
                divergent = self._count(instruction, Counted.DIVERGENCE, self._allot(1))
                terms |= {"branches": terms["issued"], "divergent": (divergent, 1)}
            for address in instruction.addresses:
                self._count_access(instruction, address, terms)

    def _allot(self, count: int) -> int:
        self.size += count
        return self.size - count

    def _count(
        self,
        instruction: vkscope.Instruction,
        counted: Counted,
        index: int,
        address: vkscope.AddressOf | None = None,
    ) -> int:
        self.counts.append(Count(instruction.position, counted, index, address))
        return index

    def _count_runs(self, function: vkscope.Function) -> None:
        entries = defaultdict(list)
        for block in function.blocks:
            for successor in block.instructions[-1].successors:
                entries[successor].append(block.instructions[-1])
        # Lanes that leave a loop in different iterations go on together.
        exits = {x.operands[0] for x in function.instructions if x.opname == "OpLoopMerge"}
        runs: dict[vkscope.Instruction, int] = {}
        for block in function.blocks:
            run = None
            if len(entries[block]) == 1 and block.label not in exits:
                (branch,) = entries[block]
                if branch.opname == "OpBranch":
                    run = runs.get(branch)
            for instruction in block.instructions:
                if run is None:
                    run = self._count(instruction, Counted.LANES, self._allot(2))
                runs[instruction] = run
                self.terms[instruction] = {"executed": (run, 1), "issued": (run + 1, 1)}
                if self._calls_may_end and instruction.callee:
                    run = None

    def _count_access(
        self, instruction: vkscope.Instruction, address: vkscope.AddressOf, terms: Terms
    ) -> None:
        segment = self._shader.segment_of(address.id)
        moved = f"{segment}_{address.kind}_bytes".replace("-", "_")
        if address.kind == "sample":
            terms["samples"] = terms["executed"]
        elif segment is Segment.IMAGE:  # the view's format decides the size
            terms[moved] = self._count(instruction, Counted.TEXEL_BYTES, self._allot(1), address), 1
        elif size := (address.type or self._shader.pointee_of(address.id)).size:
            terms[moved] = terms["executed"][0], size * (address.piece + 1)  # the pieces so far
            if segment in _COSTS:
                counted, name = _COSTS[segment]
                if name not in terms:  # a copy has two addresses
                    first = self._allot(2)
                    terms |= {name: (first, 1), f"ideal_{name}": (first + 1, 1)}
                self._count(instruction, counted, terms[name][0], address)
