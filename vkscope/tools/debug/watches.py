"""Watchpoints: a store that overlaps one is noted, and reported if it turns out to change it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import vkscope
from vkscope.tools.debug import CommandError, display, syntax, values
from vkscope.tools.debug.evaluation import evaluate
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.values import Place

_WORD = 4  # bytes watched at a bare address


@dataclass(frozen=True)
class Watch:
    """Bytes of device memory, or of one workgroup's or one invocation's variable."""

    address: int
    size: int
    place: Place | None = None

    @staticmethod
    def of(expression: str, frame: Frame) -> Watch:
        """The frame has one lane."""
        bare = expression.removeprefix("*")
        if syntax.parse(bare).kind == "number":
            return Watch(int(values.loaded(evaluate(bare, frame))[0]), _WORD)
        place = evaluate(expression.removeprefix("&"), frame)
        if not isinstance(place, Place):
            raise CommandError(f"{expression} is not in memory, so it cannot be watched.")
        if not isinstance(place.load(), np.ndarray):
            raise CommandError(f"{expression} has no fixed size: watch one of its elements.")
        return Watch(int(place.addresses[0]), place.type.size, place)

    def ends_with(self, batch: vkscope.Batch) -> bool:
        return bool(self.place and self.place.owners is not None and self.place.batch is batch)

    def writers(self, access: vkscope.Access) -> values.Array:
        """The lanes of the batch that this access has write to it."""
        place, lanes, offsets = self.place, access.lanes, access.compact_offsets
        owners = place.owners if place else None
        if place and owners is not None:
            is_there = access.symbol is place.symbol and place.batch is lanes.batch
        else:
            is_there = bool(
                access.memory
                and 0 <= self.address - access.memory.base <= access.memory.size - self.size
            )
        start = self.address - access.base
        near = is_there and (offsets > start - access.size) & (offsets < start + self.size)
        if not np.any(near):
            return lanes.index[:0]
        writes = np.broadcast_to(near, lanes.shape).ravel() & access.in_bounds
        if owners is not None:
            is_shared = access.segment is vkscope.Segment.SHARED
            writes &= (lanes.workgroup if is_shared else lanes.index) == owners[0]
        return np.asarray(lanes.index[writes])

    def read(self, memory: vkscope.Memory | None) -> values.Array:
        """As an array of one value. `memory` is that of an access which writes to it."""
        if self.place and memory is None:
            return np.asarray(self.place.load())
        assert memory
        data = np.frombuffer(memory.read(self.address, self.size), np.uint8)
        if not self.place:
            return data.view(np.uint32)
        return self.place.type.as_numbers(self.place.type.unpack_rows(data[None]))


@dataclass(frozen=True)
class Write:
    """One that is about to happen."""

    number: int  # of the watchpoint
    watch: Watch
    lanes: values.Array
    memory: vkscope.Memory | None
    instruction: vkscope.Instruction
    old: values.Array

    def change(self) -> list[str]:
        """Once it has happened: the lines that report it, if there is anything to report."""
        new = self.watch.read(self.memory)
        if new.tobytes() == self.old.tobytes():
            return []
        return [
            f"Old value = {display.text(self.old)}",
            f"New value = {display.text(new)}",
            f"Written at {self.instruction.location or self.instruction.disassembly}",
        ]
