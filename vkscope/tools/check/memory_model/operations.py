"""What each instruction is to the memory model.

A control barrier is three operations: a fence, the meeting of the agents, and the fence again. That
lets it release to an earlier or a later operation, and likewise acquire, as the specification does.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import vkscope
from vkscope import Language, Scope, Segment, Semantics

StorageClasses = frozenset[Segment]

SEMANTICS_OF = {
    Segment.STORAGE: Semantics.UNIFORM_MEMORY,
    Segment.SHARED: Semantics.WORKGROUP_MEMORY,
    Segment.IMAGE: Semantics.IMAGE_MEMORY,
}


class Form(enum.Enum):
    FENCE = enum.auto()  # a memory barrier, or either side of a control barrier
    MEETING = enum.auto()
    ATOMIC = enum.auto()


@dataclass(frozen=True, eq=False)
class Operation:
    instruction: vkscope.Instruction
    form: Form
    scope: Scope  # of a meeting, the execution scope
    classes: StorageClasses = frozenset()  # in its semantics
    acquires: bool = False
    releases: bool = False
    makes_available: bool = False
    makes_visible: bool = False
    execution_scope: Scope | None = None  # of either side of a control barrier
    # Of an atomic:
    storage_class: Segment | None = None
    reads: bool = False
    writes: bool = False
    is_heeded: bool = False  # the shader uses what it read


class Part(enum.Enum):
    """Any invocation of the subgroup may access an element of a cooperative matrix.

    So each such access counts twice: as its holder's, and as a neighbour's. One of the two differs
    from any agent. Only a store of a matrix is left to follow its own holder's accesses of one.
    """

    OWN = enum.auto()
    HOLDER = enum.auto()
    NEIGHBOUR = enum.auto()


class Manner(NamedTuple):
    """All that the model asks about an access, apart from its agent, time and location."""

    reference: Hashable
    storage_class: Segment
    reads: bool
    writes: bool
    scope: Scope  # of its own availability or visibility operation
    is_private: bool
    atomic_size: int = 0
    classes: StorageClasses = frozenset()  # in an atomic's semantics
    part: Part = Part.OWN

    def may_follow(self, earlier: Manner) -> bool:
        """Whether there is no need to compare the two, which are both of matrices."""
        if self.part is Part.NEIGHBOUR:
            return earlier.part is not Part.OWN
        return self.part is Part.HOLDER and self.writes and earlier.part is Part.NEIGHBOUR

    @property
    def is_plain_write(self) -> bool:
        return self.writes and not self.atomic_size

    def is_alike(self, other: Manner) -> bool:
        """Both are atomics, of one size and through one reference."""
        return 0 < self.atomic_size == other.atomic_size and self.reference == other.reference

    def mutual_scope(self, other: Manner) -> Scope:
        """Within an instance of this, the two are mutually ordered."""
        return min(self.scope, other.scope) if self.is_alike(other) else Scope.INVOCATION


@dataclass(frozen=True)
class Hierarchy:
    """How agents make up the instances of each scope."""

    width: int  # of a workgroup
    subgroup_size: int

    def distance(self, one: int, other: int) -> Scope:
        """The narrowest scope that has both in one instance."""
        if one == other:
            return Scope.INVOCATION
        if one // self.width != other // self.width:
            return Scope.DEVICE
        if one % self.width // self.subgroup_size != other % self.width // self.subgroup_size:
            return Scope.WORKGROUP
        return Scope.SUBGROUP

    def instance(self, agent: int, scope: Scope) -> range | None:
        """The agents in it, or None for all."""
        if scope is Scope.DEVICE:
            return None
        start = agent - agent % self.width
        if scope is Scope.WORKGROUP:
            return range(start, start + self.width)
        first = agent - agent % self.width % self.subgroup_size
        return range(first, min(first + self.subgroup_size, start + self.width))


def storage_class(segment: Segment) -> Segment:
    return Segment.STORAGE if segment is Segment.UNIFORM else segment


def of_barrier(instruction: vkscope.Instruction) -> tuple[Operation, ...]:
    asked = instruction.synchronization
    assert asked
    fence = _operation(instruction, asked.semantics, None, reads=False, writes=False)
    if asked.execution_scope is None:
        return (fence,)
    scope = min(asked.execution_scope, Scope.WORKGROUP)
    fence = replace(fence, execution_scope=scope)
    return fence, Operation(instruction, Form.MEETING, scope), fence


def of_atomic(instruction: vkscope.Instruction) -> tuple[Operation, ...]:
    """A compare-exchange has a second, for when it fails and so only reads."""
    asked, name = instruction.synchronization, instruction.atomic_operation
    assert asked and instruction.segment
    held_in = storage_class(instruction.segment)
    usual = _operation(
        instruction, asked.semantics, held_in, reads=name != "Store", writes=name != "Load"
    )
    if asked.unequal_semantics is None:
        return (usual,)
    return usual, _operation(
        instruction, asked.unequal_semantics, held_in, reads=True, writes=False
    )


def _operation(
    instruction: vkscope.Instruction,
    semantics: Semantics,
    held_in: Segment | None,
    *,
    reads: bool,
    writes: bool,
) -> Operation:
    assert instruction.synchronization
    classes = frozenset(each for each, flag in SEMANTICS_OF.items() if flag in semantics)
    is_fence, function = held_in is None, instruction.function
    if function.shader.language is Language.WGSL and Semantics.SUBGROUP_MEMORY in semantics:
        classes = frozenset(SEMANTICS_OF)  # as naga writes subgroupBarrier()
    acquires = bool(semantics & Semantics.ACQUIRES) and (is_fence or reads)
    releases = bool(semantics & Semantics.RELEASES) and (is_fence or writes)
    return Operation(
        instruction,
        Form.FENCE if is_fence else Form.ATOMIC,
        instruction.synchronization.scope,
        classes if acquires or releases else frozenset(),
        acquires=acquires,
        releases=releases,
        makes_available=releases and Semantics.MAKE_AVAILABLE in semantics,
        makes_visible=acquires and Semantics.MAKE_VISIBLE in semantics,
        storage_class=held_in,
        reads=reads,
        writes=writes,
        is_heeded=reads and any(instruction.result_id in x.sources for x in function.instructions),
    )
