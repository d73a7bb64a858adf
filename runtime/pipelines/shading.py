"""Runs a vertex or fragment shader on the invocations that the rasteriser supplies."""

from dataclasses import replace
from functools import partial

from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.observation.events import Events
from vkscope.runtime.pipelines import variants
from vkscope.runtime.pipelines.graphics import GraphicsStage


def shade(stage: GraphicsStage, launch: Launch, events: Events, watchdog: Watchdog) -> None:
    """One that loops is run as dispatches, if no tool is watching, and so may be compiled."""
    selected = None
    if columns := None if events.watches_shaders else stage.columns:
        passes = {"columns": partial(columns.expand, width=stage.width)}
        selected = variants.expanded(stage, launch, passes)
    if not (columns and selected):
        stage.runner(events).run(launch, watchdog)
        return
    engines, launch = selected
    for invocations in launch.invocations or ():
        filled = columns.fill(invocations)
        dispatch = replace(
            launch,
            groups=(divide_up(invocations.count, stage.width), 1, 1),
            descriptors={**launch.descriptors, **filled},
            invocations=None,
        )
        with watchdog.within_one_step():
            engines.run(dispatch, watchdog)
        columns.hand_over(filled, invocations)
