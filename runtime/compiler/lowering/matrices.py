"""Cooperative matrices. To all other instructions one is an array of the lane's own share.

A load or a store is ordinary accesses, one for each *piece* of the share that lies together in
memory. So bounds, races and tools' probes need know nothing more of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from vkscope.runtime.base.errors import InvalidShaderError, UnsupportedError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.distribution import Product
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import F16, F32, I8, I32, I64
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.lowering import bfloat, memory
from vkscope.runtime.compiler.lowering.arithmetic import saturating_sum
from vkscope.runtime.compiler.lowering.context import (
    DEVICE_MEMORY,
    Context,
    Pointer,
    Scalars,
    expect,
    lowers,
)
from vkscope.runtime.compiler.lowering.types import (
    ArrayType,
    CooperativeMatrixType,
    MatrixUse,
    PointerType,
    Type,
)
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.module import Function

LOAD, STORE = "OpCooperativeMatrixLoadKHR", "OpCooperativeMatrixStoreKHR"
MULTIPLY_ADD = "OpCooperativeMatrixMulAddKHR"
COOPERATIVE = (LOAD, STORE, MULTIPLY_ADD)

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_A_IS_SIGNED, _B_IS_SIGNED, _C_IS_SIGNED, _RESULT_IS_SIGNED, _SATURATES = 1, 2, 4, 8, 16


@frozen
class Transfer:
    """The operands of a load or a store."""

    pointer_id: int
    matrix_id: int  # the result, or the object
    layout_id: int
    stride_id: int
    memory_operands: Sequence[int]

    @classmethod
    def of(cls, instruction: Instruction) -> "Transfer":
        pointer_id, *rest = instruction.operands
        matrix_id = instruction.result_id or rest.pop(0)
        layout_id, stride_id, *memory_operands = rest
        return cls(pointer_id, matrix_id, layout_id, stride_id, memory_operands)


def _follows_lines(matrix: CooperativeMatrixType, layout: int) -> bool:
    if layout not in (_ROW_MAJOR, _COLUMN_MAJOR):
        raise UnsupportedError(f"cooperative matrix layout {layout} is not supported")
    return (layout == _COLUMN_MAJOR) == (matrix.use is MatrixUse.B)


def piece_type(matrix: CooperativeMatrixType, layout: int) -> Type:
    if not _follows_lines(matrix, layout):
        return matrix.element
    return ArrayType(matrix.element, matrix.distribution.run_length, matrix.stride, "array")


def _matrix(context: Context, result_id: int) -> CooperativeMatrixType:
    declared = context.type(context.module.type_ids[result_id])
    return expect(CooperativeMatrixType, declared, "a cooperative matrix")


def piece(context: Context, transfer: Transfer, number: int) -> Pointer:
    """Where each lane's piece with that number lies."""
    build, lane = context.builder, context.subgroup_lane
    matrix, start = _matrix(context, transfer.matrix_id), context.pointer(transfer.pointer_id)
    layout, dealt = context.integer(transfer.layout_id), matrix.distribution
    pointee = piece_type(matrix, layout)
    width = I64 if start.region is DEVICE_MEMORY else I32
    stride = build(op.UCONVERT, context.scalar(transfer.stride_id), to=width)
    # Each coordinate is an index of the lane's times a factor, plus a constant.
    first_line, first_position = dealt.element(0, number * pointee.scalar_count)
    line = build(op.UREM, lane, dealt.lines), 1, first_line
    position = build(op.UDIV, lane, dealt.lines), dealt.run_length, first_position
    major, minor = (line, position) if _follows_lines(matrix, layout) else (position, line)

    index, factor, constant = minor
    index = build(op.UCONVERT, index, to=width)
    pointer = replace(start, offset=start.offset + constant * matrix.stride)
    pointer = memory.advance(pointer, index, factor * matrix.stride, pointee)
    index, factor, constant = major
    index, unit = build(op.UCONVERT, index, to=width), start.pointee.size
    if stride.constant is None:
        own = build(op.IMUL, index, build(op.IMUL, stride, factor))
        index = build(op.IADD, own, build(op.IMUL, stride, constant))
        return memory.advance(pointer, index, unit, pointee)
    pitch = int(stride.constant) * unit
    pointer = memory.advance(pointer, build.constant(width, constant), pitch, pointee)
    return memory.advance(pointer, index, factor * pitch, pointee) if pitch else pointer


def _accesses(context: Context, transfer: Transfer) -> list[Pointer]:
    """The pieces, or one pointer to them all where they lie a constant apart."""
    matrix = _matrix(context, transfer.matrix_id)
    first = piece(context, transfer, 0)
    count = matrix.length // first.pointee.scalar_count
    stride = context.scalar(transfer.stride_id).constant
    if count > 1 and stride and matrix.length == matrix.distribution.run_length:
        pitch = int(stride) * context.pointer(transfer.pointer_id).pointee.size
        if pitch * count <= memory.FARTHEST_FIELD and pitch % matrix.stride == 0:
            return [replace(first, pointee=ArrayType(matrix.element, count, pitch, "array"))]
    return [first, *(piece(context, transfer, number) for number in range(1, count))]


def line_size(context: Context, transfer: Transfer) -> int:
    """The bytes of a row or a column, whichever lies together."""
    matrix, layout = _matrix(context, transfer.matrix_id), context.integer(transfer.layout_id)
    return matrix.stride * (matrix.columns if layout == _ROW_MAJOR else matrix.rows)


