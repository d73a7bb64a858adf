"""Loads and stores. Each scalar outside its region reads zero or is dropped.

An access tries the fastest form that its shape allows, with one bounds check for the whole gang:
one scalar, or a fixed pattern of lanes after one address. Where the shape says nothing, it looks
whether the lanes happen to be consecutive. Everything else goes lane by lane, out of line.
"""

from collections.abc import Sequence

from vkscope.runtime.ir import operations as op
from vkscope.runtime.ir.details import Access, Space
from vkscope.runtime.ir.program import Instruction
from vkscope.runtime.ir.scalars import BOOL, I32
from vkscope.runtime.native.arithmetic import held_as
from vkscope.runtime.native.code import LONG, WORD, Require, Term, Type
from vkscope.runtime.native.gang import Gang
from vkscope.runtime.native.places import Places, Window

_FAR_AWAY = 1 << 31  # no region but a device allocation is this long
_MOST_SPANNED = 8  # vectors that one wide access may cover
_MOST_UNROLLED = 32  # scalars that a sparse pattern may take in line


def _gather(pointer: Term, limit: Term, offsets: Term, mask: Term, cell: Type) -> Term:
    code, lanes = pointer.code, offsets.type.lanes
    valid, result = (offsets < limit) & mask.unpacked(), code.slot(cell.wide(lanes), 0)
    with code.unless(valid.packed().equals(0)):
        safe = valid.select(offsets, 0)

        def agreed(require: Require) -> list[Term]:
            require((safe.differs(safe.lane(0)) & valid).packed().equals(0))
            return [pointer.at(safe.lane(0)).load(cell).spread(lanes)]

        def apart() -> list[Term]:
            return [code.vector([pointer.at(safe.lane(n)).load(cell) for n in range(lanes)])]

        result.set(valid.select(code.attempt(agreed, apart)[0], 0))
    return result.get()


def _scatter(pointer: Term, limit: Term, offsets: Term, mask: Term, values: Term) -> None:
    def store(scalars: list[Term]) -> list[Term]:
        pointer.at(scalars[0]).store(scalars[1])
        return []

    pointer.code.each_lane((offsets < limit).packed() & mask, [offsets, values], [], store)


def _joined(vectors: list[Term]) -> Term:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.shuffled(range(2 * a.type.lanes), b) for a, b in pairs]
    return vectors[0]


class Addressing:
    """The address of one load, store or atomic."""

    def __init__(self, gang: Gang, places: Places, instruction: Instruction) -> None:
        self.gang, self.code, self._places = gang, gang.code, places
        self.instruction = instruction
        self.access: Access = getattr(instruction.detail, "access", instruction.detail)
        self.space, count = self.access.region.space, self.access.address_operands
        # The element of the descriptor array, then the indices.
        self.coordinates, self.sources = instruction.operands[:count], instruction.operands[count:]
        self.scalar = (instruction.results or self.sources)[0].type
        self.cell = WORD if self.scalar is BOOL else held_as(self.scalar)
        self.is_uniform = all(gang.shape(each).is_uniform for each in self.coordinates)

    def terms(self) -> list[Term]:
        return [self.gang.term(each) for each in self.coordinates]

    def address(self, indices: Sequence[Term]) -> Term:
        """As in the interpreter, a misaligned address is rounded down."""
        access, size = self.access, self.scalar.size
        total = self.code.constant(LONG, access.offset)
        for index, stride in zip(indices, access.strides, strict=True):
            total += index.resized(64) * stride
        return total & -size if self.may_be_misaligned() else total

    def may_be_misaligned(self) -> bool:
        return any(each % self.scalar.size for each in (self.access.offset, *self.access.strides))

    def window(self, key: Term) -> Window:
        return self._places.window(self.access.region, bool(self.sources), key)

    def locate(self, coordinates: Sequence[Term]) -> tuple[Window, Term]:
        """For scalar coordinates, the window and the offset in it."""
        address = self.address(coordinates[1:])
        window = self.window(address if self.space is Space.DEVICE_ADDRESS else coordinates[0])
        return window, address - window.origin


