"""What a checked program is made for, what it needs bound, and what its records mean."""

from __future__ import annotations

import enum
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from vkscope.runtime.compiler.ir.details import Access
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.ir.undefined import Undefined

Binding: TypeAlias = tuple[int, int]

# No application has a negative set.
BY_ADDRESS: Binding = (-1 << 21, 0)  # stands for all that device addresses reach
TALLIES: Binding = (-1 << 21, 1)
FIRST_WORKGROUP: Binding = (-1 << 21, 2)  # 64 bits: the least stamp of this dispatch
CODES: Binding = (-1 << 21, 3)  # see `contents`
_PLANES_SET = -1 << 22
PLANE_SHIFT = 56  # A plane for device addresses has its number in the bits from here up.

# Tags that `definedness` leaves to tools. Each has the bit for "computed" below its number.
EXPLAINED = 1  # Its cause has been reported, and any other tag outranks it.
TOOL_TAGS = 1 << 30
SITE_TAGS = 0xC000_0000
CODE_TAGS = 0xE000_0000


class Check(enum.Flag):
    """What to look for. Accesses are always held to their bounds."""

    UNDEFINED = enum.auto()
    DIVERGENCE = enum.auto()
    RACES = enum.auto()
    FOOTPRINTS = enum.auto()
    NOT_FINITE = enum.auto()


@dataclass(frozen=True)
class Facts:
    """What the passes must know of a shader, and its program does not say."""

    stage: Stage
    width: int  # invocations in a workgroup
    subgroup_size: int
    has_vulkan_memory_model: bool
    # The positions of the instructions whose access is not coherent within a workgroup.
    incoherent: Container[int]


@dataclass(frozen=True)
class Variant:
    """All that the checks in a program depend on, besides its shader."""

    checks: Check
    push_size: int = 0
    unpushed: int = 0  # a bit for each byte of the push constants that has no value
    forgiven: frozenset[Binding] = frozenset()  # A load past their range gives a defined value,
    reports_forgiven: bool = False  # and is reported all the same.
    forgives_matrices: bool = False  # Robustness takes a feature of its own to cover those.
    deferred: frozenset[Binding] = frozenset()  # Such a load is a fault only if its value matters.
    ignores_same_values: bool = False
    aliases: frozenset[frozenset[Binding]] = frozenset()  # that overlap where one is written
    has_contents: bool = False
    with_states: frozenset[Binding] = frozenset()
    keeping_undefined: frozenset[Binding] = frozenset()


class Role(enum.Enum):
    READ = enum.auto()
    UNIFORM_READ = enum.auto()
    SAMPLED_READ = enum.auto()
    ATOMIC_READ = enum.auto()
    WRITE = enum.auto()
    ATOMIC = enum.auto()
    NARROW_ATOMIC = enum.auto()  # Its scope leaves out some who share the memory.
    NARROW_ATOMIC_READ = enum.auto()

    @property
    def writes(self) -> bool:
        return self in (Role.WRITE, Role.ATOMIC, Role.NARROW_ATOMIC)

    @property
    def is_atomic(self) -> bool:
        return self in (Role.ATOMIC_READ, Role.ATOMIC) or self.is_narrow

    @property
    def is_narrow(self) -> bool:
        return self in (Role.NARROW_ATOMIC, Role.NARROW_ATOMIC_READ)

    @property
    def in_races(self) -> Role:
        """The role that conflicts with the same others. Narrow atomics are taken at their worst."""
        if self in (Role.UNIFORM_READ, Role.SAMPLED_READ, Role.NARROW_ATOMIC_READ):
            return Role.READ
        return Role.WRITE if self is Role.NARROW_ATOMIC else self

    def conflicts_with(self, other: Role) -> bool:
        are_atomic = self.in_races.is_atomic and other.in_races.is_atomic
        return (self.writes or other.writes) and not are_atomic


class Event(enum.Enum):
    """What a record says. Its first operand is a key, and records with one key are alike."""

    STRAY = enum.auto()  # key: `Stray`; then the place
    CLAMPED = enum.auto()  # by a guard; then the index, the last element's, and the place
    COMPONENT = enum.auto()  # then the index, and the vector's length
    BRANCH = enum.auto()  # key: the tag, as for the next five
    OUTPUT = enum.auto()
    ADDRESS = enum.auto()  # then the place
    STORED = enum.auto()
    UPDATED = enum.auto()
    COPIED = enum.auto()  # to memory, and `contents` has no code for it yet
    LOOP = enum.auto()
    BEHAVIOUR = enum.auto()
    DIVERGENCE = enum.auto()  # then how many arrived
    RACE = enum.auto()  # key: the other's stamped site; then its stamp, our own, and the place
    NOT_FINITE = enum.auto()  # key: a tag of `not_finite`
    SOURCE = enum.auto()  # Never reported: its number is in a tag.
    STRAY_SOURCE = enum.auto()  # Likewise, of a load that is a fault only if its value matters.


