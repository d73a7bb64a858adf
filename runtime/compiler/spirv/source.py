"""A module's source text, and the line of each instruction, from either kind of debug information.

Debug information never makes a module fail: what cannot be followed gives no location.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from vkscope.runtime.compiler.spirv.instruction import Instruction, Location
from vkscope.runtime.compiler.spirv.source_files import evident_source, split_lines

_DEBUG_INFO = "NonSemantic.Shader.DebugInfo."
_DEBUG_SOURCE, _DEBUG_SOURCE_CONTINUED, _DEBUG_LINE, _DEBUG_NO_LINE = 35, 102, 103, 104
_DEBUG_COMPILATION_UNIT, _DEBUG_SCOPE, _DEBUG_INLINED_AT = 1, 23, 25
# SPIR-V 1.0 has no OpModuleProcessed, so glslang writes these before the first line.
_PREAMBLE = re.compile(r"\A(// OpModuleProcessed .*\n)+#line 1\n")

# Their first operand is a variable or a function, which the source calls by its name.
_NAMING = frozenset({"OpLoad", "OpStore", "OpAccessChain", "OpFunctionCall"})
_UNNAMED_FILE = "shader"  # wgpu gives naga a module's label, and most have none


def place_unplaced(instructions: Iterable[Instruction]) -> None:
    """naga gives line 1, column 1 to a `var` that is read by itself. It is for what follows."""
    unplaced = []
    for each in instructions:
        if each.location and (each.location.line, each.column) == (1, 1):
            each.location, each.column = None, 0
            unplaced.append(each)
        elif each.location:
            for earlier in unplaced:
                earlier.location = each.location
            unplaced = []


class Source:
    """Reads instructions in order. `location` is where the next one comes from."""

    def __init__(
        self, strings: Mapping[int, str], imports: Mapping[int, str], names: Mapping[int, str]
    ) -> None:
        self._strings, self._imports, self._names = strings, imports, names
        self.location: Location | None = None
        self.column = self.inline_depth = 0
        self._depths: dict[int, int] = {}  # by the id of a DebugInlinedAt
        self.language = 0  # as OpSource numbers it
        self._texts: dict[str, list[str]] = {}
        self._latest: list[str] = []  # the text that a continuation adds to
        self._files: dict[int, str] = {}  # by the id of a DebugSource
        self._numbers: dict[int, int] = {}
        self._entry_points: list[str] = []
        self._used_names: dict[str, dict[int, set[str]]] = {}  # by file and line

    def read(self, instruction: Instruction) -> None:
        operands = instruction.operands
        match instruction.opname:
            case "OpConstant":
                self._numbers[instruction.result_id] = operands[0]
            case "OpEntryPoint":
                self._entry_points.append(instruction.string(2)[0])
            case "OpLine":
                self._move_to(self._file(operands[0]), operands[1])
                self.column = operands[2]
            case "OpNoLine":
                self.location = None
            case "OpSource":
                self.language = operands[0]
                if operands[3:]:
                    self._begin(self._file(operands[2]) or "", instruction.string(3)[0])
            case "OpSourceContinued":
                self._latest.append(instruction.string(0)[0])
            case "OpExtInst" if self._imports.get(operands[0], "").startswith(_DEBUG_INFO):
                self._read_debug_info(instruction.result_id, *operands[1:])
            case opname if self.location and opname in _NAMING and operands:
                if name := self._names.get(operands[0]):
                    self._used_names[self.location.file][self.location.line].add(name)

    def _file(self, string_id: int) -> str | None:
        name = self._strings.get(string_id)
        return _UNNAMED_FILE if name == "" else name

    def _read_debug_info(self, result: int, number: int, *operands: int) -> None:
        first, second, third, fourth, *_ = *operands, 0, 0, 0, 0
        if number == _DEBUG_LINE:
            self._move_to(self._files.get(first), self._numbers.get(second, 0))
        elif number == _DEBUG_NO_LINE:
            self.location = None
        elif number == _DEBUG_COMPILATION_UNIT:
            self.language = self.language or self._numbers.get(fourth, 0)
        elif number == _DEBUG_INLINED_AT:
            self._depths[result] = 1 + self._depths.get(third, 0)
        elif number == _DEBUG_SCOPE:
            self.inline_depth = self._depths.get(second, 0)
        elif number == _DEBUG_SOURCE:
            self._files[result] = self._strings.get(first, "")
            self._begin(self._files[result], self._strings.get(second, ""))
        elif number == _DEBUG_SOURCE_CONTINUED:
            self._latest.append(self._strings.get(first, ""))

    def _begin(self, file: str, text: str) -> None:
        if text:
            self._latest = self._texts[file] = [text]

    def _move_to(self, file: str | None, line: int) -> None:
        self.location, self.column = None, 0
        if file is not None and line:
            self._texts.setdefault(file, [])
            self._used_names.setdefault(file, {}).setdefault(line, set())
            self.location = Location(file, line)

    @cached_property
    def texts(self) -> dict[str, str]:
        """By file name: what the module holds, or else the file itself if it is evidently that."""
        texts = {
            file: _PREAMBLE.sub("", "".join(parts)) or self._on_disk(file)
            for file, parts in self._texts.items()
        }
        return {file: text for file, text in texts.items() if text}

    @cached_property
    def _lines(self) -> dict[str, list[str]]:
        return {file: split_lines(text) for file, text in self.texts.items()}

    def line(self, location: Location | None) -> str | None:
        if location and location.line <= len(lines := self._lines.get(location.file, ())):
            return lines[location.line - 1]
        return None

    def _on_disk(self, file: str) -> str:
        names = self._used_names.get(file)
        return evident_source(file, names, self._entry_points) if names else ""
