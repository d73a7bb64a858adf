"""Holds an access to its arrays' lengths, and to its variable, range or allocation."""

from collections.abc import Iterator
from dataclasses import dataclass

from vkscope.runtime.compiler.detection.accesses import DEVICE_SPACES, Place
from vkscope.runtime.compiler.detection.plan import EXPLAINED, Event, Stray
from vkscope.runtime.compiler.detection.tiles import Edge
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import I32, I64


@dataclass(frozen=True)
class Verdict:
    # A lane whose place is undefined or out of bounds is reported as that, and for nothing else.
    is_excluded: Number
    tag: Number  # of what such a lane loads


def check(place: Place, edge: Edge | None) -> Verdict:
    """With an `edge`, a load outside the range is deferred: it is a fault if its value matters."""
    writer, transfer, variant = place.writer, place.transfer, place.writer.plan.variant
    overruns = writer.any_of(
        [
            ~writer.false if at is None else ~place.operands[at].unsigned_below(length)
            for at, _, length in transfer.access.limits
            if length
        ]
    )
    size = _size(place)
    is_outside = _is_outside(place, size)
    is_stray = is_fault = overruns | is_outside
    is_forgiven = transfer.region.binding in variant.forgiven and not transfer.stores
    if transfer.is_cooperative and not variant.forgives_matrices:
        is_forgiven, edge = False, None
    waits = edge or (writer.plan.waits_for_use and not transfer.stores)
    loaded = writer.zero.like(writer.plan.tag(place.site(Event.STRAY_SOURCE)) | 1 if waits else 0)
    if is_forgiven or (waits and transfer.region.binding):
        is_fault = (overruns & ~is_outside) | size.equals(0)
    is_spoiled = writer.false
    if edge:
        spoils, spoiler = edge.load(place, is_outside, loaded)
        is_fault, is_spoiled = is_fault | spoils, spoiler.differs(0)
        loaded = is_spoiled.select(spoiler, loaded)
    tag = writer.tag_of(place.element, *place.indices)
    writer.report_use(tag, place.site(Event.ADDRESS), *place.recorded)
    is_noted = (is_forgiven or edge) and variant.reports_forgiven
    is_reported = is_stray if is_noted else is_fault
    key = size.equals(0).select(Stray.NO_RANGE, is_outside.to(I32))
    if edge and is_noted:
        key = is_fault.select(key, Stray.DEFERRED)
    writer.report(is_reported & tag.equals(0), place.site(Event.STRAY), key, *place.recorded)
    for index, last in _clamps(place):
        is_stray |= (fires := last.unsigned_below(index))
        if not waits:
            is_fault |= fires
            site, operands = place.site(Event.CLAMPED), (index, last, *place.recorded)
            writer.report(fires & tag.equals(0), site, writer.zero, *operands)
    is_undefined = writer.is_unexplained(tag)
    is_explained = is_fault | is_undefined | (is_stray & tag.differs(0))
    return Verdict(is_stray | is_undefined | is_spoiled, is_explained.select(EXPLAINED, loaded))


def _clamps(place: Place) -> Iterator[Numbers]:
    """Each index as it was before a guard, with the last element's."""
    writer, transfer = place.writer, place.transfer
    if transfer.region.binding in writer.plan.variant.forgiven:  # Robust buffers get no guards.
        return
    lengths = {at: length for at, _, length in transfer.access.limits if length}
    for at, clamped in enumerate(place.indices, 1):
        if clamp := writer.plan.clamps.get(clamped.held):
            index, last = writer.numbers(clamp)
            if writer.known(last) == (lengths[at] - 1 if at in lengths else None):
                yield index, last


def _size(place: Place) -> Number:
    """For a device address, of what follows it."""
    writer, region = place.writer, place.transfer.region
    if region.space in DEVICE_SPACES:
        key = place.element if region.binding else place.offset
        return writer.emit(op.BUFFER_SIZE, [key], [I32], region)[0]
    is_pushed = region.space is Space.PUSH_CONSTANT
    return writer.constant(I32, writer.plan.variant.push_size if is_pushed else region.size)


def _is_outside(place: Place, size: Number) -> Number:
    writer, transfer, access = place.writer, place.transfer, place.transfer.access
    if access.region.space is Space.DEVICE_ADDRESS:
        return size.unsigned_below(transfer.extent)
    lengths = {at: length for at, _, length in access.limits if length}
    is_bounded = all(at in lengths for at in range(1, access.address_operands))
    is_variable = access.region.space in (Space.PRIVATE, Space.SHARED)
    if is_bounded and is_variable and access.offset + transfer.extent <= access.region.size:
        return writer.false
    if transfer.is_irregular:
        return ~place.offset.unsigned_below(_room(size, transfer.extent).to(I64, signed=False))
    room = _room(size, access.offset + transfer.extent)
    tests = []
    for at, (index, stride) in enumerate(zip(place.indices, access.strides, strict=True), 1):
        if stride and (at not in lengths or len(access.strides) == 1):
            count = room.equals(0).select(0, (room - 1).unsigned_quotient(stride) + 1)
            tests.append(~index.unsigned_below(count))
    if len(access.strides) != 1 or not tests:
        # This can only wrap if an index is too large by itself.
        tests.append(~place.offset.unsigned_below(_room(size, transfer.extent)))
    return writer.any_of(tests)


def _room(size: Number, extent: int) -> Number:
    """How many offsets there are at which `extent` bytes fit."""
    return size.unsigned_maximum(extent - 1) - (extent - 1)
