"""One session with an editor: its requests, the program's output and its stops, on one thread."""

import codecs
import contextlib
import os
import select
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

from vkscope import DriverError
from vkscope.running import coverage
from vkscope.running.refusal import RefusalError
from vkscope.running.supervision import Streams
from vkscope.running.verdict import Verdict
from vkscope.tools.debug import CommandError, launching, link
from vkscope.tools.debug.answers import SavedAnswers
from vkscope.tools.debug.dap.breakpoints import Breakpoints
from vkscope.tools.debug.dap.inspection import Inspection
from vkscope.tools.debug.dap.sources import Sources
from vkscope.tools.debug.dap.wire import Arguments, Body, Message, Wire, WireError
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.requests import Cause, Focus, Motion, Notice, Resume
from vkscope.tools.text import escaped

_CAPABILITIES = (
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpoints",
    "supportsDisassembleRequest",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsHitConditionalBreakpoints",
    "supportsSteppingGranularity",
    "supportsValueFormattingOptions",
)
_REASONS = {
    Cause.STEP: "step",
    Cause.ENTRY: "entry",
    Cause.BREAKPOINT: "breakpoint",
    Cause.WATCHPOINT: "data breakpoint",
    Cause.FINDING: "exception",
    Cause.INTERRUPT: "pause",
}
_COMMAND = "-exec "  # in the debug console, as other adapters have it
_QUIET_SECONDS = 0.1  # after which the supervisor gets to look at the program
_BUSY_SECONDS = 1.0  # or after this, however much there is to do


@dataclass(frozen=True)
class _Launch:
    command: list[str]
    environment: dict[str, str]


class _Output:
    """A stream of the program's, as a pipe."""

    def __init__(self, category: str) -> None:
        self.category = category
        self._reading, self.writing = os.pipe()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def fileno(self) -> int:
        return self._reading

    def read(self) -> str:
        return self._decoder.decode(os.read(self._reading, 1 << 20))


