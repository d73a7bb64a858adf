"""What a whole shader needs, worked out from its SPIR-V alone, so no optimiser changes it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.observation.views.types import Segment

if TYPE_CHECKING:
    from vkscope.runtime.observation.views.shader import Block, Function, Shader

WIDTHS = (1, 8, 16, 32, 64)
# The counts of all widths are fields of one number, since some applications ask for the statistics
# of every pipeline.
_SHIFTS = {bits: 64 * n for n, bits in enumerate(WIDTHS)}
_FIELD = (1 << 64) - 1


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
    peaks: dict[Function, int] = {}
    for function in reversed(shader.functions):  # callees first
        peaks[function] = _Liveness(function).peak(peaks)
    return Statistics(
        extent(Segment.SHARED),
        extent(Segment.PRIVATE),
        extent(Segment.PUSH_CONSTANT),
        sum(each.size for each in read_only),
        {bits: most for bits, most in _by_width([peaks[shader.functions[0]]]).items() if most},
    )


def _counts(shader: Shader, result_id: int) -> int:
    """Its scalars, packed."""
    if not shader.is_data(result_id):
        return 0
    scalars = shader.type_of(result_id)._type.scalars
    return sum(1 << _SHIFTS[1 if each is BOOL else 8 * each.size] for each in scalars)


def _by_width(packed: Collection[int]) -> dict[int, int]:
    """The greatest of each width."""
    return {bits: max(x >> shift & _FIELD for x in packed) for bits, shift in _SHIFTS.items()}


class _Liveness:
    """A result or a parameter is live from its definition to its last use on any path."""

    def __init__(self, function: Function) -> None:
        self._function, type_ids = function, function.shader._module.type_ids
        samples = {type_ids[each]: each for each in function._results}
        by_type = {type_id: _counts(function.shader, each) for type_id, each in samples.items()}
        self._counts = {each: by_type[type_ids[each]] for each in function._results}
        self._at_end: dict[Block, set[int]] = {block: set() for block in function.blocks}
        parents: dict[Block, list[Block]] = {block: [] for block in function.blocks}
        uses: list[tuple[int, Block]] = []
        for block in function.blocks:
            for successor in block.instructions[-1].successors:
                parents[successor].append(block)
            for each in block.instructions:
                if each.opname != "OpPhi":
                    uses += [(value, block) for value in each.sources]
                    continue
                for value, label in zip(each.operands[::2], each.operands[1::2], strict=False):
                    if (parent := function._blocks.get(label)) and value in self._counts:
                        self._at_end[parent].add(value)
                        uses.append((value, parent))
        homes = {each.result_id: each.block for each in function.instructions}
        while uses:  # Each goes back along every path to its definition.
            value, block = uses.pop()
            if self._counts.get(value) and homes.get(value) is not block:
                for parent in parents[block]:
                    if value not in self._at_end[parent]:
                        self._at_end[parent].add(value)
                        uses.append((value, parent))

    def peak(self, callees: Mapping[Function, int]) -> int:
        """Each width has a peak of its own. What is live across a call adds to the callee's."""
        counts, seen = self._counts, {0}
        for block, live in self._at_end.items():
            count = sum(counts[each] for each in live)
            for instruction in reversed(block.instructions):
                seen.add(count)
                if instruction.opname == "OpPhi":
                    break
                if instruction.result_id in live:
                    live.remove(instruction.result_id)
                    count -= counts[instruction.result_id]
                if instruction.opname == "OpFunctionCall" and instruction.callee:
                    seen.add(count + callees[instruction.callee])
                for each in instruction.sources:
                    if each in counts and each not in live:
                        live.add(each)
                        count += counts[each]
            seen.add(count)
        return sum(most << _SHIFTS[bits] for bits, most in _by_width(seen).items())
