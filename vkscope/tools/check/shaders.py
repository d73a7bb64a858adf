"""Instruments shaders. Each access gets one call, which serves every kind that looks at it.

A lane whose address is undefined or out of bounds is reported as that. It then counts for nothing
else, and no division or address is blamed for what it loads.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Argument, DefinednessOf, Scope, Segment, ValueOf
from vkscope.tools.check import divergence, undefined
from vkscope.tools.check.bounds import Bounds
from vkscope.tools.check.findings import Kind
from vkscope.tools.check.loops import Loops
from vkscope.tools.check.marks import Marks
from vkscope.tools.check.memory_model.detector import Races
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import AccessSite, Touch, subject
from vkscope.tools.check.uninitialized import EXPLAINED, Definedness, Tags

# Which operand is the value that goes to memory.
_STORED = {"OpStore": 1, "OpImageWrite": 2, "OpAtomicCompareExchange": 4}
_ATOMIC_VALUE = 3


@dataclass(frozen=True)
class _Running:
    # None outside a queue, as in a `Kernel`, whose arrays are all written and never pending.
    marks: Marks | None


class ShaderChecks:
    def __init__(
        self,
        reporter: Reporter,
        kinds: Container[Kind],
        bounds: Bounds,
        definedness: Definedness,
        *,
        ignore_same_value: bool,
    ) -> None:
        self._reporter, self._bounds, self._definedness = reporter, bounds, definedness
        self._tags = Kind.UNINITIALIZED in kinds or Kind.UNDEFINED_RESULT in kinds
        self._races = None
        if Kind.DATA_RACE in kinds:
            self._races = Races(reporter, ignore_same_value=ignore_same_value, has_tags=self._tags)
        self._loops = Loops(reporter) if Kind.UNINITIALIZED in kinds else None
        self._running: dict[vkscope.Dispatch, _Running] = {}

    def instrument(self, shader: vkscope.Shader) -> None:
        sites = [AccessSite(x, address) for x in shader.instructions for address in x.addresses]
        sites = [x for x in sites if not (x.segment is Segment.PRIVATE and x.is_in_bounds)]
        for site in sites:
            self._instrument_access(site)
        for each in shader.instructions:
            asked = each.synchronization
            if asked and (asked.execution_scope or Scope.INVOCATION) >= Scope.WORKGROUP:
                each.insert_before(divergence.check_barrier, self._reporter, each, Argument.LANES)
            elif each.opname in ("OpVectorExtractDynamic", "OpVectorInsertDynamic"):
                index = each.operands[-1]
                tags = DefinednessOf(index) if self._tags else None
                each.insert_before(self._component, each, Argument.LANES, ValueOf(index), tags)
        if self._races:
            self._races.instrument(shader)
        if self._tags:
            self._definedness.instrument(shader)
            undefined.instrument(self._reporter, shader)
        if self._loops:
            self._loops.instrument(shader)

    def begin(self, dispatch: vkscope.Dispatch, marks: Marks | None) -> None:
        self._running[dispatch] = _Running(marks)

    def begin_batch(self, batch: vkscope.Batch) -> None:
        if self._loops:
            self._loops.begin_batch()

    def end(self, dispatch: vkscope.Dispatch) -> None:
        if marks := self._running.pop(dispatch).marks:
            marks.finish()
        self._reporter.end_dispatch()

    def _instrument_access(self, site: AccessSite) -> None:
        instruction, operands = site.instruction, site.instruction.operands
        place = [site.address.id]
        if site.segment is Segment.IMAGE and site.kind != "atomic":
            place.append(operands[1])
        position = _STORED.get(instruction.opname, _ATOMIC_VALUE if site.kind == "atomic" else None)
        stored = operands[position] if position and position < len(operands) else None
        result = instruction.result_id if site.kind in ("load", "atomic") else None
        # Only data has a value and tags of its own: a pointer that is not an address has none.
        if stored and site.shader.type_of(stored).kind == "pointer":
            stored = None
        if instruction.type and instruction.type.kind == "pointer":
            result = None
        is_device = site.segment.scope == "device"
        arguments = [
            site,
            site.address,
            DefinednessOf(stored) if stored and self._tags and is_device else None,
            DefinednessOf(result, writable=True) if result and self._tags else None,
            *(map(DefinednessOf, place) if self._tags else ()),
        ]
        insert = instruction.insert_after if result else instruction.insert_before
        insert(self._access, *arguments)

    def _component(
        self,
        instruction: vkscope.Instruction,
        lanes: vkscope.Lanes,
        indices: NDArray[Any],
        tags: Tags | None,
    ) -> None:
        defined = indices if tags is None else indices * (tags[:, 0] == 0)
        self._bounds.check_component(instruction, lanes, defined)

    def _access(
        self,
        site: AccessSite,
        access: vkscope.Access | None,
        stored: Tags | None,
        loaded: Tags | None,
        *place: Tags | None,
    ) -> None:
        if access is None:
            return
        excluded = self._check_place(site, access, place, loaded)
        if excluded is not None and site.writes and excluded.any():
            self._reporter.blamed.add(subject(access))
        if site.segment in (Segment.PRIVATE, Segment.PUSH_CONSTANT):
            return
        running, touch = self._running[access.lanes.dispatch], Touch(site, access, excluded)
        if not touch.count:
            return
        if site.kind == "sample":
            if running.marks:
                running.marks.sample(touch)
            return
        if site.segment is Segment.SHARED:
            if loaded is not None:
                self._definedness.load_shared(touch, loaded)
        elif access.memory and access.memory.id:
            self._device_access(touch, running.marks, stored, loaded)

    def _check_place(
        self,
        site: AccessSite,
        access: vkscope.Access,
        place: tuple[Tags | None, ...],
        loaded: Tags | None,
    ) -> NDArray[np.bool_] | None:
        """The lanes whose place is undefined or out of bounds."""
        stray = None if site.is_in_bounds else access.stray
        tagged = [tags for tags in place if tags is not None]
        if stray is None and not tagged:
            return None
        worst = np.zeros(access.lanes.count, np.uint32)
        for tags in tagged:
            self._definedness.use(site.instruction, "decides an address", access.lanes, tags)
            worst = np.maximum(worst, tags.max(1))
        excluded = faulty = worst > EXPLAINED
        if stray is not None:
            excluded = excluded | stray
            faulty = faulty | stray & (worst != 0)
            faulty |= self._bounds.check(site, access, stray & (worst == 0))
        if loaded is not None:
            loaded[excluded] = EXPLAINED * faulty[excluded, None]
        return excluded

    def _device_access(
        self, touch: Touch, marks: Marks | None, stored: Tags | None, loaded: Tags | None
    ) -> None:
        if marks:
            marks.touch(touch)
        if marks and loaded is not None:
            is_atomic = touch.site.kind == "atomic"
            (self._definedness.update if is_atomic else self._definedness.load)(touch, loaded)
        if self._tags and touch.site.writes:
            self._definedness.store(touch, stored, tracked=bool(marks))
