"""The command, and what it may use while it executes.

A device executes one command at a time, whatever its number of queues: that keeps atomics atomic
and lets the engine and plugins do without locks. A command that must wait gives up its turn
meanwhile, through `Context.wait`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from vkscope.runtime.device.device import Device
    from vkscope.runtime.graphics.rendering.subpass import Subpass


@dataclass(frozen=True)
class Command:
    """Holds all that it needs from recording time, so it can execute any number of times."""

    name: ClassVar[str]  # the entry point that records it, such as "vkCmdCopyBuffer"

    def within(self, subpass: Subpass | None) -> Command:
        """What to execute in this subpass, or outside any. Asked as soon as that is known."""
        return self

    def execute(self, context: Context) -> None:
        """Runs on a queue's thread. Any exception loses the device."""
        raise NotImplementedError


@dataclass
class Occlusion:
    samples: int = 0  # that have passed since an occlusion query began


@dataclass(frozen=True)
class Context:
    device: Device
    occlusion: Occlusion = field(default_factory=Occlusion)

    def run(self, commands: Iterable[Command]) -> None:
        """Execute `commands` in order. A command may call this for those that it contains."""
        device = self.device
        for command in commands:
            device.checkpoint()
            device.events.command_begin(command)
            command.execute(self)
            device.events.command_complete(command)

    def wait(self, ready: Callable[[], bool]) -> None:
        """Let other queues execute until `ready()`, which is asked after each `Device.notify`."""
        self.device.turn.release()
        try:
            self.device.wait(ready)
        finally:
            self.device.turn.acquire()
        self.device.checkpoint()
        # The host may have written to memory before it let us go on.
        self.device.events.submission_ready()
