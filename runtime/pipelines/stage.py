"""One shader of a pipeline, and the one path from its SPIR-V to any engine.

It is lowered at creation, which is what finds a bad shader, unless the cache knows it to be good.
The rest waits for its first run. So do the imports: code from the cache needs no compiler.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.compiler.ir.stages import Stage
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines import choice
from vkscope.runtime.engines.choice import Engines, Recipe
from vkscope.runtime.engines.code_cache import CacheEntry, Plain
from vkscope.runtime.observation.events import Events

if TYPE_CHECKING:
    from vkscope.runtime.compiler.ir.passes import Passes
    from vkscope.runtime.compiler.ir.program import Program
    from vkscope.runtime.compiler.lowering.shader import Shader as Lowered
    from vkscope.runtime.engines.stage_expansion import Columns
    from vkscope.runtime.observation.probes.observed import ObservedShader
    from vkscope.runtime.observation.views.reflection import Reflection
    from vkscope.runtime.observation.views.requests import Requests
    from vkscope.runtime.observation.views.shader import Shader


@frozen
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
        self._observed: dict[bool, ObservedShader] = {}
        self._stage, self._source, self._subgroup_size = stage, source, subgroup_size
        self._variants: dict[Hashable, Engines] = {}
        choice.require(settings.engine)
        # Whoever asks to see the IR wants it made.
        self._entry = CacheEntry.root(None if settings.print_ir else settings.cache).under(
            hashlib.sha256(source.module.code).digest(),
            stage,
            source.entry_point,
            sorted(source.specialization.items()),
            subgroup_size,
            settings.optimize,
            settings.verify_ir,
        )
        # The other stages are lowered in any case.
        self._facts = self._entry if stage is Stage.COMPUTE else CacheEntry.root(None)
        self._local_size, self.bindings, self.has_images = self._facts.remembered(self._interface)

    def _interface(self) -> tuple[tuple[int, int, int], frozenset[tuple[int, int]], bool]:
        from vkscope.runtime.compiler.ir.details import ImageAccess

        lowered = self.lowered
        has_images = any(isinstance(x.detail, ImageAccess) for x in lowered.program.instructions)
        return lowered.local_size, lowered.bindings, has_images

    @property
    def module(self) -> Module:
        return self._source.module

    @cached_property
    def lowered(self) -> Lowered:
        from vkscope.runtime.compiler.lowering.shader import lower

        module, entry_point = self._source.module, self._source.entry_point
        specialization = self._source.specialization
        return lower(module, entry_point, specialization, self._subgroup_size, stage=self._stage)

    @cached_property
    def reflection(self) -> Reflection:
        from vkscope.runtime.observation.views.reflection import Reflection

        return Reflection(self.lowered)

    @cached_property
    def _requests(self) -> Requests:
        from vkscope.runtime.observation.views.requests import Requests

        return Requests()

    @cached_property
    def shader(self) -> Shader:
        """As tools see it."""
        from vkscope.runtime.observation.views.shader import Shader

        return Shader(self._pipeline, self.reflection, self._requests)

    def program(self) -> Program:
        """What an engine runs while no tool is watching."""
        return self.prepare(self.lowered.program, {})

    @cached_property
    def columns(self) -> Columns | None:
        """The interface of a vertex or fragment shader that is best run as a dispatch."""
        from vkscope.runtime.engines.stage_expansion import columns_if_worth_compiling

        if self._settings.engine is Engine.INTERPRETER:
            return None
        return columns_if_worth_compiling(self.lowered.program)

    def variant(
        self, key: Hashable, build: Callable[[], Program], *, is_dispatched: bool = False
    ) -> Engines:
        """Runs the program that `build` makes from this shader, finishing with `prepare`.

        `key` holds all else that the program depends on, in a form that `CacheEntry.under` takes.
        `build` is called once at most, and not at all if the cache has the variant's code. So the
        program must hold no address or other fact of this process. A vertex or fragment shader's
        can be compiled only if it `is_dispatched`, and so has no instruction of those stages left.
        """
        if key not in self._variants:
            can_compile = is_dispatched or self._stage is Stage.COMPUTE
            entry = self._entry.under("code", key) if can_compile else None
            recipe = Recipe(build, self._local_size, self._subgroup_size, entry)
            self._variants[key] = Engines(self._pipeline, recipe, self._settings)
        return self._variants[key]

    @property
    def variants(self) -> Collection[Hashable]:
        """The keys of those asked for so far."""
        return self._variants.keys()

    def remembered(self, key: Hashable, compute: Callable[[], Plain]) -> Plain:
        """A fact about this shader, from the cache on disk if it is there."""
        return self._facts.under("fact", key).remembered(compute)

    def observed(self, events: Events, *, stepping: bool = False) -> ObservedShader:
        """Plugins instrument it once, however many ways it is then run. It has one device."""
        from vkscope.runtime.observation.probes.observed import ObservedShader

        if not self._observed:
            for plugin in events.plugins.subscribers("instrument"):
                with self._requests.open_to(plugin):
                    events.plugins.invoke(plugin, "instrument", plugin.instrument, self.shader)
        if stepping not in self._observed:
            self._observed[stepping] = ObservedShader(
                self.shader, self, self._requests, events, stepping=stepping
            )
        return self._observed[stepping]

    def runner(self, events: Events | None) -> ObservedShader | Engines:
        if events and events.watches_shaders:
            return self.observed(events)
        return self.plain

    @cached_property
    def plain(self) -> Engines:
        return self.variant((), self.program)

    @property
    def engine(self) -> Engine | None:
        """The slowest that runs any variant. None until it has run with no tool watching."""
        engines = {each.engine for each in self._variants.values()}
        return Engine.INTERPRETER if Engine.INTERPRETER in engines else next(iter(engines), None)

    def prepare(
        self, program: Program, tools_passes: Passes, *, has_tests: bool = False
    ) -> Program:
        """Runs these passes, and then the optimiser."""
        from vkscope.runtime.compiler.ir.preparation import prepare

        subject = f"{self.lowered.stage} shader of {self._pipeline}"
        return prepare(program, tools_passes, self._settings, subject, has_tests=has_tests)
