"""The bytes that a command has really read and written, and how a finding names them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import vkscope
from vkscope import AccessType, Footprint, PipelineStage, Spans
from vkscope.tools.check import scopes, wording
from vkscope.tools.check.findings import Site

# From an address to the instruction that accessed it. It is kept for long, and seldom called.
Namer = Callable[[int], Site]


@dataclass(eq=False, slots=True)
class Access:
    command: vkscope.Command
    footprint: Footprint
    verb: str  # "read", "write", "transition", "release", "acquire" or "present"
    writes: bool
    name: Namer | None = None
    is_drawn: bool = False  # to an attachment, by a command within a subpass

    @classmethod
    def of(
        cls, command: vkscope.Command, footprint: Footprint, name: Namer | None = None
    ) -> Access:
        writes = int(footprint.access) & scopes.WRITES != 0
        return cls(command, footprint, "write" if writes else "read", writes, name)

    @classmethod
    def of_whole(cls, command: vkscope.Command, part: vkscope.Range, verb: str) -> Access:
        """An operation that has no stage or access type."""
        spans = Spans.of(part.address, part.size)
        footprint = Footprint(part.memory, spans, PipelineStage(0), AccessType(0))
        return cls(command, footprint, verb, writes=verb in ("transition", "acquire"))

    @property
    def queue(self) -> vkscope.Object | None:
        return self.command.submission.queue if self.command.submission else None

    def remembered(self) -> Access:
        """Without spans that take much room and that nothing will ask for."""
        if len(self.footprint.spans) == 1:
            return self
        return replace(self, footprint=replace(self.footprint, spans=Spans()))

    def site(self, address: int) -> Site:
        command = self.command
        site = Site(self.verb, command.name, actor=f"command {command.id}")
        site = self.name(address) if self.name else site
        return replace(site, role=self.verb, actor=f"{site.actor}, {command.submission}")

    def place(self, spans: Spans) -> str:
        """Some of its bytes, in words."""
        owner = wording.owner(self.footprint.memory, spans.start, self.command)
        return f"{spans.size:,} bytes of {owner}"


@dataclass(eq=False, slots=True)
class Tracer:
    """Gathers what one command does."""

    command: vkscope.Command
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    drawn: list[Spans] = field(default_factory=list)  # of attachments
    images: tuple[vkscope.ImageUse, ...] = ()
    events: list[tuple[vkscope.Object, tuple[vkscope.Barrier, ...]]] = field(default_factory=list)

    def add(self, footprint: Footprint, name: Namer | None = None) -> None:
        if footprint.spans:
            access = Access.of(self.command, footprint, name)
            (self.writes if access.writes else self.reads).append(access)
