"""Building composites and taking them apart, which for lists of scalars is mostly free."""

from collections.abc import Sequence

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder, OperandError
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import I32
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Handle,
    Item,
    Scalars,
    lowers,
    lowers_values,
)
from vkscope.runtime.compiler.lowering.memory import descriptor_at
from vkscope.runtime.compiler.lowering.types import CooperativeMatrixType, Type
from vkscope.runtime.compiler.spirv.instruction import Instruction

_UNDEFINED_COMPONENT = 0xFFFFFFFF


def _span(composite: Type, indices: Sequence[int]) -> slice:
    start = 0
    for index in indices:
        skipped, composite = composite.part(index)
        start += skipped
    return slice(start, start + composite.scalar_count)


@lowers("OpUndef", "OpConstantNull")
def zeros(context: Context, instruction: Instruction) -> Scalars:
    scalars = context.type(instruction.type_id).scalars
    if instruction.opname == "OpUndef" and context.probes.tracks_definedness:
        return context.builder.emit(op.UNDEFINED, (), scalars, instruction.result_id)
    return [context.builder.constant(scalar, 0) for scalar in scalars]


@lowers("OpCopyObject", "OpCopyLogical", "OpExpectKHR")
def _copy(context: Context, instruction: Instruction) -> Item:
    return context.item(instruction.operands[0])


@lowers("OpAssumeTrueKHR")
def _assume(context: Context, instruction: Instruction) -> None:
    context.scalar(instruction.operands[0])


@lowers("OpCompositeConstruct", "OpConstantComposite", "OpSpecConstantComposite")
def _construct(context: Context, instruction: Instruction) -> Scalars:
    constituents = [context.scalars(operand) for operand in instruction.operands]
    declared = context.type(instruction.type_id)
    if isinstance(declared, CooperativeMatrixType):
        constituents *= declared.length
    if sum(map(len, constituents)) != len(declared.leaves):
        raise OperandError("the constituents do not make up the declared type")
    return [each for constituent in constituents for each in constituent]


@lowers(
    "OpCompositeConstructReplicateEXT",
    "OpConstantCompositeReplicateEXT",
    "OpSpecConstantCompositeReplicateEXT",
)
def _replicate(context: Context, instruction: Instruction) -> Scalars:
    part, leaves = (
        context.scalars(instruction.operands[0]),
        context.type(instruction.type_id).leaves,
    )
    if not part or len(leaves) % len(part):
        raise OperandError("copies of the value do not make up the declared type")
    return list(part) * (len(leaves) // len(part))


@lowers("OpCompositeExtract")
def _extract(context: Context, instruction: Instruction) -> Item:
    composite, *indices = instruction.operands
    if isinstance(array := context.item(composite), Handle) and len(indices) == 1:
        chosen = descriptor_at(array.descriptor, context.builder.constant(I32, indices[0]))
        return Handle(chosen, chosen)
    return context.scalars(composite)[_span(context.type_of(composite), indices)]


@lowers("OpCompositeInsert")
def _insert(context: Context, instruction: Instruction) -> Scalars:
    part, composite, *indices = instruction.operands
    scalars = list(context.scalars(composite))
    scalars[_span(context.type_of(composite), indices)] = context.scalars(part)
    return scalars


@lowers("OpVectorShuffle")
def _shuffle(context: Context, instruction: Instruction) -> Scalars:
    first, second, *components = instruction.operands
    both = [*context.scalars(first), *context.scalars(second)]
    return [both[0 if each == _UNDEFINED_COMPONENT else each] for each in components]


def extract_dynamic(build: Builder, vector: Scalars, index: Scalars) -> Scalars:
    chosen = build.constant(vector[0].type, 0)
    for number, component in enumerate(vector):
        chosen = build(op.SELECT, build(op.EQ, index[0], number), component, chosen)
    return [chosen]


def _insert_dynamic(build: Builder, vector: Scalars, new: Scalars, index: Scalars) -> Scalars:
    return [
        build(op.SELECT, build(op.EQ, index[0], number), new[0], old)
        for number, old in enumerate(vector)
    ]


def _select(build: Builder, conditions: Scalars, chosen: Scalars, otherwise: Scalars) -> Scalars:
    spread: Sequence[Value] = [*conditions] * len(chosen) if len(conditions) == 1 else conditions
    return [build(op.SELECT, *row) for row in zip(spread, chosen, otherwise, strict=True)]


lowers_values("OpVectorExtractDynamic", extract_dynamic)
lowers_values("OpVectorInsertDynamic", _insert_dynamic)
lowers_values("OpSelect", _select)
