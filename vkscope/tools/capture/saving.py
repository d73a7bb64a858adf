"""What both capturing plugins are: the checker, which knows what is unwritten, with snapshots."""

from __future__ import annotations

import itertools
import os
import re
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

import vkscope
from vkscope.running import records
from vkscope.tools.capture import file, validation
from vkscope.tools.capture.model import CaptureError, Saved
from vkscope.tools.capture.reach import Usage
from vkscope.tools.capture.request import ANSWERS, SUFFIX, Request
from vkscope.tools.capture.snapshot import Snapshot
from vkscope.tools.check.checker import Checker
from vkscope.tools.check.findings import Finding

_MOST_NAME_LENGTH = 80


@dataclass
class Running:
    snapshot: Snapshot
    published: list[Finding] = field(default_factory=list)
    path: Path | None = None  # once it has been saved


class _OnThisThread(threading.local):
    running: Running | None = None


class Saver(Checker):
    """A subclass calls `prepare` as it is made."""

    def prepare(self) -> None:
        self.request = Request.inherited()
        self.thread = _OnThisThread()
        self._usages: WeakKeyDictionary[vkscope.Shader, Usage] = WeakKeyDictionary()
        if self.request:
            self._answers = records.RecordWriter(Path(self.request.run_folder), ANSWERS)

    def is_chosen(self, dispatch: vkscope.Dispatch) -> bool:
        return True

    def dispatch_ended(self, running: Running, *, is_complete: bool) -> None:
        """Now is the time to `save` it."""

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        super().dispatch_begin(dispatch)
        shader, self.thread.running = dispatch.shader, None
        if self.request and shader.stage is vkscope.Stage.COMPUTE and self.is_chosen(dispatch):
            if shader not in self._usages:
                self._usages[shader] = Usage.of(shader)
            self.thread.running = Running(Snapshot(dispatch, self._usages[shader], self._unwritten))

    def dispatch_complete(self, dispatch: vkscope.Dispatch) -> None:
        super().dispatch_complete(dispatch)
        self._end(is_complete=True)

    def device_lost(self, failure: vkscope.Failure) -> None:
        super().device_lost(failure)
        self._end(is_complete=False)

    def answer(self, record: records.Record) -> None:
        self._answers.append(record)

    def save(self, running: Running, findings: Sequence[Finding], *, is_complete: bool) -> None:
        """A failure is the run's to report, and must not stop the checks."""
        dispatch = running.snapshot.dispatch
        titles = [_title(each) for each in findings]
        try:
            if is_complete and dispatch.command and dispatch.command.submission:
                reads = [each.footprint for each in self._tracer.reads]
                writes = [each.footprint for each in self._tracer.writes]
                saved = running.snapshot.saved(reads, writes, titles)
            else:  # A kernel's dispatch has no footprints.
                saved = running.snapshot.saved(findings=titles)
            validation.check(saved.description)
            running.path = self._write(saved, running.path)
        except (OSError, MemoryError, CaptureError, validation.DamageError) as error:
            reason = error.strerror if isinstance(error, OSError) else str(error)
            self.answer({"error": f"{dispatch} was not captured: {reason or 'out of memory'}"})
        else:
            described = [each.to_json() for each in findings]
            self.answer({"file": running.path.name, "of": str(dispatch), "findings": described})

    def _unwritten(self, memory: vkscope.Memory, spans: vkscope.Spans) -> vkscope.Spans:
        return self._contents[memory].unwritten(spans) if spans else spans

    def _end(self, *, is_complete: bool) -> None:
        running, self.thread.running = self.thread.running, None
        if running:
            self.dispatch_ended(running, is_complete=is_complete)

    def _write(self, saved: Saved, path: Path | None) -> Path:
        """Under a name that nothing has yet, unless this dispatch has one. It appears whole."""
        assert self.request
        with tempfile.TemporaryDirectory(prefix=".vkscope-", dir=self.request.folder) as folder:
            staged = Path(folder, "capture")
            with staged.open("wb") as stream:
                file.write(saved, stream)
            return staged.replace(path or _reserve(Path(self.request.folder), saved))


def _reserve(folder: Path, saved: Saved) -> Path:
    pipeline = re.sub("^#", "pipeline", saved.description.pipeline)
    name = re.sub(r"\W+", "_", pipeline, flags=re.ASCII)[:_MOST_NAME_LENGTH]
    stem = f"{name}-dispatch{saved.description.dispatch}"
    for attempt in itertools.count(1):
        path = folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}{SUFFIX}"
        if not os.path.lexists(path):
            try:
                path.touch(exist_ok=False)
            except FileExistsError:  # Another process of the run was quicker.
                continue
            break
    return path


def _title(finding: Finding) -> str:
    """Without the source line, which may have come from a local file."""
    position = next((each.position for each in finding.locations if each.position), None)
    return f"{position}: {finding.message}" if position else finding.message
