"""`out-of-bounds`: a device address that leaves its buffer, and stays within the allocation.

The shader holds an address to its allocation. Which buffers lie there is known only here. Of each
instruction we hear only the bounds, but its first and its last byte were surely accessed.
"""

from __future__ import annotations

import vkscope
from vkscope import Segment, Spans
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.lifetimes import Lifetimes
from vkscope.tools.check.reporter import Reporter


class Addresses:
    def __init__(self, reporter: Reporter, lifetimes: Lifetimes) -> None:
        self._reporter, self._lifetimes = reporter, lifetimes

    def check(self, dispatch: vkscope.Dispatch, reach: vkscope.Reach) -> None:
        if problem := self._leaves_its_buffer(reach) or self._lies_in_no_buffer(reach):
            self._reporter.blamed.add((reach.instruction, Segment.STORAGE))
            verb = "write" if reach.writes else "read"
            finding = Finding(
                Kind.OUT_OF_BOUNDS,
                f"out-of-bounds {verb} of {problem}",
                (wording.site(verb, reach.instruction),),
                "check the index: no robustness covers a device address",
                str(dispatch),
                subgroup_sizes=(dispatch.shader.subgroup_size,),
            )
            self._reporter.on_host(finding)

    def _leaves_its_buffer(self, reach: vkscope.Reach) -> str | None:
        """If all its pointers were into one. Past the allocation, the shader has reported it."""
        memory, other = reach.memories
        if memory is None or memory is not other:
            return None
        holders = self._lifetimes.holders(memory, reach.pointers.start)
        own, addresses = Spans.union(holders.values()), reach.addresses
        if not own or reach.pointers.stop > own.end:
            return None
        buffer = max(holders, key=lambda each: holders[each].size)
        if addresses.stop > own.end:
            beyond = addresses.stop - own.end
            return f"address {addresses.stop - 1:#x}: it ends {beyond:,} bytes past {buffer}"
        is_from_an_end = reach.pointers.start == own.start >= addresses.stop  # of the one before
        if addresses.start < own.start and not is_from_an_end:
            before = own.start - addresses.start
            return f"address {addresses.start:#x}: it begins {before:,} bytes before {buffer}"
        return None

    def _lies_in_no_buffer(self, reach: vkscope.Reach) -> str | None:
        if None in reach.memories:
            return None
        lifetimes, ends = self._lifetimes, (reach.addresses.start, reach.addresses.stop - 1)
        for memory, address in zip(filter(None, reach.memories), ends, strict=True):
            if not (lifetimes.holders(memory, address) or lifetimes.is_vacated(memory, address)):
                return f"address {address:#x}: no buffer is bound to that part of {memory}"
        return None
