"""The debugger's side in the program: a call before every instruction, which seldom stops.

Each call is for all the active lanes, and so are conditions. A stop is a call that does not return
until the user says so. Lanes that reach a breakpoint together make one stop.
"""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

import vkscope
from vkscope.running import records
from vkscope.tools import languages
from vkscope.tools.debug import CommandError, display, link, requests, sites
from vkscope.tools.debug.answers import Answers, position_of
from vkscope.tools.debug.evaluation import holds
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.recording import Recording
from vkscope.tools.debug.requests import Cause
from vkscope.tools.debug.session import Breakpoint, Kind, Session
from vkscope.tools.debug.stop import Step, Stop
from vkscope.tools.debug.values import Array
from vkscope.tools.debug.watches import Watch, Write

_KEPT_BYTES = 256 << 20  # of results, for one batch
_INTERRUPT_SECONDS = 0.05


@dataclass(frozen=True)
class Reason:
    """Why to stop, and for which lanes of the batch."""

    cause: Cause
    lanes: Array
    headline: str = ""
    details: tuple[str, ...] = ()
    breakpoint: Breakpoint | None = None


@dataclass
class _Run:
    recording: Recording
    # The enabled breakpoints that can stop in this batch, each with the lanes that it is for.
    armed: dict[int, tuple[Breakpoint, Array]] = field(default_factory=dict)
    sites: dict[vkscope.Instruction, list[int]] = field(default_factory=dict)
    step: Step | None = None
    writes: list[Write] = field(default_factory=list)  # by the instruction in hand
    stops_first: bool = False
    focus: int | None = None  # the lane that the user saw last


