"""Host loads and stores, under each method of page tracking that this kernel offers."""

import contextlib
import ctypes
import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import vkscope
from vkscope.runtime.base.pages import PAGE_SIZE, libc
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.capabilities.heap import MEMORY_TYPES
from vkscope.runtime.observation import events as hub
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.resources.memory.address_space import AddressSpace
from vkscope.runtime.resources.memory.allocation import Memory
from vkscope.runtime.resources.memory.tracking.page_table import Method, PageTable

SIZE = 64 * PAGE_SIZE
COPY = SimpleNamespace(name="vkCmdCopyBuffer")

TABLES = {}
for method in Method:
    with contextlib.suppress(OSError):
        TABLES[method.name] = PageTable(method)


def under(tables):
    return pytest.mark.parametrize("table", tables.values(), ids=list(tables))


always, with_page_tracking = under(TABLES | {"COMPARISON": None}), under(TABLES)


class Watcher(vkscope.Plugin):
    def __init__(self):
        self.loads, self.stores, self.accesses = [], [], []

    def host_memory_load(self, memory, address, size):
        self.loads.append((address - memory.base, size))
        self.accesses.append(self.host_access())

    def host_memory_store(self, memory, address, size, data):
        assert len(data) == size
        self.stores.append((address - memory.base, data))
        self.accesses.append(self.host_access())


class Bench:
    """A device with one watched allocation."""

    def __init__(self):
        self.seen = Watcher()
        self.addresses = AddressSpace()
        self.events = hub.Events(Settings(), Registry([self.seen]))
        self.memory = Memory(self, SIZE, MEMORY_TYPES[1])

    def map(self, offset=0, size=SIZE):
        return np.ctypeslib.as_array(
            (ctypes.c_uint8 * size).from_address(self.memory.map(offset, size))
        )

    def look(self):
        """The loads and stores since the last look."""
        self.events.submit()
        found = self.seen.loads, self.seen.stores
        self.seen.loads, self.seen.stores = [], []
        return found

    @contextlib.contextmanager
    def running(self):
        self.events.command_begin(COPY)
        yield
        self.events.command_complete(COPY)


@pytest.fixture
def bench(table, monkeypatch):
    monkeypatch.setattr(hub, "choose_page_table", lambda enabled: table)
    bench = Bench()
    yield bench
    bench.memory.free()
    bench.events.close()


def test_this_kernel_shows_touched_pages():
    assert "PRESENCE" in TABLES


@always
def test_stores_are_found_to_the_word_even_of_zero(bench):
    host = bench.map()
    host[8:16] = 0
    host[PAGE_SIZE + 1] = 5
    assert bench.look() == ([], [(8, bytes(8)), (PAGE_SIZE, b"\xcd\x05\xcd\xcd")])
    assert bench.seen.accesses[0] == vkscope.HostAccess(vkscope.Origin.MAPPING, 4)
    assert bench.look() == ([], [])


@always
def test_a_store_is_cut_to_an_unaligned_mapping(bench):
    bench.map(PAGE_SIZE - 3, 5)[:] = 1
    assert bench.look() == ([], [(PAGE_SIZE - 3, b"\x01" * 5)])


@always
@pytest.mark.parametrize("call", ["flush", "invalidate", "unmap", "free"])
def test_stores_are_reported_by_the_next_call_on_the_memory(bench, call):
    bench.map()[:] = 3
    getattr(bench.memory, call)()
    assert bench.seen.stores == [(0, b"\x03" * SIZE)]


@with_page_tracking
def test_a_load_is_found_once_within_the_stated_granularity(bench, table):
    host, offset = bench.map(), 40 * PAGE_SIZE + 100
    for _ in range(2):
        assert host[offset] == 0xCD
        [(start, size)], stores = bench.look()
        assert start <= offset < start + size
        assert size <= bench.seen.accesses[-1].granularity == table.granularity
        assert not stores
    assert bench.look() == ([], [])


@with_page_tracking
def test_a_store_of_the_same_value_is_a_store_only_with_write_protection(bench, table):
    bench.map()[PAGE_SIZE + 9] = 0xCD
    as_store, as_load = ([], [(PAGE_SIZE, b"\xcd" * PAGE_SIZE)]), ([(PAGE_SIZE, PAGE_SIZE)], [])
    assert bench.look() == (as_store if table.sees_stores else as_load)


@always
def test_the_kernel_can_read_into_a_mapping(bench):
    reading, writing = os.pipe()
    os.write(writing, b"file")
    os.readv(reading, [bench.map()[4:8]])
    os.close(reading), os.close(writing)
    assert bench.look() == ([], [(4, b"file")])


@with_page_tracking
def test_locked_pages_fall_back_on_comparison(bench):
    host = bench.map()
    assert libc.mlock(ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(PAGE_SIZE)) == 0
    host[:4] = 1
    assert bench.look() == ([], [(0, b"\x01" * 4)])


@always
def test_mapping_keeps_what_the_device_wrote_and_reports_none_of_it(bench):
    for value in (0, 9):
        bench.memory.range(3, 6).data[:] = value
        bench.memory.range(3, 6).note_device_write()
        host = bench.map()
        assert host[2:10].tolist() == [0xCD, *[value] * 6, 0xCD]
        assert bench.look()[1] == []
        bench.memory.unmap()


@always
def test_a_running_commands_writes_are_neither_filled_over_nor_host_stores(bench):
    result = bench.memory.range(16, 16)
    with bench.running():
        data = result.data
        data[:8] = 1
        host = bench.map()
        data[8:] = 2
        host[32:36] = 3
        assert bench.look()[1] == [(32, b"\x03" * 4)]
        result.note_device_write()
    assert host[16:32].tolist() == [1] * 8 + [2] * 8
    assert bench.look()[1] == []


@always
def test_a_store_into_what_a_running_command_only_reads_is_reported_afterwards(bench):
    host = bench.map()
    with bench.running():
        assert bench.memory.range().data[0] == 0xCD
        host[4:8] = 7
        assert bench.look() == ([], [])
        bench.memory.unmap()
    assert bench.look() == ([], [(4, b"\x07" * 4)])


@always
def test_a_queue_thread_writing_beside_the_host_is_never_taken_for_it(bench):
    host, result, stop = bench.map(), bench.memory.range(6, SIZE - 6), threading.Event()

    def queue():
        for value in range(300):
            with bench.running():
                result.data[:] = value % 256
                result.note_device_write()
        stop.set()

    threading.Thread(target=queue).start()
    value = 0
    while not stop.is_set():
        value = (value + 1) % 200
        host[:4] = value
        assert bench.look()[1] == [(0, bytes([value] * 4))]


@always
def test_a_transfer_says_which_command_it_is(bench):
    bench.map()
    with bench.running():
        bench.memory.range(101, 3).write(bench.memory.range(1, 3).read())
    assert bench.look() == ([(1, 3)], [(101, b"\xcd" * 3)])
    assert [(each.origin, each.granularity, each.command.name) for each in bench.seen.accesses] == [
        ("transfer", 1, "vkCmdCopyBuffer")
    ] * 2
