"""What a shader may store to, and which buffers its device addresses may lead to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import vkscope

_CHUNK = 1 << 22
_ADDRESS_BYTES = 8
_DERIVING = ("OpLoad", "OpCopyObject", "OpImage", "OpImageTexelPointer", "OpSampledImage")


@dataclass(frozen=True)
class Usage:
    stored: frozenset[tuple[int, int]]  # the bindings that it may store to
    has_addresses: bool
    stores_anywhere: bool  # through a pointer that does not plainly come from a binding

    @classmethod
    def of(cls, shader: vkscope.Shader) -> Usage:
        stored, has_addresses, stores_anywhere = set(), False, False
        for instruction in shader.instructions:
            for access in instruction.addresses:
                segment = shader.segment_of(access.id)
                if segment in (vkscope.Segment.STORAGE, vkscope.Segment.IMAGE):
                    binding = _binding_of(shader, access.id)
                    has_addresses |= shader.is_data(access.id)  # as no logical pointer is
                    if access.id in instruction.destinations:
                        stores_anywhere |= binding is None
                        stored |= {binding} if binding else set()
        return cls(frozenset(stored), has_addresses, stores_anywhere)


def _binding_of(shader: vkscope.Shader, pointer: int) -> tuple[int, int] | None:
    while pointer not in shader.symbols:
        source = shader.definition(pointer)
        if not source or not (source.opname in _DERIVING or "AccessChain" in source.opname):
            return None
        if source.opname == "OpLoad" and shader.type_of(pointer).kind == "pointer":
            return None
        pointer = source.operands[0]
    return shader.symbols[pointer].binding


def pointed_at(
    buffers: Sequence[vkscope.Range], constants: Iterable[bytes], roots: Iterable[vkscope.Range]
) -> list[vkscope.Range]:
    """As a conservative collector finds them: any two words that are an address count as one."""
    unseen = list(buffers)
    found: list[vkscope.Range] = []
    pending: list[Iterable[bytes]] = [constants, *map(_pieces, roots)]
    while pending and unseen:
        for piece in pending.pop():
            if unseen and len(addresses := _addresses_in(piece, unseen)):
                starts = np.array([each.address for each in unseen])
                ends = starts + [each.size for each in unseen]
                is_hit = addresses.searchsorted(starts) < addresses.searchsorted(ends)
                hit = [each for each, flag in zip(unseen, is_hit, strict=True) if flag]
                unseen = [each for each, flag in zip(unseen, is_hit, strict=True) if not flag]
                found += hit
                pending += map(_pieces, hit)
    return found


def _pieces(part: vkscope.Range) -> Iterator[bytes]:
    """They overlap, so that no address is cut in two."""
    for offset in range(0, 0 if part.memory.is_freed else part.size, _CHUNK):
        size = min(_CHUNK + _ADDRESS_BYTES, part.size - offset)
        yield part.memory.read(part.address + offset, size)


def _addresses_in(piece: bytes, buffers: Sequence[vkscope.Range]) -> np.typing.NDArray[np.int64]:
    """In order."""
    words = np.frombuffer(piece, np.uint32, len(piece) // 4)
    lowest = min(each.address for each in buffers) >> 32
    highest = max(each.address + each.size for each in buffers) >> 32
    at = np.flatnonzero((words[1:] >= lowest) & (words[1:] <= highest))
    return np.sort(words[at + 1].astype(np.int64) << 32 | words[at])
