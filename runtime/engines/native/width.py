"""How many lanes a program's gangs get.

A gang that is a whole subgroup makes subgroup operations cheap, but at 32 lanes every value takes
four registers, and every instruction four times as long to compile. So gangs are narrower if the
subgroup is always together where they would have to meet, and meets seldom enough.
"""

from collections.abc import Iterator

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.engines.native.exchanges import holds_workgroup, is_subgroup_wide
from vkscope.runtime.engines.native.structure import Structure

_ONE_REGISTER, _TWO_REGISTERS = 8, 16  # lanes of 32 bits
_INSTRUCTIONS_FOR_EACH_EXCHANGE = 150  # that must run, for it to be worth its cost
_INSTRUCTIONS_IN_A_PRODUCT = 400  # of matrices, for one gang
_LIKELY_PASSES = 8  # of a loop that is not counted


def choose_structure(
    program: Program, local_size: tuple[int, int, int], subgroup_size: int
) -> Structure:
    x, y, z = local_size
    width = x * y * z
    most = 1 << (width - 1).bit_length()
    if any(each.operation is op.MEASURE for each in program.instructions):
        return Structure(program, width, min(subgroup_size, most))
    if not any(map(is_subgroup_wide, program.instructions)):
        # Two registers hide each other's latency, unless they would straddle rows.
        lanes = _ONE_REGISTER if x % _TWO_REGISTERS == _ONE_REGISTER else _TWO_REGISTERS
        return Structure(program, width, min(lanes, most))
    wide = Structure(program, width, min(subgroup_size, most))
    if wide.lanes <= _ONE_REGISTER or width % wide.lanes:
        return wide
    narrow = Structure(program, width, _ONE_REGISTER, subgroup_lanes=wide.lanes)
    if _keeps_in_step(narrow) and _is_worthwhile(narrow):
        parted = set(_where_lanes_are_missing(wide))
        if parted.isdisjoint(narrow.exchanges):
            return narrow
    return wide


def _keeps_in_step(narrow: Structure) -> bool:
    """Gangs that wait, or that see a coherent value change, might not come to the same exchange."""
    return not any(each.waits for each in narrow.constructs.values()) and not any(
        each.results and isinstance(each.detail, Access) and each.detail.coherent
        for each in narrow.instructions
    )


def _is_worthwhile(narrow: Structure) -> bool:
    repeats, instructions, exchanges = [1], 0, 0
    for instruction in narrow.instructions:
        if instruction.operation is op.LOOP:
            count = narrow.counts.get(instruction)
            repeats.append(repeats[-1] * (len(count.values) if count else _LIKELY_PASSES))
        elif instruction.operation is op.END_LOOP:
            repeats.pop()
        instructions += repeats[-1]
        if instruction.operation is op.MATRIX_MULTIPLY_ADD:
            instructions += repeats[-1] * _INSTRUCTIONS_IN_A_PRODUCT
        if instruction in narrow.exchanges:
            exchanges += repeats[-1]
    return exchanges * _INSTRUCTIONS_FOR_EACH_EXCHANGE <= instructions


def _where_lanes_are_missing(wide: Structure) -> Iterator[Instruction]:
    """A shader with matrices is taken at its word that all lanes come to them and to barriers."""
    is_trusted = any(each.operation is op.MATRIX_MULTIPLY_ADD for each in wide.instructions)
    is_missing, outer = False, []
    for instruction in wide.instructions:
        is_product = instruction.operation is op.MATRIX_MULTIPLY_ADD
        if is_product or (is_trusted and holds_workgroup(instruction)):
            is_missing = False
        elif instruction.operation in op.OPENERS:
            construct = wide.constructs[instruction]
            outer.append((construct, is_missing))
            if instruction.operation is op.IF:
                is_missing |= construct.diverges
            elif instruction.operation is op.LOOP:
                is_missing |= construct.loses_lanes
        elif instruction.operation in op.CLOSERS:
            construct, is_missing = outer.pop()
            is_if = instruction.operation is op.END_IF
            is_missing |= construct.diverges if is_if else construct.loses_lanes
        elif is_missing:
            yield instruction
