"""The chains of operations that order an earlier access before a later one, as an automaton.

It starts at the later access and reads the history backwards. A state has a *goal*, the operation
that it must find next: a visibility operation, then an availability operation, or just the access.
It reaches each by happens-before, along a *leg* of which it now is. Happens-before is not
transitive: one set of storage classes, the *track*, must be in the semantics all along a stretch.

Under the GLSL450 model, barriers mean what GLSL and HLSL say, which is more. A control barrier
completes reads, acquires whatever was released before it, and lets one agent's fence serve
another's atomic on its other side. An atomic is complete once another has observed it.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vkscope import Scope, Segment
from vkscope.tools.check.memory_model.operations import (
    SEMANTICS_OF,
    Form,
    Hierarchy,
    Manner,
    Operation,
    StorageClasses,
)

_MOST_KEPT = 1 << 14
_NARROW = (Scope.SUBGROUP, Scope.WORKGROUP)


class Sought(enum.Enum):
    VISIBILITY = enum.auto()
    AVAILABILITY = enum.auto()
    ACCESS = enum.auto()
    OBSERVATION = enum.auto()  # a read of the earlier atomic's value, or of a later one


class Goal(NamedTuple):
    sought: Sought
    scope: Scope = Scope.INVOCATION  # at least
    within: range | None = None  # who may perform it


class Leg(enum.Enum):
    PROGRAM_ORDER = enum.auto()  # in the later access's agent, and going no further
    OWN = enum.auto()  # in the agent where this goal was set
    READ = enum.auto()  # before an acquire barrier, looking for atomic reads
    MEETING = enum.auto()  # likewise, for control barriers
    SEQUENCE = enum.auto()  # at a write of a release sequence
    RELEASE = enum.auto()  # looking for a release barrier
    MET = enum.auto()  # before a control barrier that needs no release
    RELEASED = enum.auto()  # at or before a release


class State(NamedTuple):
    leg: Leg
    goal: Goal
    track: StorageClasses = frozenset()
    # After the acquire, the widest scope that it allows; then the one that the release must have.
    scope: Scope = Scope.INVOCATION
    classes: StorageClasses = frozenset()  # of the atomics that a barrier may go through


@dataclass(eq=False)
class States:
    """A set of states. Equal sets are mostly one object."""

    members: frozenset[State]
    is_local: bool  # what they do depends on the agent
    moves: dict[tuple[Operation, int], Move] = field(default_factory=dict)


@dataclass(frozen=True)
class Move:
    """What an operation does to a set of states. Each part is for one scope's instance."""

    before: States  # go on in the same agent
    covers: bool  # the agent's accesses up to here are ordered
    sequences: tuple[tuple[Scope, States], ...]  # go to the write that the atomic read
    meetings: tuple[tuple[Scope, States], ...]  # go to all who meet here
    chains: tuple[tuple[Scope, States], ...]  # count only for the writes of that instance


class Question(NamedTuple):
    earlier: Manner
    later_class: Segment
    # The memory domain that a write must go through. None asks only what happens before.
    domain: Scope | None
    observed: Operation | None = None  # or else, whether this earlier atomic has been observed
    # Also try the chains whose only merit is that they change tracks, which costs much more. In
    # them an operation serves a domain narrower than its scope, or is on its storage class's track.
    is_thorough: bool = False


def _singly(classes: Iterable[Segment]) -> set[StorageClasses]:
    return {frozenset({each}) for each in classes}


