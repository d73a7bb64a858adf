"""Descriptors, and the layouts, pool and sets that follow from a table of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkscope.cts_subset.harness.binding import vk
from vkscope.cts_subset.harness.device import Device

_MOST_PLANES = 3  # Each plane of a converted image may take a descriptor from the pool.


@dataclass(frozen=True)
class Descriptor:
    """One array element of a binding. `member` names its place in `VkWriteDescriptorSet`.

    With None as its `info` it is left unwritten.
    """

    type: int
    member: str
    info: Any
    dynamic_offset: int | None = None
    immutable_sampler: Any = None

    @property
    def stages(self) -> int:
        is_input = self.type == vk.VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT
        return int(vk.VK_SHADER_STAGE_FRAGMENT_BIT if is_input else vk.VK_SHADER_STAGE_ALL)


# From a binding of set 0, or a (set, binding) pair, to a descriptor or an array of them.
Bindings = Mapping[Any, Descriptor | Sequence[Descriptor]]


def _written(array: Sequence[Descriptor]) -> list[tuple[int, list[Any]]]:
    """The first element and the infos of each write."""
    infos = [descriptor.info for descriptor in array]
    singly = [(element, [info]) for element, info in enumerate(infos) if info is not None]
    return [(0, infos)] if len(singly) == len(infos) else singly


def _flags(device: Device, arrays: Sequence[Sequence[Descriptor]]) -> Any:
    partial = vk.VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT
    flags = [partial if any(each.info is None for each in array) else 0 for array in arrays]
    if any(flags) and "descriptorBindingPartiallyBound" in device.enabled:
        return vk.VkDescriptorSetLayoutBindingFlagsCreateInfo(pBindingFlags=flags)
    return None


class DescriptorSets:
    def __init__(self, device: Device, bindings: Bindings) -> None:
        table = {
            (0, key) if isinstance(key, int) else key: [v] if isinstance(v, Descriptor) else v
            for key, v in bindings.items()
        }
        self.layouts = [
            device.create(
                "DescriptorSetLayout",
                pNext=_flags(device, [x for (owner, _), x in table.items() if owner == number]),
                pBindings=[
                    vk.VkDescriptorSetLayoutBinding(
                        binding,
                        array[0].type,
                        len(array),
                        array[0].stages,
                        array[0].immutable_sampler and [each.immutable_sampler for each in array],
                    )
                    for (owner, binding), array in table.items()
                    if owner == number
                ],
            )
            for number in range(max((owner + 1 for owner, _ in table), default=0))
        ]
        ordered = [descriptor for key in sorted(table) for descriptor in table[key]]
        self.dynamic_offsets = [d.dynamic_offset for d in ordered if d.dynamic_offset is not None]
        self.handles: list[Any] = []
        if not table:
            return
        counts = Counter(descriptor.type for descriptor in ordered)
        sizes = [
            vk.VkDescriptorPoolSize(kind, _MOST_PLANES * count) for kind, count in counts.items()
        ]
        pool = device.create("DescriptorPool", maxSets=len(self.layouts), pPoolSizes=sizes)
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=self.layouts)
        self.handles = list(vk.vkAllocateDescriptorSets(device.handle, info))
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=self.handles[owner],
                dstBinding=binding,
                dstArrayElement=first,
                descriptorType=array[0].type,
                **{array[0].member: infos},
            )
            for (owner, binding), array in table.items()
            for first, infos in _written(array)
        ]
        if writes:
            vk.vkUpdateDescriptorSets(device.handle, len(writes), writes, 0, None)

    def bind(self, commands: Any, point: int, layout: Any) -> None:
        if sets := self.handles:
            offsets = self.dynamic_offsets
            vk.vkCmdBindDescriptorSets(
                commands, point, layout, 0, len(sets), sets, len(offsets), offsets or None
            )
