"""A whole subgroup must come to a cooperative matrix instruction, and with the same address."""

from vkscope.runtime.compiler.detection.plan import Event, Site
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.operations import Effect, Operation
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.ir.undefined import Undefined

# The operands are what the lanes must agree on, and the detail is the subgroup's size.
COOPERATION_NOTE = Operation("cooperation_note", effect=Effect.WRITES)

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


def check(writer: Writer, note: Instruction) -> None:
    size = note.detail_as(int)
    everyone = Scan(op.SUM, "Reduce", size)
    (arrived,) = writer.emit(op.SUBGROUP_SCAN, [writer.constant(I32, 1)], [I32], everyone)
    is_whole, disagrees = arrived.equals(size), writer.false
    if own := writer.numbers([each for each in note.operands if each.constant is None]):
        first = writer.emit(op.SUBGROUP_SHUFFLE, [writer.zero, *own], [x.type for x in own])
        disagrees = writer.any_of([a.differs(b) for a, b in zip(own, first, strict=True)])
        disagrees &= is_whole & writer.tag_of(*own).equals(0)
    for case, holds in ((_PARTED, ~is_whole), (_UNEQUAL, disagrees)):
        writer.report(holds, Site(Event.BEHAVIOUR, writer.position, undefined=case), writer.zero)
