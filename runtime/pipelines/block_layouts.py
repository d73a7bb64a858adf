"""Which feature a block's offsets and strides need, by the rules of "Offset and Stride Assignment".

Any device takes std140 in a uniform buffer and std430 elsewhere, with vectors relaxed as in
Vulkan 1.1.
"""

import functools
from collections.abc import Iterator

from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.compiler.lowering.shader import Shader
from vkscope.runtime.compiler.lowering.types import ArrayType, PointerType, StructType, Type

_ROW = 16  # bytes: what std140 rounds up to, and what a vector must not straddle
_PACKED_BY = {
    "PhysicalStorageBuffer": "scalarBlockLayout",
    "PushConstant": "scalarBlockLayout",
    "StorageBuffer": "scalarBlockLayout",
    "Uniform": "scalarBlockLayout",
    "Workgroup": "workgroupMemoryExplicitLayoutScalarBlockLayout",
}


def layout_features(shader: Shader) -> Iterator[tuple[str, StructType]]:
    pointers = [shader.types[each.type_id] for each in shader.variables]
    pointers += [x for x in shader.types.values() if isinstance(x, PointerType) and x.is_physical]
    std430, std140 = _Rules(least=1), _Rules(least=_ROW)
    for pointer in pointers:
        assert isinstance(pointer, PointerType)
        block = shader.types[pointer.pointee_id]
        block = block.element if isinstance(block, ArrayType) else block
        if not isinstance(block, StructType) or pointer.storage_class not in _PACKED_BY:
            continue
        if block.decorations.isdisjoint({"Block", "BufferBlock"}):
            continue
        is_uniform = pointer.storage_class == "Uniform" and "Block" in block.decorations
        if not std430.allow(block, 0):
            yield _PACKED_BY[pointer.storage_class], block
        elif is_uniform and not std140.allow(block, 0):
            yield "uniformBufferStandardLayout", block


def _as_in_memory(matrix: ArrayType) -> ArrayType:
    """An array of its rows or of its columns, whichever lie together."""
    column = matrix.element
    assert isinstance(column, ArrayType)
    if column.stride == column.element.size:
        return matrix
    row = ArrayType(column.element, matrix.length, matrix.stride, "vector")
    return ArrayType(row, column.length, column.stride, "matrix")


class _Rules:
    """`least` is the least alignment of an array or a structure."""

    def __init__(self, least: int) -> None:
        self._least = least
        # Structures may share members, which a plain walk would visit exponentially often.
        self.allow = functools.cache(self._allow)
        self._alignment_of = functools.cache(self._alignment)

    def _alignment(self, of: Type) -> int:
        if isinstance(of, StructType):
            return round_up(max(map(self._alignment_of, of.members), default=1), self._least)
        if not isinstance(of, ArrayType):
            return of.alignment
        if of.kind == "vector":
            return of.element.size * (2 if of.length == 2 else 4)
        array = _as_in_memory(of) if of.kind == "matrix" else of
        return round_up(self._alignment_of(array.element), self._least)

    def _allow(self, of: Type, start: int) -> bool:
        """`start` is its offset within a row."""
        if isinstance(of, StructType):
            return all(
                self._allow_member(member, offset, (start + offset) % _ROW)
                for member, offset in zip(of.members, of.offsets, strict=True)
            )
        if not isinstance(of, ArrayType):
            return True
        if of.kind == "vector":
            return start == 0 or start + of.size <= _ROW
        array = _as_in_memory(of) if of.kind == "matrix" else of
        return array.stride % self._alignment_of(of) == 0 and self.allow(array.element, start)

    def _allow_member(self, member: Type, offset: int, start: int) -> bool:
        is_vector = isinstance(member, ArrayType) and member.kind == "vector"
        alignment = member.alignment if is_vector else self._alignment_of(member)
        return offset % alignment == 0 and self.allow(member, start)
