"""Commands on query pools. Commands run one after another, so every stage is the same moment."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.queries import Queries, ResultFlags, Results

if TYPE_CHECKING:
    from vkscope.runtime.memory import MemoryRange


@dataclass(frozen=True)
class ResetQueryPool(Command):
    name = "vkCmdResetQueryPool"
    queries: Queries

    def execute(self, context: Context) -> None:
        self.queries.reset()


@dataclass(frozen=True)
class WriteTimestamp(Command):
    name = "vkCmdWriteTimestamp"
    queries: Queries

    def execute(self, context: Context) -> None:
        self.queries.finish(time.monotonic_ns())
        context.device.notify()


@dataclass(frozen=True)
class BeginQuery(Command):
    name = "vkCmdBeginQuery"
    queries: Queries

    def execute(self, context: Context) -> None:
        self.queries.reset()


@dataclass(frozen=True)
class EndQuery(Command):
    """Ends an occlusion query. No command can draw, so no sample has passed."""

    name = "vkCmdEndQuery"
    queries: Queries

    def execute(self, context: Context) -> None:
        self.queries.finish(0)
        context.device.notify()


@dataclass(frozen=True)
class CopyQueryPoolResults(Command):
    name = "vkCmdCopyQueryPoolResults"
    results: Results
    destination: MemoryRange

    def execute(self, context: Context) -> None:
        if ResultFlags.WAIT in self.results.flags:
            context.wait(self.results.queries.available)
        for offset, word in self.results.words():
            self.destination.slice(offset, len(word)).write(word)
