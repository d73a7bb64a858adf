"""Loads and stores, a bundle at a time. Each scalar outside its region reads zero or is dropped.

A bundle takes the fastest form that its shape allows: one address for the whole gang, or a fixed
pattern of lanes after one address. That needs one bounds check, or none if the indices cannot grow
too large. A pattern that is only likely is tested first. Everything else goes lane by lane.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.engines.native import lanewise, rows
from vkscope.runtime.engines.native.addressing import Addressing, Pattern
from vkscope.runtime.engines.native.arithmetic import held_as
from vkscope.runtime.engines.native.bundles import Bundle
from vkscope.runtime.engines.native.code import LONG, WORD, Require, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.lanewise import Scattered
from vkscope.runtime.engines.native.places import Places, Use
from vkscope.runtime.engines.native.rows import Field, Place

_MOST_UNBRANCHED = 2  # fields at one address that are checked singly rather than together
_MOST_GATHERED_IN_LINE = 600  # rows of a whole program, since each takes time to compile


class Transfer(Addressing):
    """Every form of it takes what to store, and returns what was loaded."""

    def __init__(self, gang: Gang, places: Places, bundle: Bundle) -> None:
        super().__init__(gang, places, bundle.first, bundle.access, bundle.shift)
        self._bundle, self._stores = bundle, bundle.stores
        self._cells = [WORD if x.type is BOOL else held_as(x.type) for x in bundle.values]
        # The lanes' copies of each private scalar lie side by side.
        self._copies = gang.lanes if self.space is Space.PRIVATE else 0

    def perform(self) -> None:
        gang, moved = self.gang, self._bundle.values
        values = [
            gang.term(each).resized(32) if each.type is BOOL else gang.term(each)
            for each in (moved if self._stores else ())
        ]
        if self._is_awaited:
            self.code.do('fence syncscope("singlethread") seq_cst')
        if self.is_uniform and not self._copies:
            if any(each.type.lanes for each in values):
                last = gang.lanes - 1 - gang.mask().call("ctlz", flag=True).resized(32)
                values = [each.lane(last) for each in values]
            loaded = self._at_one_address(self.terms(), values)
        else:
            loaded = self._for_lanes([each.spread(gang.lanes) for each in values])
        pairs = zip(loaded, moved, strict=False)
        gang.define(moved, [x.differs(0) if value.type is BOOL else x for x, value in pairs])

    @property
    def _is_awaited(self) -> bool:
        """Whether another workgroup may wait on this, so that LLVM must not merge or delay it."""
        return self.access.coherent and self.instruction.operation is not op.LOAD_INVARIANT

    @cached_property
    def _is_inside(self) -> bool:
        """Whether no lane, active or not, can leave the region."""
        if not self.is_plain:
            return False
        bound = self.gang.structure.indices.bound
        for member, _ in self._bundle.members:
            access = member.access
            indices = zip(member.operands[1:], access.strides, strict=False)
            last = access.offset + sum(bound(index) * stride for index, stride in indices)
            size = (member.results or member.operands)[-1].type.size
            if last + max(access.fields) + size > self.places.least_size(access.region):
                return False
        return True

    @cached_property
    def _plan(self) -> rows.Plan:
        scale = self._copies or 1
        fields = [Field(x.step, x.stride, x.offset * scale, x.size) for x in self._bundle.fields]
        return rows.plan(tuple(fields), self._stores)

    def _for_lanes(self, values: list[Term]) -> list[Term]:
        if self.is_uniform:
            return self._at_one_address(self.terms(), values)
        if self.access.saves_code:
            return self._out_of_line(values)
        pattern = self.pattern()
        if not pattern or (self._copies and any(pattern.distances + pattern.rows)):
            return self._lane_by_lane(values, is_usual=True)
        return self.code.attempt(
            lambda require: self._in_pattern(pattern, values, require),
            lambda: self._lane_by_lane(values, is_usual=False),
        )

    def _at_one_address(self, coordinates: Sequence[Term], values: Sequence[Term]) -> list[Term]:
        code, fields, scale = self.code, self._bundle.fields, self._copies or 1
        window, offset = self.locate(coordinates)

        def move(number: int, pointer: Term) -> list[Term]:
            of = self._cells[number].wide(self._copies)
            if not values:
                return [pointer.load(of, self._is_awaited)]
            value = values[number]
            if self._copies and self.gang.active:
                value = self.gang.where_active(
                    value, pointer.load(of, volatile=True)
                )  # as in `rows`
            pointer.store(value, self._is_awaited)
            return []

        def together(require: Require) -> list[Term]:
            if not self._is_inside:
                require(self.has(window, offset, max(each.end for each in fields)))
            start = window.pointer.at(offset * scale)
            return [x for n, at in enumerate(fields) for x in move(n, start.at(at.start * scale))]

        def singly() -> list[Term]:
            loaded = []
            for number, each in enumerate(fields):
                own = offset
                if each.step:
                    own = self.locate([*coordinates[:-1], coordinates[-1] + each.step])[1]
                size = each.size * scale
                nowhere = code.buffer(size) if values else code.data(bytes(size))
                pointer = window.pointer.at((own + each.offset) * scale)
                inside = self.has(window, own, each.offset + each.size)
                loaded += move(number, inside.select(pointer, nowhere))
            return loaded

        if len(fields) <= _MOST_UNBRANCHED and not self._is_inside:
            return singly()
        return code.attempt(together, singly)

    def _in_pattern(self, pattern: Pattern, values: list[Term], require: Require) -> list[Term]:
        gang, plan, distances = self.gang, self._plan, pattern.distances
        coordinates, pitch = self.least_coordinates(require)
        if self._copies:
            return self._at_one_address(coordinates, values)
        window, offset = self.locate(coordinates)
        extent: Term | int = max(distances) + plan.extent
        if pitch:
            step = pitch.resized(64) * pattern.row_stride
            extent += step * max(pattern.rows)
        if self.is_guess or not self._is_inside:
            require(self.has(window, offset, extent))
        # No other thread sees shared memory, so there an inactive lane's bytes can be put back.
        may_put_back = self.space is Space.SHARED and not pitch and rows.is_dense(plan, distances)
        if values and gang.active and not may_put_back:
            require(gang.mask().equals(-1))
        start, words = window.pointer.at(offset), values and plan.pack(values)

        def move(places: list[Place]) -> list[Term]:
            if not values:
                return rows.load(plan, places, self._is_awaited)
            active = gang.mask().unpacked() if gang.active and may_put_back else None
            rows.store(plan, places, words, active, self._is_awaited)
            return []

        def in_rows() -> list[Term]:
            starts = {row: start.at(step * row) if row else start for row in set(pattern.rows)}
            return move([Place(starts[r], d) for r, d in zip(pattern.rows, distances, strict=True)])

        def side_by_side(require: Require) -> list[Term]:
            require(step.equals(plan.extent))
            return move([Place(start, row * plan.extent) for row in pattern.rows])

        # A stride that is given at run time is often that of a packed array.
        may_be_packed = pattern.rows == list(range(gang.lanes)) and not any(distances)
        if may_be_packed and pitch and pattern.row_stride == plan.extent:
            words = self.code.attempt(side_by_side, in_rows)
        else:
            words = in_rows()
        return [] if values else self._as_cells(words)

    def _as_cells(self, words: list[Term]) -> list[Term]:
        fields = zip(self._plan.unpack(words), self._cells, strict=True)
        return [each.cast("bitcast", cell.element) for each, cell in fields]

    def _lane_by_lane(self, values: list[Term], is_usual: bool) -> list[Term]:
        gang, plan, coordinates = self.gang, self._plan, self.terms()
        if coordinates[0].type.lanes or self.space is Space.DEVICE_ADDRESS:
            if not is_usual:
                return self._in_own_windows(coordinates, values)
            return self.code.attempt(
                lambda require: self._in_one_window(coordinates, values, require),
                lambda: self._in_own_windows(coordinates, values),
            )
        where = self._scattered(coordinates)
        if values:
            lanewise.scatter(plan, where, plan.pack(values), is_hot=is_usual or self.is_guess)
            return []
        if not (is_usual or self.is_guess):  # Only the region's end is left to get in the way.
            return self._as_cells(lanewise.load_by_scalars(plan, where))
        if is_usual:
            self.places.gathered_rows += len(plan.rows) * gang.lanes
        if is_usual and self.places.gathered_rows <= _MOST_GATHERED_IN_LINE:
            return self._as_cells(lanewise.gather(plan, where))
        return self._as_cells(lanewise.gather_out_of_line(plan, where))

    def _out_of_line(self, values: list[Term]) -> list[Term]:
        coordinates = self.terms()
        if coordinates[0].type.lanes or self.space is Space.DEVICE_ADDRESS:
            return self._in_own_windows(coordinates, values)
        where = self._scattered(coordinates)
        if values:
            lanewise.scatter(self._plan, where, self._plan.pack(values), is_hot=True)
            return []
        return self._as_cells(lanewise.gather_out_of_line(self._plan, where))

    def _in_own_windows(self, coordinates: list[Term], values: list[Term]) -> list[Term]:
        count = len(coordinates)
        return self.code.each_lane(
            self.gang.mask(),
            coordinates + values,
            [] if values else self._cells,
            lambda scalars: self._at_one_address(scalars[:count], scalars[count:]),
        )

    def _in_one_window(
        self, coordinates: list[Term], values: list[Term], require: Require
    ) -> list[Term]:
        """Lanes that could each have another allocation or descriptor seldom do."""
        gang, plan, (element, *indices) = self.gang, self._plan, coordinates
        first = gang.mask().call("cttz", flag=True).resized(32)
        window, _ = self.locate([each.lane(first) for each in coordinates])
        offsets = (self.address(indices) - window.origin).spread(gang.lanes)
        inside = window.has(offsets, plan.extent)
        require(gang.all_active(inside & element.equals(element.lane(first))))
        if values and gang.active:
            require(gang.mask().equals(-1))
        offsets = inside.select(offsets, 0)
        places = [Place(window.pointer.at(offsets.lane(n))) for n in range(gang.lanes)]
        if not values:
            return self._as_cells(rows.load(plan, places, self._is_awaited))
        rows.store(plan, places, plan.pack(values), None, self._is_awaited)
        return []

    def _scattered(self, coordinates: list[Term]) -> Scattered:
        code, lanes, (element, *indices) = self.code, self.gang.lanes, coordinates
        window = self.window(element)
        size = window.size
        if self.is_plain and not self._copies and indices:
            start, index = self.near_offsets(indices[:-1]), indices[-1]
            stride = self.access.strides[-1]
        else:
            start, index, stride = code.constant(LONG, 0), self.near_offsets(indices), 1
            index = index.resized(32)
        if self._copies:
            own = code.numbers(WORD, range(0, lanes * self.scalar.size, self.scalar.size))
            index = index.call("umin", self.access.region.size) * lanes + own
            size = (size & -self.scalar.size) * lanes
        index, mask = index.spread(lanes), self.gang.mask()
        return Scattered(window.pointer, size, start, index, mask, stride, self.access.is_texel)


def descriptors_to_hold(gang: Gang, bundles: Iterable[Bundle]) -> dict[Value, list[Use]]:
    """By element: what is better looked up once, as soon as that is known, than at each access."""
    counts = Counter(
        (each.first.operands[0], Use(each.access.region, each.stores))
        for each in bundles
        if each.access.region.space is Space.DESCRIPTOR and each.first.operands[0].constant is None
    )
    found = defaultdict(list)
    for (element, use), count in counts.items():
        if count > 1 and gang.shape(element).is_uniform:
            found[element].append(use)
    return found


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
