"""`invalid-usage`: a read of an exclusive resource that another queue family has written.

Devices keep buffers in one form for all families, and many programs count on that. So a buffer
that no barrier has tried to transfer gives only a note.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import vkscope
from vkscope import Spans
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.lifetimes import Lifetimes
from vkscope.tools.check.partition import Partition
from vkscope.tools.check.reporter import Reporter


class _HalfTransfer(NamedTuple):
    families: tuple[int, int]
    is_release: bool


Holder = int | _HalfTransfer  # a family, or neither of two


class Ownership:
    def __init__(self, reporter: Reporter, lifetimes: Lifetimes, *, notes: bool) -> None:
        self._reporter, self._lifetimes, self._notes = reporter, lifetimes, notes
        self._memories: defaultdict[vkscope.Memory, Partition[Holder]] = defaultdict(Partition)

    def free(self, memory: vkscope.Memory) -> None:
        self._memories.pop(memory, None)

    def forget(self, memory: vkscope.Memory, spans: Spans) -> None:
        if memory in self._memories:
            self._memories[memory].assign(spans, None)

    def transfer(self, barrier: vkscope.Barrier, family: int) -> None:
        assert barrier.queue_families and barrier.range
        families, part = barrier.queue_families, barrier.range
        holders, (giver, taker) = self._memories[part.memory], families
        for holder, spans in list(holders.states(Spans.of(part.address, part.size))):
            if holder == giver:
                holders.assign(spans, _HalfTransfer(families, is_release=family == giver))
            elif holder == _HalfTransfer(families, is_release=True) and family == taker:
                holders.assign(spans, taker)

    def access(self, access: Access, family: int) -> None:
        footprint = access.footprint
        holders = self._memories[footprint.memory]
        is_shared = len(holders) > 1 or family not in holders
        if is_shared and (footprint.is_atomic or not access.writes):
            for holder, spans in list(holders.states(footprint.spans)):
                if holder != family:
                    self._report(access, family, holder, spans)
                    holders.assign(spans, None)
        if access.writes:
            holders.assign(footprint.spans, family)

    def _report(self, access: Access, family: int, holder: Holder, spans: Spans) -> None:
        resources = self._lifetimes.resources(access.footprint.memory, spans)
        if not resources or any(each.is_concurrent for each in resources):
            return
        if isinstance(holder, int):
            fault = f"family {holder} owns"
        else:
            fault = (
                "were released and never acquired"
                if holder.is_release
                else "were acquired and never released"
            )
        is_note = isinstance(holder, int) and all(each.kind == "buffer" for each in resources)
        if self._notes or not is_note:
            finding = Finding(
                Kind.INVALID_USAGE,
                f"queue family {family} reads {access.place(spans)} that {fault}",
                (access.site(spans.start),),
                "release them on the one queue and acquire them on the other, with matching "
                "barriers, or create the resource with VK_SHARING_MODE_CONCURRENT",
                is_note=is_note,
            )
            self._reporter.on_host(finding)
