"""Stores past an image, which the specification discards whatever the robustness.

A dispatch that is rounded up to whole workgroups may rely on that, and it still writes every texel.
If one is left unwritten, the discarded store was probably meant for it, and stays a finding.
"""

from __future__ import annotations

from collections.abc import Iterable

import vkscope
from vkscope import AccessType, Spans


def may_overhang(fault: vkscope.StrayAccess) -> bool:
    target = fault.target
    is_texel = target.coordinates is not None and not target.is_texel_buffer
    has_image = target.memory is not None and not fault.is_past_descriptors
    return target.kind == "store" and is_texel and has_image


def fills_its_images(fault: vkscope.StrayAccess, footprints: Iterable[vkscope.Footprint]) -> bool:
    """The fault stands for stores to any element of its array, so all that were written count."""
    target = fault.target
    assert target.symbol and target.symbol.binding
    written = Spans.union(
        each.spans for each in footprints if each.access is AccessType.SHADER_STORAGE_WRITE
    )
    return all(
        written.covers(each.address, each.size)
        for element, each in enumerate(fault.dispatch.bindings[target.symbol.binding])
        if each and (element == target.element or written & Spans.of(each.address, each.size))
    )
