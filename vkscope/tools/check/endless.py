"""`endless-loop`: a loop whose state has repeated, and what it was waiting for."""

import vkscope
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind


def describe(fault: vkscope.EndlessLoop) -> Finding:
    sites = [wording.site("loop", fault.instruction, wording.culprit(fault))]
    message = "a loop never ends: all that decides its exit has repeated"
    advice = "make each turn bring its end nearer"
    if fault.awaited:
        sites.append(wording.site("read", fault.awaited))
        message = "a loop never ends: it reads memory that no running invocation changes"
        advice = "see that it is written first: no other invocation is sure to run meanwhile"
    if fault.awaited and fault.unstarted:
        message = "a workgroup waits for one that need not have started"
        advice = (
            "workgroups start in any order, and only some at a time: hand out the work by a "
            "ticket from atomicAdd, and wait only for lower tickets, or use a second dispatch"
        )
    advice += "; the device was lost, and nothing after this ran"
    return Finding(Kind.ENDLESS_LOOP, message, tuple(sites), advice, wording.scene(fault))
