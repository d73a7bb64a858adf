"""What a dispatch or a draw keeps of its command buffer's bindings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar, cast

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Context
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.pipelines.graphics import GraphicsPipeline
from vkscope.runtime.pipelines.pipeline import BindPoint
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.layouts import DescriptorType
from vkscope.runtime.resources.descriptors.sets import BoundSet
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.images.view import ImageView
from vkscope.runtime.resources.memory.allocation import MemoryRange

Pipeline = TypeVar("Pipeline", ComputePipeline, GraphicsPipeline)
Triple = tuple[int, int, int]

_IMAGE_ACCESSES = {
    DescriptorType.COMBINED_IMAGE_SAMPLER: AccessType.SHADER_SAMPLED_READ,
    DescriptorType.SAMPLED_IMAGE: AccessType.SHADER_SAMPLED_READ,
    DescriptorType.STORAGE_IMAGE: AccessType.SHADER_STORAGE_READ | AccessType.SHADER_STORAGE_WRITE,
    DescriptorType.INPUT_ATTACHMENT: AccessType.INPUT_ATTACHMENT_READ,
}


@dataclass(eq=False)
class Bound(Generic[Pipeline]):
    """A pipeline and its inputs. Every binding that the pipeline uses is in `sets`."""

    pipeline: Pipeline
    sets: Mapping[int, BoundSet] = field(repr=False)
    push_constants: bytes = field(repr=False)
    pushed: int = field(repr=False)

    @classmethod
    def of(cls, buffer: CommandBuffer, point: BindPoint = BindPoint.COMPUTE) -> Self:
        bound = buffer.bound[point]
        if bound.pipeline is None:
            raise InvalidUsageError(f"no {point.name.lower()} pipeline is bound in {buffer}")
        sets = bound.sets
        for index, binding in bound.pipeline.bindings:
            if index not in sets:
                raise InvalidUsageError(f"{bound.pipeline} uses set {index}, and none is bound")
            sets[index].set.binding(binding)
        return cls(cast(Pipeline, bound.pipeline), sets, buffer.push_constants, buffer.pushed)

    def descriptors(self) -> dict[tuple[int, int], Sequence[Descriptor]]:
        """What the pipeline uses, by set and binding, as the sets are now."""
        return {
            (index, binding): self.sets[index].descriptors(binding)
            for index, binding in self.pipeline.bindings
        }

    def uses(self) -> Iterator[Named]:
        """Arrays and partially bound descriptors are left out, since unused ones may be stale."""
        yield self.pipeline
        for (index, binding), array in self.descriptors().items():
            is_optional = len(array) != 1 or self.sets[index].set.binding(binding).is_partial
            if not is_optional and isinstance(array[0], (MemoryRange, ImageDescriptor)):
                yield from array[0].uses()

    def declared_layouts(self) -> Iterator[DeclaredLayout]:
        for index, binding in self.pipeline.bindings:
            bound = self.sets[index]
            if accesses := _IMAGE_ACCESSES.get(bound.set.binding(binding).type):
                for each in bound.descriptors(binding):
                    if isinstance(each, ImageDescriptor) and isinstance(each.view, ImageView):
                        view = each.view
                        yield DeclaredLayout(view.image, each.layout, accesses, view.subresources)

    def prepare(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> Launch:
        return Launch(
            groups,
            base,
            self.descriptors(),
            self.push_constants,
            self.pipeline.push_size,
            context.addresses,
            context.features,
            context.monitor.checkpoint,
            pushed=self.pushed,
        )
