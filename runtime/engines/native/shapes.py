"""How a value varies across a gang's active lanes.

Most indices are a scalar *base* plus a constant for each lane. The base of such a result is always
the instruction itself applied to its operands' bases, so the rules here need only say what becomes
of the constants.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.low_bits import zeros_of_constant, zeros_of_result
from vkscope.runtime.compiler.ir.program import Instruction, Value


@dataclass(frozen=True, slots=True)
class Shape:
    # What each lane adds to the base, with wrapping: empty if nothing, None if it is not known.
    offsets: tuple[int, ...] | None
    zeros: int = 0  # low bits of the base that are certainly clear

    @property
    def is_uniform(self) -> bool:
        return self.offsets == ()

    @property
    def is_varying(self) -> bool:
        return self.offsets is None

    def joined(self, other: "Shape") -> "Shape":
        same = self.offsets == other.offsets
        return Shape(self.offsets, min(self.zeros, other.zeros)) if same else VARYING


UNIFORM, VARYING = Shape(()), Shape(None)

_RESIZES = (op.UCONVERT, op.SCONVERT)


def of_constant(value: Value) -> Shape:
    return Shape((), zeros_of_constant(value)) if value.type.is_integer else UNIFORM


def of_arithmetic(instruction: Instruction, shapes: Sequence[Shape]) -> Shape:
    if VARYING in shapes:
        return VARYING
    if instruction.operation is op.SELECT:
        return shapes[1].joined(shapes[2])
    result, last = instruction.results[0].type, instruction.operands[-1]
    constant = int(last.constant) if last.constant is not None and last.type.is_integer else None
    offsets: tuple[int, ...] = ()
    if any(shape.offsets for shape in shapes):
        if result.is_float or (found := _offsets(instruction, shapes, constant)) is None:
            return VARYING
        offsets = tuple(each % (1 << result.bits) for each in found)
    zeros = zeros_of_result(
        instruction.operation, instruction.operands, shapes[0].zeros, shapes[-1].zeros
    )
    return Shape(
        offsets if any(offsets) else (), min(zeros, result.bits) if result.is_integer else 0
    )


def _offsets(
    instruction: Instruction, shapes: Sequence[Shape], constant: int | None
) -> Iterable[int] | None:
    operation, bits = instruction.operation, instruction.operands[0].type.bits
    first, last = shapes[0], shapes[-1]
    if operation in (op.IADD, op.ISUB):
        sign, none = (
            1 if operation is op.IADD else -1,
            (0,) * len(first.offsets or last.offsets or ()),
        )
        pairs = zip(first.offsets or none, last.offsets or none, strict=True)
        return [a + sign * b for a, b in pairs]
    if operation in (op.LE, op.SLE) or (operation.commutes and first.is_uniform):
        first, last = last, first  # b <= a is the opposite of a < b
    if not (offsets := first.offsets):
        return None
    if operation in (op.IMUL, op.SHL) and constant is not None:
        factor = constant if operation is op.IMUL else 1 << constant % bits
        return [each * factor for each in offsets]
    if operation in _RESIZES and instruction.results[0].type.bits <= bits:
        return offsets

    # The rest hold where the offsets and the base have no bit in common, so that nothing carries.
    low_bits = max(offsets).bit_length()
    if low_bits > min(first.zeros, bits - 1):
        return None
    if operation in _RESIZES:
        return offsets
    if operation is op.AND and constant is not None:
        return [each & constant for each in offsets]
    if operation in (op.USHR, op.SSHR) and constant is not None:
        return [each >> constant % bits for each in offsets]
    if last.is_uniform and last.zeros >= low_bits:
        if operation in (op.OR, op.XOR, op.UREM):
            return offsets
        if operation in (op.AND, op.UDIV, op.LT, op.LE, op.SLT, op.SLE):
            return ()
    return None
