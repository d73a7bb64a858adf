"""The device's one heap, as large as the host's memory, and its memory types."""

import mmap
import os
from typing import NamedTuple

from vkscope.runtime.base.frozen import frozen

HEAP_SIZE = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


class Heap(NamedTuple):
    size: int
    device_local: bool = True
    number: int = 0


HEAPS = (Heap(HEAP_SIZE),)


@frozen
class MemoryType:
    host_visible: bool = False
    host_coherent: bool = False
    host_cached: bool = False
    device_local: bool = True
    heap: Heap = HEAPS[0]


# The specification puts a type before any whose flags include its own.
MEMORY_TYPES = (
    MemoryType(),
    MemoryType(host_visible=True, host_coherent=True),
    MemoryType(host_visible=True, host_cached=True),
    MemoryType(host_visible=True, host_coherent=True, host_cached=True),
)
MAX_ALLOCATION_SIZE = HEAP_SIZE
MAP_ALIGNMENT = mmap.PAGESIZE
NON_COHERENT_ATOM_SIZE = 64
