"""Sharing between processes, and the checker's view of that and of Vulkan 1.4."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests import harness
from tests.icd import timelines
from tests.icd.refusals import says
from tests.vkscope.tools.check import recording
from vkscope.cts_subset.case import discover
from vkscope.cts_subset.cases.api import external, maintenance
from vkscope.cts_subset.cases.api.external import MEMORY, SEMAPHORE, SIZE
from vkscope.cts_subset.harness import Buffer, Device, Instance, ffi, vk
from vkscope.icd import constants


def copy_second_half_to_first(memory, ready, done):
    with Instance() as instance, Device(instance, MEMORY, SEMAPHORE) as device:
        buffer, _ = external.shared_buffer(device, memory)
        with device.record() as commands:
            region = vk.VkBufferCopy(SIZE // 2, 0, SIZE // 2)
            vk.vkCmdCopyBuffer(commands, buffer, buffer, 1, [region])
        wait, signal = (external.semaphore(device, each) for each in (ready, done))
        device.wait(external.submit(device, commands, wait=wait, signal=signal))


def round_trip():
    with Instance() as instance, Device(instance, MEMORY, SEMAPHORE) as device:
        buffer, memory = external.shared_buffer(device)
        ready, done = external.semaphore(device), external.semaphore(device)
        shared = [external.export(device, "Semaphore", each) for each in (ready, done)]
        shared.insert(0, external.export(device, "Memory", memory))
        with device.record() as commands:
            vk.vkCmdFillBuffer(commands, buffer, SIZE // 2, SIZE // 2, 31)
        external.submit(device, commands, signal=ready)
        command = harness.python_command(copy_second_half_to_first, *shared)
        with subprocess.Popen(command, pass_fds=shared) as other:
            # It waits before the other has signalled, which we allow and Vulkan does not.
            assert np.all(external.copied_out(device, buffer, done) == 31)
        assert other.returncode == 0


def check(program, *arguments, options=()):
    command = *options, "--", *harness.python_command(program, *arguments)
    return harness.run(sys.executable, "-m", "vkscope", "check", *command, check=False)


def test_another_process_takes_its_turn_and_the_checker_says_what_it_missed():
    done = check(round_trip, options=["--allow-incomplete"])
    assert done.returncode == 0, done.stderr
    assert "in 2 processes" in done.stderr
    assert done.stderr.count("incomplete: work used memory that was exported or imported") == 1


def answer(descriptor):
    with Instance() as instance, Device(instance, SEMAPHORE, "timelineSemaphore") as device:
        semaphore = external.semaphore(device, descriptor, timeline=True)
        timelines.wait(device, {semaphore: 1})
        timelines.signal(device, semaphore, 2)


def read_after_the_answer(is_from_another_process):
    with Instance() as instance, Device(instance, SEMAPHORE, "timelineSemaphore") as device:
        buffer, semaphore = Buffer(device, SIZE), external.semaphore(device, timeline=True)
        descriptor = external.export(device, "Semaphore", semaphore)
        commands = recording.recorded(device, recording.fill, buffer)
        timelines.submit(device, commands, signals={semaphore: 1})
        if is_from_another_process:
            command = harness.python_command(answer, descriptor)
            subprocess.run(command, pass_fds=[descriptor], check=True)
        else:
            answer(descriptor)
        timelines.wait(device, {semaphore: 2})
        assert buffer.array[0] == 1


@pytest.mark.parametrize("is_from_another_process", [False, True])
def test_only_another_processs_signal_leaves_the_run_incomplete(is_from_another_process, tmp_path):
    options = "--json", str(tmp_path / "out.json")
    done = check(read_after_the_answer, is_from_another_process, options=options)
    assert json.loads((tmp_path / "out.json").read_text())["findings"] == []
    assert done.returncode == is_from_another_process, done.stderr
    assert ("incomplete: another process signalled" in done.stderr) == is_from_another_process


def clear_in_the_wrong_layout(is_exported):
    with Instance() as instance, Device(instance, MEMORY) as device:
        image = device.create(
            "Image",
            pNext=vk.VkExternalMemoryImageCreateInfo(handleTypes=external.OPAQUE),
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=vk.VK_FORMAT_R32_UINT,
            extent=vk.VkExtent3D(4, 4, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=1,
            usage=vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        needs = vk.vkGetImageMemoryRequirements(device.handle, image)
        chain = vk.VkExportMemoryAllocateInfo(handleTypes=external.OPAQUE)
        memory = device.allocate(needs.size, 0, needs.memoryTypeBits, chain)
        vk.vkBindImageMemory(device.handle, image, memory, 0)
        if is_exported:
            os.close(external.export(device, "Memory", memory))
        with device.execute() as commands:
            recording.transition(commands, image, "UNDEFINED", "GENERAL")
            recording.transition(commands, image, "TRANSFER_DST_OPTIMAL", "GENERAL")
            whole = vk.VkImageSubresourceRange(vk.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1)
            general, zero = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VkClearColorValue()
            vk.vkCmdClearColorImage(commands, image, general, zero, 1, [whole])
        with device.execute() as commands:  # The other side may have made this true.
            recording.transition(commands, image, "TRANSFER_SRC_OPTIMAL", "GENERAL")


@pytest.mark.parametrize("is_exported", [False, True])
def test_only_an_export_costs_checks_and_a_submission_keeps_its_layouts(is_exported, tmp_path):
    check(clear_in_the_wrong_layout, is_exported, options=["--json", str(tmp_path / "out.json")])
    report = json.loads((tmp_path / "out.json").read_text())
    wanted = [each["message"].split()[-1] for each in report["findings"]]
    assert wanted[0] == "TRANSFER_DST_OPTIMAL"
    assert sum(each["count"] for each in report["findings"]) == (1 if is_exported else 2)
    assert bool(report["incomplete"]) == is_exported


def export_what_is_not_exportable():
    with Instance() as instance, Device(instance, MEMORY) as device:
        info = vk.VkMemoryGetFdInfoKHR(memory=device.allocate(SIZE, 0, 1), handleType=1)
        device.call("vkGetMemoryFdKHR", device.handle, info, ffi.new("int *"))


def test_suppressing_a_refused_call_leaves_the_run_incomplete(tmp_path):
    (rules := tmp_path / "rules").write_text("vkscope-suppressions 1\ninvalid-usage\n")
    options = "--allow-no-work", "--suppress", str(rules)
    done = check(export_what_is_not_exportable, options=options)
    assert done.returncode == 1
    assert "incomplete: a refused call is suppressed" in done.stderr


@harness.hosted(MEMORY, SEMAPHORE)
def test_an_import_takes_only_our_own_descriptors_and_closes_them(device):
    def open_now():
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    before = open_now()
    of_semaphore = external.export(device, "Semaphore", made := external.semaphore(device))
    chain = vk.VkImportMemoryFdInfoKHR(handleType=external.OPAQUE, fd=of_semaphore)
    info = vk.VkMemoryAllocateInfo(pNext=chain, allocationSize=SIZE)
    with says("is no memory of vkscope's"):
        arguments = device.handle, info, ffi.NULL, ffi.new("VkDeviceMemory *")
        result = device.call("vkAllocateMemory", *arguments)
    assert result == constants.VK_ERROR_INVALID_EXTERNAL_HANDLE
    os.close(of_semaphore)  # A failed import leaves it to the application.
    device.destroy(made)
    _, memory = external.shared_buffer(device)
    _, imported = external.shared_buffer(device, external.export(device, "Memory", memory))
    device.destroy(memory)
    device.destroy(imported)
    assert open_now() == before


@harness.hosted(SEMAPHORE)
def test_importing_again_closes_the_earlier_import(device):
    source, target, counts = external.semaphore(device), external.semaphore(device), []
    for _ in range(3):
        descriptor = external.export(device, "Semaphore", source)
        info = vk.VkImportSemaphoreFdInfoKHR(
            semaphore=target, handleType=external.OPAQUE, fd=descriptor
        )
        assert device.call("vkImportSemaphoreFdKHR", device.handle, info) == 0
        counts.append(len(os.listdir("/proc/self/fd")))  # noqa: PTH208
    assert len(set(counts)) == 1


def run_cases(*names):
    with Instance() as instance:
        for case in map(discover().__getitem__, names):
            with Device(instance, *case.requirements) as device:
                case.run(device)


def test_the_checker_passes_planar_images_and_a_pipelines_own_robustness():
    done = check(
        run_cases,
        "image.ycbcr.linear_chroma_and_swizzle.three.midpoint",
        "image.ycbcr.view_of_one_plane",
        "api.maintenance.pipeline_robustness",
        "draw.vulkan_1_4.remapped_outputs_and_a_local_read",
    )
    assert done.returncode == 0, done.stderr


def opt_out_of_robustness():
    with (
        Instance() as instance,
        Device(instance, "pipelineRobustness", "robustBufferAccess2") as device,
    ):
        disabled = vk.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED_EXT
        maintenance.read_past_the_end(device, disabled)


def test_a_pipeline_that_opts_out_of_robustness_is_held_to_that():
    done = check(opt_out_of_robustness)
    assert done.returncode == 1
    assert "out-of-bounds read of b[64]" in done.stderr