class Stray(enum.IntEnum):
    WITHIN_RANGE = 0
    OUTSIDE_RANGE = 1
    NO_RANGE = 2
    DEFERRED = 3  # outside it, and no fault unless its value matters


@dataclass(frozen=True)
class Site:
    """One report, or one source of tags. A *place* is the address operands, then any texel's."""

    event: Event
    position: int  # of the SPIR-V instruction
    access: Access | None = None
    role: Role = Role.READ
    extent: int = 0  # bytes
    undefined: Undefined | None = None
    coordinates: int = 0  # how many the place has


class Holds(enum.Enum):
    MARKS = enum.auto()  # a byte for each unit
    STAMPS = enum.auto()  # 64 bits for each unit
    STATES = enum.auto()  # a byte for each byte


class Plane(NamedTuple):
    """Shadow memory for each element of one binding."""

    holds: Holds
    binding: Binding
    unit: int = 1
    role: Role = Role.READ
    slot: int = 0  # Stamps of one role and slot are one memory for bindings that alias.
    is_contested: bool = False  # Of marks: another thread's may show a race.


class Extent(NamedTuple):
    """Two tallies of where some accesses start: the greatest offset, and the least inverted."""

    plane: int
    position: int  # of the first of the instructions
    size: int  # of the largest access
    period: int = 0  # Any two of them start a multiple of this apart.
    is_of_pointers: bool = False  # of what the extent before it has added its offsets to


def plane_binding(number: int) -> Binding:
    return _PLANES_SET, number


@dataclass
class Needs:
    """What each dispatch must know, which the cache holds beside the code."""

    planes: list[Plane] = field(default_factory=list)
    extents: list[Extent] = field(default_factory=list)
    has_stamps: bool = False
    is_exact: bool = True  # Every race that the stamps show is one.

    def plain(self) -> tuple[object, ...]:
        planes = [(x.holds.value, x.binding, x.unit, x.role.value, *x[4:]) for x in self.planes]
        return planes, list(map(tuple, self.extents)), self.has_stamps, self.is_exact

    @classmethod
    def from_plain(cls, values: Any) -> Needs:
        planes, extents, *flags = values
        return cls(
            [Plane(Holds(x[0]), x[1], x[2], Role(x[3]), *x[4:]) for x in planes],
            [Extent(*each) for each in extents],
            *flags,
        )


@dataclass(frozen=True)
class StampFormat:
    """From the top: the workgroup (in device memory only), the time, the invocation, the site.

    In a shader with cooperative matrices, a bit above the invocation marks their accesses.
    """

    site_bits: int = 0
    invocation_bits: int = 0
    matrix_bits: int = 0

    WORKGROUP_SHIFT = 36
    SUBGROUP_TIME_BITS = 20  # In shared memory, time's low bits count subgroup barriers.

    @property
    def time_shift(self) -> int:
        return self.site_bits + self.invocation_bits + self.matrix_bits

    @property
    def matrix_mark(self) -> int:
        return self.matrix_bits << self.site_bits + self.invocation_bits

    @property
    def last_time(self) -> int:
        """In device memory, where time then stands still."""
        return (1 << self.WORKGROUP_SHIFT - self.time_shift) - 1

    def invocation(self, stamp: int) -> int:
        return (stamp >> self.site_bits) % (1 << self.invocation_bits)

    def is_out_of_time(self, stamp: int) -> bool:
        return stamp >> self.time_shift & self.last_time == self.last_time


@dataclass
class Plan:
    """The passes fill it in."""

    variant: Variant
    needs: Needs = field(default_factory=Needs)
    sites: list[Site] = field(default_factory=list)  # by number
    stamped: list[Site] = field(default_factory=list)  # by the number in a stamp
    stamps: StampFormat = StampFormat()
    doubted: set[int] = field(default_factory=set)  # sites whose races the stamps cannot settle
    # Of each index that a compiler's guard has clamped: what it was, and the last element's.
    clamps: dict[Value, tuple[Value, Value]] = field(default_factory=dict)
    # In WGSL a stray load does no harm, and `select` computes the side that it does not take.
    waits_for_use: bool = False
    drops_tags: bool = False  # Some value may matter where no tag follows it.

    def add(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def tag(self, site: Site) -> int:
        return SITE_TAGS + 2 * self.add(site)
