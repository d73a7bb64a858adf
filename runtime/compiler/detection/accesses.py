"""A load, store or atomic as the checks see it, and the same place in a plane of shadows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.detection.plan import (
    BY_ADDRESS,
    PLANE_SHIFT,
    Binding,
    Event,
    Plane,
    Role,
    Site,
    plane_binding,
)
from vkscope.runtime.compiler.detection.writer import Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Atomic, Exchange, Region, Space
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.program import Instruction, Program
from vkscope.runtime.compiler.ir.scalars import I32, I64, Scalar
from vkscope.runtime.compiler.lowering import matrices

TRANSFERS = (op.LOAD, op.LOAD_INVARIANT, op.STORE, op.ATOMIC)
DEVICE_SPACES = (Space.DESCRIPTOR, Space.DEVICE_ADDRESS)
WORKGROUP_OR_WIDER = ("Workgroup", "QueueFamily", "Device", "CrossDevice")
_SAMPLED = ("OpImageSample", "OpImageFetch", "OpImageGather", "OpImageDrefGather")


def binding_of(region: Region) -> Binding:
    return region.binding or BY_ADDRESS


@dataclass(eq=False)
class Transfer:
    """One of the shader's own."""

    instruction: Instruction
    is_aliased_atomic: bool = False  # Others reach its memory through another descriptor.

    @cached_property
    def access(self) -> Access:
        return self.instruction.access

    @property
    def region(self) -> Region:
        return self.access.region

    @property
    def scalar(self) -> Scalar:
        return (self.instruction.results or self.instruction.operands)[-1].type

    @property
    def extent(self) -> int:
        return max(self.access.fields) + self.scalar.size

    def may_overlap(self, other: Transfer) -> bool:
        """Of two in one memory. Through one variable, a member may end before the other begins."""
        if self.region != other.region or self.region.space is Space.DEVICE_ADDRESS:
            return True
        return not any(
            not first.access.strides and first.access.offset + first.extent <= second.access.offset
            for first, second in ((self, other), (other, self))
        )

    @cached_property
    def role(self) -> Role:
        detail, origin = self.instruction.detail, self.instruction.origin
        if isinstance(detail, Atomic):
            is_shared = self.region.space is Space.SHARED
            is_narrow = detail.scope not in WORKGROUP_OR_WIDER[0 if is_shared else 1 :]
            if detail.update is Exchange.NEVER:
                return Role.NARROW_ATOMIC_READ if is_narrow else Role.ATOMIC_READ
            return Role.NARROW_ATOMIC if is_narrow or self.is_aliased_atomic else Role.ATOMIC
        if self.instruction.operation is op.STORE:
            return Role.WRITE
        if origin and origin.opname.startswith(_SAMPLED):
            return Role.SAMPLED_READ
        return Role.UNIFORM_READ if self.region.read_only else Role.READ

    @property
    def is_cooperative(self) -> bool:
        """Any invocation of the subgroup might have made it, for a matrix."""
        origin = self.instruction.origin
        return bool(origin and origin.opname in (matrices.LOAD, matrices.STORE))

    @property
    def stores(self) -> bool:
        return len(self.instruction.operands) > self.access.address_operands

    @cached_property
    def is_irregular(self) -> bool:
        """Whether only the whole address says which scalar it means."""
        access, indices = self.access, self.instruction.operands[1 : self.access.address_operands]
        return (
            access.offset >= 1 << 31
            or any(each.type is not I32 for each in indices)
            or any(each % self.scalar.size for each in (access.offset, *access.strides))
        )

    @cached_property
    def unit(self) -> int:
        """The most bytes that it always covers either all of, or none."""
        if self.is_irregular:
            return self.scalar.size
        starts = set(self.access.fields)
        edges = starts ^ {each + self.scalar.size for each in starts}
        return math.gcd(self.access.offset, *self.access.strides, *edges)


def transfers(program: Program) -> Iterator[Transfer]:
    for instruction in program.instructions:
        if instruction.operation in TRANSFERS:
            region = instruction.access.region
            if region.variable_id or region.space is Space.DEVICE_ADDRESS:
                yield Transfer(instruction)


def transfers_among(program: Program, aliases: Iterable[frozenset[Binding]]) -> list[Transfer]:
    """Atomics are mutually ordered only through one descriptor, so these know of the others."""
    found = list(transfers(program))
    atomics = [
        x for x in found if x.instruction.operation is op.ATOMIC and x.region.space in DEVICE_SPACES
    ]
    for group in aliases:
        members = [each for each in atomics if binding_of(each.region) in group]
        if len({binding_of(each.region) for each in members}) > 1:
            for each in members:
                each.is_aliased_atomic = True
    return found


