"""`invalid-usage`: an image in another layout or format than a command or a shader says.

Layouts go by the bytes of memory, so that images which alias one another share them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import vkscope
from vkscope import ImageLayout, Spans
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.partition import Partition
from vkscope.tools.check.reporter import Reporter

_SYNONYMS = {
    ImageLayout.PREINITIALIZED: ImageLayout.UNDEFINED,
    ImageLayout.COLOR_ATTACHMENT_OPTIMAL: ImageLayout.ATTACHMENT_OPTIMAL,
    ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL: ImageLayout.ATTACHMENT_OPTIMAL,
    ImageLayout.SHADER_READ_ONLY_OPTIMAL: ImageLayout.READ_ONLY_OPTIMAL,
    ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL: ImageLayout.READ_ONLY_OPTIMAL,
}


class Layouts:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._memories: defaultdict[vkscope.Memory, Partition[ImageLayout]]
        self._memories = defaultdict(Partition)
        self._known: dict[vkscope.Memory, Spans] = {}  # of memory that is exported or imported

    def forget_shared(self) -> None:
        """Between submissions, its other owner may make a transition."""
        self._known.clear()

    def free(self, memory: vkscope.Memory) -> None:
        self._memories.pop(memory, None)

    def forget(self, memory: vkscope.Memory, spans: Spans) -> None:
        if memory in self._memories:
            self._memories[memory].assign(spans, None)

    def with_layout(self, memory: vkscope.Memory, spans: Spans) -> Spans:
        return spans - self._in(memory, ImageLayout.UNDEFINED)

    def transition(self, command: vkscope.Command, barrier: vkscope.Barrier) -> None:
        assert barrier.layouts and barrier.range and barrier.resource
        (old, new), part = barrier.layouts, barrier.range
        spans = Spans.of(part.address, part.size)
        # Both halves of a transfer of ownership name the one transition.
        family = command.submission and command.submission.queue_family
        is_acquire = barrier.queue_families and barrier.queue_families[0] != family
        if old is not ImageLayout.UNDEFINED and not is_acquire:
            site = Access.of_whole(command, part, "transition").site(part.address)
            self.expect(barrier.resource, spans, old, site)
        self._memories[part.memory].assign(spans, new)
        if part.memory.is_shared:
            self._known[part.memory] = self._known.get(part.memory, Spans()) | spans

    def access(self, access: Access, declared: Iterable[vkscope.ImageUse], excused: Spans) -> None:
        """Bytes that several descriptors reach pass if one of those is right.

        Those `excused` have been reported as belonging to no resource.
        """
        footprint = access.footprint
        uses = [x for x in declared if x.accesses & footprint.access and x.spans & footprint.spans]
        agreed = Spans.union(use.spans for use in uses if not use.formats)
        live = Spans.union(use.spans for use in uses if not use.destroyed) | excused
        submission = access.command.submission
        for use in uses if submission and not submission.destroyed else ():
            if use.destroyed and (spans := (use.spans & footprint.spans) - live):
                message = f"{use.image} is accessed through {use.destroyed}, which is destroyed"
                if use.destroyed == use.image:
                    message = f"{use.image} is destroyed, and a stale descriptor accesses it"
                advice = "keep it until the work is done, or write the descriptor anew"
                self._report(message, access.site(spans.start), advice)
        for use in uses:
            if use.formats and (spans := (use.spans & footprint.spans) - agreed):
                wanted, bound = use.formats
                message = (
                    f"wrong format: the shader declares {wanted}, "
                    f"and {use.image} is viewed as {bound}"
                )
                advice = "make the shader's format qualifier and type agree with the view"
                self._report(message, access.site(spans.start), advice)
        laid_out = [(use, use.layout) for use in uses if use.layout is not None]
        right = Spans.union(self._in(footprint.memory, y) & x.spans for x, y in laid_out)
        for use, layout in laid_out:
            if spans := (use.spans & footprint.spans) - right:
                self.expect(use.image, spans, layout, access.site(spans.start))

    def expect(self, image: vkscope.Object, spans: Spans, layout: ImageLayout, site: Site) -> None:
        assert image.range
        memory = image.range.memory
        if memory.is_shared:
            spans &= self._known.get(memory, Spans())
        if wrong := spans - self._in(memory, layout):
            actual, _ = next(self._memories[memory].states(wrong), (ImageLayout.UNDEFINED, wrong))
            message = f"wrong layout: {image} is in {actual.name}, not {layout.name}"
            advice = f"transition it to {layout.name} first, or name the layout that it is in"
            self._report(message, site, advice)

    def _report(self, message: str, site: Site, advice: str) -> None:
        self._reporter.on_host(Finding(Kind.INVALID_USAGE, message, (site,), advice))

    def _in(self, memory: vkscope.Memory, layout: ImageLayout) -> Spans:
        wanted, layouts = _SYNONYMS.get(layout, layout), self._memories[memory]
        if wanted is ImageLayout.UNDEFINED:
            return Spans.of(memory.base, memory.size) - Spans.union(layouts.values())
        return Spans.union(y for x, y in layouts.items() if _SYNONYMS.get(x, x) is wanted)
