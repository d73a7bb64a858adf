"""How a buffer's values lie in its bytes, by the std430 and std140 rules or an image format.

Every type flattens to a `Layout`: the scalars of one element, and the distance to the next element.
Scripts list values in that order and never mention padding.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkscope.cts_subset.amber.reader import parse_number
from vkscope.cts_subset.harness import vk
from vkscope.cts_subset.verdicts import Failure

Bytes = NDArray[np.uint8]

MOST_BYTES = 2**31
MOST_FIELDS = 2**16
NUMERIC_FORMATS = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}
CHANNEL = re.compile(r"([RGBADSXE])(\d+)")


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def zeroed(size: int) -> Bytes:
    if size > MOST_BYTES:
        raise Failure(f"a buffer of {size} bytes is over the limit of {MOST_BYTES}")
    return np.zeros(size, np.uint8)


def _halves(values: ArrayLike) -> NDArray[np.float16]:
    """Rounded toward zero: Amber does so, and scripts' expected values depend on it."""
    nearest = np.asarray(values, np.float32).astype(np.float16)
    too_far = np.abs(nearest) > np.abs(np.asarray(values, np.float32))
    return np.where(too_far, np.nextafter(nearest, np.float16(0)), nearest)


@dataclass(frozen=True)
class Field:
    """One scalar. `component` is its place in its vector or matrix column."""

    offset: int
    dtype: np.dtype[Any]
    component: int = 0
    wraps: bool = False  # Published scripts have channels that overflow, as Amber lets them.

    def convert(self, value: int | float) -> Any:
        """An integer may be written as signed or unsigned, whichever the type is."""
        if self.dtype.kind == "f":
            with np.errstate(over="ignore"):
                return _halves(value)[()] if self.dtype == np.float16 else self.dtype.type(value)
        bits = self.dtype.itemsize * 8
        reach = 64 if self.wraps else bits
        if not -(1 << reach - 1) <= value < 1 << reach or value != int(value):
            raise Failure(f"{value} is not a value of type {self.dtype}")
        return np.uint64(int(value) % (1 << bits)).astype(self.dtype)


@dataclass(frozen=True)
class Layout:
    """`size` leaves out padding that a following member may use. `format` names a `VkFormat`."""

    fields: tuple[Field, ...]
    size: int
    alignment: int
    format: str | None = None

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)

    @property
    def widened(self) -> "Layout":
        """For parsing expected values, which are never rounded to half precision."""
        single = np.dtype(np.float32)
        fields = (replace(f, dtype=single) if f.dtype == np.float16 else f for f in self.fields)
        return replace(self, fields=tuple(fields))

    def empty(self, count: int) -> NDArray[Any]:
        dtypes = {field.dtype for field in self.fields}
        return np.empty(count, dtypes.pop() if len(dtypes) == 1 else object)

    def parse(self, words: Iterable[str]) -> NDArray[Any]:
        count = len(self.fields)
        parsed = [self.fields[i % count].convert(parse_number(w)) for i, w in enumerate(words)]
        values = self.empty(len(parsed))
        values[:] = parsed
        return values

    def offset_of(self, index: int) -> int:
        element, field = divmod(index, len(self.fields))
        return element * self.stride + self.fields[field].offset

    def span(self, count: int) -> int:
        """The bytes of the elements that hold `count` values."""
        return math.ceil(count / len(self.fields)) * self.stride

    def columns(self, data: Bytes, count: int) -> Iterable[tuple[slice, NDArray[Any]]]:
        """For each field, which of the first `count` values are its, and a view of them."""
        for index, field in enumerate(self.fields[:count]):
            length = len(range(index, count, len(self.fields)))
            view = np.ndarray(length, field.dtype, data, field.offset, (self.stride,))
            yield slice(index, None, len(self.fields)), view

    def read(self, data: Bytes, count: int | None = None) -> NDArray[Any]:
        count = len(data) // self.stride * len(self.fields) if count is None else count
        values = self.empty(count)
        for positions, view in self.columns(data, count):
            values[positions] = view
        return values

    def write(self, data: Bytes, values: NDArray[Any]) -> None:
        for positions, view in self.columns(data, len(values)):
            view[:] = values[positions]

    def encode(self, values: NDArray[Any]) -> Bytes:
        data = zeroed(self.span(len(values)))
        self.write(data, values)
        return data


def _format_name(dtype: np.dtype[Any], count: int) -> str:
    name = "".join(f"{channel}{dtype.itemsize * 8}" for channel in "RGBA"[:count])
    return f"{name}_{NUMERIC_FORMATS[dtype.kind]}"


@dataclass(frozen=True)
class Numeric:
    """A scalar, a vector or a column-major matrix, or an element of an array of them."""

    dtype: np.dtype[Any]
    rows: int = 1
    columns: int = 1
    array: bool = False

    def layout(self, std140: bool = False, matrix_stride: int | None = None) -> Layout:
        width = self.dtype.itemsize
        alignment = width * (4 if self.rows == 3 else self.rows)
        repeated = self.array or self.columns > 1
        if std140 and repeated:
            alignment = round_up(alignment, 16)
        step = matrix_stride or alignment
        fields = tuple(
            Field(column * step + row * width, self.dtype, row)
            for column in range(self.columns)
            for row in range(self.rows)
        )
        size = step * self.columns if repeated else width * self.rows
        tight = self.columns == 1 and alignment == width * self.rows
        return Layout(
            fields, size, alignment, _format_name(self.dtype, self.rows) if tight else None
        )


