"""The static part of the instructions that are more than arithmetic."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir.operations import Combiner
from vkscope.runtime.compiler.ir.scalars import Lanewise

EVERY_SIZE = 1 << 62
COPY_ALIGNMENT = 64  # of each thread's copy of a region
TALLY_SIZE, COUNTER_SIZE = 32, 8  # bytes
SECTOR_BYTES, BANKS, BANK_BYTES = 32, 32, 4  # of the GPU that MEASURE imagines
LARGEST_NATIVELY_MEASURED = 256  # bytes in one lane's access


class Space(enum.Enum):
    DESCRIPTOR = enum.auto()
    PUSH_CONSTANT = enum.auto()
    DEVICE_ADDRESS = enum.auto()
    SHARED = enum.auto()
    PRIVATE = enum.auto()
    TABLE = enum.auto()  # a private variable that only ever holds one constant


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """A variable, or what a descriptor points at. No access leaves its region."""

    name: str
    space: Space
    size: int = 0  # bytes; 0 where the dispatch decides
    binding: tuple[int, int] | None = None
    read_only: bool = False
    # How many loops were open where a private variable came to life. It keeps no value from one
    # iteration of those to the next.
    loop_depth: int = 0
    contents: tuple[tuple[int, Lanewise], ...] = ()  # of a table, by byte offset
    # A shared or private variable is held as true bytes, so that its types alias one another.
    aliased: bool = False
    variable_id: int = 0  # of the OpVariable, if it is one
    starts_undefined: bool = False
    # If the bytes that are bound are no more than this, each thread has a copy of its own. Whoever
    # binds them puts the others' right behind them, aligned, and sets `Launch.threads`.
    own_up_to: int = 0

    def __repr__(self) -> str:
        return f"{self.space.name.lower()} {self.name!r}"


class Limit(NamedTuple):
    """An index of an access that may be outside its array."""

    operand: int | None  # None for a constant, which is in the offset
    constant: int
    length: int  # 0 for an array of descriptors whose length the dispatch decides


@frozen
class Access:
    """Of LOAD, LOAD_INVARIANT and STORE: scalars of one type, at `fields` past one address.

    The operands are the element of a descriptor array, an index for each stride, and the values
    to store. The address is `offset` plus each index times its stride, in 64 bits: a 32-bit
    index is unsigned, and a 64-bit one wraps. A scalar outside the region reads zero or is dropped.
    """

    region: Region
    offset: int = 0
    strides: tuple[int, ...] = ()
    fields: tuple[int, ...] = (0,)
    coherent: bool = False  # another workgroup's store may be awaited through it
    saves_code: bool = field(default=False, repr=False)  # Short code matters more than its speed.
    # For the detection passes, and no longer true once the program has been optimised.
    limits: tuple[Limit, ...] = field(default=(), compare=False, repr=False)
    is_texel: bool = field(default=False, compare=False, repr=False)

    @property
    def address_operands(self) -> int:
        return 1 + len(self.strides)


class Exchange(enum.Enum):
    NEVER = enum.auto()  # an atomic load
    ALWAYS = enum.auto()
    IF_EQUAL = enum.auto()  # operands: the value, then the comparator


class Semantics(enum.IntFlag):
    """SPIR-V's memory semantics."""

    ACQUIRE = 0x2
    RELEASE = 0x4
    ACQUIRE_RELEASE = 0x8
    SEQUENTIALLY_CONSISTENT = 0x10
    UNIFORM_MEMORY = 0x40
    SUBGROUP_MEMORY = 0x80
    WORKGROUP_MEMORY = 0x100
    CROSS_WORKGROUP_MEMORY = 0x200
    IMAGE_MEMORY = 0x800
    OUTPUT_MEMORY = 0x1000
    MAKE_AVAILABLE = 0x2000
    MAKE_VISIBLE = 0x4000
    VOLATILE = 0x8000

    ACQUIRES = ACQUIRE | ACQUIRE_RELEASE | SEQUENTIALLY_CONSISTENT
    RELEASES = RELEASE | ACQUIRE_RELEASE | SEQUENTIALLY_CONSISTENT


@frozen
class Atomic:
    """Of ATOMIC. The operands are the access's, then the update's. A result is the old value."""

    access: Access
    update: Combiner | Exchange
    scope: str
    semantics: int


@frozen
class Barrier:
    execution_scope: str | None
    memory_scope: str
    semantics: int


class Input(enum.Enum):
    """Of INPUT, which stands outside all control flow. The first two have three results."""

    WORKGROUP_ID = enum.auto()
    WORKGROUP_COUNT = enum.auto()
    LOCAL_INDEX = enum.auto()
    WORKGROUP_NUMBER = enum.auto()  # within the dispatch, with x counting fastest


@frozen
class Scan:
    """Of SUBGROUP_SCAN, over the active lanes of each cluster."""

    combiner: Combiner
    kind: str  # "Reduce", "InclusiveScan" or "ExclusiveScan"
    cluster_size: int


@frozen
class ImageAccess:
    """Of the image operations.

    The operands are the image's element in its descriptor array, the sampler's, and then each of
    `arguments` in turn: a name, and how many scalars it takes.
    """

    image: Region
    sampler: Region
    arguments: tuple[tuple[str, int], ...]
    update: Combiner | Exchange | None = None
    coherent: bool = False
    scope: str = "Invocation"  # of an atomic, as are the semantics
    semantics: int = 0


@frozen
class Message:
    """Of PRINT: literal text, and between each two pieces a `%` conversion of some operands."""

    texts: tuple[str, ...]
    conversions: tuple[tuple[str, int], ...]


class Channel(enum.Enum):
    """Who receives a record."""

    PRINTING = enum.auto()
    DETECTION = enum.auto()


@frozen
class Report:
    """Of REPORT. Each lane whose first operand holds appends a record of the other operands."""

    channel: Channel
    number: int


@frozen
class Tally:
    """Of TALLY: folds each lane's unsigned operand into a slot, by SUM or MAXIMUM.

    A slot is `TALLY_SIZE` bytes of the operand's type, in a region that is each thread's own. The
    result is the fold of all its scalars, in all the copies.
    """

    region: Region
    slot: int
    combiner: Combiner


class Quantity(enum.Enum):
    """What the active lanes of a subgroup add to one counter, or to two."""

    SUM = enum.auto()  # of their operands
    LANES = enum.auto()  # their number, and 1
    DIVERGENCE = enum.auto()  # 1 if their operands differ
    # The operand is an address. What the access takes, and the least that as many bytes could.
    SECTORS = enum.auto()
    BANK_PASSES = enum.auto()


@frozen
class Measure:
    """Of MEASURE, which has one 32-bit operand. The region is each thread's own."""

    quantity: Quantity
    counters: Region
    index: int
    end: int  # of the bytes that it uses
    size: int = 0  # of an access
    memo: int = 0  # the offset of `memo_size` bytes that start as zeros, for an engine's own use


def memo_size(subgroup_size: int) -> int:
    return 2 * COUNTER_SIZE + 4 * subgroup_size


@dataclass(frozen=True, eq=False)
class Probe:
    """Of PROBE: a tool's function from the active lanes and the operands to the results."""

    observe: Callable[[Any, Sequence[Lanewise]], Sequence[Lanewise]]


Detail = (
    Access
    | Atomic
    | Barrier
    | Input
    | Scan
    | ImageAccess
    | Message
    | Report
    | Tally
    | Measure
    | Probe
)
