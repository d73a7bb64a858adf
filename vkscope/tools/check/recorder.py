"""The checker as a run loads it. With no journal to write to, findings go to stderr.

The application's messengers hear of each once, unless it is suppressed, or retracted by the end of
its dispatch. Of what the driver refused, they have heard from the driver.
"""

import os
from collections.abc import Hashable

import vkscope
from vkscope.tools.check import failures
from vkscope.tools.check.checker import Checker
from vkscope.tools.check.findings import Finding, collapse
from vkscope.tools.check.journal import Journal
from vkscope.tools.check.suppressions import unsuppressed


class Recorder(Checker):
    def __init__(self) -> None:
        journal = Journal.inherited()
        self._file = journal.writer() if journal else None
        self._rules = journal.rules() if journal else []
        self._shown: set[Hashable] = set()
        self._told: set[Hashable] = set()
        self._untold: list[Finding] = []
        super().__init__(**journal.options if journal else {})

    def _publish(self, finding: Finding) -> None:
        identity = finding.identity
        if self._file:
            self._file.append(finding.to_json())
        elif identity not in self._shown:
            self._shown.add(identity)
            os.write(2, f"{finding}\n".encode())
        if identity not in self._told and not failures.is_refusal(finding):
            self._untold.append(finding)
            if not finding.subgroup_sizes:  # It is the host's, so it stands.
                self._tell()

    def dispatch_complete(self, dispatch: vkscope.Dispatch) -> None:
        super().dispatch_complete(dispatch)
        self._tell()

    def device_lost(self, failure: vkscope.Failure) -> None:
        super().device_lost(failure)
        self._tell()

    def _tell(self) -> None:
        if self._untold:
            standing, self._untold = collapse(self._untold), []
            self._told.update(each.identity for each in standing)
            for each in unsuppressed(standing, self._rules):
                self.tell_application(str(each), each.kind, is_error=not each.is_note)
