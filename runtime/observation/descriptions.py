"""From the runtime's objects, barriers and attachments to the values that plugins are handed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.synchronization import (
    Attachment,
    Barrier,
    ImageUse,
    Object,
    Range,
    Signal,
    Subpass,
)
from vkscope.runtime.resources import barriers
from vkscope.runtime.resources.images.attachments import AttachmentUse, SubpassPlace
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.image import Image, Subresources
from vkscope.runtime.resources.images.layouts import DeclaredLayout, layout_of
from vkscope.runtime.resources.memory import allocation
from vkscope.runtime.resources.memory.buffer import Buffer
from vkscope.runtime.resources.sync import BinarySemaphore, Point

_FIRST_SPECIAL_FAMILY = 2**32 - 3  # VK_QUEUE_FAMILY_FOREIGN_EXT, then EXTERNAL and IGNORED


class Describer:
    def __init__(self, view_of: Callable[[allocation.Memory], Memory]) -> None:
        self._view_of = view_of

    def object(self, named: Named) -> Object:
        if not isinstance(named, (Buffer, Image)):
            return Object(named.kind, named.serial, named.name)
        try:
            bound = self.bytes_of(named.range() if isinstance(named, Buffer) else named.range)
        except InvalidUsageError:
            bound = None
        return Object(named.kind, named.serial, named.name, bound, named.is_concurrent)

    def signal(self, point: Point) -> Signal:
        timeline = point.timeline
        is_binary = isinstance(timeline, BinarySemaphore)
        sharing = timeline.is_shared, is_binary, timeline.payload
        return Signal(self.object(timeline), point.value, point.stages, *sharing)

    def dependency(self, dependency: barriers.Dependency) -> tuple[Barrier, ...]:
        described: list[Barrier] = []
        for each in dependency:
            try:
                described += self._barriers(each)
            except InvalidUsageError:  # A barrier does nothing here, so its faults lose no device.
                described.append(Barrier(*_masks(each)))
        return tuple(described)

    def image_uses(self, layouts: Iterable[DeclaredLayout]) -> tuple[ImageUse, ...]:
        uses = []
        for each in layouts:
            image, accesses = each.image, int(each.accesses)
            faults = each.formats, self.object(each.destroyed) if each.destroyed else None
            if isinstance(image, allocation.MemoryRange):
                assert image.owner
                spans = Spans.of(image.address, image.size)
                uses.append(ImageUse(self.object(image.owner), spans, None, accesses, *faults))
                continue
            whole = Subresources(image.format.aspects, range(image.levels), range(image.layers))
            for aspect, part in _parts(image, each.subresources or whole):
                spans, layout = Spans.of(part.address, part.size), layout_of(each.layout, aspect)
                uses.append(ImageUse(self.object(image), spans, layout, accesses, *faults))
        return tuple(uses)

    def subpass(
        self,
        place: SubpassPlace,
        attachments: Iterable[AttachmentUse],
        dependency: barriers.Dependency,
    ) -> Subpass:
        described = (
            replace(part, subpasses=each.subpasses)
            for each in dependency
            for part in self.dependency((each,))
        )
        uses = tuple(map(self._attachment, attachments))
        return Subpass(place.index, place.is_last, place.pattern, uses, tuple(described))

    def _attachment(self, use: AttachmentUse) -> Attachment:
        image = use.view.image
        offsets = Spans.union(region.offsets for region in use.regions)
        return Attachment(
            self.object(image),
            offsets.shifted(image.range.memory.base),
            layout_of(use.layout, use.aspect),
            use.role,
            use.load,
            use.store,
        )

    def bytes_of(self, part: allocation.MemoryRange) -> Range:
        return Range(self._view_of(part.memory), part.address, part.size)

    def _barriers(self, barrier: barriers.Barrier) -> Iterator[Barrier]:
        masks = _masks(barrier)
        if isinstance(barrier, barriers.BufferBarrier):
            buffer = barrier.buffer
            covered = self.bytes_of(buffer.range(barrier.offset, barrier.size))
            families = _transfer(buffer, barrier.queue_families)
            yield Barrier(*masks, covered, self.object(buffer), None, families)
        elif isinstance(barrier, barriers.ImageBarrier):
            image, families = barrier.image, _transfer(barrier.image, barrier.queue_families)
            for aspect, part in _parts(image, barrier.subresources):
                old, new = (layout_of(each, aspect) for each in barrier.layouts)
                layouts = None if old is new else (old, new)
                yield Barrier(*masks, self.bytes_of(part), self.object(image), layouts, families)
        else:
            yield Barrier(*masks)


def _masks(barrier: barriers.Barrier) -> tuple[int, int, int, int]:
    source, destination = barrier.source, barrier.destination
    return source.stages, source.accesses, destination.stages, destination.accesses


def _transfer(resource: Buffer | Image, families: tuple[int, int]) -> tuple[int, int] | None:
    """Only between our own families can both halves be seen."""
    is_transfer = families[0] != families[1] and max(families) < _FIRST_SPECIAL_FAMILY
    return families if is_transfer and not resource.is_concurrent else None


def _parts(image: Image, part: Subresources) -> Iterator[tuple[Aspect, allocation.MemoryRange]]:
    """One for each aspect and level. A 3D image's slices are all one subresource."""
    for aspect in part.aspects & image.format.aspects:
        for level in (image.level(aspect, index) for index in part.levels):
            slices = range(level.slices) if image.dimensions == 3 else part.layers
            if slices.stop > level.slices:
                raise InvalidUsageError(f"{image} has no layer {slices.stop - 1}")
            start = level.offset + slices.start * level.slice_pitch
            yield aspect, image.range.slice(start, len(slices) * level.slice_pitch)
