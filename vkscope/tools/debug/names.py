"""Which variables the names at one instruction stand for."""

import re
from functools import lru_cache

import vkscope
from vkscope import Language, SourceVariable
from vkscope.tools.debug import wgsl
from vkscope.tools.debug.meanings import Formula, Names

_SYSTEM_VALUES = {
    "sv_dispatchthreadid": "gl_GlobalInvocationID",
    "sv_groupthreadid": "gl_LocalInvocationID",
    "sv_groupindex": "gl_LocalInvocationIndex",
    "sv_groupid": "gl_WorkGroupID",
}
_SYSTEM_PARAMETER = re.compile(r"\bu?int([23]?)\s+(\w+)\s*:\s*(\w+)")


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


def _system_values(function: vkscope.Function) -> Names:
    """An entry point's parameters, which Slang's optimiser replaces with the built-ins."""
    header = re.compile(rf"\bvoid\s+{re.escape(function.name)}\s*\(([^{{]*)")
    headers = (x for text in function.shader.sources.values() for x in header.findall(text))
    names: Names = {}
    for width, name, semantic in _SYSTEM_PARAMETER.findall(next(headers, "")):
        if built_in := _SYSTEM_VALUES.get(semantic.lower()):
            swizzle = "" if built_in.endswith("Index") else f".{'xyz'[: int(width or 1)]}"
            names[name] = Formula(built_in + swizzle, {})
    return names


@lru_cache(maxsize=64)
def names_at(at: vkscope.Instruction) -> tuple[Names, Names]:
    """The local names and the global ones. A block's members are global if it has no name."""
    shader = at.function.shader

    def is_local(result_id: int) -> bool:
        return result_id in at.function.parameters or bool(shader.definition(result_id))

    declared: dict[bool, dict[str, list[SourceVariable]]] = {False: {}, True: {}}
    for each in at.variables:
        declared[each.is_global].setdefault(each.name, []).append(each)
    local: Names = dict(declared[False])
    outer: Names = dict(declared[True])
    if not (local or outer):
        for each in _by_op_name(at):
            local.setdefault(each.name, [each])
    elif shader.language is Language.SLANG:
        # Where paths join, its optimiser keeps a value in a variable that it does not declare.
        for each in (x for x in _by_op_name(at) if x.id in shader.symbols):
            local.setdefault(each.name.removeprefix("_dbgvar_"), [each])
        local = _system_values(at.function) | local
    symbols = [each for each in shader.symbols.values() if not is_local(each.id)]
    for symbol in symbols:
        outer.setdefault(symbol.name, [SourceVariable(symbol.name, symbol.id)])
    from_source = wgsl.names_at(at, outer) if shader.language is Language.WGSL else None
    return from_source or (local, outer)
