"""Vector and matrix products. A matrix's scalars go column by column."""

from collections.abc import Sequence
from math import isqrt

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.lowering import bfloat
from vkscope.runtime.compiler.lowering.arithmetic import fold
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Scalars,
    componentwise,
    lowers,
    lowers_values,
)
from vkscope.runtime.compiler.lowering.conversions import widened
from vkscope.runtime.compiler.spirv.instruction import Instruction


def _columns(matrix: Scalars, height: int) -> list[Scalars]:
    return [matrix[start : start + height] for start in range(0, len(matrix), height)]


def _rows(matrix: Scalars, height: int) -> list[Scalars]:
    return [matrix[row::height] for row in range(height)]


def _height(context: Context, matrix_id: int) -> int:
    return context.type_of(matrix_id).part(0)[1].scalar_count


def dot(build: Builder, a: Scalars, b: Scalars) -> Value:
    wide = [[widened(build, each) for each in vector] for vector in (a, b)]
    total = fold(build, op.FADD, componentwise(op.FMUL)(build, *wide))
    return build(op.FCONVERT, total, to=a[0].type)


def scale(build: Builder, values: Scalars, factor: Value) -> Scalars:
    return [build(op.FMUL, each, factor) for each in values]


@lowers("OpDot")
def _dot(context: Context, instruction: Instruction) -> Scalars:
    build, (a, b) = context.builder, instruction.operands
    total = dot(build, bfloat.decoded(context, a), bfloat.decoded(context, b))
    return [bfloat.encoded(build, total) if context.type(instruction.type_id).is_bfloat else total]


@lowers("OpMatrixTimesScalar")
def _matrix_times_scalar(context: Context, instruction: Instruction) -> Scalars:
    """A cooperative matrix may hold integers."""
    build, (matrix, factor) = context.builder, map(context.scalars, instruction.operands)
    is_integer = factor[0].type.is_integer and not context.type(instruction.type_id).is_bfloat
    return [build(op.IMUL if is_integer else op.FMUL, each, *factor) for each in matrix]


lowers_values("OpVectorTimesScalar", lambda build, a, b: scale(build, a, *b))
lowers_values("OpOuterProduct", lambda build, a, b: [x for y in b for x in scale(build, a, y)])
lowers_values(
    "OpVectorTimesMatrix", lambda build, v, m: [dot(build, v, c) for c in _columns(m, len(v))]
)


@lowers("OpMatrixTimesVector", "OpMatrixTimesMatrix")
def _matrix_times(context: Context, instruction: Instruction) -> Scalars:
    left, right = instruction.operands
    rows = _rows(context.scalars(left), _height(context, left))
    columns = _columns(context.scalars(right), len(rows[0]))
    return [dot(context.builder, row, column) for column in columns for row in rows]


@lowers("OpTranspose")
def _transpose(context: Context, instruction: Instruction) -> Scalars:
    (matrix,) = instruction.operands
    return [x for row in _rows(context.scalars(matrix), _height(context, matrix)) for x in row]


def _cofactor(build: Builder, columns: Sequence[Scalars], column: int, row: int) -> Value:
    minor = [[*each[:row], *each[row + 1 :]] for n, each in enumerate(columns) if n != column]
    value = _determinant(build, minor)
    return build(op.FNEG, value) if (column + row) % 2 else value


def _determinant(build: Builder, columns: Sequence[Scalars]) -> Value:
    if len(columns) == 1:
        return columns[0][0]
    return dot(build, columns[0], [_cofactor(build, columns, 0, n) for n in range(len(columns))])


def determinant(build: Builder, matrix: Scalars) -> Scalars:
    return [_determinant(build, _columns(matrix, isqrt(len(matrix))))]


def inverse(build: Builder, matrix: Scalars) -> Scalars:
    columns = _columns(matrix, isqrt(len(matrix)))
    divisor, order = _determinant(build, columns), range(len(columns))
    return [build(op.FDIV, _cofactor(build, columns, r, c), divisor) for c in order for r in order]
