"""MEASURE: what each subgroup's active lanes add to some counters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.details import Measure, Quantity
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import I64, Lanewise
from vkscope.runtime.engines.interpreter import costs
from vkscope.runtime.engines.interpreter.lanes import Lanes

_MODELS = {Quantity.SECTORS: costs.sectors, Quantity.BANK_PASSES: costs.bank_passes}


def table_shape(lanes: Lanes) -> tuple[int, ...]:
    """As rows that differ only in their workgroup."""
    return lanes.shape if lanes.is_grid else (1, lanes.count)


def subgroup_starts(lanes: Lanes) -> NDArray[np.intp]:
    """The column of that table at which the active lanes of each subgroup begin."""
    size, width = lanes.batch.dispatch.subgroup_size, lanes.batch.width
    if lanes.is_grid:
        subgroups = lanes.invocation // size
    elif width % size:
        subgroups = lanes.workgroup * width + lanes.invocation // size
    else:
        subgroups = lanes.ids >> size.bit_length() - 1
    begins = np.ones(table_shape(lanes)[1], bool)
    if begins.size > 1:
        np.not_equal(subgroups[1:], subgroups[:-1], out=begins[1:])
    return begins.nonzero()[0]


def measure(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> tuple[()]:
    detail, shape = instruction.detail_as(Measure), table_shape(lanes)
    table = operands[0] if operands[0].ndim == 2 else np.reshape(operands[0], (1, -1))
    amounts: Sequence[int] = ()
    if detail.quantity is Quantity.SUM:
        amounts = [int(table.sum(dtype=np.uint64)) * (lanes.count // table.size)]
    elif detail.quantity is Quantity.LANES:
        amounts = lanes.count, shape[0] * subgroup_starts(lanes).size
    elif detail.quantity in _MODELS:
        model, starts = _MODELS[detail.quantity], subgroup_starts(lanes)
        amounts = costs.cost(model, table.astype(np.int64), 0, detail.size, shape, starts)
    elif table.shape[1] > 1:
        starts = subgroup_starts(lanes)
        low, high = (each.reduceat(table, starts, 1) for each in (np.minimum, np.maximum))
        amounts = [int(np.count_nonzero(low != high)) * (shape[0] // len(table))]
    counters = lanes.batch[detail.counters, I64, True, 0].cells
    for index, amount in enumerate(amounts, detail.index):
        counters[index] += np.uint64(amount)
    return ()
