"""Finds the loops that begin by testing a counter of constants, and how often they go round."""

from collections.abc import Mapping, Sequence

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import Lanewise

_MOST_PASSES = 256


@frozen
class Count:
    counter: Value
    # What it holds each time that the test lets the lanes through. They may also leave sooner.
    values: tuple[int, ...]


def counted_loops(program: Program) -> dict[Instruction, Count]:
    """By opener. Only arithmetic stands before such a loop's test."""
    counts = _counts(program).items()
    return {loop: count for loop, count in counts if len(count.values) <= _MOST_PASSES}


def likely_steps(program: Program) -> int:
    """How many instructions one lane runs, if it takes every branch and other loops run once.

    A counted loop with more than the most passes is taken to have just over that many.
    """
    counts, repeats, steps = _counts(program), [1], 0
    for instruction in program.instructions:
        steps += repeats[-1]
        if instruction.operation is op.LOOP:
            count = counts.get(instruction)
            repeats.append(repeats[-1] * (len(count.values) if count else 1))
        elif instruction.operation is op.END_LOOP:
            repeats.pop()
    return steps


def _counts(program: Program) -> dict[Instruction, Count]:
    """A count's values stop one past the most passes."""
    instructions = program.instructions
    definitions = {value: each for each in instructions for value in each.results}
    found, starts = {}, []
    with np.errstate(all="ignore"):
        for position, instruction in enumerate(instructions):
            if instruction.operation is op.LOOP:
                starts.append(position)
            elif instruction.operation is op.END_LOOP:
                start = starts.pop()
                branch = _leaving_branch(instructions, start)
                if branch and (
                    count := _count(instructions[start], branch, instruction, definitions)
                ):
                    found[instructions[start]] = count
    return found


def _leaving_branch(instructions: Sequence[Instruction], start: int) -> Instruction | None:
    inner = set()
    for position in range(start + 1, len(instructions)):
        instruction = instructions[position]
        if instruction.operation is op.BLOCK:
            inner.add(instruction.label)
        elif instruction.operation is op.IF:
            following = instructions[position + 1]
            leaves = following.operation is op.EXIT and following.label not in inner
            return instruction if leaves else None
        elif not instruction.operation.signature:
            break
    return None


def _count(
    loop: Instruction,
    branch: Instruction,
    closer: Instruction,
    definitions: Mapping[Value, Instruction],
) -> Count | None:
    test = definitions.get(branch.operands[0])
    passed = zip(loop.results, loop.operands, closer.operands, strict=False)
    for counter, initial, following in passed:
        step = definitions.get(following)
        if not (test and step and counter.type.is_integer) or initial.constant is None:
            continue
        inputs = {x for each in (test, step) for x in each.operands if x.constant is None}
        if inputs == {counter} and test.operation.signature and step.operation.signature:
            value, values = initial.constant, list[int]()
            while len(values) <= _MOST_PASSES and bool(_evaluate(test, value)) is not branch.detail:
                values.append(int(value))
                value = _evaluate(step, value)
            return Count(counter, tuple(values))
    return None


def _evaluate(instruction: Instruction, counter: Lanewise) -> Lanewise:
    operands = [counter if x.constant is None else x.constant for x in instruction.operands]
    return instruction.operation.evaluator(instruction.results[0].type)(*operands)
