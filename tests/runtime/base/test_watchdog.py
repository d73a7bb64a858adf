"""A shader that never ends: the timeout, Ctrl-C, and progress on a terminal."""

import os
import pty
import select
import signal
import subprocess

import numpy as np
import pytest

from tests import harness
from tests.runtime.shaders import every_engine
from vkscope.runtime.base import watchdog

VK_ERROR_DEVICE_LOST = -4
ENDLESS = """#version 460
#extension GL_EXT_debug_printf : require
layout(local_size_x = 64) in;
layout(binding = 1) buffer Result { uint words[]; };
void main() {
    if (ANNOUNCE && gl_GlobalInvocationID.x == 0u) debugPrintfEXT("running");
    for (uint i = 0u; words[0] == 0u; i++) words[1] = i;
}
"""


def c_host(announce="false"):
    shader = harness.compile_glsl(ENDLESS.replace("ANNOUNCE", announce), "-g", target="vulkan1.1")
    return harness.dispatch_command(shader, "/dev/null", groups=(3, 1))


def run_endless():
    from vkscope.cts_subset.harness import Device, Instance, run

    run(Device(Instance()), ENDLESS.replace("ANNOUNCE", "true"), np.zeros(4), np.zeros(4))


@every_engine
def test_the_timeout_loses_the_device_and_names_the_loop(engine):
    done = harness.run(*c_host(), check=False, VKSCOPE_TIMEOUT=0.2, VKSCOPE_ENGINE=engine)
    ours, hosts = done.stderr.splitlines()
    assert "timeout of 0.2 s with 0 of 3 workgroups done; it was looping at " in ours
    assert ours.endswith(".comp:7")
    assert hosts.endswith(f"VkResult {VK_ERROR_DEVICE_LOST}")


@every_engine
def test_the_timeout_ends_a_vast_dispatch_without_loops(engine):
    shader = harness.compile_glsl(
        "layout(local_size_x = 64) in; void main() {}", target="vulkan1.1"
    )
    command = harness.dispatch_command(shader, "/dev/null", groups=(2**31 - 1, 65535))
    done = harness.run(*command, check=False, VKSCOPE_TIMEOUT=0.2, VKSCOPE_ENGINE=engine)
    assert f"of {(2**31 - 1) * 65535} workgroups done\n" in done.stderr


@every_engine
@pytest.mark.parametrize("host", ["C", "Python"])
def test_ctrl_c_ends_the_host(host, engine):
    command = c_host("true") if host == "C" else harness.python_command(run_endless)
    # A test run started in the background would hand down an ignored SIGINT.
    child = harness.start("env", "--default-signal=INT", *command, VKSCOPE_ENGINE=engine)
    assert "running" in child.stderr.readline()
    child.send_signal(signal.SIGINT)
    assert harness.finish(child, check=False).returncode == -signal.SIGINT


def test_progress_shows_on_a_terminal_only_and_is_wiped_before_the_error():
    timeout = watchdog.PROGRESS_AFTER_SECONDS + 1
    piped = harness.start(*c_host(), VKSCOPE_TIMEOUT=timeout)
    screen, terminal = pty.openpty()
    subprocess.run(
        map(str, c_host()),
        env=harness.environment(VKSCOPE_TIMEOUT=timeout),
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        timeout=harness.TIMEOUT,
    )
    shown = b""
    while select.select([screen], [], [], 0.1)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    nothing, *progress, error = shown.decode().split("\r\x1b[K")
    assert nothing == "" and progress
    assert all("0 of 3 workgroups done after" in line and "\n" not in line for line in progress)
    assert error.startswith("vkscope: ") and "timeout" in error
    assert "\x1b" not in harness.finish(piped, check=False).stderr
