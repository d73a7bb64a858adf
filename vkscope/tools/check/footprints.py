"""The bytes that a command has really read and written."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

import vkscope
from vkscope import Segment
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Site
from vkscope.tools.check.shadow import Gathered, Runs, sparse_zeros
from vkscope.tools.check.sites import AccessSite, Touch

_ALL_COMMANDS, _TRANSFER, _COMPUTE = 0x10000, 0x1000, 0x800
_MEMORY_READ, _MEMORY_WRITE, _SHADER_READ = 0x8000, 0x10000, 0x20
_DENSE, _PAGE = 1 << 22, 1 << 12  # cells: an access that spans more is followed by the page


class Stage(enum.Enum):
    """The bits of a stage mask that include it."""

    DRAW_INDIRECT = 0x2 | 0x8000 | _ALL_COMMANDS
    COMPUTE_SHADER = _COMPUTE | _ALL_COMMANDS
    COPY = 1 << 32 | _TRANSFER | _ALL_COMMANDS
    RESOLVE = 1 << 33 | _TRANSFER | _ALL_COMMANDS
    BLIT = 1 << 34 | _TRANSFER | _ALL_COMMANDS
    CLEAR = 1 << 35 | _TRANSFER | _ALL_COMMANDS

    def __str__(self) -> str:
        return "TRANSFER" if self.value & _TRANSFER else self.name


class Use(enum.Enum):
    """The bits of an access mask that include it."""

    INDIRECT_COMMAND_READ = 0x1 | _MEMORY_READ
    UNIFORM_READ = 0x8 | _SHADER_READ | _MEMORY_READ
    SHADER_READ = 1 << 32 | 1 << 33 | _SHADER_READ | _MEMORY_READ
    SHADER_WRITE = 0x40 | 1 << 34 | _MEMORY_WRITE
    TRANSFER_READ = 0x800 | _MEMORY_READ
    TRANSFER_WRITE = 0x1000 | _MEMORY_WRITE

    @property
    def writes(self) -> bool:
        return bool(self.value & _MEMORY_WRITE)


_TRANSFER_STAGES = {
    "vkCmdCopy": Stage.COPY,
    "vkCmdBlit": Stage.BLIT,
    "vkCmdResolve": Stage.RESOLVE,
    "vkCmdFill": Stage.CLEAR,
    "vkCmdUpdate": Stage.CLEAR,
    "vkCmdClearColor": Stage.CLEAR,
    "vkCmdClearDepth": Stage.CLEAR,
}


@dataclass(eq=False)
class Footprint:
    """One command's accesses of one sort to one allocation."""

    command: vkscope.Command
    memory: vkscope.Memory
    stage: Stage | None  # None in a render pass or a present, whose dependencies are not followed
    use: Use
    runs: Runs
    dispatch: str = ""
    extents: dict[AccessSite, tuple[int, int]] = field(default_factory=dict)  # of addresses
    is_sampled: bool = False  # It has read some of these bytes, and which is not known.

    @property
    def verb(self) -> str:
        return "write" if self.use.writes else "read"

    def site(self, address: int) -> Site:
        submission = self.command.submission
        for each, (start, end) in self.extents.items():
            if start <= address < end:
                return wording.site(self.verb, each.instruction, f"{self.dispatch}, {submission}")
        return Site(self.verb, self.command.name, actor=f"command {self.command.id}, {submission}")

    def place(self, runs: Runs) -> str:
        """Some of its bytes, in words."""
        owner = wording.owner(self.memory, runs.first, self.command)
        return f"{runs.lengths.sum():,} bytes of {owner}"


class _Marks:
    """A flag for each cell of one descriptor's range."""

    def __init__(self, address: int, size: int, unit: int) -> None:
        self._address, self._unit = address, unit
        self._flags = sparse_zeros(size // unit + 1, np.bool_)
        self._stretches = Gathered()  # of cells: no flag is set outside them
        self.extents: dict[AccessSite, tuple[int, int]] = {}

    def add(self, touch: Touch) -> None:
        cells = touch.cells(self._unit, 0)
        self._flags[cells] = True
        low, high = int(cells.min()), int(cells.max()) + 1
        if high - low <= _DENSE:
            self._stretches.add(low, high - low)
        else:
            for page in np.unique(cells // _PAGE).tolist():
                self._stretches.add(page * _PAGE, _PAGE)
        start, end = self._address + low * self._unit, self._address + high * self._unit
        old = self.extents.get(touch.site, (start, end))
        self.extents[touch.site] = min(start, old[0]), max(end, old[1])

    def runs(self) -> Runs:
        parts = [
            Runs.where(self._flags[low:high], self._address + low * self._unit, self._unit).edges
            for low, high in self._stretches.runs().edges.reshape(-1, 2).tolist()
        ]
        return Runs(np.concatenate(parts))


class Tracer:
    """Gathers the footprints of one command."""

    def __init__(self, command: vkscope.Command) -> None:
        self.command = command
        self.dispatch: vkscope.Dispatch | None = None
        self._marks: dict[tuple[vkscope.Memory, Use, int, int, int], _Marks] = {}
        self._ranges: dict[tuple[vkscope.Memory, Use], Gathered] = {}
        self._sampled: dict[vkscope.Range, AccessSite] = {}

    def sample(self, touch: Touch) -> None:
        if memory := (access := touch.access).memory:
            self._sampled.setdefault(vkscope.Range(memory, access.base, access.limit), touch.site)

    def add(self, memory: vkscope.Memory, use: Use, address: int, size: int) -> None:
        self._ranges.setdefault((memory, use), Gathered()).add(address, size)

    def touch(self, touch: Touch) -> None:
        access, site, unit = touch.access, touch.site, touch.unit
        assert access.memory
        use = Use.UNIFORM_READ if access.segment is Segment.UNIFORM else Use.SHADER_READ
        key = (
            access.memory,
            Use.SHADER_WRITE if site.writes else use,
            access.base,
            access.limit,
            unit,
        )
        if key not in self._marks:
            self._marks[key] = _Marks(access.base, access.limit, unit)
        self._marks[key].add(touch)

    def footprints(self) -> Iterator[Footprint]:
        """Reads come before writes."""
        command = self.command
        transfer = next(
            (x for n, x in _TRANSFER_STAGES.items() if command.name.startswith(n)), None
        )
        is_compute = command.name.startswith("vkCmdDispatch")
        for view, site in self._sampled.items() if is_compute else ():
            yield Footprint(
                command,
                view.memory,
                Stage.COMPUTE_SHADER,
                Use.SHADER_READ,
                Runs.of(view.address, view.size),
                str(self.dispatch),
                {site: (view.address, view.address + view.size)},
                is_sampled=True,
            )
        found: dict[tuple[vkscope.Memory, Use], Footprint] = {}
        for (memory, use), ranges in self._ranges.items():
            stage = Stage.DRAW_INDIRECT if use is Use.INDIRECT_COMMAND_READ else transfer
            found[memory, use] = Footprint(command, memory, stage, use, ranges.runs())
        for (memory, use, *_), marks in self._marks.items():
            stage = Stage.COMPUTE_SHADER if is_compute else None
            empty = Footprint(command, memory, stage, use, Runs.of(), str(self.dispatch))
            footprint = found.setdefault((memory, use), empty)
            footprint.runs |= marks.runs()
            footprint.extents |= marks.extents
        yield from sorted(found.values(), key=lambda each: each.use.writes)