class Paths:
    def __init__(
        self,
        question: Question,
        operations: Collection[Operation],
        hierarchy: Hierarchy,
        *,
        is_glsl450: bool,
    ) -> None:
        """`operations` are all that the shader has. No state looks for any other."""
        self._question, self._operations, self._hierarchy = question, operations, hierarchy
        self._is_glsl450 = is_glsl450
        self._class = question.earlier.storage_class
        self._earlier_tracks = self._tracks_of(question.earlier)
        own = [each for each in operations if self._class in each.classes]
        self._availability = {x.scope for x in own if x.makes_available} | {question.earlier.scope}
        self._visibility = max((x.scope for x in own if x.makes_visible), default=Scope.INVOCATION)
        if question.is_thorough:
            self._availability = set(Scope)
        self._starts: dict[Manner, States] = {}
        self._sets: dict[frozenset[State], States] = {}

    def start(self, later: Manner, agent: int) -> States:
        if self._visibility and later.reads and self._chained_scopes(later.scope):
            return self._start(later, agent)
        if later not in self._starts:
            self._starts[later] = self._start(later, agent)
        return self._starts[later]

    def _start(self, later: Manner, agent: int) -> States:
        domain, tracks = self._question.domain, self._tracks_of(later)
        if domain is None:
            goal = Goal(Sought.OBSERVATION if self._question.observed else Sought.ACCESS)
            return self._set(State(Leg.OWN, goal, each) for each in tracks)
        states: list[State] = []
        if later.writes:
            states += (State(Leg.OWN, Goal(Sought.AVAILABILITY, domain), x) for x in tracks)
        if later.reads:
            states += self._visible_from(later.scope, tracks, agent)
        if later.reads and self._visibility:
            states.append(State(Leg.PROGRAM_ORDER, Goal(Sought.VISIBILITY, Scope.SUBGROUP)))
        return self._set(states)

    def move(self, states: States, operation: Operation, agent: int) -> Move:
        key = operation, self._locality(states, operation, agent)
        if (move := states.moves.get(key)) is None:
            if len(states.moves) > _MOST_KEPT:
                states.moves.clear()
            is_meeting = operation.form is Form.MEETING
            move = self._meet(states, operation) if is_meeting else self._pass(states, *key)
            states.moves[key] = move
        return move

    def is_local(self, states: States, operation: Operation) -> bool:
        """Whether the move may differ from one subgroup to the next."""
        return operation.makes_visible and (
            states.is_local or bool(self._chained_scopes(operation.scope))
        )

    def _locality(self, states: States, operation: Operation, agent: int) -> int:
        if not self.is_local(states, operation):
            return 0
        return agent - agent % self._hierarchy.width % self._hierarchy.subgroup_size

    def _chained_scopes(self, scope: Scope) -> list[Scope]:
        """Those at which a visibility operation of this scope could follow a wider one."""
        widest = min(self._question.domain or Scope.INVOCATION, self._visibility)
        served = [x for x in _NARROW if x <= scope] if self._question.is_thorough else [scope]
        return [each for each in served if Scope.INVOCATION < each < widest]

    def _tracks_of(self, access: Manner) -> set[StorageClasses]:
        both = frozenset({self._class, self._question.later_class})
        return {both, *_singly({access.storage_class, *access.classes})}

    def _tracks_at(self, link: Operation) -> set[StorageClasses]:
        """An atomic is also on every track that has its own storage class."""
        tracks = _singly(link.classes)
        if (own := link.storage_class) and self._question.is_thorough:
            tracks |= {frozenset({own, each}) for each in SEMANTICS_OF}
        return tracks

    def _visible_from(
        self, scope: Scope, tracks: Iterable[StorageClasses], agent: int
    ) -> Iterator[State]:
        """What must happen before a visibility operation of this scope."""
        goals = [
            Goal(Sought.VISIBILITY, Scope(each + 1), self._hierarchy.instance(agent, each))
            for each in self._chained_scopes(scope)
        ]
        if (domain := self._question.domain) and scope >= domain:
            goals.append(Goal(Sought.AVAILABILITY, domain))
        return (State(Leg.OWN, goal, each) for each in tracks for goal in goals)

    def _pass(self, states: States, operation: Operation, agent: int) -> Move:
        """One operation may be a release, an acquire and a goal at once, so this repeats."""
        seen, pending = set(states.members), list(states.members)
        before: set[State] = set()
        sequences: dict[Scope, set[State]] = {}
        chains: dict[Scope, set[State]] = {}
        covers = False
        while pending:
            state = pending.pop()
            successors = set(self._successors(state, operation, agent))
            if self._goes_on(state, operation):
                before.add(state)
            if self._reads_for(state, operation):
                for scope in self._sequence_scopes(state, operation):
                    found = State(Leg.SEQUENCE, state.goal, state.track, scope)
                    sequences.setdefault(scope, set()).add(found)
            if state.goal.sought is Sought.AVAILABILITY and self._is_goal(state, operation, agent):
                covers = True
                for scope in self._availability - {Scope.INVOCATION}:
                    if scope < state.goal.scope:
                        goal = Goal(Sought.AVAILABILITY, scope)
                        found_before = (State(Leg.OWN, goal, x) for x in self._tracks_at(operation))
                        chains.setdefault(scope, set()).update(found_before)
            if state.leg is Leg.SEQUENCE and operation is self._question.observed:
                covers = True
            covers = covers or any(map(self._reaches_the_access, successors))
            pending += successors - seen
            seen |= successors
        return Move(self._set(before), covers, self._parts(sequences), (), self._parts(chains))

    def _successors(self, state: State, operation: Operation, agent: int) -> Iterator[State]:
        leg, goal, track = state.leg, state.goal, state.track
        if leg is Leg.MET or self._is_release(state, operation):
            yield State(Leg.RELEASED, goal, track)
        elif leg is Leg.SEQUENCE and operation.storage_class:
            yield State(Leg.RELEASE, goal, track, state.scope, frozenset({operation.storage_class}))
        if operation.form is Form.FENCE and self._is_acquire(state, operation):
            yield State(Leg.READ, goal, track, operation.scope, operation.classes)
            yield State(Leg.MEETING, goal, track, operation.scope)
        if goal.sought is Sought.VISIBILITY and self._is_goal(state, operation, agent):
            yield from self._visible_from(operation.scope, self._tracks_at(operation), agent)

    def _goes_on(self, state: State, operation: Operation) -> bool:
        return state.leg not in (Leg.SEQUENCE, Leg.MET) and not self._is_release(state, operation)

    def _is_release(self, state: State, operation: Operation) -> bool:
        leg = Leg.RELEASE if operation.form is Form.FENCE else Leg.SEQUENCE
        return (
            state.leg is leg
            and operation.releases
            and operation.scope >= state.scope
            and state.track | state.classes <= operation.classes
        )

    def _is_acquire(self, state: State, operation: Operation) -> bool:
        return (
            state.leg in (Leg.OWN, Leg.RELEASED)
            and operation.acquires
            and state.track <= operation.classes
        )

    def _is_goal(self, state: State, operation: Operation, agent: int) -> bool:
        goal = state.goal
        is_available = goal.sought is Sought.AVAILABILITY
        if not (operation.makes_available if is_available else operation.makes_visible):
            return False
        is_on_track = state.leg is Leg.RELEASED and (
            state.track <= operation.classes or operation.storage_class in state.track
        )
        return (
            (is_on_track or state.leg in (Leg.PROGRAM_ORDER, Leg.OWN))
            and self._class in operation.classes
            and operation.scope >= goal.scope
            and (goal.within is None or agent in goal.within)
        )

    def _reaches_the_access(self, state: State) -> bool:
        """A coherent write is its own availability operation."""
        is_on_track = state.leg is Leg.RELEASED and state.track in self._earlier_tracks
        return (
            (is_on_track or state.leg is Leg.OWN)
            and state.goal.sought in (Sought.AVAILABILITY, Sought.ACCESS)
            and self._question.earlier.scope >= state.goal.scope
        )

    def _reads_for(self, state: State, operation: Operation) -> bool:
        if state.goal.sought is Sought.OBSERVATION and state.leg in (Leg.OWN, Leg.RELEASED):
            return operation.is_heeded and operation.storage_class is self._class
        is_for_a_barrier = state.leg is Leg.READ and operation.storage_class in state.classes
        return operation.reads and (is_for_a_barrier or self._is_acquire(state, operation))

    def _sequence_scopes(self, state: State, read: Operation) -> set[Scope]:
        """Those at which a release and an atomic write could synchronize with this read."""
        widest = min(read.scope, state.scope) if state.leg is Leg.READ else read.scope
        writes = [x for x in self._operations if x.writes and x.storage_class is read.storage_class]
        scopes = {x.scope for x in writes if x.releases and state.track <= x.classes}
        if state.goal.sought is Sought.OBSERVATION:
            scopes.update(each.scope for each in writes)
        for each in self._release_fences(state.track):
            if read.storage_class in each.classes and not _is_self_sufficient(each):
                scopes.update(min(each.scope, write.scope) for write in writes)
        return {min(widest, each) for each in scopes} - {Scope.INVOCATION}

    def _meet(self, states: States, meeting: Operation) -> Move:
        crossing: dict[Scope, set[State]] = {}
        for state in states.members:
            for scope, found in self._across(state, meeting):
                if scope is not Scope.INVOCATION:
                    crossing.setdefault(scope, set()).add(found)
        before = states.members.difference(*crossing.values())  # the agent is among those who meet
        return Move(self._set(before), False, (), self._parts(crossing), ())

    def _across(self, state: State, meeting: Operation) -> Iterator[tuple[Scope, State]]:
        leg, goal, track = state.leg, state.goal, state.track
        if leg is Leg.MEETING:
            yield from self._releases(state, min(state.scope, meeting.scope))
        elif not self._is_glsl450:
            return
        elif leg in (Leg.READ, Leg.RELEASE):
            yield min(state.scope, meeting.scope), state
        elif leg in (Leg.OWN, Leg.RELEASED):
            if self._question.earlier.writes and not self._question.observed:
                yield from self._releases(state, meeting.scope)
            else:
                yield meeting.scope, State(Leg.MET, goal, track)

    def _releases(self, state: State, widest: Scope) -> Iterator[tuple[Scope, State]]:
        for scope in {min(widest, each.scope) for each in self._release_fences(state.track)}:
            yield scope, State(Leg.RELEASE, state.goal, state.track, scope)

    def _release_fences(self, track: StorageClasses) -> list[Operation]:
        fences = (each for each in self._operations if each.form is Form.FENCE)
        return [each for each in fences if each.releases and track <= each.classes]

    def _parts(self, states: dict[Scope, set[State]]) -> tuple[tuple[Scope, States], ...]:
        return tuple((scope, self._set(states[scope])) for scope in sorted(states))

    def _set(self, states: Iterable[State]) -> States:
        members = frozenset(states)
        if (found := self._sets.get(members)) is None:
            if len(self._sets) > _MOST_KEPT:
                self._sets = {x: each for x, each in self._sets.items() if not each.is_local}
            is_local = any(each.goal.within is not None for each in members)
            found = self._sets[members] = States(members, is_local)
        return found


def _is_self_sufficient(fence: Operation) -> bool:
    """It is a control barrier that already orders everyone whom an atomic could bring it to."""
    is_whole = fence.execution_scope is Scope.WORKGROUP
    return is_whole and fence.acquires and fence.scope <= Scope.WORKGROUP
