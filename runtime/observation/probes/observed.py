"""A pipeline under the eyes of plugins: lowered again with their probes, and run with events."""

from __future__ import annotations

import math
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from vkscope.runtime.base.named import Named
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.definedness import track_definedness
from vkscope.runtime.compiler.ir.optimize import optimize
from vkscope.runtime.compiler.lowering import shader as lowering
from vkscope.runtime.engines.interpreter import control
from vkscope.runtime.engines.interpreter.executable import Executable
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.plugins.interface import running_dispatch
from vkscope.runtime.observation.plugins.registry import PER_INVOCATION, Registry
from vkscope.runtime.observation.probes import invocations
from vkscope.runtime.observation.probes.insertion import Inserted
from vkscope.runtime.observation.probes.invocations import Workgroup
from vkscope.runtime.observation.views.execution import Batch, Dispatch
from vkscope.runtime.observation.views.shader import Requests, Shader

if TYPE_CHECKING:
    from vkscope.runtime.observation.events import Events


def _asked_of(shader: Shader, plugins: Registry) -> Requests:
    """Plugins instrument a shader once, however many ways it is then run."""
    if shader._asked is None:
        requests = shader._requests = Requests(open=True)
        try:
            for requests.plugin in plugins.subscribers("instrument"):
                plugins.invoke(requests.plugin, "instrument", requests.plugin.instrument, shader)
        finally:
            requests.open = False
        shader._asked = requests
    return shader._asked


class ObservedPipeline:
    """With `stepping`, or a plugin with a per-invocation callback, a batch is one workgroup."""

    def __init__(
        self,
        pipeline: Named,
        lowered: lowering.Shader,
        settings: Settings,
        events: Events,
        *,
        stepping: bool = False,
        shader: Shader | None = None,
    ) -> None:
        self._events, self._plugins = events, events.plugins
        self.shader = shader = shader or Shader(pipeline, lowered)
        requests = shader._requests = _asked_of(shader, self._plugins).reopened()
        self._stepping = stepping or any(map(self._plugins.wants, PER_INVOCATION))
        paused = shader.instructions if self._stepping else ()
        if self._stepping:
            invocations.instrument_every_instruction(shader)
        requests.open = False
        probes = Inserted(
            shader,
            self._plugins,
            {each._raw for each in paused if invocations.hands_over(each)},
            {each._raw for each in paused if not invocations.hands_over(each)},
        )
        probes.exposes_memory |= self._stepping or shader._exposes_variables
        if requests.before or requests.after or probes.exposes_memory:
            source = lowered.module, lowered.entry_point, lowered.specialization
            lowered = lowering.lower(*source, lowered.subgroup_size, probes, lowered.stage)
        program, self._exposed = lowered.program, lowered.exposed
        with np.errstate(all="ignore"):
            if probes.tracks_definedness:
                program = track_definedness(program, requests.watched, lowered.subgroup_size)
            if settings.optimize:
                program = optimize(program)
        self._executable = Executable(program, math.prod(lowered.local_size), lowered.subgroup_size)
        most = 1 if self._stepping else max(1, shader._batch_limit // math.prod(shader.local_size))
        self._executable.batch_workgroups = min(self._executable.batch_workgroups, most)

    def run(self, launch: Launch, watchdog: Watchdog) -> None:
        with closing(self.workgroups(launch, watchdog)) as workgroups:
            for _ in workgroups:
                pass

    def workgroups(self, launch: Launch, watchdog: Watchdog) -> Generator[Workgroup, None, None]:
        """Runs the dispatch. When stepping, it yields each workgroup before that has begun."""
        send = self._plugins.send_from_shader
        dispatch = Dispatch(self.shader, launch, self._events)
        outer = running_dispatch.get(None)
        running_dispatch.set(dispatch)
        try:
            send("dispatch_begin", dispatch)
            with closing(self._executable.batches(launch, watchdog)) as batches:
                for running in batches:
                    batch = running.observer = Batch(dispatch, running, self._exposed)
                    send("batch_begin", batch)
                    if self._stepping:
                        yield (workgroup := Workgroup(batch, self._plugins))
                        workgroup.finish()
                    # Even after the last step, a stage has its outputs to hand over.
                    control.advance(running)
                    send("batch_complete", batch)
            send("dispatch_complete", dispatch)
        finally:
            running_dispatch.set(outer)
