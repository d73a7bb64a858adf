"""VkScript, the language of VkRunner: `[require]`, `[compute shader]` and `[test]` sections.

Buffers are not declared. Each binding gets one, as large as the whole script needs it to be.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset.amber.layouts import Layout, Numeric, zeroed
from vkscope.cts_subset.amber.probes import Comparison, ProbeValues, Tolerance, read_tolerances
from vkscope.cts_subset.amber.reader import Reader, quoted
from vkscope.cts_subset.amber.requirements import read_feature
from vkscope.cts_subset.amber.script import (
    NO_GRAPHICS,
    Buffer,
    Dispatch,
    Element,
    Language,
    Pipeline,
    Script,
    Shader,
    Store,
)
from vkscope.cts_subset.verdicts import Failure, Skip

SECTION = re.compile(r"\s*\[[a-z][a-z \t]*\]\s*(#.*)?$")
GRAPHICS_SECTION = re.compile("vertex|fragment|geometry|tessellation|indices")
GRAPHICS_COMMANDS = ("draw", "clear", "relative", "patch")
SHADER_SECTIONS = {
    "compute shader": Language.GLSL,
    "compute shader spirv": Language.ASSEMBLY,
    "compute shader spirv hex": Language.HEXADECIMAL,
}
IGNORED_REQUIREMENTS = ("framebuffer", "depthstencil", "fbsize", "fence_timeout")
COMPARISONS = {comparison.value: comparison for comparison in Comparison} | {"~=": Comparison.EQ}
BYTE = Numeric(np.dtype(np.int8)).layout()


def _types() -> dict[str, Numeric]:
    scalars = [("float", "", "f4"), ("double", "d", "f8"), ("float16_t", "f16", "f2")]
    scalars += [("int", "i", "i4"), ("uint", "u", "u4")]
    for bits in (8, 16, 64):
        scalars += [(f"int{bits}_t", f"i{bits}", f"i{bits // 8}")]
        scalars += [(f"uint{bits}_t", f"u{bits}", f"u{bits // 8}")]
    types = {}
    for name, prefix, code in scalars:
        dtype = np.dtype(code)
        types[name], types[f"{prefix}vec"] = Numeric(dtype), Numeric(dtype, 4)
        for rows in (2, 3, 4):
            types[f"{prefix}vec{rows}"] = Numeric(dtype, rows)
            if dtype.kind == "f":
                types[f"{prefix}mat"] = Numeric(dtype, 4, 4)
                types[f"{prefix}mat{rows}"] = Numeric(dtype, rows, rows)
                types |= {f"{prefix}mat{n}x{rows}": Numeric(dtype, rows, n) for n in (2, 3, 4)}
    return types


TYPES = _types()


class VkScriptParser:
    def __init__(self, reader: Reader, target: str) -> None:
        self.reader, self.target = reader, target
        self.script = Script()
        self.shader: Shader | None = None
        self.entry_point = "main"
        self.pipelines: dict[str, Pipeline] = {}
        self.bindings: dict[tuple[int, int], Element] = {}
        self.push_constants = Buffer("the push constants", BYTE, zeroed(0))
        self.counts: dict[Buffer, int] = {}
        self.strides: dict[Buffer, int] = {}
        self.tolerances: list[Tolerance] = []

    def parse(self) -> Script:
        reader = self.reader
        statements: dict[str, Callable[[], None]] = {"require": self._require, "test": self._test}
        statement = self._require
        while reader.peek() or reader.advance():
            if not reader.peek().startswith("["):
                statement()
                reader.advance()
                continue
            section = " ".join(reader.rest()).strip("[] ")
            if section in statements:
                statement = statements[section]
            elif section in SHADER_SECTIONS:
                if self.shader:
                    raise Failure("there is already a compute shader")
                text, location = reader.text_until(SECTION)
                language = SHADER_SECTIONS[section]
                self.shader = Shader("compute", language, text.encode(), location, self.target)
            elif section == "comment":
                reader.text_until(SECTION)
            elif GRAPHICS_SECTION.match(section):
                raise Skip(NO_GRAPHICS)
            else:
                raise Failure(f"unknown section {quoted(section)}")
        return self._finish()

    def _finish(self) -> Script:
        for buffer, count in self.counts.items():
            self._grow(buffer, count * self.strides.get(buffer, 1))
        if self.shader and not self.pipelines:
            self.pipelines[self.entry_point] = Pipeline(self.shader.location)
        for entry_point, pipeline in self.pipelines.items():
            if not self.shader:
                raise pipeline.location.error("there is no [compute shader] section")
            pipeline.shader, pipeline.entry_point = self.shader, entry_point
            pipeline.bindings = {slot: [element] for slot, element in self.bindings.items()}
            pipeline.push_constants = self.push_constants
            self.script.pipelines.append(pipeline)
        return self.script

    def _require(self) -> None:
        reader = self.reader
        if reader.peek() in IGNORED_REQUIREMENTS:
            list(reader.rest())
        elif reader.accept("vulkan"):
            minor = re.match(r"1\.(\d)\b", reader.word("a version"))
            if not minor:
                raise Failure("expected a version such as 1.1")
            self.script.requirements.append(f"vulkan1.{minor[1]}")
        else:
            extension = reader.peek().startswith("VK_")
            self.script.requirements.append(reader.word() if extension else read_feature(reader))

    def _test(self) -> None:
        if self.reader.peek() in GRAPHICS_COMMANDS:
            raise Skip(NO_GRAPHICS)
        commands: dict[str, Callable[[], None]] = {
            "ssbo": self._storage,
            "uniform": self._uniform,
            "compute": self._compute,
            "probe": self._probe,
            "tolerance": self._tolerance,
        }
        self.reader.choose(commands)()

    def _bound(self, kind: str, create: bool = True) -> Buffer:
        word = self.reader.word("a binding")
        found = re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,9})", word)
        if not found:
            raise Failure(f"expected a binding such as 2 or 0:2, found {quoted(word)}")
        slot = int(found[1] or 0), int(found[2])
        if slot not in self.bindings:
            if not create:
                raise Failure(f"nothing is bound at {word}")
            buffer = Buffer(f"buffer {slot[0]}:{slot[1]}", BYTE, zeroed(0))
            self.bindings[slot] = Element(kind, self.reader.location, buffer)
        element = self.bindings[slot]
        if create and element.kind != kind:
            raise Failure(f"{word} is already a {element.kind} buffer")
        assert element.buffer
        return element.buffer

    def _layout(self, std140: bool = False) -> Layout:
        return self.reader.choose(TYPES, "a type such as int or vec4").layout(std140)

    def _values(self, layout: Layout) -> NDArray[Any]:
        values = layout.parse(self.reader.rest())
        if not len(values) or len(values) % len(layout.fields):
            raise Failure(f"expected a multiple of {len(layout.fields)} values, not {len(values)}")
        return values

    @staticmethod
    def _grow(buffer: Buffer, size: int) -> None:
        buffer.data = zeroed(max(size, len(buffer.data)))

    def _store(self, buffer: Buffer, std140: bool = False) -> None:
        location, layout, offset = self.reader.location, self._layout(std140), self.reader.integer()
        values = self._values(layout)
        self.strides.setdefault(buffer, layout.stride)
        self._grow(buffer, offset + layout.span(len(values)))
        self.script.commands.append(Store(location, buffer, offset, layout, values))

    def _storage(self) -> None:
        buffer = self._bound("storage")
        if self.reader.accept("subdata"):
            self._store(buffer)
        else:  # As in Amber, this counts elements of the first type used with the buffer.
            self.counts[buffer] = max(self.counts.get(buffer, 0), self.reader.integer())

    def _uniform(self) -> None:
        if self.reader.accept("ubo"):
            self._store(self._bound("uniform"), std140=True)
        else:
            self._store(self.push_constants)

    def _compute(self) -> None:
        reader = self.reader
        if reader.accept("entrypoint"):
            self.entry_point = reader.word()
            return
        pipeline = self.pipelines.setdefault(self.entry_point, Pipeline(reader.location))
        groups = tuple(reader.integer() for _ in "xyz")
        self.script.commands.append(Dispatch(reader.location, pipeline, groups))

    def _tolerance(self) -> None:
        self.tolerances = read_tolerances(self.reader)

    def _probe(self) -> None:
        reader, location = self.reader, self.reader.location
        if reader.keyword("ssbo", "all", "rect", "rgb", "rgba") != "ssbo":
            raise Skip(NO_GRAPHICS)
        layout, buffer = self._layout(), self._bound("storage", create=False)
        offset, spelling = reader.integer(), reader.one_of(COMPARISONS)
        values = self._values(layout.widened)
        self.strides.setdefault(buffer, layout.stride)
        tolerances = self.tolerances if spelling == "~=" else []
        self.script.commands.append(
            ProbeValues(location, buffer, layout, offset, COMPARISONS[spelling], values, tolerances)
        )
