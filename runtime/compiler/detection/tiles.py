"""Stray loads that plain robustness makes harmless: those of a tile that overhangs its matrix.

Only their values are undefined, and tags follow those. But a device may merge an invocation's
loads, so the specification lets one within the range count as stray too, if it is near one that is.
"""

from vkscope.runtime.compiler.detection.accesses import Place, Transfer, binding_of
from vkscope.runtime.compiler.detection.plan import Binding
from vkscope.runtime.compiler.detection.writer import Variable, Writer
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.numbers import Number
from vkscope.runtime.compiler.ir.scalars import I32

_NEAR = 15  # bytes


def _are_near(one: Number, other: Number) -> Number:
    return (one - other + _NEAR).unsigned_below(2 * _NEAR + 1)


class Edge:
    """What an invocation has loaded on each side of the end of one binding's range."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._last_inside = Variable(writer, "last inside", I32)
        self._first_outside = Variable(writer, "first outside, inverted", I32)
        self._tag = Variable(writer, "tag of the first outside", I32)  # 0 while there is none

    def load(self, place: Place, is_outside: Number, tag: Number) -> tuple[Number, Number]:
        """Whether it spoils an earlier load; and the tag of an earlier one that spoils it, or 0."""
        offset, zero = place.offset.to(I32), self._writer.zero
        last, inverted, earlier = (
            self._last_inside.get(),
            self._first_outside.get(),
            self._tag.get(),
        )
        is_first = is_outside & inverted.unsigned_below(~offset)
        self._last_inside.set(is_outside.select(last, last.unsigned_maximum(offset)))
        self._first_outside.set(is_first.select(~offset, inverted))
        self._tag.set(is_first.select(tag, earlier))
        # What lies just before the range is taken to be near a load of its start.
        spoils = is_outside & (_are_near(offset, last) | _are_near(offset, zero))
        return spoils, (~is_outside & _are_near(offset, ~inverted)).select(earlier, zero)


class Tiles:
    def __init__(self, writer: Writer, transfers: list[Transfer]) -> None:
        plan = writer.plan
        has_tiles = any(x.stores and x.region.space is Space.SHARED for x in transfers)
        self._edges: dict[Binding, Edge] = {}
        if has_tiles and not (plan.drops_tags or plan.waits_for_use):
            self._edges = {binding: Edge(writer) for binding in plan.variant.deferred}

    def edge_for(self, transfer: Transfer) -> Edge | None:
        """None if a stray access is a fault at once. A texel's value would pass for a mere copy."""
        is_plain = transfer.region.binding and not (transfer.stores or transfer.access.is_texel)
        return self._edges.get(binding_of(transfer.region)) if is_plain else None
