"""Operations across a subgroup: consecutive invocations of one workgroup.

The active lanes are set out in a table with one row for each subgroup that has any.
"""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Scan
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise, signed
from vkscope.runtime.engines.interpreter.lanes import Lanes


@frozen
class _Table:
    lanes: Lanes
    row_length: int
    size: int
    places: Lanewise  # of the lanes in it; None if they fill it

    def set_out(self, value: Lanewise, filler: Lanewise) -> Lanewise:
        table = self.lanes.spread(value)
        if self.places is not None:
            table, spread = np.full(self.size, filler, value.dtype), table
            table[self.places] = spread
        return table.reshape(-1, self.row_length)

    def collect(self, table: Lanewise) -> Lanewise:
        flat = table.ravel()
        return self.lanes.shaped(flat if self.places is None else flat.take(self.places))

    def collect_per_row(self, values: Lanewise, row_length: int) -> Lanewise:
        lanes = self.lanes
        if self.places is not None:
            return lanes.shaped(values.take(self.places // row_length))
        if lanes.shape[-1] == row_length:
            return values[:, None] if lanes.is_grid else values[0]
        return lanes.shaped(values.repeat(row_length))


def table_of(lanes: Lanes) -> _Table:
    batch = lanes.batch
    length = batch.dispatch.subgroup_size
    if lanes.count == batch.size and batch.width % length == 0:
        return _Table(lanes, length, lanes.count, None)
    padded = lanes.spread(lanes.workgroup * (round_up(batch.width, length)) + lanes.invocation)
    subgroup = padded // length
    rows = np.zeros(lanes.count, np.intp)
    np.cumsum(subgroup[1:] != subgroup[:-1], out=rows[1:])
    return _Table(
        lanes, length, (rows.item(-1) + 1) * length, rows * length + (padded & length - 1)
    )


def _identity(combiner: op.Combiner, dtype: np.dtype[np.generic]) -> Lanewise:
    if combiner.ufunc not in (np.fmin, np.fmax):
        return np.array(combiner.ufunc.identity).astype(dtype)
    if dtype.kind == "f":
        return np.inf if combiner.ufunc is np.fmin else -np.inf
    limits = np.iinfo(dtype.name)
    return limits.max if combiner.ufunc is np.fmin else limits.min


def _scan_floats(detail: Scan, table: _Table, value: Lanewise) -> Lanewise:
    """In the native engine's order: lanes half a cluster apart, then a quarter, and so on."""
    combine, size = op.ON_FLOATS[detail.combiner].evaluate, detail.cluster_size
    assert combine
    # With a row for each lane, every step works on adjacent memory.
    totals = table.set_out(value, op.FLOAT_NEUTRALS[detail.combiner]).reshape(-1, size).T.copy()
    steps = [size >> shift for shift in range(1, size.bit_length())]
    if detail.kind == "Reduce":
        for step in steps:
            totals = combine(totals[:step], totals[step:])
        return table.collect_per_row(totals[0], size)
    if detail.kind == "ExclusiveScan":
        totals[1:] = totals[:-1]
        totals[0] = _identity(detail.combiner, value.dtype)
    for step in steps:
        totals[step:] = combine(totals[:-step], totals[step:])
    return table.collect(totals.T)


def scan(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
    detail = instruction.detail_as(Scan)
    table, ufunc = table_of(lanes), detail.combiner.ufunc
    if operands[0].dtype.kind == "f":
        return [_scan_floats(detail, table, operands[0])]
    value = signed(operands[0]) if detail.combiner.is_signed else operands[0]
    identity = _identity(detail.combiner, value.dtype)
    clusters = table.set_out(value, identity).reshape(-1, detail.cluster_size)
    if detail.kind == "Reduce":
        totals = ufunc.reduce(clusters, axis=1, dtype=value.dtype)
        result = table.collect_per_row(totals, detail.cluster_size)
    else:
        running = ufunc.accumulate(clusters, axis=1, dtype=value.dtype)
        if detail.kind == "ExclusiveScan":
            running[:, 1:] = running[:, :-1]
            running[:, 0] = identity
        result = table.collect(running)
    return [result.view(operands[0].dtype)]


def ballot(instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
    table = table_of(lanes)
    packed = np.packbits(table.set_out(operands[0], False), axis=1, bitorder="little")
    words = np.zeros((len(packed), len(instruction.results)), np.uint32)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return [table.collect_per_row(word, table.row_length) for word in words.T]


def shuffle(_: Instruction, lanes: Lanes, operands: Sequence[Lanewise]) -> list[Lanewise]:
    """An inactive lane's value is undefined; it reads as zero."""
    table, (source, *values) = table_of(lanes), operands
    within = table.row_length - 1
    places = np.arange(lanes.count) if table.places is None else table.places
    sources = places & ~within | lanes.spread(source & within)
    return [lanes.shaped(table.set_out(value, 0).take(sources)) for value in values]
