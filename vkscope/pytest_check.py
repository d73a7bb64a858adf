"""`pytest --vkscope-check`: a finding fails the phase of the test that was running."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from vkscope.tools.check.journal import Journal
from vkscope.tools.check.suppressions import Rule, unsuppressed


class Findings:
    def __init__(self, journal: Journal, rules: Sequence[Rule]) -> None:
        self._journal, self._rules = journal, rules
        self._outside_tests: list[str] = []

    def pytest_collection_finish(self) -> None:
        self._outside_tests += self._new()

    # Innermost, so that `xfail` and every reporter see the failure.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        text = "\n\n".join(self._new())
        if text and call.excinfo is None:
            call.excinfo = pytest.CallInfo.from_call(
                lambda: pytest.fail(text, pytrace=False), call.when
            ).excinfo
            text = ""
        report = (yield).get_result()
        if text:  # It has failed or been skipped already.
            report.sections.append(("vkscope check", text))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._outside_tests += self._new()
        if self._outside_tests and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._outside_tests:
            terminalreporter.section("vkscope check: findings outside any test", red=True)
            terminalreporter.write_line("\n\n".join(self._outside_tests))

    def _new(self) -> list[str]:
        return list(map(str, unsuppressed(self._journal.read(), self._rules)))
