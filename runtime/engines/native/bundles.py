"""Gathers loads, or stores, whose addresses lie a constant apart, so that they go as one.

A bundle's loads happen where the first of them stands, and its stores where the last does. So a
bundle ends at any control flow or other effect, and at an access that may conflict with it.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Space
from vkscope.runtime.compiler.ir.indices import Indices
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.engines.native.addressing import is_plain
from vkscope.runtime.engines.native.rows import Field

TRANSFERS = (op.LOAD, op.LOAD_INVARIANT, op.STORE)
_MOST_FIELDS = 32
_MOST_BYTES = 16  # in all of a lane's loads that are not side by side; registers must hold them
_FARTHEST = 1 << 16  # bytes between two members


def _moved(instruction: Instruction) -> tuple[Value, ...]:
    return instruction.results or instruction.operands[instruction.access.address_operands :]


@dataclass(eq=False)
class Bundle:
    # Each with what its last index adds to the first member's.
    members: list[tuple[Instruction, int]] = field(default_factory=list)

    @property
    def first(self) -> Instruction:
        return self.members[0][0]

    @property
    def stores(self) -> bool:
        return self.first.operation is op.STORE

    @cached_property
    def shift(self) -> int:
        """From the first member's last index to the least."""
        return min(step for _, step in self.members)

    @cached_property
    def access(self) -> Access:
        """What `fields` count from."""
        least = min(member.access.offset for member, _ in self.members)
        return replace(self.first.access, offset=least)

    @cached_property
    def values(self) -> list[Value]:
        return [value for member, _ in self.members for value in _moved(member)]

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """One for each value."""
        stride = self.access.strides[-1] if self.access.strides else 0
        return tuple(
            Field(step - self.shift, stride, member.access.offset - self.access.offset + at, size)
            for member, step in self.members
            for size in [_moved(member)[0].type.size]
            for at in member.access.fields
        )

    def admits(self, instruction: Instruction, step: int) -> bool:
        fields = Bundle([*self.members, (instruction, step)]).fields
        covered = {byte for each in fields for byte in range(each.start, each.end)}
        if len(fields) > _MOST_FIELDS or max(covered) >= _FARTHEST:
            return False
        if self.stores and len(covered) < sum(each.size for each in fields):
            return False  # One overwrites another.
        return len(covered) <= _MOST_BYTES or max(covered) - min(covered) < 2 * len(covered)


def _memory(access: Access) -> Hashable:
    """The same for any two accesses that may overlap."""
    is_bound = access.region.space in (Space.DESCRIPTOR, Space.DEVICE_ADDRESS)
    return Space.DESCRIPTOR if is_bound else access.region


def _kin(instruction: Instruction, indices: Indices) -> tuple[Hashable, int]:
    """What the members of a bundle have in common, and the constant in the last index."""
    access = instruction.access
    scalar = _moved(instruction)[0].type
    coordinates = instruction.operands[: access.address_operands]
    is_alone = access.coherent or access.region.space is Space.PRIVATE or not access.strides
    if is_alone or not is_plain(access, coordinates, scalar):
        return instruction, 0
    *others, last = map(indices.sum, coordinates)
    kind = (instruction.operation, access.region, access.strides, scalar.size == 8)
    return (kind, tuple(others), last.terms), last.constant


def find_bundles(
    instructions: Sequence[Instruction], indices: Indices
) -> dict[Instruction, Bundle]:
    """By the member at which each takes place."""
    bundles: list[Bundle] = []
    # For each memory: some bundles of loads, or one of stores. Each has its first's constant.
    growing: dict[Hashable, dict[Hashable, tuple[Bundle, int]]] = defaultdict(dict)
    for instruction in instructions:
        operation = instruction.operation
        if operation not in TRANSFERS:
            if operation.effect is not op.Effect.PURE:
                growing.clear()
            continue
        others, (kin, constant) = growing[_memory(instruction.access)], _kin(instruction, indices)
        bundle, origin = others.pop(kin, (None, 0))
        step = (constant - origin + (1 << 31)) % (1 << 32) - (1 << 31)
        if not (bundle and bundle.admits(instruction, step)):
            bundle, origin, step = Bundle(), constant, 0
            bundles.append(bundle)
        bundle.members.append((instruction, step))
        if bundle.stores or any(other.stores for other, _ in islice(others.values(), 1)):
            others.clear()
        others[kin] = bundle, origin
    return {each.members[-1][0] if each.stores else each.first: each for each in bundles}
