"""Answers the requests: in the program's process at a stop, and otherwise in the command's."""

from dataclasses import dataclass, replace
from functools import singledispatch
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

import vkscope
from vkscope.tools.debug import CommandError, display, requests, sites, syntax, values
from vkscope.tools.debug.evaluation import evaluate
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.names import names_at
from vkscope.tools.debug.requests import Motion, Position, Reply, Request, Scope, State, Variable
from vkscope.tools.debug.session import Breakpoint, Kind, Session
from vkscope.tools.debug.stop import Step, Stop
from vkscope.tools.debug.watches import Watch


@dataclass(frozen=True)
class Answers:
    """A `Target`, which changes the session that it is given."""

    session: Session
    current: Stop | None = None

    @property
    def stop(self) -> Stop:
        if self.current is None:
            raise CommandError("The program is not stopped in a shader.")
        return self.current

    def ask(self, request: Request[Reply]) -> Reply:
        return cast(Reply, _answer(request, self))


@dataclass(frozen=True)
class SavedAnswers:
    """A `Target` for when no process is stopped. Those that are running soon see its changes."""

    folder: Path

    @classmethod
    def begin(cls, folder: Path) -> Self:
        Session().save(folder)
        return cls(folder)

    def ask(self, request: Request[Reply]) -> Reply:
        session = Session.parse(Session.read(self.folder))
        reply = Answers(session).ask(request)
        session.save(self.folder)
        return reply


def position_of(at: vkscope.Instruction) -> Position:
    return Position(
        at.function.name,
        at.block.label,
        at.position * 4,
        at.disassembly,
        at.location,
        at.source_text,
    )


@singledispatch
def _answer(request: Request[Any], answers: Answers) -> object:
    raise TypeError(f"{request} has no answer")


@_answer.register
def _add_breakpoint(request: requests.AddBreakpoint, answers: Answers) -> requests.Added:
    session, stop = answers.session, answers.current
    new = replace(request.breakpoint, number=session.numbered + 1)
    if new.condition:
        syntax.parse(new.condition)
    if new.kind is Kind.WATCH:
        syntax.parse(new.name)
        if stop and request.focus:
            stop.watches[new.number] = Watch.of(new.name, stop.frame(request.focus))
    session.numbered = new.number
    session.breakpoints.append(new)
    has_place = not stop or new.kind is Kind.WATCH or sites.instructions(new, stop.recording.shader)
    return requests.Added(new, is_pending=not has_place)


@_answer.register
def _change_breakpoint(request: requests.ChangeBreakpoint, answers: Answers) -> None:
    session, new = answers.session, request.breakpoint
    if new.condition:
        syntax.parse(new.condition)
    session.breakpoints = [new if x.number == new.number else x for x in session.breakpoints]


@_answer.register
def _delete_breakpoint(request: requests.DeleteBreakpoint, answers: Answers) -> None:
    session = answers.session
    session.breakpoints = [x for x in session.breakpoints if x.number != request.number]


@_answer.register
def _list_breakpoints(_: requests.ListBreakpoints, answers: Answers) -> list[Breakpoint]:
    return list(answers.session.breakpoints)


@_answer.register
def _resume(request: requests.Resume, answers: Answers) -> None:
    stop, focus, motion = answers.current, request.focus, request.motion
    if motion is Motion.DETACH:
        answers.session.is_detached = True
    elif motion is not Motion.CONTINUE:
        if stop and focus and not stop.recording.is_complete:
            stop.step = _step(stop, focus, motion, request.count)
        else:
            answers.session.stops_next = True
    if stop and focus:
        stop.lane = focus.lane


def _step(stop: Stop, focus: requests.Focus, motion: Motion, count: int) -> Step:
    recording, start = stop.recording, stop.frame(focus).instruction
    callers = stop.stack(focus.lane)[focus.level + 1 :]
    if recording.state(focus.lane) is State.FINISHED:
        raise CommandError(f"{recording.describe(focus.lane)} has finished. Select another.")
    if motion is Motion.FINISH:
        if not (callers or start.inline_depth):
            raise CommandError('"finish" not meaningful in the outermost frame.')
        call = None if start.inline_depth else callers[0]
        return Step(
            focus.lane, start, by_line=not call, deepest=recording.depth(start) - 1, call=call
        )
    return Step(
        focus.lane,
        start,
        by_line=motion in (Motion.STEP, Motion.NEXT) and bool(sites.line_starts(recording.shader)),
        enters_calls=motion in (Motion.STEP, Motion.STEP_INSTRUCTION),
        deepest=recording.depth(start),
        count=count,
    )


