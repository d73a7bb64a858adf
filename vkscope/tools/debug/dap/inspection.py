"""What the editor asks at one stop. The numbers that it is given mean nothing at the next."""

from bisect import bisect_left
from functools import cached_property
from typing import TypeVar

from vkscope.tools.debug import CommandError, requests, syntax
from vkscope.tools.debug.dap.sources import Shown, Sources
from vkscope.tools.debug.dap.wire import Arguments, Body
from vkscope.tools.debug.prompt import Prompt
from vkscope.tools.debug.requests import Focus, Position, Scope, State, Variable

_SCOPES = {Scope.LOCALS: "Locals", Scope.ARGUMENTS: "Arguments", Scope.GLOBALS: "Globals"}
_MOST_PARTS = 1000  # in one reply
_MOST_INSTRUCTIONS = 10_000

Item = TypeVar("Item")


def _numbered(items: list[Item], number: int, noun: str) -> Item:
    if not 0 < number <= len(items):
        raise CommandError(f"There is no {noun} {number} at this stop.")
    return items[number - 1]


def _format(arguments: Arguments) -> str:
    return "x" if arguments.object("format").get("hex", False) else ""


class Inspection:
    """The threads are one workgroup's invocations. A thread's id is its local index plus 1."""

    def __init__(self, prompt: Prompt, sources: Sources) -> None:
        self._prompt, self._ask, self._sources = prompt, prompt.target.ask, sources
        self._invocations = self._ask(requests.ListInvocations(prompt.focus.lane))
        self._frames: list[Focus] = []
        self._containers: list[tuple[Focus, Scope | Variable]] = []
        self._shown: dict[str, Shown | None] = {}

    def thread_of(self, lane: int) -> int:
        return lane - self._invocations[0].lane + 1

    def lane_of(self, arguments: Arguments) -> int:
        return _numbered(self._invocations, arguments.required("threadId", int), "thread").lane

    def focus_of(self, arguments: Arguments) -> Focus:
        number = arguments.get("frameId", 0)
        return _numbered(self._frames, number, "frame") if number else self._prompt.focus

    def threads(self, _: Arguments) -> Body:
        names = (
            each.name if each.state is State.ACTIVE else f"{each.name}, {each.state}"
            for each in self._invocations
        )
        return {"threads": [{"id": n, "name": name} for n, name in enumerate(names, 1)]}

    def stack_trace(self, arguments: Arguments) -> Body:
        stack = self._ask(requests.Backtrace(lane := self.lane_of(arguments)))
        frames = []
        for level, position in enumerate(stack):
            if (focus := Focus(lane, level)) not in self._frames:
                self._frames.append(focus)
            frames.append(
                {
                    "id": self._frames.index(focus) + 1,
                    "name": position.function,
                    "column": self._sources.first_column,
                    "instructionPointerReference": hex(position.offset),
                    **(self._in_source(position) or self._in_disassembly(position)),
                }
            )
        wanted = frames[arguments.get("startFrame", 0) :][: arguments.get("levels", 0) or None]
        return {"stackFrames": wanted, "totalFrames": len(frames)}

    def _in_source(self, position: Position) -> Body | None:
        if not (location := position.location):
            return None
        if location.file not in self._shown:
            text = self._ask(requests.ReadSources()).get(location.file, "")
            self._shown[location.file] = self._sources.showing(location.file, text)
        shown = self._shown[location.file]
        return {"source": shown.source, "line": location.line + shown.offset} if shown else None

    @cached_property
    def _instructions(self) -> list[Position]:
        return sorted(self._ask(requests.Disassemble()), key=lambda each: each.offset)

    def _index_at(self, offset: int) -> int:
        return bisect_left(self._instructions, offset, key=lambda each: each.offset)

    @cached_property
    def _disassembly(self) -> Shown:
        lines = (f"{x.function} %{x.block}:  {x.disassembly}\n" for x in self._instructions)
        return self._sources.held(
            f"pipeline {self._prompt.stopped.pipeline}.spvasm", "".join(lines)
        )

    def _in_disassembly(self, position: Position) -> Body:
        line = self._index_at(position.offset) + 1 + self._disassembly.offset
        return {"source": self._disassembly.source, "line": line}

    def disassemble(self, arguments: Arguments) -> Body:
        try:
            offset = int(arguments.required("memoryReference", str), 0) + arguments.get("offset", 0)
        except ValueError:
            raise CommandError("That is not the address of an instruction.") from None
        first = self._index_at(offset) + arguments.get("instructionOffset", 0)
        count = min(arguments.required("instructionCount", int), _MOST_INSTRUCTIONS)
        return {"instructions": [self._row(index) for index in range(first, first + count)]}

    def _row(self, index: int) -> Body:
        if not 0 <= index < len(self._instructions):  # The protocol asks for padding.
            return {"address": "-1", "instruction": "", "presentationHint": "invalid"}
        at = self._instructions[index]
        row: Body = {
            "address": hex(at.offset),
            "instruction": at.disassembly,
            "symbol": at.function,
        }
        if place := self._in_source(at):
            row |= {"location": place["source"], "line": place["line"]}
        return row

    def _reference(self, focus: Focus, container: Scope | Variable) -> int:
        self._containers.append((focus, container))
        return len(self._containers)

    def _container(self, arguments: Arguments) -> tuple[Focus, Scope | Variable]:
        return _numbered(
            self._containers, arguments.required("variablesReference", int), "variable"
        )

    def scopes(self, arguments: Arguments) -> Body:
        focus = self.focus_of(arguments)
        scopes = [
            {"name": name, "variablesReference": self._reference(focus, scope), "expensive": False}
            for scope, name in _SCOPES.items()
        ]
        return {"scopes": scopes}

    def _value(self, focus: Focus, variable: Variable) -> Body:
        has_parts = variable.members or variable.elements
        return {
            "type": variable.type,
            "variablesReference": self._reference(focus, variable) if has_parts else 0,
            "namedVariables": variable.members,
            "indexedVariables": variable.elements,
        }

    def variables(self, arguments: Arguments) -> Body:
        (focus, container), letter = self._container(arguments), _format(arguments)
        has_elements = isinstance(container, Variable) and container.elements
        rest: list[Body] = []
        if arguments.get("filter", "") == ("named" if has_elements else "indexed"):
            found = []
        elif isinstance(container, Scope):
            found = self._ask(requests.ListVariables(focus, container, letter))
        else:
            start = max(0, arguments.get("start", 0))
            count = min(arguments.get("count", 0) or _MOST_PARTS, _MOST_PARTS)
            found = self._ask(requests.ListParts(focus, container.expression, start, count, letter))
            if not arguments.get("count", 0) and start + count < container.elements:
                more = f"{container.elements - start - count:,} more: evaluate them by index"
                rest.append({"name": "...", "value": more, "variablesReference": 0})
        variables = [
            {"name": x.name, "value": x.text, "evaluateName": x.expression, **self._value(focus, x)}
            for x in found
        ]
        return {"variables": variables + rest}

    def evaluate(self, arguments: Arguments) -> Body:
        focus, expression = self.focus_of(arguments), arguments.required("expression", str)
        variable = self._ask(requests.Evaluate(focus, expression, _format(arguments)))
        return {"result": variable.text, **self._value(focus, variable)}

    def place_of(self, arguments: Arguments) -> tuple[str, Focus]:
        """The expression that a request names, by itself or as a part of a variable."""
        name = arguments.required("name", str)
        if not arguments.get("variablesReference", 0):
            return name, self.focus_of(arguments)
        focus, container = self._container(arguments)
        if isinstance(container, Scope):
            return syntax.quoted(name), focus
        part = name if name.startswith("[") else f".{syntax.quoted(name)}"
        return container.expression + part, focus
