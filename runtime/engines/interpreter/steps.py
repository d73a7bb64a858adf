"""Makes the step that carries out an instruction, deciding all it can beforehand."""

from collections.abc import Callable, Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Input, Probe
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter import (
    images,
    matrices,
    measuring,
    memory,
    printing,
    reporting,
    stages,
    subgroups,
)
from vkscope.runtime.engines.interpreter.lanes import Frame, Lanes, Step
from vkscope.runtime.engines.interpreter.registers import Registers

# From the instruction, the lanes and the operands to the results.
Perform = Callable[[Instruction, Lanes, Sequence[Lanewise]], Sequence[Lanewise]]


def _input(instruction: Instruction, lanes: Lanes, _: Sequence[Lanewise]) -> Sequence[Lanewise]:
    batch = lanes.batch
    if instruction.detail is Input.WORKGROUP_ID:
        return batch.workgroup_ids
    if instruction.detail is Input.WORKGROUP_COUNT:
        return [np.uint32(count) for count in batch.dispatch.launch.groups]
    if instruction.detail is Input.WORKGROUP_NUMBER:
        return [(lanes.workgroup + batch.first).astype(np.uint32)]
    return [lanes.invocation.astype(np.uint32) if batch.width > 1 else np.uint32(0)]


_PERFORMERS: dict[op.Operation, Perform] = {
    op.INPUT: _input,
    op.BUFFER_SIZE: memory.buffer_size,
    op.SUBGROUP_SCAN: subgroups.scan,
    op.SUBGROUP_BALLOT: subgroups.ballot,
    op.SUBGROUP_SHUFFLE: subgroups.shuffle,
    op.MATRIX_MULTIPLY_ADD: matrices.multiply_add,
    op.PRINT: printing.print_lanes,
    op.REPORT: reporting.report,
    op.MEASURE: measuring.measure,
    op.TALLY: reporting.tally,
    op.PROBE: lambda instruction, lanes, operands: instruction.detail_as(Probe).observe(
        lanes, operands
    ),
    **stages.PERFORMERS,
    **dict.fromkeys(images.OPERATIONS, images.perform),
}


def make_step(instruction: Instruction, registers: Registers) -> Step | None:
    operation = instruction.operation
    operands, results = registers(instruction.operands), registers(instruction.results)
    if operation.evaluate:
        return _arithmetic(operation.evaluator(instruction.results[0].type), *results, *operands)
    if operation is op.BARRIER:  # a workgroup's lanes are in lockstep already
        return None
    if operation not in _PERFORMERS:
        return memory.make_step(instruction, operands, results)
    perform = _PERFORMERS[operation]

    def step(frame: Frame) -> None:
        values = perform(instruction, frame[0], [frame[each] for each in operands])
        for register, value in zip(results, values, strict=False):
            frame[register] = value

    return step


def _arithmetic(evaluate: Callable[..., Lanewise], *registers: int) -> Step:
    result, first, second, third = (*registers, 0, 0)[:4]

    def unary(frame: Frame) -> None:
        frame[result] = evaluate(frame[first])

    def binary(frame: Frame) -> None:
        frame[result] = evaluate(frame[first], frame[second])

    def ternary(frame: Frame) -> None:
        frame[result] = evaluate(frame[first], frame[second], frame[third])

    return ternary if third else binary if second else unary
