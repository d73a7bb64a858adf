"""Operations across a subgroup.

Each works on vectors of a whole subgroup: the gang's own, or those that its gangs have posted.
"""

import math
from collections.abc import Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, Scalar
from vkscope.runtime.engines.native import matrices
from vkscope.runtime.engines.native.arithmetic import combine, held_as
from vkscope.runtime.engines.native.code import POINTER, WORD, Term, Type
from vkscope.runtime.engines.native.exchanges import flipped_bits, posted
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places


def _float(gang: Gang, number: float, scalar: Scalar) -> Term:
    bits = int.from_bytes(np.array(number, scalar.dtype).tobytes(), "little")
    return gang.code.pattern(held_as(scalar), bits)


def identity(gang: Gang, combiner: op.Combiner, scalar: Scalar) -> Term:
    if scalar.is_float:
        number = {op.PRODUCT: 1, op.MINIMUM: math.inf, op.MAXIMUM: -math.inf}.get(combiner, 0)
        return _float(gang, number, scalar)
    sign = 1 << scalar.bits - 1
    integers = {op.PRODUCT: 1, op.MINIMUM: -1, op.ALL_BITS: -1}
    integers |= {op.SIGNED_MINIMUM: sign - 1, op.SIGNED_MAXIMUM: sign}
    return gang.code.constant(held_as(scalar), integers.get(combiner, 0))


def _neutral(gang: Gang, combiner: op.Combiner, scalar: Scalar) -> Term:
    if not scalar.is_float:
        return identity(gang, combiner, scalar)
    return _float(gang, op.FLOAT_NEUTRALS[combiner], scalar)


def fold(gang: Gang, detail: Scan, value: Value) -> Term:
    """Over the gang's active lanes."""
    neutral = _neutral(gang, detail.combiner, value.type)
    return _fold(gang, detail, value.type, gang.where_active(gang.vector(value), neutral))


def _fold(gang: Gang, detail: Scan, scalar: Scalar, total: Term) -> Term:
    """In as many steps as the cluster's size has bits. The interpreter takes the same ones."""
    combiner, count = detail.combiner, total.type.lanes
    size, lanes = min(detail.cluster_size, count), range(count)
    neutral = _neutral(gang, combiner, scalar).spread(count)

    def from_below(term: Term, step: int, filler: Term) -> Term:
        return term.shuffled([n - step if n >= step else count for n in lanes], filler)

    if detail.kind == "ExclusiveScan":
        total = from_below(total, 1, identity(gang, combiner, scalar).spread(count))
    for step in (size >> shift for shift in range(1, size.bit_length())):
        if detail.kind == "Reduce":
            other = total.shuffled([n ^ step for n in lanes])
        else:
            other = from_below(total, step, neutral)
        total = combine(combiner, scalar, other, total)
    return total.lane(0) if detail.kind == "Reduce" and size == count else total


def _words(bits: Term, count: int) -> list[Term]:
    return [(bits.resized(128) >> 32 * word).resized(32) for word in range(count)]


def _shuffle(gang: Gang, instruction: Instruction) -> list[Term]:
    """An inactive lane's value is undefined; it reads as zero."""
    source, *values = instruction.operands
    lane, results = gang.term(source) & gang.lanes - 1, []
    flipped = flipped_bits(instruction, gang.structure.definitions, gang.lanes)
    for value in values:
        table = gang.where_active(gang.vector(value), 0)
        table = table.resized(32) if value.type is BOOL else table
        if not lane.type.lanes:
            picked = table.lane(lane)
        elif flipped and flipped.constant is not None:
            picked = table.shuffled(
                [n ^ int(flipped.constant) % gang.lanes for n in range(gang.lanes)]
            )
        else:
            picked = table.permuted(lane)
        results.append(picked.differs(0) if value.type is BOOL else picked)
    return results


def _cell(value: Value) -> Type:
    return WORD if value.type is BOOL else held_as(value.type)


