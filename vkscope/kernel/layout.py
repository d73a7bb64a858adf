"""Whether a shader would find in an array's bytes what the array says.

Bytes, as `uint8` or as a field of them, say nothing and fit anything. Other arrays must have the
block's scalars at the block's offsets.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.observation.views.types import Type

_VECTOR_LENGTHS = (2, 3, 4)
_BLOCK_ALIGNMENT = 16
_AS_BYTES = "or pass its .view('u1') to have its bytes taken as they are"


@dataclass(frozen=True)
class Scalars:
    """One scalar member, with its repeats in every array, matrix and vector around it."""

    path: str
    dtype: np.dtype[Any]
    offset: int = 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    def within(self, name: str, offset: int) -> Scalars:
        return replace(self, path=f".{name}{self.path}", offset=offset + self.offset)

    def repeated(self, count: int, stride: int) -> Scalars:
        return replace(self, shape=(count, *self.shape), strides=(stride, *self.strides))

    def offsets(self) -> NDArray[np.intp]:
        axes = np.ix_(*(np.arange(n) * x for n, x in zip(self.shape, self.strides, strict=True)))
        return np.ravel(sum(axes, np.array(self.offset)))

    def bits(self, data: NDArray[Any]) -> NDArray[Any]:
        if 0 in self.shape:
            return np.zeros(0, np.uint8)
        return np.ndarray(self.shape, f"u{self.dtype.itemsize}", data, self.offset, self.strides)


def check_readable(array: NDArray[Any], name: str) -> None:
    if array.dtype.hasobject or not array.dtype.isnative:
        raise InvalidUsageError(f"{name} cannot be an array of {array.dtype}")
    if hasattr(array, "mask") and array.dtype.names is None and np.any(array.mask):
        raise InvalidUsageError(f"{name} has a mask, which a shader cannot see: pass its .filled()")


def check(blocks: list[Type], array: NDArray[Any], name: str) -> None:
    """Where several blocks share a binding, the array must fit one."""
    check_readable(array, name)
    faults = [_fault(block, array) for block in blocks]
    if all(faults):
        raise InvalidUsageError(f"{name}{faults[0]}")


def _fault(block: Type, array: NDArray[Any]) -> str | None:
    """The rest of a sentence that begins with the block's name."""
    is_typed = not _is_bytes(array.dtype)
    if is_typed and (fault := _type_fault(block, array.dtype, array.shape)):
        return f"{fault}, {_AS_BYTES}"
    if array.nbytes < block.size:
        return f" needs {block.size} bytes, and has {array.nbytes}"
    if is_typed and not array.dtype.names and (fault := _content_fault(block, array)):
        return f"{fault}, {_AS_BYTES}"
    return None


def _type_fault(block: Type, dtype: np.dtype[Any], shape: tuple[int, ...]) -> str | None:
    if dtype.names:
        return _records_fault(block, dtype, math.prod(shape))
    held = {each.dtype for each in _scalars(block, block.size)}
    if not any(_is_like(each, dtype) for each in held):
        return f" holds {' and '.join(sorted(map(str, held)))}, not {dtype}: convert the array"
    return _shape_fault(block, dtype, shape) if len(shape) > 1 else None


def _is_bytes(dtype: np.dtype[Any]) -> bool:
    return dtype == np.uint8 or (dtype.kind in "VS" and not dtype.names)


def _is_like(first: np.dtype[Any], second: np.dtype[Any]) -> bool:
    """The same, apart from the sign."""
    return first == second or (
        first.itemsize == second.itemsize and {*first.kind, *second.kind} <= {*"iu"}
    )


