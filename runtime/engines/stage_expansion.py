"""The pass that makes a compute program of a vertex or fragment shader, which can then be compiled.

Each scalar input and output becomes a *column*: a buffer with an element for each invocation. The
inputs are all worked out beforehand, so none may depend on what the shader does.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Input, Region, Space
from vkscope.runtime.compiler.ir.emitter import Emitter
from vkscope.runtime.compiler.ir.numbers import Number
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32, Lanewise, Scalar
from vkscope.runtime.compiler.ir.stages import (
    DISCARDED,
    HELPER,
    Invocations,
    Slot,
    StageInput,
    StageOutput,
    as_declared,
)
from vkscope.runtime.resources.descriptors.descriptor import Shadow

_COLUMNS_SET = -1 << 18  # No application has a negative set.
_COUNT_BINDING = _COLUMNS_SET, 0
_ALL = slice(None)


@frozen
class _Column:
    number: int
    declared: Scalar

    @property
    def binding(self) -> tuple[int, int]:
        return _COLUMNS_SET, 1 + self.number

    @property
    def stored(self) -> Scalar:
        return I32 if self.declared is BOOL else self.declared

    def access(self, *, read_only: bool) -> Access:
        region = Region("interface", Space.DESCRIPTOR, 0, self.binding, read_only=read_only)
        return Access(region, strides=(self.stored.size,))


class Columns:
    """The interface of a lowered program."""

    def __init__(self, program: Program) -> None:
        self._inputs: dict[tuple[StageInput, Scalar], _Column] = {}
        self._outputs: dict[Slot, _Column] = {}
        self._interpolates_on_request = False
        for instruction in program.instructions:
            if isinstance(detail := instruction.detail, StageInput):
                scalar = instruction.results[0].type
                self._inputs.setdefault((detail, scalar), self._new_column(scalar))
                self._interpolates_on_request |= bool(instruction.operands)
            elif isinstance(detail, StageOutput):
                for slot, value in zip(detail.slots, instruction.operands, strict=True):
                    self._outputs.setdefault(slot, self._new_column(value.type))

    def _new_column(self, declared: Scalar) -> _Column:
        return _Column(len(self._inputs) + len(self._outputs), declared)

    @property
    def are_known_beforehand(self) -> bool:
        asks_if_helper = any(source.slot == HELPER for source, _ in self._inputs)
        may_become_helper = DISCARDED in self._outputs
        return not (self._interpolates_on_request or (asks_if_helper and may_become_helper))

    def expand(self, program: Program, width: int) -> Program:
        """Goes before the optimiser. Lanes past the last invocation leave at once."""
        emitter = Emitter(Program([], program.constants))
        for instruction in program.instructions:
            if instruction.operation is op.INPUT:
                emitter.append(instruction)
        (workgroup,) = emitter.emit(op.INPUT, (), [I32], Input.WORKGROUP_NUMBER)
        (lane,) = emitter.emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
        row, zero, end = workgroup * width + lane, emitter.constant(I32, 0), Label()
        counted = Region("invocations", Space.DESCRIPTOR, 0, _COUNT_BINDING, read_only=True)
        (count,) = emitter.emit(op.LOAD_INVARIANT, [zero], [I32], Access(counted))
        emitter.emit(op.BLOCK, detail=end)
        emitter.emit(op.IF, [row >= count], detail=True)
        emitter.emit(op.EXIT, detail=end)
        emitter.emit(op.END_IF)
        self._expand_body(program, emitter, row)
        emitter.emit(op.EXIT, detail=end)
        emitter.emit(op.END_BLOCK, detail=end)
        return emitter.program

    def _expand_body(self, program: Program, emitter: Emitter, row: Number) -> None:
        address = [emitter.constant(I32, 0), row]
        reads = {key: column.access(read_only=True) for key, column in self._inputs.items()}
        writes = {slot: column.access(read_only=False) for slot, column in self._outputs.items()}
        replaced: dict[Value, Value] = {}
        for lowered in program.instructions:
            instruction = _with_replaced_operands(lowered, replaced)
            emitter.origin = instruction.origin
            if isinstance(detail := instruction.detail, StageInput):
                (result,) = instruction.results
                key = detail, result.type
                (value,) = emitter.emit(
                    op.LOAD_INVARIANT, address, [self._inputs[key].stored], reads[key]
                )
                replaced[result] = (value > 0 if result.type is BOOL else value).held
            elif isinstance(detail, StageOutput):
                values = map(emitter.number, instruction.operands)
                for slot, value in zip(detail.slots, values, strict=True):
                    stored = value.to(I32) if value.type is BOOL else value
                    emitter.emit(op.STORE, [*address, stored], detail=writes[slot])
            elif instruction.operation is not op.INPUT:
                emitter.append(instruction)

    def fill(self, invocations: Invocations) -> dict[tuple[int, int], list[Shadow]]:
        """The descriptors that the expanded program needs for these."""
        count = invocations.count
        arrays: dict[tuple[int, int], Lanewise] = {_COUNT_BINDING: np.array([count], np.uint32)}
        for (source, scalar), column in self._inputs.items():
            values = as_declared(invocations.read(source, _ALL), scalar)
            arrays[column.binding] = np.full(count, values, column.stored.dtype)
        for column in self._outputs.values():
            arrays[column.binding] = np.zeros(count, column.stored.dtype)
        return {binding: [Shadow(array.view(np.uint8))] for binding, array in arrays.items()}

    def hand_over(
        self, filled: Mapping[tuple[int, int], list[Shadow]], invocations: Invocations
    ) -> None:
        """Once the program has run."""
        for slot, column in self._outputs.items():
            values = filled[column.binding][0].data.view(column.stored.dtype)
            invocations.outputs[slot] = values.astype(column.declared.dtype, copy=False)


def _with_replaced_operands(instruction: Instruction, by: Mapping[Value, Value]) -> Instruction:
    if by.keys().isdisjoint(instruction.operands):
        return instruction
    return replace(instruction, operands=tuple(by.get(x, x) for x in instruction.operands))


def columns_if_worth_compiling(program: Program) -> Columns | None:
    """Only a loop keeps the interpreter long on a few lanes. Quads and subgroups stay with it."""
    operations = {each.operation for each in program.instructions}
    if op.LOOP not in operations or operations & (op.CROSS_LANE - {op.BARRIER}):
        return None
    columns = Columns(program)
    return columns if columns.are_known_beforehand else None
