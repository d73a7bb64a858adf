"""A shader under the eyes of plugins.

Inserted calls and the events of batches and invocations need the interpreter, and a program that is
lowered again with probes. Without them, a compute shader runs on either engine.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.base.workers import usable_cores
from vkscope.runtime.compiler.detection.plan import Plan, Variant
from vkscope.runtime.compiler.ir.definedness import track_definedness
from vkscope.runtime.compiler.ir.details import Region
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.ir.stages import Stage as ShaderStage
from vkscope.runtime.compiler.lowering.context import Probes
from vkscope.runtime.engines.choice import Engines
from vkscope.runtime.engines.image_expansion import expand_images
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.interpreter.repetition import EndlessError
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.detection.attempt import Outlet
from vkscope.runtime.observation.detection.binding import Bound
from vkscope.runtime.observation.detection.detected import DetectedShader
from vkscope.runtime.observation.detection.detectors import Detection, with_images_as_buffers
from vkscope.runtime.observation.detection.programs import Built, Images, Stage, lower_again
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.plugins.interface import PER_BATCH, PER_INVOCATION
from vkscope.runtime.observation.probes.counting import Counters, Counting
from vkscope.runtime.observation.probes.insertion import Inserted
from vkscope.runtime.observation.probes.observer import Observer
from vkscope.runtime.observation.probes.stepping import (
    Stepper,
    hands_over,
    instrument_every_instruction,
)
from vkscope.runtime.observation.views.execution import Batch, Dispatch
from vkscope.runtime.observation.views.invocations import Workgroup
from vkscope.runtime.observation.views.memories import BatchVariables
from vkscope.runtime.observation.views.memory import running_variables
from vkscope.runtime.observation.views.reachable import Reachable
from vkscope.runtime.observation.views.requests import Requests
from vkscope.runtime.observation.views.shader import Shader

# What runs a launch while no tool is watching, and the launch as that takes it.
Select = Callable[[Launch], tuple[Engines, Launch]]


@frozen
class _Probed:
    executable: Executable
    exposed: dict[int, Region]
    plan: Plan | None


class _Announcement:
    """Encloses a dispatch with its events."""

    def __init__(
        self, shader: Shader, launch: Launch, events: Events, detection: Detection | None
    ) -> None:
        self._plugins, self._detection = events.plugins, detection
        self._reachable = Reachable(launch, shader.symbols, events.view_of)
        self._dispatch = Dispatch(shader, launch, self._reachable, events.current_command())
        self._outer = running_variables.get(None)

    def __enter__(self) -> Outlet:
        running_variables.set(self._reachable.variable_at)
        try:
            self._plugins.send_from_shader("dispatch_begin", self._dispatch)
        except BaseException:
            running_variables.set(self._outer)
            raise
        return Outlet(self._dispatch, self._reachable)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._plugins.send_from_shader("dispatch_complete", self._dispatch)
            elif self._detection and isinstance(error, EndlessError):
                self._detection.send_endless(self._dispatch, error)
        finally:
            running_variables.set(self._outer)


class ObservedShader:
    """With `stepping`, or a plugin with a per-invocation callback, a batch is one workgroup."""

    def __init__(
        self, shader: Shader, stage: Stage, requests: Requests, events: Events, *, stepping: bool
    ) -> None:
        self._shader, self._stage, self._requests, self._events = shader, stage, requests, events
        self._stepping = stepping or any(map(events.plugins.wants, PER_INVOCATION))
        self._detection = Detection(shader, stage, requests, events) if requests.detectors else None
        self._detected = DetectedShader(self._detection) if self._detection else None
        self._counting = Counting(stage.reflection, requests) if requests.counts else None
        self._cores = usable_cores()
        self._counted: dict[Images, Engines] = {}
        self._needs_batches = (
            self._stepping
            or shader.stage is not ShaderStage.COMPUTE
            or any(map(events.plugins.wants, PER_BATCH))
            or bool(self._detection and self._detection.at_once)
            or bool(requests.detectors and requests.counts)  # Running again would count twice.
        )
        self._probed: dict[Hashable, _Probed] = {}

    def run(self, launch: Launch, watchdog: Watchdog, select: Select | None = None) -> None:
        with self._dispatch(launch) as outlet:
            if not (self._needs_batches or self._requests.needs_interpreter):
                if self._counting:
                    self._count(self._counting, outlet, launch, watchdog)
                    return
                if self._detected is None and select:
                    engines, selected = select(launch)
                    engines.run(selected, watchdog)
                    return
                if self._detected and self._detected.run(outlet, launch, watchdog):
                    return
            with closing(self._interpret(outlet, launch, watchdog)) as workgroups:
                for _ in workgroups:
                    pass

    def _count(
        self, counting: Counting, outlet: Outlet, launch: Launch, watchdog: Watchdog
    ) -> None:
        images, launch = with_images_as_buffers(launch)

        def build() -> Program:
            lowered = lower_again(self._stage.reflection, Counters(Probes(), counting))
            return self._stage.prepare(
                lowered.program, {"images": partial(expand_images, bindings=images)}
            )

        if images not in self._counted:
            self._counted[images] = self._stage.variant((counting.key, images), build)
        threads = min(self._cores, math.prod(launch.groups))
        with counting.running(launch, outlet.reachable, watchdog, threads) as counted:
            self._counted[images].run(counted, watchdog)

    def workgroups(self, launch: Launch, watchdog: Watchdog) -> Generator[Workgroup, None, None]:
        """Runs the dispatch. When stepping, it yields each workgroup before that has begun."""
        with self._dispatch(launch) as outlet:
            yield from self._interpret(outlet, launch, watchdog)

    def _dispatch(self, launch: Launch) -> _Announcement:
        return _Announcement(self._shader, launch, self._events, self._detection)

    def _interpret(
        self, outlet: Outlet, launch: Launch, watchdog: Watchdog
    ) -> Generator[Workgroup, None, None]:
        plugins = self._events.plugins
        with ExitStack() as stack:
            if counting := self._counting:
                running_counts = counting.running(launch, outlet.reachable, watchdog, 1)
                launch = stack.enter_context(running_counts)
            if self._detection:
                probed, launch = stack.enter_context(
                    self._checking(self._detection, outlet, launch)
                )
            else:
                probed = self._prepared(None, ())
            batches = stack.enter_context(closing(probed.executable.batches(launch, watchdog)))
            for running in batches:
                variables = BatchVariables(running, self._shader.symbols, probed.exposed)
                batch = Batch(outlet.dispatch, running, variables)
                running.observer = Observer(batch, variables, outlet.reachable)
                plugins.send_from_shader("batch_begin", batch)
                if self._stepping:
                    stepper = Stepper(running.observer, running, plugins)
                    running.observer = stepper
                    yield stepper.workgroup
                    stepper.workgroup.finish()
                # Even after the last step, a stage has its outputs to hand over.
                control.advance(running)
                plugins.send_from_shader("batch_complete", batch)

    @contextmanager
    def _checking(
        self, detection: Detection, outlet: Outlet, launch: Launch
    ) -> Iterator[tuple[_Probed, Launch]]:
        """It cannot be run again, so whoever might have to examine it does so from the start."""
        dispatch, bound = outlet.dispatch, Bound(detection.usage, launch)
        images, launch = with_images_as_buffers(launch)
        states = detection.with_states(dispatch, bound)
        probed = self._prepared(detection.variant(dispatch, bound, states), images)
        if probed.plan and not probed.plan.needs.is_exact and detection.examine():
            probed = self._prepared(detection.variant(dispatch, bound, states), images)
        assert probed.plan
        with detection.interpreting(outlet, bound, launch, probed.plan) as shadowed:
            yield probed, shadowed

    def _prepared(self, variant: Variant | None, images: Images) -> _Probed:
        if (variant, images) not in self._probed:
            probes, plan = self._probes(), None
            if variant:
                built = Built(self._stage, variant, images, probes, self._requests.watched)
                program, exposed, plan = built.program, dict(built.lowered.exposed), built.plan
            else:
                program, exposed = self._without_checks(probes)
            width = math.prod(self._shader.local_size)
            executable = Executable(program, width, self._shader.subgroup_size)
            most = 1 if self._stepping else max(1, self._requests.batch_limit // width)
            executable.batch_workgroups = min(executable.batch_workgroups, most)
            self._probed[variant, images] = _Probed(executable, exposed, plan)
        return self._probed[variant, images]

    def _probes(self) -> Probes:
        requests, paused = self._requests, self._shader.instructions if self._stepping else ()
        if self._stepping:
            instrument_every_instruction(self._shader, requests := requests.copy())
        probes = Inserted(
            self._stage.reflection,
            requests,
            self._events.plugins,
            {each.position for each in paused if hands_over(each)},
            {each.position for each in paused if not hands_over(each)},
        )
        probes.exposes_memory |= self._stepping
        return Counters(probes, self._counting) if self._counting else probes

    def _without_checks(self, probes: Probes) -> tuple[Program, dict[int, Region]]:
        reflection, passes = self._stage.reflection, {}
        lowered = reflection.lowered
        if self._stepping or self._counting or self._requests.needs_interpreter:
            lowered = lower_again(reflection, probes)
        if probes.tracks_definedness:
            watched = {x for x in reflection.instructions if x.position in self._requests.watched}
            passes["definedness"] = partial(
                track_definedness, watched=watched, subgroup_size=lowered.subgroup_size
            )
        return self._stage.prepare(lowered.program, passes), dict(lowered.exposed)
