"""What only a fragment shader does: derivatives, discarding, and interpolation on request."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Region
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import BOOL, F32, I32, Scalar
from vkscope.runtime.compiler.ir.stages import (
    DISCARDED,
    HELPER,
    Derivative,
    Sampling,
    Slot,
    Stage,
    StageInput,
    StageOutput,
)
from vkscope.runtime.compiler.lowering import memory
from vkscope.runtime.compiler.lowering.context import Context, Scalars, expect, lowers
from vkscope.runtime.compiler.lowering.types import PointerType
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Function

TERMINATORS = frozenset({"OpKill", "OpTerminateInvocation"})
_MAKING_HELPERS = re.compile("DPd|Fwidth|ImplicitLod|QueryLod|GroupNonUniform|Demote")
_SHARED_WITH_OTHERS = ("StorageBuffer", "Uniform", "PhysicalStorageBuffer", "Image")
_SAMPLINGS = {
    "GLSL.InterpolateAtCentroid": Sampling.CENTROID,
    "GLSL.InterpolateAtSample": Sampling.AT_SAMPLE,
    "GLSL.InterpolateAtOffset": Sampling.AT_OFFSET,
}


def can_have_helpers(functions: Iterable[Function]) -> bool:
    """Whether a fragment shader needs whole quads, or demotes."""
    opnames = {each.opname for function in functions for each in function.instructions()}
    return any(map(_MAKING_HELPERS.search, opnames))


def _require_fragment(context: Context) -> None:
    if context.stage is not Stage.FRAGMENT:
        origin = context.builder.origin
        raise UnsupportedError(f"{origin} is not supported in a {context.stage} shader")


def _built_in(context: Context, slot: Slot, scalar: Scalar) -> Value:
    _require_fragment(context)
    return context.builder.emit(op.STAGE_INPUT, (), [scalar], StageInput(slot))[0]


def subpass_coordinates(context: Context, offsets: Scalars) -> Scalars:
    """Where an input attachment is read: at this pixel, in this view's layer."""
    build = context.builder
    pixel = [_built_in(context, Slot("FragCoord", axis), F32) for axis in range(2)]
    moved = [
        build(op.IADD, build(op.F_TO_S, at, to=I32), offset)
        for at, offset in zip(pixel, offsets, strict=True)
    ]
    return [*moved, _built_in(context, Slot("ViewIndex"), I32)]


def derivatives(context: Context, values: Scalars, detail: Derivative) -> Scalars:
    _require_fragment(context)
    if not all(each.type.is_float for each in values):
        raise OperandError("only floating-point values have derivatives")
    return [context.builder.emit(op.DERIVATIVE, [x], [x.type], detail)[0] for x in values]


@lowers(*(f"Op{of}{how}" for of in ("DPdx", "DPdy", "Fwidth") for how in ("", "Fine", "Coarse")))
def _derivative(context: Context, instruction: Instruction) -> Scalars:
    build, opname = context.builder, instruction.opname
    values, is_fine = context.scalars(instruction.operands[0]), "Coarse" not in opname
    if "Fwidth" not in opname:
        return derivatives(context, values, Derivative(int("DPdy" in opname), is_fine))
    along = (derivatives(context, values, Derivative(axis, is_fine)) for axis in range(2))
    return [
        build(op.FADD, build(op.FABS, x), build(op.FABS, y)) for x, y in zip(*along, strict=True)
    ]


@lowers("OpIsHelperInvocationEXT")
def _is_helper(context: Context, instruction: Instruction) -> Scalars:
    return [_built_in(context, HELPER, BOOL)]


@lowers("OpDemoteToHelperInvocation", *TERMINATORS)
def _discard(context: Context, instruction: Instruction) -> None:
    _require_fragment(context)
    build = context.builder
    true = build.constant(BOOL, 1)
    build.emit(op.STAGE_OUTPUT, [true], (), StageOutput((DISCARDED,)))
    if instruction.opname in TERMINATORS:
        build.exit(context.end)
        return
    for pointer, inputs in context.inputs.values():
        if inputs == [StageInput(HELPER)]:
            memory.store(context, pointer, [true])


@lowers(*_SAMPLINGS)
def _interpolate(context: Context, instruction: Instruction) -> Scalars:
    """Fills a copy of the whole variable, so that any access chain works on it."""
    _require_fragment(context)
    build, (pointer_id, *place) = context.builder, instruction.operands
    part, sampling = context.pointer(pointer_id), _SAMPLINGS[instruction.opname]
    variable_id = expect(Region, part.region, "a pointer to an input").variable_id
    whole, inputs = context.inputs[variable_id]
    operands = [each for operand in place for each in context.scalars(operand)]
    if len(operands) != {Sampling.AT_SAMPLE: 1, Sampling.AT_OFFSET: 2}.get(sampling, 0):
        raise OperandError("the operands do not name a place in the pixel")
    values = [
        build.emit(op.STAGE_INPUT, operands, [scalar], replace(each, sampling=sampling))[0]
        for each, scalar in zip(inputs, whole.pointee.scalars, strict=True)
    ]
    copy = memory.new_variable(context, "interpolated", whole.pointee)
    memory.store(context, copy, values)
    return memory.load(context, replace(part, region=copy.region))


def _has_side_effect(context: Context, instruction: Instruction) -> bool:
    opname = instruction.opname
    if opname == "OpExtInst":
        return context.module.imports.get(instruction.operands[0]) == "NonSemantic.DebugPrintf"
    if opname in ("OpStore", "OpCopyMemory"):
        return _is_shared_with_others(context, instruction.operands[0])
    return opname.startswith(("OpAtomic", "OpImageWrite")) and opname != "OpAtomicLoad"


def _is_shared_with_others(context: Context, pointer_id: int) -> bool:
    pointer = expect(PointerType, context.type_of(pointer_id), "a pointer")
    return pointer.storage_class in _SHARED_WITH_OTHERS


def is_skipped_by_helpers(context: Context, instruction: Instruction) -> bool:
    return context.has_helpers and _has_side_effect(context, instruction)


def store(context: Context, pointer_id: int, scalars: Scalars) -> None:
    """For an instruction that stores on the side, and whose result helpers need too."""
    guarded = context.has_helpers and _is_shared_with_others(context, pointer_id)
    with without_helpers(context) if guarded else nullcontext():
        memory.store(context, context.pointer(pointer_id), scalars)


@contextmanager
def without_helpers(context: Context) -> Iterator[None]:
    """Helper invocations pass the `with` body by. To them, any result of it is zero."""
    build = context.builder
    with build.block() as after:
        with build.when(_built_in(context, HELPER, BOOL)):
            build.exit(after)
        yield
