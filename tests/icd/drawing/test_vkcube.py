"""Khronos's cube, in a window."""

import numpy as np
import PIL.Image

from tests import harness
from tests.icd.presentation import windows

EXTENT = 600, 600  # vkcube's window is 500x500, at (100, 100)


def last_frame(driver, path):
    """A window without a background lies under vkcube's, so the picture stays when that closes."""
    with windows.server("600x600x24") as (_, display):
        window = windows.Window(display, EXTENT)
        window.request("XSetWindowBackgroundPixmap", 0)
        variables = {"DISPLAY": display, "VKSCOPE_SCREENSHOTS": f"{path}-frames"}
        done = harness.run("vkcube", "--c", 30, "--validate", driver=driver, **variables)
        np.save(path, window.pixels().view(np.uint8).reshape(*EXTENT, 4))
    print(done.stdout + done.stderr)


def test_vkcube_is_valid_and_draws_what_lavapipe_draws(tmp_path):
    drivers = {"ours": harness.vkscope_manifest(), "theirs": harness.lavapipe_manifest()}
    said = {
        name: harness.run_python(last_frame, str(driver), str(tmp_path / name)).stdout
        for name, driver in drivers.items()
    }
    lines = said["ours"].strip().removeprefix("Selected WSI platform: xcb\n")  # a newer vkcube's
    assert lines.splitlines() == ["Selected GPU 0: vkscope, type: Other"]
    ours, theirs = (np.load(tmp_path / f"{name}.npy")[100:, 100:, 2::-1] for name in drivers)
    assert np.mean((theirs != theirs[0, 0]).any(axis=-1)) > 0.2
    # The window is left with our last frame, but with Mesa 25 one of its last few.
    files = sorted((tmp_path / "ours-frames").iterdir())[-5:]
    frames = [np.array(PIL.Image.open(each), int) for each in files]
    assert (ours == frames[-1]).all()
    assert min(np.mean(abs(each - theirs).max(axis=-1) > 2) for each in frames) < 0.001
