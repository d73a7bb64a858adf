"""What tools have asked of one shader. An instruction is known by its position in the module."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from vkscope.runtime.observation.views.counts import Count


@dataclass(frozen=True)
class Call:
    """One inserted call. The driver's own have no plugin."""

    plugin: object
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@dataclass
class Requests:
    before: dict[int, list[Call]] = field(default_factory=dict)
    after: dict[int, list[Call]] = field(default_factory=dict)
    watched: set[int] = field(default_factory=set)
    detectors: list[tuple[object, Any]] = field(default_factory=list)  # each after its plugin
    counts: list[tuple[memoryview, list[Count]]] = field(default_factory=list)
    is_examined: bool | None = None  # A detector judges races itself. None until it is asked.
    exposes_variables: bool = False
    batch_limit: int = sys.maxsize  # invocations
    _asking: object = None

    @contextmanager
    def open_to(self, plugin: object) -> Iterator[None]:
        self._asking = plugin
        try:
            yield
        finally:
            self._asking = None

    def asking_plugin(self) -> object:
        if self._asking is None:
            raise RuntimeError("a shader can be instrumented only during Plugin.instrument")
        return self._asking

    @property
    def call_count(self) -> int:
        return sum(len(each) for calls in (self.before, self.after) for each in calls.values())

    @property
    def needs_interpreter(self) -> bool:
        return bool(self.before or self.after or self.exposes_variables)

    def copy(self) -> Requests:
        """To which the driver may add calls of its own."""
        before, after = ({x: [*calls[x]] for x in calls} for calls in (self.before, self.after))
        return replace(self, before=before, after=after)
