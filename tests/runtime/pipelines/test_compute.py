"""Pipelines through the real loader: the example kernels, and modules that must be refused."""

import struct

import pytest

from tests import harness
from tests.runtime import shaders
from tests.runtime.shaders import module

KERNELS = sorted(path.stem for path in harness.KERNELS.glob("*.comp"))
VK_ERROR_FEATURE_NOT_PRESENT, VK_ERROR_UNKNOWN = -8, -13


@pytest.mark.parametrize("kernel", KERNELS)
def test_an_example_kernel_agrees_with_lavapipe(kernel, tmp_path):
    def result(**options):
        done = harness.run(*harness.kernel_command(kernel, tmp_path / "result"), **options)
        assert "vkscope:" not in done.stderr
        return (tmp_path / "result").read_bytes()

    expected = result(driver=harness.lavapipe_manifest())
    assert any(expected)
    for way, settings in shaders.WAYS.items():
        assert harness.kernel_agrees(kernel, result(**shaders.variables(settings)), expected), way


def with_word(position, word):
    code = bytearray(module())
    struct.pack_into("<I", code, 4 * position, word)
    return bytes(code)


REFUSALS = {
    "truncated": (lambda: module()[:-8], VK_ERROR_UNKNOWN, "truncated"),
    "magic": (lambda: with_word(0, 0x464C457F), VK_ERROR_UNKNOWN, "0x464c457f"),
    "undefined": (lambda: module("OpStore %word %nothing"), VK_ERROR_UNKNOWN, "OpStore"),
    "version": (lambda: with_word(1, 0x10700), VK_ERROR_FEATURE_NOT_PRESENT, "version 1.7"),
    "opcode": (lambda: with_word(5, 0x2FFFF), VK_ERROR_FEATURE_NOT_PRESENT, "opcode 65535"),
    "capability": (
        lambda: module(head="OpCapability Kernel"),
        VK_ERROR_FEATURE_NOT_PRESENT,
        "capability Kernel",
    ),
    "instruction": (lambda: module("OpEmitVertex"), VK_ERROR_FEATURE_NOT_PRESENT, "OpEmitVertex"),
}


@pytest.mark.parametrize(("build", "result", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_a_result_and_one_line(build, result, cause, tmp_path):
    (tmp_path / "shader").write_bytes(build())
    done = harness.run(*harness.dispatch_command(tmp_path / "shader", "/dev/null"), check=False)
    ours, hosts = done.stderr.splitlines()
    assert ours.startswith("vkscope: ") and cause in ours
    assert hosts.startswith("vkCreate") and hosts.endswith(f"VkResult {result}")
