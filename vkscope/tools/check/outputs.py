"""What each dispatch of a process has stored, and the file that takes it to a later run."""

from __future__ import annotations

import io
import itertools
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Spans
from vkscope.tools.check import scopes

Footprints = Sequence[tuple[vkscope.Footprint, Callable[[int], vkscope.Instruction]]]

MOST_BYTES = 1 << 30  # of one process's file


@dataclass(frozen=True, eq=False)
class Stored:
    """Some bytes, without their gaps."""

    edges: NDArray[np.int64]  # of their runs, from the first byte
    data: NDArray[np.uint8]

    def has_shape_of(self, other: Stored) -> bool:
        return np.array_equal(self.edges, other.edges)


class Output:
    """What a dispatch stored through one descriptor, or through addresses into one memory."""

    def __init__(self, parts: Footprints) -> None:
        self._parts, self.memory = parts, parts[0][0].memory
        self.spans = spans = Spans.union(footprint.spans for footprint, _ in parts)
        edges = np.asarray(spans.edges, np.int64) - spans.start
        data = np.frombuffer(self.memory.read(spans.start, spans.end - spans.start), np.uint8)
        if len(spans) > 1:
            data = data[(np.arange(len(edges) - 1) % 2 == 0).repeat(np.diff(edges))]
        self.stored = Stored(edges, data)

    def address_of(self, byte: int) -> int:
        edges = self.stored.edges
        ends = np.cumsum(edges[1::2] - edges[::2])
        run = int(np.searchsorted(ends, byte, "right"))
        return self.spans.start + int(edges[2 * run + 1] - (ends[run] - byte))

    def store_at(self, address: int) -> vkscope.Instruction:
        return next(locate(address) for x, locate in self._parts if x.spans.covers(address, 1))

    def become(self, other: Stored) -> None:
        done = 0
        for start, end in self.spans:
            self.memory.overwrite(start, other.data[done : done + end - start].tobytes())
            done += end - start


def is_write(footprint: vkscope.Footprint) -> bool:
    return bool(int(footprint.access) & scopes.WRITES)


def outputs_of(found: Footprints) -> list[Output]:
    """In an order that another run has too. Only while the dispatch is in progress."""
    groups: dict[Hashable, list[int]] = {}
    for number, (footprint, _) in enumerate(found):
        if is_write(footprint) and footprint.spans:
            place = footprint.memory.locate(footprint.spans.start)
            binding = place.variable.binding if place.variable else None
            key = binding or (), place.element, footprint.memory.id
            groups.setdefault(key, []).append(number)
    return [Output([found[n] for n in groups[key]]) for key in sorted(groups, key=str)]


def claim(folder: Path) -> Path:
    """A new file, named for how many processes of the run came before."""
    for number in itertools.count():
        try:
            (folder / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return folder / str(number)


def write(file: BinaryIO, outputs: Sequence[Stored], *, has_findings: bool) -> None:
    sizes = [(each.edges.nbytes, each.data.nbytes) for each in outputs]
    file.write(json.dumps([has_findings, sizes]).encode() + b"\n")
    for each in outputs:
        file.writelines([each.edges.tobytes(), each.data.tobytes()])
    file.flush()


def read(file: BinaryIO) -> tuple[list[Stored], bool] | None:
    """The next dispatch's outputs, and whether it had findings. None if the file has no more."""
    if not (line := file.readline()).endswith(b"\n"):
        return None
    has_findings, sizes = json.loads(line)
    size = sum(map(sum, sizes))
    if len(content := file.read(size)) < size:
        return None
    take = io.BytesIO(content).read
    outputs = [
        Stored(np.frombuffer(take(edges), np.int64), np.frombuffer(take(data), np.uint8))
        for edges, data in sizes
    ]
    return outputs, has_findings
