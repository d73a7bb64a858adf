"""Where lanes go in memory: the `Access` that an `AddressOf` argument becomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.scalars import Lanewise, signed
from vkscope.runtime.observation.views.execution import Lanes, compact, read_only
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.types import Segment, Symbol, Type


@dataclass(frozen=True)
class Index:
    """An index of an access chain that may be out of bounds."""

    values: NDArray[np.signedinteger[Any]]
    length: int  # of the vector, matrix, array or array of descriptors


@dataclass
class LaneAddresses:
    """Where an access goes, in the engine's narrow shapes."""

    spread: Callable[[Lanewise], Lanewise]
    offsets: Lanewise
    indices: Sequence[tuple[Lanewise, int]] = ()  # each with the length that bounds it
    valid: Lanewise = np.True_


@dataclass(eq=False)
class Access:
    """The active lanes' addresses within one variable, descriptor or allocation."""

    _narrow: LaneAddresses = field(repr=False)
    lanes: Lanes
    kind: str | None
    segment: Segment
    symbol: Symbol | None = None  # None through a device address or a null pointer
    element: int = 0  # in an array of descriptors; its length for any that is past the end
    type: Type | None = None  # None for a texel
    size: int = 0  # of what each lane accesses; for sampling, the whole image
    # Only in the device scope, and None there if nothing is bound or allocated.
    memory: Memory | None = None
    base: int = 0  # where the variable, range or allocation starts
    limit: int = 0  # its size
    coordinates: NDArray[np.int32] | None = None  # of texels
    components: int = 0  # that a texel stores
    is_texel_buffer: bool = False
    unwritten: bool = False  # the descriptor was never written, as opposed to being null

    @cached_property
    def offsets(self) -> NDArray[np.uint64]:
        """From `base`. A negative 32-bit index counts as a huge one."""
        return read_only(self._narrow.spread(self._narrow.offsets))

    @property
    def compact_offsets(self) -> NDArray[np.uint64]:
        """`offsets` as an array that broadcasts to `lanes.shape`. It is often far smaller."""
        return compact(self._narrow.offsets)

    @cached_property
    def addresses(self) -> NDArray[np.uint64]:
        return self.offsets + np.uint64(self.base)

    @cached_property
    def in_bounds(self) -> NDArray[np.bool_]:
        """Whether all of it lies within `limit`, or the image. `indices` may still be too large."""
        inside = (self._narrow.offsets <= self.limit - self.size) & self._narrow.valid
        return read_only(self._narrow.spread(inside))

    @cached_property
    def indices(self) -> tuple[Index, ...]:
        spread = self._narrow.spread
        return tuple(
            Index(read_only(spread(signed(x))), length) for x, length in self._narrow.indices
        )

    @cached_property
    def stray(self) -> NDArray[np.bool_] | None:
        """The lanes that are not `in_bounds` or have an index too large. None, cheaply, if none."""
        tests = [self._narrow.offsets > self.limit - self.size, ~self._narrow.valid]
        tests += [index >= length for index, length in self._narrow.indices]
        failed = [self._narrow.spread(each) for each in tests if each.any()]
        return np.logical_or.reduce(failed) if failed else None
