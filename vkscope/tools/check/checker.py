"""The plugin, which hands each event to the kinds that need it."""

from __future__ import annotations

import threading
from collections.abc import Iterable

import vkscope
from vkscope.tools.check import failures, wording
from vkscope.tools.check.bounds import Bounds
from vkscope.tools.check.contents import DeviceContents
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.footprints import Tracer, Use
from vkscope.tools.check.hazards import Hazards
from vkscope.tools.check.host import HostAccesses
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.shaders import ShaderChecks
from vkscope.tools.check.uninitialized import Definedness

Barriers = tuple[vkscope.Barrier, ...]


class _Commands(threading.local):
    """Those in progress on this queue's thread."""

    def __init__(self) -> None:
        self.stack: list[Tracer] = []


class Checker(vkscope.Plugin):
    """Finds what `vkscope check` finds. The keywords are that command's options."""

    def __init__(
        self,
        *,
        only: Iterable[str] | None = None,
        notes: bool = False,
        ignore_robust_loads: bool = False,
        ignore_same_value_writes: bool = False,
    ) -> None:
        names = only.split(",") if isinstance(only, str) else only
        kinds = set(Kind if names is None else map(Kind.named, names)) | failures.KINDS
        self._reporter = reporter = Reporter(kinds, self.found, self._publish)
        self._bounds = Bounds(reporter, notes=notes, ignore_robust_loads=ignore_robust_loads)
        self._contents = DeviceContents()
        self._shaders = ShaderChecks(
            reporter,
            kinds,
            self._bounds,
            Definedness(reporter, self._contents),
            ignore_same_value=ignore_same_value_writes,
        )
        self._hazards = Hazards(reporter)
        self._host = HostAccesses(reporter, self._hazards)
        self._commands = _Commands()

    @property
    def findings(self) -> list[Finding]:
        """All so far, with duplicates collapsed."""
        return self._reporter.findings

    def found(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> None:
        """Override this to hear of each distinct finding, while a guilty lane is still there."""

    def _publish(self, finding: Finding) -> None:
        """`finding.count` more of it have occurred, or fewer if that is negative."""

    def call_failed(self, failure: vkscope.Failure) -> None:
        if failure.cause is vkscope.Cause.INVALID:
            self._reporter.on_host(failures.of_call(failure))

    def device_lost(self, failure: vkscope.Failure) -> None:
        self._reporter.end_dispatch()
        stack = self._commands.stack
        self._reporter.on_host(failures.of_loss(failure, stack[-1].command if stack else None))

    def instrument(self, shader: vkscope.Shader) -> None:
        self._shaders.instrument(shader)

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        submission = dispatch.command and dispatch.command.submission
        tracer = self._commands.stack[-1] if submission else None
        if submission and tracer:
            tracer.dispatch = dispatch
            # Nothing says which attachments a draw writes, so any image may have been.
            for each in () if wording.is_compute(dispatch.shader) else submission.uses:
                if each.kind == "image" and each.range:
                    self._contents[each.range.memory].write(each.range.address, each.range.size)
        self._shaders.begin(dispatch, tracer)

    def batch_begin(self, batch: vkscope.Batch) -> None:
        self._shaders.begin_batch(batch)

    def dispatch_complete(self, dispatch: vkscope.Dispatch) -> None:
        self._shaders.end(dispatch)

    def command_begin(self, command: vkscope.Command) -> None:
        self._commands.stack.append(Tracer(command))

    def command_complete(self, command: vkscope.Command) -> None:
        self._contents.end_command()
        footprints = list(self._commands.stack.pop().footprints())
        if footprints and command.submission:
            self._host.settle()
            self._host.execute(command.submission, [x for x in footprints if not x.is_sampled])
            self._hazards.execute(command.submission, footprints)

    def memory_map(self, memory: vkscope.Memory, base: int, offset: int, size: int) -> None:
        self._contents[memory].map(offset, size)
        self._host.map(memory, offset, size)

    def memory_unmap(self, memory: vkscope.Memory, base: int) -> None:
        self._contents[memory].unmap()
        self._host.settle()

    def memory_flush(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._host.flush(memory, address, size)

    def memory_invalidate(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._host.invalidate(memory, address, size)

    def memory_free(self, memory: vkscope.Memory) -> None:
        self._contents.pop(memory, None)
        self._bounds.memory_free(memory)
        self._host.free(memory)

    def host_memory_load(self, memory: vkscope.Memory, address: int, size: int) -> None:
        access = self.host_access()
        if access.command:
            self._contents.load(memory, address, size, access.command.name)
            self._commands.stack[-1].add(memory, Use.TRANSFER_READ, address, size)
        elif access.origin is vkscope.Origin.MAPPING:
            self._host.load(memory, address, size, access)

    def host_memory_store(
        self, memory: vkscope.Memory, address: int, size: int, data: bytes
    ) -> None:
        access = self.host_access()
        if access.command:
            self._contents.transfer_store(memory, address, size)
            self._commands.stack[-1].add(memory, Use.TRANSFER_WRITE, address, size)
        else:
            self._contents.host_store(memory, address, size)
            self._host.store(memory, address, size, access)

    def indirect_load(self, memory: vkscope.Memory, address: int, size: int) -> None:
        self._commands.stack[-1].add(memory, Use.INDIRECT_COMMAND_READ, address, size)

    def queue_submit(self, submission: vkscope.Submission) -> None:
        self._host.settle()
        self._hazards.submit(submission)

    def submission_begin(self, submission: vkscope.Submission) -> None:
        # If it waited, that may have been for the host to finish writing.
        last = self._hazards.last_submitted
        self._host.excuse_stores(last + 1 if submission.waits else submission.id)
        self._hazards.begin(submission)

    def submission_complete(self, submission: vkscope.Submission) -> None:
        self._host.settle()
        self._hazards.complete(submission)

    def pipeline_barrier(self, barriers: Barriers) -> None:
        self._hazards.pipeline_barrier(self._queue(), barriers)

    def event_set(self, event: vkscope.Object, barriers: Barriers) -> None:
        self._hazards.event_set(self._queue(), event, barriers)

    def event_wait(self, event: vkscope.Object, barriers: Barriers) -> None:
        self._host.excuse_stores(self._hazards.last_submitted + 1)
        self._hazards.event_wait(self._queue(), event, barriers)

    def wait_complete(self, signal: vkscope.Signal) -> None:
        self._host.settle()
        self._hazards.wait_complete(signal)

    def object_destroy(self, object: vkscope.Object) -> None:
        self._host.destroy(object)
        if object.kind == "pipeline":
            self._shaders.forget(object.id)

    def close(self) -> None:
        self._host.settle()
        self._reporter.end_dispatch()  # of one that was abandoned

    def _queue(self) -> vkscope.Object:
        submission = self._commands.stack[-1].command.submission
        assert submission
        return submission.queue
