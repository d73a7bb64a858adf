"""The driver in a process that has no Python of its own."""

import sys
import sysconfig
from pathlib import Path

import pytest

from tests.icd.shim.hosts import run_c_host

PLUGIN = Path(__file__).with_name("reporting_plugin.py")


def run_with_plugin(scenario, **variables):
    return run_c_host(scenario, VKSCOPE_PLUGINS=PLUGIN, **variables)


def test_the_environment_is_started_whatever_the_hosts_variables_say(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit")
    done = run_with_plugin("name", PYTHONHOME="/nowhere", PYTHONPATH=tmp_path, PATH="", LC_ALL="C")
    assert f"prefix {sys.prefix}\n" in done.stdout
    assert done.stderr == ""


def test_starting_again_reuses_the_same_python():
    done = run_with_plugin("again")
    assert done.stdout.count("prefix") == 1
    assert done.stdout.count("closed") == 1


@pytest.mark.parametrize("scenario", ["abandon", "late", "from_a_thread_that_ends", "busy_at_exit"])
def test_plugins_close_once_and_their_output_is_flushed(scenario):
    done = run_with_plugin(scenario)
    assert done.stdout.count("closed\natexit ✓") == done.stdout.count("closed") == 1
    assert done.stderr == ""


def test_neither_a_devices_end_nor_the_processs_waits_for_the_compiler():
    done = run_c_host("name", VKSCOPE_PLUGINS=PLUGIN.with_name("compiling_plugin.py"))
    assert (sorted(done.stdout.split()), done.stderr) == (["99.0", "vkscope"], "")


def test_a_host_with_sanitizers_is_told_of_no_leak():
    assert run_c_host("name", "-fsanitize=address", VKSCOPE_PLUGINS=PLUGIN).stderr == ""


def test_a_thread_is_not_cancelled_in_the_middle_of_a_call():
    assert run_c_host("cancel").stderr == ""


def test_signals_remain_the_hosts():
    assert run_with_plugin("signals").stderr == ""


@pytest.mark.parametrize("scenario", ["alone", "with_blas_threads"])
def test_a_device_adds_no_thread_and_changes_no_variable(scenario):
    assert run_c_host(scenario).stderr == ""


def test_polling_an_idle_device_does_not_put_the_host_to_sleep():
    assert run_c_host("poll_idle").stderr == ""


def test_the_hosts_rounding_mode_is_neither_felt_nor_changed():
    assert "rounds to nearest True" in run_with_plugin("rounding").stdout


def test_a_forked_child_loses_the_device_and_the_parent_carries_on():
    done = run_with_plugin("forked")
    assert done.stdout.count("closed") == 1
    (line,) = done.stderr.splitlines()
    assert "does not survive fork()" in line


@pytest.mark.parametrize("scenario", ["short_threads", "change_settings"])
def test_threads_and_variables_may_come_and_go(scenario):
    assert run_c_host(scenario).stderr == ""


def test_a_python_that_the_host_has_not_started_is_left_alone():
    libpython = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
    done = run_c_host("name", "-Wl,--no-as-needed", libpython, f"-Wl,-rpath,{libpython.parent}")
    assert (done.stdout, done.stderr) == ("vkscope\n", "")
