"""A device's events: the runtime says what happened, and this tells the plugins who asked.

With no subscriber an event is one test. Those about synchronisation are in `ordering`.

The application's accesses through a mapped pointer are found by looking, at each point where
they can start to matter to the device. All tracking happens under the plugins' lock, so events
reach plugins in the order in which they were found.
"""

from __future__ import annotations

import atexit
import itertools
import os
import threading
from dataclasses import dataclass, field
from typing import Protocol

from vkscope.runtime.base.settings import Settings
from vkscope.runtime.observation.ordering import Ordering
from vkscope.runtime.observation.plugins import interface, registry
from vkscope.runtime.observation.views.memory import Memory as MemoryView
from vkscope.runtime.observation.views.synchronization import (
    Command,
    HostAccess,
    Origin,
    Submission,
)
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange
from vkscope.runtime.resources.memory.tracking.shadow import FILL
from vkscope.runtime.resources.memory.tracking.spans import Span
from vkscope.runtime.resources.memory.tracking.tracker import Tracker, choose_page_table


class NamedCommand(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(eq=False)
class _Execution:
    command: Command
    claimed: set[Tracker] = field(default_factory=set)


class _Running(threading.local):
    """This thread's commands in progress. Those of a secondary command buffer nest."""

    def __init__(self) -> None:
        self.stack: list[_Execution] = []
        self.submission: Submission | None = None


_executions = itertools.count(1)
_tracking: dict[Events, int] = {}  # The hubs that owe a last look, and the process of each.


def _span(part: MemoryRange) -> Span:
    return Span(part.offset, part.end)


class Events:
    def __init__(self, settings: Settings, plugins: registry.Registry | None = None) -> None:
        """Raises InitializationError if the settings name a plugin that cannot be loaded."""
        self.plugins = plugins or registry.load(settings.plugins, settings.plugin_path)
        self._lock = self.plugins.lock
        self._page_tracking = settings.page_tracking
        self.is_active = any(map(self.plugins.wants, interface.CALLBACKS))
        self.watches_shaders = any(map(self.plugins.wants, interface.FROM_SHADERS))
        self._running = _Running()
        self._views: dict[Memory, MemoryView] = {}
        self._trackers: dict[Memory, Tracker] = {}
        self.tracks_mappings = any(
            map(self.plugins.wants, ("host_memory_load", "host_memory_store"))
        )
        if self.tracks_mappings:
            _tracking[self] = os.getpid()
        self.ordering: Ordering | None = None
        if any(map(self.plugins.wants, interface.ORDERING)):
            self.ordering = Ordering(self.plugins, self.view_of)

    def submit(self) -> None:
        """The application is about to submit work, or to wait for all of it."""
        self._look_everywhere()

    def submission_ready(self) -> None:
        """A wait on the queue has cleared, and the host may have stored while it lasted."""
        self._look_everywhere()

    def submission_begin(self, submission: Submission | None) -> None:
        self._look_everywhere()
        self._running.submission = submission
        if self.ordering and submission:
            self.ordering.send("submission_begin", submission)

    def submission_complete(self) -> None:
        if self.ordering and self._running.submission:
            self._look_everywhere()  # The host cannot have waited for this work yet.
            self.ordering.send("submission_complete", self._running.submission)

    def close(self) -> None:
        """The device is going. Plugins stay open, since the application may make another."""
        self._look_everywhere()
        _tracking.pop(self, None)

    def command_begin(self, command: NamedCommand) -> None:
        if self.is_active:
            with self._lock:
                public = Command(next(_executions), command.name, self._running.submission)
                self._running.stack.append(_Execution(public))
                self.plugins.send("command_begin", public)

    def command_complete(self, command: NamedCommand) -> None:
        if self.is_active:
            with self._lock:
                execution = self._running.stack.pop()
                for tracker in execution.claimed:
                    tracker.end_claims(execution)
                self.plugins.send("command_complete", execution.command)

    def memory_allocated(self, memory: Memory) -> None:
        if self.is_active:
            with self._lock:
                if self.tracks_mappings and memory.type.host_visible:
                    table = choose_page_table(enabled=self._page_tracking)
                    self._trackers[memory] = Tracker(memory.data, memory.host_pages, table)
                self._views[memory] = MemoryView(memory)

    def memory_freed(self, memory: Memory) -> None:
        if self.is_active:
            with self._lock:
                self._look(memory)
                self.plugins.send("memory_free", self._views[memory])
                del self._views[memory]
                if tracker := self._trackers.pop(memory, None):
                    tracker.release()

    def memory_map(self, part: MemoryRange) -> None:
        if self.is_active:
            with self._lock:
                memory = part.memory
                if tracker := self._trackers.get(memory):
                    tracker.map(_span(part))
                view = self._views[memory]
                self.plugins.send("memory_map", view, memory.base, part.offset, part.size)

    def memory_unmap(self, memory: Memory) -> None:
        if self.is_active:
            with self._lock:
                self._look(memory)
                if tracker := self._trackers.get(memory):
                    tracker.unmap()
                self.plugins.send("memory_unmap", self._views[memory], memory.base)

    def memory_flush(self, part: MemoryRange) -> None:
        self._look(part.memory)
        self._send_range("memory_flush", part)

    def memory_invalidate(self, part: MemoryRange) -> None:
        self._look(part.memory)
        self._send_range("memory_invalidate", part)

    def indirect_load(self, part: MemoryRange) -> None:
        self._send_range("indirect_load", part)

    def fill_of(self, memory: Memory) -> int | None:
        tracker = self._trackers.get(memory)
        return int(FILL) if tracker and tracker.sees_stores else None

    def _send_range(self, callback: str, part: MemoryRange) -> None:
        if self.plugins.wants(callback):
            self.plugins.send(callback, self.view_of(part.memory), part.address, part.size)

    def device_use(self, part: MemoryRange) -> None:
        """The command running on this thread may change `part` until it completes."""
        if self._running.stack and (tracker := self._trackers.get(part.memory)):
            with self._lock:
                execution = self._running.stack[-1]
                execution.claimed.add(tracker)
                tracker.claim(execution, _span(part))

    def device_write(self, part: MemoryRange) -> None:
        if self._trackers:
            with self._lock:
                if tracker := self._trackers.get(part.memory):
                    tracker.device_wrote(_span(part))

    def transfer_load(self, part: MemoryRange) -> None:
        if self.plugins.wants("host_memory_load"):
            self._send_access(part.memory, _span(part), self._transfer(), None)

    def transfer_store(self, part: MemoryRange) -> None:
        if self.plugins.wants("host_memory_store"):
            stored = part.memory.data[part.offset : part.end].tobytes()
            self._send_access(part.memory, _span(part), self._transfer(), stored)

    def _transfer(self) -> HostAccess:
        return HostAccess(Origin.TRANSFER, 1, self.current_command())

    def current_command(self) -> Command | None:
        stack = self._running.stack
        return stack[-1].command if stack else None

    def view_of(self, memory: Memory) -> MemoryView:
        # Work in flight may use memory that the application has freed, whose view is gone.
        return self._views.get(memory) or MemoryView(memory)

    def _look_everywhere(self) -> None:
        if self._trackers:
            with self._lock:
                for memory in list(self._trackers):
                    self._look(memory)

    def _look(self, memory: Memory) -> None:
        if self._trackers:
            with self._lock:
                if tracker := self._trackers.get(memory):
                    recent = not tracker.is_behind
                    for number, found in enumerate(tracker.look()):
                        if self.ordering and not number:
                            self.ordering.note_waits()
                        access = HostAccess(Origin.MAPPING, found.granularity, is_recent=recent)
                        self._send_access(memory, found.span, access, found.stored)

    def _send_access(
        self, memory: Memory, span: Span, access: HostAccess, stored: bytes | None
    ) -> None:
        arguments = (self.view_of(memory), memory.base + span.start, span.end - span.start)
        token = interface.current_access.set(access)
        try:
            if stored is None:
                self.plugins.send("host_memory_load", *arguments)
            else:
                self.plugins.send("host_memory_store", *arguments, stored)
        finally:
            interface.current_access.reset(token)


@atexit.register
def shut_down() -> None:
    """The process is ending: take a last look at what is still mapped, and close the plugins."""
    for events, process in list(_tracking.items()):
        if process == os.getpid():
            events.close()
    registry.close_all()
