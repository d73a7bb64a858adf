"""The footprints of a shader's accesses."""

from __future__ import annotations

from functools import partial

import numpy as np

import vkscope
from vkscope import AccessType, Footprint, PipelineStage, Segment, Spans
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Site
from vkscope.tools.check.footprints import Tracer
from vkscope.tools.check.shadow import sparse_zeros
from vkscope.tools.check.sites import AccessSite, Touch

_DENSE, _PAGE = 1 << 22, 1 << 12  # cells: an access that spans more is followed by the page

Extents = dict[AccessSite, tuple[int, int]]  # of addresses


class _Cells:
    """A flag for each cell of one descriptor's range."""

    def __init__(self, address: int, size: int, unit: int) -> None:
        self._address, self._unit = address, unit
        self._flags = sparse_zeros(size // unit + 1, np.bool_)
        self._stretches = Spans()  # of cells: no flag is set outside them
        self.extents: Extents = {}

    def add(self, touch: Touch) -> None:
        cells = touch.cells(self._unit, 0)
        self._flags[cells] = True
        low, high = int(cells.min()), int(cells.max()) + 1
        if high - low <= _DENSE:
            self._stretches |= Spans.of(low, high - low)
        else:
            pages = np.unique(cells // _PAGE) * _PAGE
            self._stretches |= Spans.joining(pages, pages + _PAGE)
        start, end = self._address + low * self._unit, self._address + high * self._unit
        old = self.extents.get(touch.site, (start, end))
        self.extents[touch.site] = min(start, old[0]), max(end, old[1])

    def spans(self) -> Spans:
        return Spans.union(
            Spans.where(self._flags[low:high], self._address + low * self._unit, self._unit)
            for low, high in self._stretches
        )


class Marks:
    """Of one dispatch."""

    def __init__(self, dispatch: vkscope.Dispatch, tracer: Tracer) -> None:
        self._dispatch, self._tracer = str(dispatch), tracer
        self._stage = PipelineStage[f"{dispatch.shader.stage.name}_SHADER"]
        self._cells: dict[tuple[vkscope.Memory, AccessType, bool, int, int, int], _Cells] = {}
        self._sampled: dict[vkscope.Range, AccessSite] = {}

    def sample(self, touch: Touch) -> None:
        if memory := (access := touch.access).memory:
            self._sampled.setdefault(vkscope.Range(memory, access.base, access.limit), touch.site)

    def touch(self, touch: Touch) -> None:
        access, site = touch.access, touch.site
        assert access.memory
        kind = AccessType.SHADER_STORAGE_WRITE if site.writes else AccessType.SHADER_STORAGE_READ
        if access.segment is Segment.UNIFORM:
            kind = AccessType.UNIFORM_READ
        elif site.instruction.opname == "OpImageFetch":
            kind = AccessType.SHADER_SAMPLED_READ
        elif access.segment is Segment.IMAGE and self._stage is PipelineStage.FRAGMENT_SHADER:
            kind |= AccessType.INPUT_ATTACHMENT_READ if not site.writes else kind
        key = access.memory, kind, site.kind == "atomic", access.base, access.limit, touch.unit
        if key not in self._cells:
            self._cells[key] = _Cells(*key[3:])
        self._cells[key].add(touch)

    def finish(self) -> None:
        for view, site in self._sampled.items():
            spans, kind = Spans.of(view.address, view.size), AccessType.SHADER_SAMPLED_READ
            footprint = Footprint(view.memory, spans, self._stage, kind, is_exact=False)
            extents = {site: (spans.start, spans.end)}
            self._tracer.add(footprint, partial(_name, self._dispatch, extents))
        for (memory, kind, is_atomic, *_), cells in self._cells.items():
            footprint = Footprint(memory, cells.spans(), self._stage, kind, is_atomic)
            self._tracer.add(footprint, partial(_name, self._dispatch, cells.extents))


def _name(dispatch: str, extents: Extents, address: int) -> Site:
    site = next(each for each, (start, end) in extents.items() if start <= address < end)
    return wording.site("", site.instruction, dispatch)