class Debugger(vkscope.Plugin):
    def __init__(self) -> None:
        self._folder = records.folder_of(link.NAME)
        self._saved, self._session = "", Session()
        self._runs: dict[vkscope.Batch, _Run] = {}
        self._watches: dict[int, Watch] = {}
        self._next_look = 0.0
        self._advised: set[str] = set()
        debuggers.append(self)

    def instrument(self, shader: vkscope.Shader) -> None:
        self._refresh()
        if self._session.is_detached:
            return
        kept = 1
        for instruction in (x for function in shader.functions for x in sites.stops(function)):
            earlier = instruction.index and instruction.block.instructions[instruction.index - 1]
            result: tuple[object, ...] = ()
            if earlier and earlier.result_id and shader.is_data(earlier.result_id):
                result = earlier.result_id, vkscope.CompactValueOf(earlier.result_id)
                kept += shader.type_of(earlier.result_id).size
            arguments = vkscope.Argument.LANES, instruction, instruction.callee, *result
            instruction.insert_before(self._before, *arguments)
            for address in instruction.addresses:
                if address.kind in ("store", "atomic"):
                    instruction.insert_before(self._before_write, address, instruction)
        shader.expose_variables()
        shader.limit_batches(_KEPT_BYTES // kept)

    def batch_begin(self, batch: vkscope.Batch) -> None:
        self._refresh()
        run = self._runs[batch] = _Run(Recording(batch))
        self._arm(run)
        self._advise(run)
        run.stops_first = self._session.stops_next

    def batch_complete(self, batch: vkscope.Batch) -> None:
        run = self._runs.pop(batch)
        run.recording.complete()
        reasons = []
        if run.step:
            reasons.append(Reason(Cause.STEP, np.array([run.step.lane]), "Finished"))
        for each in self._session.breakpoints:
            watch = self._watches.get(each.number)
            if watch and watch.place and watch.ends_with(batch) and not self._session.is_detached:
                each.is_temporary = True
                ending = f"Watchpoint {each.number} deleted, since {each.name} is gone"
                reasons.append(Reason(Cause.WATCHPOINT, watch.place.lanes, ending, breakpoint=each))
        if reasons and not self._session.is_detached:
            self._stop(run, reasons)

    def report(self, lines: list[str], lanes: vkscope.Lanes | None, row: int) -> None:
        """Shows another tool's finding, and stops for it if its lane is still there."""
        if lanes and (run := self._runs.get(lanes.batch)) and not self._session.is_detached:
            guilty = lanes.index[row : row + 1]
            self._stop(run, [Reason(Cause.FINDING, guilty, "Finding", tuple(lines))])
        else:
            self._tell(requests.Notice(tuple(lines), is_finding=True))

    def _tell(self, notice: requests.Notice) -> None:
        if self._folder.exists():
            with contextlib.closing(link.Turn(self._folder)) as turn:
                turn.tell(notice)

    def _advise(self, run: _Run) -> None:
        """Or a breakpoint would be passed over without a word."""
        if any(each.kind is Kind.LINE for each, _ in run.armed.values()):
            batch = run.recording.batch
            switch = languages.missing_switch(run.recording.shader)
            if switch and switch not in self._advised:
                self._advised.add(switch)
                with batch.suspended():
                    self._tell(
                        requests.Notice((f"[No lines to stop at in {batch.dispatch}: {switch}]",))
                    )

    def _refresh(self) -> None:
        """Another process may have been stopped, or an editor have changed the breakpoints."""
        try:
            if (text := Session.read(self._folder)) == self._saved:
                return
        except FileNotFoundError:  # A daemon has outlived the run.
            self._session.is_detached = True
            return
        # Hits since the last stop have been counted only here.
        counted = {each.number: each for each in self._session.breakpoints}
        before = Session.parse(self._saved).breakpoints if self._saved else []
        self._saved, self._session = text, Session.parse(text)
        self._session.breakpoints = [
            counted[x.number] if x in before else x for x in self._session.breakpoints
        ]
        for run in self._runs.values():
            self._arm(run)

    def _arm(self, run: _Run) -> None:
        recording = run.recording
        run.armed, run.sites = {}, defaultdict(list)
        for each in () if self._session.is_detached else self._session.breakpoints:
            if not (each.is_enabled and (lanes := sites.lanes_of(each, recording.batch)).any()):
                continue
            run.armed[each.number] = each, lanes
            for instruction in sites.instructions(each, recording.shader):
                run.sites[instruction].append(each.number)
            if each.kind is Kind.WATCH and each.number not in self._watches:
                frame = Frame(recording, recording.instruction, lanes.nonzero()[0][:1])
                with contextlib.suppress(CommandError):  # It is for another shader.
                    self._watches[each.number] = Watch.of(each.name, frame)

    def _before(
        self,
        lanes: vkscope.Lanes,
        instruction: vkscope.Instruction,
        callee: vkscope.Function | None,
        result_id: int = 0,
        value: Array | None = None,
    ) -> None:
        run = self._runs[lanes.batch]
        run.recording.arrive(lanes, instruction)
        if value is not None:
            run.recording.keep(result_id, value)
        is_wanted = run.step or run.writes or run.stops_first or instruction in run.sites
        if is_wanted or monotonic() > self._next_look:
            self._consider(run)
        if callee:
            run.recording.callers[callee] = instruction

    def _before_write(self, access: vkscope.Access | None, at: vkscope.Instruction) -> None:
        if access and self._watches:
            run = self._runs[access.lanes.batch]
            for number in run.armed.keys() & self._watches.keys():
                watch, memory = self._watches[number], access.memory
                if (lanes := watch.writers(access)).size:
                    run.writes.append(Write(number, watch, lanes, memory, at, watch.read(memory)))

    def _consider(self, run: _Run) -> None:
        recording, reasons = run.recording, []
        writes, run.writes = run.writes, []
        for each in writes:
            if each.number in run.armed and (change := each.change()):
                reasons += self._hit(run, each.number, each.lanes, *change)
        for number in run.sites.get(recording.instruction, ()):
            reasons += self._hit(run, number, recording.lanes.index)
        if monotonic() > self._next_look:
            self._next_look = monotonic() + _INTERRUPT_SECONDS
            if (self._folder / link.INTERRUPT).exists():
                reasons.append(Reason(Cause.INTERRUPT, recording.lanes.index, "Interrupted"))
            if not reasons:
                self._refresh()
        if not reasons and run.stops_first:
            reasons.append(Reason(Cause.ENTRY, recording.lanes.index))
        if not reasons and run.step and run.step.has_ended(recording):
            if run.step.count > 1:
                run.step = run.step.following(recording)
            else:
                reasons.append(Reason(Cause.STEP, np.array([run.step.lane])))
        if reasons and not self._session.is_detached:
            self._stop(run, reasons)

    def _hit(self, run: _Run, number: int, lanes: Array, *details: str) -> list[Reason]:
        (breakpoint, chosen), recording = run.armed[number], run.recording
        lanes = lanes[chosen[lanes]]
        frame = Frame(recording, recording.instruction, lanes)
        try:
            if lanes.size and breakpoint.condition:
                lanes = lanes[holds(breakpoint.condition, frame)]
        except CommandError as error:
            details += (f"Error in testing the condition {breakpoint.condition}: {error}",)
        if not lanes.size:
            return []
        breakpoint.hits += 1
        if breakpoint.ignored:
            breakpoint.ignored -= 1
            return []
        if breakpoint.kind is Kind.WATCH:
            headline = f"{breakpoint.title}: {breakpoint.name}"
            return [Reason(Cause.WATCHPOINT, lanes, headline, details, breakpoint)]
        return [Reason(Cause.BREAKPOINT, lanes, breakpoint.title, details, breakpoint)]

    def _stop(self, run: _Run, reasons: list[Reason]) -> None:
        lanes, recording = reasons[0].lanes, run.recording
        lane = run.focus if run.focus is not None and run.focus in lanes else int(lanes[0])
        stop = Stop(recording, lane, self._watches)
        with (
            recording.batch.suspended(),
            contextlib.closing(link.Turn(self._folder)) as turn,
        ):
            self._refresh()
            session = self._session
            spent = [
                x.breakpoint.number for x in reasons if x.breakpoint and x.breakpoint.is_temporary
            ]
            session.breakpoints = [x for x in session.breakpoints if x.number not in spent]
            session.stops_next = False
            if not session.is_detached:
                turn.serve(_stopped(stop, run, reasons), Answers(session, stop))
            self._saved = session.save(self._folder)
        run.step, run.focus, run.stops_first = stop.step, stop.lane, False
        for each in (run, *self._runs.values()):
            self._arm(each)


debuggers: list[Debugger] = []


def _stopped(stop: Stop, run: _Run, reasons: list[Reason]) -> requests.Stopped:
    recording, frame = run.recording, stop.frame(requests.Focus(stop.lane))
    step = None if reasons[0].headline else run.step
    returned = None
    if step and step.call and step.call.result_id and recording.shader.is_data(step.call.result_id):
        returned = display.or_error(frame.result, step.call.result_id)
    return requests.Stopped(
        lane=stop.lane,
        invocation=recording.describe(stop.lane),
        dispatch=str(recording.batch.dispatch),
        pipeline=recording.shader.id,
        stage=recording.shader.stage,
        reasons=tuple(_worded(each, stop, frame) for each in reasons),
        position=None if recording.is_complete else position_of(frame.instruction),
        has_switched=stop.lane != run.focus,
        stepped_within_function=bool(step and step.start.function is frame.instruction.function),
        stepped_by_instruction=bool(step and not step.by_line and not step.call),
        returned=returned,
        missing_switch=languages.missing_switch(recording.shader),
    )


def _worded(reason: Reason, stop: Stop, frame: Frame) -> requests.Reason:
    headline, details, breakpoint = reason.headline, reason.details, reason.breakpoint
    if headline:
        others = f" and {reason.lanes.size - 1} more" if reason.lanes.size > 1 else ""
        lane = stop.lane if stop.lane in reason.lanes else int(reason.lanes[0])
        headline += f", {stop.recording.describe(lane)}{others}"
    if breakpoint and breakpoint.kind is Kind.RESULT:
        details += (f"%{breakpoint.at} = {display.or_error(frame.result, breakpoint.at)}",)
    number = breakpoint.number if breakpoint else None
    return requests.Reason(reason.cause, headline, details, number)
