"""`pytest --vkscope-check`: a finding fails the phase of the test that was running.

The session as a whole is judged by what it covered, as a run of `vkscope check` is.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from vkscope.running import coverage
from vkscope.running.verdict import Verdict
from vkscope.runtime.base.messages import printable
from vkscope.tools.check.findings import by_cause
from vkscope.tools.check.journal import Journal
from vkscope.tools.check.suppressions import Rule, unsuppressed

_FROM_WORKER = "vkscope_findings"


class Findings:
    def __init__(self, journal: Journal, rules: Sequence[Rule], folder: Path) -> None:
        self._journal, self._rules, self._folder = journal, rules, folder
        self._outside_tests: list[str] = []
        self._has_run_tests = False  # Listing tests or fixtures claims nothing about them.
        self._verdict: Verdict | None = None

    def pytest_collection_finish(self) -> None:
        self._outside_tests += self._new()

    # Outermost, so that no skip or `xfail` can excuse the failure.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not (text := "\n\n".join(self._new())):
            return
        if report.failed:
            report.sections.append(("vkscope check", text))
        else:
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)

    def pytest_runtest_logreport(self) -> None:
        self._has_run_tests = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """pytest-xdist ignores a worker's exit status and summary."""
        self._outside_tests += getattr(node, "workeroutput", {}).get(_FROM_WORKER, [])

    # Last, so that fixtures are torn down and the workers have ended.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        self._outside_tests += self._new()
        if hasattr(config, "workeroutput"):
            config.workeroutput[_FROM_WORKER] = self._outside_tests
            return
        if self._has_run_tests and not config.getoption("setuponly", False):
            self._verdict = Verdict(
                coverage.read(self._folder, reports_invalid_usage=True),
                "checked",
                config.option.vkscope_allow_no_work,
                config.option.vkscope_allow_incomplete,
                option_prefix="--vkscope-",
            )
        fails = self._outside_tests or (self._verdict and self._verdict.fails)
        if fails and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._outside_tests:
            terminalreporter.section("vkscope check: findings outside any test", red=True)
            terminalreporter.write_line("\n\n".join(dict.fromkeys(self._outside_tests)))
        if self._verdict:
            for line in map(printable, self._verdict.lines()):
                terminalreporter.write_line(f"vkscope: {line}", red=self._verdict.fails)

    def _new(self) -> list[str]:
        return list(map(str, by_cause(unsuppressed(self._journal.read(), self._rules))))