class Place:
    """Where a transfer goes, as its lanes run it."""

    def __init__(self, writer: Writer, transfer: Transfer, coordinates: Numbers) -> None:
        self.writer, self.transfer, self._coordinates = writer, transfer, coordinates
        self.operands = writer.numbers(transfer.instruction.operands)
        self.element, *self.indices = self.operands[: transfer.access.address_operands]
        self.values = self.operands[transfer.access.address_operands :]
        self.offset = self._sum(I64 if transfer.is_irregular else I32)
        if transfer.region.space is Space.DEVICE_ADDRESS:
            is_real = self.offset.unsigned_below(1 << PLANE_SHIFT - 4)
            self.offset = is_real.select(self.offset, self.offset.like(0))
        if transfer.is_irregular:
            self._scalars = self.offset >> transfer.scalar.size.bit_length() - 1

    def _sum(self, scalar: Scalar) -> Number:
        access = self.transfer.access
        total = self.writer.constant(scalar, access.offset)
        for index, stride in zip(self.indices, access.strides, strict=True):
            total += index.to(scalar, signed=False) * stride
        return total

    @property
    def instruction(self) -> Instruction:
        """The transfer, such that no wild address leads into a plane."""
        original, access = self.transfer.instruction, self.transfer.access
        if access.region.space is not Space.DEVICE_ADDRESS:
            return original
        direct = replace(access, offset=0, strides=(1,))
        detail = original.detail
        return replace(
            original,
            operands=tuple(each.held for each in (self.element, self.offset, *self.values)),
            detail=replace(detail, access=direct) if isinstance(detail, Atomic) else direct,
        )

    @property
    def recorded(self) -> Numbers:
        return [self.element, *self.indices, *self._coordinates]

    def site(self, event: Event) -> Site:
        transfer, count = self.transfer, len(self._coordinates)
        position = self.writer.position
        return Site(event, position, transfer.access, transfer.role, transfer.extent, None, count)

    def cells(self, region: Region, unit: int, size: int, start: int = 0) -> Cells:
        """In shadows that have `size` bytes for each `unit`, from the address `start`."""
        transfer, access = self.transfer, self.transfer.access
        step = transfer.scalar.size
        covered = {
            (at + n) // unit for at in access.fields for n in range(0, step, min(unit, step))
        }
        fields = tuple(each * size for each in sorted(covered))
        if transfer.is_irregular:
            where = Access(region, start, (step // unit * size,), fields)
            return Cells(self.writer, [self.element, self._scalars], where)
        strides = tuple(each // unit * size for each in access.strides)
        where = Access(region, start + access.offset // unit * size, strides, fields)
        return Cells(self.writer, [self.element, *self.indices], where)


@frozen
class Cells:
    writer: Writer
    address: Numbers
    access: Access

    def load(self, scalar: Scalar) -> Numbers:
        types = [scalar] * len(self.access.fields)
        return self.writer.emit(op.LOAD, self.address, types, self.access)

    def store(self, values: Numbers) -> None:
        self.writer.emit(op.STORE, [*self.address, *values], (), self.access)

    def fill(self, value: Number) -> None:
        self.store([value] * len(self.access.fields))

    def saving_code(self) -> Cells:
        return replace(self, access=replace(self.access, saves_code=True))

    def at(self, fields: tuple[int, ...]) -> Cells:
        return replace(self, access=replace(self.access, fields=fields))


class Planes:
    """Numbers the planes of device memory as they are first used."""

    def __init__(self, planes: list[Plane]) -> None:
        self._planes = planes
        self._regions: dict[Plane, tuple[int, Region]] = {}

    def number(self, plane: Plane) -> int:
        return self._regions[plane][0]

    def cells(self, place: Place, plane: Plane, size: int, own_up_to: int = 0) -> Cells:
        if plane not in self._regions:
            number, name = len(self._planes), f"{plane.holds.name.lower()} of {plane.binding}"
            self._planes.append(plane)
            if plane.binding == BY_ADDRESS:
                region = Region(name, Space.DEVICE_ADDRESS, own_up_to=own_up_to)
            else:
                binding = plane_binding(number)
                region = Region(name, Space.DESCRIPTOR, binding=binding, own_up_to=own_up_to)
            self._regions[plane] = number, region
        number, region = self._regions[plane]
        start = 0
        if plane.binding == BY_ADDRESS:
            start = sum(each.binding == BY_ADDRESS for each in self._planes[: number + 1])
        return place.cells(region, plane.unit, size, start << PLANE_SHIFT)
