"""What is known of a shader's accesses before it runs, and of each call's as it does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.check.memory_model import operations
from vkscope.tools.check.memory_model.history import Cells, Numbers
from vkscope.tools.check.memory_model.operations import Manner, Operation, Part
from vkscope.tools.check.sites import AccessSite

Rows = NDArray[np.intp]

_SHARED_BY_AGENTS = (Segment.STORAGE, Segment.UNIFORM, Segment.IMAGE, Segment.SHARED)
_WORD = 4
_MIXER = np.int64(0x2545F4914F6CDD1D)


class Site(AccessSite):
    def __init__(
        self,
        instruction: vkscope.Instruction,
        address: vkscope.AddressOf,
        coherence: vkscope.Coherence,
    ) -> None:
        super().__init__(instruction, address)
        self._coherence = coherence
        self.operations = operations.of_atomic(instruction) if self.kind == "atomic" else ()

    def manner(self, reference: Hashable, size: int, atomic: Operation | None) -> Manner:
        return Manner(
            reference,
            operations.storage_class(self.segment),
            reads=atomic.reads if atomic else not self.writes,
            writes=atomic.writes if atomic else self.writes,
            scope=self._coherence.scope,
            is_private=self._coherence.is_private,
            atomic_size=size if atomic else 0,
            classes=atomic.classes if atomic else frozenset(),
            part=Part.HOLDER if self.is_cooperative else Part.OWN,
        )


class Plan:
    def __init__(self, shader: vkscope.Shader) -> None:
        self.sites = [
            Site(each, address, coherence)
            for each in shader.instructions
            for address, coherence in zip(each.addresses, each.coherence, strict=True)
            if address.kind != "sample" and shader.segment_of(address.id) in _SHARED_BY_AGENTS
        ]
        self.barriers = {
            each: operations.of_barrier(each)
            for each in shader.instructions
            if each.synchronization and not each.addresses
        }
        groups = [*self.barriers.values(), *(each.operations for each in self.sites)]
        self.operations = list(dict.fromkeys(each for group in groups for each in group))
        shared = [each for each in self.sites if each.segment is Segment.SHARED]
        device = [each for each in self.sites if each.segment is not Segment.SHARED]
        self.shared_unit, self.device_unit = _unit(shared), _unit(device)
        self.shared_manners = list(
            dict.fromkeys(
                each.manner(None, each.unit, atomic)
                for each in shared
                for atomic in each.operations or (None,)
            )
        )
        self._written = {each.symbol for each in device if each.writes}
        # Blocks of shared memory alias, and all start at address 0.
        self.shared_sizes: dict[int, int] = {}
        for symbol in sorted(shader.symbols.values(), key=lambda each: each.type.size):
            if symbol.segment is Segment.SHARED:
                self.shared_sizes[symbol.address] = symbol.type.size

    @property
    def may_race(self) -> bool:
        """Some access writes, and some is no atomic."""
        writes = any(each.writes for each in self.sites)
        return writes and any(not each.operations for each in self.sites)

    def may_write(self, dispatch: vkscope.Dispatch, start: int, size: int) -> bool:
        return None in self._written or any(
            each and each.address < start + size and start < each.address + each.size
            for symbol in self._written
            if symbol and symbol.binding
            for each in dispatch.bindings.get(symbol.binding, ())
        )

    def unit_of(self, access: vkscope.Access) -> int:
        """The bytes in a cell. Nothing but a texel buffer can share texels' memory."""
        if access.segment is Segment.SHARED:
            return self.shared_unit
        if access.segment is not Segment.IMAGE:
            return self.device_unit
        texel = access.size & -access.size
        return min(texel, self.device_unit) if access.is_texel_buffer else texel


def _unit(sites: list[Site]) -> int:
    """The least that any of them writes, or accesses atomically."""
    changing = (each for each in sites if each.fields and (each.writes or each.operations))
    return min((each.unit for each in changing), default=_WORD)


