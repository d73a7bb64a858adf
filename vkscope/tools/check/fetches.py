"""What commands read with no shader to follow it: arguments, indices, vertices and transfers."""

from __future__ import annotations

import vkscope
from vkscope import AccessType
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
        """Padding is free to travel, and an attribute may have components that nothing uses."""
        kind, spans = read.footprint.access, read.footprint.spans
        contents = self._contents[read.footprint.memory]
        if not (unwritten := contents.unwritten(spans)):
            return
        if kind is AccessType.TRANSFER_READ:
            if not (cause := contents.discarded_by(spans)):
                return
            contents.write(spans)  # so that it is not reported again where the copy is used
            message = f"transfer of {read.place(spans)} that were discarded by {cause}"
            advice = "to keep an image's contents, name its real layout, and load and store it"
        elif kind is not AccessType.VERTEX_ATTRIBUTE_READ or unwritten == spans:
            message = f"uninitialized {_FETCHED[kind]} from {read.place(unwritten)}"
            advice = "neither host nor device has given these bytes a value: fill them first"
        else:
            return
        sites = (read.site(unwritten.start),)
        self._reporter.on_host(Finding(Kind.UNINITIALIZED, message, sites, advice))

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
