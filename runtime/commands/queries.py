"""Commands on query pools. Commands run one after another, so every stage is the same moment."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.resources.memory.allocation import MemoryRange
from vkscope.runtime.resources.queries import Queries, ResultFlags, Results

if TYPE_CHECKING:
    from vkscope.runtime.graphics.rendering.subpass import Subpass


@frozen
class _PerView(Command):
    """With multiview, it uses one query for each view."""

    queries: Queries

    def uses(self) -> Iterator[Named]:
        yield self.queries.pool

    def within(self, subpass: Subpass | None) -> Command:
        if not subpass or not subpass.view_mask:
            return self
        return replace(self, queries=replace(self.queries, count=subpass.view_mask.bit_count()))

    def _announce(self, context: Context) -> None:
        if ordering := context.events.ordering:
            ordering.queries("queries_begin", self.queries)


@frozen
class ResetQueryPool(Command):
    name = "vkCmdResetQueryPool"
    queries: Queries

    def uses(self) -> Iterator[Named]:
        yield self.queries.pool

    def execute(self, context: Context) -> None:
        if ordering := context.events.ordering:
            ordering.queries("queries_reset", self.queries)
        self.queries.reset()


class WriteTimestamp(_PerView):
    name = "vkCmdWriteTimestamp"

    def execute(self, context: Context) -> None:
        self._announce(context)
        self.queries.finish(time.monotonic_ns())
        context.monitor.notify()


class BeginQuery(_PerView):
    name = "vkCmdBeginQuery"

    def execute(self, context: Context) -> None:
        self._announce(context)
        context.occlusion.samples = 0
        self.queries.reset()


class EndQuery(_PerView):
    """Ends an occlusion query. With multiview, the first query counts every view."""

    name = "vkCmdEndQuery"

    def execute(self, context: Context) -> None:
        first, count = self.queries.first, self.queries.count
        replace(self.queries, first=first + 1, count=count - 1).finish(0)
        replace(self.queries, count=1).finish(context.occlusion.samples)
        context.monitor.notify()


@frozen
class CopyQueryPoolResults(Command):
    name = "vkCmdCopyQueryPoolResults"
    results: Results
    destination: MemoryRange

    def uses(self) -> Iterator[Named]:
        yield self.results.queries.pool
        yield from self.destination.uses()

    def execute(self, context: Context) -> None:
        if ResultFlags.WAIT in self.results.flags:
            context.wait(self.results.queries.available)
        for offset, word in self.results.words():
            self.destination.slice(offset, len(word)).write(word)
