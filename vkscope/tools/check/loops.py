"""Loops that an undefined value keeps running.

An unfilled bound is some billions, so the check would never get to its report. The value has been
reported by then, and could have been anything: after `PATIENCE` turns it is one that ends the loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter

PATIENCE = 1024  # turns in one batch


@dataclass(eq=False)
class _Exit:
    branch: vkscope.Instruction
    leaves_if: bool
    is_forced: bool = False  # from now on, so that the wait comes once however the loops nest


class Loops:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._turns: Counter[_Exit] = Counter()

    def instrument(self, shader: vkscope.Shader) -> None:
        for each in (x for function in shader.functions for x in _exits(function)):
            condition = each.branch.operands[0]
            if shader.constant(condition) is None:
                tags, value = vkscope.DefinednessOf(condition), vkscope.ValueOf(condition, True)
                each.branch.insert_before(self._turn, each, vkscope.Argument.LANES, tags, value)

    def begin_batch(self) -> None:
        self._turns.clear()

    def _turn(
        self,
        way_out: _Exit,
        lanes: vkscope.Lanes,
        tags: NDArray[np.uint32] | None,
        condition: NDArray[np.bool_],
    ) -> None:
        if tags is None:
            return
        rows = np.flatnonzero(tags.any(axis=1) & (condition != way_out.leaves_if))
        if not len(rows):
            return
        self._turns[way_out] += 1
        way_out.is_forced |= self._turns[way_out] > PATIENCE
        if way_out.is_forced:
            condition[rows] = way_out.leaves_if
            describe = partial(_describe, way_out.branch, lanes, rows)
            self._reporter.in_shader(Kind.UNINITIALIZED, way_out, lanes, rows, describe)


def _exits(function: vkscope.Function) -> Iterator[_Exit]:
    """The conditional branches with one target inside a loop and one outside it."""
    sources: dict[vkscope.Block, list[vkscope.Block]] = {each: [] for each in function.blocks}
    for block in function.blocks:
        for target in block.instructions[-1].successors:
            sources[target].append(block)
    for merge in (x for x in function.instructions if x.opname == "OpLoopMerge"):
        body = _body(merge, sources)
        for branch in (x.instructions[-1] for x in function.blocks if x in body):
            if branch.opname == "OpBranchConditional":
                labels = {each.label for each in branch.successors if each in body}
                if_true, if_false = branch.operands[1:3]
                if (if_true in labels) != (if_false in labels):
                    yield _Exit(branch, leaves_if=if_false in labels)


def _body(
    merge: vkscope.Instruction, sources: dict[vkscope.Block, list[vkscope.Block]]
) -> set[vkscope.Block]:
    """The blocks on a way from a loop's header back to it."""
    after = merge.operands[0]
    ahead = _reached(
        merge.block,
        lambda block: (x for x in block.instructions[-1].successors if x.label != after),
    )
    return _reached(merge.block, lambda block: ahead.intersection(sources[block]))


def _reached(
    start: vkscope.Block, neighbours: Callable[[vkscope.Block], Iterable[vkscope.Block]]
) -> set[vkscope.Block]:
    reached: set[vkscope.Block] = set()
    pending = [start]
    while pending:
        new = set(neighbours(pending.pop())) - reached
        reached |= new
        pending += new
    return reached


def _describe(
    branch: vkscope.Instruction, lanes: vkscope.Lanes, rows: NDArray[np.intp], position: int
) -> Finding:
    row = rows[position]
    return Finding(
        Kind.UNINITIALIZED,
        f"an undefined value kept this loop running, so it was ended after {PATIENCE:,} turns",
        (wording.site("loop", branch, wording.invocation(lanes, row)),),
        "what the shader computed from here on means nothing",
        wording.context(lanes, row),
        is_note=True,
    )
