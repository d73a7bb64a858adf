"""The bytes of device memory that a dispatch touches: a *mark* for each unit of them.

Each thread has marks of its own, unless they are too many to compare cheaply and nothing in the
dispatch could race for them. Two tallies for each source line bound where its marks are.
Through a device address, two more bound the pointers from which it got there.
"""

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence

from vkscope.runtime.compiler.detection.accesses import (
    DEVICE_SPACES,
    Place,
    Planes,
    Transfer,
    binding_of,
)
from vkscope.runtime.compiler.detection.plan import (
    BY_ADDRESS,
    PLANE_SHIFT,
    TALLIES,
    Binding,
    Check,
    Extent,
    Holds,
    Plane,
    Role,
)
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import EVERY_SIZE, Region, Space, Tally
from vkscope.runtime.compiler.ir.numbers import Number
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.scalars import I8, I32, I64

MOST_OWN_MARKS = 1 << 16
_MOST_SUMS = 3
_LEAST_ADDRESS = 1 << 36  # Allocations lie above, and offsets within them below.
_TALLIES = Region("extents", Space.DESCRIPTOR, binding=TALLIES, own_up_to=EVERY_SIZE)


def own_up_to(plane: Plane) -> int:
    return EVERY_SIZE if plane.is_contested else MOST_OWN_MARKS


class Marks:
    def __init__(
        self,
        writer: Writer,
        program: Program,
        planes: Planes,
        transfers: Sequence[Transfer],
        contested: Container[Transfer],
    ) -> None:
        self._writer, self._planes = writer, planes
        self._extents: dict[Hashable, tuple[int, int]] = {}  # the number, and the first offset
        self._sums = {
            each.results[0]: each.operands
            for each in program.instructions
            if each.operation is op.IADD and each.results[0].type is I64
        }
        wants_all = Check.FOOTPRINTS in writer.plan.variant.checks
        groups: dict[tuple[Binding, Role, bool], list[Transfer]] = defaultdict(list)
        for each in transfers:
            is_needed = wants_all or each in contested or each.stores  # which may be undone
            if each.region.space in DEVICE_SPACES and is_needed:
                groups[binding_of(each.region), each.role, each in contested].append(each)
        self._plane_of: dict[Transfer, Plane] = {}
        for (binding, role, is_contested), members in groups.items():
            unit = math.gcd(*(each.unit for each in members))
            plane = Plane(Holds.MARKS, binding, unit, role, is_contested=is_contested)
            self._plane_of |= dict.fromkeys(members, plane)

    def access(self, place: Place) -> None:
        writer, transfer = self._writer, place.transfer
        if (plane := self._plane_of.get(transfer)) is None:
            return
        self._planes.cells(place, plane, I8.size, own_up_to(plane)).fill(writer.constant(I8, 1))
        extents, line = writer.plan.needs.extents, writer.origin and writer.origin.location
        access, is_address = transfer.access, plane.binding == BY_ADDRESS
        # Two sites seldom reach the same allocations, and all between would be searched.
        key = plane, writer.position if is_address else line
        number, first = self._extents.setdefault(key, (len(extents), access.offset))
        if number == len(extents):
            extents.append(extent := Extent(self._planes.number(plane), writer.position, 0))
            if is_address:
                extents.append(extent._replace(is_of_pointers=True))
        strides = access.strides[1:] if is_address else access.strides
        extents[number] = extents[number]._replace(
            size=max(extents[number].size, transfer.extent),
            period=math.gcd(extents[number].period, access.offset - first, *strides),
        )
        self._tally(number, place.offset if is_address else place.offset.to(I32))
        if is_address:
            self._tally(number + 1, self._pointer(place.indices[0]))

    def _tally(self, extent: int, offset: Number) -> None:
        for slot, value in enumerate((offset, ~offset), 2 * extent):
            self._writer.emit(op.TALLY, [value], detail=Tally(_TALLIES, slot, op.MAXIMUM))

    def _pointer(self, address: Number, depth: int = _MOST_SUMS) -> Number:
        """Of an address that is a sum of integers, the term that is itself an address."""
        if not (depth and (terms := self._sums.get(address.held))):
            return address
        first, second = (self._pointer(x, depth - 1) for x in self._writer.numbers(terms))
        is_address = (first - _LEAST_ADDRESS).unsigned_below(1 << PLANE_SHIFT)
        return is_address.select(first, second)
