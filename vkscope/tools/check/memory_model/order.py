"""Location order: whether an earlier access to a location is ordered before a later one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkscope import Scope
from vkscope.tools.check.memory_model.barriers import BarrierClock, Need, instance_starts
from vkscope.tools.check.memory_model.history import History, Numbers
from vkscope.tools.check.memory_model.knowledge import Knowledge, Trees
from vkscope.tools.check.memory_model.operations import Manner, Operation
from vkscope.tools.check.memory_model.paths import Paths, Question
from vkscope.tools.check.memory_model.search import Search

Flags = NDArray[np.bool_]

_DOMAINS = (Scope.SUBGROUP, Scope.WORKGROUP, Scope.DEVICE)


class Event(NamedTuple):
    """One agent's access."""

    manner: Manner
    agent: int
    time: int


class Order:
    """Of one dispatch."""

    def __init__(
        self,
        history: History,
        operations: Collection[Operation],
        workgroups: int,
        *,
        is_glsl450: bool,
    ) -> None:
        self.history, self.operations, self.is_glsl450 = history, operations, is_glsl450
        self.hierarchy = history.hierarchy
        # The storage classes whose chains could go on in the semantics of another class alone.
        self._changeable = {
            held_in
            for link in operations
            if link.makes_available or link.makes_visible
            for other in operations
            if (link.classes | {link.storage_class}) & other.classes
            for held_in in link.classes - other.classes
        }
        self._trees = Trees(workgroups)
        self._searches: dict[Question, Search] = {}
        self._clocks: dict[Need, BarrierClock] = {}

    def begin_batch(self, agents: range) -> None:
        self.history.begin_batch(agents)
        self._clocks = {}

    def is_barred_by_privacy(self, earlier: Manner, later: Manner) -> bool:
        """Under GLSL450 only a write that lingers in a cache does harm, or a read from one."""
        if self.is_glsl450:
            return earlier.writes and (earlier.is_private or (later.is_private and later.reads))
        return earlier.is_private or later.is_private

    def is_possible(self, earlier: Manner, later: Manner) -> bool:
        """Whether anything in a shader could order such accesses of two agents."""
        is_reachable = earlier.reads or earlier.reference == later.reference
        return is_reachable and not self.is_barred_by_privacy(earlier, later)

    def holds(self, earlier: Event, later: Event) -> bool:
        if earlier.agent == later.agent:
            return True
        if not self.is_possible(earlier.manner, later.manner):
            return False
        if earlier.manner.reads and self.happens_before(earlier, later):
            return True
        if not earlier.manner.writes or earlier.manner.reference != later.manner.reference:
            return False
        return self.is_handed_over(earlier, later) or self._is_observed(earlier, later)

    def happens_before(self, earlier: Event, later: Event) -> bool:
        return self.covers(self.known(earlier.manner, later, None), earlier.agent, earlier.time)

    def is_handed_over(self, write: Event, later: Event) -> bool:
        """Whether it is made available, and then visible if need be, in a domain of both."""
        distance = self.hierarchy.distance(write.agent, later.agent)
        for is_thorough in (
            (False, True) if write.manner.storage_class in self._changeable else (False,)
        ):
            for domain in _DOMAINS[_DOMAINS.index(distance) :]:
                question = Question(
                    write.manner, later.manner.storage_class, domain, None, is_thorough
                )
                if self.covers(self._ask(question, later), write.agent, write.time):
                    return True
        return False

    def _is_observed(self, earlier: Event, later: Event) -> bool:
        """So that the last to take a ticket may reset the counter, as GLSL450 programs do."""
        manner, history = earlier.manner, self.history
        if not (self.is_glsl450 and manner.atomic_size):
            return False
        workgroup = earlier.agent // self.hierarchy.width
        step = history.timelines[workgroup][history.position(workgroup, earlier.time)]
        known = self._ask(Question(manner, later.manner.storage_class, None, step.operation), later)
        return self.covers(known, earlier.agent, earlier.time)

    def known(self, earlier: Manner, later: Event, domain: Scope | None) -> Knowledge:
        return self._ask(Question(earlier, later.manner.storage_class, domain), later)

    def _ask(self, question: Question, later: Event) -> Knowledge:
        if (search := self._searches.get(question)) is None:
            search = self._searches[question] = self.search(question, {})
        return search.before(*later)

    def covers(self, known: Knowledge, agent: int, time: int) -> bool:
        workgroup, invocation = divmod(agent, self.hierarchy.width)
        return self._trees.covers(known, workgroup, invocation, time)

    def search(
        self, question: Question, amended: Mapping[Operation, Operation], horizon: int = 0
    ) -> Search:
        operations = [amended.get(each, each) for each in self.operations]
        paths = Paths(question, operations, self.hierarchy, is_glsl450=self.is_glsl450)
        return Search(self.history, self._trees, paths, amended, horizon)

    def are_together(self, scope: Scope, agents: Numbers, extremes: tuple[Numbers, ...]) -> Flags:
        """Whether each agent's instance of the scope has the others too."""
        own = instance_starts(self.hierarchy, agents, scope)
        lowest, highest = (instance_starts(self.hierarchy, each, scope) for each in extremes)
        together: Flags = (lowest == own) & (highest == own)
        return together

    def barrier_times(self, earlier: Manner, later: Manner, scope: Scope) -> Numbers | None:
        """For each agent of the batch: such accesses in its instance are ordered up to then."""
        if not self.is_possible(earlier, later) or earlier.storage_class != later.storage_class:
            return None
        is_write = not earlier.reads
        visibility = is_write and not later.writes and later.scope < scope
        need = Need(
            earlier.storage_class,
            scope,
            release=earlier.writes or not self.is_glsl450,
            acquire=visibility or not self.is_glsl450,
            availability=is_write and earlier.scope < scope,
            visibility=visibility,
        )
        if need not in self._clocks:
            self._clocks[need] = BarrierClock(self.history, need)
        return self._clocks[need].read()
