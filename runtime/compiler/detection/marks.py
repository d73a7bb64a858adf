"""The bytes of device memory that a dispatch touches: a *mark* for each unit of them.

Each thread has marks of its own, unless they are too many to compare cheaply and nothing in the
dispatch could race for them. Two tallies for each source line bound where its marks are.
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
from vkscope.runtime.compiler.ir.scalars import I8, I32

MOST_OWN_MARKS = 1 << 16
_TALLIES = Region("extents", Space.DESCRIPTOR, binding=TALLIES, own_up_to=EVERY_SIZE)


def own_up_to(plane: Plane) -> int:
    return EVERY_SIZE if plane.is_contested else MOST_OWN_MARKS


class Marks:
    def __init__(
        self,
        writer: Writer,
        planes: Planes,
        transfers: Sequence[Transfer],
        contested: Container[Transfer],
    ) -> None:
        self._writer, self._planes = writer, planes
        self._extents: dict[Hashable, int] = {}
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
        # Two sites seldom reach the same allocations, and all between would be searched.
        key = plane, writer.position if plane.binding == BY_ADDRESS else line
        number = self._extents.setdefault(key, len(extents))
        if number == len(extents):
            extents.append(Extent(self._planes.number(plane), writer.position, 0))
        extents[number] = extents[number]._replace(size=max(extents[number].size, transfer.extent))
        offset = place.offset if plane.binding == BY_ADDRESS else place.offset.to(I32)
        for slot, value in enumerate((offset, ~offset), 2 * number):
            writer.emit(op.TALLY, [value], detail=Tally(_TALLIES, slot, op.MAXIMUM))
