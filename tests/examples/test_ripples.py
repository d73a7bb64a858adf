"""The windowed example, on an X server of its own."""

import runpy
import sys

import numpy as np
import PIL.Image

from tests import harness
from tests.icd.presentation.windows import server

EXAMPLE = harness.EXAMPLES / "ripples.py"
CELLS = 128


def resized_meanwhile():
    """In a child: the fourth look at the window's events finds that it has one pixel a cell."""
    import glfw

    should_close, looks = glfw.window_should_close, iter(range(100))

    def resizing(window):
        if next(looks) == 3:
            glfw.set_window_size(window, CELLS, CELLS)
        return should_close(window)

    glfw.window_should_close, sys.argv = resizing, ["ripples.py", "--frames", "8"]
    runpy.run_path(EXAMPLE, run_name="__main__")


def heights(steps):
    before = now = np.zeros((CELLS, CELLS))
    y, x = np.indices(now.shape)
    for step in range(steps):
        edged = np.pad(now, 1, "edge")
        around = edged[2:, 1:-1] + edged[:-2, 1:-1] + edged[1:-1, 2:] + edged[1:-1, :-2]
        before, now = now, (around / 2 - before) * 0.99
        if step % 24 < 2:
            column, row = (step // 24 * np.array([53, 31]) + CELLS // 2) % CELLS
            now += (-2, 2)[step % 2] * np.exp(-((x - column) ** 2 + (y - row) ** 2) / 12)
    return now


def test_the_simulation_is_drawn_through_a_resize_with_the_validation_layer_silent(tmp_path):
    with server("640x480x24") as (_, display):
        done = harness.run_python(
            resized_meanwhile,
            DISPLAY=display,
            VKSCOPE_SCREENSHOTS=tmp_path,
            VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
        )
    assert done.stdout == done.stderr == ""
    frames = [np.array(PIL.Image.open(path)) for path in sorted(tmp_path.glob("001-*.png"))]
    assert [len(frame) for frame in frames] == [384] * 3 + [CELLS] * 5
    wanted = np.clip(heights(32)[..., None] + (0.1, 0.35, 0.55), 0, 1) * 255
    assert np.ptp(wanted[..., 2]) > 100
    np.testing.assert_allclose(frames[-1], wanted, atol=1)
