"""A condition as a mask of lanes, with scalar arithmetic where that will do.

Most divergent branches ask whether the invocation's number is below some bound. The lanes for which
it is are the first so many, and counting them is quicker than comparing vectors and packing them.
"""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32
from vkscope.runtime.engines.native.code import Term
from vkscope.runtime.engines.native.gang import Gang

_COMPARISONS = (op.LT, op.LE, op.SLT, op.SLE, op.EQ, op.NE)
_LOGIC = {op.AND: "and", op.OR: "or", op.XOR: "xor"}
_MOST_DEPTH = 4
_MOST_LANES = 32


def mask_of(gang: Gang, condition: Value, depth: int = _MOST_DEPTH) -> Term:
    """Its bits for inactive lanes mean nothing."""
    if gang.shape(condition).is_uniform:
        return gang.term(condition).resized(gang.lanes, signed=True)
    source = gang.structure.definitions[condition]
    operation, operands = source.operation, source.operands
    if depth and gang.is_of_this_epoch(condition):
        if operation is op.NOT:
            return ~mask_of(gang, operands[0], depth - 1)
        if operation in _LOGIC and operands[0].type is BOOL:
            first, last = (mask_of(gang, each, depth - 1) for each in operands)
            return first.binary(_LOGIC[operation], last)
        if operation in _COMPARISONS and (counted := _counted(gang, source)):
            return counted
    return gang.term(condition).packed()


def _counts_up(gang: Gang, value: Value) -> bool:
    """From a multiple of the gang's width, so that it cannot wrap."""
    shape = gang.shape(value)
    is_aligned = 1 << shape.zeros >= gang.lanes
    return value.type is I32 and is_aligned and shape.offsets == tuple(range(gang.lanes))


def _counted(gang: Gang, comparison: Instruction) -> Term | None:
    operation, (index, bound) = comparison.operation, comparison.operands
    is_reversed = gang.shape(index).is_uniform
    if is_reversed:
        index, bound = bound, index
    if gang.lanes > _MOST_LANES or not (_counts_up(gang, index) and gang.shape(bound).is_uniform):
        return None
    is_signed = operation in (op.SLT, op.SLE)
    distance = gang.held(bound).resized(64, is_signed) - gang.held(index).resized(64, is_signed)

    def first(count: Term) -> Term:
        count = count.call("smax", 0).call("umin", gang.lanes)
        return ((gang.code.constant(count.type, 1) << count) - 1).resized(gang.lanes)

    if operation in (op.EQ, op.NE):
        own = (gang.code.constant(distance.type, 1) << (distance & 63)).resized(gang.lanes)
        equal = (distance < gang.lanes).select(own, 0)
        return equal if operation is op.EQ else ~equal
    is_strict = operation in (op.LT, op.SLT)
    if is_reversed:
        return ~first(distance + 1 if is_strict else distance)
    return first(distance if is_strict else distance + 1)
