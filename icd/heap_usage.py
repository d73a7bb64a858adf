"""How much of each heap is allocated. Vulkan counts the whole process's, whatever the instance."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from vkscope.runtime.capabilities.heap import Heap
    from vkscope.runtime.resources.memory.address_space import AddressSpace

_lock = threading.Lock()
_spaces: WeakSet[AddressSpace] = WeakSet()


def count(space: AddressSpace) -> None:
    with _lock:
        _spaces.add(space)


def of(heap: Heap) -> int:
    with _lock:
        return sum(space.used[heap] for space in _spaces)
