"""Which link is missing between two accesses that race.

If nothing makes one happen before the other, the history is searched again as it would be with
stronger barriers and atomics. The least change that orders them is the answer.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import vkscope
from vkscope import Scope, Segment
from vkscope.tools.check.memory_model.operations import Form, Operation
from vkscope.tools.check.memory_model.order import Event, Order
from vkscope.tools.check.memory_model.paths import Question

# Of the searches that only narrow down which instruction to name.
_MOST_EFFORT = 200_000


class Link(enum.Enum):
    SYNCHRONIZATION = enum.auto()  # neither agent waits for the other
    ATOMIC_SCOPE = enum.auto()
    STORAGE_CLASS = enum.auto()
    SCOPE = enum.auto()
    RELEASE = enum.auto()
    ACQUIRE = enum.auto()
    REFERENCE = enum.auto()
    NON_PRIVATE = enum.auto()
    AVAILABILITY = enum.auto()
    VISIBILITY = enum.auto()
    AVAILABILITY_AND_VISIBILITY = enum.auto()


@dataclass(frozen=True)
class Gap:
    link: Link
    at: vkscope.Instruction | None = None  # the barrier or atomic that lacks it


_EVERYTHING = (Link.STORAGE_CLASS, Link.SCOPE, Link.RELEASE, Link.ACQUIRE)
_REMEDIES = (
    *((each,) for each in _EVERYTHING),
    (Link.RELEASE, Link.ACQUIRE),
    (Link.STORAGE_CLASS, Link.SCOPE),
)


def diagnose(order: Order, earlier: Event, later: Event) -> list[Gap]:
    one, other = earlier.manner, later.manner
    if one.atomic_size and other.atomic_size:
        if one.reference != other.reference:
            return [Gap(Link.REFERENCE)]
        if one.is_alike(other):
            return [Gap(Link.ATOMIC_SCOPE)]
    gaps = [] if order.happens_before(earlier, later) else _Trials(order, earlier, later).gaps()
    if not one.reads and one.reference != other.reference:
        gaps.append(Gap(Link.REFERENCE))
    if order.is_barred_by_privacy(one, other):
        gaps.append(Gap(Link.NON_PRIVATE))
    return gaps or _in_the_hand_over(order, earlier, later)


def _in_the_hand_over(order: Order, write: Event, later: Event) -> list[Gap]:
    def coherent(event: Event) -> Event:
        return event._replace(manner=event.manner._replace(scope=Scope.DEVICE))

    if order.is_handed_over(coherent(write), later):
        return [Gap(Link.AVAILABILITY)]
    if order.is_handed_over(write, coherent(later)):
        return [Gap(Link.VISIBILITY)]
    return [Gap(Link.AVAILABILITY_AND_VISIBILITY)]


class _Trials:
    def __init__(self, order: Order, earlier: Event, later: Event) -> None:
        self._order, self._earlier, self._later = order, earlier, later
        self._effort = 0
        classes = {earlier.manner.storage_class, later.manner.storage_class}
        self._classes = frozenset(classes)
        atomics = {each.storage_class for each in order.operations if each.storage_class}
        self._with_atomics = frozenset(classes | atomics)

    def gaps(self) -> list[Gap]:
        if not self._suffice(everything := self._candidates(_EVERYTHING)):
            return [Gap(Link.SYNCHRONIZATION)]
        gaps = next(filter(self._suffice, map(self._candidates, _REMEDIES)), everything)
        self._effort = 0
        # Atomics are dropped first, since a change at a barrier serves all its invocations.
        for each in sorted(gaps, key=lambda gap: not (gap.at and gap.at.atomic_operation)):
            if self._effort > _MOST_EFFORT:
                return list(dict.fromkeys(Gap(gap.link) for gap in gaps))
            if (fewer := [gap for gap in gaps if gap != each]) and self._suffice(fewer):
                gaps = fewer
        return gaps

    def _candidates(self, links: Collection[Link]) -> list[Gap]:
        return list(
            dict.fromkeys(
                Gap(link, each.instruction)
                for link in links
                for each in self._order.operations
                if self._mended(each, link) is not each
            )
        )

    def _suffice(self, gaps: Collection[Gap]) -> bool:
        earlier, later = self._earlier, self._later
        question = Question(earlier.manner, later.manner.storage_class, None)
        search = self._order.search(question, self._amendments(gaps), horizon=earlier.time)
        known = search.before(*later)
        self._effort += search.effort
        return self._order.covers(known, earlier.agent, earlier.time)

    def _amendments(self, gaps: Collection[Gap]) -> Mapping[Operation, Operation]:
        # An order that rests on a value which the shader ignores is only luck.
        amended = {x: replace(x, reads=x.is_heeded) for x in self._order.operations}
        for gap in gaps:
            for each in amended:
                if each.instruction is gap.at:
                    amended[each] = self._mended(amended[each], gap.link)
        return amended

    def _mended(self, operation: Operation, link: Link) -> Operation:
        """The operation itself, if the link is nothing that it could lack."""
        if operation.form is Form.MEETING:
            return operation
        is_fence = operation.form is Form.FENCE
        classes = operation.classes | (self._with_atomics if is_fence else self._classes)
        orders = operation.acquires or operation.releases
        if link is Link.STORAGE_CLASS and orders and classes != operation.classes:
            return replace(operation, classes=classes)
        if link is Link.SCOPE and operation.scope < Scope.DEVICE:
            is_shared = operation.storage_class is Segment.SHARED
            is_wide_enough = is_shared and operation.scope >= Scope.WORKGROUP
            return operation if is_wide_enough else replace(operation, scope=Scope.DEVICE)
        # A fence with the storage class and the scope could be put beside a control barrier.
        scope = Scope.DEVICE if is_fence else operation.scope
        may_add = operation.execution_scope is not None
        may_release = (may_add or not operation.releases) if is_fence else operation.writes
        may_acquire = (may_add or not operation.acquires) if is_fence else operation.is_heeded
        if link is Link.RELEASE and may_release:
            return replace(operation, releases=True, classes=classes, scope=scope)
        if link is Link.ACQUIRE and may_acquire:
            return replace(operation, acquires=True, classes=classes, scope=scope)
        return operation
