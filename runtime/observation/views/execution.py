"""A running shader, lane-wide: its dispatch, the batch in hand, and the lanes at a call."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.compiler.ir.stages import HELPER, Slot, Stage, StageInput
from vkscope.runtime.engines.interpreter import batch as engine
from vkscope.runtime.engines.interpreter import lanes as engine_lanes
from vkscope.runtime.engines.interpreter import measuring
from vkscope.runtime.engines.interpreter.stages import StageBatch
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.views.arguments import ProfileSlot
from vkscope.runtime.observation.views.memories import (
    BatchVariables,
)
from vkscope.runtime.observation.views.reachable import Described, Reachable
from vkscope.runtime.observation.views.shader import Shader
from vkscope.runtime.observation.views.synchronization import Command, Object, Range
from vkscope.runtime.observation.views.types import Symbol

_serials = itertools.count(1)


class _Profile(dict[ProfileSlot, NDArray[Any]]):
    def __missing__(self, slot: ProfileSlot) -> NDArray[Any]:
        return self.setdefault(slot, np.zeros(slot.shape, slot.dtype))


class Dispatch:
    """One execution of a shader."""

    def __init__(
        self, shader: Shader, launch: Launch, reachable: Reachable, command: Command | None
    ) -> None:
        self._reachable = reachable
        self.id = next(_serials)  # counts dispatches in this process, from 1
        self.shader = shader
        self.command = command
        self.groups, self.base = launch.groups, launch.base
        self.features = launch.features  # those that the application enabled, by name
        self.profile: Mapping[ProfileSlot, NDArray[Any]] = _Profile()

    @property
    def push_constants(self) -> Range:
        return self._reachable.push_constants

    @property
    def bindings(self) -> dict[tuple[int, int], tuple[Range | None, ...]]:
        """By set and binding. None is a sampler, or a null or unwritten descriptor."""
        return self._reachable.bindings

    @cached_property
    def descriptors(self) -> Described:
        """What `bindings` has, with images, views and samplers."""
        return self._reachable.described(self.shader.descriptor_types)

    @property
    def addressable_buffers(self) -> tuple[Object, ...]:
        """The live buffers in memory that has device addresses."""
        return self._reachable.addressable_buffers()

    @property
    def pushed(self) -> Spans:
        """The offsets of the push constants that have been given a value."""
        return self._reachable.pushed()

    def __str__(self) -> str:
        return f"dispatch {self.id} of {self.shader}"


class Batch:
    """Consecutive workgroups that run together, from start to end, before the next begin."""

    def __init__(self, dispatch: Dispatch, batch: engine.Batch, variables: BatchVariables) -> None:
        self._batch, self._variables = batch, variables
        self.dispatch = dispatch
        self.first = batch.first  # the number of its first workgroup: x counts fastest
        self.workgroups = batch.workgroups
        self.width = batch.width  # invocations in a workgroup
        if dispatch.shader.stage is Stage.FRAGMENT:  # whose number is not known in advance
            dispatch.groups = self.first + self.workgroups, 1, 1

    @cached_property
    def lanes(self) -> Lanes:
        """All its invocations."""
        return Lanes(self._batch.all_lanes(), self)

    def contents(self, symbol: Symbol) -> NDArray[np.uint8]:
        """A live view of a variable's bytes: a row for each workgroup, or for each invocation."""
        if (rows := self._variables.rows(symbol.id)) is None:
            raise ValueError(f"{symbol} is not a shared or private variable that was exposed")
        return read_only(rows[:, : symbol.type.size])

    def suspended(self) -> AbstractContextManager[None]:
        """Within this, the dispatch's timeout does not run and its progress line is gone."""
        return self._batch.dispatch.watchdog.suspended()


def _coordinates(numbers: Lanewise, extent: tuple[int, int, int]) -> list[Lanewise]:
    """Each has the shape of `numbers`, or is a scalar."""
    coordinates: list[Any] = []
    for side in extent:
        if side > 1:
            numbers, remainder = np.divmod(numbers, side)
        coordinates.append(remainder if side > 1 else np.intp(0))
    return coordinates


