"""The kinds of `Memory` that are not an allocation."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.observation.plugins.interface import Memory, Place
from vkscope.runtime.observation.views.types import Segment

if TYPE_CHECKING:
    from vkscope.runtime.observation.views.shader import Shader


class _Unallocated(Memory):
    __slots__ = ("_base", "_name", "_size")

    def __init__(self, name: str, base: int, size: int) -> None:
        self._name, self._base, self._size = name, base, size

    @property
    def id(self) -> int:
        return 0

    @property
    def name(self) -> str:
        return self._name

    @property
    def base(self) -> int:
        return self._base

    @property
    def size(self) -> int:
        return self._size

    @property
    def host_visible(self) -> bool:
        return False

    @property
    def host_coherent(self) -> bool:
        return False

    def _buffer_at(self, address: int) -> None:
        return None

    def __str__(self) -> str:
        return self._name


class ConstantMemory(_Unallocated):
    """Push constants or an inline uniform block. Its addresses lie below every allocation's."""

    __slots__ = ("_contents",)
    _bases = itertools.cycle(range(1 << 32, 1 << 40, 1 << 16))

    def __init__(self, name: str, contents: bytes) -> None:
        super().__init__(name, next(self._bases), len(contents))
        self._contents = contents

    def _read(self, offset: int, size: int) -> bytes:
        return self._contents[offset : offset + size]


class VariableMemory(_Unallocated):
    """A workgroup's or an invocation's variables, each at its symbol's address."""

    __slots__ = ("_bytes_of", "_segment", "_symbols")

    def __init__(
        self, shader: Shader, segment: Segment, bytes_of: Callable[[int], NDArray[np.uint8] | None]
    ) -> None:
        self._segment, self._bytes_of = segment, bytes_of
        self._symbols = [each for each in shader.symbols.values() if each.segment is segment]
        size = max((each.address + each.type.size for each in self._symbols), default=0)
        super().__init__(f"{segment.scope} memory", 0, size)

    @property
    def scope(self) -> str:
        return self._segment.scope

    def _read(self, offset: int, size: int) -> bytes:
        data = np.zeros(size, np.uint8)
        for symbol in self._symbols:
            at = symbol.address
            start, end = max(offset, at), min(offset + size, at + symbol.type.size)
            if start < end and (held := self._bytes_of(symbol.id)) is not None:
                data[start - offset : end - offset] = held[start - at : end - at]
        return data.tobytes()

    def locate(self, address: int) -> Place:
        for symbol in self._symbols:
            if 0 <= (offset := address - symbol.address) < symbol.type.size:
                return Place(self, address, variable=symbol, variable_offset=offset)
        return Place(self, address)
