"""Keeps lowering from folding away an undefined result whose operands are all constants."""

from collections.abc import Sequence

from vkscope.runtime.compiler.ir.expansion import condition
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.program import Constants, Instruction, Origin, Value
from vkscope.runtime.compiler.ir.scalars import Scalar
from vkscope.runtime.compiler.lowering.instructions import EXTENDED, extended_name
from vkscope.runtime.compiler.spirv.module import Module

# Each is one operation. Others use these too, on operands that are not the shader's.
_DIRECT = frozenset(
    {"OpUDiv", "OpUMod", "OpSDiv", "OpSRem", "OpSMod", "OpFRem", "OpFMod"}
    | {"OpShiftLeftLogical", "OpShiftRightLogical", "OpShiftRightArithmetic"}
    | {"OpConvertFToU", "OpConvertFToS"}
    | {f"GLSL.{x}" for x in ("Sqrt", "InverseSqrt", "Log", "Log2", "Pow")}
    | {f"GLSL.{x}" for x in ("Asin", "Acos", "Atan2", "Acosh", "Atanh")}
)


def is_undefined(
    module: Module, origin: Origin, operation: Operation, operands: Sequence[Value], result: Scalar
) -> bool:
    name = extended_name(module, origin) if origin.opname in EXTENDED else origin.opname
    if not (operation.only_marks or name in _DIRECT):
        return False
    constants = Constants()

    def fold(step: Operation, /, *values: Value, to: Scalar) -> Value:
        return constants.holding(to, step.fold(to, [each.constant for each in values]))

    instruction = Instruction(operation, tuple(operands), (Value(result),))
    return any(condition(x, instruction, constants, fold).constant for x in operation.undefined)
