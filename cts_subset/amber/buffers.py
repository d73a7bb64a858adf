"""AmberScript's types and its `STRUCT`, `BUFFER` and `IMAGE` statements."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import PIL.Image

from vkscope.cts_subset.amber import layouts
from vkscope.cts_subset.amber.layouts import Bytes, Layout, Member, Numeric
from vkscope.cts_subset.amber.reader import Reader, quoted
from vkscope.cts_subset.amber.script import Buffer
from vkscope.cts_subset.verdicts import Failure

SCALARS = {
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "float16",
    "float": "float32",
    "double": "float64",
}
TYPE = re.compile(r"(?:(vec|mat([234])x)([234])<)?(\w+)(?(1)>)(\[\])?")
DIMENSIONS = {"DIM_1D": 1, "DIM_2D": 2, "DIM_3D": 3}
AXES = ("WIDTH", "HEIGHT", "DEPTH")
INITIALIZERS = ("DATA", "FILL", "SERIES_FROM", "FILE")
SAMPLE_COUNTS = {str(1 << power): 1 << power for power in range(7)}


def numeric(name: str) -> Numeric | None:
    found = TYPE.fullmatch(name)
    if not found or found[4] not in SCALARS:
        return None
    _, columns, rows, scalar, array = found.groups()
    return Numeric(np.dtype(SCALARS[scalar]), int(rows or 1), int(columns or 1), bool(array))


class BufferParser:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.structures: dict[str, dict[bool, Layout]] = {}  # Under std430, and under std140.

    def _layout(self, name: str, std140: bool) -> Layout:
        if name in self.structures:
            return self.structures[name][std140]
        found = numeric(name)
        layout = found.layout(std140) if found else layouts.format_layout(name)
        if not layout:
            raise Failure(
                f"expected a type such as int32, vec4<float> or R8G8_UNORM, found {quoted(name)}"
            )
        return layout

    def _data_type(self) -> Layout:
        name = self.reader.word("a type")
        self._layout(name, False)
        std140 = self.reader.accept("STD140")
        if not std140:
            self.reader.accept("STD430")
        return self._layout(name, std140)

    def structure(self) -> dict[bool, Layout]:
        reader = self.reader
        stride = reader.integer(1) if reader.accept("STRIDE") else None
        members = [self._member() for _ in reader.statements()]
        return {
            std140: layouts.structure([member[std140] for member in members], std140, stride)
            for std140 in (False, True)
        }

    def _member(self) -> dict[bool, Member]:
        name = self.reader.word()
        self.reader.word("the member's name")
        options: dict[str, int] = {}
        while self.reader.peek():
            option = self.reader.keyword("OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE")
            options[option] = self.reader.integer()
        found = numeric(name)
        if "MATRIX_STRIDE" in options and not (found and found.columns > 1):
            raise Failure(f"MATRIX_STRIDE needs a matrix, not {name}")
        if "ARRAY_STRIDE" in options and not (found and found.array):
            raise Failure(f"ARRAY_STRIDE needs an array, not {name}")
        members = {}
        for std140 in (False, True):
            layout = self._layout(name, std140)
            if found:
                layout = found.layout(std140, options.get("MATRIX_STRIDE"))
            size = max(layout.size, options.get("ARRAY_STRIDE", 0))
            members[std140] = Member(replace(layout, size=size), options.get("OFFSET"))
        return members

    def buffer(self, name: str, image: bool = False) -> Buffer:
        reader = self.reader
        layout, count, dimensions, levels, samples = None, None, 0, 1, 1
        lengths: dict[str, int] = {}
        options = ["DATA_TYPE", "FORMAT", "MIP_LEVELS", "SAMPLES", *AXES]
        options += DIMENSIONS if image else ["SIZE"]
        while reader.peek() and reader.peek() not in INITIALIZERS:
            option = reader.one_of([*options, *INITIALIZERS], "an attribute or an initializer")
            if option in ("DATA_TYPE", "FORMAT"):
                layout = self._data_type()
            elif option == "SIZE":
                count = reader.integer()
            elif option == "MIP_LEVELS":
                levels = reader.integer(1)
            elif option == "SAMPLES":
                samples = reader.choose(SAMPLE_COUNTS)
            elif option in AXES:
                lengths[option] = reader.integer(1)
            else:
                dimensions = DIMENSIONS[option]
        if not layout:
            raise Failure(f"{name} needs a DATA_TYPE or a FORMAT")
        axes = AXES[: dimensions or (2 if image or lengths else 0)]
        if missing := [axis for axis in axes if axis not in lengths]:
            raise Failure(f"{name} needs a {missing[0]}")
        if extra := [axis for axis, length in lengths.items() if length > 1 and axis not in axes]:
            raise Failure(f"{name} has {len(axes)} dimensions, and so no {extra[0]}")
        extent = tuple(lengths[axis] for axis in axes)
        if extent and levels > max(extent).bit_length():
            raise Failure(f"{name} is too small for {levels} MIP_LEVELS")
        buffer = Buffer(name, layout, layouts.zeroed(0), extent, levels, samples)
        self._initialize(buffer, math.prod(extent) if extent else count)
        return buffer

    def _initialize(self, buffer: Buffer, count: int | None) -> None:
        reader, layout = self.reader, buffer.layout
        buffer.data = layouts.zeroed((count or 0) * layout.stride)
        if not reader.peek():
            return
        initializer = reader.word()
        if initializer in ("DATA", "FILE"):
            listed = initializer == "DATA"
            data = self._values(layout, self._block()) if listed else self._file(buffer)
            if listed and count is not None and len(data) != len(buffer.data):
                given = len(data) // layout.stride
                raise Failure(f"{buffer.name} has {count} elements, but the DATA has {given}")
            # A file is never cut short, and one that is short leaves zeros.
            buffer.data = np.concatenate([data, buffer.data[len(data) :]])
        elif count is None:
            raise Failure(f"{initializer} needs a SIZE before it")
        elif initializer == "FILL":
            element = layout.parse([reader.word("a value")] * len(layout.fields))
            buffer.data.reshape(count, layout.stride)[:] = layout.encode(element)
        else:
            layout.write(buffer.data, self._series(layout, count))

    def _block(self) -> Iterator[str]:
        return (self.reader.word() for _ in self.reader.block())

    @staticmethod
    def _values(layout: Layout, words: Iterator[str]) -> Bytes:
        values = layout.parse(words)
        if len(values) % len(layout.fields):
            raise Failure(f"{len(values)} values are not whole elements of {len(layout.fields)}")
        return layout.encode(values)

    def _series(self, layout: Layout, count: int) -> Bytes:
        field, *others = layout.fields
        if others:
            raise Failure("SERIES_FROM needs a scalar type")
        start = self.reader.number()
        self.reader.keyword("INC_BY")
        step = self.reader.number()
        if field.dtype.kind != "f":
            start, step = field.convert(start), field.convert(step)
        terms = np.full(count, step, np.float64 if field.dtype.kind == "f" else field.dtype)
        terms[:1] = start
        with np.errstate(over="ignore"):
            return terms.cumsum(dtype=terms.dtype).astype(field.dtype)

    def _file(self, buffer: Buffer) -> Bytes:
        kinds = ("TEXT", "BINARY", "PNG")
        kind = self.reader.keyword(*kinds) if self.reader.peek() in kinds else "PNG"
        path = self.reader.path.parent / self.reader.word("a file name")
        content = path.read_bytes()
        if kind == "BINARY":
            return np.frombuffer(content, np.uint8)
        if kind == "TEXT":
            text = Reader.open(path)
            with text.blamed():
                lines = iter(text.advance, False)
                return self._values(buffer.layout, (word for _ in lines for word in text.rest()))
        if not (buffer.layout.format or "").startswith("R8G8B8A8_"):
            raise Failure("a PNG file needs an R8G8B8A8 format")
        try:
            with PIL.Image.open(path, formats=["PNG"]) as picture:
                buffer.extent, buffer.data = picture.size, layouts.zeroed(0)
                return np.array(picture.convert("RGBA")).reshape(-1)
        except (OSError, PIL.Image.DecompressionBombError) as error:
            raise Failure(f"{path} is not a readable PNG file: {error}") from None
