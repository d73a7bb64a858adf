"""Atomics of many lanes at once, with the outcome of one lane after another."""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Atomic, Exchange, ImageAccess
from vkscope.runtime.compiler.ir.evaluation import canonical_nan
from vkscope.runtime.compiler.ir.operations import Combiner
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import FLOATS, Lanewise, signed
from vkscope.runtime.engines.interpreter.lanes import Lanes

# An address that more lanes than this contend for gets a NumPy call of its own.
_LONG_RUN = 24


def perform(
    instruction: Instruction,
    lanes: Lanes,
    cells: Lanewise,
    positions: Lanewise,
    values: Sequence[Lanewise],
) -> Sequence[Lanewise]:
    """A lane whose position is past `cells` changes nothing and reads zero."""
    assert isinstance(instruction.detail, Atomic | ImageAccess) and instruction.detail.update
    update = instruction.detail.update
    dtype = cells.dtype
    if isinstance(update, Combiner) and update.is_signed:
        cells, values = signed(cells), [signed(values[0])]
    if not lanes.shape:
        return [dtype.type(_alone(update, cells, positions, values))]
    positions = lanes.spread(positions.astype(np.intp, copy=False))
    values = [lanes.spread(value) for value in values]
    inside = None if positions.max() < cells.size else positions < cells.size
    if inside is not None:
        positions, values = positions[inside], [value[inside] for value in values]
    if update is Exchange.IF_EQUAL:
        old = _compare_exchange(cells, positions, *values)
    elif update is Exchange.NEVER:
        old = cells[positions]
    elif isinstance(update, Combiner) and _is_delicate(update, cells, positions, values[0]):
        old = _delicately(update, cells, positions, values[0])
    elif instruction.results:
        old = _in_turn(update, cells, positions, values[0])
    elif isinstance(update, Combiner):
        update.ufunc.at(cells, positions, values[0])
    else:
        cells[positions] = values[0]
    if not instruction.results:
        return ()
    if inside is not None:
        old, of_those_inside = np.zeros(lanes.count, cells.dtype), old
        old[inside] = of_those_inside
    return [lanes.shaped(old.view(dtype))]


def _alone(
    update: Combiner | Exchange, cells: Lanewise, position: Lanewise, values: Sequence[Lanewise]
) -> Lanewise:
    if position >= cells.size:
        return 0
    old = cells[position]
    if isinstance(update, Combiner) and cells.dtype.kind == "f":
        scalar = FLOATS[8 * cells.itemsize]
        cells[position] = op.ON_FLOATS[update].fold(scalar, [old, values[0]])
    elif isinstance(update, Combiner):
        cells[position] = update.ufunc(old, values[0])
    elif update is Exchange.ALWAYS or (update is Exchange.IF_EQUAL and old == values[1]):
        cells[position] = values[0]
    return old


def _is_delicate(update: Combiner, cells: Lanewise, positions: Lanewise, values: Lanewise) -> bool:
    """Whether NumPy could leave another NaN, or the other zero, than the IR's operation does."""
    if cells.dtype.kind != "f":
        return False
    involved = np.concatenate([cells[positions], values])
    if update is op.SUM:
        return not np.isfinite(involved).all()
    return bool((np.isnan(involved) | (involved == 0) & np.signbit(involved)).any())


def _delicately(
    update: Combiner, cells: Lanewise, positions: Lanewise, values: Lanewise
) -> Lanewise:
    touched, first, places = np.unique(positions, return_index=True, return_inverse=True)
    before = cells[touched]
    if update is op.SUM:
        after = before.copy()
        old = _in_turn(update, after, places, values)
    else:
        # As integers, floats compare with -0 below +0, and a NaN of the right sign always loses.
        loser = np.copysign(np.nan, 1 if update is op.MINIMUM else -1).astype(cells.dtype)
        ranks, offers = (_flipped(signed(np.where(x != x, loser, x))) for x in (before, values))
        old = _flipped(_in_turn(update, ranks, places, offers)).view(cells.dtype)
        after = _flipped(ranks).view(cells.dtype)
    cells[touched], old = canonical_nan(after), canonical_nan(old)
    old[first] = before
    return old


def _flipped(bits: Lanewise) -> Lanewise:
    """Between a float's bits and an integer that sorts as it does, either way."""
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _compare_exchange(
    cells: Lanewise, positions: Lanewise, values: Lanewise, comparators: Lanewise
) -> Lanewise:
    """Lanes that change nothing go first, then one that does; its rivals find its value."""
    old = cells[positions]
    (rivals,) = ((old == comparators) & (values != old)).nonzero()
    contested, first = np.unique(positions[rivals], return_index=True)
    winners = rivals[first]
    cells[contested] = values[winners]
    old[rivals] = cells[positions[rivals]]
    old[winners] = comparators[winners]
    return old


def _in_turn(
    update: Combiner | Exchange, cells: Lanewise, positions: Lanewise, values: Lanewise
) -> Lanewise:
    """Sorts the lanes into a run for each address, and takes every run in lane order."""
    keys = positions.astype(np.uint16) if cells.size <= 1 << 16 else positions  # a radix sort
    order = keys.argsort(kind="stable")
    positions, values = positions[order], values[order]
    (starts,) = np.diff(positions, prepend=-1).nonzero()
    ends = np.append(starts[1:], positions.size)[: starts.size]
    old = np.empty_like(values)
    if isinstance(update, Combiner):
        long = ends - starts > _LONG_RUN
        for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
            run = np.append(cells[positions[start]], values[start:end])
            update.ufunc.accumulate(run, out=run, dtype=run.dtype)
            old[start:end], cells[positions[start]] = run[:-1], run[-1]
        turn, ends = starts[~long], ends[~long]
        while turn.size:
            old[turn] = before = cells[positions[turn]]
            cells[positions[turn]] = update.ufunc(before, values[turn])
            more = turn + 1 < ends
            turn, ends = turn[more] + 1, ends[more]
    else:
        old[1:] = values[:-1]
        old[starts] = cells[positions[starts]]
        cells[positions[starts]] = values[ends - 1]
    by_lane = np.empty_like(old)
    by_lane[order] = old
    return by_lane
