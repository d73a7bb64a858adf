"""`host-access`: what the host did without flushing, invalidating or waiting.

The host's accesses are found by looking, some time after they happen, and its loads only to the
page. A finding is made only if it holds for any time and any byte that the evidence allows.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import vkscope
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Footprint
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.shadow import Gathered, Runs

_WORD = 4
_POINTER = "through a mapped pointer"
_WAIT = "wait for the submission's fence, or for its queue, first"


class HostAccesses:
    def __init__(self, reporter: Reporter, hazards: Hazards) -> None:
        self._reporter, self._hazards = reporter, hazards
        self._mapped: dict[vkscope.Memory, Runs] = {}
        self._unflushed: defaultdict[vkscope.Memory, Gathered] = defaultdict(Gathered)
        # What the device has written to non-coherent memory, and the last command that did.
        self._stale: dict[vkscope.Memory, tuple[Runs, Footprint]] = {}
        # Stores, by the id of the last submission made before them.
        self._stores: defaultdict[int, Gathered] = defaultdict(Gathered)
        self._unchecked = Gathered()

    def map(self, memory: vkscope.Memory, offset: int, size: int) -> None:
        self._mapped[memory] = Runs.of(memory.base + offset, size)

    def free(self, memory: vkscope.Memory) -> None:
        for each in (self._mapped, self._unflushed, self._stale):
            each.pop(memory, None)

    def flush(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._unflushed[memory].remove(Runs.of(address, size))

    def invalidate(self, memory: vkscope.Memory, address: int, size: int) -> None:
        if stale := self._stale.get(memory):
            self._stale[memory] = stale[0] - Runs.of(address, size), stale[1]

    def store(
        self, memory: vkscope.Memory, address: int, size: int, access: vkscope.HostAccess
    ) -> None:
        if access.granularity > _WORD:
            return
        if not memory.host_coherent:
            self._unflushed[memory].add(address, size)
        if self._hazards.unawaited and access.is_recent:
            self._stores[self._hazards.last_submitted].add(address, size)
            self._unchecked.add(address, size)

    def load(
        self, memory: vkscope.Memory, address: int, size: int, access: vkscope.HostAccess
    ) -> None:
        if memory.fill is None:  # It may have been a store.
            return
        pages = Runs.of(address, size) & self._mapped.get(memory, Runs.of())

        def certainly_read(written: Runs) -> Runs | None:
            shared = pages & written
            is_wide = shared and shared.lengths.max() >= 2 * access.granularity
            return shared if shared and (is_wide or not pages - written) else None

        for footprint in self._pending():
            if footprint.use.writes and (shared := certainly_read(footprint.runs)):
                self._too_early("read", footprint, shared)
                return
        if (stale := self._stale.get(memory)) and (shared := certainly_read(stale[0])):
            self._report(
                f"host read of {stale[1].place(shared)} that were not invalidated",
                (Site("read", _POINTER), stale[1].site(shared.first)),
                f"{memory} is not coherent: call vkInvalidateMappedMemoryRanges after the wait",
            )

    def settle(self) -> None:
        """Checks the latest stores. It comes before any change in what is pending."""
        if stored := self._unchecked.runs():
            self._unchecked = Gathered()
            for footprint in self._pending():
                if shared := footprint.runs & stored:
                    self._too_early("write", footprint, shared)

    def excuse_stores(self, before: int) -> None:
        """Those made before the submission with this id are not too late for any work to come."""
        for last in [each for each in self._stores if each < before]:
            del self._stores[last]

    def execute(self, submission: vkscope.Submission, footprints: Sequence[Footprint]) -> None:
        for footprint in footprints:
            memory, runs = footprint.memory, footprint.runs
            for last, stores in self._stores.items():
                if last >= submission.id and (shared := runs & stores.runs()):
                    self._too_early("write", footprint, shared)
            if memory.host_coherent or not memory.host_visible:
                continue
            if footprint.use.writes:
                self._unflushed[memory].remove(runs)
                stale = self._stale[memory][0] if memory in self._stale else Runs.of()
                self._stale[memory] = stale | runs, footprint
            elif shared := runs & self._unflushed[memory].runs():
                self._report(
                    f"device read of {footprint.place(shared)} that the host did not flush",
                    (footprint.site(shared.first), Site("write", _POINTER)),
                    f"{memory} is not coherent: call vkFlushMappedMemoryRanges before the submit",
                )

    def destroy(self, ending: vkscope.Object) -> None:
        users = (each for each in self._hazards.unawaited if ending in each.uses)
        # Nothing portable waits for a present, which has no commands or signals of its own.
        if user := next(filter(_can_be_awaited, users), None):
            self._report(
                f"{ending} is destroyed while {user} may still be using it",
                (Site("destroy", f"a {ending.kind} that pending work uses"),),
                _WAIT,
            )

    def _pending(self) -> list[Footprint]:
        pending = (each.footprint for each in self._hazards.accesses if each.awaited_after is None)
        return [each for each in pending if each and not each.is_sampled]

    def _too_early(self, verb: str, footprint: Footprint, shared: Runs) -> None:
        self._report(
            f"host {verb} of {footprint.place(shared)} that pending work {footprint.verb}s",
            (Site(verb, _POINTER, actor="the host"), footprint.site(shared.first)),
            _WAIT,
        )

    def _report(self, message: str, sites: tuple[Site, ...], advice: str) -> None:
        self._reporter.on_host(Finding(Kind.HOST_ACCESS, message, sites, advice))


def _can_be_awaited(submission: vkscope.Submission) -> bool:
    return len(submission.signals) > 1 or any(x.kind == "command buffer" for x in submission.uses)