class Lanes:
    """The invocations that are active at a call, in order of workgroup and then of local index.

    Each array here, like each argument of the call, has one row for each of them.
    """

    def __init__(self, lanes: engine_lanes.Lanes, batch: Batch) -> None:
        self._lanes = lanes
        self.count = lanes.count
        # As a table whose rows differ only in their workgroup. A compact array broadcasts to it.
        self.shape = measuring.table_shape(lanes)
        self.batch = batch

    @property
    def dispatch(self) -> Dispatch:
        return self.batch.dispatch

    @cached_property
    def index(self) -> NDArray[np.intp]:
        """Within the batch: the positions of the mask's true elements."""
        return read_only(self._lanes.spread(self._lanes.ids))

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """Which invocations of the batch these are, by workgroup and local index."""
        mask = np.zeros((self.batch.workgroups, self.batch.width), bool)
        mask.reshape(-1)[self.index] = True
        return mask

    @cached_property
    def workgroup(self) -> NDArray[np.intp]:
        """Within the batch."""
        return read_only(self._lanes.spread(self._lanes.workgroup))

    @cached_property
    def local_index(self) -> NDArray[np.intp]:
        return read_only(self._lanes.spread(self._lanes.invocation))

    @cached_property
    def local_id(self) -> NDArray[np.intp]:
        return self._rows(self._local_id)

    @cached_property
    def workgroup_id(self) -> NDArray[np.intp]:
        return self._rows(self._workgroup_id)

    @cached_property
    def global_id(self) -> NDArray[np.intp]:
        axes = zip(self._workgroup_id, self.dispatch.shader.local_size, self._local_id, strict=True)
        return self._rows([workgroup * size + local for workgroup, size, local in axes])

    @cached_property
    def subgroup_starts(self) -> NDArray[np.intp]:
        """The column of `shape` at which the active lanes of each subgroup begin."""
        return read_only(measuring.subgroup_starts(self._lanes))

    @cached_property
    def subgroup_id(self) -> NDArray[np.intp]:
        """Within the workgroup."""
        size = self.dispatch.shader.subgroup_size
        return read_only(self._lanes.spread(self._lanes.invocation // size))

    # Ids are worked out in the engine's narrow shapes, and spread over the lanes only at the end.

    @property
    def _local_id(self) -> list[Lanewise]:
        return _coordinates(self._lanes.invocation, self.dispatch.shader.local_size)

    @property
    def _workgroup_id(self) -> list[Lanewise]:
        numbers = _coordinates(self._lanes.workgroup + self.batch.first, self.dispatch.groups)
        return [each + base for each, base in zip(numbers, self.dispatch.base, strict=True)]

    def _rows(self, axes: list[Lanewise]) -> NDArray[np.intp]:
        planes = np.empty((3, *self._lanes.shape), np.intp)
        planes[0], planes[1], planes[2] = axes
        return planes.reshape(3, -1).T

    @cached_property
    def vertex_index(self) -> NDArray[np.intp] | None:
        """None unless this is a vertex shader, as for `instance_index`."""
        return self._built_in(Stage.VERTEX, Slot("VertexIndex"), np.intp)

    @cached_property
    def instance_index(self) -> NDArray[np.intp] | None:
        return self._built_in(Stage.VERTEX, Slot("InstanceIndex"), np.intp)

    @cached_property
    def pixel(self) -> NDArray[np.intp] | None:
        """Its x and y. None unless this is a fragment shader, as for `is_helper`."""
        x, y = (self._built_in(Stage.FRAGMENT, Slot("FragCoord", n), np.intp) for n in range(2))
        return None if x is None or y is None else np.stack([x, y], axis=-1)

    @cached_property
    def is_helper(self) -> NDArray[np.bool_] | None:
        """Whether it runs only for the sake of its quad: it is uncovered, or was demoted."""
        return self._built_in(Stage.FRAGMENT, HELPER, np.bool_)

    def describe(self, row: int) -> str:
        """One of the lanes, as messages name it."""
        if self.pixel is not None:
            return "pixel ({},{})".format(*self.pixel[row])
        if self.vertex_index is not None and self.instance_index is not None:
            return f"vertex {self.vertex_index[row]} of instance {self.instance_index[row]}"
        return "invocation ({},{},{})".format(*self.global_id[row])

    def _built_in(self, stage: Stage, slot: Slot, dtype: type) -> NDArray[Any] | None:
        lanes = self._lanes
        if self.dispatch.shader.stage is not stage or not isinstance(lanes.batch, StageBatch):
            return None
        value = lanes.batch.invocations.read(StageInput(slot), lanes.batch.rows(lanes))
        return np.broadcast_to(value.astype(dtype), self.count)


def compact(value: Lanewise) -> NDArray[Any]:
    """The engine's value in two dimensions, still in its smallest shape."""
    return read_only(value if value.ndim == 2 else np.asarray(value).reshape(1, -1))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """The engine shares its arrays, and counts on their never changing."""
    view = array.view()
    view.flags.writeable = False
    return view
