"""Keys that findings in a shader share when one change would probably mend them all.

They mean the same in every process. A finding is suppressed by its own lines before it is merged.
"""

from __future__ import annotations

import hashlib

import vkscope
from vkscope.tools.check import wording

_DIGITS = 16


def key(shader: vkscope.Shader, *facts: object) -> str:
    return hashlib.sha256(shader.code + repr(facts).encode()).hexdigest()[:_DIGITS]


def of_fault(fault: vkscope.Fault) -> tuple[str, ...]:
    shader = fault.dispatch.shader
    match fault:
        case vkscope.StrayAccess():
            return _of_stray_access(fault)
        case vkscope.UndefinedValue(source=source):
            line = source.instruction and wording.site("", source.instruction)
            origin = source.symbol and source.symbol.id, line, source.result_id, source.cause
            return (key(source.shader, "origin", *origin),)
        case vkscope.NotFinite():
            return (key(shader, "maker", fault.maker.position),)
        case vkscope.Divergence():
            return (key(shader, "parted", wording.scene(fault)),)
    return ()


def _of_stray_access(fault: vkscope.StrayAccess) -> tuple[str, ...]:
    """Like accesses to one variable, and all that begin to stray at one invocation."""
    shader, target, keys = fault.dispatch.shader, fault.target, []
    if target.symbol:
        length = fault.overrun and fault.overrun[1]
        keys.append(key(shader, "strays", target.symbol.id, target.kind, length))
    if fault.workgroup or fault.local_index:  # Unrelated faults begin at the very first.
        keys.append(key(shader, "begins", wording.scene(fault), fault.local_index))
    return tuple(keys)
