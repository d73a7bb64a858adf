"""What names and ids mean at one instruction, for some lanes of a batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

import vkscope
from vkscope import SourceVariable
from vkscope.tools.debug import CommandError, values
from vkscope.tools.debug.recording import Recording
from vkscope.tools.debug.values import Array, Place, Value

Names = dict[str, list[SourceVariable]]

# These work whether or not the shader uses them.
_BUILT_INS: dict[str, Callable[[vkscope.Lanes], Any]] = {
    "gl_GlobalInvocationID": lambda lanes: lanes.global_id,
    "gl_LocalInvocationID": lambda lanes: lanes.local_id,
    "gl_LocalInvocationIndex": lambda lanes: lanes.local_index,
    "gl_WorkGroupID": lambda lanes: lanes.workgroup_id,
    "gl_WorkGroupSize": lambda lanes: np.array([lanes.dispatch.shader.local_size]),
    "gl_NumWorkGroups": lambda lanes: np.array([lanes.dispatch.groups]),
    "gl_SubgroupID": lambda lanes: lanes.subgroup_id,
    "gl_SubgroupSize": lambda lanes: np.array([lanes.dispatch.shader.subgroup_size]),
    "gl_SubgroupInvocationID": lambda x: x.local_index % x.dispatch.shader.subgroup_size,
}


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


@dataclass(frozen=True, eq=False)
class Frame:
    recording: Recording
    instruction: vkscope.Instruction
    lanes: Array

    def of(self, lanes: Array) -> Frame:
        return replace(self, lanes=lanes)

    def named(self, name: str) -> Value:
        shader, batch = self.recording.shader, self.recording.batch
        if name in _BUILT_INS:
            ids = _BUILT_INS[name](batch.lanes)
            return np.asarray((ids[self.lanes] if len(ids) > 1 else ids).astype(np.uint32))
        local, outer = names_at(self.instruction)
        if parts := local.get(name) or outer.get(name):
            return self._assemble(parts)
        for symbol in shader.symbols.values():
            is_block = shader.name_of(symbol.id) != symbol.name
            if is_block and any(each.name == name for each in symbol.type.members):
                return values.member(self.result(symbol.id), name)
        for each in {x for instruction in shader.instructions for x in instruction.sources}:
            if shader.name_of(each) == name and shader.constant(each) is not None:
                return self.result(each)
        raise CommandError(f'No symbol "{name}" in current context.')

    def _assemble(self, parts: list[SourceVariable], depth: int = 0) -> Value:
        deeper = [each for each in parts if len(each.path) > depth]
        if not deeper:
            return self.result(parts[0].id)
        keys = sorted({each.path[depth] for each in deeper})
        return {
            key: self._assemble([x for x in deeper if x.path[depth] == key], depth + 1)
            for key in keys
        }

    def result(self, result_id: int) -> Value:
        """A pointer stands for what it points at."""
        recording, shader = self.recording, self.recording.shader
        if symbol := shader.symbols.get(result_id):
            return Place(recording.batch, self.lanes, symbol, symbol.type, np.zeros(1, np.int64))
        if (constant := shader.constant(result_id)) is not None:
            return np.asarray(constant)[None]
        for function, call in recording.callers.items():
            if result_id in function.parameters:
                return self.result(call.operands[1 + function.parameters.index(result_id)])
        if not (definition := shader.definition(result_id)):
            raise CommandError(f"%{result_id} has no value here.")
        if shader.is_data(result_id):
            return np.asarray(recording.result(result_id, self.lanes))
        if definition.opname not in ("OpAccessChain", "OpInBoundsAccessChain", "OpCopyObject"):
            raise CommandError(f"The result of {definition.opname} cannot be shown.")
        value = self.result(definition.operands[0])
        for each in definition.operands[1:]:
            indices = values.loaded(self.result(each))
            if isinstance(value, Place) and value.type.members:
                value = value.member(value.type.members[indices.item(0)])
            else:
                value = values.index(value, indices)
        return value
