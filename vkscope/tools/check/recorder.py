"""The checker as a run loads it. With no journal to write to, findings go to stderr.

An instance's messengers hear of each of its own once, unless it is suppressed, or retracted by the
end of its dispatch. Of what the driver refused, they have heard from the driver.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import vkscope
from vkscope.running import coverage
from vkscope.tools.check import failures
from vkscope.tools.check.checker import Checker
from vkscope.tools.check.comparison import Comparison
from vkscope.tools.check.findings import Finding, by_cause
from vkscope.tools.check.journal import Comparing, Journal
from vkscope.tools.check.outputs import Footprints
from vkscope.tools.check.suppressions import unsuppressed

_MOST_GAPS = 100  # in one process: a loop may be refused for ever


class Recorder(Checker):
    def __init__(self) -> None:
        journal = Journal.inherited()
        self._file = journal.writer() if journal else None
        self._rules = journal.rules() if journal else []
        self._shown: set[Hashable] = set()
        self._told: set[tuple[int | None, Finding]] = set()  # both by audience
        self._untold: defaultdict[int | None, Counter[Finding]] = defaultdict(Counter)
        self._gaps: set[str] = set()
        options = dict(journal.options) if journal else {}
        task = options.pop("comparing", None)
        super().__init__(**options)
        self._reporter.listener = self._keep_to_tell
        self._comparing = Comparing(**task) if task else None
        self._footprints: dict[vkscope.Dispatch, Footprints] = {}
        self._in_shaders = 0  # occurrences since the last dispatch, less those retracted
        if task:
            self._shaders.listener = self._footprints.__setitem__

    @cached_property
    def _comparison(self) -> Comparison:
        """Only the processes that dispatch are numbered."""
        assert self._comparing
        return Comparison(self._comparing)

    def _publish(self, finding: Finding) -> None:
        identity = finding.identity
        if finding.subgroup_sizes and not finding.is_note:
            self._in_shaders += finding.count
        if self._file:
            self._file.append(finding.to_json())
        elif identity not in self._shown:
            self._shown.add(identity)
            os.write(2, f"{finding}\n".encode())
        if failures.is_refused_call(finding) and not unsuppressed([finding], self._rules):
            self._miss(f"a refused call is suppressed, but its work did not run: {finding.message}")
        elif finding.is_note and any(each.role == "limit" for each in finding.locations):
            self._miss(f"in the search for data races, {finding.message}")

    def _keep_to_tell(self, finding: Finding, count: int) -> None:
        audience = self.audience()
        if (audience, finding) not in self._told and not failures.is_refusal(finding):
            self._untold[audience][finding] += count
            if not finding.subgroup_sizes:  # It is the host's, so it stands.
                self._tell()

    def _miss(self, reason: str) -> None:
        if reason not in self._gaps and len(self._gaps) < _MOST_GAPS:
            self._gaps.add(reason)
            coverage.record_gap(reason)

    def dispatch_complete(self, dispatch: vkscope.Dispatch) -> None:
        super().dispatch_complete(dispatch)
        found = self._footprints.pop(dispatch, None)
        if found is not None and dispatch.shader.stage is vkscope.Stage.COMPUTE:
            self._comparison.add(dispatch, found, has_findings=self._in_shaders > 0)
        self._in_shaders = 0
        self._tell()

    def device_lost(self, failure: vkscope.Failure) -> None:
        super().device_lost(failure)
        self._tell()

    def _tell(self) -> None:
        if self._untold:
            audience = self.audience()
            counts = self._untold.pop(audience, Counter()) + self._untold.pop(None, Counter())
            self._told.update((audience, each) for each in counts)
            standing = [replace(each, count=count) for each, count in counts.items()]
            for each in by_cause(unsuppressed(standing, self._rules)):
                self.tell_application(str(each), each.kind, is_error=not each.is_note)
