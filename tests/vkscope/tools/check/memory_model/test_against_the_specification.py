"""Random executions, judged by the checker's core and by brute force."""

import functools
import random

import numpy as np
import pytest

from tests.vkscope.tools.check.memory_model import reference
from tests.vkscope.tools.check.memory_model.reference import Action
from vkscope import Scope, Segment
from vkscope.tools.check.memory_model import accesses, search
from vkscope.tools.check.memory_model.history import History
from vkscope.tools.check.memory_model.locations import Locations
from vkscope.tools.check.memory_model.operations import Form, Hierarchy, Manner, Operation
from vkscope.tools.check.memory_model.order import Order

AGENTS = range(3 * reference.WIDTH)


class Writer:
    """Hands a location from agent to agent, as a programmer would who sometimes slips."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.care = self.random.choice([0.6, 0.85, 0.95])
        self.data = self.random.choice(reference.CLASSES)
        self.agents = AGENTS[: reference.WIDTH] if self.data == "shared" else AGENTS
        self.is_coherent = self.random.random() < 0.4
        self.steps, self.flags = [], 0

    def careful(self):
        return self.random.random() < self.care

    def scope(self, needed):
        return self.random.choice([needed, needed, 3] if self.careful() else [1, 2, 3])

    def company(self, agent):
        others = self.random.sample(self.agents, self.random.choice([0, 0, 0, 1, 2]))
        return sorted({agent, *others})

    def semantics(self, flag, *, acquires, releases):
        classes = {x for x in (self.data, flag) if x and self.careful()}
        classes |= {self.random.choice(reference.CLASSES)}
        if self.random.random() < 0.3:
            acquires = releases = True
        return {
            "semantics": frozenset(classes),
            "acquires": acquires,
            "releases": releases,
            "makes_available": releases and self.careful(),
            "makes_visible": acquires and self.careful(),
        }

    def access(self, agents, **how):
        kind = self.random.choice(["load", "load", "store", "store", "atomic"])
        reads, writes = kind == "load", kind == "store"
        if kind == "atomic":
            reads, writes = self.random.choice([(True, True), (True, False), (False, True)])
        scope = self.random.choice([3, 3, 2] if self.is_coherent else [0, 0, 1, 2, 3])
        is_stray = self.data != "shared" and self.random.random() < 0.02
        action = Action(
            scope=max(scope, 1) if kind == "atomic" else scope,
            storage_class=self.data,
            reference=int(is_stray),
            reads=reads,
            writes=writes,
            is_atomic=kind == "atomic",
            is_private=kind != "atomic" and not scope and self.random.random() < 0.1,
        )
        self.steps.append((action, agents if reads and not writes else agents[:1]))

    def fence(self, agents, needed, flag, **how):
        self.steps.append((Action(self.scope(needed), **self.semantics(flag, **how)), agents))

    def atomic(self, agents, needed, flag, location, *, reads, writes, orders):
        how = {}
        if orders:
            how = self.semantics(None, acquires=reads, releases=writes)
            for name in ("acquires", "makes_visible"):
                how[name] &= reads
            for name in ("releases", "makes_available"):
                how[name] &= writes
        place = {"storage_class": flag, "location": location, "is_atomic": True}
        action = Action(self.scope(needed), reads=reads, writes=writes, **place, **how)
        self.steps.append((action, agents))

    def through_a_flag(self, giver, taker, needed):
        flag = self.random.choice(reference.CLASSES if needed < 3 else ["storage", "image"])
        self.flags += 1
        location = self.flags if self.careful() else self.random.randint(0, self.flags)
        signal = functools.partial(self.atomic, needed=needed, flag=flag, location=location)
        if is_fenced := self.random.random() < 0.5:
            self.fence(self.company(giver), needed, flag, acquires=False, releases=True)
        is_update = self.random.random() < 0.5
        givers = self.company(giver) if is_update else [giver]
        signal(givers, reads=is_update, writes=True, orders=not is_fenced)
        if self.random.random() < 0.3:
            bystanders = self.company(self.random.choice([giver, taker]))
            signal(bystanders, reads=self.careful(), writes=True, orders=False)
        is_fenced, is_update = self.random.random() < 0.5, self.random.random() < 0.3
        signal(self.company(taker), reads=True, writes=is_update, orders=not is_fenced)
        if is_fenced:
            self.fence(self.company(taker), needed, flag, acquires=True, releases=False)

    def through_a_barrier(self, giver, taker, needed):
        execution_scope = min(self.scope(needed), 2)
        everyone = [x for x in self.agents if reference.distance(x, giver) <= 2]
        if execution_scope == 1 and self.random.random() < 0.3:
            everyone = sorted({*self.company(giver), taker})
        how = {"execution_scope": execution_scope}
        if is_fenced := self.random.random() < 0.4:
            givers = self.random.choice([everyone, self.company(giver)])
            self.fence(givers, needed, None, acquires=False, releases=True)
        else:
            how |= self.semantics(None, acquires=self.careful(), releases=True)
        self.steps.append((Action(self.scope(needed), **how), everyone))
        if is_fenced:
            takers = self.random.choice([everyone, self.company(taker)])
            self.fence(takers, needed, None, acquires=True, releases=False)

    def write(self):
        holder = self.random.choice(self.agents)
        self.access([holder])
        for _ in range(self.random.randint(1, 4)):
            needed = self.random.randint(1, 2 if self.data == "shared" else 3)
            near = [x for x in self.agents if reference.distance(x, holder) == needed]
            taker = self.random.choice(near)
            if needed < 3 and self.random.random() < 0.5:
                self.through_a_barrier(holder, taker, needed)
            else:
                self.through_a_flag(holder, taker, needed)
            holder = taker
            if self.random.random() < 0.3:
                self.access([holder] if self.careful() else self.company(holder))
        self.access([holder])
        return self.steps


class Visit:
    def __init__(self, action, agents, time):
        self.agents, self.time = agents, time
        instances = agents // reference.WIDTH * (action.storage_class == "shared")
        self.cells = (8 * instances + action.location).astype(np.int64)
        self.is_ascending = len(agents) == 1


def operations_of(action):
    common = {
        "classes": frozenset(map(Segment, action.semantics)),
        **{x: getattr(action, x) for x in ("acquires", "releases", "reads", "writes")},
        **{x: getattr(action, x) for x in ("makes_available", "makes_visible")},
    }
    scope = Scope(action.scope)
    if action.is_atomic:
        held_in = Segment(action.storage_class)
        return [Operation(None, Form.ATOMIC, scope, storage_class=held_in, **common)]
    if action.execution_scope:
        meeting = Operation(None, Form.MEETING, Scope(action.execution_scope))
        fence = Operation(None, Form.FENCE, scope, execution_scope=meeting.scope, **common)
        return [fence, meeting, fence]
    return [] if action.storage_class else [Operation(None, Form.FENCE, scope, **common)]


def manner_of(action):
    return Manner(
        action.reference,
        Segment(action.storage_class),
        action.reads,
        action.writes,
        Scope(action.scope),
        action.is_private,
        atomic_size=4 if action.is_atomic else 0,
        classes=frozenset(map(Segment, action.semantics)),
    )


def reported(steps):
    """Each race, as the step and agent of its earlier access and of its later."""
    history = History(Hierarchy(reference.WIDTH, reference.SUBGROUP_SIZE))
    operations = [operations_of(action) for action, _ in steps]
    order = Order(history, {x for each in operations for x in each}, 3, is_glsl450=False)
    order.begin_batch(AGENTS)
    memories = {x: Locations(order, 24, ignore_same_value=False) for x in reference.CLASSES}
    step_at, found = {}, []
    for number, ((action, agents), performed) in enumerate(zip(steps, operations, strict=True)):
        agents = np.array(agents, np.int32)
        if not action.storage_class:
            for each in performed:
                history.barrier(each, agents)
            continue
        visit, manner = Visit(action, agents, history.now + 1), manner_of(action)
        memory, step_at[visit.time] = memories[action.storage_class], number
        if action.is_atomic:
            history.atomic(*performed, manner, agents, visit.cells, memory.latest_atomics)
        else:
            history.tick()
        for position, earlier in memory.visit(visit, manner, (), ()):
            found.append(((step_at[earlier.time], earlier.agent), (number, int(agents[position]))))
    return found


def compare(steps):
    """Whether there is a race. All that is reported is one, and the first is never missed."""
    model = reference.Execution(steps)
    number = {(step, agent): n for n, (step, _, agent) in enumerate(model.events)}
    found = [sorted((number[earlier], number[later])) for earlier, later in reported(steps)]
    assert all(model.races[earlier, later] for earlier, later in found), "a false alarm"
    # But for the one liberty that the manual states: a write stands for those ordered before it.
    agents = np.array([agent for *_, agent in model.events])
    own = np.triu(np.equal.outer(agents, agents), 1) & model.same_location
    ordered = model.location_order | own
    writes = np.diag([action.writes for _, action, _ in model.events])
    excused = ordered @ writes @ (reference.closure(ordered @ writes) @ ordered | ordered)
    certain = np.flatnonzero((model.races & ~excused).any(0))
    if len(certain):
        first = model.events[certain[0]][0]
        assert any(model.events[later][0] <= first for _, later in found), "a race is missed"
    return bool(found)


@pytest.mark.parametrize("forgets", [False, True], ids=["roomy", "cramped"])
def test_the_verdicts_are_the_specifications(forgets, monkeypatch):
    if forgets:
        monkeypatch.setattr(search, "_GENERATION", 8)
        monkeypatch.setattr(accesses, "_MOST_WAITING", 0)
    verdicts = [compare(Writer(2 * seed + forgets).write()) for seed in range(200)]
    assert 0.2 < np.mean(verdicts) < 0.8
