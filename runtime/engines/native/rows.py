"""Moves data between memory, where a lane's scalars lie together, and vectors, which hold one each.

The *fields* that a lane accesses are covered with *rows* of up to 16 bytes, each of which one
instruction can move. A row is cut into *words*, and each word makes a vector of integers. A field
that is smaller than its word is a shift away from it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from vkscope.runtime.engines.native.code import Term, Type

_HALF_REGISTER, _REGISTER = 16, 32  # bytes; x86 shuffles cheaply only within a half
_MOST_SPANNED = 3  # vectors that a wide load may cover, to fill one


class Field(NamedTuple):
    step: int  # added to the last index, with wrapping
    stride: int  # of that index
    offset: int
    size: int

    @property
    def start(self) -> int:
        """If the index does not wrap."""
        return self.step * self.stride + self.offset

    @property
    def end(self) -> int:
        return self.start + self.size


class Row(NamedTuple):
    start: int
    word_size: int
    words: int

    @property
    def size(self) -> int:
        return self.word_size * self.words

    @property
    def word(self) -> Type:
        return Type(f"i{8 * self.word_size}")


class Place(NamedTuple):
    """A lane's address. Those with one base are known to lie their distances apart."""

    base: Term
    distance: int = 0


class Plan(NamedTuple):
    fields: tuple[Field, ...]
    rows: tuple[Row, ...]
    homes: tuple[tuple[int, int], ...]  # for each field, the number of its word and its byte there

    @property
    def extent(self) -> int:
        return max(each.end for each in self.fields)

    def word_types(self, lanes: int) -> list[Type]:
        return [row.word.wide(lanes) for row in self.rows for _ in range(row.words)]

    def unpack(self, words: Sequence[Term]) -> list[Term]:
        """The fields, as integers."""
        return [
            (words[number] >> 8 * byte if byte else words[number]).resized(8 * each.size)
            for each, (number, byte) in zip(self.fields, self.homes, strict=True)
        ]

    def pack(self, values: Sequence[Term]) -> list[Term]:
        types = self.word_types(values[0].type.lanes)
        words: dict[int, Term] = {}
        for value, (number, byte) in zip(values, self.homes, strict=True):
            part = value.as_integer().resized(types[number].bits)
            part = part << 8 * byte if byte else part
            words[number] = words[number] | part if number in words else part
        return [words[number] for number in range(len(types))]

    def by_row(self, words: Sequence[Term]) -> Iterator[tuple[Row, Sequence[Term]]]:
        for row in self.rows:
            yield row, words[: row.words]
            words = words[row.words :]


