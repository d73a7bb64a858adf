"""A compute pipeline: the way into the engine."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native.executable import Job
from vkscope.runtime.observation.events import Events
from vkscope.runtime.pipelines import variants
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.pipelines.stage import ShaderStage, StageSource


class ComputePipeline(Pipeline):
    bind_point = BindPoint.COMPUTE

    def __init__(
        self,
        module: Module,
        entry_point: str,
        *,
        specialization: Mapping[int, bytes],
        settings: Settings,
        subgroup_size: int | None = None,
        capabilities: frozenset[str] | None = None,
    ) -> None:
        super().__init__()
        module.require(capabilities)
        self._timeout = settings.timeout
        source = StageSource(module, entry_point, specialization)
        self.stage = ShaderStage(
            self, Stage.COMPUTE, source, settings, subgroup_size or settings.subgroup_size
        )
        self.stages, self.bindings = [self.stage], self.stage.bindings

    def job(self, launch: Launch) -> Job | None:
        """The dispatch as native code takes it, with no tool watching, if it has been compiled."""
        engines, launch = variants.select(self.stage, launch)
        if not (compiled := engines.compiled):
            return None
        # In a list, its last messages would wait for the list's end, behind later ones.
        return None if compiled.binary.printers else Job(compiled, launch, self)

    def dispatch(self, launch: Launch, events: Events | None = None) -> None:
        observed = self.stage.observed(events) if events and events.watches_shaders else None
        with Watchdog(self, self._timeout, launch.checkpoint) as watchdog:
            if observed:
                observed.run(launch, watchdog, partial(variants.select, self.stage))
            else:
                engines, launch = variants.select(self.stage, launch)
                engines.run(launch, watchdog)
