"""A quick test that barriers order two accesses in one workgroup or subgroup.

It knows one shape: every agent of the instance releases, all meet, and the later agent acquires.
That settles nearly every pair, for whole arrays of lanes. `search` has the last word on the others.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from vkscope import Scope, Segment
from vkscope.tools.check.memory_model.history import History, Numbers, Step
from vkscope.tools.check.memory_model.operations import Form, Hierarchy


@dataclass(frozen=True)
class Need:
    """What the barriers must do for two accesses."""

    storage_class: Segment
    scope: Scope
    release: bool
    acquire: bool
    availability: bool = False
    visibility: bool = False


def instance_starts(hierarchy: Hierarchy, agents: Numbers, scope: Scope) -> Numbers:
    """The first agent of each one's workgroup or subgroup."""
    within = agents % hierarchy.width
    return agents - (within % hierarchy.subgroup_size if scope is Scope.SUBGROUP else within)


class BarrierClock:
    """Of one batch. It catches up with the history when it is read."""

    def __init__(self, history: History, need: Need) -> None:
        self._need, self._steps, self._done = need, history.barriers, 0
        self._first = history.batch.start
        agents = np.arange(len(history.batch), dtype=np.int32)
        is_start = instance_starts(history.hierarchy, agents, need.scope) == agents
        self._starts, self._instance = np.flatnonzero(is_start), is_start.cumsum() - 1
        self._released, self._met, self._acquired = np.zeros((3, len(agents)), np.int32)

    def read(self) -> Numbers:
        """For each agent of the batch, a time before which its whole instance is ordered."""
        for step in self._steps[self._done :]:
            if step.operation.scope >= self._need.scope:
                self._take(step)
        self._done = len(self._steps)
        acquired: Numbers = self._acquired if self._need.acquire else self._met
        return acquired

    def _take(self, step: Step) -> None:
        need, operation = self._need, step.operation
        is_meeting = operation.form is Form.MEETING
        if not is_meeting and need.storage_class not in operation.classes:
            return
        is_everyone = len(step.agents) == len(self._met)
        lanes = slice(None) if is_everyone else step.agents - self._first
        if is_meeting:
            brought = np.zeros_like(self._released)
            brought[lanes] = self._released[lanes] if need.release else step.time
            by_all = np.minimum.reduceat(brought, self._starts)
            np.maximum(self._met, by_all[self._instance], out=self._met)
        if operation.makes_visible if need.visibility else operation.acquires:
            self._acquired[lanes] = self._met[lanes]
        if operation.makes_available if need.availability else operation.releases:
            self._released[lanes] = step.time