class Transfer(Addressing):
    """A load or a store. Every form of it returns what was loaded."""

    def perform(self) -> list[Term]:
        gang, is_boolean = self.gang, self.scalar is BOOL
        self._fields = self.access.fields
        self._extent = max(self._fields) + self.scalar.size
        self._volatile = (
            self.access.coherent and self.instruction.operation is not op.LOAD_INVARIANT
        )
        values = [gang.term(each) for each in self.sources]
        values = [each.resized(32) for each in values] if is_boolean else values
        if self.is_uniform and self.space is not Space.PRIVATE:
            if any(each.type.lanes for each in values):
                last = gang.lanes - 1 - gang.mask().call("ctlz", flag=True).resized(32)
                values = [each.lane(last) for each in values]
            loaded = self._at_one_address(self.terms(), values)
        else:
            loaded = self._for_lanes([each.spread(gang.lanes) for each in values])
        return [each.differs(0) for each in loaded] if is_boolean else loaded

    def _for_lanes(self, values: list[Term]) -> list[Term]:
        if self.is_uniform:
            return self._at_one_address(self.terms(), values)
        if self.space is not Space.PRIVATE and (pattern := self._pattern()):
            return self.code.attempt(
                lambda require: self._in_pattern(pattern, values, require),
                lambda: self._lane_by_lane(values),
            )
        return self._lane_by_lane(values)

    def _at_one_address(self, coordinates: Sequence[Term], values: Sequence[Term]) -> list[Term]:
        code, (window, offset) = self.code, self.locate(coordinates)
        lanes = self.gang.lanes if self.space is Space.PRIVATE else 0
        of = self.cell.wide(lanes)

        def move(numbers: Sequence[int], require: Require) -> list[Term]:
            require(window.has(offset, max(self._fields[n] for n in numbers) + self.scalar.size))
            pointers = [
                window.pointer.at((offset + self._fields[n]) * (lanes or 1)) for n in numbers
            ]
            if not values:
                return [pointer.load(of, self._volatile) for pointer in pointers]
            for number, pointer in zip(numbers, pointers, strict=True):
                value = values[number]
                if lanes and self.gang.active:
                    value = self.gang.where_active(value, pointer.load(of))
                pointer.store(value, self._volatile)
            return []

        def alone(number: int) -> list[Term]:
            nothing = [] if values else [code.constant(of, 0)]
            return code.attempt(lambda require: move([number], require), lambda: nothing)

        numbers = range(len(self._fields))
        if len(numbers) == 1:
            return alone(0)
        return code.attempt(
            lambda require: move(numbers, require), lambda: [x for n in numbers for x in alone(n)]
        )

    def _steps(self) -> list[Sequence[int]]:
        """For each coordinate, what each lane adds to the first lane's: known, or else a guess."""
        gang, strides = self.gang, (0, *self.access.strides)
        shapes = [gang.shape(each) for each in self.coordinates]
        varying = [n for n, shape in enumerate(shapes) if shape.is_varying and n]
        steps: list[Sequence[int]] = []
        for number, (value, shape) in enumerate(zip(self.coordinates, shapes, strict=True)):
            half = 1 << value.type.bits - 1
            if number and shape.offsets:
                steps.append([(each + half) % (2 * half) - half for each in shape.offsets])
            elif varying[-1:] == [number] and not any(each.offsets for each in shapes):
                step = -(-self._extent // max(1, strides[number]))
                steps.append(range(0, step * gang.lanes, step))
            else:
                steps.append([0] * gang.lanes)
        return steps

    def _pattern(self) -> list[int] | None:
        """How many scalars each lane's address lies past the least, if that is worth trying."""
        size, lanes, steps = self.scalar.size, self.gang.lanes, self._steps()[1:]
        # A 32-bit index that wraps within the gang fails the bounds check, unless a longer one
        # can bring the address back.
        if self._wraps() and any(
            x.type is I32 and any(s) for x, s in zip(self.coordinates[1:], steps, strict=True)
        ):
            return None
        lowest = [min(each) for each in steps]
        distances = [
            sum(
                (s[n] - low) * stride
                for s, low, stride in zip(steps, lowest, self.access.strides, strict=True)
            )
            for n in range(lanes)
        ]
        if max(distances) >= _FAR_AWAY or any(each % size for each in (*distances, *self._fields)):
            return None
        pattern = [each // size for each in distances]
        is_guess = any(self.gang.shape(each).is_varying for each in self.coordinates)
        unrolls = not is_guess and lanes * len(self._fields) <= _MOST_UNROLLED
        return pattern if unrolls or self._is_compact(self._cells(pattern)) else None

    def _wraps(self) -> bool:
        wide = any(each.type is not I32 for each in self.coordinates[1:])
        return wide or self.access.offset % (1 << 64) >= _FAR_AWAY

    def _cells(self, pattern: list[int]) -> list[int]:
        """Field by field, the scalar that each lane touches."""
        return [each + field // self.scalar.size for field in self._fields for each in pattern]

    def _is_compact(self, cells: list[int]) -> bool:
        span = max(cells) - min(cells) + 1
        if self.sources and not span == len(cells) == len(set(cells)):
            return False
        return span <= _MOST_SPANNED * self.gang.lanes

    def _in_pattern(self, pattern: list[int], values: list[Term], require: Require) -> list[Term]:
        gang, code, size, lanes = self.gang, self.code, self.scalar.size, self.gang.lanes
        least = []
        for number, (value, steps) in enumerate(zip(self.coordinates, self._steps(), strict=True)):
            first, shape = gang.held(value).lane(0), gang.shape(value)
            if shape.is_varying or (shape.offsets and not number):
                require(
                    gang.all_active(
                        gang.term(value).equals(first + code.numbers(first.type, steps))
                    )
                )
            least.append(first + min(steps) if min(steps) else first)
        window, offset = self.locate(least)
        cells = self._cells(pattern)
        require(window.has(offset, (max(cells) + 1) * size))
        start = window.pointer.at(offset + min(cells) * size)
        cells = [each - min(cells) for each in cells]
        by_field = [cells[n : n + lanes] for n in range(0, len(cells), lanes)]
        compact, span = self._is_compact(cells), self.cell.wide(max(cells) + 1)
        if not values:
            if compact:
                whole = start.load(span, self._volatile)
                return [whole.shuffled(each) for each in by_field]
            loads = [
                [start.at(n * size).load(self.cell, self._volatile) for n in x] for x in by_field
            ]
            return [code.vector(each) for each in loads]
        # No other thread sees shared memory, so there an inactive lane's scalar can be put back.
        blends = compact and self.space is Space.SHARED and gang.active
        if not blends:
            require(gang.mask().equals(-1))
        if compact:
            order = sorted(range(len(cells)), key=cells.__getitem__)
            whole = _joined(values).shuffled(order)
            if blends:
                active = gang.mask().unpacked().shuffled([each % lanes for each in order])
                whole = active.select(whole, start.load(span))
            start.store(whole, self._volatile)
        else:
            for number, cell in enumerate(cells):
                start.at(cell * size).store(
                    values[number // lanes].lane(number % lanes), self._volatile
                )
        return []

    def _near_offsets(self, indices: Sequence[Term]) -> Term:
        """Addresses in 32 bits: exact up to `_FAR_AWAY`, and no less than that beyond."""
        if self._wraps() or self.may_be_misaligned():
            return self.address(indices).call("umin", _FAR_AWAY).resized(32)
        total = self.code.constant(WORD, self.access.offset)
        pairs = zip(indices, self.access.strides, strict=True)
        for index, stride in sorted(pairs, key=lambda pair: pair[0].type.lanes):
            scaled = index.call("umin", -(-_FAR_AWAY // max(1, stride))) * min(stride, _FAR_AWAY)
            total = total.call("uadd.sat", scaled)
        return total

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
        window, offsets = self.window(element), self._near_offsets(indices)
        scale = gang.lanes if self.space is Space.PRIVATE else 1
        if self.space is Space.PRIVATE:
            own = code.numbers(WORD, range(0, scale * size, size))
            offsets = offsets.call("umin", self.access.region.size) * scale + own
        results_by_field = []
        for number, field in enumerate(self._fields):
            room = window.size.call("usub.sat", field).call("umin", _FAR_AWAY) & -size
            where = window.pointer.at(field * scale), room.resized(32) * scale, offsets, gang.mask()
            if self._volatile:
                code.do('fence syncscope("singlethread") seq_cst')
            if values:
                code.outlined(_scatter, *where, values[number])
            else:
                results_by_field.append(code.outlined(_gather, *where, self.cell))
        return results_by_field


def buffer_size(gang: Gang, places: Places, instruction: Instruction) -> list[Term]:
    def size(element: list[Term]) -> list[Term]:
        return [places.window(instruction.detail, False, element[0]).size.resized(32)]

    element = gang.term(instruction.operands[0])
    if element.type.lanes:
        return gang.code.each_lane(gang.mask(), [element], [WORD], size)
    return size([element])
