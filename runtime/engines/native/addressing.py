"""The address of one load, store or atomic, in the forms that the accesses need."""

from collections.abc import Sequence
from typing import NamedTuple

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir.details import Access, Space
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32, Scalar
from vkscope.runtime.engines.native.arithmetic import held_as
from vkscope.runtime.engines.native.code import LONG, WORD, Require, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places, Use, Window
from vkscope.runtime.engines.native.speculation import Speculation

FAR_AWAY = 1 << 31  # no region but a device allocation is this long
_SMALL_STRIDES = 1 << 20  # with which no sum of indices and rows comes near to wrapping


class Pattern(NamedTuple):
    distances: list[int]  # in bytes, for each lane
    rows: list[int]  # how many pitches further it lies
    row_stride: int  # the bytes for each element of the pitch


def _may_go_back(access: Access, coordinates: Sequence[Value]) -> bool:
    return any(not 0 <= each < FAR_AWAY for each in (access.offset, *access.strides)) or any(
        each.type is not I32 for each in coordinates[1:]
    )


def _may_be_misaligned(access: Access, scalar: Scalar) -> bool:
    return any(each % scalar.size for each in (access.offset, *access.strides))


def is_plain(access: Access, coordinates: Sequence[Value], scalar: Scalar) -> bool:
    """Whether each part of the address only adds to it, and the sum needs no rounding."""
    return all(access.strides) and not (
        _may_go_back(access, coordinates) or _may_be_misaligned(access, scalar)
    )


def near_sum(start: Term, index: Term, stride: int) -> Term:
    """In 32 bits: exact up to `FAR_AWAY`, and no less than that beyond."""
    scaled = index.call("umin", divide_up(FAR_AWAY, stride)) * stride
    return start.call("uadd.sat", scaled)


class Addressing:
    def __init__(
        self,
        gang: Gang,
        places: Places,
        instruction: Instruction,
        access: Access | None = None,
        shift: int = 0,
    ) -> None:
        """`access` stands in for the instruction's own, and `shift` is added to its last index."""
        self.gang, self.code, self.places = gang, gang.code, places
        self.instruction, self._shift = instruction, shift
        self.access = access or instruction.access
        self.space, count = self.access.region.space, self.access.address_operands
        # The element of the descriptor array, then the indices.
        self.coordinates, self.sources = instruction.operands[:count], instruction.operands[count:]
        self.scalar = (instruction.results or self.sources)[0].type
        self.cell = WORD if self.scalar is BOOL else held_as(self.scalar)
        self._shapes = [gang.shape(each) for each in self.coordinates]
        self.is_uniform = all(each.is_uniform for each in self._shapes)
        self.is_guess = any(each.is_varying for each in self._shapes)
        self.is_plain = is_plain(self.access, self.coordinates, self.scalar)

    def _shifted(self, coordinates: list[Term]) -> list[Term]:
        return [*coordinates[:-1], coordinates[-1] + self._shift] if self._shift else coordinates

    def terms(self) -> list[Term]:
        return self._shifted([self.gang.term(each) for each in self.coordinates])

    def address(self, indices: Sequence[Term]) -> Term:
        """As in the interpreter, a misaligned address is rounded down."""
        total = self.code.constant(LONG, self.access.offset)
        for index, stride in zip(indices, self.access.strides, strict=False):
            total += index.resized(64) * stride
        return total & -self.scalar.size if _may_be_misaligned(self.access, self.scalar) else total

    def window(self, key: Term) -> Window:
        use = Use(self.access.region, bool(self.sources))
        known = self.gang.windows.get((self.coordinates[0], use))
        return known or self.places.window(use.region, use.writes, key)

    def locate(self, coordinates: Sequence[Term]) -> tuple[Window, Term]:
        """For scalar coordinates, the window and the offset in it."""
        address = self.address(coordinates[1:])
        window = self.window(address if self.space is Space.DEVICE_ADDRESS else coordinates[0])
        return window, address - window.origin

    def near_offsets(self, indices: Sequence[Term]) -> Term:
        """Of these first indices: a scalar of 64 bits, or a vector as `near_sum` gives it."""
        if not any(each.type.lanes for each in indices):
            return self.address(indices).call("umin", FAR_AWAY)
        if not self.is_plain:
            return self.address(indices).call("umin", FAR_AWAY).resized(32)
        total = self.code.constant(WORD, self.access.offset)
        pairs = zip(indices, self.access.strides, strict=False)
        for index, stride in sorted(pairs, key=lambda pair: pair[0].type.lanes):
            total = near_sum(total, index, stride)
        return total

    def has(self, window: Window, offset: Term, extent: Term | int) -> Term:
        is_small = self.is_plain and sum(self.access.strides) < _SMALL_STRIDES and not window.origin
        return window.has(offset, extent, may_wrap=not is_small)

    def pattern(self) -> Pattern | None:
        """Where the lanes' addresses are likely to lie, from that of `least_coordinates`."""
        distances = rows = [0] * self.gang.lanes
        goes_back = _may_go_back(self.access, self.coordinates)
        row_stride = 0
        for index, stride in zip(self.coordinates[1:], self.access.strides, strict=True):
            if not (guess := self.gang.structure.guesses.of(index)):
                return None
            # A 32-bit index that wraps within the gang fails the bounds check, unless the rest of
            # the address can bring it back.
            if goes_back and index.type is I32 and not guess.is_uniform:
                return None
            if any(guess.rows):
                if row_stride or not self.is_plain or stride >= _SMALL_STRIDES:
                    return None
                rows, row_stride = [each - min(guess.rows) for each in guess.rows], stride
            steps = [each - min(guess.offsets) for each in guess.offsets]
            distances = [a + b * stride for a, b in zip(distances, steps, strict=True)]
        if any(each % self.scalar.size for each in distances) or max(distances) >= FAR_AWAY:
            return None
        return Pattern(distances, rows, row_stride)

    def least_coordinates(self, require: Require) -> tuple[list[Term], Term | None]:
        """Requires that the active lanes follow the pattern. Also gives its pitch, in elements."""
        gang, (element, *indices) = self.gang, self.coordinates
        least = [gang.term(element).lane(0)]
        if not gang.shape(element).is_uniform:
            require(gang.all_active(gang.term(element).equals(least[0])))
        speculation, found = Speculation(gang, require), None
        for index in indices:
            guess, (base, pitch) = gang.structure.guesses.of(index), speculation.form(index)
            assert guess
            base = base + min(guess.offsets) if min(guess.offsets) else base
            least.append(base + pitch * min(guess.rows) if pitch and min(guess.rows) else base)
            found = pitch or found
        return self._shifted(least), found
