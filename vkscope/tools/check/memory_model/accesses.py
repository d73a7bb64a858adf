"""Who has accessed each cell of a memory in one manner, and when.

A cell is the smallest unit that the shader writes. Most accesses never meet a rival, so they wait
as they came. Once one does, a summary of each cell shows that nearly all are one agent's, or lie
behind a barrier. Only for the rest is the full list sorted and read.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vkscope.tools.check.memory_model.history import Cells, Numbers
from vkscope.tools.check.shadow import sparse_zeros

# Past this many accesses beyond two for each cell, only a cell's first and last agent are kept.
MOST_SHARERS = 1 << 22
_MOST_WAITING = 32
_LAST_AGENT = np.iinfo(np.int32).max


class Visit(Protocol):
    """One call's accesses. The arrays have an element for each cell of each agent."""

    @property
    def time(self) -> int: ...
    @property
    def cells(self) -> Cells: ...
    @property
    def agents(self) -> Numbers: ...
    @property
    def values(self) -> Cells: ...
    @property
    def is_ascending(self) -> bool: ...


class Entry(NamedTuple):
    agent: int
    time: int
    value: int


@dataclass(frozen=True)
class _Run:
    cells: Cells
    agents: Numbers
    times: Numbers
    values: Cells | None

    def __getitem__(self, chosen: NDArray[np.bool_ | np.intp]) -> _Run:
        values = None if self.values is None else self.values[chosen]
        return _Run(self.cells[chosen], self.agents[chosen], self.times[chosen], values)

    @classmethod
    def joining(cls, runs: list[_Run]) -> _Run:
        values = [each.values for each in runs if each.values is not None]
        return cls(
            np.concatenate([each.cells for each in runs]),
            np.concatenate([each.agents for each in runs]),
            np.concatenate([each.times for each in runs]),
            np.concatenate(values) if values else None,
        )

    def entries(self, start: int, end: int, since: int) -> Iterator[Entry]:
        for place in range(start, end):
            if (time := self.times.item(place)) >= since:
                value = 0 if self.values is None else self.values.item(place)
                yield Entry(self.agents.item(place), time, value)


class Listing:
    """The accesses to one cell."""

    def __init__(self, spans: list[tuple[_Run, int, int]], since: int) -> None:
        self._spans, self._since = spans, since
        self.count = sum(end - start for _, start, end in spans)  # at most

    def __iter__(self) -> Iterator[Entry]:
        for run, start, end in self._spans:
            yield from run.entries(start, end, self._since)

    def by(self, agents: range) -> Iterator[Entry]:
        bounds = np.array([agents.start, agents.stop], np.int32)
        for run, start, end in self._spans:
            first, last = run.agents[start:end].searchsorted(bounds).tolist()
            yield from run.entries(start + first, start + last, self._since)


