"""`data-race`: two accesses to one cell, of which one writes, that nothing orders.

A cell is the smallest unit that the shader writes. For each cell and each role, the shadow keeps
the stamps of the lowest and the highest lane still in play. Subgroups and workgroups are runs of
lanes, so whoever is ordered after both of those is ordered after all between them.

Most accesses never meet a rival. So they wait in a list, and reach the shadow only when a rival
role comes; a barrier that the whole batch meets discards all that is known of shared memory.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.check import wording
from vkscope.tools.check.clocks import LANE_BITS, LANE_MASK, Clocks, Reach, Semantics
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.shadow import Integers, sparse_zeros
from vkscope.tools.check.sites import AccessSite, Touch, subject

_MOST_WAITING = 64


class Role(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    ATOMIC_READ = enum.auto()
    ATOMIC = enum.auto()
    LOCAL_ATOMIC = enum.auto()  # of device memory, but atomic only within its workgroup


_PLAIN = (Role.READ, Role.WRITE)
_RIVALS = {
    Role.READ: (Role.WRITE, Role.ATOMIC, Role.LOCAL_ATOMIC),
    Role.WRITE: tuple(Role),
    Role.ATOMIC_READ: (Role.WRITE, Role.LOCAL_ATOMIC),
    Role.ATOMIC: (*_PLAIN, Role.LOCAL_ATOMIC),
    Role.LOCAL_ATOMIC: tuple(Role),
}


class Plan:
    """What is known of one shader before it runs."""

    def __init__(self, shader: vkscope.Shader, sites: Sequence[AccessSite]) -> None:
        self.writers = [x for x in sites if x.writes and x.segment is not Segment.PRIVATE]
        self.units = {
            segment: min((x.unit for x in self.writers if x.segment is segment), default=4)
            for segment in (Segment.SHARED, Segment.STORAGE)
        }
        self.semantics = {
            each: Semantics.of(each)
            for each in shader.instructions
            if each.opname.startswith(("OpAtomic", "OpMemoryBarrier", "OpControlBarrier"))
        }
        # What a control barrier releases within its workgroup, it orders anyway.
        self.synchronizes = any(x.kind == "atomic" for x in sites) and any(
            (how.acquires or how.releases)
            and (each.opname != "OpControlBarrier" or how.reach is Reach.DEVICE)
            for each, how in self.semantics.items()
        )
        # Blocks of shared memory alias, and all start at address 0.
        self.shared_sizes: dict[int, int] = {}
        for symbol in sorted(shader.symbols.values(), key=lambda each: each.type.size):
            if symbol.segment is Segment.SHARED:
                self.shared_sizes[symbol.address] = symbol.type.size


@dataclass(eq=False)
class _Entry:
    """One access, as the shadow needs it. The flat arrays have an element for each cell."""

    touch: Touch
    time: int
    unit: int
    start: int
    cells_per_workgroup: int  # 0 for device memory
    stored: NDArray[Any] | None

    @cached_property
    def cells(self) -> Integers:
        cells = self.touch.cells(self.unit, self.start)
        if self.cells_per_workgroup:
            cells += self.touch.pick(self.touch.lanes.workgroup)[:, None] * self.cells_per_workgroup
        return cells.ravel()

    @cached_property
    def is_ascending(self) -> bool:
        """If so, no two lanes share a cell."""
        return bool((self.cells[1:] > self.cells[:-1]).all())

    @cached_property
    def lanes(self) -> Integers:
        lanes = self.touch.lanes
        return self.each_cell(self.touch.pick(lanes.index) + lanes.batch.first * lanes.batch.width)

    @cached_property
    def digests(self) -> Integers:
        """Of each lane's value; one that is not known is unlike any other."""
        if self.stored is None:
            return self.lanes | self.time << LANE_BITS
        data = np.ascontiguousarray(self.touch.pick(self.stored)).view(np.uint8)
        data = data.reshape(self.touch.count, -1)
        return self.each_cell(data @ np.full(data.shape[1], 0x100000001B3).cumprod())

    def each_cell(self, values: NDArray[Any]) -> NDArray[Any]:
        per_lane = len(self.cells) // self.touch.count
        return values if per_lane == 1 else values.repeat(per_lane)


