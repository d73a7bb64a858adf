"""VkScript, the language of VkRunner: sections of requirements, shaders, data and commands.

Buffers are not declared. Each binding gets one, as large as the whole script needs it to be.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset.amber.drawing import passthrough
from vkscope.cts_subset.amber.layouts import Layout, Numeric, zeroed
from vkscope.cts_subset.amber.probes import Comparison, ProbeValues, Tolerance, read_tolerances
from vkscope.cts_subset.amber.reader import Reader, quoted
from vkscope.cts_subset.amber.requirements import read_feature
from vkscope.cts_subset.amber.script import (
    GRAPHICS_STAGES,
    Buffer,
    Dispatch,
    Element,
    Graphics,
    Language,
    Pipeline,
    Script,
    Shader,
    Stage,
    Store,
)
from vkscope.cts_subset.amber.vkscript_drawing import DrawingParser
from vkscope.cts_subset.verdicts import Failure

SECTION = re.compile(r"\s*\[[a-z][a-z \t]*\]\s*(#.*)?$")
STAGES = {stage.replace("_", " "): stage for stage in ("compute", *GRAPHICS_STAGES)}
LANGUAGES = {"": Language.GLSL, " spirv": Language.ASSEMBLY, " spirv hex": Language.HEXADECIMAL}
SHADER_SECTIONS = {
    f"{name} shader{suffix}": (stage, language)
    for name, stage in STAGES.items()
    for suffix, language in LANGUAGES.items()
}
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
        self.shaders: dict[str, Shader] = {}
        self.entry_points: dict[str, str] = {}
        self.pipelines: dict[tuple[tuple[str, str], ...], Pipeline] = {}
        self.drawing = DrawingParser(reader, self._pipeline)
        self.bindings: dict[tuple[int, int], Element] = {}
        self.push_constants = Buffer("the push constants", BYTE, zeroed(0))
        self.counts: dict[Buffer, int] = {}
        self.strides: dict[Buffer, int] = {}
        self.tolerances: list[Tolerance] = []

    def parse(self) -> Script:
        reader = self.reader
        statements: dict[str, Callable[[], None]] = {
            "require": self._require,
            "test": self._test,
            "vertex data": self.drawing.vertex_data,
            "indices": self.drawing.index_data,
        }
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
                stage, language = SHADER_SECTIONS[section]
                self._declare(stage)
                text, location = reader.text_until(SECTION)
                self.shaders[stage] = Shader(stage, language, text.encode(), location, self.target)
            elif section == "vertex shader passthrough":
                self._declare("vertex")
                self.shaders["vertex"] = passthrough(reader.location)
            elif section == "comment":
                reader.text_until(SECTION)
            else:
                raise Failure(f"unknown section {quoted(section)}")
        return self._finish()

    def _declare(self, stage: str) -> None:
        if stage in self.shaders:
            raise Failure(f"there is already a {stage} shader")

    def _pipeline(self, graphics: Graphics | None = None) -> Pipeline:
        """The one for the present entry points."""
        names = GRAPHICS_STAGES if graphics else ("compute",)
        key = tuple((name, self.entry_points.get(name, "main")) for name in names)
        return self.pipelines.setdefault(key, Pipeline(self.reader.location, graphics))

    def _finish(self) -> Script:
        for buffer, count in self.counts.items():
            self._grow(buffer, count * self.strides.get(buffer, 1))
        self.drawing.finish()
        if self.shaders and not self.pipelines:
            self._pipeline(None if "compute" in self.shaders else self.drawing.graphics)
        for key, pipeline in self.pipelines.items():
            if (needed := key[0][0]) not in self.shaders:
                raise pipeline.location.error(f"there is no [{needed} shader] section")
            pipeline.stages = {
                name: Stage(self.shaders[name], entry)
                for name, entry in key
                if name in self.shaders
            }
            pipeline.bindings = {slot: [element] for slot, element in self.bindings.items()}
            pipeline.push_constants = self.push_constants
            self.script.pipelines.append(pipeline)
        return self.script

    def _require(self) -> None:
        reader = self.reader
        if reader.peek() in self.drawing.requirements:
            reader.choose(self.drawing.requirements)()
        elif reader.accept("fence_timeout"):
            reader.integer()
        elif reader.accept("vulkan"):
            minor = re.match(r"1\.(\d)\b", reader.word("a version"))
            if not minor:
                raise Failure("expected a version such as 1.1")
            self.script.requirements.append(f"vulkan1.{minor[1]}")
        else:
            extension = reader.peek().startswith("VK_")
            self.script.requirements.append(reader.word() if extension else read_feature(reader))

    def _test(self) -> None:
        drawing, add = self.drawing, self.script.commands.append
        commands: dict[str, Callable[[], None]] = {
            **{name.split()[0]: partial(self._entry_point, name.split()[0]) for name in STAGES},
            "ssbo": self._storage,
            "uniform": self._uniform,
            "compute": self._compute,
            "probe": self._probe,
            "relative": self._relative_probe,
            "tolerance": self._tolerance,
            "draw": lambda: add(drawing.draw()),
            "clear": lambda: add(drawing.clear()),
        }
        self.reader.choose(commands | drawing.settings, "a command")()

    def _entry_point(self, stage: str) -> None:
        if stage == "tessellation":
            stage += f"_{self.reader.keyword('control', 'evaluation')}"
        self.reader.keyword("entrypoint")
        self.entry_points[stage] = self.reader.word()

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
        if reader.peek() == "entrypoint":
            self._entry_point("compute")
            return
        groups = tuple(reader.integer() for _ in "xyz")
        self.script.commands.append(Dispatch(reader.location, self._pipeline(), groups))

    def _tolerance(self) -> None:
        self.tolerances = read_tolerances(self.reader)

    def _relative_probe(self) -> None:
        self.reader.keyword("probe")
        self.script.commands.append(self.drawing.probe(self.tolerances, relative=True))

    def _probe(self) -> None:
        reader, location = self.reader, self.reader.location
        if not reader.accept("ssbo"):
            self.script.commands.append(self.drawing.probe(self.tolerances))
            return
        layout, buffer = self._layout(), self._bound("storage", create=False)
        offset, spelling = reader.integer(), reader.one_of(COMPARISONS)
        values = self._values(layout.widened)
        self.strides.setdefault(buffer, layout.stride)
        tolerances = self.tolerances if spelling == "~=" else []
        self.script.commands.append(
            ProbeValues(location, buffer, layout, offset, COMPARISONS[spelling], values, tolerances)
        )
