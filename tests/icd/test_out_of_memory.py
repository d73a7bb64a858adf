"""Wherever the host's memory runs out, a call returns an error and the application lives on."""

import os
import resource
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import harness

SHADER = """#version 460
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };
void main() {
    uint own[100000];
    own[words[0]] = 7u;
    words[gl_GlobalInvocationID.x + 1u] = own[words[0]];
}
"""


def limit_address_space(spare_bytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, hard))


def dispatch_with(spare_mebibytes):
    from vkscope.cts_subset import harness as vulkan
    from vkscope.cts_subset.harness import vk

    code = vulkan.compile_glsl(SHADER, "vulkan1.1")
    device = vulkan.Device(vulkan.Instance())
    limit_address_space(spare_mebibytes << 20)
    try:
        (words,) = vulkan.run(device, code, np.zeros(65, np.uint32))
        outcome = "right" if (words[1:] == 7).all() else "wrong"
    except (vk.VkError, vk.VkException) as error:
        outcome = type(error).__name__
    print(outcome, flush=True)
    os._exit(0)


@pytest.mark.parametrize("spare_mebibytes", [20, 350, 700])
def test_a_dispatch_is_right_or_says_that_memory_ran_out(spare_mebibytes):
    settings = {"VKSCOPE_ENGINE": "native", "VKSCOPE_CACHE": "off"}
    done = harness.run_python(dispatch_with, spare_mebibytes, **settings)
    if done.stdout != "right\n":
        assert done.stdout.strip() in ("VkErrorOutOfHostMemory", "VkErrorDeviceLost")
        assert done.stderr.endswith(": out of host memory\n") and done.stderr.count("\n") == 1


def run_c_host_within(mebibytes, output):
    shader = harness.compile_glsl(harness.KERNELS / "collatz.comp", target="vulkan1.1")
    command = harness.dispatch_command(shader, output, groups=(4, 1), repeats=7)
    cap = f"--as={mebibytes << 20}"
    return harness.run("prlimit", cap, *command, check=False, VKSCOPE_CACHE="off")


@pytest.mark.parametrize("mebibytes", [115, 130, 145])
def test_no_room_for_numpy_is_an_error_and_not_the_hosts_end(mebibytes, tmp_path):
    assert (
        "vkscope: vkCreateDevice: out of host"
        in run_c_host_within(mebibytes, tmp_path / "o").stderr
    )


def test_work_goes_on_without_the_threads_that_there_is_no_room_for(tmp_path):
    done = run_c_host_within(650, tmp_path / "output")
    assert (done.returncode, done.stderr) == (0, "")


def compile_without_room():
    from tests.runtime import shaders
    from tests.runtime.compiler import growing
    from vkscope.runtime.capabilities import limits
    from vkscope.runtime.engines.native import llvm

    llvm.note_namespace()
    settings, words = shaders.Settings(cache=None, verbose=True), shaders.words(1)
    launch = shaders.Launch((1, 1, 1), descriptors={(0, 0): [shaders.Range(words.view("u1"))]})
    for pipeline in [shaders.create(growing.selections(size), settings) for size in (2, 3, 4)]:
        for _ in range(6):
            words[0] = 0
            pipeline.dispatch(launch)
            assert words[0] == 1
        if "vkscope.runtime.engines.native.llvm_process" in sys.modules:
            limits.LLVM_BYTES = 0
        limit_address_space(20 << 20)


def test_llvm_moves_out_if_it_would_have_no_room_and_then_the_shader_is_interpreted():
    first, second, third = harness.run_python(compile_without_room).stderr.splitlines()
    assert first.endswith("runs natively") and second.endswith("runs natively")
    assert third.endswith("is interpreted: out of host memory")
