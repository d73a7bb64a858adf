"""How a plugin asks a shader to look for its own faults."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.detection.plan import Check
from vkscope.runtime.observation.views.execution import Dispatch
from vkscope.runtime.observation.views.faults import Fault
from vkscope.runtime.observation.views.memory import Memory
from vkscope.runtime.observation.views.shader import Instruction, Shader
from vkscope.runtime.observation.views.synchronization import Footprint

Locate = Callable[[int], Instruction]  # from an address of a footprint to what accessed it


@dataclass(frozen=True)
class Reach:
    """The bounds of what one instruction has accessed through device addresses."""

    instruction: Instruction
    writes: bool
    addresses: range
    pointers: range  # to which it added its indices and offsets
    memories: tuple[Memory | None, Memory | None]  # of the first and the last of `addresses`


class Contents(Protocol):
    """Which bytes of one allocation have been written."""

    def is_complete(self, address: int, size: int) -> bool: ...

    def states(self, address: int, size: int) -> NDArray[np.uint8]:
        """A live view, with 0 for an unwritten byte and 1 for a written one."""

    def accepts_undefined(self, address: int, size: int) -> bool:
        """If so, the shader may put other states there, for copies of undefined values."""


class Detector:
    """Give one to `Shader.detect`. A shader with several looks for what any of them asks."""

    checks: Check = ~Check.NOT_FINITE
    at_once = False  # Hear of each fault while its invocation waits. That needs the interpreter.
    ends_endless_loops = False  # An `EndlessLoop` comes, and then the device is lost.
    schedule: int | None = None  # Run compute shaders that have atomics in this order, from 0 up.
    reports_forgiven = False
    ignores_same_values = False  # Racing writes of one value are no fault.
    contents: Mapping[Memory, Contents] | None = None  # Without it, all device memory is written.

    def forgives(self, features: frozenset[str], *, is_image: bool) -> bool:
        """Whether a load outside a descriptor's range is no fault, and gives a defined value."""
        return False

    def defers(self, features: frozenset[str]) -> bool:
        """Whether a load outside a buffer's range gives an undefined value, and is no fault."""
        return False

    def fault(self, fault: Fault) -> None:
        """Before the dispatch completes, and within a second even if it never does."""

    def footprints(self, dispatch: Dispatch, found: Sequence[tuple[Footprint, Locate]]) -> None:
        """The device memory that a dispatch on a queue has accessed, before it completes."""

    def reaches(self, dispatch: Dispatch, found: Sequence[Reach]) -> None:
        """After `footprints`, if the shader has used device addresses."""

    def examine(self, shader: Shader) -> None:
        """There may be races that barriers alone cannot settle. Insert calls here to judge them.

        If any are inserted, the dispatch runs with them from its start, as do all later ones, and
        there are no more `Race`s. Otherwise those come as they are, though some may be ordered.
        """
