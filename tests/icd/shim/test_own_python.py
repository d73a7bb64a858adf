"""The driver in a Python of its own, beside that of a host which has not imported vkscope."""

import signal
import sys
from pathlib import Path

import pytest

from tests import harness
from tests.icd.shim.hosts import BARE_PYTHON_HOST, run_python_host

PLUGIN = Path(__file__).with_name("reporting_plugin.py")
WITHOUT_VKSCOPE = (Path(sys.executable).resolve(), "-I", "-S")


def test_a_host_may_hold_its_lock_while_its_thread_calls_and_needs_nothing_installed():
    program = """
        before = sys.path[:], set(sys.modules)
        scenario("from_a_thread_that_ends")
        assert (sys.path, set(sys.modules)) == before
    """
    done = run_python_host(program, WITHOUT_VKSCOPE, VKSCOPE_PLUGINS=PLUGIN)
    assert f"prefix {sys.prefix}\n" in done.stdout
    assert done.stdout.count("closed\natexit ✓") == done.stdout.count("closed") == 1
    assert done.stderr == ""


def test_the_host_keeps_its_threads_keys_signals_rounding_and_variables():
    names = ["alone", "change_settings", "short_threads", "change_user", "rounding", "signals"]
    program = f"for name in {names}: scenario(name)\nscenario('busy_at_exit')"
    assert run_python_host(program).stderr == ""


def test_a_forked_child_loses_the_device_and_the_parent_carries_on():
    done = run_python_host("scenario('forked')", VKSCOPE_PLUGINS=PLUGIN)
    assert done.stdout.count("closed") == 1
    (line,) = done.stderr.splitlines()
    assert "does not survive fork()" in line


def test_a_plugin_may_use_libc_as_in_any_process():
    plugin = Path(__file__).with_name("libc_plugin.py")
    done = run_python_host("scenario('abandon')", VKSCOPE_PLUGINS=plugin)
    assert (done.stdout, done.stderr) == ("from C", "")


def test_what_a_signal_handler_raises_ends_a_wait_and_plugins_close_after_ctrl_c():
    program = """
        def time_out(*_):
            raise TimeoutError

        def wait_and_carry_on(*_):
            signal.signal(signal.SIGALRM, time_out)
            try:
                host.wait_for_nothing(False)
            except TimeoutError:
                signal.signal(signal.SIGALRM, signal.SIG_IGN)
            scenario("name")
            signal.signal(signal.SIGALRM, signal.default_int_handler)

        scenario("abandon")
        signal.signal(signal.SIGALRM, time_out)
        signal.setitimer(signal.ITIMER_REAL, 0.3, 0.3)
        try:
            host.wait_for_nothing(False)
        except TimeoutError:
            print("timed out", flush=True)
        signal.signal(signal.SIGALRM, wait_and_carry_on)
        host.wait_for_nothing(True)
    """
    done = run_python_host(program, VKSCOPE_PLUGINS=PLUGIN, check=False)
    assert done.returncode == -signal.SIGINT
    assert "timed out\n" in done.stdout
    assert done.stdout.count("closed\n") == done.stdout.count("vkscope\n") == 1
    assert "vkscope" not in done.stderr


def test_a_host_that_has_imported_vkscope_shares_its_plugins_even_in_a_forked_child():
    program = """
        import vkscope

        class Mine(vkscope.Plugin):
            def __init__(self):
                made.append(self)

        made = []
        if not os.fork():
            scenario("abandon")
            print(len(made), flush=True)
            os._exit(0)
        os.wait()
    """
    done = run_python_host(program, VKSCOPE_PLUGINS="__main__")
    assert (done.stdout, done.stderr) == ("1\n", "")


@pytest.mark.parametrize(("use", "shares"), [("", False), ("from vkscope import Plugin", True)])
def test_pytests_own_import_of_vkscope_does_not_count(tmp_path, use, shares):
    report = f"import sys\ndef test(): assert ('vkscope.icd' in sys.modules) is {shares}"
    (tmp_path / "test_it.py").write_text(f"{use}\n{BARE_PYTHON_HOST}\n{report}")
    options = ("-p", "vkscope.pytest_plugin", "-p", "no:cacheprovider")
    harness.run(
        sys.executable, "-m", "pytest", *options, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    )
