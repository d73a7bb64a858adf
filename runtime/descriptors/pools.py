"""Descriptor pools. A pool runs out exactly when its stated sizes say, and never fragments."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vkscope.runtime.descriptors.layouts import INLINE, SetLayout
from vkscope.runtime.descriptors.sets import DescriptorSet
from vkscope.runtime.errors import DriverError
from vkscope.runtime.named import Named

# Resources are descriptor types, and these two.
_SETS = -1
_INLINE_BINDINGS = -2


class OutOfPoolMemoryError(DriverError):
    """Has no message: applications fill a pool on purpose, and then make another."""

    result = "VK_ERROR_OUT_OF_POOL_MEMORY"


class DescriptorPool(Named):
    kind = "descriptor pool"

    def __init__(
        self, max_sets: int, sizes: Iterable[tuple[int, int]], max_inline_bindings: int = 0
    ) -> None:
        """`sizes` pairs a descriptor type with a count. A type may come more than once."""
        super().__init__()
        self._free = Counter({_SETS: max_sets, _INLINE_BINDINGS: max_inline_bindings})
        for type, count in sizes:
            self._free[type] += count
        self.sets: dict[DescriptorSet, Counter[int]] = {}  # each with what it costs

    def allocate(self, requests: Sequence[tuple[SetLayout, int]]) -> list[DescriptorSet]:
        """A set for each layout and variable count: all of them, or none."""
        costs = [_cost(*request) for request in requests]
        total: Counter[int] = Counter()
        for cost in costs:
            total.update(cost)
        if any(count > self._free[resource] for resource, count in total.items()):
            raise OutOfPoolMemoryError
        sets = [DescriptorSet(*request) for request in requests]
        self._free.subtract(total)
        self.sets.update(zip(sets, costs, strict=True))
        return sets

    def free(self, descriptor_set: DescriptorSet) -> None:
        self._free.update(self.sets.pop(descriptor_set, None))

    def reset(self) -> None:
        for descriptor_set in list(self.sets):
            self.free(descriptor_set)


def _cost(layout: SetLayout, variable_count: int) -> Counter[int]:
    cost = Counter({_SETS: 1})
    for number, count in layout.counts(variable_count).items():
        type = layout.bindings[number].type
        cost[type] += count
        if type is INLINE and count:
            cost[_INLINE_BINDINGS] += 1
    return cost
