"""Operations across a subgroup. A program that has any gets gangs that are its subgroups."""

import math

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, Scalar
from vkscope.runtime.engines.native.arithmetic import combine, held_as
from vkscope.runtime.engines.native.code import Term
from vkscope.runtime.engines.native.gang import Gang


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
    """In as many steps as the cluster's size has bits. The interpreter takes the same ones."""
    combiner, scalar, size = detail.combiner, value.type, min(detail.cluster_size, gang.lanes)
    neutral, lanes = _neutral(gang, combiner, scalar).spread(gang.lanes), range(gang.lanes)
    total = gang.where_active(gang.vector(value), neutral)

    def from_below(term: Term, step: int, filler: Term) -> Term:
        return term.shuffled([n - step if n >= step else gang.lanes for n in lanes], filler)

    if detail.kind == "ExclusiveScan":
        total = from_below(total, 1, identity(gang, combiner, scalar).spread(gang.lanes))
    for step in (size >> shift for shift in range(1, size.bit_length())):
        if detail.kind == "Reduce":
            other = total.shuffled([n ^ step for n in lanes])
        else:
            other = from_below(total, step, neutral)
        total = combine(combiner, scalar, other, total)
    return total.lane(0) if detail.kind == "Reduce" and size == gang.lanes else total


def scan(gang: Gang, instruction: Instruction) -> list[Term]:
    return [fold(gang, instruction.detail_as(Scan), instruction.operands[0])]


def ballot(gang: Gang, instruction: Instruction) -> list[Term]:
    bits = (gang.vector(instruction.operands[0]).packed() & gang.mask()).resized(128)
    return [(bits >> 32 * word).resized(32) for word in range(len(instruction.results))]


def _permuted(table: Term, sources: Term) -> Term:
    return table.code.vector([table.lane(sources.lane(n)) for n in range(table.type.lanes)])


def shuffle(gang: Gang, instruction: Instruction) -> list[Term]:
    """An inactive lane's value is undefined; it reads as zero."""
    source, *values = instruction.operands
    lane, results = gang.term(source) & gang.lanes - 1, []
    for value in values:
        table = gang.where_active(gang.vector(value), 0)
        table = table.resized(32) if value.type is BOOL else table
        picked = _permuted(table, lane) if lane.type.lanes else table.lane(lane)
        results.append(picked.differs(0) if value.type is BOOL else picked)
    return results
