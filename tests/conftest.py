import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.harness")

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["VKSCOPE_VERIFY_IR"] = "1"  # as `harness.environment` does for children
# Every test's process shares compiled code, and none touches the user's.
_CACHE = Path(__file__).resolve().parents[1] / ".pytest_cache" / "home"
_CACHE.mkdir(parents=True, exist_ok=True)  # Lavapipe complains if it has no parent.
os.environ["XDG_CACHE_HOME"] = str(_CACHE)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("needs_khronos_files") else _refuse_skip(report)


def _refuse_skip(report):
    """A missing tool must fail the run. Only data that is not ours to ship may be absent."""
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may skip: {report.longrepr[-1]}"
    return report


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_khronos_files: skipped where those are absent")
