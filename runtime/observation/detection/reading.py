"""Turns gathered records into the faults that detectors are handed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from vkscope.runtime.compiler.detection import plan as plans
from vkscope.runtime.compiler.detection.contents import FIRST_CODE, LAST_CODE, WRITTEN
from vkscope.runtime.compiler.detection.not_finite import maker_of
from vkscope.runtime.compiler.detection.passes import SHUFFLES
from vkscope.runtime.compiler.detection.plan import Event, Plan, Role, Site, StampFormat, Stray
from vkscope.runtime.compiler.detection.values import PATIENCE
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.observation.detection.gathering import Gathered, Key
from vkscope.runtime.observation.views import faults
from vkscope.runtime.observation.views.execution import Dispatch, Lanes
from vkscope.runtime.observation.views.faults import Fault, Source, Target, Use
from vkscope.runtime.observation.views.reachable import Reachable
from vkscope.runtime.observation.views.types import Segment
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images.view import TexelBufferView

_USES = {
    Event.BRANCH: Use.BRANCH,
    Event.ADDRESS: Use.ADDRESS,
    Event.OUTPUT: Use.OUTPUT,
    Event.STORED: Use.STORE,
    Event.UPDATED: Use.ATOMIC_UPDATE,
}
_UNREACHABLE = "OpUnreachable is reached", "handle the case that leads here"
_SHUFFLE_CAUSE = "a shuffle from an invocation that is inactive or outside the subgroup"
_SHUFFLE_ADVICE = "shuffle where the source is active too, or select another value for those cases"

# The sources whose values lie copied in device memory, by their code there.
_coded: list[Source] = []


def code_of(source: Source | None) -> int:
    """Once the codes have run out, a copy counts as written."""
    if source and source not in _coded and FIRST_CODE + len(_coded) <= LAST_CODE:
        _coded.append(source)
    return FIRST_CODE + _coded.index(source) if source in _coded else WRITTEN


def _signed(word: int) -> int:
    """Of an index of 32 or 64 bits."""
    bits = 32 if word < 1 << 32 else 64
    return word - (1 << bits) if word >> bits - 1 else word


def _kind(role: Role) -> str:
    return "atomic" if role.is_atomic else "store" if role.writes else "load"


class Reader:
    def __init__(self, plan: Plan, dispatch: Dispatch, reachable: Reachable) -> None:
        self._plan, self._dispatch, self._reachable = plan, dispatch, reachable
        self._at = dispatch.shader.instruction_at

    def fault(self, key: Key, gathered: Gathered, count: int, lanes: Lanes | None) -> Fault | None:
        site, operands = self._plan.sites[key[0]], gathered.operands
        common: dict[str, Any] = {
            "dispatch": self._dispatch,
            "instruction": self._at(site.position),
            "count": count,
            "workgroup": gathered.place[0],
            "local_index": gathered.place[1],
            "lanes": lanes,
            "row": gathered.row,
        }
        match site.event:
            case Event.STRAY:
                return self._stray(site, Stray(key[1]), operands, common)
            case Event.CLAMPED:
                return faults.StrayAccess(
                    target=self._target(site, operands[2:]),
                    in_bounds=True,
                    overrun=(_signed(operands[0]), operands[1] + 1),
                    is_past_descriptors=False,
                    is_clamped=True,
                    **common,
                )
            case Event.COMPONENT:
                index = _signed(operands[0])
                return faults.StrayComponent(index=index, length=operands[1], **common)
            case Event.BEHAVIOUR:
                case = site.undefined
                cause, advice = (case.cause, case.advice) if case else _UNREACHABLE
                return faults.UndefinedBehaviour(cause=cause, advice=advice, **common)
            case Event.NOT_FINITE:
                position, is_nan = maker_of(key[1])
                return faults.NotFinite(maker=self._at(position), is_nan=is_nan, **common)
            case Event.LOOP:
                return faults.EndedLoop(turns=PATIENCE, **common)
            case Event.DIVERGENCE:
                absent = gathered.absent if gathered.is_whole else None
                return faults.Divergence(arrived=operands[0], absent=absent, **common)
            case Event.RACE:
                return self._race(site, self._plan.stamped[key[1]], gathered, common)
            case event if event in _USES and (source := self.source(key[1])):
                target = self._target(site, operands) if site.access else None
                return faults.UndefinedValue(
                    source=source, use=_USES[event], target=target, **common
                )
        return None

    def source(self, tag: int) -> Source | None:
        """None for a tag of another tool's."""
        shader = self._dispatch.shader
        if tag >= plans.CODE_TAGS:
            return next(iter(_coded[(tag - plans.CODE_TAGS >> 1) - FIRST_CODE :]), None)
        if tag >= plans.SITE_TAGS:
            sites = self._plan.sites[tag - plans.SITE_TAGS >> 1 :]
            return self._source_at(sites[0]) if sites else None
        if symbol := shader.symbols.get(result_id := tag >> 1):
            return Source(shader=shader, symbol=symbol)
        definition = shader.definition(result_id)
        if definition and definition.opname.startswith(SHUFFLES):
            return Source(
                shader=shader, instruction=definition, cause=_SHUFFLE_CAUSE, advice=_SHUFFLE_ADVICE
            )
        is_tool_tag = tag >= plans.TOOL_TAGS
        return (
            None
            if is_tool_tag
            else Source(shader=shader, instruction=definition, result_id=result_id)
        )

    def _source_at(self, site: Site) -> Source:
        shader, instruction = self._dispatch.shader, self._at(site.position)
        if case := site.undefined:
            return Source(
                shader=shader, instruction=instruction, cause=case.cause, advice=case.advice
            )
        assert site.access
        region = site.access.region
        ranges = self._dispatch.bindings.get(region.binding, ()) if region.binding else ()
        return Source(
            shader=shader,
            symbol=shader.symbols.get(region.variable_id),
            instruction=instruction,
            ranges=tuple(each for each in ranges if each),
            is_stray=site.event is Event.STRAY_SOURCE,
        )

    def _target(self, site: Site, place: Sequence[int]) -> Target:
        access, reachable = site.access, self._reachable
        assert access
        region, count = access.region, access.address_operands
        symbol = self._dispatch.shader.symbols.get(region.variable_id)
        terms = zip(place[1:count], access.strides, strict=True)
        target = Target(
            kind=_kind(site.role),
            segment=symbol.segment if symbol else Segment.STORAGE,
            symbol=symbol,
            offset=(access.offset + sum(index * stride for index, stride in terms)) % (1 << 64),
            size=site.extent,
            limit=region.size,
        )
        if site.coordinates:
            target.coordinates = tuple(map(_signed, place[count:][: site.coordinates]))
        bound = None
        if region.space is Space.PUSH_CONSTANT:
            bound = reachable.push_constants
        elif region.space is Space.DEVICE_ADDRESS:
            if bound := reachable.allocation_at(target.offset):
                target.offset -= bound.address
        elif region.binding:
            target.element = place[0]
            bound = reachable.range_of(descriptor := reachable.descriptor(region.binding, place[0]))
            if isinstance(descriptor, ImageDescriptor):
                target.unwritten = not descriptor.is_written
                target.is_texel_buffer = isinstance(descriptor.view, TexelBufferView)
        if bound:
            target.memory, target.base, target.limit = bound.memory, bound.address, bound.size
        return target

    def _stray(self, site: Site, how: Stray, place: Sequence[int], common: dict[str, Any]) -> Fault:
        assert site.access
        binding, target = site.access.region.binding, self._target(site, place)
        elements = len(self._reachable.descriptors.get(binding, ())) if binding else 0
        is_array = bool(binding and target.symbol and target.symbol.type.element)
        overrun, is_past_descriptors = None, False
        for at, constant, length in site.access.limits:
            is_element = at == 0 and is_array
            index, length = constant if at is None else place[at], length or elements
            if index >= length and (at != 0 or is_element):
                overrun, is_past_descriptors = (_signed(index), length), is_element
                break
        return faults.StrayAccess(
            target=target,
            in_bounds=how is Stray.WITHIN_RANGE,
            overrun=overrun,
            is_past_descriptors=is_past_descriptors,
            is_deferred=how is Stray.DEFERRED,
            **common,
        )

    def _race(self, site: Site, other: Site, gathered: Gathered, common: dict[str, Any]) -> Fault:
        theirs, ours, *place = gathered.operands
        stamps, target = self._plan.stamps, self._target(site, place)
        distance = 0
        if target.segment is not Segment.SHARED:
            distance = (theirs >> StampFormat.WORKGROUP_SHIFT) - (
                ours >> StampFormat.WORKGROUP_SHIFT
            )
        return faults.Race(
            target=target,
            other=self._at(other.position),
            other_kind=_kind(other.role),
            other_workgroup=gathered.place[0] + distance,
            other_local_index=stamps.invocation(theirs),
            **common,
        )
