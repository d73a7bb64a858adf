"""Dispatches. Each keeps what was bound when it was recorded, and reads the sets as it executes."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vkscope.runtime.base.errors import LimitError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_WORKGROUP_COUNT
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.commands.bound import Bound, Triple
from vkscope.runtime.engines.native.executable import Job
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.memory.allocation import MemoryRange

INDIRECT_ARGUMENTS = struct.Struct("=3I")
_LEAST_LIMIT = min(MAX_WORKGROUP_COUNT)


@dataclass(slots=True)
class _Plan:
    made_for: tuple[object, ...]
    jobs: Sequence[Job]


class ComputeState(Bound[ComputePipeline]):
    """Of one command, whose plan it keeps until one of the sets is updated."""

    _jobs: Sequence[Job] | None = None
    _updates = 0

    def jobs(self, context: Context, groups: Triple, base: Triple) -> Sequence[Job] | None:
        updates = 0
        for each in self.sets.values():
            updates += each.updates
        if self._jobs is not None and self._updates == updates:
            return self._jobs
        self._jobs, self._updates = None, updates  # Planning may fail.
        if len(self.sets) != 1:
            self._jobs = self._plan(context, groups, base)
            return self._jobs
        # Applications record the same dispatches afresh for each frame, with sets that they keep.
        (only,) = self.sets.values()
        inputs = updates, self.pipeline, groups, base, self.push_constants, self.table
        if isinstance(last := only.last_plan, _Plan) and last.made_for == inputs:
            self._jobs = last.jobs
        else:
            self._jobs = self._plan(context, groups, base)
            only.last_plan = _Plan(inputs, self._jobs) if self._jobs else None
        return self._jobs

    def _plan(self, context: Context, groups: Triple, base: Triple) -> Sequence[Job] | None:
        if not all(groups):
            return ()
        job = self.pipeline.job(self.prepare(context, groups, base))
        return (job,) if job else None

    def launch(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> None:
        if all(groups):
            self.pipeline.dispatch(self.prepare(context, groups, base), context.events)


@frozen
class ComputeCommand(Command):
    state: ComputeState

    def uses(self) -> Iterator[Named]:
        return self.state.uses()

    def declared_layouts(self) -> Sequence[DeclaredLayout]:
        return self.state.declared_layouts()


@frozen
class Dispatch(ComputeCommand):
    name = "vkCmdDispatch"
    groups: Triple
    base: Triple = (0, 0, 0)

    def __post_init__(self) -> None:
        if sum(self.groups, sum(self.base)) > _LEAST_LIMIT:
            _check_groups(self.state.pipeline, self.groups, self.base)

    def jobs(self, context: Context) -> Sequence[Job] | None:
        return self.state.jobs(context, self.groups, self.base)

    def execute(self, context: Context) -> None:
        self.state.launch(context, self.groups, self.base)


@frozen
class DispatchBase(Dispatch):
    name = "vkCmdDispatchBase"


@frozen
class DispatchIndirect(ComputeCommand):
    name = "vkCmdDispatchIndirect"
    arguments: MemoryRange

    def uses(self) -> Iterator[Named]:
        yield from self.state.uses()
        yield from self.arguments.uses()

    def execute(self, context: Context) -> None:
        context.events.indirect_load(self.arguments)
        groups = INDIRECT_ARGUMENTS.unpack(self.arguments.data.tobytes())
        pipeline = self.state.pipeline
        _check_groups(pipeline, groups, (0, 0, 0))
        if pipeline.inspect_indirect:
            pipeline.inspect_indirect(groups)
        self.state.launch(context, groups)


def _check_groups(pipeline: ComputePipeline, groups: Triple, base: Triple) -> None:
    for axis, count, first, limit in zip("xyz", groups, base, pipeline.max_groups, strict=True):
        if (end := first + count) > limit:
            raise LimitError(
                f"a dispatch reaches {end} workgroups in {axis}, and the limit is {limit}",
                "maxComputeWorkGroupCount",
                end,
            )
