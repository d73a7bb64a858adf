"""Sets of byte offsets, kept as sorted runs."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Span(NamedTuple):
    start: int
    end: int

    def rounded_out(self, unit: int) -> Span:
        return Span(self.start - self.start % unit, self.end + -self.end % unit)

    def pieces(self, unit: int) -> Iterator[Span]:
        """This span, cut at each multiple of `unit`."""
        for start in range(self.start - self.start % unit, self.end, unit):
            yield Span(max(start, self.start), min(start + unit, self.end))


def runs(flags: NDArray[np.bool_], unit: int, within: Span) -> Iterator[Span]:
    """The runs of true flags, cut to `within`. The first flag is for the unit where it starts."""
    origin = within.start - within.start % unit
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)) * unit + origin
    return map(Span._make, edges.clip(*within).reshape(-1, 2).tolist())


class Spans:
    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._edges: list[int] = []  # Starts and ends in turn, strictly increasing.
        for span in spans:
            self.add(span)

    def __iter__(self) -> Iterator[Span]:
        return map(Span, self._edges[::2], self._edges[1::2])

    def __bool__(self) -> bool:
        return bool(self._edges)

    def add(self, span: Span) -> None:
        self._set(span, present=True)

    def remove(self, span: Span) -> None:
        self._set(span, present=False)

    def without(self, *others: Iterable[Span]) -> Spans:
        rest = Spans()
        rest._edges = self._edges.copy()
        for other in others:
            for span in other:
                rest.remove(span)
        return rest

    def within(self, span: Span) -> Spans:
        first, last = bisect_right(self._edges, span.start), bisect_left(self._edges, span.end)
        part = Spans()
        if span.start < span.end:
            part._edges = (
                [span.start] * (first % 2) + self._edges[first:last] + [span.end] * (last % 2)
            )
        return part

    def _set(self, span: Span, *, present: bool) -> None:
        if span.start < span.end:
            first, last = bisect_left(self._edges, span.start), bisect_right(self._edges, span.end)
            # An odd index lies inside a run. An edge is needed where that differs from `present`.
            self._edges[first:last] = [
                edge
                for edge, index in zip(span, (first, last), strict=True)
                if index % 2 != present
            ]
