"""`differing-result`: compares each dispatch's stores with those of an earlier run, the *baseline*.

Where they differ only by rounding they are replaced by the baseline's, so that rounding never adds
up, and each dispatch is judged on the same inputs. A difference that a later dispatch reads may be
scratch, such as a sum for each subgroup. It stands only if that dispatch's own stores differ too.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import vkscope
from vkscope import Spans
from vkscope.running import records
from vkscope.tools.check import outputs, wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.journal import DIFFERENCES, Comparing
from vkscope.tools.check.outputs import Footprints, Output, Stored
from vkscope.tools.check.rounding import Arithmetic, stored_type

_MOST_STANDING = 1000  # Only the first is reported, and by now the runs have parted for good.


@dataclass(frozen=True, eq=False)
class _Difference:
    memory: vkscope.Memory | None
    spans: Spans
    finding: Finding  # about the first dispatch that led to it


class Comparison:
    def __init__(self, task: Comparing) -> None:
        self._task, self._lock = task, threading.Lock()
        own = outputs.claim(Path(task.folder))
        self._own = own.open("wb") if task.is_kept else None
        theirs = Path(task.baseline, own.name) if task.baseline else None
        self._theirs = theirs.open("rb") if theirs and theirs.exists() else None
        self._results = records.RecordWriter(Path(task.folder), DIFFERENCES)
        self._standing: list[_Difference] = []
        self._arithmetic: dict[vkscope.Shader, Arithmetic] = {}
        if theirs and not self._theirs:
            self._results.append({"uncompared": "the baseline had fewer processes"})

    def add(self, dispatch: vkscope.Dispatch, found: Footprints, *, has_findings: bool) -> None:
        with self._lock:
            if self._theirs:
                self._compare(dispatch, found, has_findings)
            if self._own and self._own.tell() < outputs.MOST_BYTES:
                stored = [each.stored for each in outputs.outputs_of(found)]
                outputs.write(self._own, stored, has_findings=has_findings)

    def _compare(self, dispatch: vkscope.Dispatch, found: Footprints, has_findings: bool) -> None:
        assert self._theirs
        if (baseline := outputs.read(self._theirs)) is None:
            self._give_up(f"what the baseline stored was kept only up to {dispatch}")
            return
        (theirs, had_findings), ours = baseline, outputs.outputs_of(found)
        causes = self._take_those_read(found)
        pairs = list(itertools.zip_longest(ours, theirs))
        differing = [pair for pair in pairs if not self._agree(dispatch.shader, *pair)]
        if not differing:
            for output, other in pairs:
                if not np.array_equal(output.stored.data, other.data):
                    output.become(other)
        elif (has_findings or had_findings) and not causes:
            self._give_up(f"{dispatch} differs, and has findings that may explain all that follows")
        else:
            finding = causes[0].finding if causes else self._describe(dispatch, *differing[0])
            for output, _ in differing:
                memory, spans = (
                    output.memory if output else None,
                    output.spans if output else Spans(),
                )
                self._standing.append(_Difference(memory, spans, finding))
                self._results.append({"finding": finding.to_json()})
        for each in causes:
            self._results.append({"finding": replace(each.finding, count=-1).to_json()})
        if len(self._standing) > _MOST_STANDING:
            self._theirs = None

    def _give_up(self, reason: str) -> None:
        self._results.append({"uncompared": reason})
        self._theirs = None

    def _take_those_read(self, found: Footprints) -> Sequence[_Difference]:
        reads = [x for x, _ in found if x.is_atomic or not outputs.is_write(x)]
        taken = [
            each
            for each in self._standing
            if any(x.memory == each.memory and x.spans & each.spans for x in reads)
        ]
        self._standing = [each for each in self._standing if each not in taken]
        return taken

    def _agree(self, shader: vkscope.Shader, ours: Output | None, theirs: Stored | None) -> bool:
        if not (ours and theirs and ours.stored.has_shape_of(theirs)):
            return False
        if np.array_equal(ours.stored.data, theirs.data):
            return True
        if shader not in self._arithmetic:
            self._arithmetic[shader] = Arithmetic.of(shader)
        first = ours.address_of(int(np.argmax(ours.stored.data != theirs.data)))
        stored = stored_type(ours.store_at(first))
        return self._arithmetic[shader].excuses(ours.stored.data, theirs.data, stored)

    def _describe(
        self, dispatch: vkscope.Dispatch, ours: Output | None, theirs: Stored | None
    ) -> Finding:
        here, there = self._task.label, self._task.baseline_label
        if ours and theirs and ours.stored.has_shape_of(theirs):
            address, own, other = self._example(dispatch.shader, ours, theirs)
            what = f"{_name(ours, address, dispatch)} is {own} {here}, and {other} {there}"
        else:
            address = ours.spans.start if ours else 0
            own_size, size = ours.spans.size if ours else 0, theirs.data.size if theirs else 0
            target = f" to {wording.owner(ours.memory, address, dispatch.command)}" if ours else ""
            others = f"{size:,}" if size != own_size else "others"
            what = f"it stores {own_size:,} bytes{target} {here}, and {others} {there}"
        store = ours.store_at(address) if ours else dispatch.shader.instructions[-1]
        return Finding(
            Kind.DIFFERING_RESULT,
            f"results differ: {what}",
            (wording.site("write" if ours else "shader", store),),
            self._task.advice,
            f"{dispatch} is the first that differs",
            subgroup_sizes=(dispatch.shader.subgroup_size,),
        )

    def _example(
        self, shader: vkscope.Shader, ours: Output, theirs: Stored
    ) -> tuple[int, str, str]:
        """An address, and what the two runs have there."""
        data = ours.stored.data
        byte = int(np.argmax(data != theirs.data))
        dtype = stored_type(ours.store_at(ours.address_of(byte)))
        if dtype is None or data.size % dtype.itemsize:
            return ours.address_of(byte), f"{data[byte]:#04x}", f"{theirs.data[byte]:#04x}"
        beyond = self._arithmetic[shader].beyond_rounding(data, theirs.data, dtype)
        index = int(np.argmax(beyond)) if beyond.any() else byte // dtype.itemsize
        own, other = (str(each.view(dtype)[index]) for each in (data, theirs.data))
        return ours.address_of(index * dtype.itemsize), own, other


def _name(output: Output, address: int, dispatch: vkscope.Dispatch) -> str:
    place, owner = (
        output.memory.locate(address),
        wording.owner(output.memory, address, dispatch.command),
    )
    symbol = place.variable
    if not symbol or symbol.segment is vkscope.Segment.IMAGE:
        return f"byte {address - output.spans.start:,} of what it stores to {owner}"
    whole = symbol.type.element or symbol.type
    path = whole.path(place.variable_offset)
    return f"{wording.variable(symbol, place.element, path)} in {owner}"
