"""REPORT, which is delivered at once, and TALLY."""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import TALLY_SIZE, Report, Tally
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter.lanes import Lanes
from vkscope.runtime.engines.records import RecordPages, Records

# Once a dispatch has reported, it can no more be begun again than if it had stored.
_RECORDS = RecordPages(1, {})


def report(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> tuple[()]:
    condition = operands[0]
    if not (condition.any() if condition.ndim else condition):
        return ()
    detail, batch = instruction.detail_as(Report), lanes.batch
    if receive := batch.dispatch.launch.receivers.get(detail.channel):
        batch.dispatch.written[id(_RECORDS)] = _RECORDS
        rows = np.flatnonzero(lanes.spread(condition))
        words = np.empty((len(rows), len(operands) - 1), np.uint64)
        for column, value in enumerate(operands[1:]):
            words[:, column] = lanes.spread(value)[rows].view(f"u{value.itemsize}")
        workgroups, invocations = np.divmod(lanes.spread(lanes.ids)[rows], batch.width)
        numbers = np.full(len(rows), detail.number, np.uint64)
        place = (workgroups + batch.first).astype(np.uint64), invocations.astype(np.uint64)
        receive(Records(numbers, *place, words, lanes, rows))
        batch.dispatch.watchdog.poll(None)
    return ()


def tally(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> tuple[()]:
    detail, (value,) = instruction.detail_as(Tally), operands
    cells = lanes.batch[detail.region, instruction.operands[0].type, True, 0].cells
    if (cell := detail.slot * TALLY_SIZE // cells.itemsize) < cells.size:
        if detail.combiner is op.SUM:
            cells[cell] += value.sum(dtype=cells.dtype) * (lanes.count // value.size)
        else:
            cells[cell] = max(cells[cell], value.max() if value.ndim else value)
    return ()
