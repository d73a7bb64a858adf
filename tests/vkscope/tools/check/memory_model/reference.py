"""The Vulkan memory model's appendix, said again as relations over a whole small execution.

It shares nothing with the checker: every relation is a matrix, worked out by brute force.
"""

import itertools
from dataclasses import dataclass

import numpy as np

SUBGROUP, WORKGROUP, DEVICE = 1, 2, 3
SUBGROUP_SIZE, WIDTH = 2, 4
CLASSES = ("storage", "shared", "image")


@dataclass(frozen=True)
class Action:
    """What each agent of a step does."""

    scope: int = 0  # an access's is that of its own availability or visibility operation
    semantics: frozenset = frozenset()  # storage classes
    acquires: bool = False
    releases: bool = False
    makes_available: bool = False
    makes_visible: bool = False
    execution_scope: int = 0  # of a control barrier
    storage_class: str | None = None
    location: int = 0
    reference: int = 0
    reads: bool = False
    writes: bool = False
    is_atomic: bool = False
    is_private: bool = False


def distance(one, other):
    sizes = 1, SUBGROUP_SIZE, WIDTH
    return next((n for n, size in enumerate(sizes) if one // size == other // size), DEVICE)


def closure(relation):
    while ((longer := relation | relation @ relation) != relation).any():
        relation = longer
    return relation


class Execution:
    """`steps` are actions, each with the agents that take it in turn."""

    def __init__(self, steps):
        self.events = [
            (n, action, agent) for n, (action, agents) in enumerate(steps) for agent in agents
        ]
        step, self._actions, agents = zip(*self.events, strict=True)
        self._step = np.array(step)
        self._distance = np.array([[distance(x, y) for y in agents] for x in agents])
        self._same = np.eye(len(step), dtype=bool)
        self._earlier = np.triu(~self._same)
        self._scope = np.array([each.scope for each in self._actions])
        self._program_order = self._earlier & (self._distance == 0)
        self._in_scope = self._distance <= np.minimum.outer(self._scope, self._scope)
        self.same_location = self._pairs(
            lambda x, y: (
                x.storage_class and (x.storage_class, x.location) == (y.storage_class, y.location)
            )
        ) & ~(self._where(lambda x: x.storage_class == "shared") & (self._distance == DEVICE))
        self._same_place = self.same_location & self._pairs(lambda x, y: x.reference == y.reference)
        atomic = self._where(lambda x: x.is_atomic)
        self._mutual = self._same_place & np.outer(atomic, atomic) & self._in_scope & ~self._same
        self.happens_before = self._happens_before(self._synchronizes_with())
        self.location_order = self._location_order()
        writes = self._where(lambda x: x.writes)
        conflicts = self.same_location & np.logical_or.outer(writes, writes) & ~self._mutual
        self.races = conflicts & self._earlier & ~self.location_order & (self._distance > 0)

    def _where(self, test):
        return np.array([bool(test(each)) for each in self._actions])

    def _only(self, test):
        return np.diag(self._where(test))

    def _pairs(self, test):
        return np.array([[bool(test(x, y)) for y in self._actions] for x in self._actions])

    def _latest(self, test):
        """From the last such write before each access to its location."""
        before = self.same_location & self._earlier & self._where(test)[:, None]
        return before & ~(before @ before)

    def _synchronizes_with(self):
        reads_from = self._latest(lambda x: x.writes) @ self._only(lambda x: x.reads) & self._mutual
        follows = self._latest(lambda x: x.writes and x.is_atomic) & self._mutual
        updates = follows @ self._only(lambda x: x.reads and x.writes)
        observed = (closure(updates) | self._same) @ reads_from & self._in_scope
        fence = self._only(lambda x: not x.storage_class)
        releases, acquires = self._only(lambda x: x.releases), self._only(lambda x: x.acquires)
        names = self._pairs(lambda x, y: y.storage_class in x.semantics)
        head = releases | releases @ fence @ (self._program_order & names)
        tail = acquires | (self._program_order & names.T) @ fence @ acquires
        execution_scope = np.array([each.execution_scope for each in self._actions])
        meets = np.equal.outer(self._step, self._step) & (self._distance <= execution_scope)
        or_same = self._program_order | self._same
        by_barrier = releases @ fence @ or_same @ (meets & ~self._same) @ or_same @ fence @ acquires
        return (head @ observed @ tail | by_barrier) & self._in_scope

    def _happens_before(self, synchronizes_with):
        ordered = self._program_order.copy()
        releases, acquires = self._only(lambda x: x.releases), self._only(lambda x: x.acquires)
        for count in range(1, len(CLASSES) + 1):
            for classes in map(set, itertools.combinations(CLASSES, count)):
                has = self._only(lambda x, classes=classes: classes <= x.semantics)
                on = has | self._only(lambda x, classes=classes: x.storage_class in classes)
                ordered |= closure(
                    has @ synchronizes_with @ has
                    | on @ self._program_order @ (releases & has)
                    | (acquires & has) @ self._program_order @ on
                )
        return ordered

    def _location_order(self):
        open_to_others = self._where(lambda x: not x.is_private)
        reads, writes = self._where(lambda x: x.reads), self._where(lambda x: x.writes)
        ordered = self.happens_before & reads[:, None]
        for write in np.flatnonzero(writes):
            for domain in (SUBGROUP, WORKGROUP, DEVICE):
                ordered[write] |= self._handed_over(write, domain, reads, writes)
        return ordered & self.same_location & np.outer(open_to_others, open_to_others)

    def _handed_over(self, write, domain, reads, writes):
        """The accesses that a write is ordered before, through one domain."""
        place, held_in = self._same_place[write], self._actions[write].storage_class
        named = self._where(lambda x: held_in in x.semantics)
        makes_available = place & writes | named & self._where(lambda x: x.makes_available)
        makes_visible = place & reads | named & self._where(lambda x: x.makes_visible)
        or_same = self._program_order | self._same

        def within(scope):
            return self.happens_before & (self._distance <= scope)

        # The last operations of the chains so far, as they widen to the domain and narrow again.
        chains = or_same[write].copy()
        for scope in range(SUBGROUP, domain):
            chains |= (chains & makes_available & (self._scope >= scope)) @ within(scope)
        after = (chains & makes_available & (self._scope >= domain)) @ within(domain)
        visible = after & makes_visible & (self._scope >= domain)
        for scope in range(domain - 1, 0, -1):
            visible |= visible @ within(scope) & makes_visible & (self._scope >= scope)
        reached = after & writes | visible @ or_same & reads
        return reached & place & (self._distance[write] <= domain)
