"""Loads and stores. Each scalar outside its region reads zero or is dropped.

An access tries the fastest form that its shape allows, with one bounds check for the whole gang:
one scalar, or a fixed pattern of lanes after one address. Where the shape says nothing, it looks
whether the lanes happen to be consecutive. Everything else goes lane by lane, out of line.
"""

from collections.abc import Sequence
from functools import cached_property

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.engines.native import lanewise
from vkscope.runtime.engines.native.addressing import FAR_AWAY, Addressing
from vkscope.runtime.engines.native.code import WORD, Require, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places

_MOST_SPANNED = 4  # vectors that one wide access may cover
_MOST_UNROLLED = 32  # rows that a sparse pattern may load in line
_LONGEST_ROW = 16  # bytes


class Transfer(Addressing):
    """A load or a store. Every form of it takes what to store, and returns what was loaded."""

    def perform(self) -> list[Term]:
        gang, is_boolean = self.gang, self.scalar is BOOL
        values = [gang.term(each) for each in self.sources]
        values = [each.resized(32) for each in values] if is_boolean else values
        if self._is_awaited:
            self.code.do('fence syncscope("singlethread") seq_cst')
        if self.is_uniform and self.space is not Space.PRIVATE:
            if any(each.type.lanes for each in values):
                last = gang.lanes - 1 - gang.mask().call("ctlz", flag=True).resized(32)
                values = [each.lane(last) for each in values]
            loaded = self._at_one_address(self.terms(), values)
        else:
            loaded = self._for_lanes([each.spread(gang.lanes) for each in values])
        return [each.differs(0) for each in loaded] if is_boolean else loaded

    @property
    def _is_awaited(self) -> bool:
        """Whether another workgroup may wait on this, so that LLVM must not merge or delay it."""
        return self.access.coherent and self.instruction.operation is not op.LOAD_INVARIANT

    @cached_property
    def _rows(self) -> list[range]:
        """The numbers of the fields, in runs that lie side by side."""
        fields, size = self.access.fields, self.scalar.size
        longest = 1 if self.space is Space.PRIVATE else _LONGEST_ROW // size
        rows = [range(1)]
        for number in range(1, len(fields)):
            if fields[number] == fields[number - 1] + size and len(rows[-1]) < longest:
                rows[-1] = range(rows[-1].start, number + 1)
            else:
                rows.append(range(number, number + 1))
        return rows

    def _for_lanes(self, values: list[Term]) -> list[Term]:
        if self.is_uniform:
            return self._at_one_address(self.terms(), values)
        if self.space is not Space.PRIVATE and (pattern := self.pattern()):
            is_brief = len(set(pattern)) * len(self._rows) <= _MOST_UNROLLED
            if self._is_compact(pattern) or (is_brief and not (self.is_guess or values)):
                return self.code.attempt(
                    lambda require: self._in_pattern(pattern, values, require),
                    lambda: self._lane_by_lane(values),
                )
        return self._lane_by_lane(values)

    def _at_one_address(self, coordinates: Sequence[Term], values: Sequence[Term]) -> list[Term]:
        code, fields, (window, offset) = self.code, self.access.fields, self.locate(coordinates)
        lanes = self.gang.lanes if self.space is Space.PRIVATE else 0
        of = self.cell.wide(lanes)

        def move(numbers: Sequence[int], require: Require) -> list[Term]:
            require(window.has(offset, max(fields[n] for n in numbers) + self.scalar.size))
            start = window.pointer.at(offset * lanes if lanes else offset)
            pointers = [start.at(fields[n] * (lanes or 1)) for n in numbers]
            if not values:
                return [pointer.load(of, self._is_awaited) for pointer in pointers]
            for number, pointer in zip(numbers, pointers, strict=True):
                value = values[number]
                if lanes and self.gang.active:
                    value = self.gang.where_active(value, pointer.load(of))
                pointer.store(value, self._is_awaited)
            return []

        def alone(number: int) -> list[Term]:
            nothing = [] if values else [code.constant(of, 0)]
            return code.attempt(lambda require: move([number], require), lambda: nothing)

        numbers = range(len(fields))
        if len(numbers) == 1:
            return alone(0)
        return code.attempt(
            lambda require: move(numbers, require), lambda: [x for n in numbers for x in alone(n)]
        )

    def _cells(self, pattern: list[int]) -> list[int]:
        """Field by field, the scalar that each lane touches."""
        size = self.scalar.size
        return [each + field // size for field in self.access.fields for each in pattern]

    def _is_compact(self, pattern: list[int]) -> bool:
        """Whether one wide access serves. A store must leave no gap."""
        cells = self._cells(pattern)
        span = max(cells) - min(cells) + 1
        if self.sources and not span == len(cells) == len(set(cells)):
            return False
        return span <= _MOST_SPANNED * self.gang.lanes

    def _in_pattern(self, pattern: list[int], values: list[Term], require: Require) -> list[Term]:
        gang, size, cells = self.gang, self.scalar.size, self._cells(pattern)
        window, offset = self.locate_pattern(require)
        require(window.has(offset, (max(cells) + 1) * size))
        if not self._is_compact(pattern):
            return self._load_sparse(window.pointer.at(offset), pattern)
        least = min(cells)
        start, span = window.pointer.at(offset + least * size), max(cells) - least + 1
        if not values:
            whole = start.load(self.cell.wide(span), self._is_awaited)
            return lanewise.columns(whole.shuffled([each - least for each in cells]), gang.lanes)
        order = sorted(range(span), key=cells.__getitem__)
        whole = lanewise.joined(values).shuffled(order)
        # No other thread sees shared memory, so there an inactive lane's scalar can be put back.
        if self.space is Space.SHARED and gang.active:
            active = gang.mask().unpacked().shuffled([each % gang.lanes for each in order])
            whole = active.select(whole, start.load(whole.type))
        else:
            require(gang.mask().equals(-1))
        start.store(whole, self._is_awaited)
        return []

    def _load_sparse(self, start: Term, pattern: list[int]) -> list[Term]:
        distinct, loaded = list(dict.fromkeys(pattern)), []
        picks = [distinct.index(each) for each in pattern]
        for row in self._rows:
            field = self.access.fields[row.start]
            pointers = [start.at(each * self.scalar.size + field) for each in distinct]
            rows = lanewise.load_rows(pointers, picks, self.cell, len(row))
            loaded += lanewise.columns(rows, self.gang.lanes)
        return loaded

    def _lane_by_lane(self, values: list[Term]) -> list[Term]:
        gang, code, size = self.gang, self.code, self.scalar.size
        element, *indices = coordinates = self.terms()
        if element.type.lanes or self.space is Space.DEVICE_ADDRESS:
            count, results = len(coordinates), [self.cell] * len(self.instruction.results)
            return code.each_lane(
                gang.mask(),
                coordinates + values,
                results,
                lambda scalars: self._at_one_address(scalars[:count], scalars[count:]),
            )
        window, offsets, scale = self.window(element), self.near_offsets(indices), 1
        if self.space is Space.PRIVATE:
            scale = gang.lanes
            own = code.numbers(WORD, range(0, scale * size, size))
            offsets = offsets.call("umin", self.access.region.size) * scale + own
        loaded = []
        for row in self._rows:
            field = self.access.fields[row.start]
            room = window.size.call("usub.sat", field).call("umin", FAR_AWAY) & -size
            where = window.pointer.at(field * scale), room.resized(32) * scale, offsets, gang.mask()
            if values:
                code.outlined(lanewise.scatter, *where, lanewise.joined([values[n] for n in row]))
            else:
                rows = code.outlined(lanewise.gather, *where, self.cell, len(row))
                loaded += lanewise.columns(rows, gang.lanes)
        return loaded


def buffer_size(gang: Gang, places: Places, instruction: Instruction) -> list[Term]:
    def size(element: list[Term]) -> list[Term]:
        window = places.window(region := instruction.detail_as(Region), False, element[0])
        if region.space is Space.DEVICE_ADDRESS:
            left = window.size.call("usub.sat", element[0] - window.origin)
            return [left.call("umin", (1 << 32) - 1).resized(32)]
        return [window.size.resized(32)]

    element = gang.term(instruction.operands[0])
    if element.type.lanes:
        return gang.code.each_lane(gang.mask(), [element], [WORD], size)
    return size([element])
