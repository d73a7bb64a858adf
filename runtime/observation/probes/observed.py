"""A shader under the eyes of plugins: lowered again with their probes, and run with events."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.definedness import track_definedness
from vkscope.runtime.compiler.ir.passes import Passes
from vkscope.runtime.compiler.ir.program import Program
from vkscope.runtime.compiler.lowering.shader import lower
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.plugins.interface import PER_INVOCATION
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
from vkscope.runtime.observation.views.reflection import Reflection
from vkscope.runtime.observation.views.requests import Requests
from vkscope.runtime.observation.views.shader import Shader


class ObservedShader:
    """With `stepping`, or a plugin with a per-invocation callback, a batch is one workgroup."""

    def __init__(
        self,
        shader: Shader,
        reflection: Reflection,
        requests: Requests,
        events: Events,
        prepare: Callable[[Program, Passes], Program],
        *,
        stepping: bool,
    ) -> None:
        self._shader, self._events = shader, events
        self._stepping = stepping or any(map(events.plugins.wants, PER_INVOCATION))
        paused = shader.instructions if self._stepping else ()
        if self._stepping:
            instrument_every_instruction(shader, requests := requests.copy())
        probes = Inserted(
            reflection,
            requests,
            events.plugins,
            {each.position for each in paused if hands_over(each)},
            {each.position for each in paused if not hands_over(each)},
        )
        probes.exposes_memory |= self._stepping
        lowered, subgroup_size = reflection.lowered, shader.subgroup_size
        if requests.before or requests.after or probes.exposes_memory:
            source = lowered.module, lowered.entry_point, lowered.specialization
            lowered = lower(*source, subgroup_size, probes, lowered.stage)
        self._exposed, passes = lowered.exposed, {}
        if probes.tracks_definedness:
            watched = {x for x in reflection.instructions if x.position in requests.watched}
            passes["definedness"] = partial(
                track_definedness, watched=watched, subgroup_size=subgroup_size
            )
        width = math.prod(shader.local_size)
        self._executable = Executable(prepare(lowered.program, passes), width, subgroup_size)
        most = 1 if self._stepping else max(1, requests.batch_limit // width)
        self._executable.batch_workgroups = min(self._executable.batch_workgroups, most)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        with closing(self.workgroups(launch, watchdog)) as workgroups:
            for _ in workgroups:
                pass

    def workgroups(self, launch: Launch, watchdog: Watchdog) -> Generator[Workgroup, None, None]:
        """Runs the dispatch. When stepping, it yields each workgroup before that has begun."""
        events, symbols = self._events, self._shader.symbols
        send = events.plugins.send_from_shader
        reachable = Reachable(launch, symbols, events.view_of)
        dispatch = Dispatch(self._shader, launch, reachable, events.current_command())
        outer = running_variables.get(None)
        running_variables.set(reachable.variable_at)
        try:
            send("dispatch_begin", dispatch)
            with closing(self._executable.batches(launch, watchdog)) as batches:
                for running in batches:
                    variables = BatchVariables(running, symbols, self._exposed)
                    batch = Batch(dispatch, running, variables)
                    running.observer = Observer(batch, variables, reachable)
                    send("batch_begin", batch)
                    if self._stepping:
                        stepper = Stepper(running.observer, running, events.plugins)
                        running.observer = stepper
                        yield stepper.workgroup
                        stepper.workgroup.finish()
                    # Even after the last step, a stage has its outputs to hand over.
                    control.advance(running)
                    send("batch_complete", batch)
            send("dispatch_complete", dispatch)
        finally:
            running_variables.set(outer)
