"""How a replay's outputs differ from the captured ones, in the shader's own terms."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope import Spans
from vkscope.tools.capture import arrays
from vkscope.tools.capture.model import Saved, Sparse


def describe(saved: Saved, outputs: Mapping[int, Sparse]) -> Iterator[str]:
    """Nothing if they are the same, bit for bit."""
    for index, output in outputs.items():
        start, end = output.spans.start, output.spans.end
        captured = saved.contents(index, after=True)
        # What the capture does not hold of an allocation or an image is zero on both sides.
        if np.array_equal(captured[start:end], output.data):
            continue
        replayed = np.zeros(len(captured), np.uint8)
        output.lay_over(replayed)
        resource = saved.description.resources[index]
        unexplained = Spans.where(captured[start:end] != output.data, start)
        seen, is_described = set(), False
        for binding in saved.description.bindings:
            for number, element in enumerate(binding.elements):
                is_new = element.resource == index and element not in seen
                if is_new and binding.type.startswith("STORAGE"):
                    seen.add(element)
                    unexplained -= Spans.of(element.offset, element.size)
                    typed = binding
                    if not binding.scalar:
                        typed = replace(binding, scalar="uint32")
                    name = f"{binding.name}[{number}]" if binding.is_array else binding.name
                    old, new = (
                        arrays.of(resource, typed, element, x) for x in (captured, replayed)
                    )
                    for line in _compare(name, old, new):
                        is_described = True
                        yield line
        if unexplained and not (resource.image and is_described):
            where = (
                f"address {resource.address + unexplained.start:#x}"
                if resource.address
                else f"byte {unexplained.start:,}"
            )
            yield f"{resource.name or 'memory'}: {unexplained.size:,} bytes differ, first at {where}"


def _compare(name: str, old: NDArray[Any], new: NDArray[Any]) -> Iterator[str]:
    bits = f"u{old.itemsize}"
    differs = old.view(bits) != new.view(bits)
    if count := np.count_nonzero(differs):
        first = np.unravel_index(differs.argmax(), old.shape)
        line = (
            f"{name}: {count:,} of {old.size:,} {old.dtype} values differ, first at "
            f"[{', '.join(map(str, first))}]: {old[first]!s} in the capture, {new[first]!s} now"
        )
        if old.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                largest = np.abs(old[differs].astype(np.float64) - new[differs]).max()
            line += f"; by up to {largest:.3g}"
        yield line
