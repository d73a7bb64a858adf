"""Asks shaders to look for their own faults, and hands each fault to the kind that words it."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial

import vkscope
from vkscope import Check, Segment
from vkscope.tools.check import bounds, endless, not_finite, overhangs, races, undefined, wording
from vkscope.tools.check.addresses import Addresses
from vkscope.tools.check.bounds import Bounds
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Tracer
from vkscope.tools.check.memory_model.detector import Races
from vkscope.tools.check.outputs import Footprints
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import subject

_CHECKS = {
    Kind.UNINITIALIZED: Check.UNDEFINED,
    Kind.UNDEFINED_RESULT: Check.UNDEFINED,
    Kind.NOT_FINITE: Check.NOT_FINITE,
    Kind.BARRIER_DIVERGENCE: Check.DIVERGENCE,
    Kind.DATA_RACE: Check.RACES,
}


class ShaderChecks(vkscope.Detector):
    contents: DeviceContents
    ends_endless_loops = True

    def __init__(
        self,
        reporter: Reporter,
        kinds: Container[Kind],
        bounds: Bounds,
        addresses: Addresses,
        contents: DeviceContents,
        tracer: Callable[[], Tracer],
        *,
        ignore_same_value: bool,
    ) -> None:
        self._reporter, self._bounds, self._tracer = reporter, bounds, tracer
        self._addresses = addresses
        self.contents, self.ignores_same_values = contents, ignore_same_value
        self.reports_forgiven = bounds.shows_notes
        self.checks = Check.FOOTPRINTS
        self.has_ended_dispatch = False
        self._overhangs: list[vkscope.StrayAccess] = []  # that await their dispatch's footprints
        self.listener: Callable[[vkscope.Dispatch, Footprints], None] | None = None
        for kind, check in _CHECKS.items():
            if kind in kinds:
                self.checks |= check
        has_tags = Check.UNDEFINED in self.checks
        self._races = Races(reporter, ignore_same_value=ignore_same_value, has_tags=has_tags)

    def forgives(self, features: frozenset[str], *, is_image: bool) -> bool:
        return self._bounds.forgives(features, is_image=is_image)

    def defers(self, features: frozenset[str]) -> bool:
        return self._bounds.defers(features)

    def examine(self, shader: vkscope.Shader) -> None:
        if Check.RACES in self.checks:
            self._races.instrument(shader)

    def end(self, dispatch: vkscope.Dispatch) -> None:
        self._overhangs.clear()
        self._races.end(dispatch)
        self._reporter.end_dispatch()

    def footprints(self, dispatch: vkscope.Dispatch, found: Footprints) -> None:
        if self.listener:
            self.listener(dispatch, found)
        tracer, actor = self._tracer(), str(dispatch)
        for footprint, locate in found:
            tracer.add(footprint, partial(_name, actor, locate))
        for fault in self._overhangs:
            if fault.dispatch is dispatch:
                self._judge_overhang(fault, found)

    def _judge_overhang(self, fault: vkscope.StrayAccess, found: Footprints) -> None:
        if overhangs.fills_its_images(fault, (footprint for footprint, _ in found)):
            self._reporter.blamed.add(id(fault))  # which retracts its finding
            self._bounds.note_overhang(fault)
        else:
            self._reporter.blamed.add(subject(fault.target))

    def reaches(self, dispatch: vkscope.Dispatch, found: Sequence[vkscope.Reach]) -> None:
        for each in found:
            self._addresses.check(dispatch, each)

    def fault(self, fault: vkscope.Fault) -> None:
        reporter = self._reporter
        match fault:
            case vkscope.StrayAccess() if overhangs.may_overhang(fault):
                self._overhangs.append(fault)
                self._bounds.report(fault, [id(fault)])
            case vkscope.StrayAccess(target=target):
                if target.kind != "load":
                    reporter.blamed.add(subject(target))
                self._bounds.report(fault)
            case vkscope.StrayComponent():
                reporter.at_fault(Kind.OUT_OF_BOUNDS, (), fault, bounds.describe_component)
            case vkscope.UndefinedValue(target=target):
                if target and target.kind != "load" and fault.use is vkscope.Use.ADDRESS:
                    reporter.blamed.add(subject(target))
                reporter.blamed.add(fault.instruction)  # for any NaN that it stores
                if fault.source.is_stray:
                    self._bounds.report_value(fault)
                else:
                    undefined.report_value(reporter, self.contents, fault)
            case vkscope.UndefinedBehaviour():
                reporter.at_fault(
                    Kind.UNDEFINED_RESULT, fault.cause, fault, undefined.describe_behaviour
                )
            case vkscope.NotFinite():
                origin = fault.maker, fault.is_nan
                reporter.at_fault(
                    Kind.NOT_FINITE, origin, fault, not_finite.describe, [fault.instruction]
                )
            case vkscope.EndedLoop():
                reporter.at_fault(Kind.UNINITIALIZED, "loop", fault, undefined.describe_loop)
            case vkscope.EndlessLoop():
                self.has_ended_dispatch = True
                reporter.at_fault(Kind.ENDLESS_LOOP, (), fault, endless.describe)
            case vkscope.Divergence():
                symbols = fault.dispatch.shader.symbols.values()
                reporter.blamed.update(x.id for x in symbols if x.segment is Segment.SHARED)
                reporter.at_fault(Kind.BARRIER_DIVERGENCE, (), fault, _describe_divergence)
            case vkscope.Race():
                reporter.blamed.add(subject(fault.target))
                key = fault.target.kind, fault.other, fault.other_kind
                reporter.at_fault(Kind.DATA_RACE, key, fault, races.describe)


def _name(actor: str, locate: Callable[[int], vkscope.Instruction], address: int) -> Site:
    return wording.site("", locate(address), actor)


def _describe_divergence(fault: vkscope.Divergence) -> Finding:
    size, actor = fault.dispatch.shader.local_size, wording.culprit(fault)
    width = size[0] * size[1] * size[2]
    if fault.absent is not None:
        actor += f", not {wording.triple(fault.absent, size)}"
    how_many = f"only {fault.arrived}" if fault.arrived < width else "only some"
    return Finding(
        Kind.BARRIER_DIVERGENCE,
        f"barrier divergence: {how_many} of the workgroup's {width} "
        "invocations reach this barrier together",
        (wording.site("barrier", fault.instruction, actor),),
        "move it out of any branch, loop or early return that differs within a workgroup",
        wording.scene(fault),
    )
