"""One shader of a pipeline, and the one path from its SPIR-V to any engine.

It is lowered at creation, which is what finds a bad shader. The rest waits for its first run.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.compiler.ir.optimize import OPTIMIZER
from vkscope.runtime.compiler.ir.passes import Passes, run_passes
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.lowering.shader import lower
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.choice import Engines
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.probes.observed import ObservedShader
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.requests import Requests
from vkscope.runtime.observation.views.shader import Shader


@dataclass(frozen=True)
class StageSource:
    module: Module
    entry_point: str
    specialization: Mapping[int, bytes]


class ShaderStage:
    def __init__(
        self,
        pipeline: Named,
        stage: Stage,
        source: StageSource,
        settings: Settings,
        subgroup_size: int,
    ) -> None:
        self._pipeline, self._settings = pipeline, settings
        self._requests = Requests()
        self._observed: dict[bool, ObservedShader] = {}
        self._engines: Engines | None = None
        self.lowered = lower(
            source.module, source.entry_point, source.specialization, subgroup_size, stage=stage
        )

    @cached_property
    def reflection(self) -> Reflection:
        return Reflection(self.lowered)

    @cached_property
    def shader(self) -> Shader:
        """As tools see it."""
        return Shader(self._pipeline, self.reflection, self._requests)

    def program(self) -> Program:
        """What an engine runs while no tool is watching."""
        return self._prepare(self.lowered.program, {})

    def observed(self, events: Events, *, stepping: bool = False) -> ObservedShader:
        """Plugins instrument it once, however many ways it is then run. It has one device."""
        if not self._observed:
            for plugin in events.plugins.subscribers("instrument"):
                with self._requests.open_to(plugin):
                    events.plugins.invoke(plugin, "instrument", plugin.instrument, self.shader)
        if stepping not in self._observed:
            self._observed[stepping] = ObservedShader(
                self.shader,
                self.reflection,
                self._requests,
                events,
                self._prepare,
                stepping=stepping,
            )
        return self._observed[stepping]

    def runner(self, events: Events | None) -> ObservedShader | Engines:
        if events and events.watches_shaders:
            return self.observed(events)
        if self._engines is None:
            self._engines = Engines(self._pipeline, self.program(), self.lowered, self._settings)
        return self._engines

    @property
    def engine(self) -> Engine | None:
        """The one that runs it. None until it has run with no tool watching."""
        return self._engines.engine if self._engines else None

    def _prepare(self, program: Program, tools_passes: Passes) -> Program:
        passes = {**tools_passes, **(OPTIMIZER if self._settings.optimize else {})}
        subject = f"{self.lowered.stage} shader of {self._pipeline}"
        return run_passes(program, passes, self._settings, subject)
