"""Rewrites of one arithmetic instruction. None changes a defined result, not even by rounding."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.program import Constants, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, Scalar

# With this on the right, the result is the left operand. -1 stands for all ones.
# No float is neutral, since arithmetic drops a NaN's payload.
_NEUTRAL = {
    **dict.fromkeys((op.IADD, op.ISUB, op.OR, op.XOR, op.SHL, op.USHR, op.SSHR), 0),
    op.UMAX: 0,
    **dict.fromkeys((op.IMUL, op.UDIV, op.SDIV), 1),
    op.AND: -1,
}
# With this on the right, the result is that constant.
_ABSORBING = {op.IMUL: 0, op.UMIN: 0, op.AND: 0, op.OR: -1}


def known_result(
    operation: Operation, operands: tuple[Value, ...], result: Scalar, constants: Constants
) -> Value | None:
    """An existing value that the instruction equals. A commuting constant must be on the right."""
    first, last = operands[0], operands[-1]
    if operation.only_marks:
        return first
    if operation is op.SELECT:
        if first.constant is not None:
            return operands[1] if first.constant else last
        if result is BOOL and last.constant is not None and operands[1].constant is not None:
            return first if operands[1].constant and not last.constant else None
        return last if last is operands[1] else None
    if last.constant is None:
        return None
    if first.constant is not None:
        content = operation.fold(result, [operand.constant for operand in operands])
        return constants.holding(result, content)
    if operation in _NEUTRAL and last is constants.number(result, _NEUTRAL[operation]):
        return first
    if operation in _ABSORBING and last is constants.number(result, _ABSORBING[operation]):
        return last
    return None


def cheaper_form(
    operation: Operation, operands: tuple[Value, ...], constants: Constants
) -> tuple[Operation, tuple[Value, ...]]:
    """Also puts commuting operands in one order, so that equal instructions look equal."""
    first, last = operands[0], operands[-1]
    if operation.commutes:
        if (first.constant is not None, first.serial) > (last.constant is not None, last.serial):
            return operation, (last, first)
    elif operation in (op.UDIV, op.UREM) and last.constant is not None:
        divisor = int(last.constant)
        if divisor.bit_count() == 1:
            if operation is op.UDIV:
                return op.USHR, (first, constants.number(last.type, divisor.bit_length() - 1))
            return op.AND, (first, constants.number(last.type, divisor - 1))
    return operation, operands
