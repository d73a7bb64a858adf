"""The races of one dispatch: from the calls in its shader to findings."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Scope, Segment
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.memory_model.advice import Advice, End
from vkscope.tools.check.memory_model.diagnosis import Link, diagnose
from vkscope.tools.check.memory_model.history import History
from vkscope.tools.check.memory_model.locations import MOST_COUNTED, Locations, Race
from vkscope.tools.check.memory_model.operations import Form, Hierarchy, Manner, Operation, Part
from vkscope.tools.check.memory_model.order import Event, Order
from vkscope.tools.check.memory_model.sites import Call, Layout, Plan, Rows, Site, agents_of
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import subject

_MOST_FRAGMENT_SUBGROUPS = 1 << 24  # Their number is not known in advance.
_IN_A_DRAW = (
    "nothing orders the invocations of a draw, not even at one pixel: "
    "use atomics, or give each a place of its own"
)


class DispatchRaces:
    def __init__(
        self, reporter: Reporter, dispatch: vkscope.Dispatch, plan: Plan, *, ignore_same_value: bool
    ) -> None:
        self._reporter, self._dispatch, self._plan = reporter, dispatch, plan
        self._ignore_same_value = ignore_same_value
        shader = dispatch.shader
        self._hierarchy = Hierarchy(math.prod(shader.local_size), shader.subgroup_size)
        self._history = History(self._hierarchy)
        is_fragment = shader.stage is vkscope.Stage.FRAGMENT
        self._order = Order(
            self._history,
            plan.operations,
            _MOST_FRAGMENT_SUBGROUPS if is_fragment else math.prod(dispatch.groups),
            is_glsl450=not shader.has_vulkan_memory_model,
        )
        self._batch: vkscope.Batch | None = None
        self._shared: dict[Hashable, Locations] = {}
        self._device: dict[Hashable, Locations] = {}
        self._absent: set[int] = set()  # from a barrier, which has been reported
        self._writable: dict[tuple[int, int], bool] = {}
        self._sites: list[Site | None] = []  # by time
        self._counts: Counter[tuple[Site, Manner]] = Counter()
        self._counted_out: defaultdict[Site, set[Manner]] = defaultdict(set)
        self._has_given_up = False

    def barrier(self, instruction: vkscope.Instruction, lanes: vkscope.Lanes) -> None:
        if not self._goes_on(instruction, lanes):
            return
        agents, is_for_workgroups = agents_of(lanes), False
        for each in self._plan.barriers[instruction]:
            self._history.barrier(each, agents)
            is_for_workgroups |= each.form is Form.MEETING and each.scope is Scope.WORKGROUP
        if is_for_workgroups and lanes.count < len(self._history.batch):
            missing = ~lanes.mask & lanes.mask.any(1, keepdims=True)
            self._absent.update((np.flatnonzero(missing) + self._history.batch.start).tolist())
        elif is_for_workgroups:
            for locations in self._shared.values():
                locations.forget_what_barriers_ordered(self._plan.shared_manners)

    def call(
        self, site: Site, access: vkscope.Access, rows: Rows | None, stored: NDArray[Any] | None
    ) -> Call | None:
        """None if nothing could race with it."""
        unit = self._plan.unit_of(access)
        if not self._goes_on(site.instruction, access.lanes):
            return None
        if access.segment is Segment.SHARED:
            cells = math.ceil(self._plan.shared_sizes[access.base] / unit)
            return Call(site, access, rows, Layout(unit, 0, cells), stored)
        if access.memory and (site.writes or self._may_be_written(access)):
            return Call(site, access, rows, Layout(unit, access.base - access.memory.base), stored)
        return None

    def access(self, call: Call, atomic: Operation | None) -> None:
        site, access, history = call.site, call.access, self._history
        # Within a buffer, every device address is one reference.
        reference = (access.symbol.binding, access.element) if access.symbol else "address"
        is_shared = access.segment is Segment.SHARED
        manner = site.manner(None if is_shared else reference, access.size, atomic)
        locations = self._locations(call)
        if atomic:
            latest = locations.latest_atomics
            history.atomic(atomic, manner, call.lane_agents, call.first_cells, latest)
        else:
            history.tick()
        call.time = history.now
        self._sites += [None] * (call.time - len(self._sites)) + [site]
        if races := locations.visit(call, manner, self._counted_out[site], self._absent):
            self._report(call, manner, races)
        if site.is_cooperative:
            call, manner = call.by_neighbours(), manner._replace(part=Part.NEIGHBOUR)
            more = locations.visit(call, manner, self._counted_out[site], self._absent)
            if more and not races:
                self._report(call, manner, more)
        if locations.is_inexact:
            locations.is_inexact = False
            self._note_thinning(call)

    def _goes_on(self, instruction: vkscope.Instruction, lanes: vkscope.Lanes) -> bool:
        if self._has_given_up:
            return False
        if (batch := lanes.batch) is not self._batch:
            self._batch, self._shared, self._absent = batch, {}, set()
            first = batch.first * batch.width
            self._order.begin_batch(range(first, first + batch.workgroups * batch.width))
        if self._history.is_full:
            self._has_given_up = True
            message = "data races went unchecked from here on: too many atomics and barriers"
            advice = "check a smaller dispatch"
            self._report_limit(instruction, lanes, message, advice, is_note=False)
        return not self._has_given_up

    def _may_be_written(self, access: vkscope.Access) -> bool:
        if (key := (access.base, access.limit)) not in self._writable:
            self._writable[key] = self._plan.may_write(self._dispatch, *key)
        return self._writable[key]

    def _locations(self, call: Call) -> Locations:
        access, layout = call.access, call.layout
        key: Hashable
        if access.segment is Segment.SHARED:
            table, key = self._shared, access.base
            size = layout.cells_per_workgroup * access.lanes.batch.workgroups
        else:
            assert access.memory
            table, key = self._device, (access.memory, layout.unit)
            size = access.memory.size // layout.unit + 1
        if key not in table:
            table[key] = Locations(self._order, size, ignore_same_value=self._ignore_same_value)
        return table[key]

    def _report(self, call: Call, manner: Manner, races: list[Race]) -> None:
        self._reporter.blamed.add(subject(call.access))
        by_site: dict[Site, dict[int, tuple[Event, Event]]] = {}
        for position, earlier in races:
            other = self._sites[earlier.time]
            assert other
            later = Event(manner, call.agents.item(position), call.time)
            by_site.setdefault(other, {}).setdefault(call.row_of(position), (earlier, later))
            self._counts[call.site, earlier.manner] += 1
            if self._counts[call.site, earlier.manner] >= MOST_COUNTED:
                self._counted_out[call.site].add(earlier.manner)
        for other, by_row in by_site.items():
            rows = np.array(sorted(by_row))
            describe = partial(self._describe, call, other, sorted(by_row.items()))
            key = call.site, other
            self._reporter.in_shader(Kind.DATA_RACE, key, call.access.lanes, rows, describe)

    def _describe(
        self, call: Call, other: Site, pairs: list[tuple[int, tuple[Event, Event]]], position: int
    ) -> Finding:
        row, (earlier, later) = pairs[position]
        first = End(other.instruction, earlier.manner, wording.VERBS[other.kind])
        second = End(call.site.instruction, later.manner, wording.VERBS[call.site.kind])
        message = wording.race(wording.target(call.access, row), second.verb, first.verb)
        gaps = diagnose(self._order, earlier, later)
        if not wording.is_compute(shader := self._dispatch.shader):
            sites = (
                wording.site(second.verb, second.instruction, call.access.lanes.describe(row)),
                wording.site(first.verb, first.instruction, f"another {shader.stage}"),
            )
            is_unordered = any(gap.link is Link.SYNCHRONIZATION for gap in gaps)
            advice = Advice(first, second, Scope.DEVICE)
            text, keys = _IN_A_DRAW if is_unordered else advice.on(gaps), advice.causes(gaps)
            return Finding(Kind.DATA_RACE, message, sites, text, str(self._dispatch), causes=keys)
        distance = self._hierarchy.distance(earlier.agent, later.agent)
        advice, context = Advice(first, second, distance), str(self._dispatch)
        if distance < Scope.DEVICE:
            context = f"{self._workgroup(later.agent)}, {context}"
        return Finding(
            Kind.DATA_RACE,
            message,
            tuple(
                wording.site(end.verb, end.instruction, self._actor(event.agent, distance))
                for end, event in ((second, later), (first, earlier))
            ),
            advice.on(gaps),
            context,
            causes=advice.causes(gaps),
        )

    def _workgroup(self, agent: int) -> str:
        return wording.workgroup(self._dispatch, agent // self._hierarchy.width)

    def _actor(self, agent: int, distance: Scope) -> str:
        local_id = wording.triple(agent % self._hierarchy.width, self._dispatch.shader.local_size)
        if distance is Scope.DEVICE:
            return f"invocation {local_id} of {self._workgroup(agent)}"
        return f"invocation {local_id}"

    def _note_thinning(self, call: Call) -> None:
        message = "this access was checked against only some of the invocations that came before it"
        advice = "too many shared these locations to remember them all: check a smaller dispatch"
        self._report_limit(call.site.instruction, call.access.lanes, message, advice, is_note=True)

    def _report_limit(
        self,
        instruction: vkscope.Instruction,
        lanes: vkscope.Lanes,
        message: str,
        advice: str,
        *,
        is_note: bool,
    ) -> None:
        def describe(row: int) -> Finding:
            where = (wording.site("limit", instruction),)
            context = wording.context(lanes, row)
            return Finding(Kind.DATA_RACE, message, where, advice, context, is_note=is_note)

        key = instruction, message
        self._reporter.in_shader(Kind.DATA_RACE, key, lanes, np.zeros(1, np.intp), describe)
