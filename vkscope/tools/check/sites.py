"""What is known of a shader's memory accesses before it runs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property

import vkscope
from vkscope import Segment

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
        self.is_cooperative = address.type is not None
        is_texel = self.segment is Segment.IMAGE
        # The offset and size of each scalar. A texel's size is known only as it runs.
        self.fields = () if is_texel else (address.type or shader.pointee_of(address.id)).fields
        self.unit = min((size for _, size in self.fields), default=_WIDEST_UNIT)

    @cached_property
    def symbol(self) -> vkscope.Symbol | None:
        """None if only running it can tell."""
        *_, root = self._lineage(self.address.id)
        return self.shader.symbols.get(root)

    @cached_property
    def is_in_bounds(self) -> bool:
        """Whatever it is given, it stays within a variable of the shader's own."""
        is_own = self.segment.scope != "device" and not self.is_cooperative
        return is_own and self._is_fixed(self.address.id)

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


def path_of(instruction: vkscope.Instruction, kind: str) -> str:
    """Of the instruction's access of that kind, or else of its first."""
    addresses = sorted(instruction.addresses, key=lambda each: each.kind != kind)
    return AccessSite(instruction, addresses[0]).path if addresses else ""


def subject(access: vkscope.Access | vkscope.Target) -> Hashable:
    """What to blame for the contents of the memory that an access went to."""
    return access.memory or (access.symbol and access.symbol.id)