@dataclass(frozen=True)
class Layout:
    """How offsets from an access's base become cells."""

    unit: int
    start: int
    cells_per_workgroup: int = 0  # of shared memory


class Call:
    """Some lanes of one access. Its arrays are worked out only if they are needed."""

    def __init__(
        self,
        site: Site,
        access: vkscope.Access,
        rows: Rows | None,
        layout: Layout,
        stored: NDArray[Any] | None,
    ) -> None:
        """`rows` are the lanes that count, unless all do."""
        self.site, self.access, self.time = site, access, 0
        self._rows, self.layout, self._stored = rows, layout, stored
        fields = site.fields or ((0, access.size),)
        self._parts = [at + n for at, size in fields for n in range(0, size, layout.unit)]

    def only(self, chosen: NDArray[np.bool_]) -> Call:
        rows = np.flatnonzero(chosen) if self._rows is None else self._rows[chosen]
        return Call(self.site, self.access, rows, self.layout, self._stored)

    def by_neighbours(self) -> Call:
        call = Call(self.site, self.access, self._rows, self.layout, self._stored)
        call.time, call.lane_agents = self.time, self.lane_agents ^ 1
        return call

    def pick(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a row for each active lane, to one for each that counts."""
        return values if self._rows is None else values[self._rows]

    def row_of(self, position: int) -> int:
        """The lane at a position among the cells."""
        lane = position // len(self._parts)
        return lane if self._rows is None else int(self._rows[lane])

    @cached_property
    def lane_agents(self) -> Numbers:
        return self.pick(agents_of(self.access.lanes))

    @cached_property
    def first_cells(self) -> Cells:
        return self.cells[:: len(self._parts)]

    @cached_property
    def cells(self) -> Cells:
        layout = self.layout
        offsets = self.pick(self.access.offsets).view(np.int64) + layout.start
        cells: Cells = (offsets[:, None] + self._parts) // layout.unit
        if layout.cells_per_workgroup:
            cells += self.pick(self.access.lanes.workgroup)[:, None] * layout.cells_per_workgroup
        return cells.ravel()

    @cached_property
    def agents(self) -> Numbers:
        return self.lane_agents.repeat(len(self._parts))

    @cached_property
    def is_ascending(self) -> bool:
        """If so, no two lanes share a cell."""
        return bool((self.cells[1:] > self.cells[:-1]).all())

    @cached_property
    def values(self) -> Cells:
        """A digest of what each lane stores. One that is not known is unlike any other."""
        if self._stored is None:
            return self.agents.astype(np.int64) | self.time << 32
        data = np.ascontiguousarray(self.pick(self._stored)).view(np.uint8)
        data = data.reshape(len(self.lane_agents), -1)
        digests: Cells = data @ np.full(data.shape[1], _MIXER).cumprod()
        return digests.repeat(len(self._parts))


def agents_of(lanes: vkscope.Lanes) -> Numbers:
    return (lanes.index + lanes.batch.first * lanes.batch.width).astype(np.int32)


def turns_of_exchange(
    call: Call, old: NDArray[Any], value: NDArray[Any], comparator: NDArray[Any]
) -> Iterator[tuple[Call, Operation]]:
    """The lanes of a compare-exchange in the order that they went, each with what it did."""
    old, value, comparator = map(call.pick, (old, value, comparator))
    success, failure = call.site.operations
    succeeded = old == comparator
    changed = succeeded & (value != old)
    too_late = np.zeros(len(old), bool)
    if changed.any() and not succeeded.all():
        cells, order = np.unique(call.first_cells[changed], return_index=True)
        winner = np.minimum(cells.searchsorted(call.first_cells), len(cells) - 1)
        too_late = (cells[winner] == call.first_cells) & (old != old[changed][order][winner])
    for chosen, operation in (
        (~succeeded & ~too_late, failure),
        (succeeded & ~changed, success),
        (changed, success),
        (~succeeded & too_late, failure),
    ):
        if chosen.any():
            yield call.only(chosen), operation
