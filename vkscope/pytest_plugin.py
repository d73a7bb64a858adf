"""`pytest --vkscope`: the tests, and whatever they start, see this driver and no other.

Pytest imports this module on every run, so the rest of vkscope is imported only for the flag.
The environment is set before any conftest.py is read, since one may create an instance as it is
imported. The workers of pytest-xdist inherit it, and share the controller's run folder.
"""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

import pytest

from vkscope import sharing

# Pytest imported vkscope, not the tests. They share objects once they use one of its names.
if "vkscope.public" not in sys.modules:
    sharing.withdraw()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vkscope")
    group.addoption(
        "--vkscope-check",
        action="store_true",
        help="Like --vkscope, and fail each test that causes a finding of `vkscope check`.",
    )
    group.addoption(
        "--vkscope-suppress",
        action="append",
        default=[],
        metavar="FILE",
        help="With --vkscope-check, drop the findings that FILE's rules match.",
    )
    group.addoption(
        "--vkscope-allow-no-work",
        action="store_true",
        help="With --vkscope-check, pass a run with no dispatch, draw or transfer.",
    )
    group.addoption(
        "--vkscope-allow-incomplete",
        action="store_true",
        help="With --vkscope-check, pass a run in which work was refused as unsupported, "
        "or a process died.",
    )
    group.addoption(
        "--vkscope",
        action="store_true",
        help="Run Vulkan on vkscope alone. VKSCOPE_* variables configure it.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not (options.vkscope or options.vkscope_check):
        return
    sharing.offer()
    from vkscope.manifest import ManifestError
    from vkscope.running import coverage
    from vkscope.running.environment import driver_environment
    from vkscope.running.refusal import RefusalError
    from vkscope.running.supervision import run_folder
    from vkscope.runtime.base.errors import DriverError
    from vkscope.runtime.observation.plugins.registry import FAILURE_MARK, RUN_FOLDER_VARIABLE
    from vkscope.tools.check import journal, suppressions

    try:
        tools = [journal.PLUGIN, coverage.PLUGIN] if options.vkscope_check else []
        environment = driver_environment({}, tools)
        rules = [x for path in options.vkscope_suppress for x in suppressions.read(Path(path))]
    except (DriverError, ManifestError, RefusalError, suppressions.SuppressionError) as error:
        raise pytest.UsageError(f"vkscope: {error}") from None
    cleanup = contextlib.ExitStack()
    early_config.add_cleanup(cleanup.close)
    if RUN_FOLDER_VARIABLE not in environment:
        environment[RUN_FOLDER_VARIABLE] = str(cleanup.enter_context(run_folder()))
    if options.vkscope_check:
        from vkscope.pytest_check import Findings

        # Each worker has a journal of its own, so that a finding belongs to its running test.
        folder = cleanup.enter_context(run_folder())
        record = journal.Journal(folder, {})
        record.share_rules(rules)
        environment |= record.environment | coverage.environment_for(folder)
        early_config.pluginmanager.register(Findings(record, rules, folder))
    patch = cleanup.enter_context(pytest.MonkeyPatch.context())
    for name in os.environ.keys() - environment.keys():
        patch.delenv(name)
    for name, text in environment.items() - os.environ.items():
        patch.setenv(name, text)
    mark = Path(environment[RUN_FOLDER_VARIABLE], FAILURE_MARK)
    early_config.pluginmanager.register(_Report(environment["VK_DRIVER_FILES"], mark))


class _Report:
    def __init__(self, manifest: str, failure_mark: Path) -> None:
        self._manifest = manifest
        self._failure_mark = failure_mark

    def pytest_report_header(self) -> str:
        return f"Vulkan driver: {self._manifest}"

    # Last, so that the workers have ended and closed their plugins.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and self._failure_mark.exists():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._failure_mark.exists():
            line = "vkscope: a plugin failed; pytest -rP shows where"
            terminalreporter.write_line(line, red=True)
