"""Graphics pipelines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Space
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.stages import (
    DISCARDED,
    Sampling,
    Slot,
    Stage,
    StageInput,
    StageOutput,
)
from vkscope.runtime.pipelines.fixed_state import FixedState
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.pipelines.stage import ShaderStage, StageSource

_ON_QUADS = op.CROSS_LANE - {op.BARRIER}
_DECIDING_COVERAGE = frozenset({DISCARDED, Slot("FragDepth"), Slot("SampleMask")})


class GraphicsStage(ShaderStage):
    """Learns from its lowered program how the rasteriser has to treat it."""

    def __init__(
        self, pipeline: Named, stage: Stage, source: StageSource, settings: Settings
    ) -> None:
        super().__init__(pipeline, stage, source, settings, settings.subgroup_size)
        self.width = settings.subgroup_size
        code = self.lowered.program.instructions
        inputs = [each.detail for each in code if isinstance(each.detail, StageInput)]
        outputs = {
            x for each in code if isinstance(each.detail, StageOutput) for x in each.detail.slots
        }
        self.needs_quads = any(each.operation in _ON_QUADS for each in code)
        self.runs_per_sample = any(
            each.sampling is Sampling.SAMPLE or each.slot.place in ("SampleId", "SamplePosition")
            for each in inputs
        )
        self.asks_for_early_tests = self.lowered.has_early_tests
        self.has_side_effects = any(map(_has_side_effect, code))
        # Draws that run as one have one base vertex, and shade a vertex that they share once.
        self.tells_draws_apart = (
            self.has_side_effects
            or any(each.operation is op.PRINT for each in code)
            or any(each.slot.place == "BaseVertex" for each in inputs)
        )
        # Whether nothing could tell that the fragments which fail the tests were never shaded.
        self.allows_early_tests = (
            outputs.isdisjoint(_DECIDING_COVERAGE) and not self.has_side_effects
        )


def _has_side_effect(instruction: Instruction) -> bool:
    if instruction.operation is op.STORE:
        return instruction.access.region.space is not Space.PRIVATE
    return instruction.operation in (op.ATOMIC, op.IMAGE_WRITE, op.IMAGE_ATOMIC)


class GraphicsPipeline(Pipeline):
    bind_point = BindPoint.GRAPHICS

    def __init__(
        self,
        sources: Mapping[Stage, StageSource],
        state: FixedState,
        dynamic: frozenset[str],
        settings: Settings,
    ) -> None:
        """`dynamic` names the fields of `state` that come from the command buffer."""
        super().__init__()
        self._state, self._dynamic = state, dynamic
        stages = {
            stage: GraphicsStage(self, stage, each, settings) for stage, each in sources.items()
        }
        self.vertex, self.fragment = stages[Stage.VERTEX], stages.get(Stage.FRAGMENT)
        self.stages = [stage for stage in (self.vertex, self.fragment) if stage]
        self.bindings = frozenset(x for stage in self.stages for x in stage.lowered.bindings)

    def state(self, recorded: Mapping[str, Any]) -> FixedState:
        changes = {name: recorded[name] for name in self._dynamic if name in recorded}
        return replace(self._state, **changes) if changes else self._state
