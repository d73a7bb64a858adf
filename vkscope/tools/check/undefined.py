"""`uninitialized` and `undefined-result`: where a value came from, and where it mattered."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import vkscope
from vkscope import Segment, Spans, Use
from vkscope.tools.check import wording
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import path_of

_HOW = {
    Use.BRANCH: "decides a branch",
    Use.ADDRESS: "decides an address",
    Use.ATOMIC_UPDATE: "is updated by an atomic",
    Use.OUTPUT: "reaches the shader's output",
}


@dataclass(frozen=True)
class _Origin:
    title: str
    sites: tuple[Site, ...]
    advice: str


def report_value(
    reporter: Reporter, contents: DeviceContents, fault: vkscope.UndefinedValue
) -> None:
    source = fault.source
    kind = Kind.UNDEFINED_RESULT if source.cause else Kind.UNINITIALIZED
    key = fault.use, source.symbol and source.symbol.id, source.instruction, source.result_id
    describe = partial(_describe, kind, contents)
    reporter.at_fault(kind, (*key, source.cause), fault, describe, _rests_on(source))


def _rests_on(source: vkscope.Source) -> list[Hashable]:
    """The memory, if another fault could have left it unwritten."""
    symbol = source.symbol
    if source.ranges:
        return [each.memory for each in source.ranges]
    if symbol and (symbol.segment is Segment.SHARED or symbol.type.element or symbol.type.members):
        return [symbol.id]
    return [] if symbol else [(source.instruction, Segment.STORAGE)]  # through a device address


def how_it_matters(fault: vkscope.UndefinedValue) -> str:
    is_image = fault.target and fault.target.segment is Segment.IMAGE
    return _HOW.get(fault.use, "reaches an image" if is_image else "reaches a buffer")


def _describe(kind: Kind, contents: DeviceContents, fault: vkscope.UndefinedValue) -> Finding:
    origin = _origin(contents, fault)
    sites = wording.site("use", fault.instruction, wording.culprit(fault)), *origin.sites
    return Finding(
        kind, f"{origin.title} {how_it_matters(fault)}", sites, origin.advice, wording.scene(fault)
    )


def _origin(contents: DeviceContents, fault: vkscope.UndefinedValue) -> _Origin:
    source = fault.source
    symbol, instruction = source.symbol, source.instruction
    if symbol and symbol.segment.scope != "device":
        name = f"shared {symbol.name}" if symbol.segment is Segment.SHARED else symbol.name
        read = [wording.site("read", instruction)] if instruction else []
        advice = f"write all that is read of {symbol.name}, on every path"
        if source.shader.language is vkscope.Language.WGSL and symbol.segment is Segment.SHARED:
            advice += ": this module was compiled without the zeros that var<workgroup> promises"
        return _Origin(
            f"uninitialized value from {name}",
            (wording.declaration(source.shader, symbol), *read),
            advice,
        )
    if instruction is None:
        sites = (Site("origin", f"%{source.result_id} = OpUndef"),)
    else:
        sites = (wording.site("origin", instruction),)
    if source.cause:
        return _Origin(f"undefined result of {source.cause}", sites, source.advice)
    if instruction and instruction.addresses:
        return _of_device_memory(contents, fault, instruction, sites)
    title = f"uninitialized value from {instruction.name if instruction else 'OpUndef'}"
    return _Origin(title, sites, "give the variable a value on every path")


def _of_device_memory(
    contents: DeviceContents,
    fault: vkscope.UndefinedValue,
    read: vkscope.Instruction,
    sites: tuple[Site, ...],
) -> _Origin:
    symbol, ranges = fault.source.symbol, fault.source.ranges
    gaps = [
        n for n, x in enumerate(ranges) if not contents[x.memory].is_complete(x.address, x.size)
    ]
    name = wording.variable(symbol, gaps[0] if gaps else 0, path_of(read, "load"))
    title = f"uninitialized value from {name}"
    if symbol and symbol.segment is Segment.PUSH_CONSTANT:
        return _Origin(title, sites, "no vkCmdPushConstants has set these bytes: push them first")
    holder, cause = "the memory", None
    if ranges:
        part = ranges[gaps[0] if gaps else 0]
        holder = wording.owner(part.memory, part.address, fault.dispatch.command)
        title += f" in {holder}"
        cause = contents[part.memory].discarded_by(Spans.of(part.address, part.size))
    if cause:
        return _Origin(title, sites, f"{cause} discarded what {holder} held")
    advice = f"neither host nor device has given these bytes of {holder} a value: fill them first"
    return _Origin(title, sites, advice)


def describe_behaviour(fault: vkscope.UndefinedBehaviour) -> Finding:
    return Finding(
        Kind.UNDEFINED_RESULT,
        f"undefined result: {fault.cause}",
        (wording.site("at", fault.instruction, wording.culprit(fault)),),
        fault.advice,
        wording.scene(fault),
    )


def describe_loop(fault: vkscope.EndedLoop) -> Finding:
    return Finding(
        Kind.UNINITIALIZED,
        f"an undefined value kept this loop running, so it was ended after {fault.turns:,} turns",
        (wording.site("loop", fault.instruction, wording.culprit(fault)),),
        "what the shader computed from here on means nothing",
        wording.scene(fault),
        is_note=True,
    )
