"""`barrier-divergence`. Lanes meet again wherever they can, so those absent here never come."""

from __future__ import annotations

import numpy as np

import vkscope
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter


def check_barrier(reporter: Reporter, barrier: vkscope.Instruction, lanes: vkscope.Lanes) -> None:
    batch = lanes.batch
    if lanes.count == batch.workgroups * batch.width:
        return
    arrived = lanes.mask.sum(1)
    divergent = np.flatnonzero(arrived % batch.width)
    if not len(divergent):
        return
    symbols = lanes.dispatch.shader.symbols.values()
    reporter.blamed.update(x.id for x in symbols if x.segment is vkscope.Segment.SHARED)
    rows = lanes.workgroup.searchsorted(divergent)

    def describe(position: int) -> Finding:
        workgroup, row = divergent[position], rows[position]
        absent = wording.triple(lanes.mask[workgroup].argmin(), lanes.dispatch.shader.local_size)
        return Finding(
            Kind.BARRIER_DIVERGENCE,
            f"barrier divergence: only {arrived[workgroup]} of the workgroup's {batch.width} "
            "invocations reach this barrier together",
            (wording.site("barrier", barrier, f"{wording.invocation(lanes, row)}, not {absent}"),),
            "move it out of any branch, loop or early return that differs within a workgroup",
            wording.context(lanes, row),
        )

    reporter.in_shader(Kind.BARRIER_DIVERGENCE, barrier, lanes, rows, describe)
