"""Types and constants. Specialisation happens here, since it can size an array."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.capabilities.limits import MATRIX_SIDES, MAX_TYPE_DEPTH
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import BOOL, FLOATS, I16, INTEGERS
from vkscope.runtime.compiler.lowering import types
from vkscope.runtime.compiler.lowering.context import Context, expect
from vkscope.runtime.compiler.lowering.instructions import lower_instruction, unsupported
from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError, Instruction
from vkscope.runtime.compiler.spirv.module import enumerant

COHERENT = frozenset({"Coherent", "Volatile"})
_BFLOAT_ENCODING = 0


def declare(
    context: Context, instruction: Instruction, specialization: Mapping[int, bytes]
) -> None:
    """Anything outside a function, except a variable."""
    context.builder.origin = instruction
    opname, operands = instruction.opname, instruction.operands
    if opname == "OpTypeForwardPointer":
        storage_class = enumerant(grammar.STORAGE_CLASSES, operands[1], "storage class")
        context.types[operands[0]] = types.PointerType(storage_class, 0)
    elif opname.startswith("OpType"):
        declared = context.types[instruction.result_id] = _type(context, instruction)
        if declared.depth > MAX_TYPE_DEPTH:
            raise BeyondLimitError(f"types nest beyond the limit of {MAX_TYPE_DEPTH}")
    elif opname.replace("Spec", "") in ("OpConstant", "OpConstantTrue", "OpConstantFalse"):
        context.define(instruction, [_scalar_constant(context, instruction, specialization)])
    elif opname == "OpSpecConstantOp":
        inner = grammar.OPCODES[operands[0]].name
        lower_instruction(context, replace(instruction, opname=inner, operands=operands[1:]))
    elif opname.startswith(("OpConstant", "OpSpecConstant", "OpUndef", "OpExtInst")):
        lower_instruction(context, instruction)
    else:
        raise OperandError("it may not stand outside a function")


def _scalar_constant(
    context: Context, instruction: Instruction, specialization: Mapping[int, bytes]
) -> Value:
    scalar = context.type(instruction.type_id).scalar
    spec_id = context.module.decorations[instruction.result_id].get("SpecId")
    given = specialization.get(spec_id[0]) if spec_id else None
    if scalar is BOOL:
        default = instruction.opname.endswith("True")
        return context.builder.constant(BOOL, default if given is None else any(given))
    if spec_id and given is not None and len(given) < scalar.size:
        raise InvalidUsageError(
            f"specialisation constant {spec_id[0]} needs {scalar.size} bytes and has {len(given)}"
        )
    content = given or np.array(instruction.operands, np.uint32).tobytes()
    return context.builder.constant_holding(scalar, np.frombuffer(content, scalar.dtype, 1)[0])


def _type(context: Context, instruction: Instruction) -> types.Type:
    operands = instruction.operands
    (stride,) = context.module.decorations[instruction.result_id].get("ArrayStride", (None,))
    match instruction.opname:
        case "OpTypeVoid" | "OpTypeFunction" | "OpTypeSampler":
            return types.Type()
        case "OpTypeBool":
            return types.ScalarType(BOOL)
        case "OpTypeInt" if operands[0] in INTEGERS:
            return types.ScalarType(INTEGERS[operands[0]], bool(operands[1]))
        case "OpTypeFloat" if operands[0] in FLOATS and len(operands) == 1:
            return types.ScalarType(FLOATS[operands[0]])
        case "OpTypeFloat" if operands == (16, _BFLOAT_ENCODING):
            return types.ScalarType(I16, is_bfloat=True)
        case "OpTypeCooperativeMatrixKHR":
            return _cooperative_matrix(context, instruction)
        case "OpTypeVector" | "OpTypeMatrix" if 2 <= operands[1] <= 4:
            element = context.type(operands[0])
            kind = instruction.opname.removeprefix("OpType").lower()
            is_vector = isinstance(element, types.ArrayType) and element.kind == "vector"
            if not (is_vector if kind == "matrix" else isinstance(element, types.ScalarType)):
                raise OperandError(f"a {kind} cannot be made of %{operands[0]}")
            return types.ArrayType(element, operands[1], element.size, kind)
        case "OpTypeArray" | "OpTypeRuntimeArray":
            element = context.type(operands[0])
            length = context.integer(operands[1]) if operands[1:] else 0
            return types.ArrayType(
                element, length, stride or types.natural_stride(element), "array"
            )
        case "OpTypeStruct":
            return _structure(context, instruction)
        case "OpTypePointer":
            storage_class = enumerant(grammar.STORAGE_CLASSES, operands[0], "storage class")
            if isinstance(forward := context.types.get(instruction.result_id), types.PointerType):
                forward.pointee_id = operands[1]  # Structures declared meanwhile hold this one.
            return types.PointerType(storage_class, operands[1], stride)
        case "OpTypeImage":
            dimensionality = enumerant(grammar.DIMENSIONALITIES, operands[1], "dimensionality")
            return types.ImageType(dimensionality, bool(operands[3]))
        case "OpTypeSampledImage":
            return context.type(operands[0])
    raise unsupported(instruction)


def _cooperative_matrix(context: Context, instruction: Instruction) -> types.Type:
    component = expect(types.ScalarType, context.type(instruction.operands[0]), "a scalar type")
    scope, rows, columns, use = map(context.integer, instruction.operands[1:])
    if (name := enumerant(grammar.SCOPES, scope, "scope")) != "Subgroup":
        raise UnsupportedError(f"cooperative matrices of {name} scope are not supported")
    share = rows * columns // context.subgroup_size
    if not (share and rows in MATRIX_SIDES and columns in MATRIX_SIDES):
        raise UnsupportedError(f"cooperative matrices of {rows}x{columns} are not supported")
    return types.CooperativeMatrixType(
        component, share, component.size, "cooperative matrix", rows, columns, types.MatrixUse(use)
    )


def _structure(context: Context, instruction: Instruction) -> types.StructType:
    members, offsets, end = [], [], 0
    for number, type_id in enumerate(instruction.operands):
        member = context.type(type_id)
        decorations = context.module.member_decorations[instruction.result_id, number]
        if "MatrixStride" in decorations:
            (stride,) = decorations["MatrixStride"]
            if not stride:
                raise OperandError(f"member {number} has a matrix stride of 0")
            member = types.with_matrix_layout(member, stride, "RowMajor" in decorations)
        (offset,) = decorations.get("Offset", (round_up(end, member.alignment),))
        members.append(member)
        offsets.append(offset)
        end = offset + member.size
    coherent = any(
        not COHERENT.isdisjoint(context.module.member_decorations[instruction.result_id, number])
        for number in range(len(members))
    )
    decorations = context.module.decorations[instruction.result_id]
    return types.StructType(
        instruction.result_id, members, offsets, frozenset(decorations), coherent
    )
