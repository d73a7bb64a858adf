"""The subgroup instructions, all made of three: scan, ballot and shuffle."""

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder, OperandError
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32
from vkscope.runtime.compiler.lowering.arithmetic import fold, low_bits
from vkscope.runtime.compiler.lowering.composites import extract_dynamic
from vkscope.runtime.compiler.lowering.context import Context, Scalars, componentwise, lowers
from vkscope.runtime.compiler.spirv.grammar import GROUP_OPERATIONS
from vkscope.runtime.compiler.spirv.instruction import Instruction

_PREFIX = "OpGroupNonUniform"

# With the NumPy kind of the values that each takes.
_COMBINERS = {
    "IAdd": (op.SUM, "u"),
    "FAdd": (op.SUM, "f"),
    "IMul": (op.PRODUCT, "u"),
    "FMul": (op.PRODUCT, "f"),
    "SMin": (op.SIGNED_MINIMUM, "u"),
    "UMin": (op.MINIMUM, "u"),
    "FMin": (op.MINIMUM, "f"),
    "SMax": (op.SIGNED_MAXIMUM, "u"),
    "UMax": (op.MAXIMUM, "u"),
    "FMax": (op.MAXIMUM, "f"),
    "BitwiseAnd": (op.ALL_BITS, "u"),
    "BitwiseOr": (op.ANY_BITS, "u"),
    "BitwiseXor": (op.PARITY, "u"),
    "LogicalAnd": (op.ALL_BITS, "b"),
    "LogicalOr": (op.ANY_BITS, "b"),
    "LogicalXor": (op.PARITY, "b"),
}
# How the source lane follows from this lane and the operand.
_RELATIVE = {"ShuffleXor": op.XOR, "ShuffleUp": op.ISUB, "ShuffleDown": op.IADD}


def _opnames(*names: str) -> list[str]:
    return [_PREFIX + name for name in names]


def _reduce(context: Context, combiner: op.Combiner, value: Value) -> Value:
    detail = Scan(combiner, "Reduce", context.subgroup_size)
    return context.builder.emit(op.SUBGROUP_SCAN, [value], [value.type], detail)[0]


def _shuffle(context: Context, values: Scalars, lane: Value) -> Scalars:
    types = [each.type for each in values]
    return context.builder.emit(op.SUBGROUP_SHUFFLE, [lane, *values], types)


def _first_lane(context: Context) -> Value:
    return _reduce(context, op.MINIMUM, context.subgroup_lane)


def _lane_operand(context: Context, result_id: int) -> Value:
    return context.builder(op.UCONVERT, context.scalar(result_id), to=I32)


def _predicate(context: Context, instruction: Instruction) -> Value:
    predicate = context.scalar(instruction.operands[1])
    if predicate.type is not BOOL:
        raise OperandError("the predicate is not a Boolean")
    return predicate


def lanes_below(build: Builder, lane: Value) -> Scalars:
    """The four words of a ballot."""
    starts = range(0, 128, 32)
    counts = [build(op.ISUB, build(op.UMAX, lane, start), start) for start in starts]
    return [low_bits(build, build(op.UMIN, count, 32)) for count in counts]


@lowers(*_opnames("Elect"))
def _elect(context: Context, instruction: Instruction) -> Scalars:
    return [context.builder(op.EQ, context.subgroup_lane, _first_lane(context))]


@lowers(*_opnames("All", "Any"))
def _vote(context: Context, instruction: Instruction) -> Scalars:
    combiner = op.ALL_BITS if instruction.opname.endswith("All") else op.ANY_BITS
    return [_reduce(context, combiner, _predicate(context, instruction))]


@lowers(*_opnames("BroadcastFirst"))
def _broadcast_first(context: Context, instruction: Instruction) -> Scalars:
    return _shuffle(context, context.scalars(instruction.operands[1]), _first_lane(context))


@lowers(*_opnames("AllEqual"))
def _all_equal(context: Context, instruction: Instruction) -> Scalars:
    build, values = context.builder, context.scalars(instruction.operands[1])
    same = componentwise(op.EQ)(build, values, _shuffle(context, values, _first_lane(context)))
    return [_reduce(context, op.ALL_BITS, fold(build, op.AND, same))]


