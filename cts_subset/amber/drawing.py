"""Statements about graphics pipelines: AmberScript's, and what VkScript shares with them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkscope.cts_subset.amber import layouts
from vkscope.cts_subset.amber.layouts import Layout, Numeric
from vkscope.cts_subset.amber.reader import Location, Reader, quoted
from vkscope.cts_subset.amber.script import (
    Attachment,
    Attribute,
    Buffer,
    Draw,
    Graphics,
    Language,
    Pipeline,
    Shader,
)
from vkscope.cts_subset.harness.graphics import FACES, STATE, enumerants
from vkscope.cts_subset.verdicts import Failure

DEFAULT_COLOR, DEFAULT_DEPTH_STENCIL = "B8G8R8A8_UNORM", "D32_SFLOAT_S8_UINT"
PASSTHROUGH = b"""#version 450
layout(location = 0) in vec4 position;
void main() { gl_Position = position; gl_PointSize = 1; }
"""
POSITION = Numeric(np.dtype(np.float32), 2).layout()
# A rectangle's corners, as a strip and as a list.
STRIP = ((0, 1), (0, 0), (1, 1), (1, 0))
CELL = ((1, 1), (0, 1), (0, 0), (1, 1), (0, 0), (1, 0))
MOST_CELLS = 2**10

DEPTH_OPTIONS = {
    "TEST": "depthTestEnable",
    "WRITE": "depthWriteEnable",
    "CLAMP": "depthClampEnable",
    "COMPARE_OP": "depthCompareOp",
}
# For each option, the member that it turns on, and the member after each of its words.
DEPTH_GROUPS = {
    "BOUNDS": ("depthBoundsTestEnable", {"min": "minDepthBounds", "max": "maxDepthBounds"}),
    "BIAS": (
        "depthBiasEnable",
        {
            "constant": "depthBiasConstantFactor",
            "clamp": "depthBiasClamp",
            "slope": "depthBiasSlopeFactor",
        },
    ),
}
STENCIL_OPTIONS = {
    "FAIL_OP": "failOp",
    "PASS_OP": "passOp",
    "DEPTH_FAIL_OP": "depthFailOp",
    "COMPARE_OP": "compareOp",
    "COMPARE_MASK": "compareMask",
    "WRITE_MASK": "writeMask",
    "REFERENCE": "reference",
}
BLEND_OPTIONS = {
    "SRC_COLOR_FACTOR": "srcColorBlendFactor",
    "DST_COLOR_FACTOR": "dstColorBlendFactor",
    "COLOR_OP": "colorBlendOp",
    "SRC_ALPHA_FACTOR": "srcAlphaBlendFactor",
    "DST_ALPHA_FACTOR": "dstAlphaBlendFactor",
    "ALPHA_OP": "alphaBlendOp",
}
BOOLEANS = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}


def read_state(reader: Reader, key: str) -> Any:
    """The value of a member of the pipeline's state, by its C type."""
    if key.endswith("Enable"):
        return reader.choose(BOOLEANS, "on or off, or true or false")
    if STATE[key].kind != "enum":
        return reader.number() if STATE[key].cname == "float" else reader.integer()
    names = enumerants(key)
    for name, value in list(names.items()):
        short = name.removesuffix("_ext")
        spellings = short.replace("subtract", "substract"), short.replace("light", "_light")
        names |= dict.fromkeys((short, short.upper(), f"GL_{short.upper()}", *spellings), value)
    if key == "topology":
        names |= {f"GL_{kind}S": names[f"{kind}_LIST"] for kind in ("POINT", "LINE", "TRIANGLE")}
    return reader.choose(names, f"a {STATE[key].cname.split()[-1]}")


def read_format(reader: Reader) -> Layout:
    name = reader.word("a format")
    if layout := layouts.format_layout(name):
        return layout
    raise Failure(f"expected a format such as R8G8B8A8_UNORM, found {quoted(name)}")


def passthrough(location: Location) -> Shader:
    return Shader("vertex", Language.GLSL, PASSTHROUGH, location, "spv1.0")


def blank(name: str, format: str) -> Buffer:
    layout = layouts.format_layout(format)
    assert layout
    return Buffer(name, layout, layouts.zeroed(0))


def require_suitable(buffer: Buffer, kind: str) -> None:
    if not (format := buffer.layout.format):
        raise Failure(f"the type of {buffer.name} is not an image format")
    if layouts.is_depth_stencil(format) != (kind == "depth_stencil"):
        raise Failure(f"{format} is not a format for a {kind} attachment")


