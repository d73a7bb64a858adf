"""A compute shader on NumPy arrays, with no Vulkan in between.

It is the driver's own pipeline, memory and events, so plugins see what they would in an
application. The `VKSCOPE_*` variables give the defaults.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from numbers import Integral
from types import TracebackType
from typing import Any, Self

from vkscope.kernel import constants, loading
from vkscope.kernel.arguments import Arguments
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.settings import OPTIONS, Settings
from vkscope.runtime.base.watchdog import Located, Watchdog
from vkscope.runtime.capabilities.limits import MAX_WORKGROUP_COUNT
from vkscope.runtime.commands.dispatch import Dispatch
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.plugins import registry, spelling
from vkscope.runtime.observation.plugins.interface import Plugin
from vkscope.runtime.observation.plugins.registry import CallersRegistry
from vkscope.runtime.observation.views.invocations import Workgroup
from vkscope.runtime.observation.views.shader import Shader
from vkscope.runtime.pipelines.compute import ComputePipeline

Groups = int | Sequence[int]


class Kernel:
    """`source` is a file's path, a shader or assembly as text, or SPIR-V as bytes."""

    def __init__(
        self,
        source: loading.Source,
        *,
        entry_point: str | None = None,
        specialization: Mapping[Any, object] | None = None,
        defines: Mapping[str, object] | None = None,
        plugins: Iterable[Plugin] | None = None,
        subgroup_size: int | None = None,
        timeout: float | None = None,
        optimize: bool | None = None,
    ) -> None:
        settings = _settings(subgroup_size=subgroup_size, timeout=timeout, optimize=optimize)
        options = loading.Options(entry_point, defines or {}, specialization or {})
        loaded = loading.load(source, options)
        module = Module(loaded.code)
        self._pipeline = ComputePipeline(
            module,
            entry_point or _only_entry_point(module),
            specialization=constants.specialization(module, loaded.specialization),
            settings=settings,
        )
        self._pipeline.name = loaded.name
        enclosing = registry.load(settings.plugins, settings.plugin_path)
        self._plugins = CallersRegistry(_checked(() if plugins is None else plugins), enclosing)
        self._events = Events(settings, self._plugins)
        self._events.close()  # Nothing is ever mapped, so no last look is owed.

    @property
    def shader(self) -> Shader:
        return self._pipeline.stage.shader

    def dispatch(
        self,
        *arrays: Any,
        groups: Groups = 1,
        push: Any = None,
        bindings: Mapping[Any, Any] | None = None,
        **named: Any,
    ) -> None:
        """Run it. `arrays` are set 0's bindings from 0, and they change in place."""
        with self._launch(groups, push, arrays, bindings, named) as launch:
            self._pipeline.dispatch(launch, self._events)

    def start(
        self,
        *arrays: Any,
        groups: Groups = 1,
        push: Any = None,
        bindings: Mapping[Any, Any] | None = None,
        **named: Any,
    ) -> Run:
        """Like `dispatch`, but stops before the first instruction, so that it can be stepped."""

        def workgroups() -> Generator[Workgroup, None, None]:
            observed = self._pipeline.stage.observed(self._events, stepping=True)
            with self._launch(groups, push, arrays, bindings, named) as launch:
                yield from observed.workgroups(launch, _Patient(self, None, launch.checkpoint))

        return Run(workgroups())

    def close(self) -> None:
        """Close the plugins that it was given."""
        self._plugins.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kernel of {self._pipeline}>"

    @contextmanager
    def _launch(
        self,
        groups: Groups,
        push: Any,
        arrays: Sequence[Any],
        bindings: Mapping[Any, Any] | None,
        named: Mapping[str, Any],
    ) -> Iterator[Launch]:
        given: list[tuple[object, Any]] = [*enumerate(arrays), *(bindings or {}).items()]
        events = self._events
        with closing(Arguments(self._pipeline.stage, events)) as arguments:
            launch = Launch(
                _counts(groups),
                descriptors=arguments.descriptors([*given, *named.items()]),
                push_constants=arguments.push_constants(push),
                addresses=arguments.addresses,
            )
            events.command_begin(Dispatch)
            try:
                yield launch
            finally:
                events.command_complete(Dispatch)


class Run:
    """A dispatch that advances only when told to. Its workgroups run one after another."""

    def __init__(self, workgroups: Generator[Workgroup, None, None]) -> None:
        self._workgroups = workgroups
        self.workgroup: Workgroup | None = next(workgroups, None)  # None once all have finished

    def __iter__(self) -> Iterator[Workgroup]:
        """This workgroup and the later ones. Moving on finishes the one in hand."""
        while self.workgroup:
            yield self.workgroup
            self.workgroup = None  # and so it stays, if finishing raises
            self.workgroup = next(self._workgroups, None)

    def finish(self) -> None:
        for _ in self:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Finishes it, or after an exception abandons it."""
        with closing(self._workgroups):
            if error is None:
                self.finish()
        self.workgroup = None


class _Patient(Watchdog):
    """Whoever steps sets the pace: there is no timeout and no progress line."""

    def poll(self, loop: Located | None) -> None:
        pass


def _settings(**chosen: object) -> Settings:
    values: dict[str, Any] = {}
    for option in OPTIONS:
        if (value := chosen.get(option.name)) is not None:
            try:
                values[option.name] = option.syntax.parse(str(value))
            except (KeyError, ValueError):
                expected = option.syntax.expected
                raise InvalidUsageError(
                    f"{option.name} must be {expected}, not {value!r}"
                ) from None
    settings = replace(Settings.from_environment(), **values)
    if settings.device_profile and "subgroup_size" not in values:
        from vkscope.icd.profiles import imitation

        return replace(settings, subgroup_size=imitation.describe(settings).record["subgroupSize"])
    return settings


def _only_entry_point(module: Module) -> str:
    names = [each.name for each in module.entry_points if each.model == "GLCompute"]
    return names[0] if len(names) == 1 else "main"


def _checked(plugins: Iterable[Plugin]) -> list[Plugin]:
    listed = list(plugins) if isinstance(plugins, Iterable) else None
    if listed is None or not all(isinstance(each, Plugin) for each in listed):
        raise InvalidUsageError(f"plugins must be a list of Plugin instances, not {plugins!r}")
    for plugin in listed:
        if fault := spelling.never_called(type(plugin)):
            raise InvalidUsageError(fault)
    return listed


def _counts(groups: Groups) -> tuple[int, int, int]:
    counts = list(groups) if isinstance(groups, Iterable) else [groups]
    if not 0 < len(counts) <= 3 or not all(
        isinstance(count, Integral) and 0 <= int(count) <= limit
        for count, limit in zip(counts, MAX_WORKGROUP_COUNT, strict=False)
    ):
        raise InvalidUsageError(
            f"groups must be one to three whole numbers up to {MAX_WORKGROUP_COUNT}, not {groups!r}"
        )
    x, y, z, *_ = *map(int, counts), 1, 1
    return x, y, z
