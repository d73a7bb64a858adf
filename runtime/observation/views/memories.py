"""The kinds of `Memory` that are not an allocation."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.named import Named
from vkscope.runtime.compiler.ir.details import Region
from vkscope.runtime.engines.interpreter.batch import Batch
from vkscope.runtime.observation.views.memory import Memory, Place
from vkscope.runtime.observation.views.types import Segment, Symbol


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

    def _buffers(self) -> list[tuple[Named, range]]:
        return []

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
        self,
        symbols: Iterable[Symbol],
        segment: Segment,
        bytes_of: Callable[[int], NDArray[np.uint8] | None],
    ) -> None:
        self._segment, self._bytes_of = segment, bytes_of
        self._symbols = [each for each in symbols if each.segment is segment]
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


class BatchVariables:
    """The shared and private variables that a running batch keeps in memory."""

    def __init__(
        self, batch: Batch, symbols: Mapping[int, Symbol], exposed: Mapping[int, Region]
    ) -> None:
        self._batch, self._symbols, self._exposed = batch, symbols, exposed

    def rows(self, variable_id: int) -> NDArray[np.uint8] | None:
        """One for each workgroup, or for each invocation."""
        region = self._exposed.get(variable_id)
        return self._batch.variable_bytes(region) if region else None

    def memory(self, segment: Segment, owner: int) -> Memory:
        def bytes_of(variable_id: int) -> NDArray[np.uint8] | None:
            rows = self.rows(variable_id)
            return None if rows is None else rows[owner]

        return VariableMemory(self._symbols.values(), segment, bytes_of)

    @cached_property
    def shared(self) -> tuple[Memory, ...]:
        return tuple(self.memory(Segment.SHARED, n) for n in range(self._batch.workgroups))
