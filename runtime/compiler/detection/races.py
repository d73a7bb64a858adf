"""Finds data races by *stamps*: who last accessed each cell, when, and at which site.

Time counts control barriers. An earlier access is ordered before this one if it is the same
invocation's, or if its time is below a *floor* that a barrier of both has raised.

For each role a cell has its latest stamp. Reads do not conflict with one another, so a read that
displaces an unordered one keeps that as a *witness*: one for a stamp of another invocation, one for
another subgroup's, and one for another workgroup's. If any read is unordered with a later write,
then so is the latest or one of its witnesses. The same goes for atomics.

A cooperative matrix's accesses count as another invocation's than any plain access.

Shared memory is not followed between barriers where nothing could conflict. A stamp in device
memory is from an earlier dispatch if it is below this one's first. Threads do not lock stamps, so
they can miss each other's: `marks` shows where two threads have met.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.capabilities.limits import BUFFER_ALIGNMENT
from vkscope.runtime.compiler.detection.accesses import (
    DEVICE_SPACES,
    Cells,
    Place,
    Planes,
    Transfer,
    binding_of,
)
from vkscope.runtime.compiler.detection.ordering import Ordering, Storage, storage_of
from vkscope.runtime.compiler.detection.plan import (
    FIRST_WORKGROUP,
    Event,
    Facts,
    Holds,
    Plane,
    Role,
    StampFormat,
)
from vkscope.runtime.compiler.detection.writer import Variable, Writer
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Input, Region, Scan, Space
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program
from vkscope.runtime.compiler.ir.scalars import I32, I64, INTEGERS

_MOST_FAST_SITES = 64  # A shader with more would take too long to compile.
_LATEST = 0  # the slot before the witnesses


def _last_barriers(program: Program, ordering: Ordering) -> dict[Instruction, int]:
    """For each instruction, as bits: the barriers for shared memory that may have come last."""
    bits = {x: 2 << n for n, x in enumerate(ordering.workgroup_barriers)}
    found: dict[Instruction, int] = {}
    coming_round: dict[Instruction, int] = defaultdict(int)
    while True:
        poll_preparation()
        before, last = dict(coming_round), 1
        at_end: dict[Label, int] = defaultdict(int)
        openers = []
        for instruction in program.instructions:
            operation = instruction.operation
            if operation is op.LOOP:
                last |= coming_round.get(instruction, 0)
            found[instruction] = last
            if operation in op.OPENERS:
                openers.append(instruction)
            elif operation is op.EXIT:
                at_end[instruction.label] |= last
                last = 0
            elif operation is op.END_BLOCK:
                last = at_end[openers.pop().label]
            elif operation is op.END_IF:
                last = found[openers.pop()]
            elif operation is op.END_LOOP:
                coming_round[openers.pop()] |= last
                last = 0
            elif Storage.SHARED in ordering.workgroup_barriers.get(instruction, Storage(0)):
                last = bits[instruction]
        if before == coming_round:
            return found


@frozen
class _Contest:
    """What one transfer may race with."""

    memory: Hashable
    unit: int
    rivals: Sequence[Role]


def _contests(
    all_transfers: Sequence[Transfer], writer: Writer, last_barriers: Mapping[Instruction, int]
) -> dict[Transfer, _Contest]:
    aliases = {binding: group for group in writer.plan.variant.aliases for binding in group}
    memories: dict[Hashable, dict[Transfer, int]] = defaultdict(dict)
    for each in all_transfers:
        if each.region.space is Space.SHARED:
            memories[each.region][each] = last_barriers[each.instruction]
        elif each.region.space in DEVICE_SPACES:
            binding = binding_of(each.region)
            memories[aliases.get(binding, binding)][each] = 1
    contests: dict[Transfer, _Contest] = {}
    for memory, members in memories.items():
        times: dict[Role, int] = defaultdict(int)
        for each, last in members.items():
            times[each.role.in_races] |= last
        rivals = {
            each: [x for x in times if times[x] & last and x.conflicts_with(each.role)]
            for each, last in members.items()
        }
        unit = math.gcd(BUFFER_ALIGNMENT, *(each.unit for each in members if rivals[each]))
        contests |= {x: _Contest(memory, unit, rivals[x]) for x in members if rivals[x]}
    return contests


def _has_tickets(program: Program, contests: Mapping[Transfer, _Contest]) -> bool:
    """Whether what an atomic returns may tell the shader that a plain access there is safe.

    Under the GLSL450 model, the last to take a ticket may reset the counter, with no barrier.
    """
    used = {operand for each in program.instructions for operand in each.operands}
    heeded = [
        x for x in contests if x.role.is_atomic and not used.isdisjoint(x.instruction.results)
    ]
    return any(
        contest.memory == contests[atomic].memory and each.may_overlap(atomic)
        for each, contest in contests.items()
        if Role.ATOMIC in contest.rivals and not each.role.is_atomic
        for atomic in heeded
    )


class _Clock:
    """An invocation's time and floors for one storage class, as stamps hold them."""

    def __init__(self, writer: Writer, storage: Storage, start: Number) -> None:
        self._writer, self._storage = writer, storage
        self.now, self._epoch, self._writes, self._subgroup_writes = variables = [
            Variable(writer, "time", I64) for _ in range(4)
        ]
        for each in variables:
            each.set(start)

    def workgroup_barrier(self, ordered: Storage) -> None:
        stamps = self._writer.plan.stamps
        if self._storage is Storage.SHARED:
            now = self._epoch.get() + (1 << stamps.time_shift + stamps.SUBGROUP_TIME_BITS)
        else:
            last = stamps.last_time << stamps.time_shift
            now = (self._epoch.get() + (1 << stamps.time_shift)).unsigned_minimum(last)
        self.now.set(now)
        self._epoch.set(now)
        if self._storage in ordered:
            self._writes.set(now)

    def subgroup_barrier(self, ordered: Storage, is_whole: Number) -> None:
        now = self.now.get() + (is_whole.to(I64) << self._writer.plan.stamps.time_shift)
        self.now.set(now)
        if self._storage in ordered:
            self._subgroup_writes.set(is_whole.select(now, self._subgroup_writes.get()))

    def floors(self, *, needs_semantics: bool) -> tuple[Number, Number]:
        """For the rest of the workgroup, and for the rest of the subgroup."""
        if needs_semantics:
            return self._writes.get(), self._subgroup_writes.get()
        return self._epoch.get(), self.now.get()