class Subgroup:
    """Gangs post to one of two boards in turn, since some post again before others have read."""

    def __init__(self, gang: Gang, places: Places) -> None:
        self._gang, self._places = gang, places
        self._offsets: dict[Instruction, list[int]] = {}  # on a board, of what each one posted

    def _board(self, is_posting: bool) -> Term:
        return Term(self._gang.code, POINTER, "%posting" if is_posting else "%posted")

    def post(self, exchange: Sequence[Instruction]) -> None:
        gang, layout, size = self._gang, self._places.layout, 0
        for instruction in exchange:
            offsets = self._offsets[instruction] = []
            for value in posted(instruction):
                cell, vector = _cell(value), gang.vector(value)
                own = self._board(is_posting=True).at(size).at(gang.index * cell.size)
                own.store(vector.resized(32) if value.type is BOOL else vector)
                offsets.append(size)
                size += cell.size * gang.structure.width
        layout.board_size = max(layout.board_size, size)

    def perform(self, instruction: Instruction) -> list[Term]:
        gang, operation = self._gang, instruction.operation
        if instruction in self._offsets:
            return self._from_board(instruction)
        if operation is op.SUBGROUP_SCAN:
            return [fold(gang, instruction.detail_as(Scan), instruction.operands[0])]
        if operation is op.MATRIX_MULTIPLY_ADD:
            return matrices.multiply_add_in_gang(gang, instruction)
        if operation is op.SUBGROUP_SHUFFLE:
            return _shuffle(gang, instruction)
        bits = gang.vector(instruction.operands[0]).packed() & gang.mask()
        return _words(bits, len(instruction.results))

    def _from_board(self, instruction: Instruction) -> list[Term]:
        gang, count = self._gang, self._gang.structure.subgroup_lanes
        values, first = posted(instruction), gang.index & -count
        starts = [
            self._board(is_posting=False).at(offset).at(first * _cell(value).size)
            for value, offset in zip(values, self._offsets[instruction], strict=True)
        ]
        if instruction.operation is op.MATRIX_MULTIPLY_ADD:
            pitch = _cell(values[0]).size * gang.structure.width
            return matrices.multiply_add(gang, instruction, starts[0], pitch)
        if instruction.operation is op.SUBGROUP_SHUFFLE:
            pairs = zip(starts, values, strict=True)
            return [self._picked(instruction, start, value) for start, value in pairs]
        scalar, whole = values[0].type, starts[0].load(_cell(values[0]).wide(count))
        whole = whole.differs(0) if scalar is BOOL else whole
        if instruction.operation is op.SUBGROUP_BALLOT:
            return _words(whole.packed(), len(instruction.results))
        total = _fold(gang, instruction.detail_as(Scan), scalar, whole)
        if not total.type.lanes:
            return [total]
        total = total.resized(32) if scalar is BOOL else total
        cell = total.type.wide(0)
        own = gang.code.slot(total.type, total).base.at((gang.index - first) * cell.size)
        is_uniform = gang.shape(instruction.results[0]).is_uniform
        total = own.load(cell if is_uniform else cell.wide(gang.lanes))
        return [total.differs(0) if scalar is BOOL else total]

    def _picked(self, shuffle: Instruction, start: Term, value: Value) -> Term:
        gang, structure, cell = self._gang, self._gang.structure, _cell(value)
        source = gang.term(shuffle.operands[0]) & structure.subgroup_lanes - 1
        flipped = flipped_bits(shuffle, structure.definitions, structure.subgroup_lanes)
        if not source.type.lanes:
            picked = start.at(source * cell.size).load(cell)
        elif flipped and gang.shape(flipped).is_uniform:  # All read from one other gang.
            other = start.at((source.lane(0) & -gang.lanes) * cell.size)
            picked = other.load(cell.wide(gang.lanes)).permuted(source & gang.lanes - 1)
        else:
            places = [start.at(source.lane(n) * cell.size) for n in range(gang.lanes)]
            picked = gang.code.vector([each.load(cell) for each in places])
        return picked.differs(0) if value.type is BOOL else picked
