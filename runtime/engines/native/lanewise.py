"""Loads and stores whose lanes go their own ways.

Lanes that lie wholly inside their region move whole rows. Those across an edge go a scalar at a
time, through one slow function for the whole program. Between functions, words travel in a
*buffer*, one vector after another.
"""

import struct
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from vkscope.runtime.engines.native import nearby, rows
from vkscope.runtime.engines.native.addressing import FAR_AWAY, near_sum
from vkscope.runtime.engines.native.code import BIT, LONG, VOID, WORD, Require, Term
from vkscope.runtime.engines.native.rows import Place, Plan

_ENTRY = struct.Struct("<5I")  # a field's step, offset, size, place in the buffer, and word size
_MOST_UNROLLED = 32  # rows that a scatter stores without a loop


class Scattered(NamedTuple):
    """Each lane's address is `pointer` plus `start` plus its index times `stride`."""

    pointer: Term
    size: Term  # of the region, which is less than `FAR_AWAY`
    start: Term  # a 64-bit scalar, or a vector that is exact up to `FAR_AWAY`
    indices: Term
    mask: Term
    stride: int
    may_be_near: bool

    def inside(self, extent: int) -> tuple[Term, Term, Term, int]:
        """Which lanes have `extent` bytes in the region; and theirs as pointer, index and stride.

        The pointer itself has that many bytes only if some lane has.
        """
        room = self.size.call("usub.sat", extent - 1)
        if self.start.type.lanes:
            offsets = near_sum(self._near_start(), self.indices, self.stride)
            return offsets < room.resized(32), self.pointer, offsets, 1
        count = (room.call("usub.sat", self.start) + (self.stride - 1)) // self.stride
        return (
            self.indices < count.resized(32),
            self.pointer.at(self.start),
            self.indices,
            self.stride,
        )

    def _near_start(self) -> Term:
        return self.start.call("umin", FAR_AWAY).resized(32).spread(self.indices.type.lanes)

    def by_scalars(self, plan: Plan, buffer: Term, stores: bool) -> None:
        code, types = buffer.code, plan.word_types(self.indices.type.lanes)
        starts = [0, *accumulate(each.size for each in types)]
        table = b"".join(
            _ENTRY.pack(step, min(offset, FAR_AWAY), size, starts[n] + byte, types[n].bits // 8)
            for (step, _, offset, size), (n, byte) in zip(plan.fields, plan.homes, strict=True)
        )
        stride, length = code.constant(LONG, self.stride), code.constant(LONG, len(table))
        where = self.pointer, self.size, self._near_start(), self.indices, self.mask, stride
        code.outlined(_by_scalars, *where, code.data(table), length, buffer, stores)


def _by_scalars(
    pointer: Term,
    size: Term,
    start: Term,
    index: Term,
    mask: Term,
    stride: Term,
    table: Term,
    length: Term,
    buffer: Term,
    stores: bool,
) -> None:
    code = pointer.code
    nowhere = code.buffer(8) if stores else code.data(bytes(8))

    def move(scalars: list[Term]) -> list[Term]:
        first, own_index, lane = scalars
        position = code.slot(LONG, 0)
        again = code.begin(code.name())
        entry = table.at(position.get())
        step, offset, count, home, word = (entry.at(4 * n).load(WORD) for n in range(5))
        address = first.resized(64) + (own_index + step).resized(64) * stride + offset.resized(64)
        count = count.resized(64)
        there = (address + count <= size).select(pointer.at(address), nowhere)
        here = buffer.at(home + lane * word)
        ends = (there, here) if stores else (here, there)
        code.intrinsic(VOID, "memcpy.p0.p0.i64", *ends, count, code.constant(BIT, 0))
        position.set(position.get() + _ENTRY.size)
        code.jump_if(position.get() < length, again)
        return []

    code.each_lane(mask, [start, index, code.numbers(WORD, range(index.type.lanes))], [], move)


def read_words(plan: Plan, buffer: Term, lanes: int) -> list[Term]:
    types = plan.word_types(lanes)
    starts = accumulate((each.size for each in types), initial=0)
    return [buffer.at(start).load(of) for of, start in zip(types, starts, strict=False)]


def write_words(buffer: Term, words: Sequence[Term]) -> None:
    starts = accumulate((each.type.size for each in words), initial=0)
    for word, start in zip(words, starts, strict=False):
        buffer.at(start).store(word)


def buffer_for(plan: Plan, where: Scattered) -> Term:
    return where.pointer.code.buffer(sum(row.size for row in plan.rows) * where.indices.type.lanes)


def _places(pointer: Term, index: Term, stride: int) -> list[Place]:
    lanes = range(index.type.lanes)
    return [Place(pointer.at(index.lane(n).resized(64) * stride)) for n in lanes]


def load_by_scalars(plan: Plan, where: Scattered) -> list[Term]:
    where.by_scalars(plan, buffer := buffer_for(plan, where), stores=False)
    return read_words(plan, buffer, where.indices.type.lanes)


def gather(plan: Plan, where: Scattered) -> list[Term]:
    pointer, size, start, indices, mask, stride, may_be_near = where
    if start.type.lanes or not (may_be_near and nearby.suits(plan, indices.type.lanes, stride)):
        return _gather_singly(plan, where)
    rest = pointer.at(start), size.call("usub.sat", start)
    return pointer.code.attempt(
        partial(nearby.load, *rest, indices, mask, stride), partial(_gather_singly, plan, where)
    )


def _gather_singly(plan: Plan, where: Scattered) -> list[Term]:
    code = where.pointer.code
    inside, pointer, index, stride = where.inside(plan.extent)
    if len(plan.fields) == 1 and plan.extent <= 64:
        # No branch: an inactive lane may as well load, and one that is outside gives zero.
        pointer = inside.packed().equals(0).select(code.data(bytes(64)), pointer)
        (word,) = rows.load(plan, _places(pointer, inside.select(index, 0), stride))
        return [inside.select(word, 0)]

    def whole_rows(require: Require) -> list[Term]:
        require((where.mask & ~inside.packed()).equals(0))
        return rows.load(plan, _places(pointer, inside.select(index, 0), stride))

    return code.attempt(whole_rows, lambda: load_by_scalars(plan, where))


def _gather_into(buffer: Term, plan: Plan, *where: Term | int) -> None:
    write_words(buffer, gather(plan, Scattered._make(where)))


def gather_out_of_line(plan: Plan, where: Scattered) -> list[Term]:
    buffer = buffer_for(plan, where)
    buffer.code.outlined(_gather_into, buffer, plan, *where)
    return read_words(plan, buffer, where.indices.type.lanes)


def scatter(plan: Plan, where: Scattered, words: Sequence[Term], is_hot: bool) -> None:
    write_words(buffer := buffer_for(plan, where), words)
    buffer.code.outlined(_scatter_from, buffer, plan, is_hot, *where)


def _scatter_from(buffer: Term, plan: Plan, is_hot: bool, *arguments: Term | int) -> None:
    code, where = buffer.code, Scattered._make(arguments)
    lanes = where.indices.type.lanes
    inside, pointer, index, stride = where.inside(plan.extent)
    moving = inside.packed() & where.mask
    sources = [
        code.slot(row.word.wide(lanes * row.words), rows.by_lane(words)).base
        for row, words in plan.by_row(read_words(plan, buffer, lanes))
    ]

    def copy(scalars: list[Term]) -> list[Term]:
        own_index, lane = scalars
        for row, source in zip(plan.rows, sources, strict=True):
            content = source.at(lane * row.size).load(row.word.wide(row.words))
            pointer.at(own_index.resized(64) * stride + row.start).store(content)
        return []

    def all_lanes(require: Require) -> list[Term]:
        require(moving.equals(-1))
        for lane in range(lanes):
            copy([index.lane(lane), code.constant(WORD, lane)])
        return []

    def some_lanes() -> list[Term]:
        return code.each_lane(moving, [index, code.numbers(WORD, range(lanes))], [], copy)

    if is_hot and lanes * len(plan.rows) <= _MOST_UNROLLED:
        code.attempt(all_lanes, some_lanes)
    else:
        some_lanes()
    if len(plan.fields) > 1:
        with code.unless(moving.equals(where.mask), likely=True):
            where._replace(mask=where.mask ^ moving).by_scalars(plan, buffer, stores=True)
