"""Declaring and finding the built-in cases.

    @case("shaderInt64", size=[1, 64], operator={"add": "+", "subtract": "-"})
    def arithmetic(device: Device, size: int, operator: str) -> None: ...

In `cases/compute/integer.py` this declares `compute.integer.arithmetic.1.add` and three more: the
module's path gives the group, and each keyword is an axis, a list of values or a mapping from
labels to values. Every case gets a fresh device with just the requirements that it names.
"""

import importlib
import itertools
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from vkscope.cts_subset.harness import Device

PACKAGE = "vkscope.cts_subset.cases"

Body = TypeVar("Body", bound=Callable[..., None])


@dataclass(frozen=True)
class Case:
    name: str
    requirements: tuple[str, ...]
    run: Callable[[Device], None]


_declared: dict[str, Case] = {}


def _labelled(axis: Iterable[Any]) -> list[tuple[str, Any]]:
    if isinstance(axis, Mapping):
        return [(str(label), value) for label, value in axis.items()]
    return [(_label(value), value) for value in axis]


def _label(value: Any) -> str:
    if isinstance(value, tuple):
        return "x".join(map(_label, value))
    return str(getattr(value, "__name__", None) or getattr(value, "name", value)).lower()


def case(
    *requirements: str | Callable[..., Iterable[str]], **axes: Iterable[Any]
) -> Callable[[Body], Body]:
    """Declare one case for each combination of the axes' values.

    A callable requirement is given the combination as keywords, and returns further names.
    """

    def declare(body: Body) -> Body:
        group = body.__module__.removeprefix(f"{PACKAGE}.")
        for combination in itertools.product(*map(_labelled, axes.values())):
            name = ".".join([group, body.__name__, *(label for label, _ in combination)])
            values = dict(zip(axes, (value for _, value in combination), strict=True))
            needs = ([need] if isinstance(need, str) else need(**values) for need in requirements)
            if name in _declared:
                raise ValueError(f"two cases are named {name}")
            _declared[name] = Case(name, tuple(itertools.chain(*needs)), partial(body, **values))
        return body

    return declare


@cache
def discover() -> Mapping[str, Case]:
    """Every built-in case by name, in the same order in every process."""
    package = importlib.import_module(PACKAGE)
    for module in pkgutil.walk_packages(package.__path__, f"{PACKAGE}."):
        importlib.import_module(module.name)
    return _declared
