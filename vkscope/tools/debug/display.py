"""Values, as gdb would print them."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import numpy as np

from vkscope.tools.debug import CommandError
from vkscope.tools.debug.values import MOST_ELEMENTS, Place, Value

FORMATS = "xdut"
_FEWEST_REPEATS = 10


def _scalar(scalar: Any, letter: str) -> str:
    if not letter or scalar.dtype.kind == "b":
        return str(scalar).lower()
    bits = int(scalar.view(f"{'i' if letter == 'd' else 'u'}{scalar.itemsize}"))
    return format(bits, {"x": "#x", "t": "b"}.get(letter, "d"))


def _elements(texts: list[str], total: int) -> str:
    shown = []
    for text, same in groupby(texts):
        count = len(list(same))
        shown += [f"{text} <repeats {count} times>"] if count >= _FEWEST_REPEATS else [text] * count
    return "{" + ", ".join(shown) + "..." * (total > len(texts)) + "}"


def _members(members: Iterable[tuple[str | int, str]]) -> str:
    pairs = (f"{key if isinstance(key, str) else [key]} = {text}" for key, text in members)
    return "{" + ", ".join(pairs) + "}"


def _one(item: Any, letter: str) -> str:
    if item.ndim:
        return _elements([_one(each, letter) for each in item[:MOST_ELEMENTS]], len(item))
    if item.dtype.names:
        return _members((name, _one(item[name], letter)) for name in item.dtype.names)
    return _scalar(item, letter)


def text(value: Value, letter: str = "") -> str:
    """Of a value for one lane. `letter` is one of FORMATS, which show a scalar's bits."""
    value = value.load() if isinstance(value, Place) else value
    if not isinstance(value, dict):
        return _one(np.asarray(value)[0], letter)
    if list(value) == list(range(len(value))):
        texts = [text(value[n], letter) for n in range(min(len(value), MOST_ELEMENTS))]
        return _elements(texts, len(value))
    return _members((key, text(part, letter)) for key, part in value.items())


def or_error(produce: Callable[..., Value], *arguments: Any, letter: str = "") -> str:
    """`text` of what a function gives, or else why there is none."""
    try:
        return text(produce(*arguments), letter)
    except CommandError as error:
        return f"<{error}>"


def type_of(value: Value) -> str:
    if isinstance(value, Place):
        return f"{value.type} ({value.segment})"
    if isinstance(value, dict) or value.dtype.names:
        return "struct"
    return "x".join([np.dtype(value.dtype).name, *map(str, value.shape[1:])])
