"""The device's one heap, as large as the host's memory, and its memory types."""

import mmap
import os
from dataclasses import dataclass

HEAP_SIZE = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


@dataclass(frozen=True)
class MemoryType:
    """Every type is device-local and lives in the one heap."""

    host_visible: bool = False
    host_coherent: bool = False
    host_cached: bool = False


# The specification puts a type before any whose flags include its own.
MEMORY_TYPES = (
    MemoryType(),
    MemoryType(host_visible=True, host_coherent=True),
    MemoryType(host_visible=True, host_cached=True),
    MemoryType(host_visible=True, host_coherent=True, host_cached=True),
)
ALL_MEMORY_TYPES = (1 << len(MEMORY_TYPES)) - 1
MAX_ALLOCATION_SIZE = HEAP_SIZE
MAP_ALIGNMENT = mmap.PAGESIZE
NON_COHERENT_ATOM_SIZE = 64
