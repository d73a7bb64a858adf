"""The hazards of render passes and of presents.

Within a subpass, an attachment's load, its draws and its store are in order by themselves. So they
are checked as one against what came before, and remembered as one for what comes after.
What the draws really write is followed too, for the shaders that read their own attachments.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import vkscope
from vkscope import (
    AccessType,
    AttachmentRole,
    ImageLayout,
    LoadOperation,
    PipelineStage,
    Spans,
    StoreOperation,
)
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.footprints import Access, Tracer
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.order import Clock, Order, Queue, Source
from vkscope.tools.check.reporter import Reporter

_READ_ONLY = ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL, ImageLayout.READ_ONLY_OPTIMAL
_EITHER_TESTS = PipelineStage.EARLY_FRAGMENT_TESTS | PipelineStage.LATE_FRAGMENT_TESTS


class Passes:
    def __init__(self, reporter: Reporter, order: Order, hazards: Hazards) -> None:
        self._reporter, self._order, self._hazards = reporter, order, hazards
        self._presented: dict[vkscope.Memory, dict[int, tuple[Source, Clock]]] = {}  # by address
        # Of each render pass in progress: its subpass's attachments, and those that were drawn to.
        self._attachments: dict[Queue, tuple[vkscope.Attachment, ...]] = {}
        self._drawn: dict[Queue, set[int]] = {}  # by their first address

    def begin(self, queue: Queue, command: vkscope.Command, subpass: vkscope.Subpass) -> None:
        self._attachments[queue] = subpass.attachments
        self._drawn.setdefault(queue, set())
        accesses = [x for each in subpass.attachments for x in first_accesses(command, each)]
        for access in accesses:
            self._hazards.check(access, self._hazards.source(queue, access))
        for access in (each for each in accesses if each.writes):
            memory, spans = access.footprint.memory, access.footprint.spans
            self._hazards.erase(memory, spans, queue.completion)

    def drawn(self, queue: Queue, tracer: Tracer) -> Iterator[Access]:
        """The writes to attachments of a draw, or of a clear within a subpass."""
        written = Spans.union(tracer.drawn)
        for each in self._attachments.get(queue, ()):
            if each.role is not AttachmentRole.INPUT and (spans := written & each.spans):
                self._drawn[queue].add(each.spans.start)
                part = replace(each, spans=spans)
                access = _access(tracer.command, part, _EITHER_TESTS, writes=True)
                self._check_feedback(access, tracer.reads + tracer.writes)
                yield replace(access, is_drawn=True)

    def end(
        self, queue: Queue, command: vkscope.Command, subpass: vkscope.Subpass
    ) -> list[vkscope.Attachment]:
        """Returns those whose contents are discarded."""
        discarded, drawn = [], self._drawn.setdefault(queue, set())
        for each in filter(lambda x: x.spans, subpass.attachments):
            is_drawn = each.spans.start in drawn
            is_dropped = each.store is StoreOperation.NONE and (
                is_drawn or each.load is LoadOperation.CLEAR
            )
            if is_dropped or each.store is StoreOperation.DONT_CARE:
                discarded.append(each)
            if each.role is not AttachmentRole.INPUT:
                writes = _is_written(each) or (is_drawn and each.layout not in _READ_ONLY)
                is_stored = writes and each.store is not None
                tests = PipelineStage.LATE_FRAGMENT_TESTS if is_stored else _EITHER_TESTS
                access = _access(command, each, tests, writes=writes)
                self._hazards.record(access, self._hazards.source(queue, access))
        self._attachments.pop(queue, None)  # It may have resumed what was never begun.
        if subpass.is_last:
            del self._drawn[queue]
        return discarded

    def _check_feedback(self, drawn: Access, others: Iterable[Access]) -> None:
        """Only an input attachment's read is sure to come before its own fragment's write."""
        for each in others:
            shared = each.footprint.spans & drawn.footprint.spans
            if shared and not each.footprint.access & AccessType.INPUT_ATTACHMENT_READ:
                finding = Finding(
                    Kind.DATA_RACE,
                    f"data race on {drawn.place(shared)}: a draw {each.verb}s what it renders to",
                    (each.site(shared.start), drawn.site(shared.start)),
                    "render to another image, or read this one as an input attachment",
                )
                self._reporter.on_host(finding)
                return

    def present(self, queue: Queue, access: Access) -> None:
        """No barrier reaches the presentation engine, and only an acquire follows it."""
        presented = self._presented.setdefault(access.footprint.memory, {})
        address, clock = access.footprint.spans.start, self._order.waited()
        source, _ = presented.get(address, (Source(queue, 0, 0, writes=False), {}))
        source.queue = queue
        self._hazards.check(access, source, clock)
        self._hazards.record(access, source)
        presented[address] = source, clock | {source: self._order.now}

    def acquire(self, image: vkscope.Range, signals: tuple[vkscope.Signal, ...]) -> None:
        last = self._presented.get(image.memory, {}).get(image.address)
        for signal in signals:
            self._order.signal(signal, last[1] if last else {})

    def free(self, memory: vkscope.Memory) -> None:
        self._presented.pop(memory, None)


def first_accesses(command: vkscope.Command, attachment: vkscope.Attachment) -> Iterator[Access]:
    """An input attachment's reads are its shader's."""
    if attachment.role is AttachmentRole.INPUT or not attachment.spans:
        return
    is_loaded = attachment.load not in (None, LoadOperation.NONE)
    tests = PipelineStage.EARLY_FRAGMENT_TESTS if is_loaded else _EITHER_TESTS
    if attachment.load is LoadOperation.LOAD and attachment.role is not AttachmentRole.RESOLVE:
        yield _access(command, attachment, tests, writes=False)
    if _is_written(attachment):
        is_loaded = attachment.load in (LoadOperation.CLEAR, LoadOperation.DONT_CARE)
        yield _access(command, attachment, tests if is_loaded else _EITHER_TESTS, writes=True)


def _is_written(attachment: vkscope.Attachment) -> bool:
    if attachment.load in (LoadOperation.CLEAR, LoadOperation.DONT_CARE):
        return True
    return attachment.layout not in _READ_ONLY and attachment.store is not StoreOperation.NONE


def _access(
    command: vkscope.Command, attachment: vkscope.Attachment, tests: PipelineStage, *, writes: bool
) -> Access:
    stage = PipelineStage.COLOR_ATTACHMENT_OUTPUT
    read, write = AccessType.COLOR_ATTACHMENT_READ, AccessType.COLOR_ATTACHMENT_WRITE
    if attachment.role is AttachmentRole.DEPTH_STENCIL:
        stage = tests
        read = AccessType.DEPTH_STENCIL_ATTACHMENT_READ
        write = AccessType.DEPTH_STENCIL_ATTACHMENT_WRITE
    assert attachment.image.range
    memory = attachment.image.range.memory
    footprint = vkscope.Footprint(memory, attachment.spans, stage, write if writes else read)
    return Access.of(command, footprint)