@dataclass(frozen=True)
class Member:
    layout: Layout
    offset: int | None = None


def structure(members: Sequence[Member], std140: bool, stride: int | None) -> Layout:
    fields: list[Field] = []
    end = 0
    for member in members:
        start = round_up(end, member.layout.alignment) if member.offset is None else member.offset
        if start < end:
            raise Failure(f"OFFSET {start} overlaps the member before, which ends at {end}")
        fields += [replace(field, offset=start + field.offset) for field in member.layout.fields]
        end = start + member.layout.size
    if not 0 < len(fields) <= MOST_FIELDS:
        raise Failure(f"a STRUCT holds from 1 to {MOST_FIELDS} scalars, not {len(fields)}")
    alignment = max(16 * std140, *(member.layout.alignment for member in members))
    if stride is None:
        return Layout(tuple(fields), round_up(end, alignment), alignment)
    if stride < end:
        raise Failure(f"STRIDE {stride} is less than the {end} bytes of the members")
    return Layout(tuple(fields), stride, math.gcd(stride, alignment))


def _format_channels(name: str) -> list[tuple[str, int]]:
    return [(letter, int(bits)) for letter, bits in CHANNEL.findall(name.partition("_PACK")[0])]


def is_depth_stencil(format: str) -> bool:
    return format.startswith(("D", "X8_D", "S8"))


def format_layout(name: str) -> Layout | None:
    """Scripts give a texel as its stored numbers: one a channel, or one in all if it is packed."""
    channels = _format_channels(name)
    known = name.isascii() and hasattr(vk, f"VK_FORMAT_{name}")
    if not known or not channels or re.search("BLOCK|PLANE|_422|[2-4]PACK", name):
        return None
    packed = re.search(r"_PACK(\d+)$", name)
    channels = channels[:1] if name.startswith("D") else channels  # Any stencil follows apart.
    if packed or name == "D24_UNORM_S8_UINT":
        dtypes = [np.dtype(f"u{int(packed[1]) // 8 if packed else 4}")]
    else:
        kind = "f" if "_SFLOAT" in name else "i" if re.search("_S(INT|NORM|SCALED)", name) else "u"
        dtypes = [np.dtype(f"{'u' if c == 'S' else kind}{bits // 8}") for c, bits in channels]
    offsets = np.cumsum([0, *(dtype.itemsize for dtype in dtypes)]).tolist()
    return Layout(tuple(map(Field, offsets, dtypes, range(4), [True] * 4)), offsets[-1], 1, name)


def vertex_format(layout: Layout) -> str:
    """Unlike a texel, an attribute may have padding after it."""
    first, *_ = fields = layout.fields
    plain = Numeric(first.dtype, len(fields)).layout().fields
    if not layout.format and (len(fields) > 4 or fields != plain):
        raise Failure("vertex data must be scalars or vectors, or have a FORMAT")
    return layout.format or _format_name(first.dtype, len(fields))


def _linear(encoded: NDArray[Any]) -> NDArray[Any]:
    curve = ((encoded + 0.055) / 1.055) ** 2.4
    return np.asarray(np.where(encoded <= 0.04045, encoded / 12.92, curve))


DECODERS: dict[str, Callable[[Any, int], Any]] = {
    "UNORM": lambda stored, bits: stored / (2**bits - 1),
    "SNORM": lambda stored, bits: np.maximum(stored / (2 ** (bits - 1) - 1), -1),
    "SRGB": lambda stored, bits: _linear(stored / (2**bits - 1)),
    "UFLOAT": lambda stored, bits: (stored << 15 - bits).astype(np.uint16).view(np.float16),
}


def channels(layout: Layout, data: Bytes) -> dict[str, NDArray[np.float64]]:
    """What a shader would read from each texel, by channel letter."""
    assert layout.format
    named = _format_channels(layout.format)
    numeric = next(part for part in layout.format.split("_") if part.isalpha())
    stored = list(layout.read(data).reshape(-1, len(layout.fields)).T)
    if len(stored) < len(named):  # Packed, with the first channel in the highest bits.
        word, stored = stored[0].astype(np.int64), []
        for _, bits in reversed(named):
            sign = (numeric in ("SINT", "SNORM", "SSCALED")) << bits - 1
            stored.insert(0, (word & (1 << bits) - 1 ^ sign) - sign)
            word >>= bits
    if named[0][0] == "E":
        scale = 2.0 ** (stored[0] - 24)
        return {letter: part * scale for letter, part in zip("BGR", stored[1:], strict=True)}
    decoded = {}
    for (letter, bits), values in zip(named, stored, strict=True):
        decode = DECODERS.get("UNORM" if (letter, numeric) == ("A", "SRGB") else numeric)
        decoded[letter] = (decode(values, bits) if decode else values).astype(np.float64)
    return decoded
