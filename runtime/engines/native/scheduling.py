"""Puts off unpacking until its result is wanted.

LLVM orders instructions only between branches, and most accesses branch. A word that is taken apart
before the next access would fill the registers, where the word itself needs one.
"""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value

_UNPACKING = frozenset(
    {op.UCONVERT, op.SCONVERT, op.FCONVERT, op.BITCAST, op.USHR, op.SSHR, op.SHL, op.AND}
)


def schedule(program: Program) -> Program:
    output: list[Instruction] = []
    waiting: dict[Value, Instruction] = {}  # in their first order
    for instruction in program.instructions:
        variables = [each for each in instruction.operands if each.constant is None]
        if instruction.operation in _UNPACKING and len(variables) == 1 and _widens(instruction):
            waiting[instruction.results[0]] = instruction
            continue
        if (
            instruction.operation in op.CROSS_LANE
            or instruction.operation.effect is op.Effect.CONTROL
        ):
            output += waiting.values()
            waiting.clear()
        for value in variables:
            chain = []
            while source := waiting.pop(value, None):
                chain.append(source)
                value = next(each for each in source.operands if each.constant is None)
            output += reversed(chain)
        output.append(instruction)
    return Program(output + list(waiting.values()), program.constants)


def _widens(instruction: Instruction) -> bool:
    """Narrowing a float is packing, which frees registers."""
    source, result = instruction.operands[0].type, instruction.results[0].type
    return not source.is_float or result.size >= source.size