@_answer.register
def _backtrace(request: requests.Backtrace, answers: Answers) -> list[Position]:
    return [position_of(each) for each in answers.stop.stack(request.lane)]


@_answer.register
def _invocations(request: requests.ListInvocations, answers: Answers) -> list[requests.Invocation]:
    recording = answers.stop.recording
    return [
        requests.Invocation(
            lane,
            recording.describe(lane),
            recording.state(lane),
            position_of(recording.position(lane)),
        )
        for lane in recording.workgroup_of(request.lane)
    ]


@_answer.register
def _find_invocation(request: requests.FindInvocation, answers: Answers) -> int:
    lanes = answers.stop.recording.batch.lanes
    found: list[int] = (
        sites.matching(request.kind, request.coordinates, lanes).nonzero()[0].tolist()
    )
    if not found:
        wanted = f"{request.kind} {request.coordinates}"
        raise CommandError(
            f"No {wanted} is among those now running. "
            f'If it comes later, "tbreak {wanted}" stops there.'
        )
    return min(found, key=lambda lane: abs(lane - request.near))


def _variable(name: str, expression: str, value: values.Value, letter: str) -> Variable:
    keys = values.keys(value)
    members, elements = (0, len(keys)) if isinstance(keys, range) else (len(keys), 0)
    text = display.text(value, letter)
    return Variable(name, expression, text, display.type_of(value), members, elements)


def _or_error(name: str, expression: str, frame: Frame, letter: str) -> Variable:
    try:
        return _variable(name, expression, evaluate(expression, frame), letter)
    except CommandError as error:
        return Variable(name, expression, f"<{error}>")


@_answer.register
def _evaluate(request: requests.Evaluate, answers: Answers) -> Variable:
    frame = answers.stop.frame(request.focus)
    if request.in_lane is not None:
        frame = frame.of(np.array([request.in_lane]))
    value = evaluate(request.expression, frame)
    return _variable(request.expression, request.expression, value, request.format)


@_answer.register
def _list_variables(request: requests.ListVariables, answers: Answers) -> list[Variable]:
    frame = answers.stop.frame(request.focus)
    local, outer = names_at(frame.instruction)
    parameters = frame.instruction.function.parameters
    arguments = [
        name
        for name, parts in local.items()
        if isinstance(parts, list) and parts[0].id in parameters
    ]
    names = {
        Scope.ARGUMENTS: arguments,
        Scope.LOCALS: [name for name in local if name not in arguments],
        Scope.GLOBALS: list(outer),
    }
    return [_or_error(x, syntax.quoted(x), frame, request.format) for x in names[request.scope]]


@_answer.register
def _list_parts(request: requests.ListParts, answers: Answers) -> list[Variable]:
    frame, whole = answers.stop.frame(request.focus), request.expression
    keys = values.keys(evaluate(whole, frame))[request.start : request.start + request.count]
    if syntax.parse(whole).kind in ("unary", "binary"):
        whole = f"({whole})"
    return [
        _or_error(key, f"{whole}.{syntax.quoted(key)}", frame, request.format)
        if isinstance(key, str)
        else _or_error(f"[{key}]", f"{whole}[{key}]", frame, request.format)
        for key in keys
    ]


@_answer.register
def _read_sources(_: requests.ReadSources, answers: Answers) -> dict[str, str]:
    return answers.stop.recording.shader.sources


@_answer.register
def _disassemble(request: requests.Disassemble, answers: Answers) -> list[Position]:
    functions = answers.stop.recording.shader.functions
    if not (chosen := [each for each in functions if request.function in (None, each.name)]):
        raise CommandError(f'Function "{request.function}" not defined.')
    return [position_of(each) for function in chosen for each in function.instructions]


@_answer.register
def _describe_dispatch(_: requests.DescribeDispatch, answers: Answers) -> requests.DispatchSummary:
    batch = answers.stop.recording.batch
    dispatch, shader = batch.dispatch, batch.dispatch.shader
    bindings = []
    for symbol in shader.symbols.values():
        if symbol.binding:
            bound = dispatch.bindings.get(symbol.binding, ())
            ranges = tuple(range(x.address, x.address + x.size) if x else None for x in bound)
            bindings.append(requests.Binding(*symbol.binding, str(symbol), ranges))
    running = range(batch.first, batch.first + batch.workgroups)
    return requests.DispatchSummary(dispatch.groups, shader.local_size, running, tuple(bindings))
