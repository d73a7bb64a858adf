"""Sets of active lanes: narrowing them, and joining them again.

Lanes form a *grid* of (workgroups, invocations), where a value is a scalar, a row, a column or
full; or a *line*, where it is a scalar or one-dimensional; or they are a single lane, whose values
are all scalars. They always stay in order of workgroup, then invocation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter, methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from vkscope.runtime.compiler.ir.scalars import Lanewise

if TYPE_CHECKING:
    from vkscope.runtime.engines.interpreter.batch import Batch

Frame = list[Any]
Step = Callable[[Frame], None]
Take = Callable[[Lanewise], Lanewise]  # from an array over the wider lanes to the narrower ones
Arrival = tuple["Lanes", Sequence[Lanewise]]
Leave = Callable[[Frame], "Node | None"]


def finish(frame: Frame) -> None:
    return None


@dataclass(slots=True, eq=False)
class Node:
    leave: Leave = finish
    steps: list[Step] = field(default_factory=list)


def _indexer(indices: Lanewise) -> Any:
    """What picks these ascending indices most cheaply."""
    first, last = indices.item(0), indices.item(-1)
    if first == last:
        return first
    return slice(first, last + 1) if last - first + 1 == indices.size else indices


class Lanes:
    """A line, or a single lane. `ids` number the lanes within their batch."""

    is_grid = False

    def __init__(self, batch: Batch, ids: Lanewise) -> None:
        self.batch = batch
        self.shape: tuple[int, ...] = ids.shape
        self.count: int = ids.size
        self.ids = ids

    @cached_property
    def workgroup(self) -> Lanewise:
        """Within the batch."""
        return self.ids // self.batch.width if self.batch.workgroups > 1 else np.intp(0)

    @cached_property
    def invocation(self) -> Lanewise:
        return self.ids - self.workgroup * self.batch.width

    def spread(self, value: Lanewise) -> Lanewise:
        """One element for each lane, in one dimension."""
        if value.size == self.count:
            return value.ravel()
        full = np.empty(self.shape, value.dtype)
        full[...] = value
        return full.ravel()

    def shaped(self, flat: Lanewise) -> Lanewise:
        """The inverse of `spread`."""
        return flat.reshape(self.shape) if self.shape else flat[0]

    def where(self, condition: Lanewise) -> tuple[Lanes, Take]:
        """The condition is an array that holds for at least one lane."""
        return self.at(condition.nonzero()[0])

    def at(self, positions: Lanewise) -> tuple[Lanes, Take]:
        picked = _indexer(positions)
        take = methodcaller("take", picked) if picked is positions else itemgetter(picked)
        return Lanes(self.batch, take(self.ids)), take

    def join(self, arrivals: Sequence[Arrival]) -> tuple[list[Lanewise], list[Lanewise]]:
        """Each arrival's positions among these lanes, and their values put together."""
        positions = [lanes.ids for lanes, _ in arrivals]
        if self.count < self.batch.size:
            position_of = np.empty(self.batch.size, np.intp)
            position_of[self.ids] = np.arange(self.count).reshape(self.shape)
            positions = [position_of[ids] for ids in positions]
        joined = []
        for parts in zip(*[values for _, values in arrivals], strict=True):
            whole = np.empty(self.count, parts[0].dtype)
            for where, part in zip(positions, parts, strict=True):
                whole[where] = part
            joined.append(whole.reshape(self.shape))
        return positions, joined

    def by_key(
        self,
        key: Lanewise,
        operands: Sequence[Lanewise],
        run: Callable[[int, Lanes, Sequence[Lanewise]], Sequence[Lanewise]],
    ) -> Sequence[Lanewise]:
        """Runs once for each distinct key, on the lanes that have it."""
        if not key.ndim or (keys := np.unique(key)).size == 1:
            return run(key.item(0), self, operands)
        arrivals = []
        for each in keys:
            lanes, take = self.where(key == each)
            narrowed = [take(value) if value.ndim else value for value in operands]
            arrivals.append((lanes, run(int(each), lanes, narrowed)))
        return self.join(arrivals)[1]


class Grid(Lanes):
    is_grid = True

    def __init__(self, batch: Batch, workgroup: Lanewise, invocation: Lanewise) -> None:
        self.batch, self.workgroup, self.invocation = batch, workgroup, invocation
        self.shape = (workgroup.size, invocation.size)
        self.count = workgroup.size * invocation.size

    @cached_property
    def ids(self) -> Lanewise:
        return self.workgroup * self.batch.width + self.invocation

    def where(self, condition: Lanewise) -> tuple[Lanes, Take]:
        positions = condition.ravel().nonzero()[0]
        if condition.size == self.count:
            return self.at(positions)
        picked = _indexer(positions)
        single = positions.size == 1

        def of_invocations(value: Lanewise) -> Lanewise:
            if value.ndim == 1:
                return value[picked]
            if value.shape[1] == 1:
                return value[:, 0] if single else value
            return value[:, picked]

        def of_workgroups(value: Lanewise) -> Lanewise:
            if value.ndim == 1:
                return value
            return value[picked, 0] if single and value.shape[1] == 1 else value[picked]

        take = of_invocations if condition.ndim == 1 else of_workgroups
        workgroup, invocation = take(self.workgroup), take(self.invocation)
        if single:
            return Lanes(self.batch, workgroup * self.batch.width + invocation), take
        return Grid(self.batch, workgroup, invocation), take

    def at(self, positions: Lanewise) -> tuple[Lanes, Take]:
        if positions.size == 1:
            positions = positions[0]
        rows = positions // self.shape[1]
        columns = positions - rows * self.shape[1]

        def take(value: Lanewise) -> Lanewise:
            if value.ndim == 1:
                return value.take(columns)
            return value.take(rows if value.shape[1] == 1 else positions)

        if self.count == self.batch.size:
            return Lanes(self.batch, positions), take
        return Lanes(self.batch, take(self.ids)), take


def narrow(frame: Frame, live: Sequence[int], lanes: Lanes, take: Take) -> Frame:
    """Only the `live` registers of the new frame are valid, and the constants."""
    narrowed = frame.copy()
    narrowed[0] = lanes
    for register in live:
        if (value := frame[register]).ndim:
            narrowed[register] = take(value)
    return narrowed
