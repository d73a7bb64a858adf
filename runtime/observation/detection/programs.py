"""Makes a shader's checked programs. With the code in the cache, that waits for a first fault."""

from __future__ import annotations

import contextvars
import math
from collections.abc import Callable, Container, Hashable
from functools import partial
from typing import Protocol

from vkscope.runtime.compiler.detection.guards import GuardNotes, see_through_guards
from vkscope.runtime.compiler.detection.not_finite import track_not_finite
from vkscope.runtime.compiler.detection.passes import detection_passes, shuffles
from vkscope.runtime.compiler.detection.plan import Check, Facts, Needs, Plan, Variant
from vkscope.runtime.compiler.ir.definedness import track_definedness
from vkscope.runtime.compiler.ir.passes import Passes
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.lowering import shader as lowering
from vkscope.runtime.compiler.lowering.context import Probes
from vkscope.runtime.compiler.spirv.guards import Guards, guards_of
from vkscope.runtime.compiler.spirv.language import Language
from vkscope.runtime.engines.choice import Engines
from vkscope.runtime.engines.code_cache import Plain
from vkscope.runtime.engines.image_expansion import expand_images
from vkscope.runtime.observation.views import memory_model
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.resources.descriptors.image_tables import ImageBinding

Images = tuple[ImageBinding, ...]


class Stage(Protocol):
    """What makes and keeps one shader's programs."""

    @property
    def reflection(self) -> Reflection: ...
    def prepare(
        self, program: Program, tools_passes: Passes, *, has_tests: bool = False
    ) -> Program: ...
    def variant(self, key: Hashable, build: Callable[[], Program]) -> Engines: ...
    def remembered(self, key: Hashable, compute: Callable[[], Plain]) -> Plain: ...


def lower_again(reflection: Reflection, probes: Probes) -> lowering.Shader:
    lowered = reflection.lowered
    source = lowered.module, lowered.entry_point, lowered.specialization
    return lowering.lower(*source, lowered.subgroup_size, probes, lowered.stage)


def _facts(reflection: Reflection) -> Facts:
    lowered = reflection.lowered
    incoherent = {
        each.position
        for each in reflection.instructions
        if any(
            x.scope < memory_model.Scope.WORKGROUP for x in memory_model.coherence(reflection, each)
        )
    }
    model, width = lowered.module.has_vulkan_memory_model, math.prod(lowered.local_size)
    return Facts(lowered.stage, width, lowered.subgroup_size, model, incoherent)


class Built:
    """A program with the checks of a variant, and whatever `probes` insert."""

    def __init__(
        self,
        stage: Stage,
        variant: Variant,
        images: Images,
        probes: Probes,
        watched: Container[int],
    ) -> None:
        reflection, self.plan = stage.reflection, Plan(variant)
        guards, has_tags = guards_of(reflection.module), Check.UNDEFINED in variant.checks
        self.plan.waits_for_use = has_tags and reflection.module.language is Language.WGSL
        notes = GuardNotes(probes, guards, has_tags=has_tags)
        self.lowered = lower_again(reflection, notes)
        program, facts = self.lowered.program, _facts(reflection)
        expand = partial(expand_images, bindings=images, only_needed_texels=True)
        passes = dict(detection_passes(program, self.plan, facts, expand))
        if guards != Guards():
            passes = {
                "guards": partial(see_through_guards, plan=self.plan, guards=guards),
                **passes,
            }
        if notes.tracks_definedness:
            origins = {each for each in reflection.instructions if each.position in watched}
            passes["definedness"] = partial(
                track_definedness,
                watched=origins | shuffles(program),
                subgroup_size=facts.subgroup_size,
            )
        if Check.NOT_FINITE in variant.checks:
            passes["not finite"] = partial(track_not_finite, plan=self.plan, facts=facts)
        self.program = stage.prepare(program, passes, has_tests=True)


class Checked:
    """One variant, with no calls inserted, for either engine."""

    def __init__(self, stage: Stage, variant: Variant, images: Images) -> None:
        self._stage, self._variant, self._images = stage, variant, images
        self._plan: Plan | None = None
        self._program: Program | None = None  # until the engines take it
        key = "checked", variant, images
        self.needs = Needs.from_plain(stage.remembered(key, lambda: self._build()[0].needs.plain()))
        self.engines = stage.variant(key, self._take_program)

    def _build(self) -> tuple[Plan, Program]:
        built = Built(self._stage, self._variant, self._images, Probes(), ())
        self._plan, self._program = built.plan, built.program
        return built.plan, built.program

    def _take_program(self) -> Program:
        """It is large, and the engines drop it once they have its code."""
        program, self._program = self._program or self._build()[1], None
        return program

    def plan(self) -> Plan:
        """Not under the dispatch's watchdog: its faults are read even after it is abandoned."""
        return self._plan or contextvars.Context().run(self._build)[0]
