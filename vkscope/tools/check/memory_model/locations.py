"""The accesses to one memory, and the races among them.

A plain write stands for the accesses that are ordered before it, which are then forgotten. An
access in between can also be the availability or visibility operation that two others need.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkscope import Scope
from vkscope.tools.check.memory_model.accesses import Accesses, Listing, Visit
from vkscope.tools.check.memory_model.history import Cells, Numbers
from vkscope.tools.check.memory_model.knowledge import Knowledge
from vkscope.tools.check.memory_model.operations import Manner, Part
from vkscope.tools.check.memory_model.order import Event, Order
from vkscope.tools.check.shadow import sparse_zeros

# After so many races of one call with one manner of access, the rest go uncounted.
MOST_COUNTED = 4096
_CROWD = 16


class Race(NamedTuple):
    position: int  # among the visit's cells
    earlier: Event


class Locations:
    def __init__(self, order: Order, size: int, *, ignore_same_value: bool) -> None:
        self._order, self._size, self._ignore_same_value = order, size, ignore_same_value
        self._accesses: dict[Manner, Accesses] = {}
        self._has_atomics = False
        self.is_inexact = False  # something was cleared against a list that had been thinned

    @cached_property
    def latest_atomics(self) -> Numbers:
        """For each cell, the source that its next atomic will have."""
        self._has_atomics = True
        return sparse_zeros(self._size, np.int32)

    def visit(
        self, visit: Visit, manner: Manner, ignored: Container[Manner], absent: Container[int]
    ) -> list[Race]:
        """Races with `ignored` manners, or over a barrier that an agent missed, are left out."""
        if manner not in self._accesses:
            keeps_values = manner.is_plain_write and self._ignore_same_value
            self._accesses[manner] = Accesses(self._size, keeps_values=keeps_values)
        rivals = [x for x in self._accesses if _conflict(x, manner) and x not in ignored]
        rivals = [each for each in rivals if not manner.may_follow(each)]
        if not manner.is_plain_write:
            self._accesses[manner].add(visit)
        races = [x for rival in rivals for x in self._races(visit, manner, rival, absent)]
        if manner.is_plain_write:
            if manner.part is Part.OWN:
                self._supersede(visit, manner, races)
            self._accesses[manner].add(visit)
            if manner in rivals and not visit.is_ascending:
                races += self._races(visit, manner, manner, absent)
        return races

    def forget_what_barriers_ordered(self, manners: list[Manner]) -> None:
        """For shared memory, which later accesses can reach only in these `manners`."""
        for earlier, accesses in list(self._accesses.items()):
            rivals = (each for each in manners if _conflict(earlier, each))
            times = (self._order.barrier_times(earlier, x, Scope.WORKGROUP) for x in rivals)
            if all(each is not None and each.min() > accesses.last_time for each in times):
                del self._accesses[earlier]

    def _supersede(self, visit: Visit, manner: Manner, races: list[Race]) -> None:
        cells = visit.cells
        if self._has_atomics:
            self.latest_atomics[cells] = -np.abs(self.latest_atomics[cells])
        if races:
            cells = cells[~np.isin(cells, cells[[each.position for each in races]])]
        for earlier, accesses in self._accesses.items():
            # A later agent could be ordered after this write, but never after a private access.
            is_private = self._order.is_barred_by_privacy(earlier, manner)
            if accesses.last_time and (manner.is_private or not is_private):
                accesses.forget(cells, visit.time)

    def _suspects(self, visit: Visit, manner: Manner, rival: Manner) -> NDArray[np.intp]:
        """The positions that the summaries do not clear."""
        order, accesses = self._order, self._accesses[rival]
        if not accesses.last_time:
            return np.zeros(0, np.intp)
        times = accesses.others_time(visit.cells, visit.agents)
        positions = np.flatnonzero(times)
        if len(positions) and accesses.keeps_values and manner.is_plain_write:
            is_same = accesses.hold_only(visit.cells[positions], visit.values[positions])
            positions = positions[~is_same]
        for scope in (Scope.WORKGROUP, Scope.SUBGROUP):
            if not len(positions):
                break
            agents = visit.agents[positions]
            cleared = order.are_together(scope, agents, accesses.extremes(visit.cells[positions]))
            if rival.mutual_scope(manner) < scope and cleared.any():
                if (until := order.barrier_times(rival, manner, scope)) is None:
                    continue
                cleared &= times[positions] < until[agents - order.history.batch.start]
            positions = positions[~cleared]
        return positions

    def _races(
        self, visit: Visit, manner: Manner, rival: Manner, absent: Container[int]
    ) -> list[Race]:
        positions = self._suspects(visit, manner, rival)
        if not len(positions):
            return []
        accesses, cells = self._accesses[rival], visit.cells[positions]
        compares_values = accesses.keeps_values and manner.is_plain_write
        crowds: dict[tuple[int, int], tuple[Knowledge, bool]] = {}
        races: list[Race] = []
        for position, listing in zip(positions.tolist(), accesses.listings(cells), strict=True):
            cell = visit.cells.item(position)
            later = Event(manner, visit.agents.item(position), visit.time)
            if listing.count > _CROWD and self._follows_all(rival, listing, later, cell, crowds):
                self.is_inexact |= accesses.is_thinned
                continue
            value = visit.values.item(position) if compares_values else None
            entries = (Event(rival, x.agent, x.time) for x in listing if x.value != value)
            if earlier := next((x for x in entries if self._is_race(x, later, cell, absent)), None):
                races.append(Race(position, earlier))
                if len(races) == MOST_COUNTED:
                    break
            else:
                self.is_inexact |= accesses.is_thinned
        return races

    def _follows_all(
        self,
        rival: Manner,
        listing: Listing,
        later: Event,
        cell: int,
        answers: dict[tuple[int, int], tuple[Knowledge, bool]],
    ) -> bool:
        """Agents that know the same share the answer, or a crowd would cost its square."""
        order = self._order
        if not order.is_possible(rival, later.manner):
            return False
        known = order.known(rival, later, None if rival.reads else Scope.DEVICE)
        key = cell, id(known)
        if key not in answers:
            answers[key] = known, all(order.covers(known, x.agent, x.time) for x in listing)
        return answers[key][1]

    def _is_race(self, earlier: Event, later: Event, cell: int, absent: Container[int]) -> bool:
        order = self._order
        distance = order.hierarchy.distance(earlier.agent, later.agent)
        if distance <= earlier.manner.mutual_scope(later.manner):
            return False
        if distance <= Scope.WORKGROUP and (earlier.agent in absent or later.agent in absent):
            return False
        return not order.holds(earlier, later) and not self._is_bridged(earlier, later, cell)

    def _is_bridged(self, write: Event, later: Event, cell: int) -> bool:
        order = self._order
        if order.is_glsl450 or not order.is_possible(write.manner, later.manner):
            return False
        if not write.manner.writes or write.manner.reference != later.manner.reference:
            return False
        for between in self._between(write, later, cell):
            # It was checked against the write in its turn, unless both are atomic.
            if write.manner.is_alike(between.manner) and not order.holds(write, between):
                continue
            distance = order.hierarchy.distance(between.agent, later.agent)
            serves_a_read = later.manner.reads and between.manner.scope >= distance
            if not (between.manner.writes or serves_a_read):
                continue
            if between.agent == later.agent or order.is_handed_over(between, later):
                return True
        return False

    def _between(self, write: Event, later: Event, cell: int) -> Iterator[Event]:
        """Coherent reads near the later access, and coherent writes near either."""
        cells: Cells = np.array([cell])
        for manner, accesses in self._accesses.items():
            if manner.scope > Scope.INVOCATION and manner.reference == write.manner.reference:
                ends = (write, later) if manner.writes else (later,)
                (listing,) = accesses.listings(cells)
                for end in ends:
                    workgroup = self._order.hierarchy.instance(end.agent, Scope.WORKGROUP)
                    assert workgroup
                    for each in listing.by(workgroup):
                        between = Event(manner, each.agent, each.time)
                        is_an_end = between in (write, later) or (
                            manner.part is not Part.OWN and each.time in (write.time, later.time)
                        )
                        if each.time >= write.time and not is_an_end:
                            yield between


def _conflict(one: Manner, other: Manner) -> bool:
    return (one.writes or other.writes) and one.mutual_scope(other) < Scope.DEVICE
