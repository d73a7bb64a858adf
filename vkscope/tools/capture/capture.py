"""A capture in Python: NumPy arrays, and a `Kernel` to run them through."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.capture import arrays, file
from vkscope.tools.capture.model import Binding, Bytes, CaptureError, Element

Arrays = dict[tuple[int, int], Any]


class Capture:
    """Raises `CaptureError` if the file is damaged, or from a later release."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._saved = file.read(path)
        described = self._description = self._saved.description
        self.pipeline, self.findings = described.pipeline, described.findings
        self.code, self.entry_point = self._saved.code, described.entry_point
        self.specialization = described.constants
        self.subgroup_size, self.groups = described.subgroup_size, described.groups
        self.push = self._saved.push_bytes()
        self.names = {each.name: (each.set, each.binding) for each in described.bindings}

    def inputs(self) -> Arrays:
        """Fresh arrays, by set and binding. Unwritten bytes are zero."""
        count = len(self._description.resources)
        return self._arrays([self._saved.contents(index) for index in range(count)])

    def outputs(self) -> Arrays:
        """Likewise, as the captured dispatch left them."""
        if not self._description.is_complete:
            raise CaptureError("the captured dispatch has no outputs")
        count = len(self._description.resources)
        return self._arrays([self._saved.contents(index, after=True) for index in range(count)])

    def unwritten(self) -> Arrays:
        """Likewise, whether any byte of each item had no value."""
        flags = [np.ones(each.size, np.uint8) for each in self._description.resources]
        for whole, given in zip(flags, self._saved.inputs, strict=True):
            for start, end in given.spans:
                whole[start:end] = 0
        return {key: _is_nonzero(each) for key, each in self._arrays(flags).items()}

    def kernel(self, source: Any = None, **options: Any) -> vkscope.Kernel:
        """Of the captured shader, or of `source`. The options are `Kernel`'s."""
        captured: dict[str, Any] = {
            "specialization": self.specialization,
            "subgroup_size": self.subgroup_size,
        }
        if source is None:
            source, captured["entry_point"] = self.code, self.entry_point
        return vkscope.Kernel(source, **captured | options)

    def arguments(self) -> dict[str, Any]:
        """The keywords of `Kernel.dispatch` and `Kernel.start`, with fresh `inputs`."""
        if obstacle := self._obstacle():
            raise CaptureError(f"a Kernel cannot be given {obstacle}: use vkscope replay")
        return {"bindings": self.inputs(), "groups": self.groups, "push": self.push or None}

    def _obstacle(self) -> str | None:
        resources = self._description.resources
        if any(self._description.base):
            return "a base workgroup"
        if any(each.address is not None for each in resources):
            return "captured device addresses"
        for binding, element in self._saved.elements():
            image = None if element.resource is None else resources[element.resource].image
            if element.sampler and not _is_nearest_and_clamped(element.sampler):
                return f"the sampler of {binding.name}"
            if element.resource is None and binding.type != "SAMPLER":
                return f"a null or unwritten descriptor in {binding.name}"
            if element.format and not arrays.PLAIN_FORMAT.fullmatch(element.format):
                return f"the format {element.format} of {binding.name}"
            view = element.view
            if (
                image
                and view
                and (view.level_count > 1 or image.samples > 1 or arrays.swizzles(element))
            ):
                return f"the levels, samples or swizzle of {binding.name}"
        return None

    def _arrays(self, contents: list[Bytes]) -> Arrays:
        found: Arrays = {}
        for binding in self._description.bindings:
            if binding.type != "SAMPLER":
                items = [self._array(binding, each, contents) for each in binding.elements]
                found[binding.set, binding.binding] = items if binding.is_array else items[0]
        return found

    def _array(
        self, binding: Binding, element: Element, contents: list[Bytes]
    ) -> NDArray[Any] | None:
        if (index := element.resource) is None:
            return None
        return arrays.of(self._description.resources[index], binding, element, contents[index])


def _is_nonzero(held: Any) -> Any:
    if isinstance(held, np.ndarray):
        return held.view(f"u{held.itemsize}") != 0
    return held and [_is_nonzero(each) for each in held]


def _is_nearest_and_clamped(sampler: vkscope.Sampler) -> bool:
    return (
        sampler.mag_filter == sampler.min_filter == "NEAREST"
        and set(sampler.address_modes) == {"CLAMP_TO_EDGE"}
        and sampler.compare == "ALWAYS"
        and not sampler.unnormalized
    )