@lowers(*_opnames("Broadcast", "Shuffle", "QuadBroadcast", "QuadSwap", "RotateKHR", *_RELATIVE))
def _permute(context: Context, instruction: Instruction) -> Scalars:
    build, lane, name = context.builder, context.subgroup_lane, instruction.opname[len(_PREFIX) :]
    _, value_id, operand_id, *cluster = instruction.operands
    source = _lane_operand(context, operand_id)
    if name in _RELATIVE:
        source = build(_RELATIVE[name], lane, source)
    elif name == "QuadSwap":
        source = build(op.XOR, lane, build(op.IADD, source, 1))
    elif name == "QuadBroadcast":
        source = build(op.IADD, build(op.AND, lane, ~3), source)
    elif name == "RotateKHR":
        within = (context.integer(cluster[0]) if cluster else context.subgroup_size) - 1
        rotated = build(op.AND, build(op.IADD, lane, source), within)
        source = build(op.OR, build(op.AND, lane, ~within), rotated)
    return _shuffle(context, context.scalars(value_id), source)


@lowers(*_opnames(*_COMBINERS))
def _arithmetic(context: Context, instruction: Instruction) -> Scalars:
    _, operation, value_id, *cluster = instruction.operands
    combiner, kind = _COMBINERS[instruction.opname[len(_PREFIX) :]]
    scan, size = GROUP_OPERATIONS[operation], context.subgroup_size
    if scan == "ClusteredReduce":
        scan, size = "Reduce", min(size, context.integer(cluster[0]))
    values = context.scalars(value_id)
    if size.bit_count() != 1 or values[0].type.dtype.kind != kind or scan.startswith("Partitioned"):
        raise OperandError(f"cannot do {scan} on {values[0].type} in clusters of {size}")
    detail = Scan(combiner, scan, size)
    return [context.builder.emit(op.SUBGROUP_SCAN, [x], [x.type], detail)[0] for x in values]


@lowers(*_opnames("Ballot"))
def _ballot(context: Context, instruction: Instruction) -> Scalars:
    count = divide_up(context.subgroup_size, 32)
    words = context.builder.emit(
        op.SUBGROUP_BALLOT, [_predicate(context, instruction)], [I32] * count
    )
    return [*words, *[context.zero] * (4 - count)]


@lowers(*_opnames("InverseBallot", "BallotBitExtract"))
def _ballot_bit(context: Context, instruction: Instruction) -> Scalars:
    build, (_, ballot_id, *index) = context.builder, instruction.operands
    lane = _lane_operand(context, index[0]) if index else context.subgroup_lane
    (word,) = extract_dynamic(build, context.scalars(ballot_id), [build(op.USHR, lane, 5)])
    return [build(op.NE, build(op.AND, build(op.USHR, word, build(op.AND, lane, 31)), 1), 0)]


def _ballot_below(context: Context, ballot_id: int, end: Value | None = None) -> Scalars:
    build = context.builder
    mask = lanes_below(build, end or build.constant(I32, context.subgroup_size))
    return componentwise(op.AND)(build, context.scalars(ballot_id), mask)


@lowers(*_opnames("BallotBitCount"))
def _ballot_bit_count(context: Context, instruction: Instruction) -> Scalars:
    build, (_, operation, ballot_id) = context.builder, instruction.operands
    lane = context.subgroup_lane
    ends = {"Reduce": None, "InclusiveScan": build(op.IADD, lane, 1), "ExclusiveScan": lane}
    words = _ballot_below(context, ballot_id, ends[GROUP_OPERATIONS[operation]])
    total = fold(build, op.IADD, [build(op.BIT_COUNT, word) for word in words])
    return [build(op.UCONVERT, total, to=context.type(instruction.type_id).scalar)]


@lowers(*_opnames("BallotFindLSB", "BallotFindMSB"))
def _ballot_find(context: Context, instruction: Instruction) -> Scalars:
    build, lowest = context.builder, instruction.opname.endswith("LSB")
    words = list(enumerate(_ballot_below(context, instruction.operands[1])))
    found = build.constant(I32, -1)
    for number, word in reversed(words) if lowest else words:
        bits = build(op.AND, word, build(op.ISUB, 0, word)) if lowest else word
        lane = build(op.IADD, build(op.HIGHEST_BIT, bits), 32 * number)
        found = build(op.SELECT, build(op.NE, word, 0), lane, found)
    found = build(op.FOUND_LANE, found)
    return [build(op.UCONVERT, found, to=context.type(instruction.type_id).scalar)]
