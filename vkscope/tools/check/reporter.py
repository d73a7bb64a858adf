"""Where every kind sends its findings. A duplicate costs a look-up, and is never described.

One cause gives one kind. A race, a stray store or a divergent barrier can leave memory unwritten
here, and may come to light only after the read. So findings that rest on what memory held are
retracted if that memory has been blamed by the end of the dispatch. They are published at once all
the same, since the process may be killed before then.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools import languages
from vkscope.tools.check import causes
from vkscope.tools.check.findings import Finding, Kind

Found = Callable[[Finding, "vkscope.Lanes | None", int], None]
_Fault = TypeVar("_Fault", bound="vkscope.Fault")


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
        self._held: Counter[tuple[_Tally, frozenset[Hashable]]] = Counter()
        self.blamed: set[Hashable] = set()
        # Hears of each change of a count at once, and so on the thread whose work caused it.
        self.listener: Callable[[Finding, int], None] | None = None

    @property
    def findings(self) -> list[Finding]:
        return [replace(x.finding, count=x.count) for x in self._tallies.values() if x.count]

    def on_host(self, finding: Finding) -> None:
        if finding.kind in self._kinds:
            self._count(self._tally(finding, None, 0), 1)
            self._publish_counts()

    def at_fault(
        self,
        kind: Kind,
        key: Hashable,
        fault: _Fault,
        describe: Callable[[_Fault], Finding],
        rests_on: Sequence[Hashable] = (),
    ) -> None:
        """`key` tells apart the faults of one instruction."""
        if kind in self._kinds:
            key = kind, fault.instruction, key
            described = partial(_with_causes, describe, fault)
            tally = self._of_shader(key, fault.dispatch, fault.lanes, fault.row, described)
            self._count(tally, fault.count)
            if rests_on:
                self._held[tally, frozenset(rests_on)] += fault.count

    def in_shader(
        self,
        kind: Kind,
        key: Hashable,
        lanes: vkscope.Lanes,
        rows: NDArray[np.intp],
        describe: Callable[[int], Finding],
    ) -> None:
        """`rows` are the guilty lanes of a call, and `describe` takes a position among them."""
        if kind in self._kinds and len(rows):
            first = partial(describe, 0)
            self._count(
                self._of_shader((kind, key), lanes.dispatch, lanes, int(rows[0]), first), len(rows)
            )

    def _of_shader(
        self,
        key: Hashable,
        dispatch: vkscope.Dispatch,
        lanes: vkscope.Lanes | None,
        row: int,
        describe: Callable[[], Finding],
    ) -> _Tally:
        if key not in self._by_key:
            finding = replace(describe(), subgroup_sizes=(dispatch.shader.subgroup_size,))
            if switch := languages.missing_switch(dispatch.shader):
                finding = replace(finding, advice=f"{finding.advice}; {switch}")
            self._by_key[key] = self._tally(finding, lanes, row)
        return self._by_key[key]

    def end_dispatch(self) -> None:
        for (tally, memories), count in self._held.items():
            if not memories.isdisjoint(self.blamed):
                self._count(tally, -count)
        self._held.clear()
        self.blamed.clear()
        self._publish_counts()

    def _tally(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> _Tally:
        if finding.identity not in self._tallies:
            self._tallies[finding.identity] = _Tally(finding)
            self._found(finding, lanes, row)
        return self._tallies[finding.identity]

    def _count(self, tally: _Tally, count: int) -> None:
        tally.count += count
        if self.listener:
            self.listener(tally.finding, count)
        self._unpublished[tally] = None
        if not tally.published:  # The dispatch may never end.
            self._publish_counts()

    def _publish_counts(self) -> None:
        for tally in self._unpublished:
            if change := tally.count - tally.published:
                self._publish(replace(tally.finding, count=change))
            tally.published = tally.count
        self._unpublished = {}


def _with_causes(describe: Callable[[_Fault], Finding], fault: _Fault) -> Finding:
    finding = describe(fault)
    return replace(finding, causes=finding.causes or causes.of_fault(fault))
