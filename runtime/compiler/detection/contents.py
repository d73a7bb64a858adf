"""Undefined values in device memory, which has a *state* for each byte where it has gaps.

A state says that the byte is unwritten, or written, or holds a copy of an undefined value. It is
then the *code* of that value's source, which a store looks up in a table by its site and the tag.
Where the table has none it reports that, and the host adds one.
"""

import numpy as np

from vkscope.runtime.compiler.detection.accesses import Cells, Place, Planes, binding_of
from vkscope.runtime.compiler.detection.plan import CODE_TAGS, CODES, Event, Holds, Plane
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, Exchange, Region, Space
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.scalars import I8, I32, INTEGERS, Scalar

UNWRITTEN, WRITTEN, FIRST_CODE, LAST_CODE = 0, 1, 2, 255
CODE_TABLE_SIZE = 1 << 12
_SITE_SPACING = 97
_COMPUTED = 1
_TABLE = Access(Region("codes", Space.DESCRIPTOR, binding=CODES, read_only=True), strides=(1,))
# These leave the word partly defined, which counts as defined.
_DEFINING = (Exchange.ALWAYS, op.ALL_BITS, op.ANY_BITS)


def code_slot(position: int, tag: int) -> int:
    return ((tag >> 1) + position * _SITE_SPACING) % CODE_TABLE_SIZE


def _in_each_byte(scalar: Scalar) -> int:
    return int.from_bytes([1] * scalar.size)


class Contents:
    def __init__(self, writer: Writer, planes: Planes) -> None:
        self._writer, self._planes, self._variant = writer, planes, writer.plan.variant

    def _states(self, place: Place) -> Cells | None:
        transfer = place.transfer
        if (binding := binding_of(transfer.region)) not in self._variant.with_states:
            return None
        return self._planes.cells(place, Plane(Holds.STATES, binding), 1).at(transfer.access.fields)

    def load(self, place: Place, is_excluded: Number) -> Numbers:
        """The tags of what it reads. A scalar that is written in part counts as written."""
        writer, transfer = self._writer, place.transfer
        detail, states = transfer.instruction.detail, self._states(place)
        if states is None or (isinstance(detail, Atomic) and detail.update in _DEFINING):
            return [writer.zero] * len(transfer.access.fields)
        scalar, tags = INTEGERS[transfer.scalar.bits], []
        unwritten = writer.plan.tag(place.site(Event.SOURCE))
        for word in states.load(scalar):
            state = word & LAST_CODE
            is_undefined = word.equals(state * _in_each_byte(scalar)) & state.differs(WRITTEN)
            state = state.to(I32, signed=False)
            tag = state.equals(UNWRITTEN).select(unwritten, state * 2 + CODE_TAGS)
            tags.append((is_undefined & ~is_excluded).select(tag, writer.zero))
        return tags

    def pushed(self, place: Place) -> Numbers:
        """The tags of push constants. They are no padding, so even a copy of one matters."""
        writer, transfer, unpushed = self._writer, place.transfer, self._variant.unpushed
        scalar = (1 << transfer.scalar.size) - 1
        starts = range(unpushed.bit_length())
        is_unset = np.array([unpushed >> n & scalar == scalar for n in starts], np.uint8)
        if not is_unset.any():
            return [writer.zero] * len(transfer.access.fields)
        own, tags = writer.plan.tag(place.site(Event.SOURCE)) | _COMPUTED, []
        for field in transfer.access.fields:
            offset = place.offset.to(I32) + field
            if (known := writer.known(offset)) is None:
                tags.append(writer.look_up(is_unset, offset).differs(0).select(own, writer.zero))
            else:
                tags.append(writer.zero.like(own if is_unset[known:][:1].any() else 0))
        return tags

    def update(self, place: Place, loaded: Number, is_excluded: Number) -> None:
        """An atomic computes with what the memory held, whether or not its result is used."""
        writer, site = self._writer, place.site
        writer.report_use(loaded, site(Event.UPDATED), *place.recorded)
        given = is_excluded.select(0, writer.tag_of(*place.values))
        writer.report_use(given, site(Event.STORED), *place.recorded)
        is_defining = place.transfer.instruction.detail_as(Atomic).update in _DEFINING
        if is_defining and (states := self._states(place)):
            scalar = INTEGERS[place.transfer.scalar.bits]
            states.fill(writer.constant(scalar, WRITTEN * _in_each_byte(scalar)))

    def store(self, place: Place, tags: Numbers, is_excluded: Number) -> None:
        """A computed value is reported. A copied one leaves the memory undefined."""
        writer, states = self._writer, self._states(place)
        computed = [(tag & _COMPUTED).differs(0).select(tag, writer.zero) for tag in tags]
        worst = is_excluded.select(0, writer.greatest(computed))
        writer.report_use(worst, place.site(Event.STORED), *place.recorded)
        scalar = INTEGERS[place.transfer.scalar.bits]
        if states:
            states.fill(writer.constant(scalar, WRITTEN * _in_each_byte(scalar)))
        if not self._variant.has_contents:
            return
        copied = [tag - each for tag, each in zip(tags, computed, strict=True)]
        keeps = binding_of(place.transfer.region) in self._variant.keeping_undefined
        with writer.when(writer.is_unexplained(writer.greatest(copied)) & ~is_excluded):
            codes = [self._code(place, tag).to(scalar, signed=False) for tag in copied]
            if states and keeps:
                states.store([code * _in_each_byte(scalar) for code in codes])

    def _code(self, place: Place, tag: Number) -> Number:
        writer = self._writer
        slot = ((tag >> 1) + writer.position * _SITE_SPACING) & CODE_TABLE_SIZE - 1
        (code,) = writer.emit(op.LOAD_INVARIANT, [writer.zero, slot], [I8], _TABLE)
        is_new = tag.differs(0) & code.equals(UNWRITTEN)
        writer.report(is_new, place.site(Event.COPIED), tag, *place.recorded)
        return (is_new | tag.equals(0)).select(WRITTEN, code)
