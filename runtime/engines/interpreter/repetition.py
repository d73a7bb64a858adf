"""Proves that a loop never ends, by finding its deciding state a second time.

As in Brent's method, the state is kept at ever longer intervals, and compared with later ones.
Lanes outside the loop wait for its end, so only the host or another queue could still end it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from time import monotonic, sleep

from vkscope.runtime.base.errors import DeviceLostError
from vkscope.runtime.compiler.ir.program import Instruction, Origin
from vkscope.runtime.compiler.ir.termination import DecidingState, deciding_state
from vkscope.runtime.engines.interpreter.lanes import Frame

# For the host or another queue to change what the loop reads. A checker may hold the host for 20.
GRACE_SECONDS = 25.0
_PAUSE_SECONDS = 0.05
_FIRST_INTERVAL, _FIRST_INTERVAL_IN_TURNS = 1024, 64  # iterations
_LEAST_STRIDE, _BYTES_PER_ITERATION = 16, 1 << 14  # so that comparing costs little


class EndlessError(DeviceLostError):
    def __init__(self, loop: Loop, frame: Frame) -> None:
        assert loop.deciding
        lanes, self.loop, self.awaited = frame[0], loop.origin, loop.deciding.awaited
        batch = lanes.batch
        workgroup, self.local_index = divmod(lanes.ids.item(0), batch.width)
        self.workgroup, self.count = batch.first + workgroup, lanes.count
        self.unstarted = batch.dispatch.unstarted
        where = f" at {self.loop.location or self.loop}" if self.loop else ""
        super().__init__(f"{batch.dispatch.watchdog.subject} never leaves the loop{where}")


class Loop:
    def __init__(self, code: Sequence[Instruction], span: slice, carried: Sequence[int]) -> None:
        self._code, self._span, self._carried = code, span, carried
        self.origin: Origin | None = code[span.stop - 1].origin

    @cached_property
    def deciding(self) -> DecidingState | None:
        return deciding_state(self._code[self._span])

    def values(self, frame: Frame) -> list[bytes]:
        assert self.deciding
        registers = [self._carried[each] for each in self.deciding.carried]
        return [frame[0].ids.tobytes(), *(frame[each].tobytes() for each in registers)]

    def memory(self, frame: Frame) -> list[bytes]:
        assert self.deciding
        regions, batch = self.deciding.regions, frame[0].batch
        return [storage.cells.tobytes() for key, storage in batch.items() if key[0] in regions]


@dataclass(slots=True)
class _History:
    interval: int
    iterations: int = 0
    stride: int = 0
    values: Sequence[bytes] = ()
    memory: Sequence[bytes] = ()
    repeats_since: float = 0.0


class Repetition:
    """Watches lanes that run in lockstep. If others take turns with them, it only says so."""

    def __init__(self, *, takes_turns: bool = False) -> None:
        self._takes_turns = takes_turns
        self._first_interval = _FIRST_INTERVAL_IN_TURNS if takes_turns else _FIRST_INTERVAL
        self._histories: dict[Loop, _History] = {}
        self.states_kept = 0
        self.stuck: EndlessError | None = None

    def enter(self, loop: Loop) -> None:
        self._histories.pop(loop, None)

    def is_stuck(self, loop: Loop, frame: Frame) -> bool:
        """As the lanes come round."""
        if (history := self._histories.get(loop)) is None:
            history = self._histories[loop] = _History(self._first_interval)
        history.iterations += 1
        if history.iterations >= history.interval:
            history.iterations, history.interval = 0, 2 * history.interval
            if loop.deciding:
                history.values, history.memory = loop.values(frame), loop.memory(frame)
                size = sum(map(len, history.memory))
                history.stride = _LEAST_STRIDE + size // _BYTES_PER_ITERATION
                self.states_kept += 1
        elif (
            history.stride
            and history.iterations % history.stride == 0
            and history.values == loop.values(frame)
            and history.memory == loop.memory(frame)
        ):
            return self._repeats(history, loop, frame)
        return False

    def _repeats(self, history: _History, loop: Loop, frame: Frame) -> bool:
        history.iterations, error = 0, EndlessError(loop, frame)
        if self._takes_turns:
            self.stuck = error
            return True
        history.repeats_since = history.repeats_since or monotonic()
        is_schedules_doing = frame[0].batch.dispatch.launch.schedule and error.unstarted
        is_overdue = monotonic() - history.repeats_since >= GRACE_SECONDS
        if not error.awaited or is_schedules_doing or is_overdue:
            raise error
        sleep(_PAUSE_SECONDS)
        return False
