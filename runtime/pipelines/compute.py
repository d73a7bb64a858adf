"""A compute pipeline: the way into the engine."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.commands.command_buffer import BindPoint
from vkscope.runtime.compiler.ir.optimize import optimize
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.lowering.shader import lower
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.launch import Launch

if TYPE_CHECKING:
    from vkscope.runtime.observation.events import Events
    from vkscope.runtime.observation.probes.observed import ObservedPipeline
    from vkscope.runtime.observation.views.shader import Shader


class ComputePipeline(Named):
    """Lowers at creation, which is what finds a bad shader; the rest waits for a dispatch."""

    kind = "pipeline"
    bind_point = BindPoint.COMPUTE
    push_size: int | None = None  # that of its layout, if it has one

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
        choice.require(settings.engine)
        self._settings = settings
        subgroup_size = subgroup_size or settings.subgroup_size
        self._shader = lower(module, entry_point, specialization, subgroup_size)
        self._observed: dict[bool, ObservedPipeline] = {}
        self.local_size = self._shader.local_size
        self.shared_size = self._shader.shared_size
        self.bindings = self._shader.bindings

    def program(self) -> Program:
        with np.errstate(all="ignore"):
            lowered = self._shader.program
            return optimize(lowered) if self._settings.optimize else lowered

    @cached_property
    def _engines(self) -> choice.Engines:
        return choice.Engines(self.program(), self._shader, self._settings)

    @cached_property
    def shader(self) -> "Shader":
        """As tools see it."""
        from vkscope.runtime.observation.views.shader import Shader

        return Shader(self, self._shader)

    @property
    def shaders(self) -> "tuple[Shader, ...]":
        return (self.shader,)

    def observed(self, events: "Events", *, stepping: bool = False) -> "ObservedPipeline":
        """As the plugins have instrumented it. A pipeline belongs to one device."""
        from vkscope.runtime.observation.probes.observed import ObservedPipeline

        if stepping not in self._observed:
            self._observed[stepping] = ObservedPipeline(
                self, self._shader, self._settings, events, stepping=stepping, shader=self.shader
            )
        return self._observed[stepping]

    def dispatch(self, launch: Launch) -> None:
        events = launch.events
        if not (events and events.watches_shaders):
            self._engines.run(self, launch)
            return
        executable = self.observed(events)
        with Watchdog(self, self._settings.timeout, launch.checkpoint) as watchdog:
            executable.run(launch, watchdog)
