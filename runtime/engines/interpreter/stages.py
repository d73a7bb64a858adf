"""Vertex and fragment shaders: lanes that the rasteriser supplies, and operations on quads.

A workgroup is one subgroup, so all else in the interpreter works as it does for compute. The lanes
of a batch are a line, and its last workgroup may be partly empty.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.compiler.ir.stages import (
    Derivative,
    Invocations,
    StageInput,
    StageOutput,
    as_declared,
)
from vkscope.runtime.engines.interpreter.batch import Batch, Dispatch
from vkscope.runtime.engines.interpreter.lanes import Lanes


class StageBatch(Batch):
    """Some consecutive `invocations`, from number `start` of them."""

    def __init__(
        self, dispatch: Dispatch, first: int, invocations: Invocations, start: int, count: int
    ) -> None:
        super().__init__(dispatch, first, divide_up(count, dispatch.width))
        self.invocations, self.start, self.count = invocations, start, count

    def all_lanes(self) -> Lanes:
        return Lanes(self, np.arange(self.count) if self.count > 1 else np.intp(0))

    def rows(self, lanes: Lanes) -> Any:
        """Which of the invocations these lanes are, as an index."""
        if lanes.count == self.count:
            return slice(self.start, self.start + self.count)
        return lanes.spread(lanes.ids) + self.start


def stage_batches(dispatch: Dispatch, workgroups: int) -> Iterator[StageBatch]:
    first, most = 0, workgroups * dispatch.width
    for invocations in dispatch.launch.invocations or ():
        for start in range(0, invocations.count, most):
            dispatch.watchdog.poll(None)
            count = min(most, invocations.count - start)
            yield (batch := StageBatch(dispatch, first, invocations, start, count))
            first += batch.workgroups


def _batch(lanes: Lanes) -> StageBatch:
    assert isinstance(lanes.batch, StageBatch)
    return lanes.batch


def _read(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
    batch = _batch(lanes)
    place = [lanes.spread(each) for each in operands]
    value = batch.invocations.read(instruction.detail_as(StageInput), batch.rows(lanes), place)
    value = as_declared(value, instruction.results[0].type)
    return [lanes.shaped(value) if value.ndim else value]


def _write(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
    batch = _batch(lanes)
    outputs, rows = batch.invocations.outputs, batch.rows(lanes)
    for slot, value in zip(instruction.detail_as(StageOutput).slots, operands, strict=True):
        if slot not in outputs:
            outputs[slot] = np.zeros(batch.invocations.count, value.dtype)
        outputs[slot][rows] = value
    return []


def _derivative(
    instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]
) -> list[Lanewise]:
    """Where a lane is missing it is undefined, and taken from the quad's other half if it can be.

    That keeps textures sharp at the edge of what a shader has discarded.
    """
    detail, (value,), count = instruction.detail_as(Derivative), operands, _batch(lanes).count
    if not value.ndim:
        return [value.dtype.type(0)]
    is_whole, table = lanes.count == count, value
    if not is_whole:
        table = np.full(count, np.nan, value.dtype)
        table[lanes.ids] = value
    step = 1 << detail.axis
    halves = 0, 3 - step  # the first lane of each row, or of each column
    first, second = (table[at + step :: 4] - table[at::4] for at in halves)
    if not is_whole:
        first, second = (
            np.nan_to_num(np.where(np.isnan(own), other, own))
            for own, other in ((first, second), (second, first))
        )
    result = np.empty_like(table)
    for at, difference in zip(halves, (first, second if detail.is_fine else first), strict=True):
        result[at::4] = result[at + step :: 4] = difference
    return [result if is_whole else result[lanes.ids]]


PERFORMERS: dict[op.Operation, Callable[[Instruction, Lanes, Sequence[Lanewise]], list[Any]]] = {
    op.STAGE_INPUT: _read,
    op.STAGE_OUTPUT: _write,
    op.DERIVATIVE: _derivative,
}
