"""The command, and what it may use while it executes.

A device executes one command at a time, whatever its number of queues: that keeps atomics atomic
and lets the engine and plugins do without locks. A command that must wait gives up its turn
meanwhile, through `Context.wait`.

While no plugin listens, consecutive compiled dispatches, with the barriers between them, go to the
native engine as one list of jobs, and draws that continue one another run as one.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.monitor import Monitor
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.engines.choice import Engines
from vkscope.runtime.engines.native.executable import Job, run_if_brief, run_in_order
from vkscope.runtime.observation.events import Events
from vkscope.runtime.resources.images.layouts import DeclaredLayout
from vkscope.runtime.resources.memory.address_space import AddressSpace

if TYPE_CHECKING:
    from vkscope.runtime.graphics.rendering.subpass import Subpass

_MOST_BRIEF_COMMANDS = 16


@frozen
class Command:
    """Holds all that it needs from recording time, so it can execute any number of times."""

    name: ClassVar[str]  # the entry point that records it, such as "vkCmdCopyBuffer"
    may_join: ClassVar[bool] = False  # whether `joined` is worth asking

    def within(self, subpass: Subpass | None) -> Command:
        """What to execute in this subpass, or outside any. Asked as soon as that is known."""
        return self

    def uses(self) -> Iterator[Named]:
        """The objects that must outlive its execution."""
        raise NotImplementedError

    def declared_layouts(self) -> Sequence[DeclaredLayout]:
        """Of the images that it accesses other than as attachments."""
        return ()

    def jobs(self, context: Context) -> Sequence[Job] | None:
        """What does the whole of `execute`, if native code can and no plugin listens."""
        return None

    def joined(self, following: Command) -> Command | None:
        """One command that does what this and then the following would."""
        return None

    def execute(self, context: Context) -> None:
        """Runs on a queue's thread. Any exception loses the device."""
        raise NotImplementedError


@dataclass
class Occlusion:
    samples: int = 0  # that have passed since an occlusion query began


@frozen
class Context:
    """What a device's queues share, and one submission's count of samples."""

    settings: Settings
    features: frozenset[str]
    monitor: Monitor
    events: Events
    addresses: AddressSpace
    turn: threading.Lock = field(default_factory=threading.Lock)  # held while a command executes
    occlusion: Occlusion = field(default_factory=Occlusion)
    programs: dict[Hashable, Engines] = field(default_factory=dict)  # the device's own, for blits

    def run(self, commands: Iterable[Command]) -> None:
        """Execute `commands` in order. A command may call this for those that it contains."""
        jobs: list[Job] = []
        events = self.events
        held: Command | None = None  # until the next shows whether it continues this
        for command in commands:
            if held:
                if longer := held.joined(command):
                    held = longer
                    continue
                self._execute(held)
                held = None
            if not events.is_active and (planned := command.jobs(self)) is not None:
                jobs += planned
                continue
            if jobs:
                self._run_jobs(jobs)
            # Plugins and the timeout go by the application's own commands.
            if command.may_join and not (events.is_active or self.settings.timeout):
                held = command
            else:
                self._execute(command)
        if held:
            self._execute(held)
        self._run_jobs(jobs)

    def _execute(self, command: Command) -> None:
        events = self.events
        self.monitor.checkpoint()
        events.command_begin(command)
        if events.ordering and (layouts := command.declared_layouts()):
            events.ordering.declare(layouts)
        command.execute(self)
        events.command_complete(command)

    def _run_jobs(self, jobs: list[Job]) -> None:
        if jobs:
            self.monitor.check_running()
            run_in_order(jobs, self.settings.timeout, self.monitor.check_running)
            jobs.clear()

    def run_if_brief(self, commands: Sequence[Command]) -> bool:
        """Execute `commands` on the caller's thread, if that is quicker than waking another."""
        if len(commands) > _MOST_BRIEF_COMMANDS or self.events.is_active:
            return False
        jobs: list[Job] = []
        for command in commands:
            if (planned := command.jobs(self)) is None:
                return False
            jobs += planned
        return run_if_brief(jobs)

    def wait(self, ready: Callable[[], bool]) -> None:
        """Let other queues execute until `ready()`, which is asked after each `Monitor.notify`."""
        self.events.end_claim()
        self.turn.release()
        try:
            self.monitor.stall(ready)
        finally:
            self.turn.acquire()
        self.monitor.checkpoint()
        # The host may have written to memory before it let us go on.
        self.events.submission_ready()
