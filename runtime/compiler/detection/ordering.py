"""Which barriers the race stamps trust, and for which memory the stamps are exact.

The stamps know program order and control barriers. Whatever else may order two accesses they
ignore, so they show every race, and where they are not exact some others too.

A control barrier orders the coherent accesses to the memory that it releases, or that the memory
barriers right before it do. Under the Vulkan model it must also acquire that memory. Under the
GLSL450 model it orders any write after a read.
"""

import enum
from collections.abc import Container
from functools import reduce
from operator import or_

from vkscope.runtime.compiler.detection.accesses import (
    DEVICE_SPACES,
    TRANSFERS,
    WORKGROUP_OR_WIDER,
    Transfer,
    binding_of,
    transfers,
    transfers_among,
)
from vkscope.runtime.compiler.detection.plan import Facts, Variant
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Atomic, Barrier, Semantics, Space
from vkscope.runtime.compiler.ir.program import Instruction, Program

_ORDERS = Semantics.ACQUIRES | Semantics.RELEASES
_SUBGROUP_OR_WIDER = ("Subgroup", *WORKGROUP_OR_WIDER)


class Storage(enum.Flag):
    SHARED = Semantics.WORKGROUP_MEMORY.value
    BUFFER = Semantics.UNIFORM_MEMORY.value
    IMAGE = Semantics.IMAGE_MEMORY.value


_NONE, _ALL = Storage(0), ~Storage(0)
_DEVICE = Storage.BUFFER | Storage.IMAGE


def storage_of(transfer: Transfer) -> Storage:
    if transfer.region.space is Space.SHARED:
        return Storage.SHARED
    return Storage.IMAGE if transfer.access.is_texel else Storage.BUFFER


class Ordering:
    def __init__(
        self, program: Program, facts: Facts, variant: Variant, doubtful: Container[Instruction]
    ) -> None:
        """`doubtful` are the barriers that only part of their scope may reach."""
        # For each control barrier, the memory in which it orders writes.
        self.workgroup_barriers: dict[Instruction, Storage] = {}
        self.subgroup_barriers: dict[Instruction, Storage] = {}
        self.reads_need_semantics = facts.has_vulkan_memory_model
        self._untrusted = _untrusted(program, facts, variant)
        self.inexact = self._fenced_apart = self._fenced_widely = _NONE
        # Where a race is worth a second look, to name the link that is missing.
        self.unexplained = _NONE
        self._find_barriers(program)
        if self.workgroup_barriers or self.subgroup_barriers:
            self.inexact |= self._fenced_apart
        if self.subgroup_barriers:
            is_partial = any(each in doubtful for each in self.subgroup_barriers)
            # They have no clock in device memory, where under GLSL450 any of them orders reads.
            ordered = reduce(or_, self.subgroup_barriers.values())
            unfollowed = ordered & _DEVICE if self.reads_need_semantics else _DEVICE
            self.inexact |= _ALL if is_partial else unfollowed
        for each in transfers_among(program, variant.aliases):
            if isinstance(atomic := each.instruction.detail, Atomic):
                if atomic.semantics & _ORDERS or self._fenced_apart or self._fenced_widely:
                    self.inexact = _ALL
                self.unexplained |= storage_of(each)
                if each.role.is_narrow:
                    self.inexact |= storage_of(each)

    def _trusted(self, barriers: list[Barrier], scopes: Container[str]) -> Storage:
        """The last of `barriers` is a control barrier."""
        trusted = _named(barriers, scopes, Semantics.RELEASES) & ~self._untrusted
        if self.reads_need_semantics:
            trusted &= _named(barriers[-1:], scopes, Semantics.ACQUIRES)
        self.inexact |= _named(barriers, scopes) & ~trusted
        self.unexplained |= ~trusted
        return trusted

    def _find_barriers(self, program: Program) -> None:
        fences: list[Barrier] = []
        for instruction in program.instructions:
            if instruction.operation is op.BARRIER:
                fences.append(barrier := instruction.detail_as(Barrier))
                self._fenced_widely |= _named([barrier], WORKGROUP_OR_WIDER[1:]) & _DEVICE
                if barrier.execution_scope in WORKGROUP_OR_WIDER:
                    named = _named(fences, WORKGROUP_OR_WIDER)
                    self.workgroup_barriers[instruction] = self._trusted(fences, WORKGROUP_OR_WIDER)
                    self._fenced_apart |= _named(fences, ("Subgroup",)) & ~named
                    fences = []
                elif barrier.execution_scope == "Subgroup":
                    self.subgroup_barriers[instruction] = self._trusted(fences, _SUBGROUP_OR_WIDER)
                    self._fenced_apart |= _named(fences, WORKGROUP_OR_WIDER)
                    fences = []
            elif fences and _parts_barriers(instruction):
                self._fenced_apart |= _named(fences, _SUBGROUP_OR_WIDER)
                fences = []


def _named(barriers: list[Barrier], scopes: Container[str], orders: Semantics = _ORDERS) -> Storage:
    named = _NONE
    for barrier in barriers:
        if barrier.memory_scope in scopes and barrier.semantics & orders:
            named |= Storage(barrier.semantics & _ALL.value)
    return named


def _parts_barriers(instruction: Instruction) -> bool:
    if instruction.operation in TRANSFERS:
        return instruction.access.region.space is not Space.PRIVATE
    return instruction.operation.effect is op.Effect.CONTROL


def _untrusted(program: Program, facts: Facts, variant: Variant) -> Storage:
    """Where no barrier is enough: an access is not coherent, or two go through other variables."""
    own = [
        each for each in transfers(program) if each.region.space in (Space.SHARED, *DEVICE_SPACES)
    ]
    written = {binding_of(x.region) for x in own if x.stores and x.region.space in DEVICE_SPACES}
    aliased = frozenset().union(*variant.aliases)
    untrusted = _NONE
    for each in own:
        origin, binding = each.instruction.origin, binding_of(each.region)
        is_incoherent = origin and origin.position in facts.incoherent
        is_written = binding in written or each.region.space is Space.SHARED
        if (is_incoherent and is_written) or (
            each.region.space in DEVICE_SPACES and binding in aliased
        ):
            untrusted |= storage_of(each)
    return untrusted
