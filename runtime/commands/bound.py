"""What a dispatch or a draw keeps of its command buffer's bindings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.commands.base import Context
from vkscope.runtime.commands.command_buffer import BindPoint, CommandBuffer
from vkscope.runtime.engines.launch import Descriptor, Launch

if TYPE_CHECKING:
    from vkscope.runtime.pipelines.compute import ComputePipeline
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline
    from vkscope.runtime.resources.descriptors.sets import BoundSet

Pipeline = TypeVar("Pipeline", "ComputePipeline", "GraphicsPipeline")
Triple = tuple[int, int, int]


@dataclass(frozen=True)
class Bound(Generic[Pipeline]):
    """A pipeline and its inputs. Every binding that the pipeline uses is in `sets`."""

    pipeline: Pipeline
    sets: Mapping[int, BoundSet] = field(repr=False)
    push_constants: bytes = field(repr=False)

    @classmethod
    def of(cls, buffer: CommandBuffer, point: BindPoint = BindPoint.COMPUTE) -> Self:
        bound = buffer.bound[point]
        if bound.pipeline is None:
            raise InvalidUsageError(f"no {point.name.lower()} pipeline is bound in {buffer}")
        for index, binding in bound.pipeline.bindings:
            if index not in bound.sets:
                raise InvalidUsageError(f"{bound.pipeline} uses set {index}, and none is bound")
            bound.sets[index].set.binding(binding)
        return cls(cast(Pipeline, bound.pipeline), bound.sets, buffer.push_constants)

    def descriptors(self) -> dict[tuple[int, int], Sequence[Descriptor]]:
        """What the pipeline uses, by set and binding, as the sets are now."""
        return {
            (index, binding): self.sets[index].descriptors(binding)
            for index, binding in self.pipeline.bindings
        }

    def prepare(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> Launch:
        return Launch(
            groups=groups,
            base=base,
            descriptors=self.descriptors(),
            push_constants=self.push_constants,
            push_size=self.pipeline.push_size,
            addresses=context.device.addresses,
            events=context.device.events,
            features=context.device.features,
            checkpoint=context.device.checkpoint,
        )
