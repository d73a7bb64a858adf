"""Dispatches. Each keeps what was bound when it was recorded, and reads the sets as it executes."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_WORKGROUP_COUNT
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.commands.bound import Bound, Triple
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.resources.memory.allocation import MemoryRange

INDIRECT_ARGUMENTS = struct.Struct("=3I")


class ComputeState(Bound[ComputePipeline]):
    def launch(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> None:
        if all(groups):
            self.pipeline.dispatch(self.prepare(context, groups, base), context.events)


@dataclass(frozen=True)
class ComputeCommand(Command):
    state: ComputeState

    def uses(self) -> Iterator[Named]:
        return self.state.uses()


@dataclass(frozen=True)
class Dispatch(ComputeCommand):
    name = "vkCmdDispatch"
    groups: Triple
    base: Triple = (0, 0, 0)

    def __post_init__(self) -> None:
        _check_groups(self.groups, self.base)

    def execute(self, context: Context) -> None:
        self.state.launch(context, self.groups, self.base)


@dataclass(frozen=True)
class DispatchBase(Dispatch):
    name = "vkCmdDispatchBase"


@dataclass(frozen=True)
class DispatchIndirect(ComputeCommand):
    name = "vkCmdDispatchIndirect"
    arguments: MemoryRange

    def uses(self) -> Iterator[Named]:
        yield from self.state.uses()
        yield from self.arguments.uses()

    def execute(self, context: Context) -> None:
        context.events.indirect_load(self.arguments)
        groups = INDIRECT_ARGUMENTS.unpack(self.arguments.data.tobytes())
        _check_groups(groups, (0, 0, 0))
        self.state.launch(context, groups)


def _check_groups(groups: Triple, base: Triple) -> None:
    for axis, count, first, limit in zip("xyz", groups, base, MAX_WORKGROUP_COUNT, strict=True):
        if first + count > limit:
            raise InvalidUsageError(
                f"a dispatch reaches {first + count} workgroups in {axis}, and the limit is {limit}"
            )
