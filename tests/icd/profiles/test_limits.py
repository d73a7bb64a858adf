"""The finding `limit`: each case is silent at the limit, and reported just past it."""

import json
import sys

import numpy as np
import pytest

from tests import harness
from vkscope.cts_subset.cases.matrices import ACCUMULATOR, ROW_MAJOR, A, B, MatrixShader
from vkscope.cts_subset.harness import Buffer, Device, Instance, Pipeline, vk


def shader(declarations="", body="", size="local_size_x = 1"):
    return f"#version 460\n{declarations}\nlayout({size}) in;\nvoid main() {{ {body} }}"


def everything(past):
    """`past` is 0 or 1."""
    with Instance() as instance, Device(instance) as device:
        Pipeline(device, shader(f"shared uint a[{4096 + past}];", "a[0] = 1u;"))
        Pipeline(device, shader(size=f"local_size_x = 2, local_size_y = {64 + past}"))
        Pipeline(device, shader(size="local_size_z_id = 0"), specialization={0: 64 + past})
        Pipeline(device, shader(body=f"{'double' if past else 'float'} x = 1;"))
        buffer = Buffer(device, np.array([1, 65535 + past, 1] + [0] * 5000, np.uint32))
        bindings = {
            0: [buffer.descriptor(offset=256 + 16 * past)] * (4 + past),
            1: buffer.descriptor("uniform", size=16384 + past),
            (3 + past, 0): buffer.descriptor("uniform", size=16, dynamic=256 + 64 * past),
        }
        pipeline = Pipeline(device, shader(), bindings, push_size=128 + 4 * past)
        with device.execute() as commands:
            pipeline.dispatch(commands, 65535 + past)
            vk.vkCmdDispatchIndirect(commands, Buffer(device, buffer.array[[1, 0, 0]]).handle, 0)
        storage = {"imageType": 1, "extent": (4096 + past, 1, 1), "mipLevels": 1, "arrayLayers": 1}
        format = vk.VK_FORMAT_R8_UINT if past else vk.VK_FORMAT_R32_UINT
        device.create("Image", format=format, samples=1, usage=8, **storage)
        if past:
            kind = vk.VkSemaphoreTypeCreateInfo(semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
            device.create("Semaphore", pNext=kind)


def check(folder, program, *options):
    command = sys.executable, "-m", "vkscope", "check", "--json", folder / "found.json", *options
    done = harness.run(*command, "--", *program, check=False)
    return done, json.loads((folder / "found.json").read_text())["findings"]


def places(findings):
    assert {each["kind"] for each in findings} <= {"limit"}
    return {tuple(site["text"] for site in each["locations"]) for each in findings}


def test_nothing_is_found_at_the_limits(tmp_path):
    program = harness.python_command(everything, 0)
    done, findings = check(tmp_path, program, "--device-profile", "minimum")
    assert (done.returncode, findings) == (0, []), done.stderr


def test_each_limit_is_found_just_past_it(tmp_path):
    program = harness.python_command(everything, 1)
    done, findings = check(tmp_path, program, "--device-profile", "minimum")
    assert places(findings) == {
        ("vkCreateComputePipelines", "maxComputeSharedMemorySize"),
        ("vkCreateComputePipelines", "maxComputeWorkGroupInvocations"),
        ("vkCreateComputePipelines", "maxComputeWorkGroupSize"),
        ("vkCreateComputePipelines", "shaderFloat64"),
        ("vkCreatePipelineLayout", "maxBoundDescriptorSets"),
        ("vkCreatePipelineLayout", "maxPerStageDescriptorStorageBuffers"),
        ("vkCreatePipelineLayout", "maxPushConstantsSize"),
        ("vkUpdateDescriptorSets", "minStorageBufferOffsetAlignment"),
        ("vkUpdateDescriptorSets", "maxUniformBufferRange"),
        ("vkCmdBindDescriptorSets", "minUniformBufferOffsetAlignment"),
        ("vkCmdDispatch", "maxComputeWorkGroupCount"),
        ("vkCmdDispatchIndirect", "maxComputeWorkGroupCount"),
        ("vkCreateImage", "maxImageDimension2D"),
        ("vkCreateImage", "VkFormatProperties"),
        ("vkCreateSemaphore", "timelineSemaphore"),
    }, done.stderr
    assert (
        "16,388 bytes of shared memory, and vkscope minimum reports "
        "maxComputeSharedMemorySize = 16,384"
    ) in done.stderr


def dispatch(folder, declarations, body):
    compiled = harness.compile_glsl(shader(declarations, body), target="vulkan1.1")
    return harness.dispatch_command(compiled, folder / "out")


def test_our_own_limits_and_features_count_without_a_profile(tmp_path):
    done, findings = check(tmp_path, dispatch(tmp_path, "", "double x = 1;"))
    assert places(findings) == {("vkCreateComputePipelines", "shaderFloat64")}
    assert "which vkCreateDevice did not enable" in done.stderr
    # A refusal leaves work unchecked, so `--only` cannot hide it.
    program = dispatch(tmp_path, "shared uint a[20000];", "a[0] = 1u;")
    _, findings = check(tmp_path, program, "--only", "data-race")
    assert places(findings) == {("vkCreateComputePipelines", "maxComputeSharedMemorySize")}


def test_check_runs_once_for_each_profile_and_says_which(tmp_path):
    limits = {"VkPhysicalDeviceProperties": {"limits": {"maxComputeSharedMemorySize": 32768}}}
    entry = {"api-version": "1.1.0", "capabilities": ["device"]}
    roomy = tmp_path / "roomy_(1,_2).json"
    content = {"profiles": {"VP_ROOMY": entry}, "capabilities": {"device": {"properties": limits}}}
    roomy.write_text(json.dumps(content))
    program = dispatch(tmp_path, "shared uint a[5000];", "a[0] = 1u;")
    done, (finding,) = check(tmp_path, program, "--device-profile", f"{roomy},minimum")
    assert finding["device_profiles"] == ["minimum"]
    assert "\n  on minimum\n" in done.stderr
    assert "in 2 processes" in done.stderr


def test_without_the_checker_a_profile_gives_one_line_and_the_work_runs(tmp_path):
    program = dispatch(tmp_path, "shared uint a[5000];", "a[0] = 1u;")
    (line,) = harness.run(*program, VKSCOPE_DEVICE_PROFILE="minimum").stderr.splitlines()
    assert line.startswith("vkscope: vkCreateComputePipelines: pipeline 1 has 20,000 bytes")


def use_matrices(side, signs):
    """The product is of 16 by 16, and a matrix of `side` is only loaded."""
    shader = MatrixShader(32)
    shader.buffer("data", "u32")
    kinds = ("s8", A), ("s8", B), ("s32", ACCUMULATOR)
    types = [shader.matrix(kind, 16, 16, use) for kind, use in kinds]
    operands = [shader.load(each, shader.at("data"), ROW_MAJOR, 16) for each in types]
    shader.emit(types[2], "OpCooperativeMatrixMulAddKHR", *operands, signs)
    shader.load(shader.matrix("s8", side, 16, A), shader.at("data"), ROW_MAJOR, 16)
    with Instance() as instance, Device(instance, *shader.requirements) as device:
        shader.dispatch(device, np.zeros(1024, np.uint32))


@pytest.mark.parametrize(
    ("side", "signs", "phrase"),
    [
        (16, 0b1110, "multiplies matrices of 16x16x16 (uint8 by int8, plus int32, gives int32),"),
        (32, 0b1111, "loads or stores a matrix A of 32x16 int8,"),
    ],
)
def test_a_matrix_shape_must_be_listed_with_its_signs(tmp_path, side, signs, phrase):
    done, (finding,) = check(tmp_path, harness.python_command(use_matrices, side, signs))
    assert finding["count"] == 1
    assert phrase in done.stderr
