import os
import signal
import sys

import pytest

from tests import harness

GREETER = """
import vkscope
class Greeter(vkscope.Plugin):
    def close(self): print("closed")
"""
BROKEN = """
import vkscope
class Broken(vkscope.Plugin):
    def memory_map(self, memory, base, offset, size): 1 / 0
"""


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15), ("kill -KILL $$", -9)],
)
def test_it_ends_as_the_program_did(cli, script, status):
    done = cli("run", "--", "sh", "-c", script, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_reaches_the_program(cli, name):
    script = f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.02; done"
    child = cli("run", "sh", "-c", script, launch=harness.start)
    assert child.stdout.readline() == "ready\n"
    child.send_signal(signal.Signals[f"SIG{name}"])
    assert harness.finish(child, check=False).returncode == 7


def test_the_program_does_not_outlive_a_kill(cli, tmp_path):
    script = "echo ready; exec sleep 1000"
    child = cli("run", "sh", "-c", script, launch=harness.start, TMPDIR=tmp_path)
    assert child.stdout.readline() == "ready\n"
    child.kill()
    # This returns only when the program, too, has closed the pipes.
    assert harness.finish(child, check=False).returncode == -9


def test_the_program_sees_this_driver_alone_with_flags_over_variables(cli):
    flags = ("--device-type", "discrete", "--subgroup-size", "64")
    variables = {"VKSCOPE_SUBGROUP_SIZE": 8, "VK_LOADER_DRIVERS_SELECT": "lvp*"}
    words = " ".join(cli("run", *flags, "--", "vulkaninfo", **variables).stdout.split())
    assert "deviceName = vkscope" in words
    assert "llvmpipe" not in words
    assert "subgroupSize = 64" in words
    assert "PHYSICAL_DEVICE_TYPE_DISCRETE_GPU" in words


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "cause"),
    [
        (("--subgroup-size", "48", "true"), {}, 2, "--subgroup-size must be one of 4, 8,"),
        (("true",), {"VKSCOPE_TIMEOUT": "soon"}, 2, "VKSCOPE_TIMEOUT must be"),
        (("--plugin", "absent.py", "true"), {}, 2, "absent.py is not a file"),
        (("--plugin", "absent", "true"), {}, 2, "'absent' is not"),
        (("./absent",), {}, 127, "cannot run ./absent"),
        (("/",), {}, 126, "cannot run /"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, variables, status, cause):
    done = cli("run", *arguments, check=False, **variables)
    [line] = done.stderr.splitlines()
    assert cause in line
    assert done.returncode == status


@pytest.mark.parametrize("source", ["greeter.py", "greeter"])
def test_a_plugin_reaches_a_child_process_in_another_folder(cli, tmp_path, transfer_host, source):
    (tmp_path / "greeter.py").write_text(GREETER)
    done = cli("run", "--plugin", source, "--", "sh", "-c", f"cd / && {transfer_host} && echo end")
    assert (done.stdout, done.stderr) == ("closed\nend\n", "")


@pytest.mark.parametrize(("text", "host_status"), [(BROKEN, 0), ("1 / 0", 3)])
def test_a_raising_plugin_is_reported_once_and_fails_the_run(
    cli, tmp_path, transfer_host, text, host_status
):
    (tmp_path / "broken.py").write_text(text)
    script = f"{transfer_host}; echo $?"
    done = cli("run", "--plugin", "broken.py", "sh", "-c", script, check=False)
    assert (done.returncode, done.stdout) == (1, f"{host_status}\n")
    assert done.stderr.count("ZeroDivisionError") == done.stderr.count('broken.py", line') == 1


def test_the_example_plugin_prints_who_made_each_access(cli, transfer_host):
    done = cli("run", "--plugin", harness.EXAMPLES / "memory_traffic.py", transfer_host)
    assert "8 bytes at offset 16 by the application, starting 01000000 02000000" in done.stdout
    assert "load   memory 1: 8 bytes at offset 16 by vkCmdCopyBuffer" in done.stdout


def count_interrupts():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    print("ready", flush=True)
    while (
        received := signal.sigwaitinfo({signal.SIGINT, signal.SIGTERM})
    ).si_signo == signal.SIGINT:
        print(f"from process {received.si_pid}", flush=True)


def test_ctrl_c_at_a_terminal_reaches_the_program_once():
    keyboard, terminal = os.openpty()
    command = (sys.executable, "-m", "vkscope", "run", *harness.python_command(count_interrupts))
    # A session leader that opens a terminal makes it its own.
    child = harness.start(
        "setsid", "sh", "-c", f'exec "$@" <>{os.ttyname(terminal)}', "sh", *command
    )
    assert child.stdout.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    assert child.stdout.readline() == "from process 0\n"
    child.terminate()
    assert harness.finish(child).stdout == ""
    os.close(keyboard), os.close(terminal)
