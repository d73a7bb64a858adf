"""Descriptor pools. A pool runs out exactly when its stated sizes say, and never fragments."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vkscope.runtime.base.errors import DriverError
from vkscope.runtime.base.named import ChangeListener, Named
from vkscope.runtime.resources.descriptors.layouts import INLINE, SetLayout
from vkscope.runtime.resources.descriptors.sets import DescriptorSet

# Resources are descriptor types, and these two.
_SETS = -1
_INLINE_BINDINGS = -2

Cost = Sequence[tuple[int, int]]  # resources, each with a count


class OutOfPoolMemoryError(DriverError):
    """Has no message: applications fill a pool on purpose, and then make another."""

    result = "VK_ERROR_OUT_OF_POOL_MEMORY"


class DescriptorPool(Named):
    kind = "descriptor pool"

    def __init__(
        self,
        max_sets: int,
        sizes: Iterable[tuple[int, int]],
        max_inline_bindings: int = 0,
        listener: ChangeListener | None = None,
    ) -> None:
        """`sizes` pairs a descriptor type with a count. A type may come more than once."""
        super().__init__()
        self._listener = listener
        self._capacity = Counter({_SETS: max_sets, _INLINE_BINDINGS: max_inline_bindings})
        for type, count in sizes:
            self._capacity[type] += count
        self.reset()

    def reset(self) -> None:
        self._free = dict(self._capacity)
        self._costs: dict[DescriptorSet, Cost] = {}

    def allocate(self, requests: Iterable[tuple[SetLayout, int]]) -> list[DescriptorSet]:
        """A set for each layout and variable count: all of them, or none."""
        free = self._free.copy()
        costs: dict[DescriptorSet, Cost] = {}
        for layout, variable_count in requests:
            cost = _cost(layout, variable_count)
            for resource, count in cost:
                if count > free.get(resource, 0):
                    raise OutOfPoolMemoryError
                free[resource] -= count
            costs[DescriptorSet(layout, variable_count, self._listener)] = cost
        self._free = free
        self._costs |= costs
        return list(costs)

    def free(self, descriptor_set: DescriptorSet) -> None:
        for resource, count in self._costs.pop(descriptor_set, ()):
            self._free[resource] += count


def _cost(layout: SetLayout, variable_count: int) -> Cost:
    cost = [(_SETS, 1)]
    for number, count in layout.counts(variable_count).items():
        if count:
            type = layout.bindings[number].type
            cost.append((type, count))
            if type is INLINE:
                cost.append((_INLINE_BINDINGS, 1))
    return cost
