"""For `vkscope debug --check`: the checker, with each finding a reason to stop."""

import vkscope
from vkscope.running import coverage
from vkscope.tools.check.checker import Checker
from vkscope.tools.check.findings import Finding
from vkscope.tools.debug import plugin


class StoppingChecker(Checker):
    def found(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> None:
        if finding.is_note:  # Notes are off, so this one says that a search was cut short.
            coverage.record_gap(f"in the search for data races, {finding.message}")
            return
        for debugger in plugin.debuggers:
            debugger.report(str(finding).splitlines(), lanes, row)
