"""One run of a dispatch with its shadows, and the way of its faults to the detectors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic

import numpy as np

from vkscope.runtime.compiler.detection.accesses import binding_of
from vkscope.runtime.compiler.detection.contents import CODE_TABLE_SIZE, code_slot
from vkscope.runtime.compiler.detection.plan import Binding, Event, Extent, Plan, Role, StampFormat
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.engines.records import Records
from vkscope.runtime.observation.detection.gathering import Gathered, Key, gather
from vkscope.runtime.observation.detection.reading import Reader, code_of
from vkscope.runtime.observation.detection.shadows import Located, Shadows, Touches
from vkscope.runtime.observation.views.detector import Locate, Reach
from vkscope.runtime.observation.views.execution import Dispatch, Lanes
from vkscope.runtime.observation.views.faults import Fault
from vkscope.runtime.observation.views.memory import Memory as MemoryView
from vkscope.runtime.observation.views.reachable import Reachable
from vkscope.runtime.observation.views.shader import Instruction, Shader
from vkscope.runtime.observation.views.synchronization import Footprint
from vkscope.runtime.resources.barriers import AccessType, PipelineStage
from vkscope.runtime.resources.descriptors.descriptor import Shadow
from vkscope.runtime.resources.memory.allocation import Memory

HOLDING_SECONDS = 0.5  # A lower invocation may yet have the same fault, but the process may die.

# What tells apart faults whose engine or threads would show in a report: where their ends are.
Clash = frozenset[int]

_ACCESS_TYPES = {
    Role.READ: AccessType.SHADER_STORAGE_READ,
    Role.ATOMIC_READ: AccessType.SHADER_STORAGE_READ,
    Role.NARROW_ATOMIC_READ: AccessType.SHADER_STORAGE_READ,
    Role.UNIFORM_READ: AccessType.UNIFORM_READ,
    Role.SAMPLED_READ: AccessType.SHADER_SAMPLED_READ,
}


@dataclass
class Copies:
    """What one shader has been seen to copy to device memory that was undefined."""

    bindings: frozenset[Binding] = frozenset()
    codes: Shadow = field(default_factory=lambda: Shadow(np.zeros(CODE_TABLE_SIZE, np.uint8)))


@dataclass
class Outlet:
    """One dispatch, and how many faults of each sort all its runs have sent."""

    dispatch: Dispatch
    reachable: Reachable
    sent: dict[tuple[Event, int, int, int], int] = field(default_factory=dict)


class Attempt:
    def __init__(
        self,
        outlet: Outlet,
        plan: Callable[[], Plan],
        shadows: Shadows,
        send: Callable[[Fault], None],
    ) -> None:
        self._send_fault = send
        self._outlet, self._plan, self.shadows = outlet, plan, shadows
        self.gathered: dict[Key, Gathered] = {}
        self.touched = Touches()
        self._since = 0.0  # when the oldest record that is being held came
        self._lock = threading.Lock()
        self._has_diverged = False

    def receive(self, records: Records) -> None:
        with self._lock:
            self._since = self._since or monotonic()
            gather(records, self.gathered)

    def is_overdue(self) -> bool:
        """Asking starts the wait anew."""
        if is_overdue := bool(self._since) and monotonic() - self._since > HOLDING_SECONDS:
            self._since = 0.0
        return is_overdue

    def _of(self, *events: Event) -> dict[Key, Gathered]:
        with self._lock:
            gathered = dict(self.gathered)
        sites = self._plan().sites if gathered else ()
        return {key: each for key, each in gathered.items() if sites[key[0]].event in events}

    def clashes(self) -> dict[Key, Clash]:
        """Races and divergent barriers."""
        found = {}
        for key in self._of(Event.RACE, Event.DIVERGENCE):
            plan = self._plan()
            site = plan.sites[key[0]]
            other = plan.stamped[key[1]] if site.event is Event.RACE else site
            found[key] = frozenset((site.position, other.position))
        return found

    def has_doubtful_race(self) -> bool:
        """One that may be ordered, or whose missing link the stamps cannot name."""
        races = self._of(Event.RACE)
        return any(key[0] in self._plan().doubted for key in races) or self._is_out_of_time()

    def is_certain(self) -> bool:
        """Whether every race that it shows is one."""
        return self._plan().needs.is_exact and not self._is_out_of_time()

    def _is_out_of_time(self) -> bool:
        return any(
            self._is_on_device(key) and self._plan().stamps.is_out_of_time(each.operands[1])
            for key, each in self._of(Event.RACE).items()
        )

    def has_stray_load(self, bindings: frozenset[Binding]) -> bool:
        sites = (self._plan().sites[key[0]] for key in self._of(Event.STRAY))
        loads = (each.access for each in sites if each.access and not each.role.writes)
        return any(each.region.binding in bindings for each in loads)

    def learn_copies(self, copies: Copies) -> bool:
        """Whether there were any that could not be followed. The next run will follow them."""
        new = self._of(Event.COPIED)
        for number, tag in sorted(new):
            site = self._plan().sites[number]
            assert site.access
            copies.bindings |= {binding_of(site.access.region)}
            copies.codes.data[code_slot(site.position, tag)] = code_of(self._reader().source(tag))
        return bool(new)

    def _reader(self) -> Reader:
        outlet = self._outlet
        return Reader(self._plan(), outlet.dispatch, outlet.reachable)

    def deliver(self, withheld: Sequence[Key] = ()) -> None:
        """As much as no earlier call has, in this run of the dispatch or in another."""
        gathered, sent = self._of(*Event), self._outlet.sent
        for key in withheld:
            del gathered[key]
        counts: dict[tuple[Event, int, int, int], int] = {}
        for key, each, count in self._counted(gathered):
            site = self._plan().sites[key[0]]
            alike = site.event, site.position, site.extent, key[1]
            counts[alike] = counts.get(alike, 0) + count
            if (excess := counts[alike] - sent.get(alike, 0)) > 0:
                sent[alike] = counts[alike]
                self._send(key, each, excess, None)

    def deliver_at_once(self, records: Records, lanes: Lanes) -> None:
        """Instead of gathering them."""
        assert records.rows is not None
        if (helpers := lanes.is_helper) is not None:
            real = ~helpers[records.rows]
            if not real.any():
                return
            columns = records.numbers, records.workgroups, records.invocations, records.operands
            numbers, workgroups, invocations, operands = (each[real] for each in columns)
            records = Records(numbers, workgroups, invocations, operands, None, records.rows[real])
        gathered: dict[Key, Gathered] = {}
        gather(records, gathered)
        if self._plan().sites[records.numbers.item(0)].event is Event.COPIED:
            self.gathered |= gathered
        for key, each, count in self._counted(gathered):
            self._send(key, each, count, lanes)

    def _counted(self, gathered: dict[Key, Gathered]) -> list[tuple[Key, Gathered, int]]:
        """Invocations that disagree on their barriers disagree on what those order."""
        events = {key: self._plan().sites[key[0]].event for key in sorted(gathered)}
        self._has_diverged |= Event.DIVERGENCE in events.values()
        found = []
        for key, event in events.items():
            each = gathered[key]
            if event is Event.DIVERGENCE:
                found.append((key, each, max(1, round(each.shares))))
            elif not (event is Event.RACE and self._has_diverged and self._is_near(key, each)):
                found.append((key, each, each.count))
        return found

    def _is_near(self, key: Key, race: Gathered) -> bool:
        """Whether it is within one workgroup."""
        theirs, ours = (each >> StampFormat.WORKGROUP_SHIFT for each in race.operands[:2])
        return theirs == ours or not self._is_on_device(key)

    def _is_on_device(self, key: Key) -> bool:
        access = self._plan().sites[key[0]].access
        return bool(access and access.region.space is not Space.SHARED)

    def _send(self, key: Key, gathered: Gathered, count: int, lanes: Lanes | None) -> None:
        if fault := self._reader().fault(key, gathered, count, lanes):
            self._send_fault(fault)

    def footprints(self, view_of: Callable[[Memory], MemoryView]) -> list[tuple[Footprint, Locate]]:
        if self.touched.footprints is not None:
            return self.touched.footprints
        shader = self._outlet.dispatch.shader
        found: list[tuple[Footprint, Locate]] = []
        stage = PipelineStage[f"{shader.stage.name}_SHADER"]
        for each in self.touched:
            role = each.plane.role
            access = _ACCESS_TYPES.get(role, AccessType.SHADER_STORAGE_WRITE)
            is_read = shader.instruction_at(each.extents[0].extent.position).opname == "OpImageRead"
            if is_read and stage is PipelineStage.FRAGMENT_SHADER:
                access |= AccessType.INPUT_ATTACHMENT_READ
            memory = view_of(each.part.memory)
            footprint = Footprint(memory, each.spans, stage, access, role.is_atomic)
            found.append((footprint, partial(_locate, shader, each.extents)))
        self.touched.footprints = found
        return found

    def reaches(self) -> list[Reach]:
        at, reachable = self._outlet.dispatch.shader.instruction_at, self._outlet.reachable
        found = []
        for position, writes, addresses, pointers in self.touched.reached:
            ends = (reachable.allocation_at(x) for x in (addresses.start, addresses.stop - 1))
            first, last = (each.memory if each else None for each in ends)
            found.append(Reach(at(position), writes, addresses, pointers, (first, last)))
        return found


def _locate(shader: Shader, extents: list[Located], address: int) -> Instruction:
    """The bounds of several lines may hold the address, as with members of an array's elements."""
    bounds: dict[Extent, tuple[int, int]] = {}  # whichever threads made the accesses
    for start, end, extent in extents:
        low, high = bounds.get(extent, (start, end))
        bounds[extent] = min(low, start), max(high, end)

    def doubt(extent: Extent) -> tuple[bool, bool, bool, int]:
        start, end = bounds[extent]
        is_edge = address in (start, end - extent.size)  # which it has surely accessed
        is_in_step = not extent.period or (address - start) % extent.period < extent.size
        return not start <= address < end, not is_edge, not is_in_step, end - start

    return shader.instruction_at(min(bounds, key=doubt).position)
