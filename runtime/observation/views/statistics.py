"""What a whole shader needs, worked out from its SPIR-V alone, so no optimiser changes it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Block, Function
from vkscope.runtime.observation.views.facts import sources
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.types import Segment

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


def statistics(shader: Reflection) -> Statistics:
    symbols = shader.symbols.values()

    def extent(segment: Segment) -> int:
        return max((x.address + x.type.size for x in symbols if x.segment is segment), default=0)

    sources_of = {each: sources(shader, each) for each in shader.instructions}
    used = {source for each in sources_of.values() for source in each}
    used.update(x for variable in shader.lowered.variables for x in variable.operands[1:])
    constants = [shader.type_of(each) for each in used if each in shader.lowered.constants]
    read_only = [each for each in constants if each.kind == "array"]
    read_only += [each.type for each in symbols if each.segment is Segment.UNIFORM]
    peaks: dict[int, int] = {}
    for function_id, function in reversed(shader.functions.items()):  # callees first
        peak = peaks[function_id] = _Liveness(shader, function, sources_of).peak(peaks)
    return Statistics(
        extent(Segment.SHARED),
        extent(Segment.PRIVATE),
        extent(Segment.PUSH_CONSTANT),
        sum(each.size for each in read_only),
        {bits: most for bits, most in _by_width([peak]).items() if most},
    )


def _counts(shader: Reflection, result_id: int) -> int:
    """Its scalars, packed."""
    if not shader.is_data(result_id):
        return 0
    scalars = shader.lowered_type(result_id).scalars
    return sum(1 << _SHIFTS[1 if each is BOOL else 8 * each.size] for each in scalars)


def _by_width(packed: Collection[int]) -> dict[int, int]:
    """The greatest of each width."""
    return {bits: max(x >> shift & _FIELD for x in packed) for bits, shift in _SHIFTS.items()}


class _Liveness:
    """A result or a parameter is live from its definition to its last use on any path."""

    def __init__(
        self,
        shader: Reflection,
        function: Function,
        sources_of: Mapping[Instruction, tuple[int, ...]],
    ) -> None:
        self._executed, self._sources_of, type_ids = (
            shader.executed,
            sources_of,
            shader.module.type_ids,
        )
        blocks = function.blocks.values()
        homes = {
            x.result_id: block for block in blocks for x in shader.executed[block] if x.result_id
        }
        results = [*homes, *(each.result_id for each in function.parameters)]
        samples = {type_ids[each]: each for each in results}
        by_type = {type_id: _counts(shader, each) for type_id, each in samples.items()}
        self._counts = {each: by_type[type_ids[each]] for each in results}
        self._at_end: dict[Block, set[int]] = {block: set() for block in blocks}
        parents: dict[Block, list[Block]] = {block: [] for block in blocks}
        uses: list[tuple[int, Block]] = []
        for block in blocks:
            for successor in shader.successors(block.terminator):
                parents[function.blocks[successor]].append(block)
            for each in shader.executed[block]:
                if each.opname != "OpPhi":
                    uses += [(value, block) for value in sources_of[each]]
                    continue
                for value, label in zip(each.operands[::2], each.operands[1::2], strict=False):
                    if (parent := function.blocks.get(label)) and value in self._counts:
                        self._at_end[parent].add(value)
                        uses.append((value, parent))
        while uses:  # Each goes back along every path to its definition.
            value, block = uses.pop()
            if self._counts.get(value) and homes.get(value) is not block:
                for parent in parents[block]:
                    if value not in self._at_end[parent]:
                        self._at_end[parent].add(value)
                        uses.append((value, parent))

    def peak(self, callees: Mapping[int, int]) -> int:
        """Each width has a peak of its own. What is live across a call adds to the callee's."""
        counts, seen = self._counts, {0}
        for block, live in self._at_end.items():
            count = sum(counts[each] for each in live)
            for instruction in reversed(self._executed[block]):
                seen.add(count)
                if instruction.opname == "OpPhi":
                    break
                if instruction.result_id in live:
                    live.remove(instruction.result_id)
                    count -= counts[instruction.result_id]
                if instruction.opname == "OpFunctionCall":
                    seen.add(count + callees[instruction.operands[0]])
                for each in self._sources_of[instruction]:
                    if each in counts and each not in live:
                        live.add(each)
                        count += counts[each]
            seen.add(count)
        return sum(most << _SHIFTS[bits] for bits, most in _by_width(seen).items())