def size_attachments(graphics: Graphics) -> None:
    """The framebuffer's size is that of its attachments, whatever they were declared with."""
    for attachment in graphics.attachments:
        buffer, extent = attachment.buffer, tuple(n << attachment.level for n in graphics.size)
        if attachment.level >= buffer.levels or buffer.levels > max(extent).bit_length():
            raise Failure(f"the MIP_LEVELS of {buffer.name} do not fit this framebuffer")
        if buffer.attached and buffer.extent != extent:
            raise Failure(f"{buffer.name} is already an attachment of size {buffer.extent}")
        data = layouts.zeroed(math.prod(extent) * buffer.layout.stride)
        data[: len(buffer.data)] = buffer.data[: len(data)]
        buffer.data, buffer.extent, buffer.attached = data, extent, True


def read_rectangle(reader: Reader, pixels: tuple[int, int] | None, *keywords: str) -> Any:
    """Its origin and size in device coordinates. They are given in `pixels`, if any."""
    pairs = []
    for keyword in keywords or ("", ""):
        if keyword:
            reader.keyword(keyword)
        pairs.append([reader.number(), reader.number()])
    area = np.array(pairs, np.float32)
    return (
        area / np.array(pixels, np.float32) * 2 - np.array([[1], [0]], np.float32)
        if pixels
        else area
    )


def draw_shape(
    location: Location, pipeline: Pipeline, state: Mapping[str, Any], area: Any, corners: Any
) -> Draw:
    """`corners` are fractions of the area."""
    positions = area[0] + area[1] * np.asarray(corners, np.float32).reshape(-1, 2)
    buffer = Buffer("the rectangle", POSITION, positions.view(np.uint8).reshape(-1))
    return Draw(location, pipeline, state, {0: Attribute.of(buffer)}, count=len(positions))


def read_draw(reader: Reader, location: Location, pipeline: Pipeline, graphics: Graphics) -> Draw:
    """The rest of AmberScript's `RUN`."""
    kind = reader.keyword("DRAW_RECT", "DRAW_GRID", "DRAW_ARRAY")
    if kind != "DRAW_ARRAY":
        area = read_rectangle(reader, graphics.size, "POS", "SIZE")
        corners: Any = STRIP
        if kind == "DRAW_GRID":
            reader.keyword("CELLS")
            cells = reader.integer(1, MOST_CELLS), reader.integer(1, MOST_CELLS)
            corners = (np.indices(cells).T.reshape(-1, 1, 2) + CELL) / cells
        topology = "triangle_strip" if kind == "DRAW_RECT" else "triangle_list"
        state = graphics.state | {"topology": topology}
        return draw_shape(location, pipeline, state, area, corners)
    reader.keyword("AS")
    state = graphics.state | {"topology": read_state(reader, "topology")}
    members: dict[str, Any] = {}
    options = {
        "INDEXED": "indices",
        "START_IDX": "first",
        "COUNT": "count",
        "START_INSTANCE": "first_instance",
        "INSTANCE_COUNT": "instances",
    }
    while reader.peek():
        member = reader.choose(options)
        members[member] = graphics.indices if member == "indices" else reader.integer()
        if members[member] is None:
            raise Failure("an INDEXED draw needs INDEX_DATA in its pipeline")
    if "count" not in members:
        sources = [each for each in graphics.attributes.values() if not each.per_instance]
        if "indices" in members:
            sources = [Attribute.of(members["indices"])]
        if not sources:
            raise Failure("a draw without VERTEX_DATA needs a COUNT")
        members["count"] = max(0, min(each.length for each in sources) - members.get("first", 0))
    return Draw(location, pipeline, state, graphics.attributes, **members)


