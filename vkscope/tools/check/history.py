"""For each byte of one memory, the latest access of one sort: a map from runs of bytes to times."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from vkscope import Spans

Record = TypeVar("Record")

_END = 1 << 62
_FEW_RUNS, _FEW_PIECES = 8, 64
_NOTHING = Spans()


class History(Generic[Record]):
    """Times only rise, and 0 is no access. The bytes from each edge on have the time beside it."""

    def __init__(self) -> None:
        self._edges, self._times = array("q", (0, _END)), array("q", (0, 0))
        self._records: dict[int, Record] = {}
        self._credit = _FEW_PIECES  # runs to record before pruning is worth its cost
        self._last_painted = _NOTHING
        self.latest = 0

    @property
    def needs_pruning(self) -> bool:
        return self._credit < 0

    def record(self, spans: Spans, time: int, record: Record) -> None:
        if len(spans) == 1 and spans == self._last_painted:  # as by a loop of dispatches
            self._times[bisect_left(self._edges, spans.start)] = time
            del self._records[self.latest]
        else:
            self._paint(spans, time)
            self._last_painted = spans
        self._records[time], self.latest = record, time

    def erase(self, spans: Spans) -> None:
        if self._may_hold(0, spans):
            self._paint(spans, 0)
            self._last_painted = _NOTHING

    def after(self, time: int, spans: Spans) -> Spans:
        """The part of `spans` whose latest access is later than `time`."""
        if not self._may_hold(time, spans):
            return _NOTHING
        edges, times = self._window(spans)
        later = np.flatnonzero(times[:-1] > time)
        return Spans.joining(edges[later], edges[later + 1]) & spans

    def first_of(self, spans: Spans) -> tuple[Record, Spans]:
        """The access to the first of these bytes, and all of them whose latest access it is."""
        time = self._times[bisect_right(self._edges, spans.start) - 1]
        return self._records[time], self.after(time - 1, spans) - self.after(time, spans)

    def prune(self, settled: int) -> None:
        """Forget the accesses up to that time, and those that have been replaced."""
        edges, times = np.array(self._edges), np.array(self._times)
        times[times <= settled] = 0
        self._replace(0, len(edges), edges, times)
        self._records = {time: self._records[time] for time in set(self._times) if time}
        self._credit, self._last_painted = _FEW_PIECES + len(self._edges), _NOTHING

    def _may_hold(self, time: int, spans: Spans) -> bool:
        if self.latest <= time or not spans:
            return False
        first, last = self._bounds(spans)
        return last - first > _FEW_PIECES or max(self._times[first:last]) > time

    def _bounds(self, spans: Spans) -> tuple[int, int]:
        return bisect_right(self._edges, spans.start) - 1, bisect_left(self._edges, spans.end)

    def _window(self, spans: Spans) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The pieces within the extent of `spans`, and the one after them."""
        first, last = self._bounds(spans)
        edges, times = self._edges[first : last + 1], self._times[first : last + 1]
        return np.frombuffer(edges, np.int64), np.frombuffer(times, np.int64)

    def _paint(self, spans: Spans, time: int) -> None:
        self._credit -= len(spans)
        if len(spans) <= _FEW_RUNS:
            for start, end in spans:
                first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
                self._times[first:last] = array("q", (time, self._times[last - 1]))
                self._edges[first:last] = array("q", (start, end))
            return
        (first, last), (edges, times) = self._bounds(spans), self._window(spans)
        points = np.sort(np.concatenate([edges, spans.edges]), kind="stable")
        is_inside = spans.edges.searchsorted(points, "right") % 2 == 1
        painted = np.where(is_inside, time, times[edges.searchsorted(points, "right") - 1])
        self._replace(first, last + 1, points, painted)

    def _replace(
        self, first: int, last: int, edges: NDArray[np.int64], times: NDArray[np.int64]
    ) -> None:
        is_needed = np.append(True, times[1:] != times[:-1]) | (edges == _END)
        self._edges[first:last] = array("q", edges[is_needed].tobytes())
        self._times[first:last] = array("q", times[is_needed].tobytes())
