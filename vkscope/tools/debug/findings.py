"""For `vkscope debug --check`: the checker, with each finding a reason to stop."""

import vkscope
from vkscope.tools.check.checker import Checker
from vkscope.tools.check.findings import Finding
from vkscope.tools.debug import plugin


class StoppingChecker(Checker):
    def found(self, finding: Finding, lanes: vkscope.Lanes | None, row: int) -> None:
        for debugger in plugin.debuggers:
            debugger.report(str(finding).splitlines(), lanes, row)
