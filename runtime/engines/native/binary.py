"""A compiled program as plain values, which the cache can hold, and how it is to be called.

Running one needs nothing of the compiler, which this module therefore does not import.
"""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from vkscope.runtime.engines.native.linker import Block

ENTRY = "kernel"
POINTERS = ("arguments", "shared", "frames", "privates", "caches", "state", "resolve", "watch")


class SharedWord(enum.IntEnum):
    """The 64-bit words that a dispatch's threads share."""

    CLAIMED = 0
    TOTAL = 1
    CHUNK = 2  # how many workgroups a thread claims at once
    GROUPS = 3  # three words, as is the base
    BASE = 6
    STOP = 9
    LOOP = 10  # where a thread last checked, as an index into `Binary.loops`


class JobWord(enum.IntEnum):
    """A dispatch as the runner takes it. It starts with the `SharedWord`s up to STOP."""

    MOST_HELPERS = 9
    KERNEL = 10  # From here to the arguments, the words are the same in all of a kernel's jobs.
    SIZE = 11  # of the job, in bytes
    PACE = 12  # the address of the nanoseconds that a workgroup last took
    SCRATCH_SIZE = 13  # of each thread
    SCRATCH_OFFSETS = 14  # four words
    ARGUMENTS = 18


class PoolWord(enum.IntEnum):
    """What follows the `SharedWord`s. The words that threads spin on have cache lines apart."""

    JOB = 16  # the address of the one that is running
    NUMBER = 17  # and its place in the list
    STARTED = 18  # by the monotonic clock, in nanoseconds
    SCRATCH = 19
    RESOLVE = 20  # a callback, as is the next
    REPORT = 21
    NEXT_REPORT = 22
    OFFERED = 23  # how many seats this job has had
    SEATS = 24  # how many of them are free
    HELPERS_ASLEEP = 25
    FINISHED = 32  # how many helpers have left their seats
    LEADER_SLEEPS = 33


class Reach(NamedTuple):
    """Memory that a kernel uses."""

    binding: tuple[int, int] | None  # None for device addresses
    element: int
    writes: bool


class Loop(NamedTuple):
    location: str  # in the source, or else in the module


class Binary(NamedTuple):
    block: Block
    buffers: list[Reach]  # After the push constants, the arguments have a pointer and a size each.
    caches: list[Reach]  # The kernel asks for these as it runs.
    scratch_sizes: tuple[int, ...]  # of a thread's shared memory, frames, privates and caches
    loops: list[str | None]  # their locations
    polls: bool  # its workgroups may wait for one another
    is_bounded: bool  # it has no loop that could be long, and never calls back
    printers: list[tuple[Any, ...]]  # the `Printer` for each report on the printing channel

    def plain(self) -> tuple[object, ...]:
        buffers, caches = list(map(tuple, self.buffers)), list(map(tuple, self.caches))
        return tuple(self.block), buffers, caches, *self[3:]

    @classmethod
    def from_plain(cls, values: Any) -> Binary:
        block, buffers, caches, *rest = values
        return cls(Block(*block), [Reach(*x) for x in buffers], [Reach(*x) for x in caches], *rest)
