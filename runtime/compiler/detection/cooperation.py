"""What a cooperative matrix instruction asks: a whole subgroup, and one aligned address and stride.

The alignment is that of a row or column in memory, up to 16 bytes (VUID 08986).
"""

from vkscope.runtime.compiler.detection.plan import Event, Site
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import Instruction, Origin, Value
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.ir.undefined import Undefined
from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.context import Context

# The operands are the misaligned bits, then what lanes must agree on. Detail: the subgroup's size.
COOPERATION_NOTE = Operation("cooperation_note", effect=Effect.WRITES)

_MOST_ALIGNMENT = 16

_PARTED = Undefined(
    "only part of a subgroup reaches a cooperative matrix instruction",
    "branch around it only on what the whole subgroup agrees on, such as gl_SubgroupID",
    lambda arrived, size: ~arrived.equals(size),
    at_once=True,
)
_UNEQUAL = Undefined(
    "the invocations of a subgroup give a cooperative matrix different addresses or strides",
    "give them all that of the first element: the instruction spreads the matrix by itself",
    lambda own, first: ~own.equals(first),
    at_once=True,
)
_MISALIGNED = Undefined(
    "a cooperative matrix has a misaligned address or stride",
    "make both a multiple of 16 bytes, or of a row or column if that is shorter",
    lambda low_bits: ~low_bits.equals(0),
    at_once=True,
)


def note(context: Context, instruction: Origin) -> None:
    operands = [context.zero]
    if instruction.opname != matrices.MULTIPLY_ADD:
        operands = _of_transfer(context, matrices.Transfer.of(instruction))
    context.builder.emit(COOPERATION_NOTE, operands, detail=context.subgroup_size)


def _of_transfer(context: Context, transfer: matrices.Transfer) -> list[Value]:
    build, pointer = context.builder, context.pointer(transfer.pointer_id)
    place, stride = context.pointer_as_data(pointer), context.scalar(transfer.stride_id)
    offset, count = (build(op.UCONVERT, each, to=I32) for each in (place[-1], stride))
    both = build(op.OR, offset, build(op.IMUL, count, pointer.pointee.size))
    alignment = min(_MOST_ALIGNMENT, matrices.line_size(context, transfer))
    return [build(op.AND, both, alignment - 1), *place, stride]


def check(writer: Writer, note: Instruction) -> None:
    size = note.detail_as(int)
    everyone = Scan(op.SUM, "Reduce", size)
    (arrived,) = writer.emit(op.SUBGROUP_SCAN, [writer.constant(I32, 1)], [I32], everyone)
    is_whole, disagrees = arrived.equals(size), writer.false
    if own := writer.numbers([each for each in note.operands[1:] if each.constant is None]):
        first = writer.emit(op.SUBGROUP_SHUFFLE, [writer.zero, *own], [x.type for x in own])
        disagrees = writer.any_of([a.differs(b) for a, b in zip(own, first, strict=True)])
        disagrees &= is_whole & writer.tag_of(*own).equals(0)
    low_bits = writer.number(note.operands[0])
    is_misaligned = low_bits.differs(0) & writer.tag_of(low_bits).equals(0) & ~disagrees
    for case, holds in ((_PARTED, ~is_whole), (_UNEQUAL, disagrees), (_MISALIGNED, is_misaligned)):
        writer.report(holds, Site(Event.BEHAVIOUR, writer.position, undefined=case), writer.zero)
