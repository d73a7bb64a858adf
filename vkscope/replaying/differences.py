"""How a replay's outputs differ from the captured ones, in the shader's own terms."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope import Spans
from vkscope.tools.capture import arrays
from vkscope.tools.capture.model import Binding, Element, Saved, Sparse


def describe(saved: Saved, outputs: Mapping[int, Sparse]) -> Iterator[str]:
    """Nothing if they are the same, bit for bit."""
    for index, output in outputs.items():
        # What the capture does not hold is zero on both sides.
        captured = saved.contents(index, after=True)
        start, end = output.spans.start, output.spans.end
        if np.array_equal(captured[start:end], output.data):
            continue
        replayed = np.zeros(len(captured), np.uint8)
        output.lay_over(replayed)
        resource = saved.description.resources[index]
        rest = Spans.where(captured[start:end] != output.data, start)
        lines: list[str] = []
        for element, (name, binding) in _stored_to(saved, index).items():
            rest -= Spans.of(element.offset, element.size)
            typed = replace(binding, scalar=binding.scalar or "uint32")  # Records count as words.
            old, new = (arrays.of(resource, typed, element, x) for x in (captured, replayed))
            is_typed = bool(binding.scalar or arrays.PLAIN_FORMAT.fullmatch(element.format or ""))
            lines += _compare(name, old, new, is_typed=is_typed)
        yield from lines
        if rest and not (resource.image and lines):
            where = f"byte {rest.start:,}"
            if resource.address:
                where = f"address {resource.address + rest.start:#x}"
            yield f"{resource.name or 'memory'}: {rest.size:,} bytes differ, first at {where}"


def _stored_to(saved: Saved, index: int) -> dict[Element, tuple[str, Binding]]:
    """The distinct storage descriptors of a resource."""
    return {
        element: (f"{binding.name}[{number}]" if binding.is_array else binding.name, binding)
        for binding in saved.description.bindings
        for number, element in reversed(list(enumerate(binding.elements)))
        if element.resource == index and binding.type.startswith("STORAGE")
    }


def _compare(name: str, old: NDArray[Any], new: NDArray[Any], *, is_typed: bool) -> Iterator[str]:
    bits = f"u{old.itemsize}"
    differs = old.view(bits) != new.view(bits)
    if count := np.count_nonzero(differs):
        first = np.unravel_index(differs.argmax(), old.shape)
        line = (
            f"{name}: {count:,} of {old.size:,} {old.dtype} values differ, first at "
            f"[{', '.join(map(str, first))}]: {old[first]!s} in the capture, {new[first]!s} now"
        )
        if is_typed:
            with np.errstate(invalid="ignore"):
                largest = np.abs(old[differs].astype(np.float64) - new[differs]).max()
            line += f"; by up to {largest:.3g}"
        yield line
