"""The plugin of `vkscope check --capture`: saves the first dispatch that gives each finding."""

from collections.abc import Hashable

from vkscope.tools.capture.saving import Running, Saver
from vkscope.tools.check.findings import Finding, collapse
from vkscope.tools.check.recorder import Recorder
from vkscope.tools.check.suppressions import unsuppressed


class CapturingChecker(Recorder, Saver):
    """In this order it saves before a comparison of runs can replace the dispatch's results."""

    def __init__(self) -> None:
        super().__init__()
        self.prepare()
        self._captured: set[Hashable] = set()

    def _publish(self, finding: Finding) -> None:
        super()._publish(finding)
        if running := self.thread.running:
            running.published.append(finding)

    def dispatch_ended(self, running: Running, *, is_complete: bool) -> None:
        standing = unsuppressed(collapse(running.published), self._rules)
        if new := {each.identity for each in standing} - self._captured:
            self._captured |= new
            self.save(running, standing, is_complete=is_complete)
