"""A capture in Python: NumPy arrays, and a `Kernel` to run them through."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope.tools.capture import file
from vkscope.tools.capture.model import (
    Binding,
    Bytes,
    CaptureError,
    Element,
    blocks_of,
    size_of,
)
from vkscope.tools.capture.validation import texel_bytes

Arrays = dict[tuple[int, int], Any]

_PLAIN_FORMAT = re.compile(r"R(8|16|32|64)(G\1(B\1(A\1)?)?)?_(UNORM|SNORM|UINT|SINT|SFLOAT)")
_KINDS = {"UNORM": "u", "UINT": "u", "SNORM": "i", "SINT": "i", "SFLOAT": "f"}


class Capture:
    """Raises `CaptureError` if the file is damaged, or from a later release."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._saved = file.read(path)
        described = self._description = self._saved.description
        self.pipeline, self.findings = described.pipeline, described.findings
        self.code, self.entry_point = self._saved.code, described.entry_point
        self.specialization = {x.id: bytes.fromhex(x.value) for x in described.specialization}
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
        return {key: _is_nonzero(arrays) for key, arrays in self._arrays(flags).items()}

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
            if element.format and not _PLAIN_FORMAT.fullmatch(element.format):
                return f"the format {element.format} of {binding.name}"
            view = element.view
            if image and view and (view.level_count > 1 or image.samples > 1 or _swizzles(element)):
                return f"the levels, samples or swizzle of {binding.name}"
        return None

    def _arrays(self, contents: list[Bytes]) -> Arrays:
        arrays: Arrays = {}
        for binding in self._description.bindings:
            if binding.type != "SAMPLER":
                items = [self._array(binding, each, contents) for each in binding.elements]
                arrays[binding.set, binding.binding] = items if binding.is_array else items[0]
        return arrays

    def _array(
        self, binding: Binding, element: Element, contents: list[Bytes]
    ) -> NDArray[Any] | None:
        if element.resource is None:
            return None
        whole, view = contents[element.resource], element.view
        image = self._description.resources[element.resource].image
        if not (image and view and element.format):
            data = whole[element.offset :][: element.size]
            if element.format:
                return _texels(data.reshape(-1, texel_bytes(element.format)), element.format)
            scalar = np.dtype(binding.scalar or np.uint8)
            return data if len(data) % scalar.itemsize else data.view(scalar)
        level = next(
            x for x in image.levels if (x.aspect, x.level) == (view.aspect, view.first_level)
        )
        blocks = whole[level.offset :][: size_of(image, level)]
        blocks = blocks.reshape(*blocks_of(image, level), level.block_size)
        if view.type != "3D":
            blocks = blocks[view.first_layer :][: view.layer_count]
        if view.type.startswith("1D"):
            blocks = blocks[:, 0]
        return _texels(blocks[0] if view.type in ("1D", "2D") else blocks, element.format)


def _texels(blocks: Bytes, format: str) -> NDArray[Any]:
    """The last axis has the channels, or the bytes where the format has no NumPy type."""
    plain = _PLAIN_FORMAT.fullmatch(format)
    return blocks.view(f"{_KINDS[plain[5]]}{int(plain[1]) // 8}") if plain else blocks


def _is_nonzero(arrays: Any) -> Any:
    if isinstance(arrays, np.ndarray):
        return arrays.view(f"u{arrays.itemsize}") != 0
    return arrays and [_is_nonzero(each) for each in arrays]


def _swizzles(element: Element) -> bool:
    assert element.view and element.format
    stored = re.findall(r"([RGBA])\d", element.format)
    return element.view.swizzle != (*stored, *("ZERO", "ZERO", "ZERO", "ONE")[len(stored) :])


def _is_nearest_and_clamped(sampler: vkscope.Sampler) -> bool:
    return (
        sampler.mag_filter == sampler.min_filter == "NEAREST"
        and set(sampler.address_modes) == {"CLAMP_TO_EDGE"}
        and sampler.compare == "ALWAYS"
        and not sampler.unnormalized
    )
