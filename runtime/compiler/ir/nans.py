"""The last pass: makes the bits of a NaN the same on every engine and CPU.

Arithmetic gives the *canonical* NaN, positive and quiet with no payload, and whatever only moves a
value or its sign keeps its bits. CPUs and LLVM each have other ideas about the first, and putting
every result right would be slow. So a computed value stays *loose* until its bits could be seen:
in a buffer, a bit cast or a message, or where it merges with *raw* values, whose NaNs must be kept.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program, Value

# What holds bits: a value, a variable, the n-th value that leaves a block, or the outside world.
_Holder: TypeAlias = Value | Region | tuple[Label, int] | str
_OUTSIDE = "outside"


def canonicalize_nans(program: Program) -> Program:
    flow = _Flow()
    for instruction in program.instructions:
        flow.add(instruction)
    exposed = flow.exposed_operands()
    output = []
    for instruction in program.instructions:
        if positions := exposed.get(instruction):
            operands = list(instruction.operands)
            for position in positions:
                loose, canonical = operands[position], Value(operands[position].type)
                origin = instruction.origin
                output.append(Instruction(op.CANONICAL_NAN, (loose,), (canonical,), None, origin))
                operands[position] = canonical
            instruction = replace(instruction, operands=tuple(operands))
        output.append(instruction)
    return Program(output, program.constants)


def _reached(
    starts: Iterable[_Holder],
    edges: Mapping[_Holder, list[_Holder]],
    through: Container[_Holder] | None = None,
) -> set[_Holder]:
    found, pending = set(), list(starts)
    while pending:
        if (holder := pending.pop()) not in found and (through is None or holder in through):
            found.add(holder)
            pending += edges.get(holder, ())
    return found


def _variable(instruction: Instruction) -> Region | None:
    """What it accesses, if floats that are stored there can only be loaded as floats."""
    region = instruction.access.region
    return region if region.space in (Space.PRIVATE, Space.SHARED) and not region.aliased else None


class _Flow:
    """Where floats go with their bits unchanged, the sign apart."""

    def __init__(self) -> None:
        self._loose: list[_Holder] = []
        self._raw: list[_Holder] = [_OUTSIDE]
        self._targets: dict[_Holder, list[_Holder]] = defaultdict(list)
        self._sources: dict[_Holder, list[_Holder]] = defaultdict(list)
        self._uses: list[tuple[Instruction, int, _Holder]] = []
        self._loops: list[Instruction] = []

    def exposed_operands(self) -> dict[Instruction, list[int]]:
        raw = _reached(self._raw, self._targets)
        loose = _reached(self._loose, self._targets) - raw
        seen = _reached([_OUTSIDE], self._sources, through=raw)
        exposed = defaultdict(list)
        for instruction, position, target in self._uses:
            if target in seen and instruction.operands[position] in loose:
                exposed[instruction].append(position)
        return exposed

    def add(self, instruction: Instruction) -> None:
        operation, results = instruction.operation, instruction.results
        if operation.computes_nans or operation in (op.SUBGROUP_SCAN, op.MATRIX_MULTIPLY_ADD):
            if results and results[0].type.is_float and instruction.operands[0].type.is_float:
                self._loose += results
        elif operation is op.SELECT:
            self._pass(instruction, results * 2, first=1)
        elif operation is op.SUBGROUP_SHUFFLE:
            self._pass(instruction, results, first=1)
        elif operation in (op.FNEG, op.FABS, op.COPY_SIGN):
            self._raw += results
            self._pass(instruction, [*results, _OUTSIDE])  # The sign of a NaN shows in a number.
        elif operation.effect is op.Effect.CONTROL:
            self._control(instruction)
        elif operation is op.LOAD and (variable := _variable(instruction)):
            for result in results:
                self._link(variable, result)
        elif operation is op.STORE and (variable := _variable(instruction)):
            self._pass(instruction, [variable] * len(instruction.operands))
        else:
            if operation is op.ATOMIC and (variable := _variable(instruction)):
                self._raw.append(variable)
                self._link(variable, _OUTSIDE)
            self._raw += [each for each in results if each.type.is_float]
            self._pass(instruction, [_OUTSIDE] * len(instruction.operands))

    def _control(self, instruction: Instruction) -> None:
        operation = instruction.operation
        if operation is op.LOOP:
            self._loops.append(instruction)
            self._pass(instruction, instruction.results)
        elif operation is op.END_LOOP:
            self._pass(instruction, self._loops.pop().results)
        elif operation is op.EXIT:
            count = len(instruction.operands)
            self._pass(instruction, [(instruction.label, n) for n in range(count)])
        elif operation is op.END_BLOCK:
            for n, result in enumerate(instruction.results):
                self._link((instruction.label, n), result)

    def _pass(self, instruction: Instruction, targets: Sequence[_Holder], first: int = 0) -> None:
        pairs = zip(instruction.operands[first:], targets, strict=False)
        for position, (operand, target) in enumerate(pairs, first):
            if operand.type.is_float:
                if operand.constant != operand.constant:
                    self._raw.append(operand)
                self._link(operand, target)
                self._uses.append((instruction, position, target))

    def _link(self, source: _Holder, target: _Holder) -> None:
        self._targets[source].append(target)
        self._sources[target].append(source)