class Races:
    def __init__(
        self,
        writer: Writer,
        planes: Planes,
        program: Program,
        all_transfers: Sequence[Transfer],
        ordering: Ordering,
        facts: Facts,
    ) -> None:
        """Writes what comes before the program."""
        self._writer, self._planes, self._ordering = writer, planes, ordering
        self._width, self._subgroup_size = facts.width, facts.subgroup_size
        self.contests = _contests(all_transfers, writer, _last_barriers(program, ordering))
        self._shared: dict[Hashable, Region] = {}
        self._clocks: dict[Storage, _Clock] = {}
        if not self.contests:
            return
        plan = writer.plan
        matrix_bits = 1 if any(each.is_cooperative for each in self.contests) else 0
        site_bits, invocation_bits = len(self.contests).bit_length(), (facts.width - 1).bit_length()
        plan.stamps = StampFormat(site_bits, invocation_bits, matrix_bits)
        plan.needs.has_stamps = True
        if not facts.has_vulkan_memory_model and _has_tickets(program, self.contests):
            plan.needs.is_exact = False
        self._local = writer.input(Input.LOCAL_INDEX)
        self._invocation = self._local.to(I64, signed=False) << plan.stamps.site_bits
        first = Access(Region("first", Space.DESCRIPTOR, binding=FIRST_WORKGROUP, read_only=True))
        (self._first,) = writer.emit(op.LOAD_INVARIANT, [writer.zero], [I64], first)
        number = writer.input(Input.WORKGROUP_NUMBER).to(I64, signed=False)
        self._workgroup = self._first + (number << StampFormat.WORKGROUP_SHIFT)
        for storage in Storage:
            # A cell of shared memory starts as zero, which is then below every floor.
            start = 1 << plan.stamps.time_shift if storage is Storage.SHARED else 0
            self._clocks[storage] = _Clock(writer, storage, writer.constant(I64, start))
            if storage in ordering.inexact and storage in map(storage_of, self.contests):
                plan.needs.is_exact = False

    def barrier(self, instruction: Instruction, *, is_doubtful: bool) -> None:
        ordering, writer = self._ordering, self._writer
        if instruction in ordering.workgroup_barriers:
            for clock in self._clocks.values():
                clock.workgroup_barrier(ordering.workgroup_barriers[instruction])
        elif instruction in ordering.subgroup_barriers and self._clocks:
            is_whole = ~writer.false
            if is_doubtful:
                size, scan = self._subgroup_size, Scan(op.SUM, "Reduce", self._subgroup_size)
                (arrived,) = writer.emit(op.SUBGROUP_SCAN, [writer.constant(I32, 1)], [I32], scan)
                is_whole = arrived.equals((self._width - (self._local & -size)).minimum(size))
            ordered = ordering.subgroup_barriers[instruction]
            self._clocks[Storage.SHARED].subgroup_barrier(ordered, is_whole)

    def access(self, place: Place, is_unchanged: Number, is_ours: Number) -> None:
        """Of a store: whether memory held its value before it, and whether it does after it."""
        writer, transfer = self._writer, place.transfer
        contest, storage = self.contests[transfer], storage_of(transfer)
        role, plan = transfer.role.in_races, writer.plan
        stamp = self._clocks[storage].now.get() + self._invocation + len(plan.stamped)
        if storage is not Storage.SHARED:
            stamp += self._workgroup
        if transfer.is_cooperative:
            stamp += plan.stamps.matrix_mark
        plan.stamped.append(place.site(Event.RACE))
        others = {
            rival: [
                x for n in self._slots(rival, storage) for x in self._at(place, rival, n).load(I64)
            ]
            for rival in contest.rivals
        }
        latest = self._at(place, role, _LATEST)
        before = () if role is Role.WRITE else latest.load(I64)
        latest.fill(stamp)
        after = latest.load(I64)  # Where lanes share a cell, one of them has it.
        if role is not Role.WRITE:
            self._keep_witnesses(place, stamp, before, after)
        for rival, stamps in others.items():
            # A matrix's load need not be the work of the invocation that stored the element.
            is_apart = transfer.is_cooperative and role is not Role.WRITE
            racing = [(self._is_unordered(x, stamp, rival, storage, is_apart), x) for x in stamps]
            if role is rival is Role.WRITE:
                racing = [(races & ~is_unchanged, x) for races, x in racing]
                racing += [(x.differs(stamp) & ~is_ours, x) for x in after]
            self._report(place, stamp, racing)

    def _report(self, place: Place, stamp: Number, racing: list[tuple[Number, Number]]) -> None:
        writer, plan = self._writer, self._writer.plan
        other = racing[-1][1]
        for races, each in reversed(racing[:-1]):
            other = races.select(each, other)
        key = other & (1 << plan.stamps.site_bits) - 1
        anywhere, site = writer.any_of([races for races, _ in racing]), place.site(Event.RACE)
        number = writer.report(anywhere, site, key, other, stamp, *place.recorded)
        if storage_of(place.transfer) in self._ordering.inexact | self._ordering.unexplained:
            plan.doubted.add(number)

    def _masks(self, storage: Storage) -> list[int]:
        """The bits of a stamp that tell apart invocations, and then what barriers group them in."""
        stamps, ordering = self._writer.plan.stamps, self._ordering
        local = (1 << stamps.invocation_bits) - 1
        if storage is Storage.SHARED:
            subgroups = [local & -self._subgroup_size] if ordering.subgroup_barriers else []
            invocation = local << stamps.site_bits | stamps.matrix_mark
            return [invocation, *(each << stamps.site_bits for each in subgroups)]
        workgroup = -1 << StampFormat.WORKGROUP_SHIFT
        invocation = workgroup | local << stamps.site_bits | stamps.matrix_mark
        return [invocation, workgroup] if ordering.workgroup_barriers else [invocation]

    def _slots(self, role: Role, storage: Storage) -> range:
        return range(1 if role is Role.WRITE else 1 + len(self._masks(storage)))

    def _is_unordered(
        self, other: Number, own: Number, role: Role, storage: Storage, is_apart: bool = False
    ) -> Number:
        """Whether `other`, in that role, is unordered with an access in this workgroup now."""
        needs_semantics = role.writes or self._ordering.reads_need_semantics
        floor, subgroup_floor = self._clocks[storage].floors(needs_semantics=needs_semantics)
        difference, masks = other ^ own, self._masks(storage)
        unordered = ~self._writer.false if is_apart else (difference & masks[0]).differs(0)
        if storage is Storage.SHARED:
            unordered &= other >= floor
            if len(masks) > 1:
                unordered &= (difference & masks[1]).differs(0) | (other >= subgroup_floor)
            return unordered
        unordered &= other >= self._first
        if len(masks) > 1:
            unordered &= ~(other - self._workgroup).unsigned_below(floor)
        return unordered

    def _keep_witnesses(self, place: Place, stamp: Number, before: Numbers, after: Numbers) -> None:
        writer, role = self._writer, place.transfer.role.in_races
        storage = storage_of(place.transfer)
        for number, (old, new) in enumerate(zip(before, after, strict=True)):
            is_live = self._is_unordered(old, stamp, role, storage)
            for slot, mask in enumerate(self._masks(storage), _LATEST + 1):
                has_lost = ((stamp ^ new) & mask).differs(0)
                is_displaced = is_live & ((old ^ new) & mask).differs(0)
                with writer.when(has_lost | is_displaced):
                    cells = self._at(place, role, slot).saving_code()
                    cells.at(cells.access.fields[number:][:1]).fill(has_lost.select(stamp, old))

    def _at(self, place: Place, role: Role, slot: int) -> Cells:
        cells = self._cells(place, role, slot)
        return cells.saving_code() if len(self.contests) > _MOST_FAST_SITES else cells

    def _cells(self, place: Place, role: Role, slot: int) -> Cells:
        contest, region = self.contests[place.transfer], place.transfer.region
        if region.space is not Space.SHARED:
            plane = Plane(Holds.STAMPS, binding_of(region), contest.unit, role, slot)
            return self._planes.cells(place, plane, I64.size)
        size = region.size // contest.unit * I64.size
        stamps = Region(f"stamps of {region.name}", Space.SHARED, size)
        stamps = self._shared.setdefault((region, role, slot), stamps)
        return place.cells(stamps, contest.unit, I64.size)


def holds_stored_value(place: Place) -> Number:
    """Whether memory has the bits of a store now."""
    writer, instruction = place.writer, place.instruction
    address = writer.numbers(instruction.operands[: instruction.access.address_operands])
    held = writer.emit(op.LOAD, address, [x.type for x in place.values], instruction.access)
    pairs = zip(held, place.values, strict=True)
    return ~writer.any_of([_bits(a).differs(_bits(b)) for a, b in pairs])


def _bits(number: Number) -> Number:
    return number.bits_as(INTEGERS[number.type.bits]) if number.type.is_float else number
