"""The objects that recorded commands refer to, and that must therefore outlive their execution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

from vkscope.runtime.base.named import Named
from vkscope.runtime.resources.descriptors.sets import BoundSet
from vkscope.runtime.resources.images.view import ImageView, TexelBufferView


def objects_in(*roots: object) -> set[Named]:
    """Commands are dataclasses that hold all they need, so their fields are searched."""
    found: set[Named] = set()
    waiting, visited = list(roots), {}
    while waiting:
        item = waiting.pop()
        if id(item) not in visited:
            visited[id(item)] = item  # kept, so that its id is not used again
            if isinstance(item, Named):
                found.add(item)
            waiting += _parts(item)
    return found


def _parts(item: object) -> list[object]:
    if isinstance(item, ImageView | TexelBufferView):
        return [item.range]
    if isinstance(item, list | tuple):
        return list(item)
    if isinstance(item, BoundSet) or not is_dataclass(item):
        return []
    parts = [getattr(item, each.name) for each in fields(item)]
    # Of what is bound, only what the pipeline uses counts.
    if callable(descriptors := getattr(item, "descriptors", None)):
        used: Mapping[object, list[object]] = descriptors()
        parts += [array for array in used.values() if len(array) == 1]
    return parts
