"""The application's accesses through mapped pointers, and the transfers', as plugins hear of them.

Those through a pointer are found by looking, at each point where they can start to matter to the
device. A look holds the plugins' lock, so events reach plugins in the order they were found.
"""

from collections.abc import Callable, Iterable
from functools import partial

from vkscope.runtime.base.pages import PAGE_SIZE
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.plugins import interface
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.observation.views.memory import Memory as MemoryView
from vkscope.runtime.observation.views.synchronization import HostAccess, Origin
from vkscope.runtime.resources.memory.tracking.shadow import WORD
from vkscope.runtime.resources.memory.tracking.tracker import Accesses, Tracker

LONGEST_STORE = 1 << 26  # Each store is copied for the plugins.
CALLBACKS = ("host_memory_load", "host_memory_store", "mapped_load", "mapped_store")


def send_found(plugins: Registry, memory: MemoryView, tracker: Tracker, found: Accesses) -> None:
    access = partial(HostAccess, Origin.MAPPING, is_recent=found.are_recent)
    for offsets, granularity in ((found.changed, WORD), (found.unchanged, PAGE_SIZE)):
        send_stores(plugins, memory, offsets, access(granularity), tracker.shadow.recall)
    send_loads(plugins, memory, found.loaded, access(found.load_granularity))
    for callback, offsets, granularity in (
        ("mapped_store", found.changed, WORD),
        ("mapped_store", found.unchanged | found.hidden, PAGE_SIZE),
        ("mapped_load", found.loaded, found.load_granularity),
    ):
        if offsets:
            plugins.send(callback, memory, offsets.shifted(memory.base), access(granularity))


def send_loads(plugins: Registry, memory: MemoryView, offsets: Spans, access: HostAccess) -> None:
    events = ((memory, memory.base + start, end - start) for start, end in offsets)
    _send_each(plugins, "host_memory_load", access, events)


def send_stores(
    plugins: Registry,
    memory: MemoryView,
    offsets: Spans,
    access: HostAccess,
    content: Callable[[int, int], bytes],
) -> None:
    runs = offsets.pieces(LONGEST_STORE) if access.origin is Origin.MAPPING else offsets
    events = (
        (memory, memory.base + start, end - start, content(start, end)) for start, end in runs
    )
    _send_each(plugins, "host_memory_store", access, events)


def _send_each(
    plugins: Registry, callback: str, access: HostAccess, events: Iterable[tuple[object, ...]]
) -> None:
    if plugins.wants(callback):
        token = interface.current_access.set(access)
        try:
            for arguments in events:
                plugins.send(callback, *arguments)
        finally:
            interface.current_access.reset(token)
