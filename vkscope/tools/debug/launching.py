"""How a program under the debugger starts and ends, for either front end."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vkscope.running import coverage, records
from vkscope.running.environment import driver_environment
from vkscope.running.verdict import FAILED_STATUS, Verdict, counted
from vkscope.tools.debug import link


def environment(flags: Mapping[str, Any], folder: Path, *, checks: bool) -> dict[str, str]:
    modules = ["plugin", "findings"] if checks else ["plugin"]
    tools = [*(f"{__package__}.{each}" for each in modules), coverage.PLUGIN]
    return driver_environment(flags, tools) | records.environment_for(link.NAME, folder)


@dataclass(frozen=True)
class Ending:
    """Of a program that was left to finish."""

    programs_status: int
    findings: int
    verdict: Verdict

    @property
    def status(self) -> int:
        return self.verdict.status(self.programs_status) or (FAILED_STATUS if self.findings else 0)

    def lines(self) -> list[str]:
        status, report = self.programs_status, self.verdict.lines()
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        if self.findings:
            report.insert(0, counted(self.findings, "finding", "findings"))
        return [f"[The program {how}]", *(f"vkscope: {each}" for each in report)]
