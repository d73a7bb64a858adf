"""`host-access`: what the host did through a mapped pointer without flushing or waiting.

The host's accesses are found by looking, some time after they happen, and its loads only to the
page. A finding is made only if it holds for any time and any byte that the evidence allows.
"""

from __future__ import annotations

from collections import defaultdict

import vkscope
from vkscope import Spans
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.hazard_wording import scope_of
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.reporter import Reporter

WAIT_FIRST = "wait for the submission's fence, or for its queue, first"
_WORD = 4
_POINTER = "through a mapped pointer"


class HostAccesses:
    def __init__(
        self, reporter: Reporter, hazards: Hazards, contents: DeviceContents, *, notes: bool
    ) -> None:
        self._contents = contents
        self._reporter, self._hazards, self._notes = reporter, hazards, notes
        self._unflushed: defaultdict[vkscope.Memory, Spans] = defaultdict(Spans)
        # What the device has written to non-coherent memory, and the last access that did.
        self._stale: dict[vkscope.Memory, tuple[Spans, Access]] = {}

    def free(self, memory: vkscope.Memory) -> None:
        self._unflushed.pop(memory, None)
        self._stale.pop(memory, None)

    def flush(self, memory: vkscope.Memory, spans: Spans) -> None:
        self._unflushed[memory] -= spans

    def invalidate(self, memory: vkscope.Memory, spans: Spans) -> None:
        if lost := self._unflushed[memory] & spans:
            self._unflushed[memory] -= lost
            owner = memory.locate(lost.start).buffer or memory
            self._report(
                f"invalidation loses {lost.size:,} bytes of {owner} that the host did not flush",
                (Site("invalidate", "vkInvalidateMappedMemoryRanges"), Site("write", _POINTER)),
                f"{memory} is not coherent: call vkFlushMappedMemoryRanges after writing",
            )
        if stale := self._stale.get(memory):
            self._stale[memory] = stale[0] - spans, stale[1]

    def store(self, memory: vkscope.Memory, spans: Spans, how: vkscope.HostAccess) -> None:
        if how.granularity > _WORD:
            return
        if not memory.host_coherent:
            self._unflushed[memory] |= spans
        for access, shared in self._hazards.pending(memory, spans) if how.is_recent else ():
            self._too_early("write", access, shared)
            return

    def load(self, memory: vkscope.Memory, pages: Spans, how: vkscope.HostAccess) -> None:
        if memory.fill is None:  # It may have been a store.
            return
        for access, written in self._hazards.pending(memory, pages):
            if access.writes and (shared := self._certainly_read(memory, pages, written, how)):
                self._too_early("read", access, shared)
                return
        stale = self._stale.get(memory)
        if stale and (shared := self._certainly_read(memory, pages, stale[0], how)):
            self._report(
                f"host read of {stale[1].place(shared)} that were not invalidated",
                (Site("read", _POINTER), stale[1].site(shared.start)),
                f"{memory} is not coherent: call vkInvalidateMappedMemoryRanges after the wait",
            )
        elif self._notes:
            self._note_missing_barrier(memory, pages, how)

    def access(self, access: Access) -> None:
        """By the device, to memory that is not coherent."""
        memory, spans = access.footprint.memory, access.footprint.spans
        reads = access.footprint.is_atomic or not access.writes
        if reads and (shared := spans & self._unflushed[memory]):
            self._report(
                f"device read of {access.place(shared)} that the host did not flush",
                (access.site(shared.start), Site("write", _POINTER)),
                f"{memory} is not coherent: call vkFlushMappedMemoryRanges before the submit",
            )
        if access.writes:
            self._unflushed[memory] -= spans
            stale = self._stale[memory][0] if memory in self._stale else Spans()
            self._stale[memory] = stale | spans, access.remembered()

    def _note_missing_barrier(
        self, memory: vkscope.Memory, pages: Spans, how: vkscope.HostAccess
    ) -> None:
        for access, hidden in self._hazards.hidden_from_host(memory, pages):
            if shared := self._certainly_read(memory, pages, hidden, how):
                source = scope_of(access, with_accesses=True)
                finding = Finding(
                    Kind.MISSING_BARRIER,
                    f"missing barrier on {access.place(shared)}: none passes the write to the host",
                    (Site("read", _POINTER, actor="the host"), access.site(shared.start)),
                    f"a fence is not enough: add a barrier from {source} to HOST (HOST_READ)",
                    is_note=True,
                )
                self._reporter.on_host(finding)

    def _too_early(self, verb: str, access: Access, shared: Spans) -> None:
        self._report(
            f"host {verb} of {access.place(shared)} that pending work {access.verb}s",
            (Site(verb, _POINTER, actor="the host"), access.site(shared.start)),
            WAIT_FIRST,
        )

    def _report(self, message: str, sites: tuple[Site, ...], advice: str) -> None:
        self._reporter.on_host(Finding(Kind.HOST_ACCESS, message, sites, advice))

    def _certainly_read(
        self, memory: vkscope.Memory, pages: Spans, written: Spans, how: vkscope.HostAccess
    ) -> Spans:
        """Some byte of each run of `pages` was read, and of each stretch of twice the granularity.

        A run is taken to have been read for the bytes in it that hold anything.
        """
        if not (shared := pages & written):
            return shared
        others = pages - shared - self._contents[memory].unwritten(pages)
        runs = Spans(x for x in pages if not others & Spans([x]))
        return runs & shared | Spans(x for x in shared if x[1] - x[0] >= 2 * how.granularity)
