"""Graphics pipelines, and the way into the engine for their two shaders."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.commands.command_buffer import BindPoint
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.optimize import optimize
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.stages import DISCARDED, Sampling, Slot, Stage
from vkscope.runtime.compiler.lowering.shader import lower
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.fixed_state import State

if TYPE_CHECKING:
    from vkscope.runtime.observation.probes.observed import ObservedPipeline
    from vkscope.runtime.observation.views.shader import Shader

_ON_QUADS = op.CROSS_LANE - {op.BARRIER}
_DECIDING_COVERAGE = frozenset({DISCARDED, Slot("FragDepth"), Slot("SampleMask")})


@dataclass(frozen=True)
class StageSource:
    module: Module
    entry_point: str
    specialization: Mapping[int, bytes]


class ShaderStage:
    """Lowers at creation, and learns from the result how the rasteriser has to treat it."""

    def __init__(
        self, pipeline: Named, stage: Stage, source: StageSource, settings: Settings
    ) -> None:
        self._pipeline, self._settings = pipeline, settings
        self._observed: ObservedPipeline | None = None
        self.width = settings.subgroup_size
        self._shader = shader = lower(
            source.module, source.entry_point, source.specialization, self.width, stage=stage
        )
        self.bindings = shader.bindings
        code = shader.program.instructions
        inputs = [each.detail for each in code if each.operation is op.STAGE_INPUT]
        outputs = {x for each in code if each.operation is op.STAGE_OUTPUT for x in each.detail}
        self.needs_quads = any(each.operation in _ON_QUADS for each in code)
        self.runs_per_sample = any(
            each.sampling is Sampling.SAMPLE or each.slot.place in ("SampleId", "SamplePosition")
            for each in inputs
        )
        self.asks_for_early_tests = shader.has_early_tests
        # Whether nothing could tell that the fragments which fail the tests were never shaded.
        self.allows_early_tests = outputs.isdisjoint(_DECIDING_COVERAGE) and not any(
            map(_has_side_effect, code)
        )

    @cached_property
    def _executable(self) -> Executable:
        program = self._shader.program
        with np.errstate(all="ignore"):
            program = optimize(program) if self._settings.optimize else program
        return Executable(program, self.width, self.width)

    @cached_property
    def shader(self) -> Shader:
        """As tools see it."""
        from vkscope.runtime.observation.views.shader import Shader

        return Shader(self._pipeline, self._shader)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        events = launch.events
        if not (events and events.watches_shaders):
            self._executable.run(launch, watchdog)
            return
        from vkscope.runtime.observation.probes.observed import ObservedPipeline

        if self._observed is None:
            self._observed = ObservedPipeline(
                self._pipeline, self._shader, self._settings, events, shader=self.shader
            )
        self._observed.run(launch, watchdog)


def _has_side_effect(instruction: Instruction) -> bool:
    if instruction.operation is op.STORE:
        return instruction.detail.region.space is not Space.PRIVATE
    return instruction.operation in (op.ATOMIC, op.IMAGE_WRITE, op.IMAGE_ATOMIC)


class GraphicsPipeline(Named):
    kind = "pipeline"
    bind_point = BindPoint.GRAPHICS
    push_size: int | None = None  # that of its layout, if it has one

    def __init__(
        self,
        sources: Mapping[Stage, StageSource],
        state: State,
        dynamic: frozenset[str],
        settings: Settings,
    ) -> None:
        """`dynamic` names the fields of `state` that come from the command buffer."""
        super().__init__()
        self._state, self._dynamic = state, dynamic
        stages = {
            stage: ShaderStage(self, stage, each, settings) for stage, each in sources.items()
        }
        self.vertex, self.fragment = stages[Stage.VERTEX], stages.get(Stage.FRAGMENT)
        self.bindings = frozenset(x for stage in stages.values() for x in stage.bindings)

    @property
    def shaders(self) -> tuple[Shader, ...]:
        return tuple(stage.shader for stage in (self.vertex, self.fragment) if stage)

    def state(self, recorded: Mapping[str, Any]) -> State:
        changes = {name: recorded[name] for name in self._dynamic if name in recorded}
        return replace(self._state, **changes) if changes else self._state
