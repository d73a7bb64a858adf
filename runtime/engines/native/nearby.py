"""Loads of texels that have no pattern, but lie near one another, as when an image is resampled.

A few lanes load the whole stretch between the first's texel and the last's, and each then picks its
own from the register. That takes a third of the instructions of a load for each lane.
"""

from vkscope.runtime.engines.native import rows
from vkscope.runtime.engines.native.code import WORD, Require, Term
from vkscope.runtime.engines.native.rows import Plan

_REGISTER = WORD.wide(8)
_SPREAD = 2  # texels in a stretch for each of its lanes


def suits(plan: Plan, lanes: int, stride: int) -> bool:
    is_one_word = len(plan.rows) == 1 and plan.rows[0] == rows.Row(0, stride, 1)
    return is_one_word and stride <= WORD.size and lanes >= _REGISTER.lanes


def load(
    pointer: Term, size: Term, indices: Term, mask: Term, stride: int, require: Require
) -> list[Term]:
    """`size` is that of the bytes from `pointer` on."""
    lanes = indices.type.lanes
    together = min(lanes, max(_REGISTER.lanes, _REGISTER.size // (_SPREAD * stride)))
    length = max(_REGISTER.size, _SPREAD * together * stride)
    pieces = [range(first, first + together) for first in range(0, lanes, together)]
    firsts = [indices.lane(each[0]).call("umin", indices.lane(each[-1])) for each in pieces]
    distances = indices - rows.joined([each.spread(together) for each in firsts])
    require((mask & (distances >= length // stride).packed()).equals(0))
    starts = [each.resized(64) * stride for each in firsts]
    for start in starts:
        require(start + length <= size)
    offsets, words = distances * stride, []
    for first in range(0, lanes, _REGISTER.lanes):
        own = offsets.shuffled(range(first, first + _REGISTER.lanes))
        words.append(_picked(pointer.at(starts[first // together]), length, own))
    texels = rows.joined(words)
    return [(texels if stride == WORD.size else texels >> (offsets & 3) * 8).resized(8 * stride)]


def _picked(start: Term, length: int, offsets: Term) -> Term:
    """The words that hold these bytes, from a stretch of one register or two."""
    numbers = offsets >> 2 & _REGISTER.lanes - 1
    low = start.load(_REGISTER).permuted(numbers)
    if length == _REGISTER.size:
        return low
    high = start.at(_REGISTER.size).load(_REGISTER).permuted(numbers)
    return (offsets < _REGISTER.size).select(low, high)
