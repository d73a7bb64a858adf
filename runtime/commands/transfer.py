"""Copies, fills and updates of buffers. Ranges are checked when the command is recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import field

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named
from vkscope.runtime.commands.base import Command, Context
from vkscope.runtime.resources.memory.allocation import MemoryRange

FILL_WORD_SIZE = 4


@frozen
class CopyRegion:
    source: MemoryRange
    destination: MemoryRange


@frozen
class CopyBuffer(Command):
    name = "vkCmdCopyBuffer"
    regions: Sequence[CopyRegion]

    def uses(self) -> Iterator[Named]:
        for region in self.regions:
            yield from region.source.uses()
            yield from region.destination.uses()

    def execute(self, context: Context) -> None:
        for region in self.regions:
            region.destination.write(region.source.read())


@frozen
class FillBuffer(Command):
    name = "vkCmdFillBuffer"
    destination: MemoryRange  # a whole number of words
    value: int

    def uses(self) -> Iterator[Named]:
        return self.destination.uses()

    def execute(self, context: Context) -> None:
        self.destination.data.view(np.uint32).fill(self.value)
        self.destination.note_transfer_store()


@frozen
class UpdateBuffer(Command):
    name = "vkCmdUpdateBuffer"
    destination: MemoryRange
    data: bytes = field(repr=False)

    def uses(self) -> Iterator[Named]:
        return self.destination.uses()

    def execute(self, context: Context) -> None:
        self.destination.write(self.data)
