"""Which program a dispatch runs: there is one for each set of bound formats and samplers."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from vkscope.runtime.engines.choice import Engines
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.stage import ShaderStage
from vkscope.runtime.resources.descriptors.image_tables import ImageBinding, images_as_buffers

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.passes import Passes
    from vkscope.runtime.compiler.ir.program import Program

# An instruction is expanded for each pair of a view's kind and a sampler's.
_MOST_KINDS = 64
# Beyond this, an application is probably changing a sampler's numbers with each dispatch.
_MOST_VARIANTS = 128


def select(stage: ShaderStage, launch: Launch) -> tuple[Engines, Launch]:
    """The variant and the launch that it takes. Both hold until a descriptor changes."""
    selected = expanded(stage, launch, {}) if stage.has_images else None
    return selected or (stage.plain, launch)


def expanded(stage: ShaderStage, launch: Launch, passes: Passes) -> tuple[Engines, Launch] | None:
    """A variant with no image instructions, unless these images are best left to the interpreter.

    It has been through `passes` too, whose names must say all that they do.
    """
    bindings: tuple[ImageBinding, ...] = ()  # There are also none if every image is null.
    if stage.has_images:
        bindings, descriptors = images_as_buffers(launch.descriptors)
        launch = replace(launch, descriptors=descriptors)
    key = "images", bindings, *passes
    has_room = key in stage.variants or len(stage.variants) < _MOST_VARIANTS
    if not (has_room and _repays_expanding(bindings)):
        return None
    return stage.variant(key, partial(_build, stage, bindings, passes), is_dispatched=True), launch


def _build(stage: ShaderStage, bindings: tuple[ImageBinding, ...], passes: Passes) -> Program:
    from vkscope.runtime.engines.image_expansion import expand_images

    images = partial(expand_images, bindings=bindings)
    return stage.prepare(stage.lowered.program, {"images": images, **passes})


def _repays_expanding(bindings: tuple[ImageBinding, ...]) -> bool:
    """Compressed texels are decoded by NumPy alone, so their programs could not be compiled."""
    with_views = [each for each in bindings if any(kind.view for kind in each.kinds)]
    samplers = [each for each in bindings if each not in with_views]
    if any(x.view and x.view.format.compression for each in with_views for x in each.kinds):
        return False
    most = [max((len(x.kinds) for x in group), default=1) for group in (with_views, samplers)]
    return math.prod(most) <= _MOST_KINDS
