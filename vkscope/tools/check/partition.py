"""The bytes of one memory, sorted into a few states."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from vkscope import Spans

State = TypeVar("State")


class Partition(dict[State, Spans], Generic[State]):
    """Some bytes are in no state."""

    def assign(self, spans: Spans, state: State | None) -> None:
        for each in self:
            if each != state:
                self[each] -= spans
        if state is not None:
            self[state] = self[state] | spans if state in self else spans

    def states(self, spans: Spans) -> Iterator[tuple[State, Spans]]:
        return ((state, shared) for state, own in self.items() if (shared := own & spans))
