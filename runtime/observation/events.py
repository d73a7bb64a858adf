"""A device's events: the runtime says what happened, and this tells the plugins who asked.

With no subscriber an event is one test. Those about synchronisation are in `ordering`.

All tracking of mapped memory happens under the plugins' lock: see `mappings`.
"""

from __future__ import annotations

import atexit
import itertools
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation import mappings
from vkscope.runtime.observation.plugins import interface, registry
from vkscope.runtime.observation.views.memory import Memory as MemoryView
from vkscope.runtime.observation.views.synchronization import (
    Command,
    HostAccess,
    Origin,
    Submission,
)
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.memory.allocation import Memory, MemoryRange
from vkscope.runtime.resources.memory.tracking.shadow import FILL
from vkscope.runtime.resources.memory.tracking.tracker import Tracker, choose_page_table
from vkscope.runtime.resources.sync import Point

if TYPE_CHECKING:
    from vkscope.runtime.observation.ordering import Ordering


class NamedCommand(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(eq=False)
class _Claim:
    """The tracked memory that a queue may be changing, and what it has yet to tell the trackers.

    It lasts for one command. In lockstep the host is held, so it lasts until the queue stops.
    """

    ranges: set[MemoryRange] = field(default_factory=set)
    writes: set[MemoryRange] = field(default_factory=set)


class _Running(threading.local):
    """This thread's commands in progress. Those of a secondary command buffer nest."""

    def __init__(self) -> None:
        self.stack: list[Command] = []
        self.claim = _Claim()
        self.holds_host = False
        self.submission: Submission | None = None


_executions = itertools.count(1)
_tracking: dict[Events, int] = {}  # The hubs that owe a last look, and the process of each.


class Events:
    def __init__(self, settings: Settings, plugins: registry.Registry | None = None) -> None:
        """Raises InitializationError if the settings name a plugin that cannot be loaded."""
        self.plugins = plugins or registry.load(settings.plugins, settings.plugin_path)
        self._lock = self.plugins.lock
        self._page_tracking = settings.page_tracking
        self.is_active = any(map(self.plugins.wants, interface.CALLBACKS))
        self.watches_shaders = any(map(self.plugins.wants, interface.FROM_SHADERS))
        self._running = _Running()
        self.commands_begun = 0  # while a plugin listens
        self._views: dict[Memory, MemoryView] = {}
        self._trackers: dict[Memory, Tracker] = {}
        self.tracks_mappings = any(map(self.plugins.wants, mappings.CALLBACKS))
        if self.tracks_mappings:
            _tracking[self] = os.getpid()
        self.ordering: Ordering | None = None
        if any(map(self.plugins.wants, interface.ORDERING)):
            from vkscope.runtime.observation.ordering import Ordering

            self.ordering = Ordering(self.plugins, self.view_of)
        self.watches_transfers = self.tracks_mappings or self.ordering is not None
        self.change_listener = self.ordering.change if self.ordering else None

    def submit(self) -> None:
        """The application is about to submit work."""
        self._look_everywhere()

    def host_wait(self, points: Sequence[Point]) -> None:
        """It is about to wait or ask: the last chance to tell that an access came too early."""
        if self.ordering:
            if any(each.timeline.counter.observed < each.value for each in points):
                self._look_everywhere()
            self.ordering.expect_waits(each for each in points if each.timeline.is_shared)

    def submission_ready(self) -> None:
        """A wait on the queue has cleared, and the host may have stored while it lasted."""
        self._look_everywhere()

    def submission_begin(self, submission: Submission | None) -> None:
        if not (self.plugins.wants_lockstep and submission) or submission.waits:
            self._look_everywhere()
        self._running.submission = submission
        self._running.holds_host = self.plugins.wants_lockstep and submission is not None
        if self.ordering and submission:
            self.ordering.begin(submission)

    def submission_complete(self) -> None:
        if self.ordering and self._running.submission:
            self.end_claim()
            if not self._running.holds_host:
                self._look_everywhere()  # The host cannot have waited for this work yet.
            self.ordering.complete(self._running.submission)

    def close(self) -> None:
        """The device is going. Plugins stay open, since the application may make another."""
        self._look_everywhere()
        _tracking.pop(self, None)

    def command_begin(self, command: NamedCommand) -> None:
        if self.is_active:
            running = self._running
            self.commands_begun += 1
            running.stack.append(Command(next(_executions), command.name, running.submission))
            self.plugins.send("command_begin", running.stack[-1])

    def command_complete(self, command: NamedCommand) -> None:
        if self.is_active:
            if not self._running.holds_host:
                self.end_claim()
            self.plugins.send("command_complete", self._running.stack.pop())

    def end_claim(self) -> None:
        if (claim := self._running.claim).ranges or claim.writes:
            self._running.claim = _Claim()
            with self._lock:
                for part in claim.writes:
                    self._device_wrote(part.memory, part.offsets)
                for memory in {part.memory for part in claim.ranges} & self._trackers.keys():
                    self._trackers[memory].end_claims(claim)

    def memory_allocated(self, memory: Memory) -> None:
        if self.is_active:
            with self._lock:
                if self.tracks_mappings and memory.type.host_visible and not memory.is_shared:
                    table = choose_page_table(enabled=self._page_tracking)
                    self._trackers[memory] = Tracker(memory.data, memory.host_pages, table)
                self._views[memory] = MemoryView(memory)

    def memory_shared(self, memory: Memory) -> None:
        """Tracking ends, since another's stores would be taken for this application's."""
        with self._lock:
            self._look(memory)
            if tracker := self._trackers.pop(memory, None):
                tracker.shadow.release()

    def memory_freed(self, memory: Memory) -> None:
        if self.is_active:
            with self._lock:
                self._look(memory)
                if self.ordering:
                    self.ordering.note_waits()
                self.plugins.send("memory_free", self._views[memory])
                del self._views[memory]
                if tracker := self._trackers.pop(memory, None):
                    tracker.shadow.release()

    def memory_map(self, part: MemoryRange) -> None:
        if self.is_active:
            with self._lock:
                memory = part.memory
                if tracker := self._trackers.get(memory):
                    tracker.map(part.offsets)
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
        if self.ordering:
            self.ordering.fetch(part, Spans.of(0, part.size), AccessType.INDIRECT_COMMAND_READ)

    def resource_bound(self, resource: Named) -> None:
        if self.ordering:
            self.ordering.bind(resource)

    def fill_of(self, memory: Memory) -> int | None:
        tracker = self._trackers.get(memory)
        return int(FILL) if tracker and tracker.sees_stores else None

    def _send_range(self, callback: str, part: MemoryRange) -> None:
        if self.plugins.wants(callback):
            self.plugins.send(callback, self.view_of(part.memory), part.address, part.size)

    def device_use(self, part: MemoryRange) -> None:
        """The command running on this thread may change `part` until it completes."""
        running = self._running
        if (
            part not in running.claim.ranges
            and running.stack
            and (tracker := self._trackers.get(part.memory))
        ):
            running.claim.ranges.add(part)
            with self._lock:
                tracker.claim(running.claim, part.offsets)

    def device_write(self, part: MemoryRange) -> None:
        if self._running.holds_host:
            self._running.claim.writes.add(part)
        elif self._trackers:
            self._device_wrote(part.memory, part.offsets)

    def _device_wrote(self, memory: Memory, offsets: Spans) -> None:
        if offsets and (tracker := self._trackers.get(memory)):
            with self._lock:
                tracker.device_wrote(offsets)

    def transfer_load(self, memory: Memory, offsets: Spans) -> None:
        command = self.current_command()
        access = HostAccess(Origin.TRANSFER, 1, command)
        mappings.send_loads(self.plugins, self.view_of(memory), offsets, access)
        if self.ordering and command:
            self.ordering.transfer(command, memory, offsets, AccessType.TRANSFER_READ)

    def transfer_store(self, memory: Memory, offsets: Spans) -> None:
        def content(start: int, end: int) -> bytes:
            return memory.data[start:end].tobytes()

        if offsets and self._running.holds_host:  # The gaps between rows are claimed too.
            self.device_write(MemoryRange(memory, offsets.start, offsets.end - offsets.start))
        else:
            self._device_wrote(memory, offsets)
        command = self.current_command()
        access = HostAccess(Origin.TRANSFER, 1, command)
        mappings.send_stores(self.plugins, self.view_of(memory), offsets, access, content)
        if self.ordering and command:
            self.ordering.transfer(command, memory, offsets, AccessType.TRANSFER_WRITE)

    def current_command(self) -> Command | None:
        stack = self._running.stack
        return stack[-1] if stack else None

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
                if (tracker := self._trackers.get(memory)) and (found := tracker.look()):
                    if self.ordering:
                        self.ordering.note_waits()
                    mappings.send_found(self.plugins, self.view_of(memory), tracker, found)


@atexit.register
def shut_down() -> None:
    """The process is ending: take a last look at what is still mapped, and close the plugins."""
    for events, process in list(_tracking.items()):
        if process == os.getpid():
            events.close()
    registry.close_all()
