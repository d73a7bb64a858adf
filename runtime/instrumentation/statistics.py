"""What a whole shader needs, worked out from its SPIR-V alone, so no optimiser changes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vkscope.runtime.instrumentation.types import Segment
from vkscope.runtime.ir.scalars import BOOL

if TYPE_CHECKING:
    from vkscope.runtime.instrumentation.shader import Block, Function, Shader


@dataclass(frozen=True)
class Statistics:
    """Sizes are in bytes."""

    shared_size: int  # for each workgroup
    private_size: int  # for each invocation
    push_constant_size: int
    read_only_size: int  # uniform blocks and constant arrays
    peak_live_values: Mapping[int, int]  # scalars by their width in bits, which is 1 for a bool


def statistics(shader: Shader) -> Statistics:
    symbols = shader.symbols.values()

    def extent(segment: Segment) -> int:
        return max((x.address + x.type.size for x in symbols if x.segment is segment), default=0)

    used = {source for each in shader.instructions for source in each.sources}
    used.update(x for variable in shader._lowered.variables for x in variable.operands[1:])
    constants = [shader.type_of(each) for each in used if each in shader._lowered.constants]
    read_only = [each for each in constants if each.kind == "array"]
    read_only += [each.type for each in symbols if each.segment is Segment.UNIFORM]
    peaks: dict[Function, Counter[int]] = {}
    for function in reversed(shader.functions):  # callees first
        peaks[function] = _Liveness(function).peak(peaks)
    return Statistics(
        extent(Segment.SHARED),
        extent(Segment.PRIVATE),
        extent(Segment.PUSH_CONSTANT),
        sum(each.size for each in read_only),
        dict(sorted(peaks[shader.functions[0]].items())),
    )


class _Liveness:
    """A result or a parameter is live from its definition to its last use on any path."""

    def __init__(self, function: Function) -> None:
        shader, self._function = function.shader, function
        self._widths = {
            each: Counter(
                1 if x is BOOL else 8 * x.size for x in shader.type_of(each)._type.scalars
            )
            for each in function._results
            if shader._is_data(each)
        }
        self._at_start: dict[Block, set[int]] = {block: set() for block in function.blocks}
        changed = True
        while changed:
            changed = False
            for block in reversed(function.blocks):
                live = self._at_end(block)
                for instruction in reversed(block.instructions):
                    live.discard(instruction.result_id or 0)
                    if instruction.opname != "OpPhi":
                        live.update(self._data(instruction.sources))
                changed |= live != self._at_start[block]
                self._at_start[block] = live

    def _data(self, ids: Iterable[int | None]) -> set[int]:
        return {each for each in ids if each and each in self._widths}

    def _at_end(self, block: Block) -> set[int]:
        live: set[int] = set()
        for successor in block.instructions[-1].successors:
            live |= self._at_start[successor]
            for phi in self._function._raw.blocks[successor.label].phis:
                pairs = zip(phi.operands[::2], phi.operands[1::2], strict=True)
                live |= self._data(value for value, parent in pairs if parent == block.label)
        return live

    def peak(self, callees: Mapping[Function, Counter[int]]) -> Counter[int]:
        """Each width has a peak of its own. What is live across a call adds to the callee's."""
        peak: Counter[int] = Counter()
        for block in self._function.blocks:
            live = self._at_end(block)
            count = self._count(live)
            peak |= count
            for instruction in reversed(block.instructions):
                if instruction.opname == "OpPhi":
                    break
                defined = live & self._data([instruction.result_id])
                live -= defined
                count -= self._count(defined)
                if instruction.callee:
                    peak |= count + callees[instruction.callee]
                used = self._data(instruction.sources) - live
                live |= used
                count += self._count(used)
                peak |= count
        return peak

    def _count(self, ids: set[int]) -> Counter[int]:
        return sum((self._widths[each] for each in ids), Counter())
