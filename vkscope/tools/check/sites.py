"""A shader's memory accesses: what is known of each before it runs, and each run of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.check.shadow import Integers

_CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
_DERIVED = (*_CHAINS, "OpCopyObject", "OpPtrAccessChain", "OpImageTexelPointer", "OpImage")
_WIDEST_UNIT = 8


class AccessSite:
    """One access that an instruction makes."""

    def __init__(self, instruction: vkscope.Instruction, address: vkscope.AddressOf) -> None:
        self.instruction, self.address, self.kind = instruction, address, address.kind or ""
        self.shader = shader = instruction.function.shader
        self.segment = shader.segment_of(address.id)
        self.writes = self.kind in ("store", "atomic") and instruction.opname != "OpAtomicLoad"
        is_texel = self.segment is Segment.IMAGE
        # The offset and size of each scalar. A texel's size is known only as it runs.
        self.fields = () if is_texel else shader.pointee_of(address.id).fields
        self.unit = min((size for _, size in self.fields), default=_WIDEST_UNIT)

    @cached_property
    def symbol(self) -> vkscope.Symbol | None:
        """None if only running it can tell."""
        *_, root = self._lineage(self.address.id)
        return self.shader.symbols.get(root)

    @cached_property
    def is_in_bounds(self) -> bool:
        """Whatever it is given, it stays within a variable of the shader's own."""
        return self.segment.scope != "device" and self._is_fixed(self.address.id)

    @cached_property
    def path(self) -> str:
        """What follows its variable's name, such as `.items[].weight`."""
        steps: list[str] = []
        for pointer in self._lineage(self.address.id):
            steps[:0] = [name for name, _ in self._steps(pointer)]
        in_array = self.symbol and self.symbol.binding and self.symbol.type.element
        return "".join(steps[bool(in_array) :]).removesuffix("[]")

    def _lineage(self, pointer: int) -> Iterator[int]:
        yield pointer
        while (source := self.shader.definition(pointer)) and (
            source.opname in _DERIVED
            or (source.opname == "OpLoad" and self.segment is Segment.IMAGE)
        ):
            yield (pointer := source.operands[0])

    def _steps(self, pointer: int) -> Iterator[tuple[str, bool]]:
        """Of the access chain that gave `pointer`: each one's text, and whether it is safe."""
        chain = self.shader.definition(pointer)
        if chain and chain.opname in _CHAINS:
            inside = self.shader.pointee_of(chain.operands[0])
            for index in map(self.shader.constant, chain.operands[1:]):
                if inside.element:
                    yield "[]", index is not None and 0 <= index < inside.length
                    inside = inside.element
                else:
                    yield f".{inside.members[index].name}", True
                    inside = inside.members[index].type

    def _is_fixed(self, pointer: int) -> bool:
        if pointer in self.shader.symbols:
            return True
        if source := self.shader.definition(pointer):
            is_safe = source.opname in _CHAINS and all(safe for _, safe in self._steps(pointer))
            return is_safe and self._is_fixed(source.operands[0])
        arguments = [
            call.operands[1 + function.parameters.index(pointer)]
            for function in self.shader.functions
            if pointer in function.parameters
            for call in self.shader.instructions
            if call.callee is function
        ]
        return bool(arguments) and all(map(self._is_fixed, arguments))


class Touch:
    """The lanes of one access that count. Its arrays are worked out only if they are needed."""

    def __init__(
        self, site: AccessSite, access: vkscope.Access, excluded: NDArray[np.bool_] | None
    ) -> None:
        self.site, self.access, self.lanes = site, access, access.lanes
        self._rows = None if excluded is None else np.flatnonzero(~excluded)
        self.count = self.lanes.count if self._rows is None else len(self._rows)
        self.fields = site.fields or ((0, access.size),)
        self.unit = site.unit if site.fields else min(access.size & -access.size, _WIDEST_UNIT)

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.arange(self.count) if self._rows is None else self._rows

    @cached_property
    def offsets(self) -> Integers:
        return self.pick(self.access.offsets).view(np.int64)

    def pick(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a row for each active lane, to one for each that counts."""
        return values if self._rows is None else values[self._rows]

    def cells(self, unit: int, start: int) -> Integers:
        """A row for each lane of the `unit`-byte cells that it covers, if `base` is at `start`."""
        parts = [start + at + n for at, size in self.fields for n in range(0, size, unit)]
        offsets = self.offsets[:, None]
        return (offsets if parts == [0] else offsets + parts) >> unit.bit_length() - 1


def subject(access: vkscope.Access) -> Hashable:
    """What to blame for the contents of the memory that an access went to."""
    return access.memory or (access.symbol and access.symbol.id)
