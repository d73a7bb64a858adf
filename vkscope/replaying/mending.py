"""Puts another shader in a capture's place."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from vkscope.kernel import Kernel, loading
from vkscope.runtime.compiler.spirv.language import Language
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.tools.capture.model import Binding, CaptureError, Saved


def with_shader(saved: Saved, path: Path) -> Saved:
    described = saved.description
    code = loading.load(path, loading.Options(None, {}, {})).code
    names = [each.name for each in Module(code).entry_points if each.model == "GLCompute"]
    entry_point = names[0] if len(names) == 1 else described.entry_point
    shader = Kernel(code, entry_point=entry_point, specialization=described.constants).shader
    bindings = described.bindings
    if shader.language is Language.WGSL:
        bindings = _renumbered(bindings, shader.descriptor_types)
    # Another driver might crash on a binding that the layout lacks.
    captured = {(each.set, each.binding): each.type for each in bindings}
    for (number, binding), wanted in sorted(shader.descriptor_types.items()):
        held = captured.get((number, binding), "nothing")
        is_part = held == "COMBINED_IMAGE_SAMPLER" and wanted in ("SAMPLER", "SAMPLED_IMAGE")
        if held != wanted and not is_part:
            raise CaptureError(
                f"{path} needs {wanted} at set {number}, binding {binding}, "
                f"where the capture has {held}"
            )
    described = replace(described, entry_point=entry_point, bindings=bindings)
    return replace(saved, description=described, code=code)


def _renumbered(
    bindings: tuple[Binding, ...], used: Iterable[tuple[int, int]]
) -> tuple[Binding, ...]:
    """WebGPU's implementations close the gaps between a group's bindings, and keep their order."""
    slots = sorted(used)
    if [number for number, _ in slots] != [each.set for each in bindings]:
        return bindings
    return tuple(
        replace(x, binding=binding) for x, (_, binding) in zip(bindings, slots, strict=True)
    )
