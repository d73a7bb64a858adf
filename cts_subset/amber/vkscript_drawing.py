"""VkScript's vertex data, indices, pipeline state, and the commands that draw and probe pixels."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vkscope.cts_subset.amber import drawing
from vkscope.cts_subset.amber.layouts import Layout, Numeric, format_layout
from vkscope.cts_subset.amber.probes import ProbeTexels, Tolerance
from vkscope.cts_subset.amber.reader import Reader, quoted
from vkscope.cts_subset.amber.script import (
    Attachment,
    Attribute,
    Buffer,
    Clear,
    Command,
    Draw,
    Graphics,
    Pipeline,
    SetClearValue,
)
from vkscope.cts_subset.harness.graphics import STATE
from vkscope.cts_subset.verdicts import Failure

INDEX = Numeric(np.dtype(np.uint32)).layout()
GL_TYPES = {
    "byte": ("8", "S"),
    "ubyte": ("8", "U"),
    "short": ("16", "S"),
    "ushort": ("16", "U"),
    "int": ("32", "S"),
    "uint": ("32", "U"),
    "half": ("16", ""),
    "float": ("32", ""),
    "double": ("64", ""),
}
HEADER = re.compile(r"(\d{1,9})/(\w+)(?:/(?:(u?int|[iu]vec)|float|double|d?vec)([234]?))?")
MASKS = {
    "cullMode": {"NONE": 0, "FRONT_BIT": 1, "BACK_BIT": 2, "FRONT_AND_BACK": 3},
    "colorWriteMask": {f"{letter}_BIT": 1 << bit for bit, letter in enumerate("RGBA")},
}
MASK_PREFIXES = {"cullMode": "VK_CULL_MODE_", "colorWriteMask": "VK_COLOR_COMPONENT_"}
NOT_SETTABLE = ("pSampleMask", "rasterizationSamples", "blendConstants")


def _column(header: str) -> tuple[int, Layout]:
    """`0/R32G32_SFLOAT`, or `0/float/vec2`. Integers read as floats are normalised."""
    if found := HEADER.fullmatch(header):
        location, name, integer, rows = found.groups()
        if name in GL_TYPES and rows is not None:
            bits, sign = GL_TYPES[name]
            count = int(rows or (4 if header.endswith("vec") else 1))
            numeric = f"{sign}{'INT' if integer else 'NORM'}" if sign else "SFLOAT"
            name = f"{''.join(letter + bits for letter in 'RGBA'[:count])}_{numeric}"
        if layout := format_layout(name):
            return int(location), layout
    raise Failure(f"expected a column such as 0/R32G32_SFLOAT, found {quoted(header)}")


class DrawingParser:
    """`pipeline` gives the one for the present entry points. All of them share `graphics`."""

    def __init__(self, reader: Reader, pipeline: Callable[[Graphics], Pipeline]) -> None:
        self.reader = reader
        self.graphics = Graphics(
            colors={0: Attachment(drawing.blank("the framebuffer", drawing.DEFAULT_COLOR))}
        )
        self.pipeline = partial(pipeline, self.graphics)
        self.columns: dict[int, Layout] = {}
        self.rows: list[list[bytes]] = []
        self.indices: list[int] = []
        self.requirements: dict[str, Callable[[], None]] = {
            "framebuffer": self._framebuffer,
            "depthstencil": self._depth_stencil,
            "fbsize": self._size,
        }
        self.settings: dict[str, Callable[[], None]] = {"patch": self._patch} | {
            key: partial(self._set, key) for key in STATE if key not in NOT_SETTABLE
        }
        self.attributes = self.graphics.attributes
        self.index_buffer = Buffer("[indices]", INDEX, INDEX.encode(np.zeros(0, np.uint32)))

    def finish(self) -> None:
        for at, (location, layout) in enumerate(self.columns.items()):
            data = np.frombuffer(b"".join(row[at] for row in self.rows), np.uint8)
            self.attributes[location] = Attribute.of(Buffer(f"column {location}", layout, data))
        self.index_buffer.data = INDEX.encode(np.array(self.indices, np.uint32))
        drawing.size_attachments(self.graphics)

    def vertex_data(self) -> None:
        if not self.columns:
            self.columns = dict(map(_column, self.reader.rest()))
            return
        words = partial(self.reader.word, "a value")
        self.rows.append(
            [
                layout.encode(layout.parse(words() for _ in layout.fields)).tobytes()
                for layout in self.columns.values()
            ]
        )

    def index_data(self) -> None:
        while self.reader.peek():
            self.indices.append(self.reader.integer())

    def _attachment(self, name: str, kind: str) -> Attachment:
        buffer = drawing.blank(name, drawing.read_format(self.reader).format or "")
        drawing.require_suitable(buffer, kind)
        return Attachment(buffer)

    def _framebuffer(self) -> None:
        self.graphics.colors[0] = self._attachment("the framebuffer", "color")

    def _depth_stencil(self) -> None:
        self.graphics.depth_stencil = self._attachment("the depth buffer", "depth_stencil")

    def _size(self) -> None:
        self.graphics.size = self.reader.integer(1), self.reader.integer(1)

    def _patch(self) -> None:
        self.reader.keyword("parameter")
        self.reader.keyword("vertices")
        self._set("patchControlPoints")

    def _set(self, key: str) -> None:
        if key not in MASKS or self.reader.at_number():
            self.graphics.state[key] = drawing.read_state(self.reader, key)
            return
        self.graphics.state[key] = 0
        for word in "".join(self.reader.rest()).split("|"):
            bits = MASKS[key].get(word.removeprefix(MASK_PREFIXES[key]))
            if bits is None:
                raise Failure(f"expected a {MASK_PREFIXES[key]}* flag, found {quoted(word)}")
            self.graphics.state[key] |= bits

    def _flags(self, *names: str) -> set[str]:
        found = set()
        while self.reader.peek() in names:
            found.add(self.reader.word())
        return found

    def draw(self) -> Command:
        reader, location, state = self.reader, self.reader.location, dict(self.graphics.state)
        if reader.keyword("rect", "arrays") == "rect":
            flags = self._flags("ortho", "patch")
            area = drawing.read_rectangle(reader, self.graphics.size if "ortho" in flags else None)
            patches = {"topology": "patch_list", "patchControlPoints": 4}
            state |= patches if "patch" in flags else {"topology": "triangle_strip"}
            return drawing.draw_shape(location, self.pipeline(), state, area, drawing.STRIP)
        flags = self._flags("indexed", "instanced")
        state["topology"] = drawing.read_state(reader, "topology")
        return Draw(
            location,
            self.pipeline(),
            state,
            self.attributes,
            indices=self.index_buffer if "indexed" in flags else None,
            first=reader.integer(),
            count=reader.integer(),
            instances=reader.integer() if "instanced" in flags and reader.peek() else 1,
        )

    def clear(self) -> Command:
        reader, location = self.reader, self.reader.location
        if not reader.peek():
            return Clear(location, self.graphics)
        aspect = reader.keyword("color", "depth", "stencil")
        read = reader.integer if aspect == "stencil" else lambda: float(reader.number())
        values = [read() for _ in range(4 if aspect == "color" else 1)]
        return SetClearValue(location, self.graphics, aspect, values)

    def probe(self, tolerances: Sequence[Tolerance], relative: bool = False) -> Command:
        reader, location, full = self.reader, self.reader.location, self.graphics.size
        shape = reader.word() if reader.peek() in ("all", "rect") else "pixel"
        channels = reader.choose({"rgb": 3, "rgba": 4})

        def pair() -> tuple[int, int]:
            if not relative:
                return reader.integer(), reader.integer()
            fractions = np.array([reader.number(), reader.number()], np.float32)
            if not np.all((fractions >= 0) & (fractions <= 1)):
                raise Failure("relative coordinates are from 0 to 1")
            x, y = map(int, fractions * np.array(full, np.float32))
            return x, y

        origin = (0, 0) if shape == "all" else pair()
        size = full if shape == "all" else pair() if shape == "rect" else (1, 1)
        color = [reader.number() for _ in range(channels)]
        buffer = self.graphics.colors[0].buffer
        return ProbeTexels(location, buffer, origin, size, color, tolerances)
