"""What accesses, atomics and barriers ask for, in the terms of the Vulkan memory model.

A module of the older GLSL450 model says less. There shared memory is coherent within its workgroup,
and a `Coherent` or `Volatile` decoration stands for the device's scope. HLSL, Slang and WGSL
promise that a barrier orders any buffer or image within a workgroup, with no decoration.
"""

import enum
from dataclasses import dataclass

from vkscope.runtime.compiler.ir.details import Semantics
from vkscope.runtime.compiler.spirv.grammar import SCOPES
from vkscope.runtime.compiler.spirv.instruction import Instruction
from vkscope.runtime.compiler.spirv.language import Language
from vkscope.runtime.observation.views import facts, operands
from vkscope.runtime.observation.views.arguments import AddressOf
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.types import Segment


class Scope(enum.IntEnum):
    """Narrowest first. A dispatch lies within one queue family, so that scope is the device's."""

    INVOCATION = 0
    SUBGROUP = 1
    WORKGROUP = 2
    DEVICE = 3


@dataclass(frozen=True)
class Coherence:
    """Of one access."""

    scope: Scope  # at which it makes its write available, or what it reads visible
    is_private: bool


@dataclass(frozen=True)
class Synchronization:
    """Of a barrier or an atomic."""

    scope: Scope
    semantics: Semantics
    execution_scope: Scope | None = None  # of a control barrier
    unequal_semantics: Semantics | None = None  # of a compare-exchange that fails


_SCOPES = {
    "Invocation": Scope.INVOCATION,
    "ShaderCallKHR": Scope.INVOCATION,
    "Subgroup": Scope.SUBGROUP,
    "Workgroup": Scope.WORKGROUP,
}
_COHERENT_IN_A_WORKGROUP = (Language.HLSL, Language.SLANG, Language.WGSL)
_NON_PRIVATE = ("NonPrivatePointer", "NonPrivateTexel")
_SCOPED = {
    "load": ("MakePointerVisible", "MakeTexelVisible"),
    "store": ("MakePointerAvailable", "MakeTexelAvailable"),
}


def synchronization(shader: Reflection, instruction: Instruction) -> Synchronization | None:
    """The scopes and semantics of a barrier or an atomic."""

    def semantics(result_id: int) -> Semantics:
        return Semantics(int(shader.constant(result_id)))

    match instruction.opname, instruction.operands:
        case "OpControlBarrier", (execution, scope, order):
            return Synchronization(
                _scope(shader, scope), semantics(order), _scope(shader, execution)
            )
        case "OpMemoryBarrier", (scope, order):
            return Synchronization(_scope(shader, scope), semantics(order))
        case "OpAtomicCompareExchange", (_, scope, equal, unequal, *_):
            return Synchronization(
                _scope(shader, scope), semantics(equal), unequal_semantics=semantics(unequal)
            )
        case opname, (_, scope, order, *_) if opname.startswith("OpAtomic"):
            return Synchronization(_scope(shader, scope), semantics(order))
    return None


def coherence(shader: Reflection, instruction: Instruction) -> tuple[Coherence, ...]:
    """One for each of its addresses."""
    addresses = facts.addresses(shader, instruction)
    return tuple(_coherence(shader, instruction, each) for each in addresses)


def _coherence(shader: Reflection, instruction: Instruction, address: AddressOf) -> Coherence:
    if atomic := synchronization(shader, instruction):
        return Coherence(atomic.scope, is_private=False)
    if shader.module.has_vulkan_memory_model:
        flags = _operands_for(shader, instruction, address)
        scopes = [flags[each] for each in _SCOPED.get(address.kind or "", ()) if each in flags]
        scope = _scope(shader, scopes[0]) if scopes else Scope.INVOCATION
        return Coherence(scope, is_private=flags.keys().isdisjoint(_NON_PRIVATE))
    if shader.segment_of(address.id) is Segment.SHARED:
        return Coherence(Scope.WORKGROUP, is_private=False)
    if facts.is_decorated_coherent(shader, address.id):
        return Coherence(Scope.DEVICE, is_private=False)
    if shader.module.language in _COHERENT_IN_A_WORKGROUP:
        return Coherence(Scope.WORKGROUP, is_private=False)
    return Coherence(Scope.INVOCATION, is_private=True)


def _operands_for(
    shader: Reflection, instruction: Instruction, address: AddressOf
) -> dict[str, int]:
    """Of two masks, a copy's first is for its target and its second for its source."""
    masks = operands.masks(shader, instruction) or [{}]
    return masks[-1] if address.kind == "load" else masks[0]


def _scope(shader: Reflection, result_id: int) -> Scope:
    return _SCOPES.get(SCOPES.get(int(shader.constant(result_id)), ""), Scope.DEVICE)
