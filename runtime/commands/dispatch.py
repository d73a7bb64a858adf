"""Dispatches. Each keeps what was bound when it was recorded, and reads the sets as it executes."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vkscope.runtime.command_buffer import BindPoint, CommandBuffer
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.errors import InvalidUsageError
from vkscope.runtime.features import MAX_WORKGROUP_COUNT
from vkscope.runtime.launch import Descriptor, Launch

if TYPE_CHECKING:
    from vkscope.runtime.descriptors.sets import BoundSet
    from vkscope.runtime.memory import MemoryRange
    from vkscope.runtime.pipeline import ComputePipeline

Triple = tuple[int, int, int]
INDIRECT_ARGUMENTS = struct.Struct("=3I")


@dataclass(frozen=True)
class ComputeState:
    """A pipeline and its inputs. Every binding that the pipeline uses is in `sets`."""

    pipeline: ComputePipeline
    sets: Mapping[int, BoundSet] = field(repr=False)
    push_constants: bytes = field(repr=False)

    @classmethod
    def of(cls, buffer: CommandBuffer) -> ComputeState:
        bound = buffer.bound[BindPoint.COMPUTE]
        if bound.pipeline is None:
            raise InvalidUsageError(f"no compute pipeline is bound in {buffer}")
        for index, binding in bound.pipeline.bindings:
            if index not in bound.sets:
                raise InvalidUsageError(f"{bound.pipeline} uses set {index}, and none is bound")
            bound.sets[index].set.binding(binding)
        return cls(bound.pipeline, bound.sets, buffer.push_constants)

    def descriptors(self) -> dict[tuple[int, int], Sequence[Descriptor]]:
        """What the pipeline uses, by set and binding, as the sets are now."""
        return {
            (index, binding): self.sets[index].descriptors(binding)
            for index, binding in self.pipeline.bindings
        }

    def launch(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> None:
        if all(groups):
            launch = Launch(
                groups=groups,
                base=base,
                descriptors=self.descriptors(),
                push_constants=self.push_constants,
                addresses=context.device.addresses,
                events=context.device.events,
                features=context.device.features,
                checkpoint=context.device.checkpoint,
            )
            self.pipeline.dispatch(launch)


@dataclass(frozen=True)
class ComputeCommand(Command):
    state: ComputeState

    @property
    def pipeline(self) -> ComputePipeline:
        return self.state.pipeline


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

    def execute(self, context: Context) -> None:
        groups = INDIRECT_ARGUMENTS.unpack(self.arguments.data.tobytes())
        _check_groups(groups, (0, 0, 0))
        self.state.launch(context, groups)


def _check_groups(groups: Triple, base: Triple) -> None:
    for axis, count, first, limit in zip("xyz", groups, base, MAX_WORKGROUP_COUNT, strict=True):
        if first + count > limit:
            raise InvalidUsageError(
                f"a dispatch reaches {first + count} workgroups in {axis}, and the limit is {limit}"
            )
