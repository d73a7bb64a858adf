"""What commands read with no shader to follow it: arguments, vertices, attachments, transfers."""

from __future__ import annotations

from collections.abc import Iterable

import vkscope
from vkscope import AccessType, Spans
from vkscope.tools.check import wording
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.findings import Finding, Kind, Site
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.reporter import Reporter

_FETCHED = {
    AccessType.INDIRECT_COMMAND_READ: "indirect arguments",
    AccessType.INDEX_READ: "indices",
    AccessType.VERTEX_ATTRIBUTE_READ: "vertices",
}


class Fetches:
    def __init__(
        self, reporter: Reporter, contents: DeviceContents, *, notes: bool, ignore_robust: bool
    ) -> None:
        self._reporter, self._contents = reporter, contents
        self._notes, self._ignore_robust = notes, ignore_robust

    def check_written(self, read: Access) -> None:
        """An attribute may have components that nothing uses."""
        kind, spans = read.footprint.access, read.footprint.spans
        unwritten = self._contents[read.footprint.memory].unwritten(spans)
        if unwritten and (kind is not AccessType.VERTEX_ATTRIBUTE_READ or unwritten == spans):
            self._report(
                f"uninitialized {_FETCHED[kind]} from {read.place(unwritten)}",
                read.site(unwritten.start),
                "neither host nor device has given these bytes a value: fill them first",
            )

    def check_attachment(
        self, command: vkscope.Command, memory: vkscope.Memory, spans: Spans
    ) -> None:
        contents = self._contents[memory]
        if unwritten := contents.unwritten(spans):
            cause = contents.discarded_by(unwritten)
            state = f"were discarded by {cause}" if cause else "nothing has written"
            self._report(
                f"a draw blends with or tests {unwritten.size:,} bytes of "
                f"{wording.owner(memory, unwritten.start, command)} that {state}",
                Site("read", command.name, actor=f"command {command.id}, {command.submission}"),
                "give the attachment a load operation of CLEAR, or keep its contents and LOAD them",
            )
            contents.write(unwritten)

    def check_apart(self, reads: Iterable[Access], writes: Iterable[Access]) -> None:
        """Of one transfer command."""
        written = Spans.union(each.footprint.spans for each in writes)
        for read in reads:
            if shared := read.footprint.spans & written:
                finding = Finding(
                    Kind.INVALID_USAGE,
                    f"a transfer both reads and writes {read.place(shared)}",
                    (read.site(shared.start),),
                    "its source and its destination must not overlap: go through a third place",
                )
                self._reporter.on_host(finding)
                return

    def check_not_discarded(self, read: Access, images: Iterable[vkscope.ImageUse]) -> None:
        """What was never written is free to travel, like padding. What an image has lost is not."""
        contents = self._contents[read.footprint.memory]
        lost = contents.discarded(read.footprint.spans)
        if lost and any(each.spans & lost for each in images):
            cause = contents.discarded_by(lost)
            self._report(
                f"transfer of {read.place(lost)} that were discarded by {cause}",
                read.site(lost.start),
                "to keep an image's contents, name its real layout, and load and store it",
            )
            contents.write(lost)  # so that it is not reported again where the copy is used

    def overrun(self, command: vkscope.Command, overrun: vkscope.Overrun) -> None:
        part, is_vertex = overrun.range, overrun.access is AccessType.VERTEX_ATTRIBUTE_READ
        is_defined = "robustBufferAccess2" in overrun.features
        is_ignored = self._ignore_robust and is_vertex and "robustBufferAccess" in overrun.features
        is_wanted = self._notes if is_defined else not is_ignored
        if not is_wanted:
            return
        owner = wording.owner(part.memory, part.address, command)
        finding = Finding(
            Kind.OUT_OF_BOUNDS,
            f"out-of-bounds fetch of {_FETCHED[overrun.access]} from {owner}: "
            f"it needs {overrun.needed:,} bytes, and {part.size:,} are bound",
            (Site("read", command.name, actor=f"command {command.id}, {command.submission}"),),
            "robustBufferAccess2 defines the result" if is_defined else "draw less, or bind more",
            is_note=is_defined,
        )
        self._reporter.on_host(finding)

    def _report(self, message: str, site: Site, advice: str) -> None:
        self._reporter.on_host(Finding(Kind.UNINITIALIZED, message, (site,), advice))
