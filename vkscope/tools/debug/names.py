"""Which variables the names at one instruction stand for."""

from functools import lru_cache

import vkscope
from vkscope import SourceVariable

Names = dict[str, list[SourceVariable]]


def _dominates(first: vkscope.Instruction, second: vkscope.Instruction) -> bool:
    if first.block is second.block:
        return first.index <= second.index
    pending, reached = [first.function.blocks[0]], {first.block}
    while pending:
        if (block := pending.pop()) not in reached:
            reached.add(block)
            pending += block.instructions[-1].successors
    return second.block not in reached


def _by_op_name(at: vkscope.Instruction) -> list[SourceVariable]:
    """Without scopes, a name means the variable whose first use is the latest on every path."""
    function, shader = at.function, at.function.shader
    results = (each.result_id for each in function.instructions if each.result_id)
    named = {x for x in (*function.parameters, *results) if not shader.name_of(x).startswith("%")}
    uses: dict[int, list[vkscope.Instruction]] = {each: [] for each in sorted(named)}
    for instruction in function.instructions if named else ():
        for each in named.intersection(instruction.sources):
            uses[each].append(instruction)

    def distance(result_id: int) -> tuple[bool, bool, int]:
        first, *_, last = (uses[result_id] or [function.instructions[-1]]) * 2
        return (
            not _dominates(first, at),
            last.position < at.position and last.block is not at.block,
            abs(at.position - first.position),
        )

    return [SourceVariable(shader.name_of(each), each) for each in sorted(uses, key=distance)]


@lru_cache(maxsize=64)
def names_at(at: vkscope.Instruction) -> tuple[Names, Names]:
    """The local names and the global ones. A block's members are global if it has no name."""
    shader = at.function.shader

    def is_local(result_id: int) -> bool:
        return result_id in at.function.parameters or bool(shader.definition(result_id))

    local: Names = {}
    outer: Names = {}
    for each in at.variables:
        (outer if each.is_global else local).setdefault(each.name, []).append(each)
    if not (local or outer):
        for each in _by_op_name(at):
            local.setdefault(each.name, [each])
    symbols = [each for each in shader.symbols.values() if not is_local(each.id)]
    for symbol in symbols:
        outer.setdefault(symbol.name, [SourceVariable(symbol.name, symbol.id)])
    return local, outer