class _Trail:
    """The accesses of one role to one memory."""

    def __init__(self, size: int, clocks: Clocks, *, keeps_values: bool) -> None:
        self._size, self._clocks, self.keeps_values = size, clocks, keeps_values
        self._waiting: list[_Entry] = []

    @cached_property
    def stamps(self) -> list[Integers]:
        return [sparse_zeros(self._size, np.int64) for _ in ("lowest", "highest")]

    @cached_property
    def digests(self) -> list[Integers]:
        return [sparse_zeros(self._size, np.int64) for _ in self.stamps]

    def add(self, entry: _Entry) -> None:
        self._waiting.append(entry)
        if len(self._waiting) > _MOST_WAITING:
            self.settle()

    def settle(self) -> None:
        waiting, self._waiting = self._waiting, []
        for entry in waiting:
            cells, lanes = entry.cells, entry.lanes
            stamps = lanes | entry.time << LANE_BITS
            for side, (further, step) in enumerate(((np.less, -1), (np.greater, 1))):
                old = self.stamps[side][cells]
                chosen: slice | Integers = slice(None)
                if old.any():
                    kept = further(old & LANE_MASK, lanes) & (old != 0)
                    if kept.any():
                        chosen = np.flatnonzero(~kept | self._clocks.passed(old, lanes))
                # Where lanes share a cell, the last assignment stays.
                step = 1 if entry.is_ascending else step
                order = np.ascontiguousarray(cells[chosen][::step])
                self.stamps[side][order] = stamps[chosen][::step]
                if self.keeps_values:
                    self.digests[side][order] = entry.digests[chosen][::step]


