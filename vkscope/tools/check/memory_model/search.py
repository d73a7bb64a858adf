"""Runs the automaton of `paths` back through a history, and remembers what it finds on the way.

Nothing is worked out until two agents' accesses conflict, so a million tickets cost nothing unless
their holders read each other's data. Chains are deeper than Python's stack: a task is a generator
that yields the tasks it needs, and is sent their results.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple

from vkscope import Scope
from vkscope.tools.check.memory_model.history import History, Step
from vkscope.tools.check.memory_model.knowledge import Knowledge, Trees, union
from vkscope.tools.check.memory_model.operations import Manner, Operation
from vkscope.tools.check.memory_model.paths import Move, Paths, States

# Results are kept for two generations of this many. An older one is worked out again.
_GENERATION = 1 << 16


class _Walk(NamedTuple):
    """Back through a workgroup's timeline from a position, for some of its invocations."""

    workgroup: int
    position: int
    mask: int
    states: States


class _Sequence(NamedTuple):
    """Back through a release sequence from an atomic write, to the heads that lie in `within`."""

    number: int
    scope: Scope
    within: range | None
    states: States


_Task = _Walk | _Sequence
_Work = Generator[_Task, Knowledge, Knowledge]


class Search:
    def __init__(
        self,
        history: History,
        trees: Trees,
        paths: Paths,
        amended: Mapping[Operation, Operation],
        horizon: int = 0,
    ) -> None:
        """It looks no further back than `horizon`, and takes operations to be as `amended`."""
        self._history, self._trees, self._paths = history, trees, paths
        self._amended, self._horizon = amended, horizon
        self._hierarchy, self._width = history.hierarchy, history.hierarchy.width
        self._results: dict[_Task, Knowledge] = {}
        self._older: dict[_Task, Knowledge] = {}
        self.effort = 0  # tasks done

    def before(self, later: Manner, agent: int, time: int) -> Knowledge:
        """What is ordered before an access."""
        workgroup, invocation = divmod(agent, self._width)
        position = self._history.position(workgroup, time)
        states = self._paths.start(later, agent)
        return self._run(_Walk(workgroup, position, 1 << invocation, states))

    def _run(self, first: _Task) -> Knowledge:
        stack: list[tuple[_Task, _Work]] = []
        task: _Task | None = first
        result: Knowledge = None
        while True:
            if task is None:
                pass
            elif task in self._results:
                result = self._results[task]
            elif task in self._older:
                result = self._results[task] = self._older[task]
            else:
                work = self._walk(task) if isinstance(task, _Walk) else self._sequence(task)
                stack.append((task, work))
                result = None
            if not stack:
                return result
            try:
                task = stack[-1][1].send(result)
            except StopIteration as done:
                task, result = None, done.value
                self._keep(stack.pop()[0], result)

    def _keep(self, task: _Task, result: Knowledge) -> None:
        self.effort += 1
        if len(self._results) >= _GENERATION:
            self._older, self._results = self._results, {}
        self._results[task] = result

    def _walk(self, task: _Walk) -> _Work:
        """Goes on until a step leads elsewhere. From there it is a task that others can share."""
        workgroup, position, mask, states = task
        timeline, width = self._history.timelines[workgroup], self._width
        known: Knowledge = None
        while position >= 0 and states.members:
            step = timeline[position]
            if step.time < self._horizon:
                break
            present = mask & step.part(workgroup, width)[0]
            if not present:
                position -= 1
                continue
            operation = self._amended.get(step.operation, step.operation)
            if is_local := self._paths.is_local(states, operation):
                present &= next(self._instances(present, Scope.SUBGROUP))
            move = self._paths.move(states, operation, workgroup * width + _lowest(present))
            leads_elsewhere = move.sequences or move.meetings or move.chains
            matters = is_local or leads_elsewhere or move.covers or move.before is not states
            if matters and present != mask:
                known = union(known, (yield _Walk(workgroup, position, mask & ~present, states)))
                mask = present
            if move.covers:
                known = union(known, self._trees.of(workgroup, mask, step.time))
            if leads_elsewhere:
                found = yield from self._leave(_Walk(workgroup, position, mask, states), move)
                rest = yield _Walk(workgroup, position - 1, mask, move.before)
                return union(union(found, rest), known)
            position, states = position - 1, move.before
        return known

    def _leave(self, at: _Walk, move: Move) -> _Work:
        workgroup, position, mask, _ = at
        step = self._history.timelines[workgroup][position]
        everyone, start = step.part(workgroup, self._width)
        known: Knowledge = None
        for scope, states in move.meetings:
            for instance in self._instances(mask, scope):
                found = yield _Walk(workgroup, position - 1, everyone & instance, states)
                known = union(known, found)
        for scope, states in move.chains:
            for instance in self._instances(mask, scope):
                found = yield _Walk(workgroup, position, mask & instance, states)
                known = union(known, self._trees.only(found, workgroup, instance))
        while mask and move.sequences:
            invocation = _lowest(mask)
            mask &= mask - 1
            place = start + (everyone & ((1 << invocation) - 1)).bit_count()
            if (source := self._source(step, place)) > 0:
                for scope, states in move.sequences:
                    within = self._hierarchy.instance(workgroup * self._width + invocation, scope)
                    known = union(known, (yield _Sequence(source, scope, within, states)))
        return known

    def _sequence(self, task: _Sequence) -> _Work:
        """Oldest first, so that each write finds those before it done."""
        number, scope, within, states = task
        horizon = self._horizon
        if within is not None:  # Nobody in it has done anything before its first step.
            horizon = max(horizon, self._history.timelines[within.start // self._width][0].time)
        numbers: list[int] = []
        known: Knowledge = None
        while number:
            earlier = _Sequence(number, scope, within, states)
            if earlier in self._results or earlier in self._older:
                known = yield earlier
                break
            step, place = self._history.find(number)
            if step.time < horizon:
                break
            numbers.append(number)
            number = abs(self._source(step, place))
        for number in reversed(numbers):
            step, place = self._history.find(number)
            agent = step.agents.item(place)
            if self._scope_of(step) >= scope and (within is None or agent in within):
                workgroup, invocation = divmod(agent, self._width)
                position = self._history.position(workgroup, step.time)
                known = union(known, (yield _Walk(workgroup, position, 1 << invocation, states)))
            self._keep(_Sequence(number, scope, within, states), known)
        return known

    def _source(self, step: Step, place: int) -> int:
        """An atomic's source, if the two are mutually ordered; otherwise 0."""
        if step.sources is None or not (source := step.sources.item(place)):
            return 0
        write, its_place = self._history.find(abs(source))
        assert step.manner and write.manner
        if not step.manner.is_alike(write.manner):
            return 0
        scope = min(self._scope_of(step), self._scope_of(write))
        if scope is Scope.DEVICE:
            return source
        distance = self._hierarchy.distance(step.agents.item(place), write.agents.item(its_place))
        return source if distance <= scope else 0

    def _scope_of(self, step: Step) -> Scope:
        return self._amended.get(step.operation, step.operation).scope

    def _instances(self, mask: int, scope: Scope) -> Iterator[int]:
        """The mask of each instance that has one of these invocations."""
        size = self._hierarchy.subgroup_size if scope is Scope.SUBGROUP else self._width
        while mask:
            instance = ((1 << size) - 1) << (_lowest(mask) // size * size)
            yield instance
            mask &= ~instance


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
