"""The state of one batch of workgroups, and of the dispatch around it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vkscope.runtime.base.rounding import divide_up, round_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.scalars import BOOL, Lanewise, Scalar
from vkscope.runtime.engines.interpreter.lanes import Arrival, Frame, Grid, Lanes, Node
from vkscope.runtime.engines.interpreter.repetition import Repetition
from vkscope.runtime.engines.interpreter.storage import (
    AliasedStorage,
    PrivateStorage,
    SharedStorage,
    Storage,
)
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor

# A region, the type it is seen as, and whether for writing. The integer is the element of a
# descriptor array, or the first device address of an allocation.
StorageKey = tuple[Region, Scalar, bool, int]

_NO_BYTES = np.zeros(0, np.uint8)


class _Writable(Protocol):
    def note_device_write(self) -> None: ...


@dataclass
class Dispatch:
    launch: Launch
    watchdog: Watchdog
    width: int  # invocations in a workgroup
    subgroup_size: int
    tables: dict[tuple[Region, Scalar], Storage]
    written: dict[int, _Writable] = field(default_factory=dict)  # by identity
    unstarted: int = 0  # workgroups

    def descriptors(self, region: Region) -> Sequence[Descriptor]:
        return self.launch.descriptors.get(region.binding, ()) if region.binding else ()

    def descriptor(self, region: Region, element: int) -> Descriptor:
        descriptors = self.descriptors(region)
        return descriptors[element] if element < len(descriptors) else None

    def bytes_of(self, region: Region, element: int, writes: bool = False) -> Lanewise:
        if region.space is Space.PUSH_CONSTANT:
            return np.frombuffer(self.launch.push_constants, np.uint8)
        if region.space is Space.DESCRIPTOR:
            source = self.descriptor(region, element)
        else:
            found = self.launch.addresses and self.launch.addresses.resolve(element)
            source = found[1] if found else None
        if source is None or isinstance(source, ImageDescriptor):
            return _NO_BYTES
        if writes:
            self.written[id(source)] = source
        return source.data


def _as_cells(data: Lanewise, scalar: Scalar) -> Lanewise:
    cells = data[: data.size - data.size % scalar.size].view(scalar.dtype)
    return cells[:: scalar.size] if scalar is BOOL else cells


def _table(region: Region, scalar: Scalar) -> Storage:
    cells = np.zeros(divide_up(region.size, scalar.size), scalar.dtype)
    for offset, content in region.contents:
        if content.dtype == scalar.dtype:
            cells[offset // scalar.size] = content
    return Storage(cells)


class Batch(dict[StorageKey, Storage]):
    """Consecutive workgroups, from number `first` of the dispatch. It maps keys to storage."""

    def __init__(self, dispatch: Dispatch, first: int, workgroups: int) -> None:
        self.dispatch, self.first, self.workgroups = dispatch, first, workgroups
        self.width = dispatch.width
        self.size = workgroups * self.width
        self.work: list[tuple[Node, Frame]] = []  # a stack: what other lanes have yet to run
        self.arrivals: dict[object, list[Arrival]] = {}  # at the end of each open block
        self.loop_lanes: dict[object, int] = {}  # how many began a retry loop's last iteration
        self._owned: dict[tuple[Region, Scalar], Storage] = {}
        self._bytes: dict[Region, Lanewise] = {}
        self.paused = False
        self.repetition = Repetition() if dispatch.launch.ends_endless_loops else None
        self.observer: Any = None  # what probes keep for this batch

    def all_lanes(self) -> Lanes:
        if self.workgroups > 1 and self.width > 1:
            return Grid(self, np.arange(self.workgroups)[:, None], np.arange(self.width))
        return Lanes(self, np.arange(self.size) if self.size > 1 else np.intp(0))

    @cached_property
    def workgroup_ids(self) -> list[Lanewise]:
        """A coordinate on which the whole batch agrees is a scalar."""
        launch, last = self.dispatch.launch, self.first + self.workgroups - 1
        coordinates: list[Any] = []
        step = 1
        for base, count in zip(launch.base, launch.groups, strict=True):
            if count == 1 or self.first // step == last // step:
                coordinates.append(np.uint32((base + self.first // step % count) % (1 << 32)))
            else:
                numbers = np.arange(self.first, last + 1) // step % count + base
                coordinates.append(
                    numbers.astype(np.uint32)[(..., None) if self.width > 1 else ...]
                )
            step *= count
        return coordinates

    def __missing__(self, key: StorageKey) -> Storage:
        region, scalar, writes, element = key
        if region.space in (Space.DESCRIPTOR, Space.DEVICE_ADDRESS, Space.PUSH_CONSTANT):
            storage = Storage(_as_cells(self.dispatch.bytes_of(region, element, writes), scalar))
        else:
            known = self.dispatch.tables if region.space is Space.TABLE else self._owned
            if (region, scalar) not in known:
                known[region, scalar] = self._allocate(region, scalar)
            storage = known[region, scalar]
        self[key] = storage
        return storage

    def _owners(self, region: Region) -> int:
        return self.size if region.space is Space.PRIVATE else self.workgroups

    def variable_bytes(self, region: Region) -> Lanewise:
        """Of an aliased region: a row for each workgroup or invocation."""
        if region not in self._bytes:
            shape = self._owners(region), round_up(region.size, 8)
            self._bytes[region] = np.zeros(shape, np.uint8)
        return self._bytes[region]

    def _allocate(self, region: Region, scalar: Scalar) -> Storage:
        length = region.size // scalar.size
        if region.space is Space.TABLE:
            return _table(region, scalar)
        owners, private = self._owners(region), region.space is Space.PRIVATE
        if region.aliased:
            cells = _as_cells(self.variable_bytes(region).reshape(-1), scalar)
            return AliasedStorage(cells, length, owners, private)
        if owners == 1:
            return Storage(np.zeros(length, scalar.dtype))
        kind = PrivateStorage if private else SharedStorage
        return kind(scalar.dtype, length, owners)
