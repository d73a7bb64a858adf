"""The two forms of shadow memory: an array that is paid for by the page, and sorted runs."""

from __future__ import annotations

import contextlib
import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Integers = NDArray[np.int64]

_SMALL = 1 << 20
_MOST_LOOSE = 1 << 14
_MAP_NORESERVE = 0x4000
_NONE = np.zeros(0, np.int64)


def sparse_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Only the pages that are written take memory, however large it is."""
    size = count * np.dtype(dtype).itemsize
    if size <= _SMALL:
        return np.zeros(count, dtype)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    with contextlib.suppress(OSError):  # from a kernel that has no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, dtype)


@dataclass(frozen=True, eq=False)
class Runs:
    """A set of device addresses. `edges` are starts and ends in turn, strictly increasing."""

    edges: Integers

    @classmethod
    def of(cls, address: int = 0, size: int = 0) -> Runs:
        return cls(np.array([address, address + size]) if size > 0 else _NONE)

    @classmethod
    def joining(cls, starts: Integers, ends: Integers) -> Runs:
        """From runs in any order, which may overlap."""
        if not len(starts):
            return cls(_NONE)
        order = starts.argsort(kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        gaps = np.flatnonzero(starts[1:] > ends[:-1])
        return cls(np.stack([starts[np.append(0, gaps + 1)], ends[np.append(gaps, -1)]], 1).ravel())

    @classmethod
    def where(cls, flags: NDArray[np.bool_], address: int, unit: int) -> Runs:
        return cls(np.flatnonzero(np.diff(flags, prepend=False, append=False)) * unit + address)

    @property
    def first(self) -> int:
        return int(self.edges[0])

    @property
    def lengths(self) -> Integers:
        return self.edges[1::2] - self.edges[::2]

    def __bool__(self) -> bool:
        return bool(len(self.edges))

    def __or__(self, other: Runs) -> Runs:
        return self._combine(other, np.logical_or) if self and other else self or other

    def __and__(self, other: Runs) -> Runs:
        return self._combine(other, np.logical_and) if self._near(other) else Runs(_NONE)

    def __sub__(self, other: Runs) -> Runs:
        return self._combine(other, np.greater) if self._near(other) else self

    def _near(self, other: Runs) -> bool:
        ours, theirs = self.edges, other.edges
        return bool(len(ours) and len(theirs) and ours[0] < theirs[-1] and theirs[0] < ours[-1])

    def _combine(self, other: Runs, keeps: np.ufunc) -> Runs:
        points = np.sort(np.concatenate([self.edges, other.edges]), kind="stable")
        kept = keeps(*(each.edges.searchsorted(points, "right") & 1 for each in (self, other)))
        return Runs(points[kept != np.append(False, kept[:-1])])


class Gathered:
    """Runs that arrive one by one, by the thousand, and are looked at seldom."""

    def __init__(self) -> None:
        self._runs = Runs.of()
        self._loose: list[tuple[int, int]] = []

    def add(self, address: int, size: int) -> None:
        self._loose.append((address, address + size))
        if len(self._loose) > max(_MOST_LOOSE, len(self._runs.edges)):
            self.runs()

    def remove(self, runs: Runs) -> None:
        self._runs = self.runs() - runs

    def runs(self) -> Runs:
        if self._loose:
            self._runs |= Runs.joining(*np.array(self._loose).T)
            self._loose = []
        return self._runs
