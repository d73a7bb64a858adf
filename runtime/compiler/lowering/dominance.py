"""Which blocks of a function lie on every path to which others.

This is Lengauer and Tarjan's algorithm, since the simpler ones are quadratic in a loop's exits.
Inside, a block is its number in depth-first order.
"""

from collections.abc import Mapping, Sequence


class Dominance:
    def __init__(self, entry: int, successors: Mapping[int, Sequence[int]]) -> None:
        self._numbers, parents = _search(entry, successors)
        predecessors: list[list[int]] = [[] for _ in parents]
        for label, number in self._numbers.items():
            for each in successors[label]:
                predecessors[self._numbers[each]].append(number)
        self._spans = _spans(_immediate_dominators(parents, predecessors))

    def dominates(self, first: int, second: int) -> bool:
        """By label. Every block dominates one that no path reaches."""
        if second not in self._numbers or first not in self._numbers:
            return second not in self._numbers
        return self._spans[self._numbers[second]].start in self._spans[self._numbers[first]]


def _search(
    entry: int, successors: Mapping[int, Sequence[int]]
) -> tuple[dict[int, int], list[int]]:
    """The number of each label that is reached, and the block from which each first was."""
    numbers: dict[int, int] = {}
    parents: list[int] = []
    pending = [(entry, 0)]
    while pending:
        label, parent = pending.pop()
        if label not in numbers:
            numbers[label] = number = len(parents)
            parents.append(parent)
            pending += [(each, number) for each in successors[label]]
    return numbers, parents


def _immediate_dominators(parents: list[int], predecessors: list[list[int]]) -> list[int]:
    blocks = range(len(parents))
    semidominators, least, dominators = list(blocks), list(blocks), list(parents)
    ancestors: dict[int, int] = {}  # in the forest of blocks that are done
    semidominated: list[list[int]] = [[] for _ in blocks]

    def least_on_the_way_up(block: int) -> int:
        """The one with the earliest semidominator. The way is shorter afterwards."""
        way, step = [], block
        while ancestors.get(step) in ancestors:
            way.append(step)
            step = ancestors[step]
        for step in reversed(way):
            above = ancestors[step]
            least[step] = min(least[step], least[above], key=semidominators.__getitem__)
            ancestors[step] = ancestors[above]
        return least[block]

    for block in reversed(blocks[1:]):
        semidominators[block] = min(
            semidominators[least_on_the_way_up(each)] for each in predecessors[block]
        )
        semidominated[semidominators[block]].append(block)
        ancestors[block] = parent = parents[block]
        while semidominated[parent]:
            each = semidominated[parent].pop()
            rival = least_on_the_way_up(each)
            dominators[each] = rival if semidominators[rival] < semidominators[each] else parent
    for block in blocks[1:]:
        if dominators[block] != semidominators[block]:
            dominators[block] = dominators[dominators[block]]
    return dominators


def _spans(dominators: list[int]) -> list[range]:
    """Each block's span holds the starts of those that it dominates."""
    sizes = [1] * len(dominators)
    for block in reversed(range(1, len(dominators))):
        sizes[dominators[block]] += sizes[block]
    spans, next_starts = [range(sizes[0])], [1]
    for block in range(1, len(dominators)):
        start = next_starts[dominators[block]]
        next_starts[dominators[block]] += sizes[block]
        spans.append(range(start, start + sizes[block]))
        next_starts.append(start + 1)
    return spans
