"""The hazards of render passes and of presents.

Within a subpass, an attachment's load, its draws and its store are in order by themselves. So they
are checked as one against what came before, and remembered as one for what comes after.
"""

from __future__ import annotations

from collections.abc import Iterator

import vkscope
from vkscope import (
    AccessType,
    AttachmentRole,
    ImageLayout,
    LoadOperation,
    PipelineStage,
    StoreOperation,
)
from vkscope.tools.check.footprints import Access
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.order import Clock, Order, Queue, Source

Attachments = tuple[vkscope.Attachment, ...]

_READ_ONLY = ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL, ImageLayout.READ_ONLY_OPTIMAL
_EITHER_TESTS = PipelineStage.EARLY_FRAGMENT_TESTS | PipelineStage.LATE_FRAGMENT_TESTS


class Passes:
    def __init__(self, order: Order, hazards: Hazards) -> None:
        self._order, self._hazards = order, hazards
        self._presented: dict[vkscope.Memory, dict[int, tuple[Source, Clock]]] = {}  # by address

    def begin(self, queue: Queue, command: vkscope.Command, attachments: Attachments) -> None:
        accesses = [x for each in attachments for x in first_accesses(command, each)]
        for access in accesses:
            self._hazards.check(access, self._hazards.source(queue, access))
        for access in (each for each in accesses if each.writes):
            memory, spans = access.footprint.memory, access.footprint.spans
            self._hazards.erase(memory, spans, queue.completion)

    def end(self, queue: Queue, command: vkscope.Command, attachments: Attachments) -> None:
        for each in attachments:
            if each.role is not AttachmentRole.INPUT and each.spans:
                writes = _is_written(each)
                is_stored = writes and each.store is not None
                tests = PipelineStage.LATE_FRAGMENT_TESTS if is_stored else _EITHER_TESTS
                access = _access(command, each, tests, writes=writes)
                self._hazards.record(access, self._hazards.source(queue, access))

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
