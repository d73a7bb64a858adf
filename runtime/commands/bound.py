"""What a dispatch or a draw keeps of its command buffer's bindings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.commands.base import Context
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.runtime.pipelines.declared_formats import disagreement
from vkscope.runtime.pipelines.pipeline import BindPoint
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.descriptors.layouts import DescriptorType
from vkscope.runtime.resources.descriptors.sets import DescriptorSet, Table
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.images.view import ImageView, TexelBufferView
from vkscope.runtime.resources.memory.allocation import MemoryRange

if TYPE_CHECKING:
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline

Pipeline = TypeVar("Pipeline", ComputePipeline, "GraphicsPipeline")
Triple = tuple[int, int, int]

_STORAGE = AccessType.SHADER_STORAGE_READ | AccessType.SHADER_STORAGE_WRITE
_BUFFER_ACCESSES = _STORAGE | AccessType.UNIFORM_READ
_IMAGE_ACCESSES = {
    DescriptorType.COMBINED_IMAGE_SAMPLER: AccessType.SHADER_SAMPLED_READ,
    DescriptorType.SAMPLED_IMAGE: AccessType.SHADER_SAMPLED_READ,
    DescriptorType.UNIFORM_TEXEL_BUFFER: AccessType.SHADER_SAMPLED_READ,
    DescriptorType.STORAGE_IMAGE: _STORAGE,
    DescriptorType.STORAGE_TEXEL_BUFFER: _STORAGE,
    DescriptorType.INPUT_ATTACHMENT: AccessType.INPUT_ATTACHMENT_READ,
}


def _is_stale(part: MemoryRange) -> bool:
    """Its buffer or image has been destroyed, and its memory lives on."""
    return part.owner is not None and part.owner.is_destroyed and not part.memory.freed


def _buffer_range(descriptor: Descriptor) -> MemoryRange | None:
    if isinstance(descriptor, ImageDescriptor) and isinstance(descriptor.view, TexelBufferView):
        return descriptor.view.range
    return descriptor if isinstance(descriptor, MemoryRange) else None


@dataclass(eq=False)
class Bound(Generic[Pipeline]):
    """A pipeline and its inputs. Every binding that the pipeline uses is in `sets`."""

    pipeline: Pipeline
    sets: Mapping[int, DescriptorSet] = field(repr=False)
    table: Table = field(repr=False)
    push_constants: bytes = field(repr=False)
    pushed: int = field(repr=False)

    @classmethod
    def of(cls, buffer: CommandBuffer, point: BindPoint = BindPoint.COMPUTE) -> Self:
        bound = buffer.bound[point]
        pipeline: Any = bound.pipeline  # of the kind that is bound at this point
        if pipeline is None:
            raise InvalidUsageError(f"no {point.name.lower()} pipeline is bound in {buffer}")
        if not bound.descriptors.keys() >= pipeline.bindings:
            index, binding = min(pipeline.bindings - bound.descriptors.keys())
            if index not in bound.sets:
                raise InvalidUsageError(f"{pipeline} uses set {index}, and none is bound")
            raise InvalidUsageError(f"{bound.sets[index]} has no binding {binding}")
        return cls(pipeline, bound.sets, bound.descriptors, buffer.push_constants, buffer.pushed)

    def descriptors(self) -> Table:
        """What the pipeline uses, by set and binding, as the sets are now."""
        table, used = self.table, self.pipeline.bindings
        return table if len(table) == len(used) else {key: table[key] for key in used}

    def uses(self) -> Iterator[Named]:
        """Arrays and partially bound descriptors are left out, since unused ones may be stale."""
        yield self.pipeline
        for key, array in self.descriptors().items():
            if not self._is_optional(*key) and isinstance(array[0], (MemoryRange, ImageDescriptor)):
                yield from array[0].uses()

    def _is_optional(self, index: int, binding: int) -> bool:
        return len(self.table[index, binding]) != 1 or self.sets[index].binding(binding).is_partial

    def declared_layouts(self) -> list[DeclaredLayout]:
        declared = list(self._declared_layouts()) if self.pipeline.image_formats else []
        for key in self.pipeline.bindings:
            for each in self.table[key]:
                if isinstance(each, MemoryRange) and _is_stale(each) and self._is_optional(*key):
                    gone = each.owner
                    declared.append(DeclaredLayout(each, 0, _BUFFER_ACCESSES, destroyed=gone))
        if declared and any(each.destroyed for each in declared):
            return list(self._without_reused(declared))
        return declared

    def _without_reused(self, declared: list[DeclaredLayout]) -> Iterator[DeclaredLayout]:
        """The bytes of a stale descriptor may now be a buffer's that the shader rightly reaches."""
        parts = (_buffer_range(each) for array in self.descriptors().values() for each in array)
        live = Spans.union(Spans.of(x.address, x.size) for x in parts if x and not _is_stale(x))
        for each in declared:
            part = each.image if isinstance(each.image, MemoryRange) else each.image.range
            is_addressed = self.pipeline.has_addresses and each.accesses & _STORAGE
            is_reached = is_addressed or live & Spans.of(part.address, part.size)
            if not (is_reached and _is_stale(part)):
                yield each

    def _declared_layouts(self) -> Iterator[DeclaredLayout]:
        for index, binding in self.pipeline.bindings:
            if accesses := _IMAGE_ACCESSES.get(self.sets[index].binding(binding).type):
                declared = self.pipeline.image_formats.get((index, binding), [])
                for each in self.table[index, binding]:
                    if isinstance(each, ImageDescriptor) and (view := each.view):
                        needed: list[Named | None] = [view, each.sampler]
                        if self._is_optional(index, binding) and _is_stale(view.range):
                            needed.append(view.range.owner)
                        gone = (x for x in needed if x and x.is_destroyed)
                        faults = disagreement(declared, view), next(gone, None)
                        if isinstance(view, ImageView):
                            image, part = view.image, view.subresources
                            yield DeclaredLayout(image, each.layout, accesses, part, *faults)
                        elif any(faults):
                            yield DeclaredLayout(view.range, each.layout, accesses, None, *faults)

    def prepare(self, context: Context, groups: Triple, base: Triple = (0, 0, 0)) -> Launch:
        return Launch(
            groups,
            base,
            self.descriptors(),
            self.push_constants,
            self.pipeline.push_size,
            context.addresses,
            context.features if self.pipeline.features is None else self.pipeline.features,
            context.monitor.checkpoint,
            pushed=self.pushed,
        )
