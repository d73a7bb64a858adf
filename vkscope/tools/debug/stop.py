"""One stop: the frames of its invocations, and how far the step that ends it is to go."""

from dataclasses import dataclass, replace

import numpy as np

import vkscope
from vkscope.tools.debug import CommandError
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.recording import Recording
from vkscope.tools.debug.requests import Focus
from vkscope.tools.debug.watches import Watch


@dataclass(frozen=True)
class Step:
    """It ends at the next instruction of its lane that passes every test that it has."""

    lane: int
    start: vkscope.Instruction
    by_line: bool = False
    enters_calls: bool = False
    deepest: int = 0  # as `Recording.depth` counts
    count: int = 1
    call: vkscope.Instruction | None = None  # whose result is to be shown

    def has_ended(self, recording: Recording) -> bool:
        at, start = recording.instruction, self.start
        if not recording.is_active(self.lane):
            return False
        if not self.enters_calls and recording.depth(at) > self.deepest:
            return False
        moved = at.location != start.location or at.function is not start.function
        return not self.by_line or bool(at.location and moved)

    def following(self, recording: Recording) -> "Step":
        at = recording.instruction
        return replace(self, start=at, deepest=recording.depth(at), count=self.count - 1)


@dataclass
class Stop:
    recording: Recording
    lane: int
    watches: dict[int, Watch]  # this process's, by number
    step: Step | None = None

    def stack(self, lane: int) -> list[vkscope.Instruction]:
        return self.recording.stack(self.recording.position(lane))

    def frame(self, focus: Focus) -> Frame:
        if not 0 <= focus.level < len(stack := self.stack(focus.lane)):
            raise CommandError(f"No frame at level {focus.level}.")
        return Frame(self.recording, stack[focus.level], np.array([focus.lane]))
