"""Loads and stores whose lanes go their own ways. Each is emitted once, as a function to call.

A *row* is `count` adjacent scalars that one lane moves together. Between these functions and their
callers, rows travel as one vector of all lanes' first scalars, then all their second, and so on.
`offsets` are in bytes, and a scalar is in bounds if it starts below `limit`.
"""

from collections.abc import Sequence

from vkscope.runtime.engines.native.code import Require, Term, Type


def joined(vectors: Sequence[Term]) -> Term:
    total = len(vectors) * vectors[0].type.lanes
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.shuffled(range(2 * a.type.lanes), b) for a, b in pairs]
    return vectors[0].shuffled(range(total))


def columns(rows: Term, lanes: int) -> list[Term]:
    return [rows.shuffled(range(n, n + lanes)) for n in range(0, rows.type.lanes, lanes)]


def load_rows(pointers: Sequence[Term], picks: Sequence[int], cell: Type, count: int) -> Term:
    """Each lane takes the row at the pointer that it picks."""
    size = count * cell.size
    if size in (1, 2, 4, 8):
        unit = cell if count == 1 else Type(f"i{8 * size}")
        rows = pointers[0].code.vector([each.load(unit) for each in pointers])
        rows = rows.view(cell.wide(count * len(pointers)))
    else:
        rows = joined([each.load(cell.wide(count)) for each in pointers])
    return rows.shuffled([pick * count + column for column in range(count) for pick in picks])


def _row_limit(limit: Term, cell: Type, column: int) -> Term:
    return limit.call("usub.sat", column * cell.size)


def gather(pointer: Term, limit: Term, offsets: Term, mask: Term, cell: Type, count: int) -> Term:
    code, lanes = pointer.code, offsets.type.lanes
    valid = (offsets < _row_limit(limit, cell, count - 1)) & mask.unpacked()
    safe = valid.select(offsets, 0)

    def agreed(require: Require) -> list[Term]:
        require((safe.differs(safe.lane(0)) & valid).packed().equals(0))
        return [load_rows([pointer.at(safe.lane(0))], [0] * lanes, cell, count)]

    def apart() -> list[Term]:
        pointers = [pointer.at(safe.lane(n)) for n in range(lanes)]
        return [load_rows(pointers, range(lanes), cell, count)]

    def whole_rows(require: Require) -> list[Term]:
        require(valid.packed().equals(mask) if count > 1 else valid.packed().differs(0))
        (rows,) = code.attempt(agreed, apart)
        return [rows if count > 1 else valid.select(rows, 0)]

    def scalars() -> list[Term]:
        if count == 1:
            return [code.constant(cell.wide(lanes), 0)]
        places = [(pointer.at(n * cell.size), _row_limit(limit, cell, n)) for n in range(count)]
        return [joined([code.outlined(gather, *at, offsets, mask, cell, 1) for at in places])]

    return code.attempt(whole_rows, scalars)[0]


def scatter(pointer: Term, limit: Term, offsets: Term, mask: Term, rows: Term) -> None:
    code, lanes, cell = pointer.code, offsets.type.lanes, rows.type.wide(0)
    count = rows.type.lanes // lanes
    valid = (offsets < _row_limit(limit, cell, count - 1)).packed() & mask
    by_lane = rows.shuffled([column * lanes + n for n in range(lanes) for column in range(count)])
    source = code.slot(by_lane.type, by_lane).base

    def copy(places: list[Term]) -> list[Term]:
        pointer.at(places[0]).store(source.at(places[1]).load(cell.wide(count)))
        return []

    def all_lanes(require: Require) -> list[Term]:
        require(valid.equals(-1))
        for lane in range(lanes):
            copy([offsets.lane(lane), starts.lane(lane)])
        return []

    starts = code.numbers(offsets.type, range(0, by_lane.type.size, count * cell.size))
    code.attempt(all_lanes, lambda: code.each_lane(valid, [offsets, starts], [], copy))
    if count > 1:
        with code.unless(valid.equals(mask), likely=True):
            for n, column in enumerate(columns(rows, lanes)):
                place = pointer.at(n * cell.size), _row_limit(limit, cell, n)
                code.outlined(scatter, *place, offsets, mask ^ valid, column)
