"""Removes the tests that cannot fail, by following which bits of each integer are known.

Most tags of `definedness` can never be reported, but only round a loop can that be seen. So this
starts from the hope that a loop changes nothing, and gives up bits until that holds.
"""

from dataclasses import replace
from typing import NamedTuple

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.identities import cheaper_form, known_result
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, Scalar


class _Bits(NamedTuple):
    least: int  # those that are certainly set
    most: int  # those that may be

    @property
    def is_known(self) -> bool:
        return self.least == self.most

    def either(self, other: "_Bits") -> "_Bits":
        return _Bits(self.least & other.least, self.most | other.most)


_FALSE, _TRUE, _EITHER = _Bits(0, 0), _Bits(1, 1), _Bits(0, 1)


def _unknown(scalar: Scalar) -> _Bits:
    return _EITHER if scalar is BOOL else _Bits(0, (1 << scalar.bits) - 1)


def _result(operation: op.Operation, a: _Bits, b: _Bits, unknown: _Bits) -> _Bits:
    if operation is op.AND:
        return _Bits(a.least & b.least, a.most & b.most)
    if operation is op.OR:
        return _Bits(a.least | b.least, a.most | b.most)
    if operation is op.XOR:
        doubtful = (a.least ^ a.most) | (b.least ^ b.most)
        return _Bits((a.least ^ b.least) & ~doubtful, (a.least ^ b.least) | doubtful)
    if operation is op.NOT:
        return _Bits(unknown.most ^ a.most, unknown.most ^ a.least)
    if operation in (op.UMAX, op.UMIN):
        low, high = (a, b) if a.most <= b.most else (b, a)
        if low.most <= high.least:
            return high if operation is op.UMAX else low
        if operation is op.UMIN:
            return _Bits(0, (1 << low.most.bit_length()) - 1)
        return a.either(b)
    if operation is op.LT:
        return _TRUE if a.most < b.least else _FALSE if a.least >= b.most else _EITHER
    if operation in (op.EQ, op.NE):
        if a.least & ~b.most or b.least & ~a.most:
            return _TRUE if operation is op.NE else _FALSE
        if a.is_known and b.is_known:
            return _TRUE if operation is op.EQ else _FALSE
    if operation is op.UCONVERT:
        return _Bits(a.least & unknown.most, a.most & unknown.most)
    if operation in (op.IADD, op.ISUB) and b == _FALSE:
        return a
    if operation is op.IADD and a == _FALSE:
        return b
    return unknown


class _Analysis:
    def __init__(self, program: Program) -> None:
        self._instructions = program.instructions
        self._ends = {x.label: x for x in program.instructions if x.operation is op.END_BLOCK}
        self.bits: dict[Value, _Bits] = {}
        while self._walk():
            pass

    def of(self, value: Value) -> _Bits:
        if value not in self.bits:
            if value.constant is None or value.type.is_float:
                return _unknown(value.type)
            self.bits[value] = _Bits(int(value.constant), int(value.constant))
        return self.bits[value]

    def _merge(self, results: tuple[Value, ...], sources: tuple[Value, ...]) -> bool:
        """Whether any has lost a bit."""
        has_changed = False
        for result, source in zip(results, sources, strict=False):
            before, bits = self.bits.get(result), self.of(source)
            self.bits[result] = before.either(bits) if before else bits
            has_changed |= before != self.bits[result]
        return has_changed

    def _walk(self) -> bool:
        has_changed, loops = False, []
        for instruction in self._instructions:
            operation, operands = instruction.operation, instruction.operands
            if operation.signature:
                self.bits[instruction.results[0]] = self._computed(instruction)
            elif operation is op.EXIT:
                self._merge(self._ends[instruction.label].results, operands)
            elif operation is op.LOOP:
                loops.append(instruction)
                self._merge(instruction.results, operands)
            elif operation is op.END_LOOP:
                has_changed |= self._merge(loops.pop().results, operands)
        return has_changed

    def _computed(self, instruction: Instruction) -> _Bits:
        operands, result = instruction.operands, instruction.results[0].type
        if result.is_float or operands[-1].type.is_float:
            return _unknown(result)
        first, last = self.of(operands[0]), self.of(operands[-1])
        if instruction.operation is op.SELECT:
            chosen = self.of(operands[1])
            return chosen if first == _TRUE else last if first == _FALSE else chosen.either(last)
        return _result(instruction.operation, first, last, _unknown(result))


def _unchanged(
    operation: op.Operation, operands: tuple[Value, ...], analysis: _Analysis
) -> Value | None:
    """The operand that is certainly the result."""
    first, last = operands[0], operands[-1]
    if operation in (op.OR, op.AND, op.UMIN, op.UMAX) and first is last:
        return first
    if operation is op.UMIN and analysis.of(first).most <= analysis.of(last).least:
        return first
    return None


def fold_known_bits(program: Program) -> Program:
    """Follows `simplify`, and leaves dead code for `prune`."""
    analysis, constants = _Analysis(program), program.constants
    replaced = {
        value: constants.number(value.type, bits.least)
        for value, bits in analysis.bits.items()
        if bits.is_known and not value.type.is_float
    }
    output: list[Instruction] = []
    for instruction in program.instructions:
        operation, results = instruction.operation, instruction.results
        operands = tuple([replaced.get(each, each) for each in instruction.operands])
        if operation.signature and results[0] not in replaced:
            operation, operands = cheaper_form(operation, operands, constants)
            known = known_result(operation, operands, results[0].type, constants)
            if known := known or _unchanged(operation, operands, analysis):
                replaced[results[0]] = known
        if not (operation is op.REPORT and operands[0] is constants.number(BOOL, 0)):
            output.append(replace(instruction, operation=operation, operands=operands))
    return Program(output, constants)