class Races:
    """Of one dispatch."""

    def __init__(
        self, reporter: Reporter, dispatch: vkscope.Dispatch, plan: Plan, *, ignore_same: bool
    ) -> None:
        self._reporter, self._dispatch, self._plan = reporter, dispatch, plan
        self._ignore_same = ignore_same
        self.clocks = Clocks(dispatch, synchronizes=plan.synchronizes)
        self._shared: dict[Hashable, dict[Role, _Trail]] = {}
        self._device: dict[Hashable, dict[Role, _Trail]] = {}
        self._writable: dict[tuple[int, int], bool] = {}

    def begin(self, batch: vkscope.Batch) -> None:
        self.clocks.begin(batch)
        self._shared = {}

    def barrier(self, instruction: vkscope.Instruction, reach: Reach, lanes: vkscope.Lanes) -> None:
        """`reach` is its execution scope, which a memory barrier lacks."""
        clocks, batch = self.clocks, lanes.batch
        if reach is Reach.SUBGROUP:
            clocks.subgroup_barrier(lanes)
        elif reach and lanes.count == batch.workgroups * batch.width:
            clocks.workgroup_barrier(None, slice(None))
            self._shared = {}
        elif reach:
            clocks.workgroup_barrier(lanes.mask, np.asarray(lanes.mask.any(1)))
        if self._plan.synchronizes:
            clocks.fence(clocks.numbers(lanes), self._plan.semantics[instruction])

    def access(self, touch: Touch, stored: NDArray[Any] | None) -> None:
        access, site, clocks = touch.access, touch.site, self.clocks
        if access.segment is Segment.SHARED:
            unit, start = self._plan.units[Segment.SHARED], 0
            stride = -(-self._plan.shared_sizes[access.base] // unit)
            size = stride * touch.lanes.batch.workgroups
            trails = self._shared.setdefault(access.base, {})
        elif access.memory and (site.writes or self._may_be_written(access)):
            unit = self._plan.units[Segment.STORAGE] if site.fields else touch.unit
            start, stride = access.base - access.memory.base, 0
            size = access.memory.size // unit + 1
            trails = self._device.setdefault((access.memory, unit), {})
        else:
            return
        clocks.sites.append(site)
        entry, role = _Entry(touch, clocks.now, unit, start, stride, stored), self._role(site)
        if site.kind == "atomic":
            clocks.atomic(touch, self._plan.semantics[site.instruction])
        rivals = [(each, trails[each]) for each in _RIVALS[role] if each in trails]
        racing = [self._compare(entry, role, *rival) for rival in rivals]
        if role not in trails:
            keeps_values = self._ignore_same and role is Role.WRITE
            trails[role] = _Trail(size, clocks, keeps_values=keeps_values)
        trails[role].add(entry)
        if role in _RIVALS[role] and not entry.is_ascending:
            racing.append(self._compare(entry, role, role, trails[role]))
        if any(map(len, racing)):
            self._report(entry, np.concatenate(racing))

    def _role(self, site: AccessSite) -> Role:
        if site.kind != "atomic":
            return Role.WRITE if site.writes else Role.READ
        if not site.writes:
            return Role.ATOMIC_READ
        is_wide = self._plan.semantics[site.instruction].reach is Reach.DEVICE
        return Role.ATOMIC if is_wide or site.segment is Segment.SHARED else Role.LOCAL_ATOMIC

    def _may_be_written(self, access: vkscope.Access) -> bool:
        start, size = key = access.base, access.limit
        if key not in self._writable:
            symbols = {x.symbol for x in self._plan.writers if x.segment is not Segment.SHARED}
            self._writable[key] = None in symbols or any(
                each and each.address < start + size and start < each.address + each.size
                for symbol in symbols
                if symbol and symbol.binding
                for each in self._dispatch.bindings.get(symbol.binding, ())
            )
        return self._writable[key]

    def _compare(self, entry: _Entry, role: Role, rival: Role, trail: _Trail) -> Integers:
        """A row for each race: the position among the entry's cells, and the rival's stamp."""
        trail.settle()
        found, width = [], self.clocks.width
        for side, slots in enumerate(trail.stamps):
            stamps = slots[entry.cells]
            at = self.clocks.unordered(stamps, entry.lanes, atomic=rival not in _PLAIN)
            if role not in _PLAIN and rival not in _PLAIN:
                at = at[(stamps[at] & LANE_MASK) // width != entry.lanes[at] // width]
            elif role is Role.WRITE and trail.keeps_values:
                at = at[trail.digests[side][entry.cells[at]] != entry.digests[at]]
            found.append(np.stack([at, stamps[at]], 1))
        return np.concatenate(found)

    def _report(self, entry: _Entry, racing: Integers) -> None:
        touch = entry.touch
        self._reporter.blamed.add(subject(touch.access))
        rows, stamps = entry.each_cell(touch.rows)[racing[:, 0]], racing[:, 1]
        times = stamps >> LANE_BITS
        by_site: dict[AccessSite, list[int]] = {}
        for time in np.unique(times).tolist():
            by_site.setdefault(self.clocks.sites[time - 1], []).append(time)
        for other, its_times in by_site.items():
            chosen = np.isin(times, its_times)
            guilty, firsts = np.unique(rows[chosen], return_index=True)
            describe = partial(self._describe, touch, other, guilty, stamps[chosen][firsts])
            key = touch.site, other
            self._reporter.in_shader(Kind.DATA_RACE, key, touch.lanes, guilty, describe)

    def _describe(
        self, touch: Touch, other: AccessSite, rows: Integers, stamps: Integers, position: int
    ) -> Finding:
        site, dispatch, width = touch.site, self._dispatch, self.clocks.width
        row, shader = int(rows[position]), dispatch.shader
        numbers = self.clocks.numbers(touch.lanes)[row], stamps[position] & LANE_MASK
        workgroups, indices = zip(*(divmod(int(each), width) for each in numbers), strict=True)
        actors = [f"invocation {wording.triple(each, shader.local_size)}" for each in indices]
        names = [wording.workgroup(dispatch, each) for each in workgroups]
        verbs = wording.VERBS[site.kind], wording.VERBS[other.kind]
        context = f"{names[0]}, {dispatch}"
        if workgroups[0] != workgroups[1]:
            actors = [f"{actor} of {name}" for actor, name in zip(actors, names, strict=True)]
            context = str(dispatch)
            advice = "barriers do not order workgroups: use atomics, or a dispatch for each step"
            if verbs == ("atomic", "atomic"):
                advice = "atomics that workgroups share need the device's or queue family's scope"
        elif site is other:
            advice = "let one invocation write it, or use an atomic"
        else:
            first, second = (wording.line_of(each.instruction) for each in (other, site))
            if site.instruction.position < other.instruction.position:
                second += " on the next pass"
            between = f"the {verbs[1]} and the {verbs[0]}" if first == second else ""
            advice = f"a barrier() between {between or f'{first} and {second}'} would order them"
        fault = f"nothing orders this {verbs[0]} after the {'other ' * (verbs[0] == verbs[1])}"
        return Finding(
            Kind.DATA_RACE,
            f"data race on {wording.target(touch.access, row)}: {fault}{verbs[1]}",
            tuple(map(wording.site, verbs, (site.instruction, other.instruction), actors)),
            advice,
            context,
        )
