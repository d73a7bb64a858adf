"""Keys that findings in a shader share when one change would probably mend them all.

They mean the same in every process. A finding is suppressed by its own lines before it is merged.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import vkscope
from vkscope import Scope
from vkscope.tools.check import wording
from vkscope.tools.check.memory_model.advice import End
from vkscope.tools.check.memory_model.diagnosis import Gap
from vkscope.tools.check.sites import AccessSite

_DIGITS = 16


def _key(shader: vkscope.Shader, *facts: object) -> str:
    return hashlib.sha256(shader.code + repr(facts).encode()).hexdigest()[:_DIGITS]


def of_fault(fault: vkscope.Fault) -> tuple[str, ...]:
    shader = fault.dispatch.shader
    match fault:
        case vkscope.StrayAccess():
            return _of_stray_access(fault)
        case vkscope.UndefinedValue(source=source):
            line = source.instruction and wording.site("", source.instruction)
            origin = source.symbol and source.symbol.id, line, source.result_id, source.cause
            return (_key(source.shader, "origin", *origin),)
        case vkscope.NotFinite():
            return (_key(shader, "maker", fault.maker.position),)
        case vkscope.Divergence():
            return (_key(shader, "parted", wording.scene(fault)),)
    return ()


def _of_stray_access(fault: vkscope.StrayAccess) -> tuple[str, ...]:
    """Like accesses to one variable, and all that begin to stray at one invocation."""
    shader, target, keys = fault.dispatch.shader, fault.target, []
    if target.symbol:
        length = fault.overrun and fault.overrun[1]
        keys.append(_key(shader, "strays", target.symbol.id, target.kind, length))
    if fault.workgroup or fault.local_index:  # Unrelated faults begin at the very first.
        keys.append(_key(shader, "begins", wording.scene(fault), fault.local_index))
    return tuple(keys)


def of_race(earlier: End, later: End, distance: Scope, gaps: Sequence[Gap]) -> tuple[str, ...]:
    """A barrier after the earlier line orders all that follow it, and likewise before the later."""
    shader = later.instruction.function.shader
    links = sorted({each.link.name for each in gaps})
    lack = later.manner.storage_class, distance is Scope.DEVICE, links
    if earlier.instruction is later.instruction:
        symbol = AccessSite(later.instruction, later.instruction.addresses[0]).symbol
        return (_key(shader, "itself", symbol and symbol.id, *lack),)
    return (
        _key(shader, "after", wording.site(earlier.verb, earlier.instruction), *lack),
        _key(shader, "before", wording.site(later.verb, later.instruction), *lack),
    )
