"""Atomics and barriers."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.details import Atomic, Barrier, Exchange, Region
from vkscope.runtime.compiler.lowering import images, memory
from vkscope.runtime.compiler.lowering.context import Context, Scalars, TexelPointer, lowers
from vkscope.runtime.compiler.spirv.grammar import SCOPES
from vkscope.runtime.compiler.spirv.instruction import Instruction

_UPDATES: dict[str, op.Combiner | Exchange] = {
    "OpAtomicLoad": Exchange.NEVER,
    "OpAtomicStore": Exchange.ALWAYS,
    "OpAtomicExchange": Exchange.ALWAYS,
    "OpAtomicCompareExchange": Exchange.IF_EQUAL,
    "OpAtomicIIncrement": op.SUM,
    "OpAtomicIDecrement": op.SUM,
    "OpAtomicIAdd": op.SUM,
    "OpAtomicISub": op.SUM,
    "OpAtomicFAddEXT": op.SUM,
    "OpAtomicSMin": op.SIGNED_MINIMUM,
    "OpAtomicSMax": op.SIGNED_MAXIMUM,
    "OpAtomicUMin": op.MINIMUM,
    "OpAtomicUMax": op.MAXIMUM,
    "OpAtomicFMinEXT": op.MINIMUM,
    "OpAtomicFMaxEXT": op.MAXIMUM,
    "OpAtomicAnd": op.ALL_BITS,
    "OpAtomicOr": op.ANY_BITS,
    "OpAtomicXor": op.PARITY,
}
_STEPS = {"OpAtomicIIncrement": 1, "OpAtomicIDecrement": -1}


@lowers(*_UPDATES)
def _atomic(context: Context, instruction: Instruction) -> Scalars | None:
    build, opname = context.builder, instruction.opname
    pointer_id, scope, semantics, *rest = instruction.operands
    update = _UPDATES[opname]
    values = [context.scalar(each) for each in rest[update is Exchange.IF_EQUAL :]]
    scalar = context.type(instruction.type_id).scalar if instruction.type_id else values[0].type
    if opname in _STEPS:
        values = [build.constant(scalar, _STEPS[opname])]
    elif opname == "OpAtomicISub":
        values = [build(op.ISUB, 0, values[0])]
    takes_floats = opname.endswith(("EXT", "Load", "Store", "AtomicExchange"))
    expected = (update is not Exchange.NEVER) + (update is Exchange.IF_EQUAL)
    fits = scalar.is_integer or (scalar.is_float and takes_floats)
    if not fits or [each.type for each in values] != [scalar] * expected:
        raise OperandError(f"the operands do not make an atomic on {scalar}")
    types = [scalar] if instruction.type_id else []
    ordering = SCOPES[context.integer(scope)], context.integer(semantics)

    if isinstance(texel := context.item(pointer_id), TexelPointer):
        return images.atomic(context, texel, update, ordering, values, types) or None
    pointer = context.pointer(pointer_id)
    if pointer.pointee.scalars != [scalar]:
        raise OperandError(f"the pointer does not point at {scalar}")

    def in_region(region: Region) -> Scalars:
        if region.read_only and update is not Exchange.NEVER:
            raise OperandError(f"{region} is read-only")
        detail = Atomic(memory.access(pointer, region), update, *ordering)
        return build.emit(op.ATOMIC, memory.address(pointer) + values, types, detail)

    return memory.in_its_region(context, pointer, types, in_region) or None


@lowers("OpControlBarrier", "OpMemoryBarrier")
def _barrier(context: Context, instruction: Instruction) -> None:
    *execution, scope, semantics = map(context.integer, instruction.operands)
    detail = Barrier(SCOPES[execution[0]] if execution else None, SCOPES[scope], semantics)
    context.builder.emit(op.BARRIER, detail=detail)