class Accesses:
    def __init__(self, size: int, *, keeps_values: bool) -> None:
        self._size, self.keeps_values = size, keeps_values
        self.is_thinned = False
        self.last_time = 0
        self._waiting: list[Visit] = []
        self._unsorted: list[_Run] = []
        self._runs: list[_Run] = []  # by cell and agent; each is at least twice the next
        self._room = MOST_SHARERS

    @cached_property
    def _columns(self) -> _Columns:
        return _Columns(self._size)

    def add(self, visit: Visit) -> None:
        self._waiting.append(visit)
        self.last_time = visit.time
        if len(self._waiting) > _MOST_WAITING:
            self._settle()

    def others_time(self, cells: Cells, agents: Numbers) -> Numbers:
        """When another agent last accessed each cell; 0 for never."""
        self._settle()
        columns = self._columns
        is_own = columns.agent[cells] == agents
        return np.where(is_own, columns.others_time[cells], columns.time[cells])

    def extremes(self, cells: Cells) -> tuple[Numbers, Numbers]:
        """The lowest and the highest agent of each cell."""
        return _LAST_AGENT - self._columns.lowest[cells], self._columns.highest[cells]

    def hold_only(self, cells: Cells, values: Cells) -> NDArray[np.bool_]:
        """Whether every write to each cell was of this value."""
        ones, zeros = self._columns.bits
        alike: NDArray[np.bool_] = (ones[cells] == values) & (zeros[cells] == ~values)
        return alike

    def forget(self, cells: Cells, time: int) -> None:
        """All that came before `time`."""
        self._settle()
        columns = self._columns
        if len(cells := cells[columns.time[cells] != 0]):
            cleared = [columns.lowest, columns.highest, columns.time, columns.others_time]
            for column in (*cleared, *(columns.bits if self.keeps_values else ())):
                column[cells] = 0
            columns.since[cells] = time

    def listings(self, cells: Cells) -> Iterator[Listing]:
        self._settle()
        if self._unsorted:
            merged, self._unsorted = self._unsorted, []
            count = sum(len(each.cells) for each in merged)
            while self._runs and len(self._runs[-1].cells) < 2 * count:
                merged.insert(0, self._runs.pop())
                count += len(merged[0].cells)
            self._runs.append(self._sorted(merged))
        runs = self._runs[::-1]
        starts = [each.cells.searchsorted(cells).tolist() for each in runs]
        ends = [each.cells.searchsorted(cells, "right").tolist() for each in runs]
        for n, since in enumerate(self._columns.since[cells].tolist()):
            spans = zip(runs, starts, ends, strict=True)
            yield Listing([(run, x[n], y[n]) for run, x, y in spans if x[n] < y[n]], since)

    def _settle(self) -> None:
        while self._waiting:
            visit = self._waiting.pop(0)
            values = visit.values if self.keeps_values else None
            self._columns.add(visit, values)
            times = np.broadcast_to(np.int32(visit.time), visit.cells.shape)
            self._unsorted.append(_Run(visit.cells, visit.agents, times, values))
            self._room -= len(visit.cells) + 32  # which is what a run itself takes
            if self._room < 0:
                self._compact()

    def _sorted(self, runs: list[_Run]) -> _Run:
        """The sort is stable, so an agent's accesses to a cell stay in order of time."""
        run = _Run.joining(runs)
        run = run[run.times >= self._columns.since[run.cells]]
        return run[np.lexsort((run.agents, run.cells))]

    def _compact(self) -> None:
        """Whatever is ordered after an agent's last access is ordered after its earlier ones."""
        run = self._sorted([*self._runs, *self._unsorted])
        run = run[(np.diff(run.cells, append=-1) != 0) | (np.diff(run.agents, append=-1) != 0)]
        is_end = (np.diff(run.cells, prepend=-1) != 0) | (np.diff(run.cells, append=-1) != 0)
        if len(is_end) - np.count_nonzero(is_end) > MOST_SHARERS:
            run, self.is_thinned = run[is_end], True
        self._runs, self._unsorted = [run], []
        self._room = max(MOST_SHARERS, len(run.cells))


class _Columns:
    """The summary of each cell. All zeros is a cell that nobody has accessed."""

    def __init__(self, size: int) -> None:
        self._size = size
        table: Numbers = sparse_zeros(6 * size, np.int32).reshape(6, size)
        self.lowest: Numbers = table[0]  # counted down from the last agent
        self.highest: Numbers = table[1]
        self.agent: Numbers = table[2]  # of the last access
        self.time: Numbers = table[3]
        self.others_time: Numbers = table[4]  # of the last access that is not `agent`'s
        self.since: Numbers = table[5]  # earlier accesses are forgotten

    @cached_property
    def bits(self) -> tuple[Cells, Cells]:
        """Those that have been set in any value, and those that have been clear."""
        return sparse_zeros(self._size, np.int64), sparse_zeros(self._size, np.int64)

    def add(self, visit: Visit, values: Cells | None) -> None:
        cells, agents = visit.cells, visit.agents
        np.maximum.at(self.lowest, cells, _LAST_AGENT - agents)
        np.maximum.at(self.highest, cells, agents)
        taken_over = cells[self.agent[cells] != agents]
        self.others_time[taken_over] = self.time[taken_over]
        self.agent[cells], self.time[cells] = agents, visit.time
        if not visit.is_ascending:
            self.others_time[cells[self.agent[cells] != agents]] = visit.time
        if values is not None:
            np.bitwise_or.at(self.bits[0], cells, values)
            np.bitwise_or.at(self.bits[1], cells, ~values)
