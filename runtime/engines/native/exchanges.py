"""Which operations need the other gangs of a subgroup, where a subgroup is more than one gang.

At an *exchange* each gang posts its operands and gives up its turn. When it comes round again the
whole subgroup has posted. Operations that follow closely, and whose operands are ready, share one.
"""

from collections.abc import Mapping, Sequence

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Barrier, Input, Scan
from vkscope.runtime.compiler.ir.indices import Indices
from vkscope.runtime.compiler.ir.program import Instruction, Value

ACROSS_LANES = (op.SUBGROUP_SCAN, op.SUBGROUP_BALLOT, op.SUBGROUP_SHUFFLE, op.MATRIX_MULTIPLY_ADD)


def is_subgroup_wide(instruction: Instruction) -> bool:
    if instruction.operation is op.BARRIER:
        barrier = instruction.detail_as(Barrier)
        return "Subgroup" in (barrier.execution_scope, barrier.memory_scope)
    return instruction.operation in ACROSS_LANES


def holds_workgroup(instruction: Instruction) -> bool:
    if instruction.operation is not op.BARRIER:
        return False
    return instruction.detail_as(Barrier).execution_scope not in (None, "Subgroup", "Invocation")


def posted(instruction: Instruction) -> tuple[Value, ...]:
    """The operands that other lanes read."""
    is_shuffle = instruction.operation is op.SUBGROUP_SHUFFLE
    return instruction.operands[1:] if is_shuffle else instruction.operands


def flipped_bits(
    shuffle: Instruction, definitions: Mapping[Value, Instruction], subgroup_lanes: int
) -> Value | None:
    """If each lane reads from the one whose number differs from its own in these bits."""

    def is_own_lane(value: Value) -> bool:
        source = definitions.get(value)
        while source and source.operation is op.AND:
            mask = source.operands[1].constant
            if mask is None or (int(mask) + 1) % subgroup_lanes:
                return False
            source = definitions.get(source.operands[0])
        return source is not None and source.detail is Input.LOCAL_INDEX

    source = definitions.get(shuffle.operands[0])
    if source and source.operation is op.XOR:
        first, last = source.operands
        return last if is_own_lane(first) else first if is_own_lane(last) else None
    return None


def find_exchanges(
    instructions: Sequence[Instruction],
    definitions: Mapping[Value, Instruction],
    indices: Indices,
    lanes: int,
    subgroup_lanes: int,
) -> dict[Instruction, list[Instruction]]:
    """The operations of each exchange, by the first of them."""

    def stays_in_gang(instruction: Instruction) -> bool:
        if instruction.operation is op.SUBGROUP_SHUFFLE:
            flipped = flipped_bits(instruction, definitions, subgroup_lanes)
            return flipped is not None and indices.bound(flipped) < lanes
        scan = instruction.detail
        return isinstance(scan, Scan) and scan.kind == "Reduce" and scan.cluster_size <= lanes

    found: dict[Instruction, list[Instruction]] = {}
    members: list[Instruction] = []
    later: set[Value] = set()  # than the first member
    for instruction in instructions if lanes < subgroup_lanes else ():
        if holds_workgroup(instruction) or instruction.operation.effect is op.Effect.CONTROL:
            members = []
        elif is_subgroup_wide(instruction) and not stays_in_gang(instruction):
            is_barrier = instruction.operation is op.BARRIER
            if is_barrier or not members or not later.isdisjoint(posted(instruction)):
                members, later = found.setdefault(instruction, []), set()
            members.append(instruction)
        later.update(instruction.results)
    return found
