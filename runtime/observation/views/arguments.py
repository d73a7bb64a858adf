"""What an inserted call can ask for. Any other object is passed to it as it is."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkscope.runtime.observation.views.types import Type


class Argument(enum.Enum):
    """Facts about the active lanes. All but the first and last are attributes of `Lanes`."""

    LANES = "lanes"
    ACTIVE_MASK = "mask"
    GLOBAL_ID = "global_id"
    LOCAL_ID = "local_id"
    WORKGROUP_ID = "workgroup_id"
    SUBGROUP_ID = "subgroup_id"
    SHARED_MEMORY = "shared_memory"  # a `Memory` for each workgroup of the batch


@dataclass(frozen=True)
class ValueOf:
    """A result's value in each lane. If it is writable, the shader goes on with any change."""

    id: int
    writable: bool = False


@dataclass(frozen=True)
class CompactValueOf:
    """A result as an array that broadcasts to `Lanes.shape`. It never changes, and can be kept."""

    id: int


@dataclass(frozen=True)
class ValuesOf:
    """A dictionary of `ValueOf`, for those of `ids` that are data in the instruction's function."""

    ids: Iterable[int]
    writable: bool = False


@dataclass(frozen=True)
class DefinednessOf:
    """A result's tags: a row for each lane, and a column for each scalar.

    0 is defined. Otherwise `tag >> 1` is the id of the value's origin, and `tag & 1` says that it
    has been computed with, not just copied. Tags from `1 << 30` up are free for a tool to write.
    A pointer has one column, for its indices. Unless it is writable, None stands for all zeros.
    """

    id: int
    writable: bool = False


@dataclass(frozen=True)
class AddressOf:
    """An `Access` for a pointer, or for an image and the instruction's coordinates.

    If lanes address different variables, descriptors or allocations, each of those gets a call
    of its own.
    """

    id: int
    kind: str | None = None  # in `Instruction.addresses`: "load", "store", "atomic" or "sample"
    # Of a cooperative matrix: which of each invocation's accesses it is, and what that moves.
    piece: int = 0
    type: Type | None = None


@dataclass(frozen=True, eq=False)
class ProfileSlot:
    """An array that starts each dispatch as zeros. `dispatch.profile[slot]` is the same array."""

    shape: int | tuple[int, ...] = 1
    dtype: Any = np.int64
