"""Says which link is missing between two accesses, and how to write it in the shader's language."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import partial

import vkscope
from vkscope import Language, Scope, Segment, Semantics
from vkscope.tools.check import causes, wording
from vkscope.tools.check.memory_model.diagnosis import Gap, Link
from vkscope.tools.check.memory_model.operations import SEMANTICS_OF, Manner


@dataclass(frozen=True)
class End:
    """One of two accesses that race."""

    instruction: vkscope.Instruction
    manner: Manner
    verb: str


@dataclass(frozen=True)
class _Spelling:
    barriers: dict[Segment, str]  # that make a workgroup wait, and order this storage class
    fences: dict[Segment, str]  # that order it for the device, and make nobody wait
    coherent: str


def _by_class(shared: str, buffers: str, images: str) -> dict[Segment, str]:
    return {Segment.SHARED: shared, Segment.STORAGE: buffers, Segment.IMAGE: images}


_NOUNS = _by_class("shared memory", "buffers", "images")
_SPIRV_CLASSES = _by_class("WorkgroupMemory", "UniformMemory", "ImageMemory")
_GLSL_CLASSES = _by_class(*(f"gl_StorageSemantics{x}" for x in ("Shared", "Buffer", "Image")))
_HLSL = _Spelling(
    _by_class("GroupMemoryBarrierWithGroupSync()", *["DeviceMemoryBarrierWithGroupSync()"] * 2),
    _by_class("GroupMemoryBarrier()", *["DeviceMemoryBarrier()"] * 2),
    "globallycoherent",
)
_SPELLINGS = {
    Language.GLSL: _Spelling(
        _by_class("barrier()", *(f"memoryBarrier{x}() and barrier()" for x in ("Buffer", "Image"))),
        _by_class(*(f"memoryBarrier{x}()" for x in ("Shared", "Buffer", "Image"))),
        "coherent",
    ),
    Language.HLSL: _HLSL,
    Language.SLANG: _HLSL,
    Language.WGSL: _Spelling(
        _by_class("workgroupBarrier()", "storageBarrier()", "textureBarrier()"), {}, ""
    ),
    Language.SPIRV: _Spelling(
        {each: f"control barrier with {name}" for each, name in _SPIRV_CLASSES.items()},
        {each: f"an OpMemoryBarrier with {name}" for each, name in _SPIRV_CLASSES.items()},
        "Coherent",
    ),
}
_SCOPES = {Scope.SUBGROUP: "Subgroup", Scope.WORKGROUP: "Workgroup", Scope.DEVICE: "QueueFamily"}
_AVAILABLE, _VISIBLE = "MakeAvailable to the release", "MakeVisible to the acquire"
_ANY_INVOCATION = "any invocation of the subgroup may access an element of a cooperative matrix"
_ONE_WRITER = "let one invocation write it, or use an atomic"
_EQUAL_VALUES = "; equal values race too, unless --ignore-same-value-writes is given"
_NO_WAY_IN_WGSL = (
    "WGSL orders only atomics between invocations that share no barrier: "
    "keep the data itself in atomics, or use a dispatch for each step"
)


class Advice:
    def __init__(self, earlier: End, later: End, distance: Scope) -> None:
        self._earlier, self._later, self._distance = earlier, later, distance
        self._shader = later.instruction.function.shader
        self._language = self._shader.language
        self._spelling, self._class = _SPELLINGS[self._language], earlier.manner.storage_class
        self._is_explicit_glsl = (
            self._language is Language.GLSL and self._shader.has_vulkan_memory_model
        )

    def on(self, gaps: Sequence[Gap]) -> str:
        ends = self._earlier, self._later
        has_matrix = any(x.type for each in ends for x in each.instruction.addresses)
        if has_matrix and self._distance <= Scope.SUBGROUP:
            return f"{_ANY_INVOCATION}: {self._on_all(gaps)}"
        return self._on_all(gaps)

    def causes(self, gaps: Sequence[Gap]) -> tuple[str, ...]:
        """One barrier after the earlier line serves all its races, as does one before the later."""
        earlier, later = self._earlier, self._later
        is_unordered = any(each.link is Link.SYNCHRONIZATION for each in gaps)
        links = [] if is_unordered else sorted({each.link.name for each in gaps})
        key = partial(causes.key, self._shader, self._class, self._distance is Scope.DEVICE, links)
        after = key("after", wording.site(earlier.verb, earlier.instruction))
        before = key("before", wording.site(later.verb, later.instruction))
        if earlier.instruction is later.instruction:
            return after, before, key("too many writers")
        return after, before

    def _on_all(self, gaps: Sequence[Gap]) -> str:
        places: dict[Link, list[vkscope.Instruction]] = {}
        for gap in gaps:
            places.setdefault(gap.link, []).extend([gap.at] if gap.at else [])
        if Link.SYNCHRONIZATION in places:
            return self._synchronization(places)
        if self._language is Language.WGSL and not self._has_a_way_in_wgsl(gaps):
            return _NO_WAY_IN_WGSL
        if self._earlier.instruction in places.get(Link.RELEASE, ()):
            later = self._later.verb
            return f"a relaxed atomic is ordered only with other atomics: make the {later} one too"
        return "; ".join(self._on(link, at) for link, at in places.items())

    def _has_a_way_in_wgsl(self, gaps: Sequence[Gap]) -> bool:
        if any(gap.link is Link.REFERENCE for gap in gaps):
            return True
        is_at_barriers = all(gap.at and gap.at.opname == "OpControlBarrier" for gap in gaps)
        return self._distance < Scope.DEVICE and is_at_barriers

    def _on(self, link: Link, at: Sequence[vkscope.Instruction]) -> str:
        earlier, later = self._earlier.verb, self._later.verb
        which, scope = _names(at), self._scope
        match link:
            case Link.ATOMIC_SCOPE:
                return f"an atomic's scope leaves out the other invocation: give both {scope}"
            case Link.REFERENCE:
                return "nothing in a shader orders two descriptors of one memory: use only one"
            case Link.NON_PRIVATE:
                return self._non_private()
            case Link.STORAGE_CLASS:
                return f"{which} must order {self._unordered(at)} too: {self._add_class(at)}"
            case Link.SCOPE:
                return f"the scope of {which} leaves out the other invocation: {self._widen(at)}"
            case Link.RELEASE:
                return f"nothing releases the {earlier}: {self._add('Release', 'before', which)}"
            case Link.ACQUIRE:
                return f"nothing acquires for the {later}: {self._add('Acquire', 'after', which)}"
            case Link.AVAILABILITY:
                how = self._hand_over(_AVAILABLE)
                return f"the {earlier} is not made available to the other invocation: {how}"
            case Link.VISIBILITY:
                how = self._hand_over(_VISIBLE)
                return f"the {earlier} is not made visible to the {later}: {how}"
            case _:
                how = self._hand_over(_AVAILABLE, _VISIBLE)
                return f"the {earlier} is neither made available nor made visible: {how}"

    @property
    def _scope(self) -> str:
        name = _SCOPES[self._distance]
        if self._distance is Scope.DEVICE and not self._shader.has_vulkan_memory_model:
            name = "Device"
        return f"gl_Scope{name}" if self._language is Language.GLSL else f"{name} scope"

    @property
    def _fence(self) -> str:
        if self._language is Language.WGSL:
            return self._spelling.barriers[self._class]
        return self._spelling.fences[self._class]

    def _add(self, semantics: str, side: str, which: str) -> str:
        if not self._shader.has_vulkan_memory_model:
            return f"put {self._fence} {side} {which}"
        if self._language is not Language.GLSL:
            return f"give {which} {semantics} and {_SPIRV_CLASSES[self._class]}, at {self._scope}"
        classes = _GLSL_CLASSES[self._class]
        return f"give {which} gl_Semantics{semantics} and {classes}, at {self._scope}"

    def _synchronization(self, links: Container[Link]) -> str:
        earlier, later = self._earlier, self._later
        if self._distance is Scope.DEVICE and self._could_signal():
            return (
                f"no atomic joins them: before the {later.verb}, its invocation or one that it "
                f"meets at a barrier must read a value that was set after the {earlier.verb}"
            )
        if self._distance is Scope.DEVICE:
            return "barriers do not order workgroups: use atomics, or a dispatch for each step"
        if earlier.instruction is later.instruction:
            return _ONE_WRITER + (_EQUAL_VALUES if later.verb == "write" else "")
        first, second = (wording.line_of(each.instruction) for each in (earlier, later))
        if first == second:
            first, second = f"the {earlier.verb}", f"the {later.verb}"
        elif later.instruction.position < earlier.instruction.position:
            second += " on the next pass"
        barrier = self._spelling.barriers[self._class]
        advice = f"a {barrier} between {first} and {second} would order them"
        if Link.REFERENCE in links:
            advice += ", if both used one descriptor"
        elif Link.NON_PRIVATE in links:
            advice += f", if the variable were {self._coherent}"
        return advice

    def _could_signal(self) -> bool:
        """Whether the shader has atomics between workgroups, and something to release with."""
        atomics = (each for each in self._shader.instructions if each.atomic_operation)
        asked = filter(None, (each.synchronization for each in self._shader.instructions))
        return any(each.segment is not Segment.SHARED for each in atomics) and any(
            each.scope is Scope.DEVICE and each.semantics & Semantics.RELEASES for each in asked
        )

    @property
    def _coherent(self) -> str:
        if self._language is Language.SPIRV and self._shader.has_vulkan_memory_model:
            return "NonPrivate, with MakeAvailable and MakeVisible, at each access"
        return self._spelling.coherent or "atomic"

    def _non_private(self) -> str:
        ends = [each.verb for each in (self._earlier, self._later) if each.manner.is_private]
        which = "both accesses are" if len(ends) == 2 else f"the {ends[0]} is"
        why = f"{which} private, which no barrier or atomic orders"
        if not self._shader.has_vulkan_memory_model:
            why = "the memory is not coherent, so each invocation may use its own cached copy"
        return f"{why}: declare the variable {self._coherent}"

    def _unordered(self, at: Sequence[vkscope.Instruction]) -> str:
        return _NOUNS[self._class] if self._lacks_own_class(at) else "the atomic's memory"

    def _lacks_own_class(self, at: Sequence[vkscope.Instruction]) -> bool:
        flag = SEMANTICS_OF[self._class]
        asked = (each.synchronization for each in at)
        return not at or any(each and flag not in each.semantics for each in asked)

    def _add_class(self, at: Sequence[vkscope.Instruction]) -> str:
        is_barrier = bool(at) and all(each.opname == "OpControlBarrier" for each in at)
        is_atomic = any(each.atomic_operation for each in at)
        if not self._lacks_own_class(at):
            everything = {Language.GLSL: "memoryBarrier()", Language.SPIRV: "its storage class"}
            return f"use {everything.get(self._language, 'AllMemoryBarrier()')}"
        if self._language is Language.SPIRV:
            return f"add {_SPIRV_CLASSES[self._class]} to the semantics"
        if self._language is Language.GLSL and (is_atomic or self._is_explicit_glsl):
            form = "with controlBarrier(), " if is_barrier else ""
            return f"{form}add {_GLSL_CLASSES[self._class]} to the storage semantics"
        if not is_barrier:
            return f"add {self._fence}"
        if self._language is Language.GLSL:
            return f"put {self._fence} before it"
        return f"add {self._spelling.barriers[self._class]}"

    def _widen(self, at: Sequence[vkscope.Instruction]) -> str:
        is_explicit = self._is_explicit_glsl or self._language is Language.SPIRV
        if is_explicit or any(each.atomic_operation for each in at):
            return f"use {self._scope}"
        return f"use {self._fence}"

    def _hand_over(self, *additions: str) -> str:
        if not self._shader.has_vulkan_memory_model:
            return f"declare the variable {self._coherent}"
        if self._language is not Language.GLSL:
            return f"add {' and '.join(additions)} or the access, at {self._scope}"
        qualifier = f"{_SCOPES[self._distance].lower()}coherent"
        semantics = " and ".join(f"gl_Semantics{each}" for each in additions)
        return f"declare the variable {qualifier}, or add {semantics}, at {self._scope}"


def _names(instructions: Sequence[vkscope.Instruction]) -> str:
    def name(instruction: vkscope.Instruction) -> str:
        noun = "atomic" if instruction.atomic_operation else "barrier"
        line = wording.site("", instruction).line
        return f"the {noun} at line {line}" if line else f"the {noun}"

    return " and ".join(dict.fromkeys(map(name, instructions))) or "the atomic or barrier"
