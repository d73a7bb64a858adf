"""The planes of one run of a dispatch, and the bytes that their marks show it to have touched."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from vkscope.runtime.base.pages import PAGE_SIZE
from vkscope.runtime.base.rounding import divide_up, round_up
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.compiler.detection import plan
from vkscope.runtime.compiler.detection.contents import WRITTEN
from vkscope.runtime.compiler.detection.marks import own_up_to
from vkscope.runtime.compiler.detection.plan import BY_ADDRESS, Binding, Extent, Holds, Needs, Plane
from vkscope.runtime.compiler.ir.details import COPY_ALIGNMENT, TALLY_SIZE
from vkscope.runtime.compiler.ir.scalars import I64
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.detection.binding import Bound
from vkscope.runtime.observation.detection.scratch import Bytes, Scratch
from vkscope.runtime.observation.views.detector import Locate
from vkscope.runtime.observation.views.synchronization import Footprint
from vkscope.runtime.resources.descriptors.descriptor import ByteRange, Descriptor, Shadow
from vkscope.runtime.resources.memory.allocation import MemoryRange

StatesOf = Callable[[Binding, MemoryRange], Bytes]

_WORD = 8  # marks are searched by the word
_ALL_MARKED = int.from_bytes([1] * _WORD)
_FEW_MARKS, _PIECE = 1 << 14, 1 << 21


class Located(NamedTuple):
    """Where the accesses of one source line lie, in one thread."""

    start: int
    end: int
    extent: Extent


class Reached(NamedTuple):
    """What one instruction accessed through device addresses, and from which pointers."""

    position: int
    writes: bool
    addresses: range
    pointers: range


@dataclass(slots=True)
class Touched:
    """What the accesses of one plane did to one range."""

    plane: Plane
    part: MemoryRange
    spans: Spans
    extents: list[Located]
    by_thread: dict[int, Spans] = field(default_factory=dict)


class Touches(list[Touched]):
    footprints: list[tuple[Footprint, Locate]] | None = None  # once they have been made
    reached: Sequence[Reached] = ()


class _Seen:
    """The few marks of a small dispatch, which mostly leaves the same ones each time it runs."""

    touches: Touches

    def __init__(self, tallies: bytes) -> None:
        self._tallies, self.is_whole = tallies, True
        self._pieces: list[tuple[Bytes, bytes]] = []

    def add(self, piece: Bytes) -> None:
        self.is_whole &= len(piece) <= _FEW_MARKS
        if self.is_whole:
            self._pieces.append((piece, piece.tobytes()))

    def recurs(self, tallies: bytes) -> bool:
        """If so, it clears the marks."""
        if tallies != self._tallies or any(x.tobytes() != before for x, before in self._pieces):
            return False
        for piece, _ in self._pieces:
            piece.fill(0)
        return True


class Shadows:
    def __init__(
        self, needs: Needs, bound: Bound, scratch: Scratch, threads: int, states_of: StatesOf
    ) -> None:
        self._needs, self._bound, self._scratch = needs, bound, scratch
        self.threads, self._states_of = threads, states_of
        scratch.marks.take_back()
        scratch.stamps.take_back()
        self._stamps: dict[Hashable, Bytes] = {}
        self._marks: list[
            tuple[int, MemoryRange, Bytes]
        ] = []  # a plane's, with a row for each copy
        self._tallies = np.zeros((threads, len(needs.extents), 2, TALLY_SIZE), np.uint8)
        self._last: _Seen | None = None
        self._first = np.zeros(1, np.uint64)
        self.can_be_kept = all(
            x.holds is not Holds.STATES and x.binding != BY_ADDRESS for x in needs.planes
        )
        self._descriptors: dict[Binding, Sequence[Descriptor]] = {
            plan.TALLIES: [Shadow(self._tallies[0].reshape(-1))],
            plan.FIRST_WORKGROUP: [Shadow(self._first.view(np.uint8))],
        }
        self._by_address = [(n, x) for n, x in enumerate(needs.planes) if x.binding == BY_ADDRESS]
        self._resolved: dict[tuple[int, int], Shadow] = {}
        self._lock = threading.Lock()
        for number, plane in enumerate(needs.planes):
            if plane.binding != BY_ADDRESS:
                self._descriptors[plan.plane_binding(number)] = [
                    self._shadow(number, plane, part) if part else self._stand_in(plane, element)
                    for element, part in enumerate(bound.ranges.get(plane.binding, ()))
                ]

    def begin(self) -> None:
        self._tallies.fill(0)
        self._first[0] = self._scratch.first_stamp(math.prod(self._bound.launch.groups))

    def bind(self, launch: Launch, codes: Shadow) -> Launch:
        return replace(
            launch,
            descriptors={**launch.descriptors, **self._descriptors, plan.CODES: [codes]},
            addresses=self if self._by_address else launch.addresses,
            threads=self.threads,
        )

    def _stand_in(self, plane: Plane, element: int) -> Shadow | None:
        """An inline uniform block is no device memory, and all of it is written."""
        data = getattr(self._bound.launch.descriptors[plane.binding][element], "data", None)
        if plane.holds is Holds.STATES and data is not None:
            return Shadow(np.full(data.size, WRITTEN, np.uint8))
        return None

    def _shadow(self, number: int, plane: Plane, part: MemoryRange) -> Shadow:
        if plane.holds is Holds.STATES:
            return Shadow(self._states_of(plane.binding, part))
        cells = divide_up(part.size, plane.unit)
        if plane.holds is Holds.MARKS:
            copies = self.threads if cells <= own_up_to(plane) else 1
            stride = round_up(cells, COPY_ALIGNMENT)
            marks = self._scratch.marks.take(copies * stride).reshape(copies, stride)
            self._marks.append((number, part, marks))
            return Shadow(marks[0, :cells])
        start, end = self._bound.stretch(part)
        if (key := (start, plane.unit, plane.role, plane.slot)) not in self._stamps:
            self._stamps[key] = self._scratch.stamps.take(
                divide_up(end - start, plane.unit) * I64.size
            )
        skipped = (part.address - start) // plane.unit
        return Shadow(self._stamps[key][skipped * I64.size :][: cells * I64.size])

    def addressable(self) -> Sequence[MemoryRange]:
        return real.addressable() if (real := self._bound.launch.addresses) else ()

    def resolve(self, address: int) -> tuple[int, ByteRange] | None:
        """As an address space, in which the planes lie above the device's own addresses."""
        index, inner = divmod(address, 1 << plan.PLANE_SHIFT)
        real = self._bound.launch.addresses
        if not (real and 0 < index <= len(self._by_address)):
            return real.resolve(address) if real else None
        number, plane = self._by_address[index - 1]
        size = I64.size if plane.holds is Holds.STAMPS else 1
        found = real.resolve(inner // size * plane.unit)
        if not (found and isinstance(part := found[1], MemoryRange)):
            return None
        with self._lock:
            if (number, part.address) not in self._resolved:
                self._resolved[number, part.address] = self._shadow(number, plane, part)
        start = (index << plan.PLANE_SHIFT) + part.address // plane.unit * size
        return start, self._resolved[number, part.address]

    def touched(self) -> Touches:
        """Takes the marks, which leaves them clear."""
        tallies = self._tallies.tobytes()
        if (last := self._last) and last.recurs(tallies):
            return last.touches
        touches, extents, seen = Touches(), self._extents(), _Seen(tallies)
        for number, part, marks in self._marks:
            plane, address = self._needs.planes[number], part.address
            origin = 0 if plane.binding == BY_ADDRESS else address
            located, windows = [], defaultdict[int, list[tuple[int, int]]](list)
            for thread, low, high, extent in extents[number]:
                start, end = max(origin + low, address), min(origin + high, address + part.size)
                if start < end:
                    located.append(Located(start, end, extent))
                    windows[thread % len(marks)].append((start - address, end - address))
            by_thread = {x: _take(marks[x], windows[x], part, plane.unit, seen) for x in windows}
            parts = list(by_thread.values())
            if spans := parts[0] if len(parts) == 1 else Spans.union(parts):
                touches.append(Touched(plane, part, spans, located, by_thread))
        if self._by_address:
            touches.reached = list(self._reached())
        seen.touches, self._last = touches, seen if seen.is_whole else None
        return touches

    def _extents(self) -> dict[int, list[tuple[int, int, int, Extent]]]:
        """For each plane: a thread, the offsets or addresses it spanned, and with what."""
        narrow = self._tallies.view(np.uint32).max(3, initial=0).tolist()
        wide = self._tallies.view(np.uint64).max(3).tolist() if self._by_address else narrow
        found = defaultdict(list)
        for index, extent in enumerate(self._needs.extents):
            is_wide = self._needs.planes[extent.plane].binding == BY_ADDRESS
            for thread, tallies in enumerate(wide if is_wide else narrow):
                high, inverted = tallies[index]
                if (high or inverted) and not extent.is_of_pointers:
                    low = inverted ^ (1 << (64 if is_wide else 32)) - 1
                    found[extent.plane].append((thread, low, high + extent.size, extent))
        return found

    def _reached(self) -> Iterator[Reached]:
        tallies, extents = self._tallies.view(np.uint64).max((0, 3)), self._needs.extents
        highs, lows = tallies[:, 0].tolist(), (~tallies[:, 1]).tolist()
        for index, extent in enumerate(extents):
            if extent.is_of_pointers and lows[index] <= highs[index]:
                addresses = range(lows[index - 1], highs[index - 1] + extents[index - 1].size)
                writes = self._needs.planes[extent.plane].role.writes
                pointers = range(lows[index], highs[index] + 1)
                yield Reached(extent.position, writes, addresses, pointers)


def _take(
    marks: Bytes, windows: list[tuple[int, int]], part: MemoryRange, unit: int, seen: _Seen
) -> Spans:
    parts = []
    for start, end in windows if len(windows) == 1 else Spans(windows):
        first, last = start // unit, divide_up(end, unit)
        if last - first > _FEW_MARKS:
            first, last = first - first % _WORD, round_up(last, _WORD)
        for low in range(first, last, _PIECE):
            piece, address = marks[low : min(low + _PIECE, last)], part.address + low * unit
            seen.add(piece)
            parts.append(found := _marked(piece, address, unit))
            if len(found) * PAGE_SIZE < len(piece):  # Pages that have no mark take no memory.
                for begins, ends in found:
                    piece[(begins - address) // unit : (ends - address) // unit] = 0
            else:
                piece.fill(0)
    spans = parts[0] if len(parts) == 1 else Spans.union(parts)
    return spans & Spans.of(part.address, part.size) if part.size % unit else spans


def _marked(marks: Bytes, address: int, unit: int) -> Spans:
    if len(marks) <= _FEW_MARKS:
        if b"\0" not in marks.tobytes():
            return Spans.of(address, len(marks) * unit)
        return Spans.where(marks.view(np.bool_), address, unit)
    # Runs are mostly long, so look closely only at the words that differ from a neighbour.
    words = marks.view(np.uint64)
    changes = (words[1:] != words[:-1]).nonzero()[0]
    if len(changes) < len(words) // _WORD:
        near = np.unique(np.concatenate([[0, len(words) - 1], changes, changes + 1]))
        repeated = words[near[:-1][np.diff(near) > 1]]
        if ((repeated == 0) | (repeated == _ALL_MARKED)).all():
            places = np.append(np.add.outer(near * _WORD, range(_WORD)), len(marks))
            flags = words[near].view(np.bool_)
            edges = places[np.diff(flags, prepend=False, append=False)] * unit + address
            return Spans.joining(edges[::2], edges[1::2])
    return Spans.where(marks.view(np.bool_), address, unit)


def have_threads_met(touched: Sequence[Touched]) -> bool:
    """Whether two threads accessed the same byte in ways that conflict."""
    parts = [
        (each.plane.role, thread, spans)
        for each in touched
        if each.plane.is_contested
        for thread, spans in each.by_thread.items()
    ]
    return any(
        thread != other_thread and role.conflicts_with(other_role) and spans & other_spans
        for number, (role, thread, spans) in enumerate(parts)
        for other_role, other_thread, other_spans in parts[:number]
    )
