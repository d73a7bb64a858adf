"""A shader's types and variables, and their values as NumPy has them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.lowering import types
from vkscope.runtime.compiler.spirv.module import Module

_COMPONENTS = "xyzw"


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    type: Type


class Type:
    """A SPIR-V type, after specialisation, with its layout in memory."""

    def __init__(self, lowered: types.Type, module: Module) -> None:
        self._type, self._module = lowered, module

    @property
    def kind(self) -> str:
        """Scalar, vector, matrix, cooperative matrix, array, struct, pointer, image or opaque."""
        if isinstance(self._type, types.ArrayType):
            return self._type.kind
        return type(self._type).__name__.removesuffix("Type").lower() or "opaque"

    @property
    def size(self) -> int:
        """Bytes in memory. A run-time array counts as empty."""
        return self._type.size

    @cached_property
    def element(self) -> Type | None:
        """Of a vector, matrix or array."""
        inner = self._type.element if isinstance(self._type, types.ArrayType) else None
        return Type(inner, self._module) if inner else None

    @property
    def length(self) -> int:
        """How many elements it has; 0 for a run-time array."""
        return self._type.length if isinstance(self._type, types.ArrayType) else 0

    @property
    def stride(self) -> int:
        return self._type.stride if isinstance(self._type, types.ArrayType) else 0

    @property
    def is_bfloat(self) -> bool:
        """Its scalars are bfloat16. NumPy has no such type, so `dtype` holds their bits."""
        return self._type.is_bfloat

    @property
    def pointee_id(self) -> int | None:
        """Of a pointer: the id of the type that it points at."""
        return self._type.pointee_id if isinstance(self._type, types.PointerType) else None

    @cached_property
    def members(self) -> tuple[Member, ...]:
        if not isinstance(struct := self._type, types.StructType):
            return ()
        names = self._module.member_names
        return tuple(
            Member(names.get((struct.type_id, n)) or f"_{n}", offset, Type(each, self._module))
            for n, (offset, each) in enumerate(zip(struct.offsets, struct.members, strict=True))
        )

    @cached_property
    def fields(self) -> tuple[tuple[int, int], ...]:
        """The offset and size of each scalar, which leaves out the padding."""
        return tuple((offset, scalar.size) for offset, scalar in self._type.leaves)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of one value, without padding. A matrix is indexed by column, then row."""
        if self.element:
            inner = self.element.dtype
            return np.dtype((inner.base, (self.length, *inner.shape)))
        if isinstance(self._type, types.ScalarType):
            scalar = self._type.kind
            return np.dtype(f"i{scalar.size}") if self._type.is_signed else scalar.dtype
        if self.members:
            names = [member.name for member in self.members]
            if len(set(names)) < len(names):
                names = [f"_{n}" for n in range(len(names))]
            return np.dtype({"names": names, "formats": [each.type.dtype for each in self.members]})
        scalars = [scalar.dtype for scalar in self._type.scalars]
        return scalars[0] if len(scalars) == 1 else np.dtype([("", each) for each in scalars])

    @cached_property
    def _memory_bytes(self) -> NDArray[np.intp]:
        """For each byte of `dtype`, its offset in memory."""
        leaves = self._type.leaves
        return np.array([at + n for at, s in leaves for n in range(s.dtype.itemsize)], np.intp)

    def unpack(self, data: bytes) -> Any:
        """The value that these `size` bytes of memory hold."""
        packed = np.frombuffer(data, np.uint8)[self._memory_bytes].tobytes()
        return np.ndarray(1, self.dtype, packed)[0]

    def unpack_rows(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        """`unpack` for each row of bytes."""
        return np.ndarray(len(rows), self.dtype, rows.take(self._memory_bytes, axis=1))

    def as_numbers(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of `dtype` to compute with: bfloat16 as floats, and any other as they are."""
        return (values.astype(np.uint32) << 16).view(np.float32) if self.is_bfloat else values

    def pack(self, value: Any) -> bytes:
        """The inverse of `unpack`. Padding is zero."""
        data = np.zeros(self.size, np.uint8)
        data[self._memory_bytes] = packed_rows(self.dtype, 1, value)[0]
        return data.tobytes()

    def path(self, offset: int, size: int = 1) -> str:
        """How source code would name the smallest part with these bytes, such as `[3].x`."""
        if size >= self.size > 0 == offset:
            return ""
        if self.element and self.stride:
            index, within = divmod(offset, self.stride)
            if self.kind == "matrix" and self.element.size > self.stride:  # row-major
                index = offset % self.element.stride // self.stride
                within = offset - index * self.stride
            name = f".{_COMPONENTS[index]}" if self.kind == "vector" and 0 <= index < 4 else ""
            return (name or f"[{index}]") + self.element.path(within, size)
        if before := [member for member in self.members if member.offset <= offset]:
            member = max(before, key=lambda each: each.offset)
            return f".{member.name}{member.type.path(offset - member.offset, size)}"
        return ""

    def __str__(self) -> str:
        if isinstance(self._type, types.StructType):
            return self._module.name_of(self._type.type_id)
        if isinstance(matrix := self._type, types.CooperativeMatrixType):
            return f"coopmat<{self.element}, {matrix.rows}x{matrix.columns}, {matrix.use.name}>"
        if self.element:
            base, bracket, rest = str(self.element).partition("[")
            if self.kind == "array":
                return f"{base}[{self.length or ''}]{bracket}{rest}"
            return f"{base}x{self.length}"
        if self.is_bfloat:
            return "bfloat16"
        return self.dtype.name if self.kind == "scalar" else self.kind

    def __repr__(self) -> str:
        return f"<type {self}>"


def packed_rows(dtype: np.dtype[Any], count: int, values: Any) -> NDArray[np.uint8]:
    array = np.empty(count, dtype)
    array[...] = values
    return array.reshape(-1).view(np.uint8).reshape(count, -1)


class Segment(StrEnum):
    """Where a variable lives."""

    STORAGE = "storage"  # storage buffers, and what device addresses point at
    UNIFORM = "uniform"
    PUSH_CONSTANT = "push-constant"
    IMAGE = "image"  # images, texel buffers and samplers
    SHARED = "shared"
    PRIVATE = "private"  # an invocation's own: global, function and built-in variables

    @property
    def scope(self) -> str:
        """As `Memory.scope` has it."""
        return {"shared": "workgroup", "private": "invocation"}.get(self.value, "device")


@dataclass(frozen=True)
class Symbol:
    """A variable of a shader."""

    id: int
    name: str  # its own, or its block's, or `%id`
    segment: Segment
    type: Type
    address: int = 0  # within a workgroup's or an invocation's memory
    binding: tuple[int, int] | None = None  # set and binding

    def __str__(self) -> str:
        return self.name
