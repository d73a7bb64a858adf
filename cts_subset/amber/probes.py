"""The commands that check a buffer: `EXPECT` and `probe`."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.cts_subset import expect
from vkscope.cts_subset.amber.layouts import Layout, channels
from vkscope.cts_subset.amber.reader import Reader, parse_number
from vkscope.cts_subset.amber.script import Buffer, Command, Machine
from vkscope.cts_subset.verdicts import Failure


@dataclass(frozen=True)
class Tolerance:
    absolute: float = 0
    relative: float = 0

    def admits(self, actual: NDArray[Any], expected: Any) -> NDArray[np.bool_]:
        exact = np.asarray(expected)
        with np.errstate(all="ignore"):
            # Python's integers neither wrap nor round.
            kind = object if actual.dtype.kind in "iu" else np.float64
            distance = np.abs(actual.astype(kind) - exact.astype(kind))
            allowed = self.absolute + self.relative * np.abs(exact.astype(np.float64))
            near = (distance <= allowed) & np.isfinite(exact)
        return np.asarray(near | expect.same(actual, exact), bool)


# Amber's defaults. The first is below a float's precision, so it matters only to doubles.
FLOAT_TOLERANCE = Tolerance(relative=1e-8)
TEXEL_TOLERANCE = Tolerance(absolute=0.002)


def read_tolerances(reader: Reader) -> list[Tolerance]:
    found: list[Tolerance] = []
    while not found or (len(found) < 4 and reader.at_number()):
        word = reader.word("a tolerance")
        value = parse_number(word.removesuffix("%"))
        if not 0 <= value < math.inf:
            raise Failure(f"a tolerance cannot be {word}")
        percent = word.endswith("%") or reader.accept("%")
        found.append(Tolerance(relative=value / 100) if percent else Tolerance(absolute=value))
    return found


def _for_component(tolerances: Sequence[Tolerance], index: int, default: Tolerance) -> Tolerance:
    """A lone tolerance covers every component."""
    return tolerances[0] if len(tolerances) == 1 else [*tolerances, *[default] * 4][index]


class Comparison(Enum):
    """Values are VkScript's spellings, and names AmberScript's."""

    EQ = "=="
    NE = "!="
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="


ORDERINGS: dict[Comparison, Callable[[Any, Any], Any]] = {
    Comparison.LT: operator.lt,
    Comparison.LE: operator.le,
    Comparison.GT: operator.gt,
    Comparison.GE: operator.ge,
}


def _place(layout: Layout, offset: int, index: int) -> str:
    first = offset // layout.stride * len(layout.fields)
    return f"index {first + index} (byte {offset + layout.offset_of(index)})"


@dataclass(frozen=True)
class ProbeValues(Command):
    buffer: Buffer
    layout: Layout
    offset: int
    comparison: Comparison
    expected: NDArray[Any]
    tolerances: Sequence[Tolerance] = ()

    def execute(self, machine: Machine) -> None:
        data, layout, count = machine.contents(self.buffer), self.layout, len(self.expected)
        last = layout.fields[(count - 1) % len(layout.fields)]
        end = self.offset + layout.offset_of(count - 1) + last.dtype.itemsize
        expect.that(end <= len(data), f"{self.buffer.name} has {len(data)} bytes, not {end}")
        actual = layout.widened.empty(count)
        good = np.empty(count, bool)
        for field, (positions, column) in zip(
            layout.widened.fields, layout.columns(data[self.offset :], count), strict=False
        ):
            wanted = self.expected[positions].astype(field.dtype)
            actual[positions] = got = column.astype(field.dtype)
            good[positions] = self._compare(got, wanted, field.component)
        relation = "about " if self.tolerances else f"{self.comparison.value} ".removeprefix("== ")
        place = partial(_place, layout, self.offset)
        expect.each(good, actual, self.expected, self.buffer.name, relation, place)

    def _compare(self, actual: NDArray[Any], expected: NDArray[Any], component: int) -> Any:
        if self.comparison in ORDERINGS:
            return ORDERINGS[self.comparison](actual, expected)
        default = FLOAT_TOLERANCE if actual.dtype.kind == "f" else Tolerance()
        equal = _for_component(self.tolerances, component, default).admits(actual, expected)
        return equal if self.comparison is Comparison.EQ else ~equal


@dataclass(frozen=True)
class ProbeTexels(Command):
    """`color` is RGB or RGBA, from 0 to 1. A channel that the format lacks is not checked."""

    buffer: Buffer
    origin: tuple[int, int]
    size: tuple[int, int]
    color: Sequence[float]
    tolerances: Sequence[Tolerance] = ()

    def execute(self, machine: Machine) -> None:
        (x, y), (width, height) = self.origin, self.size
        columns, rows, *_ = (*self.buffer.extent, 1)
        inside = 0 <= x < x + width <= columns and 0 <= y < y + height <= rows
        expect.that(
            inside, f"the rectangle leaves {self.buffer.name}, which is {columns} by {rows}"
        )
        decoded = channels(self.buffer.layout, machine.contents(self.buffer))
        letters = [letter for letter in "RGBA"[: len(self.color)] if letter in decoded]
        expect.that(letters, f"{self.buffer.name} has no color to compare")
        planes = [decoded[letter].reshape(-1, self.buffer.extent[0]) for letter in letters]
        actual = np.stack(planes, -1)[y : y + height, x : x + width]
        components = list(map("RGBA".index, letters))
        expected = np.take(self.color, components)
        good = [
            _for_component(self.tolerances, component, TEXEL_TOLERANCE).admits(plane, wanted)
            for component, plane, wanted in zip(components, actual.T, expected, strict=True)
        ]
        expect.each(
            np.array(good).T,
            np.round(actual * 255, 2),
            np.round(expected * 255, 2),
            self.buffer.name,
            place=lambda row, column, at: f"{letters[at]} of texel ({x + column}, {y + row})",
        )


@dataclass(frozen=True)
class CompareBuffers(Command):
    """The two have the same layout and size."""

    buffer: Buffer
    reference: Buffer

    def values(self, machine: Machine) -> list[NDArray[Any]]:
        return [each.layout.read(machine.contents(each)) for each in (self.buffer, self.reference)]

    def execute(self, machine: Machine) -> None:
        actual, expected = machine.contents(self.buffer), machine.contents(self.reference)
        if np.array_equal(actual, expected):
            return
        what = f"{self.buffer.name} against {self.reference.name}"
        got, wanted = self.values(machine)
        place = partial(_place, self.buffer.layout, 0)
        expect.each(expect.same(got, wanted), got, wanted, what, place=place)
        # What is left differs in padding, in the sign of a zero or in a NaN's payload.
        expect.each(actual == expected, actual, expected, what, place="byte {}".format)


@dataclass(frozen=True)
class CompareRootMeanSquare(CompareBuffers):
    tolerance: float

    def execute(self, machine: Machine) -> None:
        actual, expected = (values.astype(np.float64) for values in self.values(machine))
        with np.errstate(all="ignore"):
            error = np.sqrt(np.mean(np.square(actual - expected)))
        what = f"root mean square error of {self.buffer.name}"
        expect.each(error <= self.tolerance, error, self.tolerance, what, "<= ")


@dataclass(frozen=True)
class CompareHistograms(CompareBuffers):
    """The earth mover's distance in the worst channel, where 1 is across all 256 bins."""

    tolerance: float

    def execute(self, machine: Machine) -> None:
        dtypes = [field.dtype for field in self.buffer.layout.fields]
        expect.that(dtypes == [np.uint8] * 4, "histograms need four 8-bit unsigned channels")
        # In one dimension, the cheapest transport pairs the values in sorted order.
        actual, expected = (np.sort(each.reshape(-1, 4), 0) for each in self.values(machine))
        distance = np.abs(actual.astype(int) - expected).mean(0).max() / 256
        what = f"histogram distance of {self.buffer.name}"
        expect.each(distance <= self.tolerance, distance, self.tolerance, what, "<= ")
