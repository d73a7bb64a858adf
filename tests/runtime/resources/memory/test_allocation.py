import ctypes
import gc
import os
from pathlib import Path

import numpy as np
import pytest

from vkscope.runtime.base.errors import InvalidUsageError, MemoryMapError, OutOfDeviceMemoryError
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities.heap import HEAP_SIZE, MEMORY_TYPES
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.memory.buffer import Buffer

DEVICE_LOCAL, COHERENT = MEMORY_TYPES[:2]


@pytest.fixture
def device():
    return Device(Settings())


def process_bytes():
    """The virtual and the resident size."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return np.array(pages, int) * os.sysconf("SC_PAGE_SIZE")


def test_a_pointer_and_a_buffer_reach_the_same_bytes(device):
    memory, buffer = Memory(device, 1000, COHERENT), Buffer(100)
    buffer.bind(memory, 64)
    ctypes.memmove(memory.map(70), b"abc", 3)
    assert buffer.range(6, 3).read().tobytes() == b"abc"
    assert buffer.range(6).size == 94


def test_a_large_allocation_costs_nothing_until_touched(device):
    before = process_bytes()[1]
    memory = Memory(device, HEAP_SIZE // 2, COHERENT)
    ctypes.memset(memory.map(memory.size - 1), 1, 1)
    assert process_bytes()[1] - before < 16 << 20
    memory.free()


@pytest.mark.parametrize("size", [HEAP_SIZE + 1, 2**64 - 1])
def test_an_impossible_allocation_is_out_of_device_memory(device, size):
    with pytest.raises(OutOfDeviceMemoryError, match=str(size)):
        Memory(device, size, COHERENT)


def test_the_heap_fills_and_freeing_makes_room(device):
    first = Memory(device, HEAP_SIZE // 2 + 1, DEVICE_LOCAL)
    with pytest.raises(OutOfDeviceMemoryError):
        Memory(device, first.size, DEVICE_LOCAL)
    first.free()
    Memory(device, first.size, DEVICE_LOCAL).free()


def test_freed_memory_stays_reachable_until_its_last_array_goes(device):
    memory = Memory(device, 1 << 30, COHERENT)
    in_flight = memory.range(16, 4).data
    memory.free()
    del memory
    gc.collect()
    in_flight[:] = 7
    assert in_flight.tolist() == [7] * 4
    held = process_bytes()[0]
    del in_flight
    assert held - process_bytes()[0] > 1 << 29


def test_an_address_resolves_only_inside_a_live_addressable_allocation(device):
    first, second = (Memory(device, 4096, COHERENT, addressable=True) for _ in range(2))
    plain = Memory(device, 4096, COHERENT)
    resolve = device.addresses.resolve
    assert resolve(second.base + 4095) == (second.base, second.range())
    wild = (0, first.base - 1, first.base + 4096, first.base & 0xFFFFFFFF, plain.base, 2**64 - 1)
    assert [resolve(address) for address in wild] == [None] * len(wild)
    second.free()
    assert Memory(device, 4096, COHERENT, addressable=True).base != second.base
    assert resolve(second.base) is None


def test_misuse_is_refused_by_name(device):
    memory, buffer = Memory(device, 256, COHERENT), Buffer(200)
    memory.name = "staging"
    with pytest.raises(InvalidUsageError, match="not bound"):
        buffer.range()
    with pytest.raises(InvalidUsageError, match=r'200 bytes at offset 64 .* memory "staging"'):
        buffer.bind(memory, 64)
    with pytest.raises(MemoryMapError, match="257 bytes"):
        memory.map(0, 257)
    with pytest.raises(MemoryMapError, match="not host-visible"):
        Memory(device, 256, DEVICE_LOCAL).map()
    memory.map()
    with pytest.raises(MemoryMapError, match="mapped already"):
        memory.map()