def _scalars(of: Type, room: int) -> Iterator[Scalars]:
    """A run-time array has as many elements as fit in `room` bytes."""
    if of.element:
        count = of.length or max(0, (room - _extent(of.element)) // max(of.stride, 1) + 1)
        yield from (each.repeated(count, of.stride) for each in _scalars(of.element, 0))
    elif of.members:
        for member in of.members:
            inner = _scalars(member.type, room - member.offset)
            yield from (each.within(member.name, member.offset) for each in inner)
    else:
        yield Scalars("", of.dtype)


def _extent(of: Type) -> int:
    """Bytes up to the end of its last scalar."""
    if of.element and of.length:
        return (of.length - 1) * of.stride + _extent(of.element)
    return max((each.offset + _extent(each.type) for each in of.members), default=of.size)


def _data_size(of: Type) -> int:
    return sum(math.prod(each.shape) * each.dtype.itemsize for each in _scalars(of, 0))


def _rows(of: Type) -> list[tuple[int, int]]:
    """The stride and the bytes of data of each innermost element that is more than a scalar."""
    if of.kind == "vector":
        return []
    if not of.element:
        return [row for member in of.members for row in _rows(member.type)]
    if of.kind == "matrix" and of.element.stride > of.stride:  # row-major
        return [(of.element.stride, of.length * of.stride)]
    if of.element.kind == "scalar" and of.stride == of.element.size:
        return []
    return _rows(of.element) or [(of.stride, _data_size(of.element))]


def _spans(itemsize: int, shape: tuple[int, ...]) -> set[int]:
    """The bytes that the last axis covers, the last two, and so on."""
    return {itemsize * math.prod(shape[axis:]) for axis in range(len(shape))}


def _shape_fault(of: Type, dtype: np.dtype[Any], shape: tuple[int, ...]) -> str | None:
    """Rows that are meant as elements must be as long as those."""
    rows, row_size = _rows(of), shape[-1] * dtype.itemsize
    if not rows or any(row_size % stride == 0 for stride, _ in rows):
        return None
    stride, data_size = rows[0]
    if stride == data_size and shape[-1] not in _VECTOR_LENGTHS:
        return None  # Dense data of any shape may be read a vector at a time.
    if any(stride in _spans(dtype.itemsize, shape[1:]) for stride, _ in rows):
        return None
    return (
        f" has an element every {stride} bytes, and the shape {shape} has a row every {row_size}: "
        f"give it {stride // dtype.itemsize} columns"
    )


def _content_fault(block: Type, array: NDArray[Any]) -> str | None:
    """For an array of one scalar type, which leaves it to the values to say what was meant."""
    scalars = list(_scalars(block, array.nbytes))
    foreign = [each for each in scalars if not _is_like(each.dtype, array.dtype)]
    if foreign and array.itemsize > 1:
        data = np.ascontiguousarray(array)
        for each in foreign:
            if _is_meant_as(array.dtype, each.bits(data)):
                return (
                    f"{each.path} is {each.dtype}, where the array has {array.dtype}: "
                    "use a record array"
                )
    padded = [stride for stride, data_size in _rows(block) if data_size < stride]
    has_columns = array.ndim > 1 and not _spans(array.itemsize, array.shape[1:]).isdisjoint(padded)
    is_one_block = block.size <= array.nbytes <= round_up(block.size, _BLOCK_ALIGNMENT)
    has_one_width = all(each.dtype.itemsize == array.itemsize for each in scalars)
    if not has_one_width or has_columns or (is_one_block and not _is_open_ended(block)):
        return None
    if padded and _has_values_in_padding(scalars, array):
        return (
            f" has padding in each element of {padded[0]} bytes, and the array has values there: "
            f"give it {padded[0] // array.itemsize} columns"
        )
    return None


def _is_meant_as(dtype: np.dtype[Any], bits: NDArray[Any]) -> bool:
    """Whether any is an everyday value of `dtype`, and so not another type's, put in by a view."""
    if bits.itemsize != dtype.itemsize:
        return bool(bits.any())
    # The bits of a small integer are a subnormal float or a NaN.
    floats = bits[bits != 0].view(f"f{bits.itemsize}")
    is_float = np.abs(floats) >= np.finfo(floats.dtype).smallest_normal
    return bool(is_float.any() if dtype.kind == "f" else not is_float.all())


def _is_open_ended(of: Type) -> bool:
    return any(each.type.element and not each.type.length for each in of.members)


def _has_values_in_padding(scalars: list[Scalars], array: NDArray[Any]) -> bool:
    data = np.ascontiguousarray(array)
    read = sum(int(np.count_nonzero(each.bits(data))) for each in scalars)
    return bool(read < np.count_nonzero(data.view(f"u{data.itemsize}")))


def _records_fault(block: Type, record: np.dtype[Any], count: int) -> str | None:
    """A record stands for the block, or for elements of the array that is all that it holds."""
    of, path = block, ""
    while len(of.members) == 1 and of.members[0].offset == 0:
        if count == 1 and record.names == (of.members[0].name,):
            break
        of, path = of.members[0].type, f"{path}.{of.members[0].name}"
    if count > 1 and _is_open_ended(of):
        return f" has more than its array: give one record of all of it, not {count}"
    if of.kind == "array" and (element := of.element):
        # Scalars and vectors may come several to a record. A last element needs no padding.
        size = record.itemsize
        is_whole = size == of.stride if element.members else size % of.stride == 0
        if not is_whole and (count > 1 or size < _extent(element)):
            return (
                f"{path} has an element every {of.stride} bytes, and the array a record every "
                f"{size}: give its dtype those offsets and that itemsize"
            )
        if element.members:
            of = element
    fault = _record_fault(of, record)
    return fault and f"{path}{fault}: give the dtype the block's types and offsets"


def _fields(dtype: np.dtype[Any]) -> Iterator[Scalars]:
    if dtype.subdtype:
        base, shape = dtype.subdtype
        yield from (each.repeated(math.prod(shape), base.itemsize) for each in _fields(base))
    elif dtype.fields:
        for name in dtype.names or ():
            inner, offset, *_ = dtype.fields[name]
            yield from (each.within(name, offset) for each in _fields(inner))
    elif _is_bytes(dtype):
        yield Scalars("", np.dtype(np.uint8)).repeated(dtype.itemsize, 1)
    else:
        yield Scalars("", dtype)


def _record_fault(of: Type, record: np.dtype[Any]) -> str | None:
    if fault := _namesake_fault(of, record):
        return fault
    room = record.itemsize
    fields = [(each, each.offsets()) for each in _fields(record)]
    read = np.zeros(0, np.intp)
    for each in _scalars(of, room):
        offsets = each.offsets()
        offsets = offsets[offsets < room]
        read = np.concatenate([read, offsets])
        for field, present in fields:
            if _is_bytes(field.dtype) or _is_like(field.dtype, each.dtype):
                offsets = np.setdiff1d(offsets, present)
        if offsets.size:
            return (
                f"{each.path} is {each.dtype} at offset {offsets[0]}, and the record has none there"
            )
    for field, present in fields:
        is_read = np.isin(present, read)
        if not _is_bytes(field.dtype) and is_read.any() and not is_read[0]:
            return (
                f" has padding at offset {field.offset}, where the record's {field.path[1:]} starts"
            )
    return None


def _namesake_fault(of: Type, record: np.dtype[Any]) -> str | None:
    """A field with a member's name is meant as that member."""
    for member in of.members:
        if record.fields and member.name in record.fields:
            field, offset, *_ = record.fields[member.name]
            if offset != member.offset:
                return f".{member.name} is at offset {member.offset}, and in the record at {offset}"
            inner = member.type
            if field.shape and _rows(inner) and field.itemsize < _extent(inner):
                return (
                    f".{member.name} takes {inner.size} bytes, and in the record {field.itemsize}"
                )
            is_table = len(field.shape) > 1 and not _is_bytes(field.base)
            if is_table and (fault := _shape_fault(inner, field.base, field.shape)):
                return f".{member.name}{fault}"
            while inner.element:
                inner = inner.element
            if fault := _namesake_fault(inner, field.base):
                return f".{member.name}{fault}"
    return None
