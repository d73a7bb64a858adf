"""The checker as a run loads it. With no journal to write to, findings go to stderr."""

import os
from collections.abc import Hashable

from vkscope.tools.check.checker import Checker
from vkscope.tools.check.findings import Finding
from vkscope.tools.check.journal import Journal


class Recorder(Checker):
    def __init__(self) -> None:
        journal = Journal.inherited()
        self._file = journal.writer() if journal else None
        self._shown: set[Hashable] = set()
        super().__init__(**journal.options if journal else {})

    def _publish(self, finding: Finding) -> None:
        if self._file:
            self._file.append(finding.to_json())
        elif finding.identity not in self._shown:
            self._shown.add(finding.identity)
            os.write(2, f"{finding}\n".encode())
