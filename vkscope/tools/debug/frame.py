"""What names and ids mean at one instruction, for some lanes of a batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import vkscope
from vkscope import SourceVariable
from vkscope.tools import languages
from vkscope.tools.debug import CommandError, values
from vkscope.tools.debug.meanings import Formula, Names
from vkscope.tools.debug.names import names_at
from vkscope.tools.debug.recording import Recording
from vkscope.tools.debug.values import Array, Place, Value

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
_SLANG_BLOCKS = ("entryPointParams", "globalParams")  # of uniforms that the source has no block for


def _unwrapped(value: Value) -> Value:
    if isinstance(value, Place) and (member := languages.wrapped(value.symbol)):
        return value.member(member) if member in value.type.members else value
    return value


@dataclass(frozen=True, eq=False)
class Frame:
    recording: Recording
    instruction: vkscope.Instruction
    lanes: Array
    local: Names | None = None  # in place of those at the instruction

    def of(self, lanes: Array) -> Frame:
        return replace(self, lanes=lanes)

    def named(self, name: str) -> Value | Formula:
        shader, batch = self.recording.shader, self.recording.batch
        if name in _BUILT_INS:
            ids = _BUILT_INS[name](batch.lanes)
            return np.asarray((ids[self.lanes] if len(ids) > 1 else ids).astype(np.uint32))
        local, outer = names_at(self.instruction)
        local = local if self.local is None else self.local
        if meaning := local.get(name) or outer.get(name):
            return meaning if isinstance(meaning, Formula) else _unwrapped(self._assemble(meaning))
        for symbol in shader.symbols.values():
            is_block = shader.name_of(symbol.id) != symbol.name or symbol.name in _SLANG_BLOCKS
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
            return shader.type_of(result_id).as_numbers(np.asarray(constant)[None])
        for function, call in recording.callers.items():
            if result_id in function.parameters:
                return self.result(call.operands[1 + function.parameters.index(result_id)])
        if not (definition := shader.definition(result_id)):
            raise CommandError(f"%{result_id} has no value here.")
        if shader.is_data(result_id):
            recorded = np.asarray(recording.result(result_id, self.lanes))
            return shader.type_of(result_id).as_numbers(recorded)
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
