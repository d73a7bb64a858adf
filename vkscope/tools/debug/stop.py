"""One stop: which invocation and frame the user has selected, and how far a step is to go."""

from dataclasses import dataclass, replace

import numpy as np

import vkscope
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.recording import Recording
from vkscope.tools.debug.watches import Watch


@dataclass(frozen=True)
class Step:
    """It ends at the next instruction of its lane that passes every test that it has."""

    lane: int
    start: vkscope.Instruction
    by_line: bool = False
    enters_calls: bool = False
    deepest: int = 0  # frames on the stack
    count: int = 1
    call: vkscope.Instruction | None = None  # whose result is to be shown

    def has_ended(self, recording: Recording) -> bool:
        at, start = recording.instruction, self.start
        if not recording.is_active(self.lane):
            return False
        if not self.enters_calls and len(recording.stack(at)) > self.deepest:
            return False
        moved = at.location != start.location or at.function is not start.function
        return not self.by_line or bool(at.location and moved)

    def following(self, recording: Recording) -> "Step":
        at = recording.instruction
        return replace(self, start=at, deepest=len(recording.stack(at)), count=self.count - 1)


@dataclass
class Stop:
    recording: Recording
    lane: int
    watches: dict[int, Watch]  # this process's, by number
    level: int = 0  # of the selected frame; the innermost is 0
    listed: tuple[str | None, int, int] | None = None  # a file or the disassembly, and its lines
    step: Step | None = None

    @property
    def stack(self) -> list[vkscope.Instruction]:
        return self.recording.stack(self.recording.position(self.lane))

    @property
    def instruction(self) -> vkscope.Instruction:
        return self.stack[self.level]

    @property
    def frame(self) -> Frame:
        return Frame(self.recording, self.instruction, np.array([self.lane]))
