"""For each agent, the time up to which its accesses are ordered before some point.

It is a vector clock that never changes, held as a tree over workgroup numbers. A union shares what
it can with its operands and skips what they share, so the versions along a chain of a million
releases each cost a path and not a vector.
"""

from __future__ import annotations

from typing import TypeAlias

# Times, latest first, each with a mask of a workgroup's invocations. The masks are disjoint.
_Leaf: TypeAlias = tuple[tuple[int, int], ...]
Knowledge: TypeAlias = "dict[int, Knowledge] | _Leaf | None"

_DIGIT_BITS = 4
_DIGIT = (1 << _DIGIT_BITS) - 1


class Trees:
    """Makes and reads the knowledge of one dispatch."""

    def __init__(self, workgroups: int) -> None:
        self._shifts = range(0, (workgroups - 1).bit_length(), _DIGIT_BITS)  # from the leaves up

    def of(self, workgroup: int, mask: int, time: int) -> Knowledge:
        return self._above(workgroup, ((time, mask),))

    def only(self, known: Knowledge, workgroup: int, mask: int) -> Knowledge:
        leaf = tuple((time, x & mask) for time, x in self._leaf(known, workgroup) if x & mask)
        return self._above(workgroup, leaf) if leaf else None

    def covers(self, known: Knowledge, workgroup: int, invocation: int, time: int) -> bool:
        for until, mask in self._leaf(known, workgroup):
            if mask >> invocation & 1:
                return time <= until
        return False

    def _above(self, workgroup: int, known: Knowledge) -> Knowledge:
        for shift in self._shifts:
            known = {workgroup >> shift & _DIGIT: known}
        return known

    def _leaf(self, known: Knowledge, workgroup: int) -> _Leaf:
        shift = len(self._shifts) * _DIGIT_BITS
        while isinstance(known, dict):
            shift -= _DIGIT_BITS
            known = known.get(workgroup >> shift & _DIGIT)
        return known or ()


def union(one: Knowledge, other: Knowledge) -> Knowledge:
    """It is one of the two, if that has all of the other."""
    if one is other or other is None:
        return one
    if one is None:
        return other
    if isinstance(one, tuple) and isinstance(other, tuple):
        return _union_of_leaves(one, other)
    assert isinstance(one, dict) and isinstance(other, dict)
    if len(one) < len(other):
        one, other = other, one
    merged, is_other = one, len(one) == len(other)
    for digit, theirs in other.items():
        ours = one.get(digit)
        if ours is theirs:
            continue
        both = union(ours, theirs)
        is_other = is_other and both is theirs
        if both is not ours:
            merged = one.copy() if merged is one else merged
            merged[digit] = both
    return other if is_other and merged is not one and len(merged) == len(other) else merged


def _union_of_leaves(one: _Leaf, other: _Leaf) -> _Leaf:
    merged: dict[int, int] = {}
    seen = 0
    for time, mask in sorted(one + other, reverse=True):
        if fresh := mask & ~seen:
            merged[time] = merged.get(time, 0) | fresh
            seen |= fresh
    leaf = tuple(merged.items())
    if leaf == one:
        return one
    return other if leaf == other else leaf
