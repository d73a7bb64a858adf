"""Objects that are destroyed, reset or updated while recorded or pending work still needs them."""

from __future__ import annotations

from collections import defaultdict

import vkscope
from vkscope import Spans
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.host import WAIT_FIRST
from vkscope.tools.check.order import Order
from vkscope.tools.check.reporter import Reporter


class Lifetimes:
    def __init__(self, reporter: Reporter, order: Order, hazards: Hazards) -> None:
        self._reporter, self._order, self._hazards = reporter, order, hazards
        self._bound: defaultdict[vkscope.Memory, dict[vkscope.Object, Spans]] = defaultdict(dict)
        self._vacated: dict[vkscope.Memory, Spans] = {}  # whose resources have all been destroyed
        # We hear of its end as an object next, unless its device is lost.
        self._last_freed: tuple[int, Site | None] = 0, None

    def resources(self, memory: vkscope.Memory, spans: Spans) -> list[vkscope.Object]:
        return [each for each, own in self._bound.get(memory, {}).items() if own & spans]

    def holders(self, memory: vkscope.Memory, address: int) -> dict[vkscope.Object, Spans]:
        return {x: own for x, own in self._bound.get(memory, {}).items() if own.covers(address, 1)}

    def vacated(self, memory: vkscope.Memory) -> Spans:
        return self._vacated.get(memory) or Spans()

    def is_vacated(self, memory: vkscope.Memory, address: int) -> bool:
        return self.vacated(memory).covers(address, 1)

    def bind(self, resource: vkscope.Object) -> None:
        assert resource.range
        memory, spans = resource.range.memory, Spans.of(resource.range.address, resource.range.size)
        self._bound[memory][resource] = spans
        if memory in self._vacated:
            self._vacated[memory] -= spans

    def free(self, memory: vkscope.Memory) -> None:
        spans = Spans.of(memory.base, memory.size) - self.vacated(memory)
        self._last_freed = memory.id, self._pending_shader(memory, spans)
        self._bound.pop(memory, None)
        self._vacated.pop(memory, None)

    def change(self, changing: vkscope.Object) -> None:
        is_set = changing.kind == "descriptor set"
        self._expect_unused(changing, *(("update", "updated") if is_set else ("reset", "reset")))

    def destroy(self, ending: vkscope.Object) -> Spans:
        """Returns the bytes that now hold no buffer or image."""
        is_unused = self._expect_unused(ending, "destroy", "destroyed")
        if is_unused and ending.kind == "memory" and ending.id == self._last_freed[0]:
            self._expect_unreached(ending, self._last_freed[1])
        if not ending.range or ending.range.memory not in self._bound:
            return Spans()
        memory = ending.range.memory
        bound = self._bound[memory]
        spans = bound.pop(ending, Spans())
        if not (is_unused and spans):
            return Spans()
        start, end = spans.start, spans.end
        spans -= Spans.union(x for x in bound.values() if x.start < end and start < x.end)
        self._expect_unreached(ending, self._pending_shader(memory, spans))
        self._vacated[memory] = self.vacated(memory) | spans
        return spans

    def submit(self, submission: vkscope.Submission) -> None:
        # A buffer says more than the memory that was freed with it.
        destroyed = sorted(submission.destroyed, key=lambda x: (x.kind == "memory", x.kind, x.id))
        if destroyed:
            self._report_stale(
                f"{submission} uses {destroyed[0]}, which has been destroyed",
                "keep it until the work is done, or write descriptors and record commands anew",
            )
        for each in sorted(submission.changed - submission.destroyed, key=lambda x: (x.kind, x.id)):
            if each.kind == "descriptor set":
                self._report_stale(
                    f"{submission} uses {each}, which was updated after it was bound",
                    "update a set before binding it, and give each dispatch or draw its own",
                )
            else:
                self._report_stale(
                    f"{submission} executes {each}, which has been reset since",
                    "record the primary command buffer again",
                )

    def access(self, access: Access) -> None:
        """This finds what goes through a device address or an array of descriptors."""
        footprint, submission = access.footprint, access.command.submission
        vacated = self._vacated.get(footprint.memory)
        if (
            vacated
            and (shared := vacated & footprint.spans)
            and not (submission and submission.destroyed)
        ):
            self._reporter.on_host(
                Finding(
                    Kind.INVALID_USAGE,
                    f"{access.verb} of {shared.size:,} bytes of {footprint.memory} "
                    "whose buffer or image has been destroyed",
                    (access.site(shared.start),),
                    "the memory lives on, but this address or descriptor is stale: pass a new one",
                )
            )

    def _expect_unused(self, used: vkscope.Object, verb: str, participle: str) -> bool:
        if submission := self._order.pending_user(used):
            message = f"{used} is {participle} while {submission} may still be using it"
            sites = (Site(verb, f"a {used.kind} that pending work uses"),)
            self._reporter.on_host(Finding(Kind.HOST_ACCESS, message, sites, WAIT_FIRST))
        return submission is None

    def _pending_shader(self, memory: vkscope.Memory, spans: Spans) -> Site | None:
        pending = self._hazards.pending(memory, spans)
        return next((access.site(shared.start) for access, shared in pending if access.name), None)

    def _expect_unreached(self, ending: vkscope.Object, shader: Site | None) -> None:
        """Through a device address or an array of descriptors, which no submission lists."""
        if shader:
            message = f"{ending} is destroyed while pending work may still be using it"
            self._reporter.on_host(Finding(Kind.HOST_ACCESS, message, (shader,), WAIT_FIRST))

    def _report_stale(self, message: str, advice: str) -> None:
        sites = (Site("submit", "vkQueueSubmit"),)
        self._reporter.on_host(Finding(Kind.INVALID_USAGE, message, sites, advice))
