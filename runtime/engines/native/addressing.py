"""The address of one load, store or atomic, in the forms that the accesses need."""

from collections.abc import Sequence
from functools import cached_property

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import BOOL, I32
from vkscope.runtime.engines.native.arithmetic import held_as
from vkscope.runtime.engines.native.code import LONG, WORD, Require, Term
from vkscope.runtime.engines.native.gang import Gang
from vkscope.runtime.engines.native.places import Places, Window

FAR_AWAY = 1 << 31  # no region but a device allocation is this long


class Addressing:
    def __init__(self, gang: Gang, places: Places, instruction: Instruction) -> None:
        self.gang, self.code, self._places = gang, gang.code, places
        self.instruction = instruction
        self.access = instruction.access
        self.space, count = self.access.region.space, self.access.address_operands
        # The element of the descriptor array, then the indices.
        self.coordinates, self.sources = instruction.operands[:count], instruction.operands[count:]
        self.scalar = (instruction.results or self.sources)[0].type
        self.cell = WORD if self.scalar is BOOL else held_as(self.scalar)
        self._shapes = [gang.shape(each) for each in self.coordinates]
        self.is_uniform = all(each.is_uniform for each in self._shapes)
        self.is_guess = any(each.is_varying for each in self._shapes)
        self._may_go_back = self.access.offset % (1 << 64) >= FAR_AWAY or any(
            each.type is not I32 for each in self.coordinates[1:]
        )
        self._may_be_misaligned = any(
            each % self.scalar.size for each in (self.access.offset, *self.access.strides)
        )

    def terms(self) -> list[Term]:
        return [self.gang.term(each) for each in self.coordinates]

    def _address(self, indices: Sequence[Term]) -> Term:
        """As in the interpreter, a misaligned address is rounded down."""
        total = self.code.constant(LONG, self.access.offset)
        for index, stride in zip(indices, self.access.strides, strict=True):
            total += index.resized(64) * stride
        return total & -self.scalar.size if self._may_be_misaligned else total

    def window(self, key: Term) -> Window:
        return self._places.window(self.access.region, bool(self.sources), key)

    def locate(self, coordinates: Sequence[Term]) -> tuple[Window, Term]:
        """For scalar coordinates, the window and the offset in it."""
        address = self._address(coordinates[1:])
        window = self.window(address if self.space is Space.DEVICE_ADDRESS else coordinates[0])
        return window, address - window.origin

    def near_offsets(self, indices: Sequence[Term]) -> Term:
        """Addresses in 32 bits: exact up to `FAR_AWAY`, and no less than that beyond."""
        if self._may_go_back or self._may_be_misaligned:
            return self._address(indices).call("umin", FAR_AWAY).resized(32)
        total = self.code.constant(WORD, self.access.offset)
        pairs = zip(indices, self.access.strides, strict=True)
        for index, stride in sorted(pairs, key=lambda pair: pair[0].type.lanes):
            scaled = index.call("umin", divide_up(FAR_AWAY, max(1, stride))) * min(stride, FAR_AWAY)
            total = total.call("uadd.sat", scaled)
        return total

    @cached_property
    def _steps(self) -> list[Sequence[int]]:
        """For each coordinate, what each lane adds to the first lane's.

        Where nothing is even likely, the guess is that the innermost varying index counts up.
        """
        lanes, shapes = self.gang.lanes, self._shapes
        steps: list[Sequence[int]] = [[0] * lanes for _ in shapes]
        for number, index in enumerate(self.coordinates[1:], 1):
            if offsets := self.gang.structure.likely_shape(index).offsets:
                half = 1 << index.type.bits - 1
                steps[number] = [(each + half) % (2 * half) - half for each in offsets]
        varying = [number for number, shape in enumerate(shapes[1:], 1) if shape.is_varying]
        if varying and not any(map(any, steps)):
            extent = max(self.access.fields) + self.scalar.size
            step = divide_up(extent, max(1, self.access.strides[varying[-1] - 1]))
            steps[varying[-1]] = range(0, step * lanes, step)
        return steps

    def pattern(self) -> list[int] | None:
        """How many scalars each lane's address lies past the least, if `locate_pattern` holds."""
        distances = [0] * self.gang.lanes
        indices = zip(self.coordinates[1:], self._steps[1:], self.access.strides, strict=True)
        for index, steps, stride in indices:
            # A 32-bit index that wraps within the gang fails the bounds check, unless the rest of
            # the address can bring it back.
            if self._may_go_back and index.type is I32 and any(steps):
                return None
            least = min(steps)
            distances = [a + (b - least) * stride for a, b in zip(distances, steps, strict=True)]
        is_misaligned = any(each % self.scalar.size for each in (*distances, *self.access.fields))
        if is_misaligned or max(distances) >= FAR_AWAY:
            return None
        return [each // self.scalar.size for each in distances]

    def locate_pattern(self, require: Require) -> tuple[Window, Term]:
        gang, least = self.gang, []
        for value, shape, steps in zip(self.coordinates, self._shapes, self._steps, strict=True):
            first = gang.held(value).lane(0)
            if not (shape.is_uniform or (shape.offsets and any(steps))):
                expected = first + self.code.numbers(first.type, steps)
                require(gang.all_active(gang.term(value).equals(expected)))
            least.append(first + min(steps) if min(steps) else first)
        return self.locate(least)
