"""What happens before what, within one dispatch.

Time counts accesses, and a *stamp* is an access's time above its lane's number in the dispatch.
An earlier access is ordered before a lane's next one by program order, by a barrier of their
workgroup or subgroup, or by a release and an acquire.

Vector clocks for a million lanes are out of reach. Instead a lane has the time up to which it has
released, the stamp of the last atomic that it has acquired, and a 64-bit digest of the addresses
that it did each through. That finds the true orderings, and now and then one too many.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.check.shadow import Integers
from vkscope.tools.check.sites import AccessSite, Touch

LANE_BITS = 32
LANE_MASK = (1 << LANE_BITS) - 1
_ACQUIRES, _RELEASES = 0x2 | 0x8 | 0x10, 0x4 | 0x8 | 0x10
_OF_DEVICE_MEMORY = 0x40 | 0x200 | 0x800
_WORKGROUP, _SUBGROUP, _INVOCATION = 2, 3, 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Of each lane: when it last read an atomic, how much of that a fence has acquired, and from where.
_SHARED_AT_BARRIERS: dict[str, np.ufunc] = {
    "seen": np.maximum,
    "acquired": np.maximum,
    "knows": np.bitwise_or,
}

Flags = NDArray[np.bool_]


class Reach(enum.IntEnum):
    NONE = 0
    SUBGROUP = 1
    WORKGROUP = 2
    DEVICE = 3

    @classmethod
    def of(cls, shader: vkscope.Shader, scope_id: int) -> Reach:
        scopes = {_WORKGROUP: cls.WORKGROUP, _SUBGROUP: cls.SUBGROUP, _INVOCATION: cls.NONE}
        return scopes.get(int(shader.constant(scope_id)), cls.DEVICE)

    @property
    def levels(self) -> slice:
        """Rows of the clocks: the first is for within a workgroup, the second for between them."""
        return slice((self > Reach.NONE) + (self is Reach.DEVICE))


@dataclass(frozen=True)
class Semantics:
    """Of a barrier or an atomic."""

    reach: Reach
    acquires: bool
    releases: bool

    @classmethod
    def of(cls, instruction: vkscope.Instruction) -> Semantics:
        shader, is_fence = instruction.function.shader, instruction.opname == "OpMemoryBarrier"
        scope, semantics = instruction.operands[not is_fence :][:2]
        reach, bits = Reach.of(shader, scope), int(shader.constant(semantics))
        if instruction.addresses:
            is_local = instruction.segment is vkscope.Segment.SHARED
        else:
            is_local = not bits & _OF_DEVICE_MEMORY
        reach = min(reach, Reach.WORKGROUP) if is_local else reach
        return cls(reach, bool(bits & _ACQUIRES), bool(bits & _RELEASES))


class Clocks:
    def __init__(self, dispatch: vkscope.Dispatch, *, synchronizes: bool) -> None:
        """`synchronizes` says that the shader has both atomics, and releases or acquires."""
        shader = dispatch.shader
        self.width, self._subgroup_size = int(np.prod(shader.local_size)), shader.subgroup_size
        self.sites: list[AccessSite] = []  # by time, less one
        self._synchronizes = synchronizes
        self._first = self._end = 0  # the batch's lanes
        self._arrays: dict[str, NDArray[Any]] = {}
        self._channels = np.uint64(1) << np.arange(64, dtype=np.uint64)

    @property
    def now(self) -> int:
        return len(self.sites)

    def begin(self, batch: vkscope.Batch) -> None:
        self._first = batch.first * self.width
        self._end = self._first + batch.workgroups * self.width

    def numbers(self, lanes: vkscope.Lanes) -> Integers:
        return lanes.index + lanes.batch.first * self.width

    def workgroup_barrier(self, arrived: Flags | None, workgroups: slice | Flags) -> None:
        """`arrived` is the batch's mask, if some of `workgroups` came only in part."""
        first, end = self._first // self.width, self._end // self.width
        self._array("barrier", end)[0, first:end][workgroups] = self.now
        if arrived is not None:
            self._grid("absent")[0, workgroups] |= ~arrived[workgroups]
        if self._synchronizes:
            for name, merge in _SHARED_AT_BARRIERS.items():
                grid = self._grid(name)
                grid[:, workgroups] = merge.reduce(grid[:, workgroups], -1, keepdims=True)

    def subgroup_barrier(self, lanes: vkscope.Lanes) -> None:
        numbers = self.numbers(lanes)
        self._array("subgroup barrier")[0, numbers] = self.now
        if self._synchronizes:
            is_first = np.diff(self._subgroup(numbers), prepend=-1) != 0
            starts, members = np.flatnonzero(is_first), is_first.cumsum() - 1
            for name, merge in _SHARED_AT_BARRIERS.items():
                array = self._array(name)
                array[:, numbers] = merge.reduceat(array[:, numbers], starts, -1)[:, members]

    def fence(self, numbers: Integers, semantics: Semantics) -> None:
        levels = semantics.reach.levels
        if self._synchronizes and semantics.releases:
            self._array("fenced")[levels, numbers] = self.now
        if self._synchronizes and semantics.acquires:
            self._array("acquired")[levels, numbers] = self._array("seen")[levels, numbers]

    def atomic(self, touch: Touch, semantics: Semantics) -> None:
        if not self._synchronizes:
            return
        numbers, levels = touch.pick(self.numbers(touch.lanes)), semantics.reach.levels
        addresses = touch.offsets.view(np.uint64) + np.uint64(touch.access.base)
        channels = (addresses * _GOLDEN >> np.uint64(58)).astype(np.intp)
        knows = self._array("knows")[0]
        if touch.site.writes:
            np.bitwise_or.at(self._channels, channels, knows[numbers].view(np.uint64))
        if touch.site.instruction.result_id:
            self._array("seen")[levels, numbers] = numbers | self.now << LANE_BITS
            knows[numbers] |= self._channels[channels].view(np.int64)
        self.fence(numbers, semantics)
        if touch.site.writes:
            self._release(numbers, np.int64(1) << channels, levels)

    def passed(self, stamps: Integers, lanes: Integers) -> Flags:
        """Whether a barrier has ordered each stamp's access before what its lane does now."""
        times, others = stamps >> LANE_BITS, stamps & LANE_MASK
        ordered = np.zeros(len(lanes), bool)
        if "barrier" in self._arrays:
            workgroups = lanes // self.width
            barriers = self._array("barrier", self._end // self.width)[0]
            ordered = (others // self.width == workgroups) & (barriers[workgroups] >= times)
        if "subgroup barrier" in self._arrays:
            barriers = self._array("subgroup barrier")[0]
            together = self._subgroup(others) == self._subgroup(lanes)
            ordered |= together & (np.minimum(barriers[others], barriers[lanes]) >= times)
        return ordered

    def unordered(self, stamps: Integers, lanes: Integers, *, atomic: bool) -> NDArray[np.intp]:
        """The positions of the stamps that nothing orders before what their lanes do now."""
        positions = np.flatnonzero((stamps != 0) & (stamps & LANE_MASK != lanes))
        if len(positions):
            positions = positions[~self.passed(stamps[positions], lanes[positions])]
        if not len(positions):
            return positions
        stamps, lanes = stamps[positions], lanes[positions]
        times, others = stamps >> LANE_BITS, stamps & LANE_MASK
        apart = others // self.width != lanes // self.width
        ordered = np.zeros(len(lanes), bool)
        if "absent" in self._arrays:  # The divergent barrier has been reported.
            absent = self._array("absent")[0]
            ordered |= ~apart & (absent[others] | absent[lanes] != 0)
        if self._synchronizes:
            level = apart.astype(np.intp)
            # An atomic needs no release: whoever acquires after it has read what it wrote.
            released = atomic or self._array("released")[level, others] >= times
            if not atomic:  # If only its latest release covers the access, that must come first.
                is_latest = self._array("released before")[level, others] < times
                stamps = np.where(is_latest, self._array("released at")[level, others], stamps)
            acquired = self._array("acquired")[level, lanes] >= stamps
            through = self._array("told")[0, others] & self._array("knows")[0, lanes] != 0
            ordered |= released & acquired & through
        return positions[~ordered]

    def _release(self, numbers: Integers, bits: Integers, levels: slice) -> None:
        """Each lane releases its own accesses, and those that a barrier put before them."""
        first, end = int(numbers[0]) // self.width, int(numbers[-1]) // self.width + 1
        span = slice(first * self.width, end * self.width)
        everyone = np.arange(span.start, span.stop)
        told = np.zeros(len(everyone), np.int64)
        told[numbers - span.start] = bits
        told = np.bitwise_or.reduce(told.reshape(-1, self.width), -1).repeat(self.width)
        self._array("told")[0, span] |= told
        met = self._array("barrier", end)[0, first:end].repeat(self.width) * (told != 0)
        if "subgroup barrier" in self._arrays:
            is_near = np.isin(self._subgroup(everyone), self._subgroup(numbers))
            met = np.maximum(met, self._array("subgroup barrier")[0, span] * is_near)
        released, fenced = self._array("released")[levels], self._array("fenced")[levels]
        latest = fenced[:, span].reshape(len(fenced), end - first, self.width).max(-1)
        covered = np.minimum(met, latest.repeat(self.width, -1))
        own = numbers - span.start
        covered[:, own] = np.maximum(covered[:, own], fenced[:, numbers])
        # Lanes take turns at an atomic, and after a barrier the first may release for them all.
        stamps = everyone - everyone % self.width * (met != 0)
        moved = covered > released[:, span]
        for name, values in (
            ("released before", released[:, span]),
            ("released at", stamps | self.now << LANE_BITS),
            ("released", covered),
        ):
            np.copyto(self._array(name)[levels, span], values, where=moved)

    def _subgroup(self, numbers: Integers) -> Integers:
        return numbers - numbers % self.width % self._subgroup_size

    def _array(self, name: str, length: int = 0) -> Integers:
        """By level and lane. It is made at its first use, and grows with the dispatch."""
        length, old = length or self._end, self._arrays.get(name)
        if old is None or old.shape[1] < length:
            levels = 2 if name.startswith(("seen", "acquired", "fenced", "released")) else 1
            self._arrays[name] = np.zeros((levels, 2 * length), np.int64)
            if old is not None:
                self._arrays[name][:, : old.shape[1]] = old
        return self._arrays[name]

    def _grid(self, name: str) -> Integers:
        """The batch's part, by level, workgroup and invocation."""
        array = self._array(name)
        return array[:, self._first : self._end].reshape(len(array), -1, self.width)
