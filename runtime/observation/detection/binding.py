"""The device memory that a dispatch can reach, and the variant of the checks that suits it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from vkscope.runtime.compiler.detection.passes import Usage
from vkscope.runtime.compiler.detection.plan import BY_ADDRESS, Binding
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.views.detector import Contents
from vkscope.runtime.resources.descriptors.descriptor import Descriptor, ImageDescriptor
from vkscope.runtime.resources.images.view import ImageView
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange

ContentsOf = Callable[[Memory], Contents]


@dataclass(eq=False, slots=True)
class Stretch:
    """Device addresses that overlapping ranges cover together."""

    start: int
    end: int
    bindings: set[Binding]


def _range_of(descriptor: Descriptor) -> MemoryRange | None:
    if isinstance(descriptor, ImageDescriptor):
        return descriptor.view.range if descriptor.view else None
    return descriptor if isinstance(descriptor, MemoryRange) else None


class Bound:
    def __init__(self, usage: Usage, launch: Launch) -> None:
        self.usage, self.launch = usage, launch
        used = usage.loaded | usage.stored
        self.has_addresses = BY_ADDRESS in used
        self.ranges: Mapping[Binding, Sequence[MemoryRange | None]] = {
            binding: [_range_of(each) for each in array]
            for binding, array in launch.descriptors.items()
            if binding in used
        }
        self._stretches: dict[int, Stretch] = {}  # by the address of each range
        self.aliases = self._find_aliases()

    def stretch(self, part: MemoryRange) -> tuple[int, int]:
        """The start and end of the one that holds it."""
        if self.has_addresses and part.memory.addressable:
            return part.memory.base, part.memory.base + part.memory.size
        stretch = self._stretches[part.address]
        return stretch.start, stretch.end

    def _find_aliases(self) -> frozenset[frozenset[Binding]]:
        """Groups of bindings that overlap, where at least one is stored to."""
        stored, overlapping, places = self.usage.stored, [], []
        for binding, ranges in self.ranges.items():
            for part in filter(None, ranges):
                places.append((part.address, part.size, binding))
                if self.has_addresses and part.memory.addressable:
                    overlapping.append({binding, BY_ADDRESS})
        stretch = Stretch(0, 0, set())
        for address, size, binding in sorted(places):
            if address >= stretch.end:
                stretch = Stretch(address, address, set())
                overlapping.append(stretch.bindings)
            stretch.end = max(stretch.end, address + size)
            stretch.bindings.add(binding)
            self._stretches[address] = stretch
        groups: list[frozenset[Binding]] = []
        for bindings in overlapping:
            if len(bindings) > 1 and not stored.isdisjoint(bindings):
                joined = [each for each in groups if not each.isdisjoint(bindings)]
                groups = [each for each in groups if each not in joined]
                groups.append(frozenset(bindings).union(*joined))
        return frozenset(groups)

    def images(self) -> frozenset[Binding]:
        """The bindings of images, as opposed to buffers and texel buffers."""
        return frozenset(
            binding
            for binding, array in self.launch.descriptors.items()
            if any(isinstance(x, ImageDescriptor) and isinstance(x.view, ImageView) for x in array)
        )

    def with_states(
        self, contents_of: ContentsOf, keeping: frozenset[Binding]
    ) -> frozenset[Binding]:
        """The bindings whose loads may find a gap, and those whose stores may fill or make one."""
        found = set(keeping)
        for binding in self.usage.loaded:
            if binding == BY_ADDRESS or any(
                part and not contents_of(part.memory).is_complete(part.address, part.size)
                for part in self.ranges.get(binding, ())
            ):
                found.add(binding)
        return frozenset(found).union(*[x for x in self.aliases if not x.isdisjoint(found)])

    def writable(self) -> list[MemoryRange]:
        found = [x for each in self.usage.stored for x in self.ranges.get(each, ()) if x]
        if BY_ADDRESS in self.usage.stored and self.launch.addresses:
            found += self.launch.addresses.addressable()
        return found