def plan(fields: tuple[Field, ...], stores: bool) -> Plan:
    """No row reaches outside the fields' extent, and one that is stored has no gap."""
    left, extent = sorted(set(fields), key=lambda each: each.start), max(x.end for x in fields)
    rows: list[Row] = []
    homes = {}
    while left:
        first, size = left[0], _HALF_REGISTER
        while True:
            inside = [
                each
                for each in left[:_HALF_REGISTER]
                if each.end <= first.start + size and (each.start - first.start) % each.size == 0
            ]
            is_filled = sum(each.size for each in inside) == size
            is_useful = max(each.end for each in inside) > first.start + size // 2
            fits = is_filled if stores else is_useful and first.start + size <= extent
            if fits or size == first.size:
                break
            size //= 2
        word_size = max(first.size, min(size, 4))
        earlier = sum(row.words for row in rows)
        for each in inside:
            number, byte = divmod(each.start - first.start, word_size)
            homes[each] = earlier + number, byte
        rows.append(Row(first.start, word_size, size // word_size))
        left[:_HALF_REGISTER] = [each for each in left[:_HALF_REGISTER] if each not in homes]
    return Plan(fields, tuple(rows), tuple(homes[each] for each in fields))


def joined(vectors: Sequence[Term]) -> Term:
    """They must be of one length."""
    total = len(vectors) * vectors[0].type.lanes
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.shuffled(range(2 * a.type.lanes), b) for a, b in pairs]
    return vectors[0].shuffled(range(total))


def load(layout: Plan, places: Sequence[Place], volatile: bool = False) -> list[Term]:
    """The words of all lanes, a register's worth at a time."""
    words = []
    for row in layout.rows:
        width = min(len(places), _REGISTER // row.word_size)
        pieces = [tuple(places[n : n + width]) for n in range(0, len(places), width)]
        loaded = {piece: _transposed(row, piece, volatile) for piece in dict.fromkeys(pieces)}
        words += [joined([loaded[piece][n] for piece in pieces]) for n in range(row.words)]
    return words


def _transposed(row: Row, places: Sequence[Place], volatile: bool) -> list[Term]:
    if row.words == 1 or row.word_size * len(places) < _REGISTER or len(set(places)) <= 2:
        distinct = list(dict.fromkeys(places)) if row.words > 1 else places
        whole = _in_order(row, distinct, volatile)
        starts = [row.words * distinct.index(each) for each in places]
        if row.words == 1:
            return [whole]
        return [whole.shuffled([start + n for start in starts]) for n in range(row.words)]
    # Each half of a register gets the rows of its own lanes, so no shuffle has to cross over.
    half, together = len(places) // 2, _HALF_REGISTER // row.size
    vectors = [
        _in_order(row, [*places[n : n + together], *places[half + n :][:together]], volatile)
        for n in range(0, half, together)
    ]
    return _unzipped(vectors)


def _unzipped(vectors: Sequence[Term]) -> list[Term]:
    if len(vectors) == 1:
        return list(vectors)
    lanes = vectors[0].type.lanes
    evens = [
        source + start + n
        for start in (0, lanes // 2)
        for source in (0, lanes)
        for n in range(0, lanes // 2, 2)
    ]
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    even = _unzipped([a.shuffled(evens, b) for a, b in pairs])
    odd = _unzipped([a.shuffled([n + 1 for n in evens], b) for a, b in pairs])
    return [each for pair in zip(even, odd, strict=True) for each in pair]


def _distances(places: Sequence[Place]) -> list[int] | None:
    """From the first, if they are known."""
    if any(each.base is not places[0].base for each in places):
        return None
    return [each.distance - places[0].distance for each in places]


def _in_order(row: Row, places: Sequence[Place], volatile: bool) -> Term:
    """The rows at these places, one after another in one vector."""
    count, distances = len(places), _distances(places) or []

    def read(place: Place, of: Type, further: int = 0) -> Term:
        return place.base.at(place.distance + row.start + further).load(of, volatile)

    if distances == list(range(0, count * row.size, row.size)):
        return read(places[0], row.word.wide(count * row.words))
    if distances and row.words == 1 and not any(each % row.size for each in distances):
        picks = [(each - min(distances)) // row.size for each in distances]
        if (span := max(picks) + 1) <= min(_MOST_SPANNED * count, 4 * len(set(picks))):
            # Two loads that overlap cover any span without reaching past it.
            width, least = 1 << span.bit_length() - 1, places[picks.index(0)]
            low = read(least, row.word.wide(width))
            high = read(least, low.type, (span - width) * row.size)
            return low.shuffled([n if n < width else n + 2 * width - span for n in picks], high)
    gaps = {b.distance - a.distance for a, b in pairwise(places) if a.base is b.base}
    if row.size == _HALF_REGISTER or (row.size in gaps and count > 2):
        halves = places[: count // 2], places[count // 2 :]
        if len(halves[0]) == len(halves[1]):
            return joined([_in_order(row, each, volatile) for each in halves])
    distinct = list(dict.fromkeys(places))
    scalars = [read(each, Type(f"i{8 * row.size}")) for each in distinct]
    whole = places[0].base.code.vector(scalars).shuffled([distinct.index(x) for x in places])
    return whole.view(row.word.wide(count * row.words))


def by_lane(words: Sequence[Term]) -> Term:
    """One row's words, as each lane's row after the last."""
    lanes = words[0].type.lanes
    return joined(words).shuffled([n * lanes + x for x in range(lanes) for n in range(len(words))])


def is_dense(layout: Plan, distances: Sequence[int]) -> bool:
    """Whether the lanes' words are of one size and, in some order, tile a range."""
    sizes = {row.word_size for row in layout.rows}
    starts = sorted(_word_starts(layout, distances))
    return len(sizes) == 1 and {b - a for a, b in pairwise(starts)} <= sizes


def _word_starts(layout: Plan, distances: Sequence[int]) -> list[int]:
    return [
        distance + row.start + n * row.word_size
        for row in layout.rows
        for n in range(row.words)
        for distance in distances
    ]


def _store_dense(
    layout: Plan,
    start: Term,
    distances: Sequence[int],
    words: Sequence[Term],
    active: Term | None,
    volatile: bool,
) -> None:
    starts = _word_starts(layout, distances)
    order = sorted(range(len(starts)), key=starts.__getitem__)
    whole, pointer = joined(words).shuffled(order), start.at(min(starts))
    if active:
        kept = pointer.load(whole.type, volatile=True)  # or LLVM makes a slow masked store of it
        whole = active.shuffled([n % len(distances) for n in order]).select(whole, kept)
    pointer.store(whole, volatile)


def store(
    layout: Plan,
    places: Sequence[Place],
    words: Sequence[Term],
    active: Term | None,
    volatile: bool,
) -> None:
    """`active` is only for dense places. What the other lanes would overwrite is put back."""
    distances = [each.distance for each in places]
    if _distances(places) and is_dense(layout, distances):
        _store_dense(layout, places[0].base, distances, words, active, volatile)
        return
    for row, own in layout.by_row(words):
        whole, first = by_lane(own), 0
        for end in range(1, len(places) + 1):
            base, distance = places[first]
            if end == len(places) or places[end] != (base, distance + (end - first) * row.size):
                run = whole.shuffled(range(first * row.words, end * row.words))
                if end - first == 1 and row.size < _HALF_REGISTER:
                    run = whole.view(Type(f"i{8 * row.size}", len(places))).lane(first)
                base.at(distance + row.start).store(run, volatile)
                first = end
