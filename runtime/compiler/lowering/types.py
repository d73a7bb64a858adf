"""SPIR-V's types, each with one layout: the decorated one, or else a natural one."""

import enum
from dataclasses import dataclass, replace
from functools import cached_property

from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.capabilities.limits import MAX_COMPOSITE_SCALARS
from vkscope.runtime.compiler.ir.builder import OperandError
from vkscope.runtime.compiler.ir.distribution import Distribution
from vkscope.runtime.compiler.ir.scalars import I32, I64, Scalar
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError

_MATRIX_SCALARS = 16

Leaves = tuple[tuple[int, Scalar], ...]


class Type:
    """By itself, a type with no scalars: void, a function or a sampler."""

    size = 0
    alignment = 1
    depth = 0
    scalar_count = 0
    is_bfloat = False  # Its scalars are 16-bit integers that stand for bfloat16.

    @cached_property
    def leaves(self) -> Leaves:
        """The byte offset and type of each scalar, in the order that values hold them."""
        if self.scalar_count > MAX_COMPOSITE_SCALARS:
            raise BeyondLimitError(
                f"a value of {self.scalar_count} scalars is beyond the limit of "
                f"{MAX_COMPOSITE_SCALARS}"
            )
        return self.find_leaves()

    @cached_property
    def scalars(self) -> list[Scalar]:
        return [scalar for _, scalar in self.leaves]

    @cached_property
    def by_scalar(self) -> dict[Scalar, tuple[tuple[int, ...], tuple[int, ...]]]:
        """For each scalar type, its positions among the leaves, and its byte offsets."""
        groups = {}
        for scalar in dict.fromkeys(self.scalars):
            positions = tuple(n for n, each in enumerate(self.scalars) if each is scalar)
            groups[scalar] = positions, tuple(self.leaves[n][0] for n in positions)
        return groups

    @property
    def scalar(self) -> Scalar:
        """Of a scalar, vector or matrix."""
        return self.scalars[0]

    def find_leaves(self) -> Leaves:
        """Not cached, or each level of a deep type would keep a copy."""
        return ()

    def is_shaped_like(self, other: "Type") -> bool:
        """A quick look, at all but the layout."""
        if self is other:
            return True
        if (type(self), self.scalar_count) != (type(other), other.scalar_count):
            return False
        return self.scalar_count > _MATRIX_SCALARS or self.scalars == other.scalars

    def part(self, index: int) -> tuple[int, "Type"]:
        """Where a constituent starts among the scalars, and its type."""
        raise OperandError("the operand is not a composite")


@dataclass(eq=False)
class ScalarType(Type):
    kind: Scalar
    is_signed: bool = False
    is_bfloat: bool = False

    def __post_init__(self) -> None:
        self.size = self.alignment = self.kind.size
        self.scalar_count = 1

    def find_leaves(self) -> Leaves:
        return ((0, self.kind),)


@dataclass(eq=False)
class ArrayType(Type):
    """A vector, matrix or array. The length is 0 where only the dispatch knows it."""

    element: Type
    length: int
    stride: int
    kind: str  # "vector", "matrix", "array" or "cooperative matrix"

    def __post_init__(self) -> None:
        self.size = self.length * self.stride
        self.scalar_count = self.length * self.element.scalar_count
        self.depth, self.alignment = self.element.depth + 1, self.element.alignment
        self.is_bfloat = self.element.is_bfloat

    def find_leaves(self) -> Leaves:
        if not self.scalar_count:
            return ()
        inner, starts = self.element.find_leaves(), range(self.length)
        return tuple((n * self.stride + at, scalar) for n in starts for at, scalar in inner)

    def part(self, index: int) -> tuple[int, Type]:
        if index >= self.length:
            raise OperandError(f"index {index} is past the composite's {self.length} parts")
        return index * self.element.scalar_count, self.element


class MatrixUse(enum.Enum):
    A = 0
    B = 1
    ACCUMULATOR = 2


@dataclass(eq=False)
class CooperativeMatrixType(ArrayType):
    """As an array, the share of one invocation."""

    rows: int
    columns: int
    use: MatrixUse

    @property
    def distribution(self) -> Distribution:
        lanes = self.rows * self.columns // self.length
        if self.use is MatrixUse.B:
            return Distribution(self.columns, self.rows, lanes)
        return Distribution(self.rows, self.columns, lanes)


@dataclass(eq=False)
class StructType(Type):
    type_id: int
    members: list[Type]
    offsets: list[int]
    decorations: frozenset[str]
    has_coherent_member: bool

    def __post_init__(self) -> None:
        ends = (at + member.size for at, member in zip(self.offsets, self.members, strict=True))
        self.size = max(ends, default=0)
        self.depth = 1 + max((member.depth for member in self.members), default=0)
        self.alignment = max((member.alignment for member in self.members), default=1)
        self._starts = []
        placed = zip(self.offsets, self.members, strict=True)
        self._filled = [(start, member) for start, member in placed if member.scalar_count]
        for member in self.members:
            self._starts.append(self.scalar_count)
            self.scalar_count += member.scalar_count

    def find_leaves(self) -> Leaves:
        leaves: list[tuple[int, Scalar]] = []
        for start, member in self._filled:
            leaves += [(start + at, scalar) for at, scalar in member.find_leaves()]
        return tuple(leaves)

    def part(self, index: int) -> tuple[int, Type]:
        if index >= len(self.members):
            raise OperandError(f"index {index} is past the structure's {len(self.members)} members")
        return self._starts[index], self.members[index]


@dataclass(eq=False)
class PointerType(Type):
    """As data, a physical pointer is its address; any other is a variable, element and offset."""

    storage_class: str
    pointee_id: int  # may be declared later
    stride: int | None = None

    def __post_init__(self) -> None:
        self.size, self.scalar_count = (8, 1) if self.is_physical else (16, 3)
        self.alignment = 8

    @property
    def is_physical(self) -> bool:
        return self.storage_class == "PhysicalStorageBuffer"

    def find_leaves(self) -> Leaves:
        return ((0, I64),) if self.is_physical else ((0, I32), (4, I32), (8, I64))


@dataclass(eq=False)
class ImageType(Type):
    """Also stands for a sampled image."""

    dimensionality: str
    is_arrayed: bool

    @property
    def axes(self) -> int:
        """Of a sampling coordinate, without the layer."""
        return {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3, "Cube": 3, "SubpassData": 2}[
            self.dimensionality
        ]


def natural_stride(element: Type) -> int:
    return round_up(element.size, element.alignment)


def with_matrix_layout(member: Type, stride: int, row_major: bool) -> Type:
    """A matrix takes its layout from the structure that holds it, even through arrays."""
    if not (isinstance(member, ArrayType) and isinstance(column := member.element, ArrayType)):
        return member
    if not isinstance(column.element, ScalarType):
        return replace(member, element=with_matrix_layout(column, stride, row_major))
    if not row_major:
        return replace(member, stride=stride)
    matrix = ArrayType(replace(column, stride=stride), member.length, column.element.size, "matrix")
    matrix.size = column.length * stride
    return matrix