@lowers(LOAD)
def _load(context: Context, instruction: Instruction) -> Scalars:
    transfer = Transfer.of(instruction)
    coherent = memory.is_awaitable(context, transfer.pointer_id, transfer.memory_operands)
    return [
        x for each in _accesses(context, transfer) for x in memory.load(context, each, coherent)
    ]


@lowers(STORE)
def _store(context: Context, instruction: Instruction) -> None:
    transfer = Transfer.of(instruction)
    scalars = context.scalars(transfer.matrix_id)
    for number, pointer in enumerate(_accesses(context, transfer)):
        count = pointer.pointee.scalar_count
        memory.store(context, pointer, scalars[number * count :][:count])


@lowers("OpCooperativeMatrixLengthKHR")
def _length(context: Context, instruction: Instruction) -> Scalars:
    declared = context.type(instruction.operands[0])
    matrix = expect(CooperativeMatrixType, declared, "a cooperative matrix type")
    return [context.builder.constant(I32, matrix.length)]


@lowers(MULTIPLY_ADD)
def _multiply_add(context: Context, instruction: Instruction) -> Scalars:
    ids, (flags,) = instruction.operands[:3], instruction.operands[3:] or (0,)
    a, b, c, result = (_matrix(context, each) for each in (*ids, instruction.result_id))
    fits = (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
    uses = [each.use for each in (a, b, c)]
    if not fits or uses != list(MatrixUse) or result.distribution != c.distribution:
        raise OperandError("the matrices do not fit one another")
    is_exact = a.scalar is b.scalar and a.scalar in (F16, I8)
    product = Product(a.distribution, b.distribution, c.distribution, is_exact)
    if all(each.is_bfloat or each.scalar in (F16, F32) for each in (a, b, c, result)):
        return _of_floats(context, product, ids, result)
    if a.scalar is b.scalar is I8 and c.scalar is result.scalar is I32:
        return _of_integers(context, product, ids, flags)
    raise UnsupportedError(f"{instruction} is not supported for these component types")


def _emit(context: Context, product: Product, operands: Sequence[Value]) -> Scalars:
    return context.builder.emit(op.MATRIX_MULTIPLY_ADD, operands, [F32] * product.c.share, product)


def _of_floats(context: Context, product: Product, ids: Sequence[int], result: Type) -> Scalars:
    build = context.builder
    operands = [
        build(op.FCONVERT, x, to=F32) for each in ids for x in bfloat.decoded(context, each)
    ]
    totals = _emit(context, product, operands)
    if result.is_bfloat:
        return [bfloat.encoded(build, each) for each in totals]
    return [build(op.FCONVERT, each, to=result.scalar) for each in totals]


def _of_integers(context: Context, product: Product, ids: Sequence[int], flags: int) -> Scalars:
    """A float holds any sum of these products exactly, and CPUs multiply floats faster."""
    build, (a, b, c) = context.builder, map(context.scalars, ids)
    operands = [
        build(op.SCONVERT if flags & sign else op.UCONVERT, each, to=F32)
        for scalars, sign in ((a, _A_IS_SIGNED), (b, _B_IS_SIGNED))
        for each in scalars
    ]
    totals = _emit(context, product, operands + [build.constant(F32, 0.0)] * len(c))
    pairs = zip([build(op.F_TO_S, each, to=I32) for each in totals], c, strict=True)
    if flags & _SATURATES:
        return [saturating_sum(build, *pair, bool(flags & _RESULT_IS_SIGNED)) for pair in pairs]
    return [build(op.IADD, *pair) for pair in pairs]


def survey(context: Context, functions: Iterable[Function], invocations: int) -> None:
    """Refuses a shader whose matrices would lack lanes, and notes what they ask of its memory."""
    if not any(isinstance(each, CooperativeMatrixType) for each in context.types.values()):
        return
    for instruction in (each for function in functions for each in function.instructions()):
        if instruction.opname not in COOPERATIVE:
            continue
        context.builder.origin = instruction
        if context.stage is not Stage.COMPUTE:
            raise UnsupportedError(f"{instruction} is not supported in a {context.stage} shader")
        if invocations % context.subgroup_size:
            raise InvalidShaderError(
                f"cooperative matrices need full subgroups, and a workgroup of {invocations} "
                f"is not a multiple of the subgroup size, {context.subgroup_size}"
            )
        if instruction.opname != MULTIPLY_ADD:
            transfer = Transfer.of(instruction)
            # Tools ask for the pieces even of a transfer that is never lowered.
            piece_type(_matrix(context, transfer.matrix_id), context.integer(transfer.layout_id))
            context.puns_shared_memory |= _puns_shared_memory(context, transfer)


def _puns_shared_memory(context: Context, transfer: Transfer) -> bool:
    declared = context.type(context.module.type_ids[transfer.pointer_id])
    pointer = expect(PointerType, declared, "a pointer")
    if pointer.storage_class not in ("Workgroup", "StorageBuffer", "PhysicalStorageBuffer"):
        raise OperandError(f"a cooperative matrix cannot be in {pointer.storage_class} memory")
    pointee, matrix = context.type(pointer.pointee_id), _matrix(context, transfer.matrix_id)
    return pointer.storage_class == "Workgroup" and pointee.scalar is not matrix.scalar
