"""Which low bits of an integer are certainly clear, so that a mask need not look at it."""

from collections.abc import Sequence

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.program import Value

_KEEP_ZEROS = frozenset(
    {op.IADD, op.ISUB, op.OR, op.XOR, op.UREM, op.UMIN, op.UMAX, op.SMIN, op.SMAX}
    | {op.UCONVERT, op.SCONVERT}
)


def zeros_of_constant(value: Value) -> int:
    number = int(value.constant) | 1 << value.type.bits
    return (number & -number).bit_length() - 1


def zeros_of_result(operation: Operation, operands: Sequence[Value], first: int, last: int) -> int:
    """Given how many its first and last operands have. It may be more than the type's bits."""
    if operation in _KEEP_ZEROS:
        return min(first, last)
    if operation is op.IMUL:
        return first + last
    if operation is op.AND:
        return max(first, last)
    if operation not in (op.SHL, op.USHR, op.SSHR):
        return 0
    if operands[1].constant is None:
        return first if operation is op.SHL else 0
    count = int(operands[1].constant) % operands[0].type.bits
    return first + count if operation is op.SHL else max(0, first - count)


class LowBits:
    def __init__(self) -> None:
        self._zeros: dict[Value, int] = {}
        self._sums: dict[Value, tuple[Value, ...]] = {}

    def _of(self, value: Value) -> int:
        if value.constant is not None and value.type.is_integer:
            return zeros_of_constant(value)
        return self._zeros.get(value, 0)

    def note(self, operation: Operation, operands: tuple[Value, ...], result: Value) -> None:
        if result.type.is_integer:
            first, last = self._of(operands[0]), self._of(operands[-1])
            zeros = zeros_of_result(operation, operands, first, last)
            self._zeros[result] = min(zeros, result.type.bits)
            if operation is op.IADD:
                self._sums[result] = operands

    def masked(self, value: Value, mask: Value) -> tuple[Value, Value]:
        """The operands of an `and`, less the terms of a sum that cannot show through the mask."""
        while mask.constant is not None and value in self._sums:
            first, last = self._sums[value]
            width = int(mask.constant).bit_length()
            if self._of(first) >= width:
                value = last
            elif self._of(last) >= width:
                value = first
            else:
                break
        return value, mask