@dataclass(frozen=True)
class GraphicsParser:
    """The statements that only a `PIPELINE graphics` has."""

    reader: Reader
    graphics: Graphics
    buffers: Mapping[str, Buffer]

    def statements(self) -> dict[str, Callable[[], object]]:
        return {
            "FRAMEBUFFER_SIZE": self._size,
            "VIEWPORT": self._viewport,
            "POLYGON_MODE": lambda: self._set("polygonMode"),
            "PATCH_CONTROL_POINTS": lambda: self._set("patchControlPoints"),
            "DEPTH": self._depth,
            "STENCIL": self._stencil,
            "BLEND": self._blend,
            "VERTEX_DATA": self._vertex_data,
            "INDEX_DATA": self._index_data,
        }

    def attach(self, buffer: Buffer, kind: str) -> None:
        reader, graphics = self.reader, self.graphics
        require_suitable(buffer, kind)
        if kind == "color":
            location = reader.integer_after("LOCATION")
            level = reader.integer(0, 31) if reader.accept("BASE_MIP_LEVEL") else 0
            graphics.colors[location] = Attachment(buffer, level)
        elif kind == "resolve":
            graphics.resolves.append(Attachment(buffer))
        else:
            graphics.depth_stencil = Attachment(buffer)

    def finish(self) -> None:
        graphics = self.graphics
        tests = ("depthTestEnable", "depthBoundsTestEnable", "stencilTestEnable")
        if not graphics.colors:
            graphics.colors[0] = Attachment(blank("the color attachment", DEFAULT_COLOR))
        samples = [each.buffer.samples for each in graphics.colors.values()]
        if not graphics.depth_stencil and any(map(graphics.state.get, tests)):
            graphics.depth_stencil = Attachment(blank("the depth buffer", DEFAULT_DEPTH_STENCIL))
            graphics.depth_stencil.buffer.samples = samples[0]
        drawn = [each.buffer for each in graphics.attachments if each not in graphics.resolves]
        if any(buffer.samples != samples[0] for buffer in drawn):
            raise Failure("the attachments of a pipeline must have the same SAMPLES")
        if len({each.buffer for each in graphics.attachments}) < len(graphics.attachments):
            raise Failure("a buffer can be only one attachment of a pipeline")
        if len(graphics.resolves) > len(samples) * (samples[0] > 1):
            raise Failure("each resolve attachment needs a multisampled color attachment")
        for color, resolve in zip(graphics.attachments, graphics.resolves, strict=False):
            source, target = color.buffer, resolve.buffer
            if target.samples > 1 or target.layout.format != source.layout.format:
                raise Failure(f"{target.name} must have one sample and the format of {source.name}")
        size_attachments(graphics)

    def _set(self, *keys: str) -> None:
        self.graphics.state |= dict.fromkeys(keys, read_state(self.reader, keys[0]))

    def _size(self) -> None:
        self.graphics.size = self.reader.integer(1), self.reader.integer(1)

    def _viewport(self) -> None:
        reader = self.reader
        area, depths = read_rectangle(reader, None, "", "SIZE"), [0.0, 1.0]
        while reader.peek():
            end = reader.choose({"MIN_DEPTH": 0, "MAX_DEPTH": 1})
            depths[end] = reader.number()
        self.graphics.viewport = (*area.reshape(-1).tolist(), *depths)

    def _depth(self) -> None:
        reader = self.reader
        for _ in reader.block():
            option = reader.keyword(*DEPTH_OPTIONS, *DEPTH_GROUPS)
            if option in DEPTH_OPTIONS:
                self._set(DEPTH_OPTIONS[option])
                continue
            switch, members = DEPTH_GROUPS[option]
            for word, key in members.items():
                reader.keyword(word)
                self._set(key)
            # Scripts spell out the full range to mean no bounds, and must need no feature for it.
            values = [self.graphics.state[key] for key in members.values()]
            self.graphics.state[switch] = values != [0, 1]

    def _stencil(self) -> None:
        faces = self.reader.choose({"front": FACES[:1], "back": FACES[1:], "front_and_back": FACES})
        for _ in self.reader.block():
            if member := self.reader.choose({"TEST": ""} | STENCIL_OPTIONS):
                self._set(*(f"{face}.{member}" for face in faces))
            else:
                self._set("stencilTestEnable")

    def _blend(self) -> None:
        self.graphics.state["blendEnable"] = True
        for _ in self.reader.block():
            self._set(self.reader.choose(BLEND_OPTIONS))

    def _vertex_data(self) -> None:
        reader = self.reader
        buffer, location = reader.choose(self.buffers, "a buffer"), reader.integer_after("LOCATION")
        members: dict[str, Any] = {}
        options: dict[str, tuple[str, Callable[[], object]]] = {
            "RATE": ("per_instance", lambda: reader.choose({"vertex": False, "instance": True})),
            "FORMAT": ("layout", lambda: read_format(reader)),
            "OFFSET": ("offset", reader.integer),
            "STRIDE": ("stride", lambda: reader.integer(1)),
        }
        while reader.peek():
            member, read = reader.choose(options)
            members[member] = read()
        self.graphics.attributes[location] = Attribute.of(buffer, **members)

    def _index_data(self) -> None:
        buffer = self.graphics.indices = self.reader.choose(self.buffers, "a buffer")
        field, *others = buffer.layout.fields
        if others or field.dtype.kind == "f" or buffer.layout.stride > 4:
            raise Failure(f"{buffer.name} must hold integers of 8, 16 or 32 bits")
