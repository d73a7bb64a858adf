"""Whether a run covered enough for its report to be believed, and how the report says so."""

from dataclasses import dataclass
from typing import Any

from vkscope.running.coverage import Coverage

FAILED_STATUS = 1
_MOST_SHOWN = 10

_NO_DEVICE = (
    "no process made a device on this driver. The program may have chosen another driver, "
    "cleared or replaced the VK_* and VKSCOPE_* variables (as env -i, sudo, tox and containers "
    "do), or skipped its Vulkan work; `vkscope doctor` tests the installation"
)
_NO_SUBMISSION = "the program made a device, but ran no dispatch, draw or transfer on it"


def counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


@dataclass(frozen=True)
class Verdict:
    coverage: Coverage
    verb: str  # what the tool did to the work, such as "checked"
    allows_no_work: bool = False
    allows_incomplete: bool = False
    option_prefix: str | None = "--"  # None where there are no options to give

    @property
    def lacks_work(self) -> bool:
        return not (self.coverage.processes or self.allows_no_work)

    @property
    def reasons(self) -> list[str]:
        """Why the report is incomplete. Empty if it is not."""
        reasons = list(self.coverage.gaps)
        if self.lacks_work:
            cause = _NO_SUBMISSION if self.coverage.devices else _NO_DEVICE
            reasons.insert(0, f"no device work was {self.verb}: {cause}")
        return reasons

    @property
    def fails(self) -> bool:
        return self.lacks_work or bool(self.coverage.gaps and not self.allows_incomplete)

    def status(self, programs: int) -> int:
        return programs or (FAILED_STATUS if self.fails else 0)

    def lines(self) -> list[str]:
        """The end of every report."""
        covered, reasons = self.coverage, self.reasons
        lines = [f"incomplete: {each}" for each in reasons[:_MOST_SHOWN]]
        if len(reasons) > _MOST_SHOWN:
            lines.append(f"incomplete for {len(reasons) - _MOST_SHOWN:,} more reasons")
        if self.fails and self.option_prefix:
            option = "allow-no-work" if self.lacks_work else "allow-incomplete"
            lines.append(
                f"that fails the run; if it is expected, give {self.option_prefix}{option}"
            )
        lines.append(
            f"{self.verb} {counted(covered.dispatches, 'dispatch', 'dispatches')}, "
            f"{counted(covered.draws, 'draw', 'draws')} and "
            f"{counted(covered.transfers, 'transfer', 'transfers')} "
            f"in {counted(covered.processes, 'process', 'processes')}"
        )
        return lines

    def to_json(self) -> dict[str, Any]:
        """The members that every tool's file has."""
        covered = self.coverage
        return {
            "coverage": {
                "processes": covered.processes,
                "dispatches": covered.dispatches,
                "draws": covered.draws,
                "transfers": covered.transfers,
            },
            "incomplete": self.reasons,
        }
