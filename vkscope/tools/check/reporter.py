"""Where every kind sends its findings. A duplicate costs a look-up, and is never described.

One cause gives one kind. A race, a stray store or a divergent barrier can leave memory unwritten
here, and may come to light only after the read. So findings that rest on what memory held are
retracted if that memory has been blamed by the end of the dispatch. They are published at once all
the same, since the process may be killed before then.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.check.findings import Finding, Kind

Found = Callable[[Finding, "vkscope.Lanes | None", int], None]


@dataclass(eq=False)
class _Tally:
    finding: Finding
    count: int = 0
    published: int = 0


class Reporter:
    def __init__(
        self, kinds: Container[Kind], found: Found, publish: Callable[[Finding], None]
    ) -> None:
        """`found` hears of each distinct finding once. The counts given to `publish` add up."""
        self._kinds, self._found, self._publish = kinds, found, publish
        self._by_key: dict[Hashable, _Tally] = {}
        self._tallies: dict[Hashable, _Tally] = {}
        self._unpublished: dict[_Tally, None] = {}
        self._held: dict[tuple[_Tally, Hashable], int] = {}
        self.blamed: set[Hashable] = set()

    @property
    def findings(self) -> list[Finding]:
        return [replace(x.finding, count=x.count) for x in self._tallies.values() if x.count]

    def on_host(self, finding: Finding) -> None:
        if finding.kind in self._kinds:
            self._count(self._tally(finding, None, 0), 1)
            self._publish_counts()

    def in_shader(
        self,
        kind: Kind,
        key: Hashable,
        lanes: vkscope.Lanes,
        rows: NDArray[np.intp],
        describe: Callable[[int], Finding],
        rests_on: Hashable = None,
    ) -> None:
        """`rows` are the guilty lanes, and `describe` takes a position among them."""
        helpers = lanes.is_helper
        real = np.arange(len(rows)) if helpers is None else np.flatnonzero(~helpers[rows])
        if kind not in self._kinds or not len(real):
            return
        if (tally := self._by_key.get((kind, key))) is None:
            first, sizes = int(real[0]), (lanes.dispatch.shader.subgroup_size,)
            finding = replace(describe(first), subgroup_sizes=sizes)
            tally = self._by_key[kind, key] = self._tally(finding, lanes, int(rows[first]))
        self._count(tally, len(real))
        if rests_on is not None:
            self._held[tally, rests_on] = self._held.get((tally, rests_on), 0) + len(real)

    def end_dispatch(self) -> None:
        for (tally, memory), count in self._held.items():
            if memory in self.blamed:
                self._count(tally, -count)
        self._held, self.blamed = {}, set()
        self._publish_counts()

    def _tally(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> _Tally:
        if finding.identity not in self._tallies:
            self._tallies[finding.identity] = _Tally(finding)
            self._found(finding, lanes, row)
        return self._tallies[finding.identity]

    def _count(self, tally: _Tally, count: int) -> None:
        tally.count += count
        self._unpublished[tally] = None
        if not tally.published:  # The dispatch may never end.
            self._publish_counts()

    def _publish_counts(self) -> None:
        for tally in self._unpublished:
            if change := tally.count - tally.published:
                self._publish(replace(tally.finding, count=change))
            tally.published = tally.count
        self._unpublished = {}
