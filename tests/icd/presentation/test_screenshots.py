"""Frames saved from a headless surface."""

import os
import shutil
import sys

import numpy as np
import PIL.Image
import pytest

from tests import harness
from tests.icd.presentation.windows import Swapchain, application, noise
from vkscope.cts_subset.harness import vk

FRAMES = [((16, 9), "B8G8R8A8_SRGB"), ((5, 7), "R8G8B8A8_UNORM")]


def present(seed=0, between=lambda: None):
    with application(["VK_EXT_headless_surface"]) as app:
        surface, swapchain = app.surface("Headless"), None
        for extent, format in FRAMES:
            swapchain = Swapchain(app, surface, extent, format, old=swapchain)
            between()
            swapchain.frame(noise(extent, seed))
            vk.vkDeviceWaitIdle(app.device.handle)


def present_beside_a_rival():
    """Another process claims the series after this one has chosen it."""
    folder = os.environ["VKSCOPE_SCREENSHOTS"]
    rivals = iter([lambda: harness.run_python(present, 2, VKSCOPE_SCREENSHOTS=folder)])
    present(1, lambda: next(rivals, bool)())


def present_to_a_lost_folder():
    present(between=lambda: shutil.rmtree(os.environ["VKSCOPE_SCREENSHOTS"], ignore_errors=True))


def present_to_a_file():
    with pytest.raises(vk.VkErrorInitializationFailed):
        present()


def destroy_behind_a_stalled_queue():
    with application(["VK_EXT_headless_surface"]) as app:
        device, surface, swapchain = app.device, app.surface("Headless"), None
        for extent, format in FRAMES:
            swapchain = Swapchain(app, surface, extent, format)
            index, event = swapchain.acquire(), device.create("Event")
            device.submit(swapchain.painting(swapchain.images[index], noise(extent)))
            vk.vkDeviceWaitIdle(device.handle)
            with device.record() as commands:
                stage = vk.VK_PIPELINE_STAGE_HOST_BIT
                vk.vkCmdWaitEvents(commands, 1, [event], stage, 1, 0, None, 0, None, 0, None)
            device.submit(commands)
            app.present((swapchain, index))
            device.destroy(swapchain.handle)
            vk.vkSetEvent(device.handle, event)


def exit_without_waiting():
    with application(["VK_EXT_headless_surface"]) as app:
        surface, swapchain = app.surface("Headless"), None
        for extent, format in FRAMES:
            swapchain = Swapchain(app, surface, extent, format, old=swapchain)
            swapchain.frame(noise(extent))
        os._exit(0)


def assert_series(folder, series, seed):
    for frame, (extent, _) in enumerate(FRAMES):
        saved = PIL.Image.open(folder / f"{series:03}-{frame:06}.png")
        np.testing.assert_array_equal(saved, noise(extent, seed)[..., :3])


def test_the_flag_names_a_folder_from_where_the_command_is_run(tmp_path):
    program = f"import os; os.chdir('/'); from {__name__} import present; present()"
    flags = "-m", "vkscope", "run", "--screenshots", os.path.relpath(tmp_path / "new" / "é x")
    harness.run(
        sys.executable, *flags, "--", sys.executable, "-c", program, PYTHONPATH=harness.ROOT
    )
    assert_series(tmp_path / "new" / "é x", 1, 0)


@pytest.mark.parametrize("host", [destroy_behind_a_stalled_queue, exit_without_waiting])
def test_a_frame_that_nobody_waits_for_is_saved(tmp_path, host):
    assert harness.run_python(host, VKSCOPE_SCREENSHOTS=tmp_path).stderr == ""
    assert_series(tmp_path, 1, 0)
    assert len(list(tmp_path.iterdir())) == len(FRAMES)


def test_processes_that_share_a_folder_overwrite_nothing(tmp_path):
    (earlier := tmp_path / "004-000001.png").write_text("from an earlier run")
    harness.run_python(present_beside_a_rival, VKSCOPE_SCREENSHOTS=tmp_path)
    assert earlier.read_text() == "from an earlier run"
    assert_series(tmp_path, 5, 2)
    assert_series(tmp_path, 6, 1)


@pytest.mark.parametrize("host", [present_to_a_lost_folder, present_to_a_file])
def test_a_folder_that_cannot_be_written_is_reported_once(tmp_path, host):
    folder = tmp_path / "shots"
    if host is present_to_a_file:
        folder.touch()
    (line,) = harness.run_python(host, VKSCOPE_SCREENSHOTS=folder).stderr.splitlines()
    assert f"cannot save screenshots in {folder}" in line
