"""The calls that a shader gets at its accesses and barriers.

A lane whose address is undefined or out of bounds is reported as that, and counts for nothing here.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Argument, DefinednessOf, Segment, ValueOf
from vkscope.tools.check import wording
from vkscope.tools.check.memory_model.dispatch import DispatchRaces
from vkscope.tools.check.memory_model.sites import Call, Plan, Site, turns_of_exchange
from vkscope.tools.check.reporter import Reporter

Values = NDArray[Any]

# Which operand is the value that goes to memory.
_STORED = {"OpStore": 1, "OpImageWrite": 2}
_EXCHANGED = slice(4, 6)  # the value and the comparator


class Races:
    def __init__(self, reporter: Reporter, *, ignore_same_value: bool, has_tags: bool) -> None:
        """`has_tags` says that undefined addresses are being reported."""
        self._reporter, self._has_tags = reporter, has_tags
        self._ignore_same_value = ignore_same_value
        self._running: dict[vkscope.Dispatch, DispatchRaces] = {}

    def instrument(self, shader: vkscope.Shader) -> None:
        plan = Plan(shader)
        if not (wording.is_compute(shader) or plan.may_race):
            return
        for barrier in plan.barriers:
            barrier.insert_before(self._barrier, plan, barrier, Argument.LANES)
        for site in plan.sites:
            self._instrument_access(plan, site)

    def end(self, dispatch: vkscope.Dispatch) -> None:
        self._running.pop(dispatch, None)

    def _ignores_same_values(self, shader: vkscope.Shader) -> bool:
        """A device may shade a vertex twice, so a draw's stores must bear repeating anyway."""
        return self._ignore_same_value or not wording.is_compute(shader)

    def _instrument_access(self, plan: Plan, site: Site) -> None:
        instruction, operands = site.instruction, site.instruction.operands
        place = [site.address.id]
        if site.segment is Segment.IMAGE and not site.operations:
            place.append(operands[1])
        tags = [DefinednessOf(each) for each in place if self._has_tags]
        if len(site.operations) > 1:
            assert instruction.result_id
            values = map(ValueOf, (instruction.result_id, *operands[_EXCHANGED]))
            instruction.insert_after(self._exchange, plan, site, site.address, *values, *tags)
            return
        stored = None
        if self._ignores_same_values(site.shader) and instruction.opname in _STORED:
            value = operands[_STORED[instruction.opname]]
            stored = ValueOf(value) if site.shader.is_data(value) else None
        instruction.insert_before(self._access, plan, site, site.address, stored, *tags)

    def _of(self, dispatch: vkscope.Dispatch, plan: Plan) -> DispatchRaces:
        if dispatch not in self._running:
            ignores = self._ignores_same_values(dispatch.shader)
            self._running[dispatch] = DispatchRaces(
                self._reporter, dispatch, plan, ignore_same_value=ignores
            )
        return self._running[dispatch]

    def _barrier(self, plan: Plan, barrier: vkscope.Instruction, lanes: vkscope.Lanes) -> None:
        self._of(lanes.dispatch, plan).barrier(barrier, lanes)

    def _access(
        self,
        plan: Plan,
        site: Site,
        access: vkscope.Access | None,
        stored: Values | None,
        *tags: Values | None,
    ) -> None:
        if access and (call := self._call(plan, site, access, stored, tags)):
            atomic = site.operations[0] if site.operations else None
            self._of(access.lanes.dispatch, plan).access(call, atomic)

    def _exchange(
        self,
        plan: Plan,
        site: Site,
        access: vkscope.Access | None,
        old: Values,
        value: Values,
        comparator: Values,
        *tags: Values | None,
    ) -> None:
        if access and (call := self._call(plan, site, access, None, tags)):
            for turn, operation in turns_of_exchange(call, old, value, comparator):
                self._of(access.lanes.dispatch, plan).access(turn, operation)

    def _call(
        self,
        plan: Plan,
        site: Site,
        access: vkscope.Access,
        stored: Values | None,
        tags: tuple[Values | None, ...],
    ) -> Call | None:
        faults = [each.any(1) for each in tags if each is not None]
        if not site.is_in_bounds and access.stray is not None:
            faults.append(access.stray)
        if (helpers := access.lanes.is_helper) is not None:
            faults.append(helpers)
        rows = np.flatnonzero(~np.logical_or.reduce(faults)) if faults else None
        if rows is not None and not len(rows):
            return None
        return self._of(access.lanes.dispatch, plan).call(site, access, rows, stored)
