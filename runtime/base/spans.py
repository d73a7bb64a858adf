"""Sets of bytes, by address or by offset, kept as sorted runs.

Most sets are one run, and some are a million. So the edges are a plain array, which `bisect` and
slices handle in a microsecond, and NumPy takes over when both operands have many runs.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_FEW_EDGES = 8


class Spans:
    """Immutable. Iterating gives the start and end of each run, in order."""

    __slots__ = ("_edges",)

    def __init__(self, runs: Iterable[tuple[int, int]] = ()) -> None:
        """From starts and ends in any order. They may overlap."""
        self._edges = edges = array("q")  # starts and ends in turn, strictly increasing
        for start, end in sorted(runs):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            elif start < end:
                edges.extend((start, end))

    @classmethod
    def of(cls, start: int, size: int) -> Spans:
        return Spans._from_edges(array("q", (start, start + size))) if size > 0 else _EMPTY

    @classmethod
    def joining(cls, starts: Integers, ends: Integers) -> Spans:
        """From arrays of runs in any order, which may overlap. None is empty."""
        if not len(starts):
            return _EMPTY
        order = starts.argsort(kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        gaps = np.flatnonzero(starts[1:] > ends[:-1])
        return Spans._from_array(
            np.stack([starts[np.append(0, gaps + 1)], ends[np.append(gaps, -1)]], 1)
        )

    @classmethod
    def where(cls, flags: NDArray[np.bool_], start: int, unit: int = 1) -> Spans:
        """Each flag stands for `unit` bytes, and the first for those at `start`."""
        padded = np.zeros(len(flags) + 2, np.bool_)
        padded[1:-1] = flags
        return Spans._from_array((padded[1:] != padded[:-1]).nonzero()[0] * unit + start)

    @classmethod
    def union(cls, parts: Iterable[Spans]) -> Spans:
        edges = array("q")
        for part in parts:
            edges.frombytes(bytes(part))
        if len(edges) <= _FEW_EDGES:
            return cls(zip(edges[::2], edges[1::2], strict=True))
        return cls.joining(*np.frombuffer(edges, np.int64).reshape(-1, 2).T)

    @property
    def start(self) -> int:
        """Of the first run."""
        return self._edges[0]

    @property
    def end(self) -> int:
        """Of the last run."""
        return self._edges[-1]

    @property
    def edges(self) -> Integers:
        """Starts and ends in turn."""
        return np.frombuffer(memoryview(self._edges).toreadonly(), np.int64)

    @property
    def size(self) -> int:
        """How many bytes there are."""
        return int(np.sum(self.edges[1::2] - self.edges[::2]))

    def covers(self, start: int, size: int) -> bool:
        index = bisect_right(self._edges, start)
        return size <= 0 or (index % 2 == 1 and start + size <= self._edges[index])

    def shifted(self, distance: int) -> Spans:
        if len(self._edges) <= _FEW_EDGES:
            return Spans._from_edges(array("q", [edge + distance for edge in self._edges]))
        return Spans._from_array(self.edges + distance)

    def rounded_out(self, unit: int) -> Spans:
        starts, ends = self.edges[::2], self.edges[1::2]
        return Spans.joining(starts - starts % unit, ends + -ends % unit)

    def pieces(self, unit: int) -> Iterator[tuple[int, int]]:
        """The runs, cut at each multiple of `unit`."""
        for start, end in self:
            for low in range(start - start % unit, end, unit):
                yield max(low, start), min(low + unit, end)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        edges = iter(self._edges)
        return zip(edges, edges, strict=True)

    def __len__(self) -> int:
        """How many runs there are."""
        return len(self._edges) // 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans) and self._edges == other._edges

    def __hash__(self) -> int:
        return hash(bytes(self))

    def __bytes__(self) -> bytes:
        return self._edges.tobytes()

    def __repr__(self) -> str:
        return f"Spans({list(self)})"

    def __or__(self, other: Spans) -> Spans:
        if len(self._edges) < len(other._edges):
            return other | self
        if self._edges == other._edges:
            return self
        if len(other._edges) > _FEW_EDGES:
            return self._combine(other, np.logical_or)
        result = self
        for start, end in other:
            if not result.covers(start, end - start):
                result = result._with(start, end, is_present=True)
        return result

    def __sub__(self, other: Spans) -> Spans:
        if self._is_apart_from(other):
            return self
        if self._edges == other._edges:
            return _EMPTY
        other = other._within(self.start, self.end)
        if len(other._edges) > _FEW_EDGES:
            return self._combine(other, np.greater)
        result = self
        for start, end in other:
            result = result._with(start, end, is_present=False)
        return result

    def __and__(self, other: Spans) -> Spans:
        if self._is_apart_from(other):
            return _EMPTY
        if len(self._edges) < len(other._edges):
            return other & self
        near = self._within(other.start, other.end)
        if len(other._edges) == 2 or not near or near == other:
            return near
        if len(near._edges) == 2:
            return other._within(near.start, near.end)
        return near - (near - other)

    def _is_apart_from(self, other: Spans) -> bool:
        ours, theirs = self._edges, other._edges
        return not ours or not theirs or ours[-1] <= theirs[0] or theirs[-1] <= ours[0]

    # An odd number of edges before a byte means that it lies inside a run.

    def _within(self, start: int, end: int) -> Spans:
        first, last = bisect_right(self._edges, start), bisect_left(self._edges, end)
        edges = self._edges[first:last]
        if first % 2:
            edges.insert(0, start)
        if last % 2:
            edges.append(end)
        return Spans._from_edges(edges)

    def _with(self, start: int, end: int, *, is_present: bool) -> Spans:
        first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
        edges = self._edges[:first]
        if bool(first % 2) is not is_present:
            edges.append(start)
        if bool(last % 2) is not is_present:
            edges.append(end)
        edges += self._edges[last:]
        return Spans._from_edges(edges)

    def _combine(self, other: Spans, keeps: np.ufunc) -> Spans:
        """Only our runs that touch the extent of `other` are looked at."""
        first, last = bisect_left(self._edges, other.start), bisect_right(self._edges, other.end)
        first, last = first - first % 2, last + last % 2
        operands = self.edges[first:last], other.edges
        points = np.sort(np.concatenate(operands), kind="stable")
        kept = keeps(*(each.searchsorted(points, "right") % 2 for each in operands))
        middle = array("q", points[kept != np.append(False, kept[:-1])].tobytes())
        return Spans._from_edges(self._edges[:first] + middle + self._edges[last:])

    @classmethod
    def _from_edges(cls, edges: array[int]) -> Spans:
        spans = super().__new__(cls)
        spans._edges = edges
        return spans

    @classmethod
    def _from_array(cls, edges: NDArray[np.integer]) -> Spans:
        return Spans._from_edges(array("q", edges.astype(np.int64, copy=False).tobytes()))


_EMPTY = Spans()
