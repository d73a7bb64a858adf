"""The barriers and atomics of one dispatch, recorded a whole call at a time.

Each agent's atomic has a number, from 1, and its *source* is the number of the write before it on
that location. The source is negative if a plain write came between them: the atomic then reads
nothing from it, though a release sequence goes on.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vkscope import Segment
from vkscope.tools.check.memory_model.operations import Form, Hierarchy, Manner, Operation

Numbers = NDArray[np.int32]
Cells = NDArray[np.int64]

MOST_BYTES = 1 << 30
_MOST_NUMBERED = np.iinfo(np.int32).max - (1 << 20)  # which leaves room for another batch
_STEP_BYTES = 600  # of the Python objects


@dataclass(eq=False, slots=True)
class Step:
    """An operation that some agents perform together."""

    operation: Operation
    time: int
    agents: Numbers  # ascending
    # Of an atomic:
    manner: Manner | None = None
    first: int = 0  # the number of the first agent's
    sources: Numbers | None = None
    _parts: dict[int, tuple[int, int]] = field(default_factory=dict)

    def part(self, workgroup: int, width: int) -> tuple[int, int]:
        """The mask of a workgroup's invocations that take part, and their start in `agents`."""
        if (part := self._parts.get(workgroup)) is None:
            lowest = workgroup * width
            start, end = self.agents.searchsorted(np.array([lowest, lowest + width], np.int32))
            present = np.zeros(width, bool)
            present[self.agents[start:end] - lowest] = True
            mask = int.from_bytes(np.packbits(present, bitorder="little").tobytes(), "little")
            part = self._parts[workgroup] = mask, int(start)
        return part


class History:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.now = 0
        self._size = 0  # in bytes, roughly
        self.timelines: defaultdict[int, list[Step]] = defaultdict(list)  # by workgroup
        self.batch = range(0)  # its agents
        self.barriers: list[Step] = []  # the batch's
        self._everyone = np.zeros(0, np.int32)
        self._atomics: list[Step] = []
        self._firsts: list[int] = []
        self._count = 0
        self._before_batch = 0, 0  # the size, and how many steps were atomic

    @property
    def is_full(self) -> bool:
        most = max(self.now, self._count, self.batch.stop)
        return self._size > MOST_BYTES or most > _MOST_NUMBERED

    def tick(self) -> int:
        self.now += 1
        return self.now

    def begin_batch(self, agents: range) -> None:
        """Only a write to device memory can lead a later workgroup back into the last batch."""
        size, atomics = self._before_batch
        operations = (each.operation for each in self._atomics[atomics:])
        if not any(x.writes and x.storage_class is not Segment.SHARED for x in operations):
            for agent in self.batch[:: self.hierarchy.width]:
                self.timelines.pop(agent // self.hierarchy.width, None)
            del self._atomics[atomics:], self._firsts[atomics:]
            self._size = size
        self.batch, self.barriers = agents, []
        self._everyone = np.arange(agents.start, agents.stop, dtype=np.int32)
        self._size += self._everyone.nbytes
        self._before_batch = self._size - self._everyone.nbytes, len(self._atomics)

    def barrier(self, operation: Operation, agents: Numbers) -> None:
        self.barriers.append(self._add(operation, agents))

    def atomic(
        self, operation: Operation, manner: Manner, agents: Numbers, cells: Cells, latest: Numbers
    ) -> None:
        """`latest` has the last atomic write to each cell. The agents go in turn."""
        assert operation.form is Form.ATOMIC
        step = self._add(operation, agents)
        step.manner, step.first = manner, self._count + 1
        self._count += len(agents)
        self._atomics.append(step)
        self._firsts.append(step.first)
        sources = latest[cells]
        if operation.writes and len(cells) == 1:
            latest[cells] = step.first
        elif operation.writes:
            order = cells.argsort(kind="stable")
            follows = np.diff(cells[order]) == 0
            sources[order[1:][follows]] = step.first + order[:-1][follows]
            lasts = order[np.append(~follows, True)]
            latest[cells[lasts]] = step.first + lasts
        if operation.reads:
            step.sources = sources
            self._size += sources.nbytes

    def find(self, number: int) -> tuple[Step, int]:
        """An atomic's step, and its place among the agents."""
        step = self._atomics[bisect.bisect(self._firsts, number) - 1]
        return step, number - step.first

    def position(self, workgroup: int, time: int) -> int:
        """In a workgroup's timeline, of the last step at or before `time`."""
        return bisect.bisect(self.timelines[workgroup], time, key=_time_of) - 1

    def _add(self, operation: Operation, agents: Numbers) -> Step:
        width = self.hierarchy.width
        if len(agents) == len(self.batch):
            agents = self._everyone
        first, last = int(agents[0]) // width, int(agents[-1]) // width
        workgroups = [first] if first == last else np.unique(agents // width).tolist()
        step = Step(operation, self.tick(), agents)
        for each in workgroups:
            self.timelines[each].append(step)
        self._size += _STEP_BYTES + 8 * len(workgroups)
        if agents is not self._everyone:
            self._size += agents.nbytes
        return step


def _time_of(step: Step) -> int:
    return step.time
