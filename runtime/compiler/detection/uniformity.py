"""Finds the barriers that their whole scope certainly reaches together, or not at all."""

from collections.abc import Hashable

from vkscope.runtime.compiler.detection.parting import walk_until_settled
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Barrier, Input, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program

_ALIKE = frozenset(
    {op.LOAD_INVARIANT, op.BUFFER_SIZE, op.GET_TAG, op.SET_TAG, op.UNDEFINED}
    | {op.IMAGE_SIZE, op.IMAGE_LEVELS, op.IMAGE_SAMPLES}
)


def doubtful_barriers(program: Program, subgroup_size: int) -> set[Instruction]:
    """The others. The input is freshly lowered, and loads are taken not to race."""
    doubtful = _doubtful(program, set())
    of_subgroups = {x for x in doubtful if x.detail_as(Barrier).execution_scope == "Subgroup"}
    if of_subgroups:
        doubtful -= of_subgroups - _doubtful(program, _subgroup_ids(program, subgroup_size))
    return doubtful


def _subgroup_ids(program: Program, subgroup_size: int) -> set[Instruction]:
    indices = {x.results[0] for x in program.instructions if x.detail is Input.LOCAL_INDEX}
    return {
        each
        for each in program.instructions
        if each.operation is op.UDIV
        and each.operands[0] in indices
        and each.operands[1].constant == subgroup_size
    }


def _doubtful(program: Program, alike: set[Instruction]) -> set[Instruction]:
    """The results of `alike` are the same in all that a barrier waits for."""
    barriers, varying = set(), set[Hashable]()
    instructions = [each for each in program.instructions if each not in alike]
    for instruction, parted in walk_until_settled(instructions, varying):
        operation = instruction.operation
        depends = not varying.isdisjoint(instruction.operands)
        if operation is op.BARRIER:
            if parted:
                barriers.add(instruction)
        elif (
            operation in (op.STORE, op.ATOMIC) and instruction.access.region.space is Space.PRIVATE
        ):
            if depends or parted:
                varying.add(instruction.access.region)
            varying.update(instruction.results)
        elif depends or _varies(instruction, varying):
            varying.update(instruction.results)
    return barriers


def _varies(instruction: Instruction, varying: set[Hashable]) -> bool:
    """Even if its operands do not."""
    operation = instruction.operation
    if operation is op.INPUT:
        return instruction.detail is Input.LOCAL_INDEX
    if operation is op.LOAD:
        return instruction.access.region in varying or instruction.access.coherent
    return not (operation.signature or operation in _ALIKE)
