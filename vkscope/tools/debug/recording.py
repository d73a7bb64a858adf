"""What is known of a running batch: where each lane is, and the last value of each result.

The engine's arrays never change, so keeping a value is keeping a reference. One is copied only when
other lanes compute the same result, which they do only where control flow has diverged.
"""

from typing import Any

import numpy as np

import vkscope
from vkscope.tools.debug import CommandError
from vkscope.tools.debug.requests import State
from vkscope.tools.debug.values import Array


class Recording:
    def __init__(self, batch: vkscope.Batch) -> None:
        self.batch, self.shader = batch, batch.dispatch.shader
        self.lanes = batch.lanes  # those that are active
        self.instruction = self.shader.instructions[0]  # which they are about to execute
        self.is_complete = False
        self.callers: dict[vkscope.Function, vkscope.Instruction] = {}  # SPIR-V has no recursion
        self._last = np.zeros(batch.lanes.count, np.int32)  # the position of what each executed
        self._latest: dict[int, tuple[vkscope.Lanes, Array]] = {}
        self._earlier: dict[int, tuple[Array, Array]] = {}  # a value for each lane, if it has one

    def arrive(self, lanes: vkscope.Lanes, instruction: vkscope.Instruction) -> None:
        if lanes is not self.lanes:
            self._last[self.lanes.index] = self.instruction.position
            self.lanes = lanes
        self.instruction = instruction

    def complete(self) -> None:
        self._last[self.lanes.index] = self.instruction.position
        self.is_complete = True

    def keep(self, result_id: int, value: Array) -> None:
        """It has been computed by the active lanes."""
        lanes, latest = self.lanes, self._latest.get(result_id)
        if latest and latest[0] is not lanes and lanes.count < self._last.size:
            self._spill(result_id)
        self._latest[result_id] = lanes, value

    def _spill(self, result_id: int) -> None:
        lanes, value = self._latest.pop(result_id)
        if result_id not in self._earlier:
            table = np.empty((self._last.size, *value.shape[2:]), value.dtype)
            self._earlier[result_id] = table, np.zeros(self._last.size, bool)
        table, known = self._earlier[result_id]
        where = lanes.index.reshape(lanes.shape)
        table[where], known[where] = value, True

    def result(self, result_id: int, lanes: Array) -> Any:
        if result_id in self._latest:
            self._spill(result_id)
        table, known = self._earlier.get(result_id, (None, None))
        if table is None or known is None or not known[lanes].all():
            raise CommandError(f"%{result_id} has not been computed.")
        return table[lanes]

    def is_active(self, lane: int) -> bool:
        return not self.is_complete and bool(self.lanes.mask.flat[lane])

    def position(self, lane: int) -> vkscope.Instruction:
        """What it is about to execute; or if it is not active, what it executed last."""
        if self.is_active(lane):
            return self.instruction
        return self.shader.instruction_at(int(self._last[lane]))

    def state(self, lane: int) -> State:
        if self.is_active(lane):
            return State.ACTIVE
        if self.is_complete or self.position(lane).ends_invocation:
            return State.FINISHED
        return State.WAITING

    def stack(self, instruction: vkscope.Instruction) -> list[vkscope.Instruction]:
        """It, and then the calls that led to it."""
        stack = [instruction]
        while call := self.callers.get(stack[-1].function):
            stack.append(call)
        return stack

    def depth(self, instruction: vkscope.Instruction) -> int:
        """Of calls in the source, so with those that the compiler has inlined."""
        return sum(1 + each.inline_depth for each in self.stack(instruction))

    def describe(self, lane: int) -> str:
        return self.batch.lanes.describe(lane)

    def workgroup_of(self, lane: int) -> range:
        first = lane - lane % self.batch.width
        return range(first, min(first + self.batch.width, self._last.size))
