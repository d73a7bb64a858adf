"""From JSON to records that agree with one another, since their numbers go on to a driver."""

from __future__ import annotations

import dataclasses
import functools
import re
import types
import typing
from typing import Any, TypeVar

from vkscope import ImageShape, ImageView
from vkscope.tools.capture.model import (
    DESCRIPTOR_TYPES,
    Binding,
    Description,
    Element,
    Resource,
    size_of,
)

MOST_BYTES = 16 << 30  # of all resources together
MOST_RESOURCES = 1 << 16
MOST_SETS = 32
MOST_PUSH_BYTES = 4096
_MOST_LAYERS_OR_SIDE = 1 << 16
_WORDS = 1 << 32
_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_BLOCK_BYTES = {"BC1": 8, "BC4": 8}

_Record = TypeVar("_Record")
_hints = functools.cache(typing.get_type_hints)


class DamageError(Exception):
    pass


def require(holds: object, fault: str) -> None:
    if not holds:
        raise DamageError(fault)


def parse(record: type[_Record], members: object, where: str) -> _Record:
    """Members that the record lacks are ignored."""
    if not isinstance(members, dict):
        raise DamageError(f"{where} is not an object")
    values = {}
    for name, kind in _hints(record).items():  # type: ignore[arg-type]
        require(name in members, f"{where} has no {name}")
        values[name] = _value(kind, members[name], f"{where}.{name}")
    return record(**values)


def _value(kind: Any, value: Any, where: str) -> Any:
    arguments = typing.get_args(kind)
    if isinstance(kind, types.UnionType):
        return None if value is None else _value(arguments[0], value, where)
    if dataclasses.is_dataclass(kind):
        return parse(typing.cast(type, kind), value, where)
    if arguments:
        require(isinstance(value, list), f"{where} is not a list")
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        require(len(kinds) == len(value), f"{where} does not have {len(kinds)} items")
        return tuple(_value(x, y, where) for x, y in zip(kinds, value, strict=True))
    is_number = kind is float and type(value) is int and abs(value) < _WORDS
    require(type(value) is kind or is_number, f"{where} is not of type {kind.__name__}")
    require(kind is not int or 0 <= value < 1 << 62, f"{where} is out of range")
    require(kind is not str or not re.search("[\0\ud800-\udfff]", value), f"{where} is not text")
    return value


def checked_code(code: bytes) -> bytes:
    is_whole = len(code) % 4 == 0 and len(code) >= 20
    require(is_whole and code.startswith(_SPIRV_MAGIC), "its shader is not SPIR-V")
    return code


def check(description: Description) -> None:
    resources, bindings = description.resources, description.bindings
    total = sum(each.size for each in resources)
    require(total <= MOST_BYTES, f"it has {total:,} bytes, and the limit is {MOST_BYTES:,}")
    require(len(resources) <= MOST_RESOURCES, f"it has over {MOST_RESOURCES:,} resources")
    push = description.push_size
    require(push <= MOST_PUSH_BYTES and push % 4 == 0, f"it has {push:,} bytes of push constants")
    require(max(*description.groups, *description.base) < _WORDS, "it has too many workgroups")
    require(description.subgroup_size in [1 << n for n in range(8)], "its subgroup size is wrong")
    for constant in description.specialization:
        is_valid = constant.id < _WORDS and re.fullmatch("([0-9a-f]{2}){0,8}", constant.value)
        require(is_valid, f"specialisation constant {constant.id} is wrong")
    for index, resource in enumerate(resources):
        require(resource.size, f"resource {index} is empty")
        if resource.image:
            is_whole = resource.address is None and _is_laid_out(resource.image, resource.size)
            require(is_whole, f"the levels of resource {index} do not fit its image")
    require(len({(x.set, x.binding) for x in bindings}) == len(bindings), "a binding comes twice")
    for binding in bindings:
        where = f"set {binding.set}, binding {binding.binding}"
        require(binding.set < MOST_SETS and binding.binding < _WORDS, f"{where} is out of range")
        is_scalar = re.fullmatch("(u?int(8|16|32|64)|float(16|32|64))?", binding.scalar or "")
        require(binding.type in DESCRIPTOR_TYPES and is_scalar, f"{where} has an unknown type")
        require(binding.elements or binding.is_array, f"{where} has no descriptor")
        for element in binding.elements:
            require(_fits(binding, element, resources), f"{where} does not fit its resource")


def texel_bytes(format: str, aspect: str = "COLOR") -> int:
    """Of a texel block in a copy, by the format's name."""
    if format.startswith("BC"):
        return _BLOCK_BYTES.get(format[:3], 16)
    if aspect != "COLOR":
        return 1 if aspect == "STENCIL" else 2 if format.startswith("D16") else 4
    return sum(map(int, re.findall(r"[RGBAE](\d{1,2})", format))) // 8


def _is_laid_out(image: ImageShape, size: int) -> bool:
    sides = (*image.extent, image.layers)
    if not (1 <= image.dimensions <= 3 and all(0 < x <= _MOST_LAYERS_OR_SIDE for x in sides)):
        return False
    end = 0
    for level in image.levels:
        if not (
            level.level < max(image.extent).bit_length()
            and level.aspect in ("COLOR", "DEPTH", "STENCIL")
            and level.extent == tuple(max(side >> level.level, 1) for side in image.extent)
            and level.block_side == (4 if image.format.startswith("BC") else 1)
            and level.block_size == texel_bytes(image.format, level.aspect) * image.samples
            and level.offset == end
        ):
            return False
        end += size_of(image, level)
    return end == size


def _fits(binding: Binding, element: Element, resources: tuple[Resource, ...]) -> bool:
    if element.is_written and "SAMPLER" in binding.type and not element.sampler:
        return False
    if element.resource is None:
        return True
    if element.resource >= len(resources):
        return False
    resource = resources[element.resource]
    if "BUFFER" in binding.type:
        is_inside = 0 < element.size <= resource.size - element.offset
        if "TEXEL" in binding.type:
            is_typed = texel_bytes(element.format or "") > 0
        else:
            is_typed = element.format is None
        return is_inside and is_typed and not resource.image
    image, view = resource.image, element.view
    return bool(image and view and element.format and _is_inside(view, image))


def _is_inside(view: ImageView, image: ImageShape) -> bool:
    levels = sum(each.aspect == view.aspect for each in image.levels)
    slices = image.layers * image.extent[2]
    return (
        0 < view.level_count <= levels - view.first_level
        and 0 < view.layer_count <= slices - view.first_layer
    )