class Adapter:
    def __init__(self, folder: Path, listener: link.Listener) -> None:
        self._folder, self._listener, self._wire = folder, listener, Wire()
        self._saved = SavedAnswers.begin(folder)
        self._prompt = Prompt(self._say, self._saved)
        self._sources = Sources(folder)
        self._breakpoints = Breakpoints(self._prompt, self._sources)
        self._outputs = _Output("stdout"), _Output("stderr")
        self._launch: _Launch | None = None
        self._own_folder, self._own_variables = Path.cwd(), dict(os.environ)
        self._is_configured = False
        self._stop: tuple[link.Process, Inspection] | None = None
        self._handlers: dict[str, Callable[[Arguments], Body | None]] = {
            "initialize": self._initialize,
            "launch": self._prepare,
            "configurationDone": self._configuration_done,
            "setBreakpoints": self._breakpoints.set_lines,
            "setFunctionBreakpoints": self._breakpoints.set_functions,
            "setDataBreakpoints": self._breakpoints.set_watches,
            "setExceptionBreakpoints": lambda _: None,  # It offers no filters.
            "dataBreakpointInfo": lambda x: self._breakpoints.offer_watch(*self._at.place_of(x)),
            "threads": self._threads,
            "stackTrace": lambda x: self._at.stack_trace(x),
            "scopes": lambda x: self._at.scopes(x),
            "variables": lambda x: self._at.variables(x),
            "disassemble": lambda x: self._at.disassemble(x),
            "evaluate": self._evaluate,
            "source": self._source,
            "exceptionInfo": self._finding,
            "continue": self._continue,
            "next": partial(self._step, Motion.NEXT, Motion.NEXT_INSTRUCTION),
            "stepIn": partial(self._step, Motion.STEP, Motion.STEP_INSTRUCTION),
            "stepOut": partial(self._step, Motion.FINISH, Motion.FINISH),
            "pause": self._pause,
            "disconnect": lambda _: None,
        }

    def serve(self) -> None:
        """Until the editor disconnects, which raises `Quit` and so ends the program."""
        while not (self._launch and self._is_configured):
            self._attend(None)
        self._run(self._launch)
        self._wire.event("terminated")
        self._wire.flush()
        while True:
            self._attend(None)

    def _run(self, launch: _Launch) -> None:
        with Path(os.devnull).open("rb") as nothing:
            streams = Streams(nothing.fileno(), *(each.writing for each in self._outputs))
            try:
                status, covered = coverage.supervise_tool(
                    launch.command, launch.environment, self._folder, self._poll, streams=streams
                )
            except WireError:
                raise
            except RefusalError as refusal:
                self._say(str(refusal), "important")
                self._wire.event("exited", exitCode=refusal.status)
                return
        self._leave()
        for each in select.select(self._outputs, [], [], 0)[0]:
            self._relay(each)
        verdict = Verdict(covered, "debugged", option_prefix=None)
        ending = launching.Ending(status, self._listener.findings, verdict)
        for line in ending.lines():
            self._say(line)
        self._wire.event("exited", exitCode=128 - status if status < 0 else ending.status)

    def _poll(self) -> None:
        deadline = monotonic() + _BUSY_SECONDS
        while self._attend(_QUIET_SECONDS) and monotonic() < deadline:
            pass

    def _attend(self, timeout: float | None) -> bool:
        """Deals with whatever is ready, and says if anything was."""
        others = [self._wire] if self._stop else [self._wire, self._listener]
        ready = select.select([*self._outputs, *others], [], [], timeout)[0]
        for each in self._outputs:
            if each in ready:
                self._relay(each)
        if self._wire in ready:
            for message in self._wire.receive():
                self._answer(message)
        if self._listener in ready and (process := self._listener.accept()):
            self._enter(process)
        self._wire.flush()
        return bool(ready)

    def _answer(self, message: Message) -> None:
        body: Body | CommandError | None
        try:
            if message.command not in self._handlers:
                raise CommandError(f'vkscope does not support "{message.command}".')
            body = self._handlers[message.command](message.members.object("arguments"))
        except CommandError as error:
            body = error
        except link.Quit:  # typed in the console
            self._wire.event("terminated")
            self._wire.respond(message, {"result": "", "variablesReference": 0})
            raise
        except ConnectionError:
            self._leave()
            self._wire.event("continued", threadId=1, allThreadsContinued=True)
            body = CommandError("The stopped process has ended.")
        self._wire.respond(message, body)
        if message.command == "disconnect":
            raise link.Quit

    def _say(self, line: str, category: str = "console") -> None:
        self._wire.event("output", category=category, output=f"{escaped(line)}\n")

    def _relay(self, output: _Output) -> None:
        self._wire.event("output", category=output.category, output=output.read())

    def _initialize(self, arguments: Arguments) -> Body:
        self._sources.configure(arguments)
        self._wire.event("initialized")
        return dict.fromkeys(_CAPABILITIES, True)

    def _prepare(self, arguments: Arguments) -> None:
        if self._launch:
            raise CommandError("A program has been launched already.")
        program, words = arguments.required("program", str), arguments.strings("args")
        variables = arguments.object("env")
        os.environ.clear()  # of what a launch that failed has left
        os.environ.update(self._own_variables)
        try:
            os.chdir(self._own_folder / arguments.get("cwd", ""))
            for name, value in variables.members.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = variables.required(name, str)
            environment = launching.environment(
                {}, self._folder, checks=arguments.get("check", True)
            )
            if not (shutil.which(program) or shutil.which(program := f"./{program}")):
                raise CommandError(f"Cannot run {program[2:]}: it is not an executable file.")
            if any("\0" in each for each in words):
                raise CommandError('"args" cannot hold a null character.')
        except (OSError, ValueError, RefusalError, DriverError) as error:
            raise CommandError(f"Cannot launch: {error}") from None
        for word in (program, *words):  # A script may hold its shaders.
            self._sources.note(word)
        if arguments.get("noDebug", False):
            self._saved.ask(Resume(Motion.DETACH))
        elif arguments.get("stopOnEntry", False):
            self._saved.ask(Resume(Motion.STEP))
        self._launch = _Launch([program, *words], environment)

    def _configuration_done(self, _: Arguments) -> None:
        self._is_configured = True

    @property
    def _at(self) -> Inspection:
        if not self._stop:
            raise CommandError("The program is not stopped in a shader.")
        return self._stop[1]

    def _enter(self, process: link.Process) -> None:
        if isinstance(stopped := process.event, Notice):
            process.close()
            for line in stopped.lines:
                self._say(line)
            return
        self._prompt.enter(stopped, process)
        try:
            self._stop = process, Inspection(self._prompt, self._sources)
            is_plain_step = stopped.reasons[0].cause is Cause.STEP and not stopped.returned
            if not is_plain_step or any(self._prompt.displays):
                self._prompt.announce()
        except ConnectionError:
            process.close()
            self._leave()
            return
        first = stopped.reasons[0]
        self._wire.event(
            "stopped",
            reason=_REASONS[first.cause],
            description=first.headline or stopped.invocation,
            text=first.details[0] if first.details else stopped.dispatch,
            hitBreakpointIds=[each.breakpoint for each in stopped.reasons if each.breakpoint],
            threadId=self._at.thread_of(stopped.lane),
            allThreadsStopped=True,
        )

    def _leave(self) -> None:
        if self._stop:
            self._stop[0].close()
        self._stop = None
        self._prompt.leave(self._saved)

    def _threads(self, arguments: Arguments) -> Body:
        if self._stop:
            return self._at.threads(arguments)
        return {"threads": [{"id": 1, "name": "the program"}]}  # Editors pause only a thread.

    def _source(self, arguments: Arguments) -> Body:
        reference = arguments.object("source").get("sourceReference", 0)
        return {"content": self._sources.content(reference or arguments.get("sourceReference", 0))}

    def _finding(self, _: Arguments) -> Body:
        for reason in self._prompt.stopped.reasons:
            if reason.cause is Cause.FINDING:
                text = "\n".join(reason.details)
                return {"exceptionId": "finding", "description": text, "breakMode": "always"}
        raise CommandError("This stop is not for a finding.")

    def _evaluate(self, arguments: Arguments) -> Body:
        line = arguments.required("expression", str).strip()
        if arguments.get("context", "") != "repl" or not line.startswith(_COMMAND):
            return self._at.evaluate(arguments)
        prompt, said = self._prompt, list[str]()
        if self._stop:
            prompt.selected = self._at.focus_of(arguments)
        before, prompt.say = prompt.selected, said.append
        try:
            prompt.execute(line.removeprefix(_COMMAND).strip())
        finally:
            prompt.say = self._say
        if self._stop and prompt.has_resumed:
            self._leave()
            self._wire.event("continued", threadId=1, allThreadsContinued=True)
        elif self._stop and before and prompt.focus.lane != before.lane:
            self._stop = self._stop[0], Inspection(prompt, self._sources)
            thread = self._at.thread_of(prompt.focus.lane)
            self._wire.event("stopped", reason="goto", threadId=thread, allThreadsStopped=True)
        return {"result": "\n".join(map(escaped, said)), "variablesReference": 0}

    def _resume(self, motion: Motion, arguments: Arguments) -> None:
        self._prompt.selected = Focus(self._at.lane_of(arguments))
        self._prompt.resume(motion)
        self._leave()

    def _continue(self, arguments: Arguments) -> Body:
        self._resume(Motion.CONTINUE, arguments)
        return {"allThreadsContinued": True}

    def _step(self, by_line: Motion, by_instruction: Motion, arguments: Arguments) -> None:
        is_fine = arguments.get("granularity", "line") == "instruction"
        self._resume(by_instruction if is_fine else by_line, arguments)

    def _pause(self, _: Arguments) -> None:
        if not self._stop:
            self._listener.interrupt()
            self._say("[Stopping at the next shader instruction.]")


def serve(folder: Path) -> None:
    with contextlib.closing(link.Listener(folder)) as listener, contextlib.suppress(link.Quit):
        Adapter(folder, listener).serve()
