"""Writes the table's undefined cases out as instructions, for passes that look for them."""

from typing import Protocol

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.formulas import CONSTANT, Step, trace
from vkscope.runtime.compiler.ir.program import Constants, Instruction, Value
from vkscope.runtime.compiler.ir.scalars import Scalar
from vkscope.runtime.compiler.ir.undefined import Undefined


class Compute(Protocol):
    def __call__(self, operation: op.Operation, /, *operands: Value, to: Scalar) -> Value: ...


def condition(
    case: Undefined, instruction: Instruction, constants: Constants, compute: Compute
) -> Value:
    """Whether the case, which is one of its operation's, holds for the instruction's operands."""

    def perform(step: Step, operands: list[Value]) -> Value:
        if step.operation == CONSTANT:
            return constants.holding(step.type, step.constant)
        return compute(op.named(step.operation), *operands, to=step.type)

    types = tuple(each.type for each in instruction.operands)
    target = instruction.results[0].type if instruction.operation.converts else None
    return trace(case.holds, types, target).run(instruction.operands, perform)
